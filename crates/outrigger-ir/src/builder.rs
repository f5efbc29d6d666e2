//! Writes statements, and folds those that need not run.

use std::collections::HashMap;

use crate::fold::fold;
use crate::{Access, Block, Kernel, Op, Operator, Statement, Type, Value, Variable};

/// Appends statements to a block.
#[derive(Default)]
pub struct Builder {
    block: Block,
    locals: u32,
    variables: u32,
    /// The pure function that each local is, for folding.
    definitions: HashMap<Value, (Operator, Vec<Value>)>,
}

macro_rules! binary {
    ($($method:ident => $operator:ident),*) => {
        $(
            #[doc = concat!("[`Operator::", stringify!($operator), "`].")]
            pub fn $method(&mut self, left: Value, right: Value) -> Value {
                self.apply(Operator::$operator, &[left, right])
            }
        )*
    };
}

impl Builder {
    /// A builder whose locals and variables differ from all that a kernel has.
    pub fn extending(kernel: &Kernel) -> Self {
        let mut builder = Builder::default();
        kernel.walk(|statement| {
            if let Statement::Let(Value::Local(_, number), _) = statement {
                builder.locals = builder.locals.max(number + 1);
            }
        });
        builder.variables = kernel
            .variables()
            .iter()
            .map(|variable| variable.1 + 1)
            .max()
            .unwrap_or(0);
        builder
    }

    /// How many locals it has defined.
    pub fn size(&self) -> usize {
        self.locals as usize
    }

    /// Appends a statement.
    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement);
    }

    /// Takes out all that has been appended.
    pub fn take(&mut self) -> Block {
        std::mem::take(&mut self.block)
    }

    /// The block that `fill` appends, apart from the current one.
    pub fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = self.take();
        fill(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// Defines a local.
    pub fn define(&mut self, ty: Type, op: Op) -> Value {
        let result = Value::Local(ty, self.locals);
        self.locals += 1;
        self.push(Statement::Let(result, op));
        result
    }

    /// An operator whose result's type follows from its operands'.
    pub fn apply(&mut self, operator: Operator, operands: &[Value]) -> Value {
        let ty = match operator {
            Operator::Equal | Operator::Less | Operator::LessEqual | Operator::LessSigned => {
                Type::Bool
            }
            Operator::High => Type::U32,
            Operator::Join => Type::U64,
            _ => operands[operands.len() - 1].ty(),
        };
        self.apply_as(ty, operator, operands)
    }

    /// Any operator.
    pub fn apply_as(&mut self, ty: Type, operator: Operator, operands: &[Value]) -> Value {
        if let Some(simpler) = fold(self, ty, operator, operands) {
            return simpler;
        }
        let result = self.define(ty, Op::Apply(operator, operands.into()));
        self.definitions.insert(result, (operator, operands.into()));
        result
    }

    /// The operands of a value, if this builder made it with that operator.
    pub(crate) fn operands_of(&self, value: Value, operator: Operator) -> Option<&[Value]> {
        self.definitions
            .get(&value)
            .filter(|definition| definition.0 == operator)
            .map(|definition| &definition.1[..])
    }

    binary!(add => Add, sub => Sub, mul => Mul, and => And, or => Or, xor => Xor, shl => Shl, shr => Shr, equal => Equal, less => Less);

    /// An operator whose right operand is a constant of the left one's type.
    pub fn with(&mut self, operator: Operator, left: Value, right: u64) -> Value {
        self.apply(operator, &[left, left.ty().constant(right)])
    }

    /// [`Operator::Not`].
    pub fn not(&mut self, value: Value) -> Value {
        self.apply(Operator::Not, &[value])
    }

    /// [`Operator::Select`].
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.apply(Operator::Select, &[condition, then, otherwise])
    }

    /// [`Operator::Bitcast`].
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        self.apply_as(ty, Operator::Bitcast, &[value])
    }

    /// [`Operator::Convert`], which here also turns a `bool` into 0 or 1, and an integer's lowest bit into a `bool`.
    pub fn convert(&mut self, value: Value, ty: Type) -> Value {
        match (value.ty(), ty) {
            (from, to) if from == to => value,
            (Type::Bool, _) => self.select(value, ty.constant(1), ty.constant(0)),
            (_, Type::Bool) => {
                let bit = self.with(Operator::And, value, 1);
                self.with(Operator::Equal, bit, 1)
            }
            _ => self.apply_as(ty, Operator::Convert, &[value]),
        }
    }

    /// A new variable.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables += 1;
        Variable(ty, self.variables - 1)
    }

    /// A variable's current value.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.define(variable.0, Op::Get(variable))
    }

    /// Assigns to a variable.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.push(Statement::Set(variable, value));
    }

    /// Loads the narrowest integer that holds the bytes.
    pub fn load(&mut self, access: Access) -> Value {
        self.define(
            if access.bytes == 8 {
                Type::U64
            } else {
                Type::U32
            },
            Op::Load(access),
        )
    }

    /// Runs statements if a condition holds.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        match condition.bits() {
            Some(0) => {}
            Some(_) => then(self),
            None => {
                let then = self.nested(then);
                self.push(Statement::If(condition, then, Block::new()));
            }
        }
    }

    /// Runs one of two pieces of code, which give values of the same types.
    pub fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        if let Some(bits) = condition.bits() {
            return if bits != 0 {
                then(self)
            } else {
                otherwise(self)
            };
        }
        let mut results = Vec::new();
        let then = self.nested(|this| {
            for value in then(this) {
                let variable = this.variable(value.ty());
                this.set(variable, value);
                results.push(variable);
            }
        });
        let otherwise = self.nested(|this| {
            otherwise(this)
                .into_iter()
                .zip(&results)
                .for_each(|(value, &variable)| this.set(variable, value))
        });
        self.push(Statement::If(condition, then, otherwise));
        results
            .into_iter()
            .map(|variable| self.get(variable))
            .collect()
    }

    /// Runs the case whose key equals `selector`, or else the last. There must be one.
    pub fn switch<T>(
        &mut self,
        selector: Value,
        cases: &[(u64, T)],
        run: &mut impl FnMut(&mut Self, &T) -> Vec<Value>,
    ) -> Vec<Value> {
        let [(key, first), rest @ ..] = cases else {
            panic!("a switch has a case")
        };
        if rest.is_empty() {
            return run(self, first);
        }
        let (matches, run) = (
            self.with(Operator::Equal, selector, *key),
            std::cell::RefCell::new(run),
        );
        self.choose(
            matches,
            |this| run.borrow_mut()(this, first),
            |this| this.switch(selector, rest, *run.borrow_mut()),
        )
    }

    /// Runs `body` until the condition that it gives holds.
    pub fn repeat_until(&mut self, body: impl FnOnce(&mut Self) -> Value) {
        let body = self.nested(|this| {
            let done = body(this);
            this.when(done, |this| this.push(Statement::Break));
        });
        self.push(Statement::Loop(body));
    }
}
