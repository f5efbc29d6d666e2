//! naga's IR, which wgpu turns into SPIR-V, MSL, HLSL and GLSL.
//!
//! It differs from ours in that memory is typed arrays. Each memory becomes an array of `u32`, or of `atomic<u32>` if
//! any access to it is atomic, so a kernel may access only whole words. A buffer with 64-bit atomics is bound a second
//! time, as an array of those.

mod memory;
mod operators;

use std::collections::HashMap;

use ::naga::{self as naga, BuiltIn, Expression, Handle, Literal, Scalar, Span, TypeInner};
use outrigger_ir::{
    Argument, Block, Half, Index, Kernel, Memory, Op, Statement, Type, Value, Variable,
};

pub use self::memory::{Slot, slots};
use crate::Group;

/// The name of the module's one entry point.
pub const ENTRY: &str = "run";

/// What differs between devices.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// Whether it has 64-bit integers, which make a wide product one instruction.
    pub has_u64: bool,
    /// Whether a buffer with atomics must be declared coherent.
    pub marks_coherence: bool,
    /// Metal's compare-exchange may fail spuriously, and its only fence is a barrier.
    pub is_metal: bool,
}

type Expr = Handle<Expression>;

/// The module of a kernel, or what it does that naga cannot.
pub fn module(kernel: &Kernel, group: Group, dialect: Dialect) -> Result<naga::Module, String> {
    let mut writer = Writer {
        module: naga::Module::default(),
        function: naga::Function::default(),
        block: naga::Block::new(),
        dialect,
        threads: group.size[0],
        arguments: kernel.arguments(),
        argument_block: None,
        arrays: HashMap::new(),
        values: HashMap::new(),
        variables: HashMap::new(),
    };
    writer.declare_memories(kernel, group)?;
    for variable in kernel.variables() {
        let ty = writer.scalar_type(scalar(variable.0));
        let pointer = writer.local(ty);
        writer.variables.insert(variable, pointer);
    }
    let triple = writer.add_type(TypeInner::Vector {
        size: naga::VectorSize::Tri,
        scalar: Scalar::U32,
    });
    for (name, built_in) in [
        ("item", BuiltIn::GlobalInvocationId),
        ("group", BuiltIn::WorkGroupId),
        ("thread", BuiltIn::LocalInvocationId),
    ] {
        writer.function.arguments.push(naga::FunctionArgument {
            name: Some(name.into()),
            ty: triple,
            binding: Some(naga::Binding::BuiltIn(built_in)),
        });
    }
    writer.function.body = writer.nested(|writer| writer.statements(&kernel.body));

    let Writer {
        mut module,
        function,
        ..
    } = writer;
    module.entry_points.push(naga::EntryPoint {
        name: ENTRY.into(),
        stage: naga::ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size: group.size,
        workgroup_size_overrides: None,
        function,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    });
    Ok(module)
}

struct Writer {
    module: naga::Module,
    function: naga::Function,
    block: naga::Block,
    dialect: Dialect,
    threads: u32,
    arguments: Vec<(Type, Argument, Half)>,
    argument_block: Option<Expr>,
    /// A pointer to each memory as an array of items of that many bytes.
    arrays: HashMap<(Memory, u32), Expr>,
    values: HashMap<Value, Expr>,
    variables: HashMap<Variable, Expr>,
}

impl Writer {
    fn statements(&mut self, block: &Block) {
        for statement in block {
            let translated = match statement {
                Statement::Let(result, op) => {
                    let expression = self.op(result.ty(), op);
                    // A name makes the text back ends write a statement, where they would nest without bound.
                    if let Op::Apply(..) = op {
                        self.function
                            .named_expressions
                            .insert(expression, result.to_string().replace('%', "t"));
                    }
                    self.values.insert(*result, expression);
                    continue;
                }
                Statement::Set(variable, value) => naga::Statement::Store {
                    pointer: self.variables[variable],
                    value: self.value(*value),
                },
                Statement::Store(access, value) => naga::Statement::Store {
                    pointer: self.element(access),
                    value: self.value(*value),
                },
                Statement::If(condition, then, otherwise) => {
                    let condition = self.value(*condition);
                    let [accept, reject] =
                        [then, otherwise].map(|block| self.nested(|this| this.statements(block)));
                    naga::Statement::If {
                        condition,
                        accept,
                        reject,
                    }
                }
                Statement::Loop(body) => naga::Statement::Loop {
                    body: self.nested(|this| this.statements(body)),
                    continuing: naga::Block::new(),
                    break_if: None,
                },
                Statement::Break => naga::Statement::Break,
                Statement::Barrier => naga::Statement::ControlBarrier(
                    naga::Barrier::STORAGE | naga::Barrier::WORK_GROUP,
                ),
                Statement::Fence if self.dialect.is_metal => continue,
                Statement::Fence => naga::Statement::MemoryBarrier(naga::Barrier::STORAGE),
            };
            self.push(translated);
        }
    }

