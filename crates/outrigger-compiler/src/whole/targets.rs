//! Makes the lowered program a kernel for each GPU, and puts them in one fat binary.

use outrigger_abi::manifest::Target;
use outrigger_device::system::{AARCH64_VERSION, VERSION_SYMBOL, X86_64_VERSION};
use outrigger_llvm::{Builder, Context, Convention, Machine, Module};
use rayon::prelude::*;

use super::named;
use crate::backend::{cuda, fat_binary, hip, library};
use crate::ir::{edit, names};
use crate::llvm_faults;
use crate::options::Options;
use crate::platform::Processor;
use crate::report::{Error, guarded};

const START: &str = "_start";
/// The oldest PTX whose variables can hold an address at any offset, as a packed static may.
const PTX_VERSION: &str = "+ptx71";

pub fn generate(bitcode: &[u8], options: &Options) -> Result<Vec<u8>, Error> {
    let amd = options
        .amd_chips
        .iter()
        .map(|chip| (Target::Hip, hip::TRIPLE, chip.as_str()));
    let machines = [(Target::Cuda, cuda::TRIPLE, cuda::ARCH)]
        .into_iter()
        .chain(amd);
    let machines: Vec<_> = machines
        .filter(|machine| options.targets.contains(&machine.0))
        .collect();
    let compile = |&(target, _, arch): &(Target, &str, &str)| {
        guarded(format!("the program for {arch}"), || {
            let context = Context::new();
            let module = context.read_bitcode(bitcode)?;
            match target {
                Target::Hip => for_hip(module, arch, options),
                _ => for_cuda(module),
            }
        })
    };
    let images: Vec<_> = machines
        .par_iter()
        .with_max_len(1)
        .map(compile)
        .collect::<Result<_, _>>()?;

    let mut fat_binary = Vec::new();
    for ((target, triple, arch), image) in machines.into_iter().zip(&images) {
        fat_binary::append(&mut fat_binary, target, [triple, arch], image);
    }
    Ok(fat_binary)
}

fn for_cuda(module: Module) -> Result<Vec<u8>, Error> {
    let machine = Machine::new(cuda::TRIPLE, cuda::ARCH, PTX_VERSION)?;
    add_start(&module, cuda::KERNEL_CONVENTION);
    machine.adopt(&module);
    library::define_primitives(&module, cuda::PRIMITIVES)?;
    finish(&module)?;
    llvm_faults::emit(module, cuda::ARCH, PTX_VERSION)
}

fn for_hip(module: Module, chip: &str, options: &Options) -> Result<Vec<u8>, Error> {
    add_start(&module, hip::GPU.kernel_convention);
    hip::adopt(&module, &[START.into()], 1)?;
    finish(&module)?;
    hip::emit(module, chip, options)
}

/// Defines what the loader looks for. The program ends with an `exit`, so it leaves the status alone.
fn add_start(module: &Module, convention: Convention) {
    let (types, run) = (module.context(), named(module, names::PROGRAM));
    let parameters = [run.contents_type().parameters(), vec![types.pointer()]].concat();
    let start = edit::new_function(module, START, types.void().function(&parameters));
    start.set_calling_convention(convention);
    let builder = Builder::at_end(start.add_block(""));
    builder.call(run, &start.parameters()[..3]);
    builder.ret(None);
    edit::mark_inline(run);
    let version = match Processor::of(&module.triple()) {
        Some(Processor::Aarch64) => AARCH64_VERSION,
        _ => X86_64_VERSION,
    };
    library::loader_variable(
        module,
        VERSION_SYMBOL,
        types.integer(32).constant(version.into()),
    );
}

/// The program has been optimised already.
fn finish(module: &Module) -> Result<(), Error> {
    module.run_passes("always-inline,globaldce", None)?;
    Ok(module.verify()?)
}
