//! Turns a function's statements into ops, once, when its module is loaded.
//!
//! There is a file for each family of instructions. Each takes the modifiers it understands; any that is left over is
//! an error, so that no modifier is silently ignored.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod illegal;
mod integer;
mod layout;
mod linker;
mod marks;
mod matrix;
mod mbarrier;
mod memory;
mod names;
mod operands;
mod registers;
mod special;
mod sync;
mod video;
mod wmma;

use std::collections::HashMap;
use std::ops::Range;

use crate::program::op::{
    Access, Compute, Flow, Formula, Guard, Input, Instruction, Mode, Op, Pc, Register, Role,
    formula,
};
use crate::program::{Body, Function, MAX_CODE, Site, SourceLine};
use crate::ptx::syntax::{self, Form, Operand, SourcePoint, Statement};
use crate::ptx::types::Type;
use crate::ptx::{Position, Result};
pub use linker::{GlobalName, Linker};
use names::Scope;
pub use names::Symbol;

struct Decoder<'a, 'l> {
    linker: &'l mut Linker<'a>,
    index: usize,
    code: Vec<(Instruction, Site)>,
    scopes: Vec<Scope<'a>>,
    /// Where each label stands in `code`. Until the layout is chosen, jumps name labels.
    labels: Vec<Pc>,
    target_lists: Vec<&'a [&'a str]>,
    /// For each register, whether the decoder made it up for one instruction.
    temporary: Vec<bool>,
    carry: Register,
    /// The end of the parameters that are in scope.
    frame_top: u32,
    /// Results declared as registers, which `ret` stores.
    result_registers: Vec<Carriage>,
    source_lines: HashMap<SourcePoint, u32>,
    site: Site,

    at: Position,
    opcode: &'a str,
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
    guard: Option<Guard>,
}

/// Decodes the function at `index`. `statics` has a symbol for each of its shared, global and constant variables.
pub fn function<'a>(
    linker: &mut Linker<'a>,
    index: usize,
    function: &'a syntax::Function<'a>,
    body: &'a [Statement<'a>],
    statics: Vec<Symbol>,
) -> Result<()> {
    let mut decoder = Decoder {
        linker,
        index,
        code: Vec::new(),
        scopes: vec![Scope::default()],
        labels: Vec::new(),
        target_lists: Vec::new(),
        // The frame register and the carry flag.
        temporary: vec![false; 2],
        carry: 1,
        frame_top: 0,
        result_registers: Vec::new(),
        source_lines: HashMap::new(),
        site: Site {
            ptx_line: function.at.line,
            ..Site::default()
        },
        at: function.at,
        opcode: "",
        modifiers: Vec::new(),
        operands: &[],
        guard: None,
    };
    decoder.statements(function, body, statics)?;
    let Decoder {
        mut code,
        labels,
        temporary,
        ..
    } = decoder;
    for target in code
        .iter_mut()
        .flat_map(|(instruction, _)| instruction.targets_mut())
    {
        *target = labels[*target as usize];
    }
    let (mut code, sites) = layout::arrange(code);
    let program = &mut linker.program;
    let start = program.code.len() as Pc;
    if program.code.len() + code.len() > MAX_CODE {
        return function
            .at
            .error("the module has over 4 million instructions; split it");
    }
    if program.is_gcc_openmp {
        marks::mark_gcc_atomics(&mut code);
    }
    marks::mark_swap_loops(&mut code);
    marks::mark_consulted(&mut code);
    let decoded = &mut program.functions[index];
    (decoded.registers, decoded.steering) = registers::assign(&mut code, &temporary);
    decoded.body = Body::Code(start);
    decoded.callees.sort_unstable();
    decoded.callees.dedup();
    code.iter_mut()
        .flat_map(Instruction::targets_mut)
        .for_each(|target| *target += start);
    program.code.extend(code);
    program.sites.extend(sites);
    Ok(())
}

