//! Gives source lines back to the code that the optimiser has taken them from.
//!
//! LLVM drops the line of what it hoists or merges, so that a debugger does not jump about. Whoever asks what a line costs
//! is better served by the line that uses the result.

use std::collections::HashSet;
use std::path::Path;

use outrigger_llvm::{Module, Opcode, Value};

use crate::analysis::places::Places;

/// Changes nothing but debug info.
pub fn by_use(module: &Module, workspace: &Path) {
    let mut places = Places::new(workspace);
    let mut pending = module.instructions();
    pending.retain(|one| {
        let is_lost = one
            .location()
            .is_none_or(|at| at.line() == 0 && places.innermost(at).is_none());
        is_lost && !one.is(Opcode::Alloca)
    });
    let mut lost: HashSet<Value> = pending.iter().copied().collect();
    while let Some(instruction) = pending.pop() {
        if !lost.contains(&instruction) {
            continue;
        }
        let mut users = instruction
            .users()
            .into_iter()
            .filter(|user| !lost.contains(user));
        if let Some(location) = users.find_map(Value::location) {
            instruction.set_location(Some(location));
            lost.remove(&instruction);
            pending.extend(instruction.operands());
        }
    }
}

#[cfg(test)]
mod tests {
    use object::{Object, ObjectSection};
    use outrigger_llvm::{Context, Machine};

    use super::*;
    use crate::backend::{cuda, hip};
    use crate::llvm_faults::{self, testing::load_llvm};

    /// What is emitted with lines, and without any.
    fn both(triple: &str, processor: &str, emit: impl Fn(Module) -> Vec<u8>) -> [Vec<u8>; 2] {
        load_llvm();
        let context = Context::new();
        let module = context.read_text(include_str!("lines.ll")).unwrap();
        Machine::new(triple, processor, "").unwrap().adopt(&module);
        let bare = module.clone();
        bare.strip_debug_info();
        [module, bare].map(emit)
    }

    #[test]
    fn ptx_names_the_users_line_and_its_code_stays_the_same() {
        let emit = |module: Module| {
            cuda::emit(module, cuda::ARCH, cuda::PTX_VERSION, Path::new("/own"))
                .unwrap()
                .into()
        };
        let [ptx, bare] =
            both(cuda::TRIPLE, cuda::ARCH, emit).map(|bytes| String::from_utf8(bytes).unwrap());
        for mnemonic in ["mul", "div"] {
            let marked = format!("\t.loc\t2 3 7 // frames 1:41 2:3\n\t{mnemonic}.rn.f32");
            assert!(ptx.contains(&marked), "{ptx}");
        }
        assert!(
            ptx.ends_with("\t.file\t2 \"/own/\\303\\251 \\\".rs\"\n"),
            "{ptx}"
        );
        let code = |ptx: &str| {
            Vec::from_iter(
                ptx.lines()
                    .filter(|line| line.ends_with(';'))
                    .map(str::to_owned),
            )
        };
        assert_eq!(code(&ptx), code(&bare));
    }

    #[test]
    fn objects_record_inlined_calls_and_their_code_stays_the_same() {
        for (triple, processor) in [
            ("x86_64-unknown-linux-gnu", "x86-64-v3"),
            (hip::TRIPLE, "gfx1100"),
        ] {
            let objects = both(triple, processor, |module| {
                by_use(&module, Path::new("/own"));
                llvm_faults::emit(module, processor, "").unwrap()
            });
            let sections = |name| {
                objects.each_ref().map(|bytes| {
                    let section = object::File::parse(&**bytes).unwrap();
                    section
                        .section_by_name(name)
                        .map(|section| section.data().unwrap())
                })
            };
            let [code, bare] = sections(".text");
            assert_eq!(code.unwrap(), bare.unwrap());
            assert_eq!(
                sections(".debug_info").map(|info| info.is_some()),
                [true, false]
            );
        }
    }
}
