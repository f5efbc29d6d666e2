//! Scopes, declarations and the layout of a frame.

use std::collections::HashMap;

use super::Decoder;
use crate::card;
use crate::memory::window;
use crate::program::op::{Access, Op, Pc, Register, Slot};
use crate::ptx::syntax::{self, Statement, Variable};
use crate::ptx::types::{Space, Type};
use crate::ptx::{Position, Result};

/// The distance between a frame's variables, so that an overrun of one does not land in the next.
const LOCAL_GAP: u32 = 256;
const MAX_FRAME: u64 = 8 << 20;

#[derive(Clone, Copy)]
pub enum Symbol {
    Function(usize),
    /// A variable with a fixed address in its space. `stride` is the size of an element.
    Static {
        space: Space,
        address: u64,
        stride: u64,
    },
    /// A local variable, or a parameter of a call.
    Frame {
        space: Space,
        slot: Slot,
        stride: u64,
    },
    /// `vector` consecutive registers; a 128-bit one takes two.
    Register {
        first: Register,
        ty: Type,
        vector: u8,
    },
    Label(Pc),
    /// An index into the lists of branch targets.
    Targets(usize),
    Texture,
    /// An `.extern` variable that the module does not define.
    Unresolved,
}

#[derive(Default)]
pub struct Scope<'a> {
    names: HashMap<&'a str, Symbol>,
    /// Declarations such as `%r<100>`, whose registers get numbers when they are first used.
    ranges: HashMap<&'a str, &'a Variable<'a>>,
    frame_top: u32,
}

fn stride(variable: &Variable<'_>) -> u64 {
    variable.ty.size() * u64::from(variable.vector)
}