impl<'a> Decoder<'a, '_> {
    fn statements(
        &mut self,
        function: &'a syntax::Function<'a>,
        body: &'a [Statement<'a>],
        statics: Vec<Symbol>,
    ) -> Result<()> {
        let mut locals = self.lay_out_locals(body)?.into_iter();
        let mut blocks = self.collect_labels(body)?.into_iter();
        let mut statics = statics.into_iter();
        self.declare_signature(function)?;
        for statement in body {
            match statement {
                Statement::Open => self.open_scope(blocks.next().unwrap_or_default()),
                Statement::Close => self.close_scope(),
                Statement::Label(at, name) => {
                    let label = self.label(*at, name)?;
                    self.labels[label as usize] = self.code.len() as Pc;
                }
                Statement::BranchTargets(..) => {}
                Statement::Variable(variable) => {
                    self.declare(variable, &mut locals, &mut statics)?
                }
                &Statement::Location(point, inlined_at) => {
                    let inlined_at = inlined_at.map(|outer| match self.source_lines.get(&outer) {
                        Some(&known) => known,
                        None => self.source_line(outer, None),
                    });
                    self.site.source = Some(self.source_line(point, inlined_at));
                }
                Statement::Instruction(instruction) => self.instruction(instruction)?,
            }
        }
        self.guard = None;
        self.leave();
        Ok(())
    }

    fn source_line(&mut self, point: SourcePoint, inlined_at: Option<u32>) -> u32 {
        let lines = &mut self.linker.program.source_lines;
        lines.push(SourceLine {
            file: (self.linker.module, point[0]),
            line: point[1],
            inlined_at,
        });
        let index = lines.len() as u32 - 1;
        self.source_lines.insert(point, index);
        index
    }

    fn instruction(&mut self, instruction: &'a syntax::Instruction<'a>) -> Result<()> {
        (self.at, self.opcode, self.operands) =
            (instruction.at, instruction.opcode, &instruction.operands);
        self.modifiers.clone_from(&instruction.modifiers);
        self.site.ptx_line = instruction.at.line;
        self.guard = match &instruction.guard {
            Some(Operand {
                at,
                form: form @ (Form::Name(name, _) | Form::Not(name)),
            }) => Some(Guard {
                predicate: self.register(*at, name, None, Type::PRED)?,
                negated: matches!(form, Form::Not(_)),
            }),
            _ => None,
        };
        if let Some(feature) = special::lacking(instruction) {
            self.unsupported(feature);
            return Ok(());
        }
        let first = self.code.len();
        self.dispatch()?;
        if let Some(modifier) = self.modifiers.first() {
            return self.error(&format!("does not take `.{modifier}` here"));
        }
        if let Some(complaint) = illegal::complaint(instruction) {
            return self.error(&complaint);
        }
        self.protect_guard(first);
        if let Some((_, site)) = self.code.get_mut(first) {
            site.starts_instruction = true;
        }
        Ok(())
    }

    fn dispatch(&mut self) -> Result<()> {
        let is_float = self
            .modifiers
            .iter()
            .any(|name| Type::named(name).is_some_and(Type::is_float));
        match self.opcode {
            "add" | "sub" | "mul" | "mad" | "div" if is_float => self.float_arithmetic(),
            "fma" | "rcp" | "sqrt" => self.float_arithmetic(),
            "min" | "max" if is_float => self.float_extreme(),
            "abs" | "neg" if is_float => self.float_sign(),
            "copysign" => self.float_sign(),
            "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => self.approximation(),
            "add" | "sub" | "addc" | "subc" => self.sum(),
            "mul" | "mad" | "madc" | "mul24" | "mad24" => self.product(),
            "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" => self.integer_arithmetic(),
            "dp4a" | "dp2a" => self.dot_product(),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" => self.logic(),
            "shl" | "shr" | "shf" => self.shift(),
            "popc" | "clz" | "bfind" | "fns" | "brev" => self.bit_scan(),
            "bfe" | "bfi" | "bmsk" | "szext" => self.bit_field(),
            "prmt" => self.permute(),
            "set" | "setp" => self.compare(),
            "selp" | "slct" => self.select(),
            "testp" => self.classify(),
            "mov" => self.copy(),
            "cvt" => self.convert(),
            "cvta" | "isspacep" => self.address_space(),
            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "atom" | "red" => self.atomic(),
            "cp" => self.asynchronous_copy(),
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => {
                self.cache_hint()
            }
            "alloca" | "stacksave" | "stackrestore" => self.stack(),
            "bra" | "brx" => self.branch(),
            "call" => self.call(),
            "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "pmevent" | "griddepcontrol"
            | "setmaxnreg" => self.control(),
            "membar" | "fence" => self.fence(),
            "bar" | "barrier" => self.barrier(),
            "mbarrier" => self.memory_barrier(),
            "mma" => self.matrix_product(),
            "wmma" => self.warp_matrix(),
            "ldmatrix" | "stmatrix" | "movmatrix" => self.move_matrices(),
            "shfl" => self.shuffle(),
            "vote" | "match" | "redux" | "elect" | "activemask" => self.collective(),
            opcode if video::is_video(opcode) => self.video(),
            opcode => self
                .at
                .error(format!("`{opcode}` is not a PTX instruction")),
        }
    }

    /// If an op overwrites the guard of the ops that follow it, gives them all a copy.
    fn protect_guard(&mut self, first: usize) {
        let Some(guard) = self.guard.take().filter(|_| self.code.len() > first + 1) else {
            return;
        };
        let mut overwritten = false;
        for (instruction, _) in &mut self.code[first..] {
            instruction.visit_registers(|register, role| {
                overwritten |= role == Role::Written && *register == guard.predicate
            });
        }
        if overwritten {
            let predicate = self.temporary();
            self.code[first..].iter_mut().for_each(|(instruction, _)| {
                instruction.guard = Some(Guard { predicate, ..guard })
            });
            self.assign(predicate, Input::Register(guard.predicate));
            self.code[first..].rotate_right(1);
        }
    }

    fn function(&mut self) -> &mut Function {
        &mut self.linker.program.functions[self.index]
    }

    fn error<T>(&self, complaint: &str) -> Result<T> {
        self.at.error(format!("`{}` {complaint}", self.opcode))
    }

    fn emit(&mut self, op: Op) {
        self.code.push((
            Instruction {
                guard: self.guard,
                op,
            },
            self.site,
        ));
    }

    fn unsupported(&mut self, feature: String) {
        let line = self.site.ptx_line;
        self.emit(Op::Unsupported(feature.as_str().into()));
        self.function().unsupported.get_or_insert((feature, line));
    }

    fn temporary(&mut self) -> Register {
        self.temporary.push(true);
        self.temporary.len() as Register - 1
    }

    fn constant(&mut self, value: u64) -> Input {
        self.linker.constant(value)
    }

    /// Emits a formula over sources, each with its width in bits.
    fn compute(
        &mut self,
        result: Register,
        (formula, flow): Rule,
        mode: Mode,
        operands: &[(Input, u8)],
    ) {
        let operand = |index: usize| operands.get(index).copied().unwrap_or((Input::ZERO, 0));
        let (sources, widths) = (
            [0, 1, 2].map(|index| operand(index).0),
            [0, 1, 2].map(|index| operand(index).1),
        );
        self.emit(Op::Compute(Compute {
            formula,
            mode,
            flow,
            result,
            sources,
            widths,
        }));
    }

    /// As [`Self::compute`], into a new register.
    fn intermediate(&mut self, rule: Rule, mode: Mode, operands: &[(Input, u8)]) -> Input {
        let result = self.temporary();
        self.compute(result, rule, mode, operands);
        Input::Register(result)
    }

    fn assign(&mut self, result: Register, source: Input) {
        self.compute(
            result,
            (formula!(hot | a, _, _, _ | a), Flow::Moves(3)),
            Mode::of(Type::B64),
            &[(source, 64)],
        );
    }

    /// Decodes the usual shape: a result of type `mode.to`, then one source for each of `types`.
    fn plain(&mut self, rule: Rule, mode: Mode, types: &[Type]) -> Result<()> {
        let operands = self.operand_count(types.len() + 1)?;
        let mut sources = Vec::new();
        for (operand, &ty) in operands[1..].iter().zip(types) {
            sources.push((self.source(operand, ty)?, ty.bits));
        }
        let result = self.target(&operands[0], mode.to)?;
        self.elementwise(result, rule, mode, &sources);
        Ok(())
    }

    /// As [`Self::compute`], but for a packed type such as `.f16x2` the rule applies to each half.
    fn elementwise(&mut self, result: Register, rule: Rule, mode: Mode, sources: &[(Input, u8)]) {
        if mode.ty.count == 1 {
            return self.compute(result, rule, mode, sources);
        }
        let mode = Mode {
            ty: mode.ty.element(),
            to: mode.to.element(),
            ..mode
        };
        let upper: Vec<_> = sources
            .iter()
            .map(|&(source, bits)| (self.shifted_down(source, bits), bits))
            .collect();
        let halves = [
            self.intermediate(rule, mode, sources),
            self.intermediate(rule, mode, &upper),
        ];
        self.join(result, halves, mode.to.bits);
    }

    fn shifted_down(&mut self, source: Input, bits: u8) -> Input {
        if bits == 0 {
            return source;
        }
        let mode = Mode {
            variant: bits,
            ..Mode::of(Type::B64)
        };
        self.intermediate(
            (formula!(hot | a, _, _, m | a >> m.variant), Flow::Moves(3)),
            mode,
            &[(source, 64)],
        )
    }

    /// Puts `high` above the lowest `bits` bits of `low`.
    fn join(&mut self, result: Register, [low, high]: [Input; 2], bits: u8) {
        let rule = (
            formula!(
                hot | a,
                b,
                _,
                m | a & ((1 << m.variant) - 1) | b << m.variant
            ),
            Flow::Moves(3),
        );
        self.compute(
            result,
            rule,
            Mode {
                variant: bits,
                ..Mode::of(Type::B64)
            },
            &[(low, 64), (high, 64)],
        );
    }
}

/// A formula, and how uninitialised bits pass through it.
type Rule = (Formula, Flow);

/// The registers of an argument or a result, and the access that moves them through its slot.
type Carriage = (Access, Range<Register>);
