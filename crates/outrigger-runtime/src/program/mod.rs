//! The device code that is linked into this executable.

mod routes;

use std::collections::HashMap;
use std::panic::Location;
use std::sync::LazyLock;

use outrigger_abi::Program;
use outrigger_abi::manifest::{Image, Kernel, Manifest, Target};

pub use self::routes::Route;
use self::routes::Routes;

/// One call of a loop.
pub struct Launch<'a> {
    /// The loop's key.
    pub key: u64,
    /// Where the user called it.
    pub site: &'a Location<'a>,
    /// The job: the closure, its outputs and its shape.
    pub job: *const (),
    /// The length of each axis of the index space. None is 0.
    pub size: [u64; 3],
}

/// A loop's kernel, with what is worked out once from it.
pub struct Compiled {
    pub kernel: Kernel,
    pub routes: Routes,
}

struct Linked {
    targets: Vec<Target>,
    loops: HashMap<u64, Result<Compiled, String>>,
    symbols: Vec<String>,
}

static LINKED: LazyLock<Result<Linked, String>> = LazyLock::new(|| {
    let program = program()
        .ok_or("this program was built without device code; build it with `cargo outrigger`")?;
    // SAFETY: the linker wrapper recorded the length of this constant.
    let bytes = unsafe { std::slice::from_raw_parts(program.manifest, program.manifest_length) };
    let manifest: Manifest = postcard::from_bytes(bytes)
        .map_err(|error| format!("the program's manifest is damaged ({error}); build it again"))?;
    let prepare = |kernel: Kernel| Compiled {
        routes: Routes::of(&kernel),
        kernel,
    };
    let loops = manifest
        .loops
        .into_iter()
        .map(|one| (one.key, one.kernel.map(prepare)))
        .collect();
    Ok(Linked {
        targets: manifest.targets,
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

/// A loop's kernel and its images for a target, or why there are none.
pub fn find(key: u64, target: Target) -> Result<(&'static Compiled, &'static [Image]), String> {
    require(target)?;
    let found = LINKED.as_ref()?.loops.get(&key);
    let compiled = found
        .ok_or("the compiler did not see it; build all of the program with `cargo outrigger`")?
        .as_ref()?;
    let code = compiled.kernel.code.iter().find(|code| code.0 == target);
    Ok((
        compiled,
        code.expect("a kernel has an entry for each target of the build")
            .1
            .as_ref()?,
    ))
}

/// The images that some loop has for a target. All loops have theirs for the same architectures.
pub fn any_images(target: Target) -> Option<&'static [Image]> {
    let mut keys = LINKED.as_ref().ok()?.loops.keys();
    keys.find_map(|&key| Some(find(key, target).ok()?.1))
}

/// Whether a loop is known to reach atomics.
pub fn has_atomics(key: u64) -> bool {
    let found = LINKED
        .as_ref()
        .ok()
        .and_then(|linked| linked.loops.get(&key));
    matches!(found, Some(Ok(compiled)) if compiled.routes.has_atomics)
}

/// Bytes of the fat binary, at a range that its manifest gives.
pub fn container(range: std::ops::Range<usize>) -> &'static [u8] {
    let program = program().expect("only a manifest gives ranges");
    // SAFETY: the linker wrapper recorded the range as it wrote the container, which is constant.
    unsafe { std::slice::from_raw_parts(program.container.add(range.start), range.len()) }
}

/// The address of a host symbol that the manifest names.
pub fn address(symbol: &str) -> *const () {
    let found = program().zip(LINKED.as_ref().ok());
    let (program, linked) = found.expect("only a manifest names symbols");
    let index = linked
        .symbols
        .binary_search_by(|name| name.as_str().cmp(symbol))
        .expect("the manifest lists it");
    // SAFETY: the table has one address for each of the manifest's symbols.
    unsafe { *program.addresses.add(index) }
}
