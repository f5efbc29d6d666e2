//! Loads and launches our own kernels.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::sync::Mutex;

use outrigger_abi::blocks::MOST_THREADS;
use outrigger_abi::direct::{Direct, ROW_THREADS, Rows};
use outrigger_abi::kernel::{STACK_ROOM, Tile};
use outrigger_abi::manifest::Kernel;

use super::api::{Api, Attribute, Handle, call};
use super::chip::Chip;
use super::context::Context;
use super::geometry::{Card, Geometry};
use super::record::SharedRecord;
use super::services::Services;
use crate::driver::{DeviceMemory, Dispatch, Driver, Queue, Status};
use crate::{Error, ErrorKind, lock, program, size};

/// The stack of a thread whose kernel recurses or calls through pointers, unless `OUTRIGGER_STACK` gives another.
const UNBOUNDED_STACK: usize = 16 << 10;

pub struct Cuda {
    context: Context,
    card: Card,
    /// Launches take turns, since they share the record.
    state: Mutex<State>,
}

struct State {
    record: SharedRecord,
    /// By the kernel's name.
    loaded: HashMap<&'static str, Entries>,
    services: Services,
}

struct Entries {
    variants: Vec<Function>,
    direct: Option<(&'static Direct, Function)>,
    rows: Option<(&'static Rows, Function)>,
}

struct Function {
    handle: Handle,
    /// The size of block that keeps the most threads running.
    threads: u32,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

impl Cuda {
    pub fn open(api: &'static Api, device: c_int) -> Result<Self, Error> {
        let context = Context::open(api, device)?;
        let _current = context.enter()?;
        let [x, y, z] = [
            Attribute::MaxGridX,
            Attribute::MaxGridY,
            Attribute::MaxGridZ,
        ]
        .map(|axis| api.attribute(device, axis));
        let state = Mutex::new(State {
            record: SharedRecord::new(&context)?,
            loaded: HashMap::new(),
            services: Services::default(),
        });
        let card = Card {
            max_grid: [x?, y?, z?],
            multiprocessors: api.attribute(device, Attribute::Multiprocessors)?,
        };
        Ok(Cuda {
            context,
            card,
            state,
        })
    }

    fn load(&self, dispatch: &Dispatch, services: &mut Services) -> Result<Entries, Error> {
        let chip = &self.context.chip;
        let image = chip.choose_own(dispatch.images).ok_or_else(|| {
            let way_out = match chip {
                Chip::Amd(name) => format!(
                    "build it with `--amd-chips {}`",
                    name.split(':').next().unwrap_or(name)
                ),
                _ => "choose another device".into(),
            };
            Error::new(
                ErrorKind::Unsupported,
                format!("the program has no code for {chip}; {way_out}"),
            )
        })?;
        let module = self
            .context
            .load_module(program::container(image.bytes.clone()))?;
        if dispatch.kernel.stack_margin != 0 {
            self.prepare_stack(module, dispatch.kernel.stack_margin as usize)?;
        }
        services.connect(&self.context, module, dispatch.kernel)?;
        let function = |symbol: &String| self.function(module, symbol);
        let direct = image
            .direct
            .as_ref()
            .map(|direct| function(&direct.symbol).map(|entry| (direct, entry)));
        let rows = (image.rows.as_ref())
            .map(|rows| function(&rows.entry.symbol).map(|entry| (rows, entry)));
        Ok(Entries {
            variants: image
                .symbols
                .iter()
                .flatten()
                .map(function)
                .collect::<Result<_, _>>()?,
            direct: direct.transpose()?,
            rows: rows.transpose()?,
        })
    }

    fn prepare_stack(&self, module: Handle, margin: usize) -> Result<(), Error> {
        let wanted = size::from_environment("OUTRIGGER_STACK")?.unwrap_or(UNBOUNDED_STACK);
        let reserve = |room: usize| {
            let reserved = self.context.reserve_stack(room.saturating_add(margin));
            reserved.map(|()| room.min(i32::MAX as usize) as u32)
        };
        // Near the card's limit, the margin comes out of the room.
        let room = reserve(wanted).or_else(|_| reserve(wanted.saturating_sub(margin)));
        let room = room.map_err(|error| {
            let bytes = wanted.max(margin);
            let why = format!("{error}\nthis is a stack of {bytes} bytes for each thread; set OUTRIGGER_STACK to fewer, or use smaller locals");
            Error::new(error.kind(), why)
        })?;
        self.context
            .set_variable(module, STACK_ROOM, &room)
            .map(drop)
    }

    fn function(&self, module: Handle, symbol: &str) -> Result<Function, Error> {
        const MAX_THREADS: c_int = 0;
        let (api, handle, mut most) = (self.context.api, self.context.function(module, symbol)?, 0);
        // A kernel that needs many registers allows fewer threads.
        call!(api, cuFuncGetAttribute(&mut most, MAX_THREADS, handle))?;
        let largest: c_int = 1 << most.clamp(1, MOST_THREADS.cast_signed()).ilog2();
        let mut best = (0, largest);
        for threads in [largest, largest / 2, largest / 4]
            .into_iter()
            .filter(|&threads| threads >= 64)
        {
            let mut blocks = 0;
            call!(
                api,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, handle, threads, 0)
            )?;
            best = best.max((blocks * threads, threads));
        }
        Ok(Function {
            handle,
            threads: best.1.cast_unsigned(),
        })
    }

    fn entries<'s>(
        &self,
        loaded: &'s mut HashMap<&'static str, Entries>,
        services: &mut Services,
        dispatch: &Dispatch,
    ) -> Result<&'s Entries, Error> {
        Ok(match loaded.entry(&dispatch.kernel.name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.load(dispatch, services)?),
        })
    }

    /// # Safety
    ///
    /// As for [`Driver::run`].
    unsafe fn start(
        &self,
        entries: &Entries,
        dispatch: &Dispatch,
        record: u64,
    ) -> Result<(), Error> {
        let start = |handle, tile: Tile, geometry| {
            let bounds =
                (0..dispatch.kernel.axes).flat_map(|axis| [&tile.start[axis], &tile.end[axis]]);
            let words = dispatch.arguments.iter().chain([&record]).chain(bounds);
            // SAFETY: the caller vouches for the arguments, and the rest are as `outrigger_abi::kernel` says.
            unsafe { (self.context).launch(handle, &geometry, dispatch.shared_bytes, words) }
        };
        (dispatch.tiles.iter()).try_for_each(|&piece| self.launch(entries, dispatch, piece, &start))
    }

    /// Starts the launches that run one tile.
    fn launch(
        &self,
        entries: &Entries,
        dispatch: &Dispatch,
        (mut tile, variant): (Tile, usize),
        start: &impl Fn(Handle, Tile, Geometry) -> Result<(), Error>,
    ) -> Result<(), Error> {
        /// Below this many items, a second launch for the last few costs more than the first one saves.
        const WORTH_TWO_LAUNCHES: u64 = 1 << 16;
        if let Some((rows, entry)) = &entries.rows
            && variant >= rows.variant
            && let Some(size) = rows.threads(dispatch.arguments, tile)
            && let geometry = Geometry::of_threads(size, entry.threads.min(ROW_THREADS), self.card)
            && geometry.covers(size)
        {
            return start(entry.handle, tile, geometry);
        }
        let direct = entries
            .direct
            .as_ref()
            .filter(|_| variant + 1 == entries.variants.len());
        let direct = direct.and_then(|(direct, entry)| {
            Some((direct.items, entry, direct.split(dispatch.arguments, tile)?))
        });
        let general = &entries.variants[variant];
        if dispatch.threads != 0 {
            let handle = direct.map_or(general, |direct| direct.1).handle;
            return Geometry::of_blocks(tile, dispatch.threads, self.card)
                .try_for_each(|(piece, geometry)| start(handle, piece, geometry));
        }
        if let Some((items, entry, (own, rest))) = direct {
            let [width, height, depth] = own.size();
            let size = [width / items, height, depth];
            let geometry = Geometry::of_threads(size, entry.threads, self.card);
            if geometry.covers(size) && (rest.count() == 0 || own.count() >= WORTH_TWO_LAUNCHES) {
                start(entry.handle, own, geometry)?;
                tile = rest;
            }
        }
        if tile.count() == 0 {
            return Ok(());
        }
        start(
            general.handle,
            tile,
            Geometry::of_threads(tile.size(), general.threads, self.card),
        )
    }
}

