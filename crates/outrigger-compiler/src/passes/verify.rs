//! Checks what each pass owes to the later ones, beyond what LLVM checks.
//!
//! 1. A marker is called only between the pass that brings it and the pass that replaces it.
//! 2. Until `unwind`, no function that may meet a panic claims that it does not unwind. LLVM would drop the stores
//!    that only the panic's aftermath can see. A whole program ends where the host would, and keeps rustc's claims.
//! 3. From `parameters` on, the item function or each variant takes the kernel's parameters and then the indices.
//! 4. From `unwind` on, the module is [portable](crate::backend::Portable): nothing unwinds or traps, each variable
//!    is a constant that it defines, and it calls nothing of the host's but the heap and `write`. A GPU's copy
//!    may also ask about its [stack](super::stack).

use std::ops::Range;

use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::Target;
use outrigger_llvm::{Kind, Module, Opcode, TypeKind, Value};

use super::Pass;
use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::ir::names::{self, Known};
use crate::report::Error;

pub fn after(pass: Pass, module: &Module, parameters: &[Parameter]) -> Result<(), Error> {
    let check = || {
        markers(module, |lifetime| lifetime.contains(&pass))?;
        if pass >= Pass::Parameters {
            signatures(pass, module, parameters)?;
        }
        match pass < Pass::Unwind {
            true if module.global(names::PROGRAM).is_some() => Ok(()),
            true => unwinding(module),
            false => portable(module),
        }
    };
    check().map_err(|fault| Error::internal(format!("after the pass `{pass}`, {fault}")))
}

/// Checks a loop over blocks that has been fitted to a target.
pub fn fitted(target: Target, module: &Module, parameters: &[Parameter]) -> Result<(), Error> {
    after(Pass::Blocks, module, parameters)?;
    let foreign: &[_] = match target {
        Target::Cpu => &[
            Marker::Thread,
            Marker::Threads,
            Marker::Barrier,
            Marker::Shared,
            Marker::Shuffle,
            Marker::MultiplyTile,
        ],
        Target::Cuda => &[Marker::ThreadLoop],
        _ => &[Marker::ThreadLoop, Marker::Shuffle, Marker::MultiplyTile],
    };
    match foreign
        .iter()
        .find(|marker| !marker.calls(module).is_empty())
    {
        Some(marker) => Err(Error::internal(format!(
            "a block for `{target}` has the marker {marker:?}"
        ))),
        None => Ok(()),
    }
}

/// Checks the module that a back end gives to LLVM's code generator.
pub fn generated(module: &Module) -> Result<(), Error> {
    markers(module, |lifetime| lifetime.contains(&Pass::Generate))
        .map_err(|fault| Error::internal(format!("after a back end, {fault}")))
}

/// The passes after which a module may use a function that stands for something. `None` for any other function.
fn lifetime(function: Value) -> Option<Range<Pass>> {
    use Pass::*;
    let name = function.name();
    if let Some(marker) = Marker::named(&name) {
        return Some(match marker {
            Marker::ClosedLoop => Intrinsics..Open,
            Marker::Array => Intrinsics..Arrays,
            Marker::Lend => Intrinsics..Outline,
            Marker::Rethrow => Intrinsics..Unwind,
            Marker::OwnSlot | Marker::WarpSize | Marker::ShuffleDown => Intrinsics..Blocks,
            Marker::HasTensorCores
            | Marker::IsGlobal
            | Marker::CopyChunk
            | Marker::AwaitCopies
            | Marker::LoadFragment
            | Marker::MultiplyTile => Intrinsics..Generate,
            Marker::NextThread | Marker::ThreadIndex | Marker::ThreadDone => Open..Outline,
            Marker::ThreadLoop => Outline..Generate,
            Marker::Thread
            | Marker::Threads
            | Marker::Barrier
            | Marker::Shared
            | Marker::Shuffle => Blocks..Generate,
        });
    }
    Some(match name.as_str() {
        names::FAULT | names::TERMINATE => Panics..Unwind,
        names::OBSTACLE => Cut..Obstacles,
        names::STATIC_ADDRESS => Parameters..Unwind,
        _ => match Known::of(function)? {
            Known::OnDevice
            | Known::AddFloat
            | Known::Nothing
            | Known::Preparation
            | Known::Block(_) => Extract..Intrinsics,
            Known::FirstUse | Known::Threads => Extract..Cut,
            Known::DetectFeatures => Extract..Features,
            Known::Panic(..) | Known::Terminate => Extract..Panics,
            Known::OwnElement => Extract..Overwrites,
            Known::BeginItem => Extract..Unwind,
            Known::Heap | Known::Write => return None,
        },
    })
}

