//! The `cpu` device: extracted kernels, linked into the executable, on the host's memory and threads.

mod contest;
mod scratch;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use outrigger_abi::kernel::{CpuKernel, Parameter, Tile};
use outrigger_abi::manifest::{CpuCode, Gang, Image, Target};

use self::contest::Standing;
use self::scratch::Scratch;
use super::{DeviceMemory, Dispatch, Driver};
use crate::driver::{Adapter, Rank};
use crate::schedule::Grain;
use crate::{Error, ErrorKind, Limits, program, schedule};

pub fn list() -> Result<Vec<Adapter>, String> {
    let mut architectures = architectures();
    if let Some(wanted) = std::env::var_os("OUTRIGGER_CPU").filter(|name| !name.is_empty()) {
        let position = architectures
            .iter()
            .position(|name| wanted.eq_ignore_ascii_case(name));
        let unknown = || {
            format!(
                "OUTRIGGER_CPU is {wanted:?}, but this processor runs {}",
                architectures.join(", ")
            )
        };
        architectures.truncate(position.ok_or_else(unknown)? + 1);
    }
    let forced = match std::env::var("OUTRIGGER_CPU_CODE")
        .unwrap_or_default()
        .to_ascii_lowercase()
        .as_str()
    {
        "" => None,
        "gangs" => Some(CpuCode::Gangs),
        "items" => Some(CpuCode::Items),
        other => {
            return Err(format!(
                "OUTRIGGER_CPU_CODE is {other:?}, but the codes are gangs and items"
            ));
        }
    };
    let description = format!(
        "extracted kernels, vectorised for {}",
        architectures[architectures.len() - 1]
    );
    let open = move || {
        Ok(Box::new(Cpu {
            architectures: architectures.clone(),
            forced,
            standings: Mutex::default(),
        }) as Box<dyn Driver>)
    };
    let driver = Some((Target::Cpu, Box::new(open) as _));
    Ok(vec![Adapter {
        description,
        limits: Limits::of_host(),
        rank: Rank::Cpu,
        driver,
    }])
}

/// The levels of the x86-64 psABI that this processor runs, of those that the compiler writes.
#[cfg(target_arch = "x86_64")]
fn architectures() -> Vec<&'static str> {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    let v3 = has!(
        "sse4.2",
        "popcnt",
        "cmpxchg16b",
        "avx2",
        "bmi1",
        "bmi2",
        "f16c",
        "fma",
        "lzcnt",
        "movbe"
    );
    let v4 = v3 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
    let counts_bits = v4 && has!("avx512vpopcntdq", "avx512bitalg");
    let more: usize = [v3, v4, counts_bits].map(usize::from).iter().sum();
    ["x86-64", "x86-64-v3", "x86-64-v4", "x86-64-v4+popcnt"][..=more].to_vec()
}

#[cfg(not(target_arch = "x86_64"))]
fn architectures() -> Vec<&'static str> {
    vec![std::env::consts::ARCH]
}

/// A program whose launches have ever new shapes starts afresh after so many.
const MOST_STANDINGS: usize = 4096;

struct Cpu {
    architectures: Vec<&'static str>,
    /// The code that runs wherever a kernel has both.
    forced: Option<CpuCode>,
    /// By a hash of the kernel and of the rough shape of a launch.
    standings: Mutex<HashMap<u64, Arc<Standing>>>,
}

impl Cpu {
    /// A variant's symbol and gang, in the newest image that has it and that this processor runs.
    fn code<'a>(&self, images: &'a [Image], variant: usize) -> (&'a str, &'a Gang) {
        let mut usable = images
            .iter()
            .rev()
            .filter(|image| self.architectures.contains(&image.arch.as_str()));
        usable
            .find_map(|image| Some((image.symbols[variant].as_deref()?, &image.gangs[variant])))
            .expect("the oldest image has every variant")
    }

    /// Lengths decide which code is faster, so launches are alike if their words have about the same sizes.
    ///
    /// No launch waits for the lock: a thread that held it in the parent of a fork would never let go.
    fn standing(&self, dispatch: &Dispatch) -> Option<Arc<Standing>> {
        let mut hasher = DefaultHasher::new();
        let size = |word: u64| word.min(1 << 32).leading_zeros() as u8 / 2;
        (
            std::ptr::from_ref(dispatch.kernel),
            size(dispatch.whole.count()),
        )
            .hash(&mut hasher);
        for (parameter, &argument) in dispatch.kernel.parameters.iter().zip(dispatch.arguments) {
            if let Parameter::Scalar { size: 8, .. } = parameter {
                hasher.write_u8(size(argument));
            }
        }
        let mut standings = self.standings.try_lock().ok()?;
        if standings.len() == MOST_STANDINGS {
            standings.clear();
        }
        Some(Arc::clone(standings.entry(hasher.finish()).or_default()))
    }

    /// The gang that runs most of a launch's items.
    fn main_gang(&self, dispatch: &Dispatch) -> &'static Gang {
        let largest = dispatch.tiles.iter().max_by_key(|tile| tile.0.count());
        self.code(dispatch.images, largest.expect("a launch has items").1)
            .1
    }
}