impl Driver for Cuda {
    fn cuda_context(&self) -> Option<&Context> {
        Some(&self.context)
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(&self.context)
    }

    fn queue(&self) -> Option<&dyn Queue> {
        Some(self)
    }

    unsafe fn run(&self, dispatch: &Dispatch) -> Result<(), Error> {
        let (context, state) = (&self.context, &mut *lock(&self.state));
        let _current = context.enter()?;
        let entries = self.entries(&mut state.loaded, &mut state.services, dispatch)?;
        let record = &state.record;
        if record.on_host.is_set() {
            record.clear(context)?;
        }
        let run = || {
            // SAFETY: the caller vouches for the arguments.
            let launched = unsafe { self.start(entries, dispatch, record.address) };
            // Earlier tiles are still running if a later one could not be launched.
            launched
                .and(record.request(context))
                .and(context.synchronise())
        };
        state
            .services
            .provide(context, dispatch, record.on_host, run)?;
        dispatch.record.copy_from(record.on_host);
        Ok(())
    }
}

impl Queue for Cuda {
    unsafe fn submit(&self, dispatch: &Dispatch, status: Option<u64>) -> Result<(), Error> {
        let (_current, state) = (self.context.enter()?, &mut *lock(&self.state));
        let entries = self.entries(&mut state.loaded, &mut state.services, dispatch)?;
        state.services.prepare(&self.context, dispatch.kernel)?;
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.start(entries, dispatch, status.unwrap_or(state.record.address)) }
    }

    fn diagnose(&self, kernel: &Kernel, status: &Status) -> Result<(), Error> {
        (lock(&self.state).services).diagnose(&self.context, kernel, &status.record)
    }
}