    fn op(&mut self, ty: Type, op: &Op) -> Expr {
        match op {
            Op::Apply(operator, operands) => self.apply(ty, *operator, operands),
            Op::Get(variable) => self.add(Expression::Load {
                pointer: self.variables[variable],
            }),
            Op::Argument(argument, half) => self.argument((ty, *argument, *half)),
            Op::Index(Index::Item(axis)) => self.built_in(0, *axis),
            Op::Index(Index::Group(axis)) => self.built_in(1, *axis),
            Op::Index(Index::Thread) => self.built_in(2, 0),
            Op::Index(Index::Threads) => self.word(self.threads),
            Op::Load(access) => {
                let pointer = self.element(access);
                self.add(Expression::Load { pointer })
            }
            Op::Atomic(update, access, operands) => self.atomic(ty, *update, access, operands),
        }
    }

    fn built_in(&mut self, argument: u32, axis: u32) -> Expr {
        let base = self.add(Expression::FunctionArgument(argument));
        self.add(Expression::AccessIndex { base, index: axis })
    }

    fn value(&mut self, value: Value) -> Expr {
        let Value::Constant(ty, bits) = value else {
            return self.values[&value];
        };
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let literal = match ty {
            Type::Bool => Literal::Bool(bits != 0),
            Type::U32 => Literal::U32(bits as u32),
            Type::U64 => Literal::U64(bits),
            Type::F32 if single.is_normal() => Literal::F32(single),
            Type::F64 if double.is_normal() => Literal::F64(double),
            // No shading language has a literal for an infinity or a NaN.
            Type::F32 | Type::F64 => {
                let bits = self.value(
                    if ty == Type::F32 {
                        Type::U32
                    } else {
                        Type::U64
                    }
                    .constant(bits),
                );
                return self.bitcast(bits, scalar(ty));
            }
        };
        self.add(Expression::Literal(literal))
    }

    fn word(&mut self, word: u32) -> Expr {
        self.add(Expression::Literal(Literal::U32(word)))
    }

    /// Adds an expression, and evaluates it here.
    fn add(&mut self, expression: Expression) -> Expr {
        let (start, is_implicit) = (
            self.function.expressions.len(),
            expression.needs_pre_emit() || matches!(expression, Expression::AtomicResult { .. }),
        );
        let handle = self
            .function
            .expressions
            .append(expression, Span::UNDEFINED);
        if !is_implicit {
            self.push(naga::Statement::Emit(
                self.function.expressions.range_from(start),
            ));
        }
        handle
    }

    fn push(&mut self, statement: naga::Statement) {
        self.block.push(statement, Span::UNDEFINED);
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> naga::Block {
        let outer = std::mem::take(&mut self.block);
        fill(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// A pointer to a new variable, which starts as 0.
    fn local(&mut self, ty: Handle<naga::Type>) -> Expr {
        let variable = self.function.local_variables.append(
            naga::LocalVariable {
                name: None,
                ty,
                init: None,
            },
            Span::UNDEFINED,
        );
        self.add(Expression::LocalVariable(variable))
    }

    fn add_type(&mut self, inner: TypeInner) -> Handle<naga::Type> {
        self.module
            .types
            .insert(naga::Type { name: None, inner }, Span::UNDEFINED)
    }

    fn scalar_type(&mut self, scalar: Scalar) -> Handle<naga::Type> {
        self.add_type(TypeInner::Scalar(scalar))
    }
}

fn scalar(ty: Type) -> Scalar {
    match ty {
        Type::Bool => Scalar::BOOL,
        Type::U32 => Scalar::U32,
        Type::U64 => Scalar::U64,
        Type::F32 => Scalar::F32,
        Type::F64 => Scalar::F64,
    }
}
