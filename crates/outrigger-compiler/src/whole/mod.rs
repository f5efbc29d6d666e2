//! Compiles a whole program, from `main` down through `std`, to run as one thread of a GPU.
//!
//! The device crate stands in for the C library. What no GPU can do ends the program with a message if it is reached,
//! since `std` and most crates hold such code on paths that are never taken.

mod copies;
mod exceptions;
mod host_code;
mod link;
mod stack;
mod statics;
mod targets;

use outrigger_llvm::{Builder, Context, Linkage, Module, Value};

use crate::extract::Layouts;
use crate::options::Options;
use crate::passes::Pass;
use crate::passes::panics::Messages;
use crate::passes::pipeline::{Subject, run_passes, up_to};
use crate::program::Program;
use crate::report::{Error, Refusal, Stop, Trace, guarded};

/// The device crate's functions that passes add calls of.
const GIVE_UP: &str = "outrigger.give_up";
const SYSTEM_CALL: &str = "outrigger.syscall";
const COPY: &str = "outrigger.copy";
const FILL: &str = "outrigger.fill";
const ABORT: &str = "outrigger.abort";
const HELPERS: [&str; 5] = [GIVE_UP, SYSTEM_CALL, COPY, FILL, ABORT];

/// Gives a fat binary for the loader, or why there can be none. The inputs are as for [`compile`](crate::compile),
/// with the libraries of the device crate.
pub fn compile(inputs: &[&[u8]], options: &Options) -> Result<Result<Vec<u8>, Refusal>, Error> {
    crate::llvm_faults::switch_off();
    let lowered = guarded("the program".into(), || {
        let context = Context::new();
        Stop::sort(lower(
            &Program::open(&context, inputs, options.platform)?,
            options,
        ))
    })?;
    match lowered {
        Ok(bitcode) => targets::generate(&bitcode, options).map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    }
}

/// Gives the bitcode that all targets start from.
fn lower(program: &Program, options: &Options) -> Result<Vec<u8>, Stop> {
    let module = &link::link(program)?;
    let mut trace = Trace::new(options.dump.as_deref(), "program")?;
    macro_rules! pass {
        ($name:literal, $run:expr) => {{
            $run;
            trace.after($name, module)?;
        }};
    }

    let subject = Subject {
        module,
        layouts: &Layouts::default(),
        fast_math: false,
        has_cpu_flags: program.has_cpu_flags()?,
        messages: Messages::Read,
        workspace: &options.workspace,
    };
    run_passes(up_to(Pass::Extremes), &subject, &mut trace)?;
    pass!(
        "host-code",
        host_code::replace(module, subject.has_cpu_flags)
    );
    pass!("optimise", optimise(module)?);
    statics::check(module)?;
    pass!("exceptions", exceptions::lower(module));
    pass!("copies", copies::widen(module));
    pass!("stack", stack::move_to_memory(module));
    pass!("statics", statics::break_cycles(module));
    for name in HELPERS {
        named(module, name).set_linkage(Linkage::Internal);
    }
    module.run_passes("function(simplifycfg),globaldce", None)?;
    Ok(module.to_bitcode())
}

/// With one thread, no access needs to be atomic. The first steps find most of what is dead, such as the code that
/// would print a backtrace, before time is spent on it.
fn optimise(module: &Module) -> Result<(), Error> {
    const CLEAN: &str = "function(lower-atomic),always-inline,function(sroa,early-cse,simplifycfg),globalopt,globaldce";
    crate::llvm_faults::keeping_negative_zeros(module, || {
        Ok(module.run_passes(&format!("{CLEAN},thinlto-pre-link<O2>,globaldce"), None)?)
    })
}

fn named<'c>(module: &Module<'c>, name: &str) -> Value<'c> {
    module.global(name).expect("`link` defines it")
}

fn definitions<'c>(module: &Module<'c>) -> impl Iterator<Item = Value<'c>> + use<'c> {
    module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
}

fn add_static<'c>(module: &Module<'c>, name: &str, contents: Value<'c>) -> Value<'c> {
    let variable = module
        .add_variable(name, contents.ty(), 0)
        .with_alignment(8);
    variable.set_initialiser(Some(contents));
    variable.set_linkage(Linkage::Internal);
    variable
}

/// Has the loader end the program, and say that it does `what`.
fn give_up<'c>(module: &Module<'c>, builder: &Builder<'c>, what: &str) {
    let types = module.context();
    let text = add_static(module, "reason", types.bytes(what.as_bytes()));
    text.set_read_only();
    text.set_address_insignificant();
    builder.call(
        named(module, GIVE_UP),
        &[text, types.integer(64).constant(what.len() as u64)],
    );
}
