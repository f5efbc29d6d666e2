//! The device code that is linked into this executable.

mod routes;
mod tables;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};

use outrigger_abi::captures::Plan;
use outrigger_abi::manifest::{self, Image, Kernel, Manifest, Target};
use outrigger_abi::{HASH_KEYS, Program};

pub use self::routes::Route;
use self::routes::Routes;
pub use self::tables::Tables;
use crate::history::History;

/// One call of a loop.
pub struct Launch {
    /// The loop's key.
    pub key: u64,
    /// Where the user called it.
    pub site: &'static Location<'static>,
    /// The job: the closure, its outputs and its shape.
    pub job: *const (),
    /// The length of each axis of the index space. None is 0.
    pub size: [u64; 3],
}

/// A loop, with what is worked out once from it and what its launches have shown.
pub struct Loop {
    described: manifest::Loop,
    pub routes: Routes,
    tables: OnceLock<Tables>,
    /// How near it is to staying off the GPU.
    pub strikes: AtomicU32,
    /// Whether its `cpu` kernel has come to an obstacle.
    pub needs_host: AtomicBool,
    /// How long it has taken as a chain.
    pub history: Mutex<History>,
}

struct Linked {
    targets: Vec<Target>,
    is_strict: bool,
    loops: HashMap<u64, Loop>,
    symbols: Vec<String>,
}

impl Loop {
    pub fn new(described: manifest::Loop) -> Self {
        let parameters = described
            .kernel
            .as_ref()
            .map_or(&[][..], |one| &one.parameters);
        Loop {
            routes: Routes::of(described.plan(), parameters),
            described,
            tables: OnceLock::new(),
            strikes: AtomicU32::new(0),
            needs_host: AtomicBool::new(false),
            history: Mutex::default(),
        }
    }

    pub fn plan(&self) -> &Plan {
        self.described.plan()
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        self.described.kernel.as_ref().ok()
    }

    pub fn has_warned(&self) -> bool {
        self.described.has_warned
    }

    pub fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| match &self.described.kernel {
            Ok(kernel) => Tables::new(&kernel.plan, &kernel.parameters, &kernel.preparations),
            Err(_) => Tables::default(),
        })
    }

    /// Its kernel and the images for a target, or why there are none.
    pub fn code(&self, target: Target) -> Result<(&Kernel, &[Image]), String> {
        require(target)?;
        let kernel = self.described.kernel.as_ref()?;
        let code = kernel.code.iter().find(|code| code.0 == target);
        let code = code.expect("a kernel has an entry for each target of the build");
        Ok((kernel, code.1.as_ref()?))
    }
}

static LINKED: LazyLock<Result<Linked, String>> = LazyLock::new(|| {
    let program = program()
        .ok_or("this program was built without device code; build it with `cargo outrigger`")?;
    // SAFETY: the linker wrapper recorded the length of this constant.
    let bytes = unsafe { std::slice::from_raw_parts(program.manifest, program.manifest_length) };
    let manifest: Manifest = postcard::from_bytes(bytes)
        .map_err(|error| format!("the program's manifest is damaged ({error}); build it again"))?;
    for key in &HASH_KEYS {
        key.store(RandomState::new().hash_one(0), Relaxed);
    }
    let loops = manifest.loops.into_iter();
    let loops = loops.map(|one| (one.key, Loop::new(one))).collect();
    Ok(Linked {
        targets: manifest.targets,
        is_strict: manifest.is_strict,
        loops,
        symbols: manifest.symbols,
    })
});

/// The rustc wrapper sets this `cfg`, and the linker wrapper defines the symbol.
#[cfg(outrigger_offload)]
fn program() -> Option<&'static Program> {
    unsafe extern "C" {
        static outrigger_program: Program;
    }
    // SAFETY: the linker wrapper defines it as a constant of this type.
    Some(unsafe { &outrigger_program })
}

#[cfg(not(outrigger_offload))]
fn program() -> Option<&'static Program> {
    None
}

/// Fails, with a way out, unless the program was built for a target.
pub fn require(target: Target) -> Result<(), String> {
    let built = LINKED.as_ref()?.targets.contains(&target);
    built.then_some(()).ok_or_else(|| {
        format!("this program was built without `{target}` code; add it to `--devices`")
    })
}

/// Whether the program has code for some GPU.
pub fn has_gpu_code() -> bool {
    let is_gpu = |target: &Target| *target != Target::Cpu;
    (LINKED.as_ref()).is_ok_and(|linked| linked.targets.iter().any(is_gpu))
}

/// Whether the project forbids loops to move.
pub fn is_strict() -> bool {
    LINKED.as_ref().is_ok_and(|linked| linked.is_strict)
}

/// The loop with a key, or why there is none.
pub fn find(key: u64) -> Result<&'static Loop, String> {
    let found = LINKED.as_ref()?.loops.get(&key);
    Ok(found
        .ok_or("the compiler did not see it; build all of the program with `cargo outrigger`")?)
}

/// The images that some loop has for a target. All loops have one for the oldest architecture among them.
pub fn any_images(target: Target) -> Option<&'static [Image]> {
    let mut loops = LINKED.as_ref().ok()?.loops.values();
    loops.find_map(|one| Some(one.code(target).ok()?.1))
}

/// Bytes of the fat binary, at a range that its manifest gives.
pub fn container(range: std::ops::Range<usize>) -> &'static [u8] {
    let program = program().expect("only a manifest gives ranges");
    // SAFETY: the linker wrapper recorded the range as it wrote the container, which is constant.
    unsafe { std::slice::from_raw_parts(program.container.add(range.start), range.len()) }
}

/// The address of a host symbol, if the manifest lists it.
pub fn address(symbol: &str) -> Option<*const ()> {
    let (program, linked) = program().zip(LINKED.as_ref().ok())?;
    let index = linked
        .symbols
        .binary_search_by(|name| name.as_str().cmp(symbol));
    // SAFETY: the table has one address for each of the manifest's symbols.
    Some(unsafe { *program.addresses.add(index.ok()?) })
}
