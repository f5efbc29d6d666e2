//! Gives a GPU's module the heap and the RPC client, and defines the primitives that they are written in.

use outrigger_abi::captures::{PartKind, Plan};
use outrigger_abi::kernel::STACK_ROOM;
use outrigger_device::rpc::{CLIENT, Client};
use outrigger_device::{Region, heap, system};
use outrigger_llvm::{Linkage, Module, Value};

use crate::ir::{bind, edit, names};
use crate::report::Error;

/// Where every GPU keeps what the host can reach.
const GLOBAL_MEMORY: u32 = 1;
const PRIMITIVE: &str = "outrigger_gpu_";

/// Defines the heap and `write` for a loop. `library` is [`Extracted::library`](crate::extract::Extracted::library).
pub fn link(module: &Module, library: Option<&[u8]>, plan: &Plan) -> Result<(), Error> {
    let wanted = module
        .functions()
        .into_iter()
        .filter(|&function| names::needs_library(function));
    let wanted: Vec<_> = wanted.map(Value::name).collect();
    let Some(library) = library.filter(|_| !wanted.is_empty()) else {
        return Ok(());
    };
    module.link(module.context().read_bitcode(library)?)?;
    let global = |name: &str| module.global(name).ok_or(Error::Version);
    // What an output owns does not lie in the heap.
    let frees_copies = plan.outputs_have(PartKind::is_address);
    for name in wanted {
        let path = names::path(&name);
        let last = path.rsplit("::").next().unwrap_or_default();
        let own = format!("outrigger.{}", last.trim_start_matches("__rust_"));
        let any = module
            .global(&format!("{own}_any"))
            .filter(|_| frees_copies);
        bind::bind(global(&name)?, any.map_or_else(|| global(&own), Ok)?);
    }
    for name in names::LIBRARY {
        global(name)?.set_linkage(Linkage::Internal);
    }
    Ok(module.run_passes("globaldce", None)?)
}

pub fn is_primitive(function: Value) -> bool {
    function.name().starts_with(PRIMITIVE)
}

/// Defines what the device crate's `gpu` module declares. `own` is the IR of those that differ between GPUs.
pub fn define_primitives(module: &Module, own: &str) -> Result<(), Error> {
    let types = module.context();
    for (name, symbol, size) in [
        ("client", CLIENT, size_of::<Client>()),
        ("heap", heap::HEAP, size_of::<Region>()),
        ("staging", system::calls::STAGING, size_of::<Region>()),
    ] {
        if let Some(function) = module.global(&format!("{PRIMITIVE}{name}")) {
            let variable = loader_variable(
                module,
                symbol,
                types.integer(64).array(size as u64 / 8).zero(),
            );
            bind::define(function, |builder| {
                builder.ret(Some(variable.in_address_space(types.pointer())))
            });
        }
    }
    if let Some(function) = module.global(names::STACK_ROOM) {
        let half = types.integer(32);
        let variable = loader_variable(module, STACK_ROOM, half.zero());
        bind::define(function, |builder| {
            builder.ret(Some(builder.load(half, variable)))
        });
    }
    let primitives = || {
        module
            .functions()
            .into_iter()
            .filter(|&function| is_primitive(function))
    };
    if primitives().any(Value::is_declaration) {
        module.link(types.read_text(&[include_str!("mailboxes.ll"), own].concat())?)?;
    }
    primitives().for_each(edit::mark_inline);
    Ok(())
}

/// A variable that the host finds by its name.
pub fn loader_variable<'c>(module: &Module<'c>, name: &str, contents: Value<'c>) -> Value<'c> {
    let variable = module
        .add_variable(name, contents.ty(), GLOBAL_MEMORY)
        .with_alignment(8);
    variable.set_initialiser(Some(contents));
    variable.leave_to_loader();
    variable
}