impl<'a> Decoder<'a, '_> {
    pub fn lookup(&mut self, name: &'a str) -> Option<Symbol> {
        let stem = name
            .trim_end_matches(|character: char| character.is_ascii_digit())
            .len();
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(&symbol) = scope.names.get(name) {
                return Some(symbol);
            }
            let range = (stem.max(name.len().saturating_sub(10))..name.len()).find_map(|split| {
                let variable = *scope.ranges.get(&name[..split])?;
                (name[split..].parse::<u64>().ok()? < variable.range?).then_some(variable)
            });
            if let Some(variable) = range {
                let symbol = self.new_register(variable);
                self.scopes[depth].names.insert(name, symbol);
                return Some(symbol);
            }
        }
        self.linker.global(name)
    }

    pub fn symbol(&mut self, at: Position, name: &'a str) -> Result<Symbol> {
        match self.lookup(name) {
            None => at.error(format!("`{name}` is not declared")),
            Some(Symbol::Unresolved) => at.error(format!(
                "`{name}` is declared but not defined; link its definition into the module"
            )),
            Some(
                symbol @ Symbol::Static {
                    space: Space::Shared,
                    address,
                    ..
                },
            ) => {
                self.function()
                    .shared
                    .push((address / window::SHARED_STRIDE) as usize);
                Ok(symbol)
            }
            Some(symbol) => Ok(symbol),
        }
    }

    pub fn label(&mut self, at: Position, name: &'a str) -> Result<Pc> {
        match self.lookup(name) {
            Some(Symbol::Label(label)) => Ok(label),
            _ => at.error(format!("there is no label `{name}`")),
        }
    }

    /// The labels of each block, in the order in which the blocks open. A jump may come before its label.
    pub fn collect_labels(
        &mut self,
        body: &'a [Statement<'a>],
    ) -> Result<Vec<HashMap<&'a str, Symbol>>> {
        let (mut blocks, mut open) = (Vec::<HashMap<_, _>>::new(), Vec::new());
        for statement in body {
            let block = open.last().copied().unwrap_or(0);
            match statement {
                Statement::Open => {
                    open.push(blocks.len());
                    blocks.push(HashMap::new());
                }
                Statement::Close => drop(open.pop()),
                Statement::Label(at, name) => {
                    if blocks[block]
                        .insert(*name, Symbol::Label(self.labels.len() as Pc))
                        .is_some()
                    {
                        return at.error(format!("the label `{name}` is defined twice"));
                    }
                    self.labels.push(0);
                }
                Statement::BranchTargets(name, targets) => {
                    blocks[block]
                        .entry(*name)
                        .or_insert(Symbol::Targets(self.target_lists.len()));
                    self.target_lists.push(targets);
                }
                _ => {}
            }
        }
        Ok(blocks)
    }

    pub fn open_scope(&mut self, labels: HashMap<&'a str, Symbol>) {
        self.scopes.push(Scope {
            names: labels,
            ranges: HashMap::new(),
            frame_top: self.frame_top,
        });
    }

    pub fn close_scope(&mut self) {
        if let Some(scope) = self.scopes.pop() {
            self.frame_top = scope.frame_top;
        }
    }

    /// Gives the local variables the start of the frame. Parameters follow them.
    pub fn lay_out_locals(&mut self, body: &[Statement<'_>]) -> Result<Vec<Slot>> {
        let mut locals = Vec::new();
        for statement in body {
            if let Statement::Variable(
                variable @ Variable {
                    space: Space::Local,
                    ..
                },
            ) = statement
            {
                locals.push(self.frame_slot(variable.at, variable.size, variable.align)?);
                self.frame_top += LOCAL_GAP;
            }
        }
        self.function().locals.clone_from(&locals);
        self.function().parameter_area = Some(Slot {
            offset: self.frame_top,
            size: 0,
        });
        Ok(locals)
    }

    pub fn frame_slot(&mut self, at: Position, size: u64, align: u64) -> Result<Slot> {
        let offset = self.frame_top.next_multiple_of(align as u32);
        if size > card::MAX_LOCAL.into() || u64::from(offset) + size > MAX_FRAME {
            return at.error("a thread has at most 512 KiB of local memory");
        }
        let top = offset + size as u32;
        self.frame_top = top;
        let function = self.function();
        function.frame_align = function.frame_align.max(align as u32);
        if let Some(area) = &mut function.parameter_area {
            area.size = area.size.max(top - area.offset);
        }
        Ok(Slot {
            offset,
            size: size as u32,
        })
    }

    /// A card passes these in registers, so an access needs no more than a natural offset, whatever was declared.
    fn parameter_slot(&mut self, variable: &Variable<'_>) -> Result<Slot> {
        let natural = variable.size.clamp(1, 16).next_power_of_two();
        self.frame_slot(variable.at, variable.size, variable.align.max(natural))
    }

    pub fn declare_signature(&mut self, function: &'a syntax::Function<'a>) -> Result<()> {
        if function.is_kernel {
            return self.declare_kernel_parameters(&function.parameters);
        }
        for (index, variable) in function
            .results
            .iter()
            .chain(&function.parameters)
            .enumerate()
        {
            let is_result = index < function.results.len();
            let slot = self.parameter_slot(variable)?;
            let decoded = self.function();
            if is_result {
                &mut decoded.results
            } else {
                &mut decoded.parameters
            }
            .push(slot);
            if variable.space == Space::Parameter {
                self.bind(
                    variable,
                    Symbol::Frame {
                        space: Space::Parameter,
                        slot,
                        stride: stride(variable),
                    },
                )?;
                continue;
            }
            if variable.size != stride(variable) || variable.size > 32 {
                return variable
                    .at
                    .error("a parameter in a register must be a scalar or a vector");
            }
            let first = self.temporary.len() as Register;
            let symbol = self.new_register(variable);
            self.bind(variable, symbol)?;
            let (access, registers) =
                Access::of_register(slot, first, variable.ty, variable.vector);
            if is_result {
                self.result_registers.push((access, registers));
            } else {
                self.emit(Op::Load(access, registers.collect()));
            }
        }
        Ok(())
    }

    fn declare_kernel_parameters(&mut self, parameters: &'a [Variable<'a>]) -> Result<()> {
        let (start, limit) = (
            u64::from(card::PARAMETER_BANK),
            card::max_parameters(self.linker.program.version),
        );
        let mut end = start;
        for variable in parameters {
            let address = end.next_multiple_of(variable.align);
            end = address + variable.size;
            if variable.size == 0 || variable.space != Space::Parameter {
                return variable
                    .at
                    .error("a kernel's parameter must be a .param of at least one byte");
            }
            if end - start > limit.into() {
                return variable.at.error(format!(
                    "the kernel's parameters take more than {limit} bytes; pass a pointer instead"
                ));
            }
            self.function().parameters.push(Slot {
                offset: (address - start) as u32,
                size: variable.size as u32,
            });
            self.bind(
                variable,
                Symbol::Static {
                    space: Space::Parameter,
                    address,
                    stride: stride(variable),
                },
            )?;
        }
        Ok(())
    }

    pub fn declare(
        &mut self,
        variable: &'a Variable<'a>,
        locals: &mut impl Iterator<Item = Slot>,
        statics: &mut impl Iterator<Item = Symbol>,
    ) -> Result<()> {
        let (space, stride) = (variable.space, stride(variable));
        let symbol = match (space, variable.range) {
            (Space::Register, _) if variable.size != stride => {
                return variable.at.error("a register cannot be an array");
            }
            (Space::Register, Some(_)) => {
                self.scopes
                    .last_mut()
                    .map(|scope| scope.ranges.insert(variable.name, variable));
                return Ok(());
            }
            (Space::Register, None) => Some(self.new_register(variable)),
            (Space::Local, _) => locals.next().map(|slot| Symbol::Frame {
                space,
                slot,
                stride,
            }),
            (Space::Parameter, _) => Some(Symbol::Frame {
                space,
                slot: self.parameter_slot(variable)?,
                stride,
            }),
            _ => statics.next(),
        };
        self.bind(variable, symbol.unwrap_or(Symbol::Unresolved))
    }

    fn bind(&mut self, variable: &Variable<'a>, symbol: Symbol) -> Result<()> {
        match self
            .scopes
            .last_mut()
            .and_then(|scope| scope.names.insert(variable.name, symbol))
        {
            Some(_) => variable
                .at
                .error(format!("`{}` is declared twice", variable.name)),
            None => Ok(()),
        }
    }

    fn new_register(&mut self, variable: &Variable<'_>) -> Symbol {
        let first = self.temporary.len();
        let count = variable.vector * variable.ty.bits.div_ceil(64);
        self.temporary.resize(first + usize::from(count), false);
        Symbol::Register {
            first: first as Register,
            ty: variable.ty,
            vector: variable.vector,
        }
    }
}
