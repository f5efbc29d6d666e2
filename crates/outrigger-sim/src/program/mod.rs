//! A loaded module: decoded code, kernels and variables.

mod kernel;
mod load;
pub mod matrix;
pub mod op;

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

pub use kernel::Kernel;
pub use load::{LoadError, load};

use crate::memory::{self, Allocation, window};
use crate::profile::Place;
use op::{Instruction, Lanes, Pc, Register, Slot};

/// The race checker keeps a [`Pc`] in 22 bits.
pub const MAX_CODE: usize = 1 << 22;

/// The index among [`Program::shared`] of the part that the driver reserves.
pub const RESERVED_SHARED: usize = 1;

#[derive(Default)]
pub struct Program {
    pub version: (u32, u32),
    pub target: u32,
    pub debug: bool,
    /// There all lanes of a warp run one thread and repeat its stores, and such threads meet at
    /// a barrier from different places.
    pub is_gcc_openmp: bool,
    pub code: Vec<Instruction>,
    /// Where each op came from.
    pub sites: Vec<Site>,
    pub source_lines: Vec<SourceLine>,
    /// By the module of the link, and the number there.
    pub files: HashMap<(usize, u32), String>,
    pub constants: Vec<Lanes>,
    pub functions: Vec<Function>,
    /// The names and sizes of shared variables. The first stands for dynamic shared memory.
    pub shared: Vec<(String, u32)>,
    pub variables: Vec<(String, Arc<Allocation>)>,
    /// The functions that an indirect call may reach.
    pub address_taken: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct Site {
    pub ptx_line: u32,
    /// An index into [`Program::source_lines`].
    pub source: Option<u32>,
    /// The op is the first of a PTX instruction.
    pub starts_instruction: bool,
}

pub struct SourceLine {
    pub file: (usize, u32),
    pub line: u32,
    /// An earlier index into [`Program::source_lines`].
    pub inlined_at: Option<u32>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub body: Body,
    pub is_kernel: bool,
    pub registers: u32,
    /// The registers that outlive a basic block and decide a branch or an address.
    pub steering: Vec<Register>,
    /// Offsets in the frame; for a kernel, in the parameter buffer.
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    /// The frame's local variables, in order of address.
    pub locals: Vec<Slot>,
    /// The part of the frame, after the locals, that holds parameters.
    pub parameter_area: Option<Slot>,
    pub frame_align: u32,
    pub callees: Vec<usize>,
    pub calls_indirectly: bool,
    pub shared: Vec<usize>,
    /// The first feature in the body that the simulator lacks, and its PTX line.
    pub unsupported: Option<(String, u32)>,
    pub has_barrier: bool,
    /// It has a volatile or atomic access that the host might see.
    pub can_signal: bool,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
}

impl Function {
    /// A lower bound of the stack that a call takes on a card, where spilled registers add to it.
    pub fn stack_cost(&self) -> u32 {
        let return_address = if self.is_kernel { 0 } else { 16 };
        self.locals.iter().map(|local| local.size).sum::<u32>() + return_address
    }
}

#[derive(Clone, Copy, Default)]
pub enum Body {
    #[default]
    Missing,
    Code(Pc),
    Builtin(Builtin),
}

#[derive(Clone, Copy)]
pub enum Builtin {
    Printf,
    Malloc,
    Free,
    AssertFail,
    SetConditional,
}

impl Program {
    pub fn function_address(index: usize) -> u64 {
        window::CODE + index as u64 * 16
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        let offset = address.checked_sub(window::CODE)?;
        (offset % 16 == 0 && offset / 16 < self.functions.len() as u64)
            .then_some((offset / 16) as usize)
    }

    /// The PTX line of an op and, with line info, its source lines from the innermost outwards.
    pub fn describe(&self, pc: Pc) -> String {
        let site = self.sites[pc as usize];
        let mut text = format!("PTX line {}", site.ptx_line);
        let (mut next, mut joint) = (site.source, ",");
        while let Some(index) = next {
            let source = &self.source_lines[index as usize];
            if let Some(file) = self.files.get(&source.file).filter(|_| source.line != 0) {
                let _ = write!(text, "{joint} {file}:{}", source.line);
                joint = ", inlined at";
            }
            next = source.inlined_at;
        }
        text
    }

    /// The line that an op's costs go to: the innermost that is the user's own.
    pub fn place(&self, pc: Pc) -> Place {
        let site = self.sites[pc as usize];
        let chain = std::iter::successors(site.source, |&index| {
            self.source_lines[index as usize].inlined_at
        });
        let sources = chain.map(|index| &self.source_lines[index as usize]);
        let lines = Vec::from_iter(
            sources.filter_map(|source| Some((self.files.get(&source.file)?, source.line))),
        );
        match lines
            .iter()
            .find(|(file, _)| !is_library(file))
            .or(lines.last())
        {
            Some(&(file, line)) => (file.clone(), line.into()),
            None => (String::new(), site.ptx_line.into()),
        }
    }

    /// Whether control can pass from one op to another within a function.
    pub fn reaches(&self, from: Pc, to: Pc) -> bool {
        let mut seen = std::collections::HashSet::from([from]);
        let mut pending = vec![from];
        while let Some(pc) = pending.pop() {
            let instruction = &self.code[pc as usize];
            let next = instruction.falls_through().then_some(pc + 1);
            pending.extend(
                instruction
                    .targets()
                    .iter()
                    .copied()
                    .chain(next)
                    .filter(|&pc| seen.insert(pc)),
            );
        }
        seen.contains(&to)
    }
}

/// Whether a source file lies where toolkits and compilers keep theirs.
fn is_library(file: &str) -> bool {
    let parts = Vec::from_iter(file.split(['/', '\\']));
    let is_toolkit = |pair: &[&str]| {
        pair == ["bin", ".."]
            || pair[1] == "include"
                && (pair[0].ends_with("-linux")
                    || ["usr", "cuda"].contains(&pair[0])
                    || pair[0].starts_with("cuda-1"))
    };
    parts.windows(2).any(is_toolkit)
        || parts
            .iter()
            .any(|part| ["site-packages", "rustc", "clang"].contains(part))
}

impl Drop for Program {
    fn drop(&mut self) {
        for (_, allocation) in &self.variables {
            memory::release(allocation, "its module was unloaded".into());
        }
    }
}
