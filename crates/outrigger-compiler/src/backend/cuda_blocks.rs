//! A block's markers on NVIDIA's GPUs.

use outrigger_abi::blocks::{Blocks, MOST_THREADS, SHARED_ALIGN, Threads};
use outrigger_llvm::{Builder, Module, Place, Value};

use crate::markers::Marker;

const SHARED_MEMORY: u32 = 3;

/// Has `ptxas` leave registers for all of a block's threads.
pub fn bound_threads<'c>(module: &Module<'c>, entry: Value<'c>, blocks: &Blocks) {
    let most = match blocks.threads {
        Threads::Fixed(threads) => threads,
        Threads::Cover(_) => MOST_THREADS,
    };
    entry.add_attribute(
        Place::Function,
        module
            .context()
            .text_attribute("nvvm.maxntid", &most.to_string()),
    );
}

pub fn bind_markers(module: &Module) {
    const ALL_LANES: u64 = u32::MAX as u64;
    const LAST_LANE: u64 = 31;
    let (types, number) = (module.context(), |value| {
        module.context().integer(32).constant(value)
    });
    let bind = |marker: Marker, name: &str, arguments: &dyn Fn(Vec<_>) -> Vec<_>| {
        for call in marker.calls(module) {
            call.replace(
                Builder::before(call)
                    .call(module.intrinsic(name, &[]), &arguments(call.arguments())),
            );
        }
    };
    bind(Marker::Thread, "llvm.nvvm.read.ptx.sreg.tid.x", &|none| {
        none
    });
    bind(Marker::Threads, "llvm.nvvm.read.ptx.sreg.ntid.x", &|none| {
        none
    });
    bind(
        Marker::Barrier,
        "llvm.nvvm.barrier.cta.sync.aligned.all",
        &|_| vec![number(0)],
    );
    bind(Marker::Shuffle, "llvm.nvvm.shfl.sync.down.i32", &|given| {
        vec![number(ALL_LANES), given[0], given[1], number(LAST_LANE)]
    });

    // The launch gives its size.
    let memory = module
        .add_variable("outrigger_shared", types.integer(8).array(0), SHARED_MEMORY)
        .with_alignment(SHARED_ALIGN as u32);
    Marker::Shared
        .calls(module)
        .into_iter()
        .for_each(|call| call.replace(memory.in_address_space(types.pointer())));
}