fn markers(module: &Module, is_alive: impl Fn(Range<Pass>) -> bool) -> Result<(), String> {
    for function in used_declarations(module) {
        if let Some(lifetime) = lifetime(function).filter(|lifetime| !is_alive(lifetime.clone())) {
            let Range { start, end } = lifetime;
            let name = names::path(&function.name());
            return Err(format!(
                "`{name}` is in use, which lives from `{start}` until `{end}`"
            ));
        }
    }
    Ok(())
}

fn signatures(pass: Pass, module: &Module, parameters: &[Parameter]) -> Result<(), String> {
    let roots: Vec<_> = match pass < Pass::Specialise {
        true => module.global(names::ITEM).into_iter().collect(),
        false => (0..)
            .map_while(|index| module.global(&names::variant(index)))
            .collect(),
    };
    if roots.is_empty() {
        return Err("no function runs an item".into());
    }
    let types = module.context();
    let (result, record) = match pass < Pass::Unwind {
        true => (types.void(), None),
        false => (types.integer(1), Some(types.pointer())),
    };
    let last: Vec<_> = record.into_iter().chain([types.integer(64); 3]).collect();
    for root in roots {
        let (signature, name) = (root.contents_type(), root.name());
        let own = signature.parameters();
        if signature.result() != result || own.get(parameters.len()..) != Some(&last) {
            return Err(format!("`{name}` does not have the signature of an item"));
        }
        for (parameter, ty) in parameters.iter().zip(own) {
            let fits = match *parameter {
                Parameter::Scalar { size, .. } => {
                    matches!(ty.kind(), TypeKind::Integer(bits) | TypeKind::Float(bits) if bits == 8 * u32::from(size))
                }
                Parameter::Room(_) => ty == types.integer(64),
                Parameter::Array(_) if pass == Pass::Blocks => true,
                _ => ty.is_pointer(),
            };
            if !fits {
                return Err(format!("`{name}` takes {parameter:?} as a {ty:?}"));
            }
        }
    }
    Ok(())
}

fn unwinding(module: &Module) -> Result<(), String> {
    for callee in module
        .functions()
        .into_iter()
        .filter(|&one| edit::may_unwind(one))
    {
        for call in callee
            .calls()
            .into_iter()
            .filter(|call| call.is(Opcode::Call))
        {
            let caller = call.block().function();
            if edit::may_unwind(call) && !edit::may_unwind(caller) {
                let [caller, callee] = [caller, callee].map(|one| names::path(&one.name()));
                return Err(format!(
                    "`{caller}` is `nounwind`, but `{callee}` may unwind through it"
                ));
            }
        }
    }
    Ok(())
}

fn portable(module: &Module) -> Result<(), String> {
    for function in used_declarations(module) {
        let name = function.name();
        let is_allowed = match name.strip_prefix("llvm.") {
            Some(intrinsic) => !intrinsic.starts_with("x86.") && !intrinsic.starts_with("aarch64."),
            None if [names::STACK_POINTER, names::STACK_ROOM, names::TOO_DEEP]
                .contains(&&*name) =>
            {
                true
            }
            None => Known::of(function).is_some() || Marker::named(&name).is_some(),
        };
        if !is_allowed {
            return Err(format!("it uses the host's `{}`", names::path(&name)));
        }
    }
    for variable in module
        .variables()
        .into_iter()
        .filter(|one| !one.users().is_empty())
    {
        if !variable.is_read_only() || variable.is_declaration() || variable.is_thread_local() {
            return Err(format!(
                "`{}` is no constant",
                names::path(&variable.name())
            ));
        }
    }
    for instruction in module.instructions() {
        let is_assembly = instruction
            .callee()
            .is_some_and(|callee| callee.kind() == Kind::Assembly);
        if is_assembly
            || matches!(
                instruction.opcode(),
                Some(Opcode::Invoke | Opcode::LandingPad | Opcode::Resume)
            )
        {
            return Err(format!(
                "no device has `{}`",
                format!("{instruction:?}").trim()
            ));
        }
    }
    Ok(())
}

fn used_declarations<'c>(module: &Module<'c>) -> impl Iterator<Item = Value<'c>> {
    let functions = module.functions().into_iter();
    functions.filter(|function| function.is_declaration() && !function.users().is_empty())
}
