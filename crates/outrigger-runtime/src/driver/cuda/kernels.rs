//! Loads and launches our own kernels.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::fault::Record;

use super::api::{Api, Attribute, Handle, call};
use super::chip::Chip;
use super::context::Context;
use super::geometry::Geometry;
use super::services::Services;
use crate::driver::{DeviceMemory, Dispatch, Driver};
use crate::{Error, ErrorKind, lock, program, size};

/// The stack of a thread whose kernel recurses or calls through pointers, unless `OUTRIGGER_STACK` gives another.
const UNBOUNDED_STACK: usize = 16 << 10;

pub struct Cuda {
    context: Context,
    max_grid: [u32; 3],
    /// Launches take turns, since they share the record.
    state: Mutex<State>,
}

struct State {
    /// In mapped host memory, so that a launch without a fault copies nothing.
    record: &'static Record,
    record_address: u64,
    /// Each kernel's variants, by its name.
    loaded: HashMap<&'static str, Vec<Function>>,
    services: Services,
}

struct Function {
    handle: Handle,
    threads: u32,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Function {}

impl Cuda {
    pub fn open(api: &'static Api, device: c_int) -> Result<Self, Error> {
        let context = Context::open(api, device)?;
        let _current = context.enter()?;
        let (record, record_address) = context.map_host_memory(size_of::<Record>())?;
        // SAFETY: the memory is zeroed, page-aligned and never freed, and a record is all atomics.
        let record = unsafe { &*record.cast::<Record>() };
        let [x, y, z] = [
            Attribute::MaxGridX,
            Attribute::MaxGridY,
            Attribute::MaxGridZ,
        ]
        .map(|axis| api.attribute(device, axis));
        let state = Mutex::new(State {
            record,
            record_address,
            loaded: HashMap::new(),
            services: Services::default(),
        });
        Ok(Cuda {
            context,
            max_grid: [x?, y?, z?],
            state,
        })
    }

    fn load(&self, dispatch: &Dispatch, services: &mut Services) -> Result<Vec<Function>, Error> {
        const MAX_THREADS: c_int = 0;
        if dispatch.kernel.unbounded_stack {
            self.context.reserve_stack(
                size::from_environment("OUTRIGGER_STACK")?.unwrap_or(UNBOUNDED_STACK),
            )?;
        }
        let chip = &self.context.chip;
        let kind = if matches!(chip, Chip::Amd(_)) {
            "hsaco"
        } else {
            "ptx"
        };
        let image = chip
            .choose(dispatch.images, |image| (kind, &image.arch))
            .ok_or_else(|| {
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
        services.connect(&self.context, module, dispatch.kernel)?;
        let function = |symbol: &String| {
            let (handle, mut most) = (self.context.function(module, symbol)?, 0);
            // A kernel that needs many registers allows fewer threads.
            call!(
                self.context.api,
                cuFuncGetAttribute(&mut most, MAX_THREADS, handle)
            )?;
            Ok(Function {
                handle,
                threads: 1 << most.clamp(1, 256).ilog2(),
            })
        };
        image.symbols.iter().flatten().map(function).collect()
    }
}

impl Driver for Cuda {
    fn cuda_context(&self) -> Option<&Context> {
        Some(&self.context)
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(&self.context)
    }

    unsafe fn run(&self, dispatch: &Dispatch) -> Result<(), Error> {
        let (context, state) = (&self.context, &mut *lock(&self.state));
        let _current = context.enter()?;
        let functions = match state.loaded.entry(&dispatch.kernel.name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.load(dispatch, &mut state.services)?),
        };

        state.record.code.store(0, Relaxed);
        let services = state.services.start(context, dispatch.kernel)?;
        let pieces = dispatch.tiles.iter().flat_map(|&(tile, variant)| {
            let function = &functions[variant];
            Geometry::plan(tile, dispatch.threads, function.threads, self.max_grid)
                .map(move |piece| (piece, function.handle))
        });
        let launched = { pieces }.try_for_each(|((tile, geometry), handle)| {
            let bounds =
                (0..dispatch.kernel.axes).flat_map(|axis| [&tile.start[axis], &tile.end[axis]]);
            let words = dispatch
                .arguments
                .iter()
                .chain([&state.record_address])
                .chain(bounds);
            // SAFETY: the caller vouches for the arguments, and the rest are as `outrigger_abi::kernel` says.
            unsafe { context.launch(handle, &geometry, dispatch.shared_bytes, words) }
        });
        // Earlier tiles are still running if a later one could not be launched.
        launched.and(context.synchronise()).map_err(|error| {
            match dispatch.kernel.unbounded_stack {
                true => Error::new(
                    error.kind(),
                    format!("{error}\nif its recursion is deep, set OUTRIGGER_STACK to more bytes"),
                ),
                false => error,
            }
        })?;
        dispatch.record.copy_from(state.record);
        services.finish(context, dispatch.kernel, state.record)
    }
}