impl Driver for Cpu {
    fn remark(&self, dispatch: &Dispatch) -> Option<String> {
        let gang = self.main_gang(dispatch);
        let leader = |first| {
            self.forced
                .or_else(|| Some(self.standing(dispatch)?.leader(first)))
        };
        Some(match gang {
            _ if gang.tried_first.and_then(leader) == Some(CpuCode::Items) => {
                "one item at a time, which is faster than its gangs".into()
            }
            Gang {
                obstacle: Some(obstacle),
                ..
            } => format!("not vectorised, because {obstacle}"),
            _ if dispatch.kernel.blocks_on(Target::Cpu).is_some() => "a block at a time".into(),
            Gang { size: [1, 1], .. } => "a long piece at a time".into(),
            Gang {
                size: [width, rows],
                ..
            } => format!("in gangs of {width} x {rows}"),
        })
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        None
    }

    unsafe fn run(&self, dispatch: &Dispatch) -> Result<(), Error> {
        let Dispatch {
            arguments,
            whole,
            record,
            ..
        } = *dispatch;
        let oldest = dispatch.images[0].arch.as_str();
        if !self.architectures.contains(&oldest) {
            let usable = self.architectures[self.architectures.len() - 1];
            let why = format!("its code needs {oldest}; add {usable} to `--cpu-levels`");
            return Err(Error::new(ErrorKind::Unsupported, why));
        }
        let kernel_of = |&(tile, variant)| {
            let symbol = self.code(dispatch.images, variant).0;
            // SAFETY: the compiler gives each symbol of a `cpu` image this signature.
            (tile, unsafe {
                std::mem::transmute::<*const (), CpuKernel>(
                    program::address(symbol).expect("the manifest lists it"),
                )
            })
        };
        let (tiles, gang) = (
            Vec::from_iter(dispatch.tiles.iter().map(kernel_of)),
            self.main_gang(dispatch),
        );
        let stacks = dispatch
            .tiles
            .iter()
            .map(|tile| self.code(dispatch.images, tile.1).1.stack);
        let stack = stacks.max().unwrap_or(0) as usize;
        let grain = Grain {
            size: gang.size,
            downwards: gang.downwards,
        };
        let standing = (gang.tried_first.is_some() && self.forced.is_none())
            .then(|| self.standing(dispatch))
            .flatten();
        let contest = standing
            .as_ref()
            .zip(gang.tried_first)
            .map(|(standing, first)| standing.enter(first, whole.count()));
        // Pieces cut across the tiles, so the edges of rows run while those rows are in the cache.
        let run = |piece: &Tile, code| {
            let scratch = Scratch::new(dispatch);
            let arguments = scratch.as_ref().map_or(arguments, Scratch::arguments);
            for (tile, kernel) in &tiles {
                if let Some(part) = piece.overlap(tile) {
                    // SAFETY: the caller vouches for the arguments, and the parts are disjoint and lie in their tiles.
                    unsafe { kernel(arguments.as_ptr(), record, &part, whole.count(), code) };
                }
                if record.is_set() {
                    return ControlFlow::Break(());
                }
            }
            ControlFlow::Continue(())
        };
        schedule::spread_with_stack(whole, grain, stack, &|piece| match &contest {
            Some(contest) => contest.run(piece.count(), |code| run(piece, code)),
            None => run(
                piece,
                self.forced.or(gang.tried_first).unwrap_or(CpuCode::Gangs),
            ),
        })
    }
}
