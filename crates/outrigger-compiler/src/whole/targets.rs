//! Makes the lowered program a kernel for each GPU, and puts them in one fat binary.

use outrigger_abi::manifest::Target;
use outrigger_bundle::offload::{self, Entry, ImageKind, Producer};
use outrigger_device::system::{VERSION, VERSION_SYMBOL};
use outrigger_llvm::{Builder, Context, Machine, Module, Output};
use rayon::prelude::*;

use super::{RUN, named};
use crate::backend::{cuda, library};
use crate::{Error, Options, edit, guarded};

/// The oldest PTX whose variables can hold an address at any offset, as a packed static may.
const PTX_VERSION: &str = "+ptx71";

pub fn generate(bitcode: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    let architectures = options.targets.iter().flat_map(|&target| match target {
        Target::Cuda => vec![(target, cuda::ARCH)],
        _ => Vec::new(),
    });
    let architectures: Vec<_> = architectures.collect();
    let compile = |&(target, arch): &(Target, &str)| {
        guarded(format!("the program for {arch}"), || {
            let context = Context::new();
            let module = context.read_bitcode(bitcode)?;
            let _ = target;
            for_cuda(module)
        })
    };
    let images: Vec<_> = architectures
        .par_iter()
        .with_max_len(1)
        .map(compile)
        .collect::<Result<_, _>>()?;

    let mut container = Vec::new();
    for (&(_, arch), image) in architectures.iter().zip(&images) {
        let strings = &[("triple", cuda::TRIPLE), ("arch", arch)];
        offload::append(
            &mut container,
            &Entry {
                image_kind: ImageKind::Ptx,
                producer: Producer::Cuda,
                strings,
                image,
            },
        );
    }
    Ok(container)
}

fn for_cuda(module: Module) -> Result<Vec<u8>, Error> {
    let machine = Machine::new(cuda::TRIPLE, cuda::ARCH, PTX_VERSION)?;
    machine.adopt(&module);
    add_start(&module, cuda::KERNEL_CONVENTION);
    library::define_primitives(&module, include_str!("../backend/cuda.ll"))?;
    module.run_passes("always-inline,globaldce", Some(&machine))?;
    Ok(machine.emit(module, Output::Assembly)?)
}

/// Defines what the loader looks for. The program ends with an `exit`, so it leaves the status alone.
fn add_start(module: &Module, convention: u32) {
    let (types, run) = (module.context(), named(module, RUN));
    let parameters = [run.contents_type().parameters(), vec![types.pointer()]].concat();
    let start = edit::new_function(module, "_start", types.void().function(&parameters));
    start.set_calling_convention(convention);
    let builder = Builder::at_end(start.add_block(""));
    builder.call(run, &start.parameters()[..3]);
    builder.ret(None);
    edit::mark_inline(run);
    library::loader_variable(
        module,
        VERSION_SYMBOL,
        types.integer(32).constant(VERSION.into()),
    );
}
