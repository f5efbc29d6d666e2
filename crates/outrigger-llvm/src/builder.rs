//! Making instructions.

use std::marker::PhantomData;
use std::ptr::null_mut;

use crate::sys::{Ref, UNNAMED, llvm};
use crate::{Block, Context, Location, Opcode, Ordering, Predicate, Type, TypeKind, Update, Value};

/// Inserts instructions at one position. Operations on constants give constants.
pub struct Builder<'c> {
    raw: Ref,
    context: PhantomData<&'c Context>,
}

impl<'c> Builder<'c> {
    /// Appends to a block.
    pub fn at_end(block: Block<'c>) -> Self {
        let raw = llvm!(LLVMCreateBuilderInContext(block.as_value().raw_context()));
        let builder = Builder {
            raw,
            context: PhantomData,
        };
        builder.move_to(block);
        // LLVM demands a location of each call in a function that has debug info.
        builder.set_location(block.function().start_location());
        builder
    }

    /// Inserts before an instruction, at its source location.
    pub fn before(instruction: Value<'c>) -> Self {
        let builder = Self::at_end(instruction.block());
        llvm!(LLVMPositionBuilder(
            builder.raw,
            instruction.block().raw,
            instruction.raw
        ));
        builder.set_location(
            instruction
                .location()
                .or_else(|| instruction.block().function().start_location()),
        );
        builder
    }

    /// Inserts after an instruction that is no terminator, and after any phis.
    pub fn after(instruction: Value<'c>) -> Self {
        let mut following = std::iter::successors(instruction.next(), |one| one.next());
        Self::before(
            following
                .find(|one| !one.is(Opcode::Phi))
                .expect("a terminator follows"),
        )
    }

    /// Inserts before everything in a function.
    pub fn at_start(function: Value<'c>) -> Self {
        Self::before(function.blocks()[0].instructions()[0])
    }

    /// Appends to another block of the same function from now on.
    pub fn move_to(&self, block: Block<'c>) {
        llvm!(LLVMPositionBuilderAtEnd(self.raw, block.raw));
    }

    /// Sets the source location of what follows.
    pub fn set_location(&self, location: Option<Location<'c>>) {
        llvm!(LLVMSetCurrentDebugLocation2(
            self.raw,
            location.map_or(null_mut(), |location| location.raw)
        ));
    }

    /// The block that it inserts into.
    pub fn block(&self) -> Block<'c> {
        Block::new(llvm!(LLVMGetInsertBlock(self.raw)))
    }

    /// Inserts a copy of an instruction, with the same operands and location.
    pub fn copy(&self, instruction: Value<'c>) -> Value<'c> {
        self.insert(Value::new(llvm!(LLVMInstructionClone(
            instruction.instruction()
        ))))
    }

    /// Computes a constant expression or aggregate from other operands, which need not be constants.
    pub fn rebuild(&self, constant: Value<'c>, operands: &[Value<'c>]) -> Value<'c> {
        let items = operands.iter().zip(0..);
        let index = Type::new(llvm!(LLVMIntTypeInContext(constant.raw_context(), 32)));
        match (constant.opcode(), operands) {
            (Some(Opcode::GetElementPtr), [base, indices @ ..]) => {
                let (ty, start, count) = (
                    constant.indexed_type().raw,
                    indices.as_ptr().cast(),
                    indices.len() as u32,
                );
                Value::new(llvm!(LLVMBuildGEP2(
                    self.raw, ty, base.raw, start, count, UNNAMED
                )))
            }
            (Some(opcode), &[value]) => self.cast(opcode, value, constant.ty()),
            (Some(opcode), &[left, right]) => self.binary(opcode, left, right),
            _ => items.fold(
                constant.ty().poison(),
                |whole, (&item, at)| match constant.ty().kind() {
                    crate::TypeKind::Vector(_) => {
                        self.with_lane(whole, index.constant(at.into()), item)
                    }
                    _ => self.with_field(whole, at, item),
                },
            ),
        }
    }

    /// Moves an instruction here.
    pub fn take(&self, instruction: Value<'c>) {
        llvm!(LLVMInstructionRemoveFromParent(instruction.instruction()));
        self.insert(instruction);
    }

    fn insert(&self, instruction: Value<'c>) -> Value<'c> {
        let (location, name) = (instruction.location(), instruction.name());
        llvm!(LLVMInsertIntoBuilder(self.raw, instruction.raw));
        instruction.set_location(location);
        if !name.is_empty() {
            instruction.set_name(&name);
        }
        instruction
    }

    /// `ret`.
    pub fn ret(&self, value: Option<Value<'c>>) {
        match value {
            Some(value) => llvm!(LLVMBuildRet(self.raw, value.raw)),
            None => llvm!(LLVMBuildRetVoid(self.raw)),
        };
    }

    /// `br`.
    pub fn branch(&self, to: Block<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildBr(self.raw, to.raw)))
    }

    /// A conditional `br`.
    pub fn branch_if(
        &self,
        condition: Value<'c>,
        then: Block<'c>,
        otherwise: Block<'c>,
    ) -> Value<'c> {
        Value::new(llvm!(LLVMBuildCondBr(
            self.raw,
            condition.raw,
            then.raw,
            otherwise.raw
        )))
    }

    /// `unreachable`.
    pub fn unreachable(&self) {
        llvm!(LLVMBuildUnreachable(self.raw));
    }

    /// Arithmetic or logic on two values of one type.
    pub fn binary(&self, opcode: Opcode, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        assert!((Opcode::Add as i32..=Opcode::Xor as i32).contains(&(opcode as i32)));
        assert_eq!(left.ty(), right.ty());
        Value::new(llvm!(LLVMBuildBinOp(
            self.raw,
            opcode as i32,
            left.raw,
            right.raw,
            UNNAMED
        )))
    }

    /// `fneg`.
    pub fn negate_float(&self, value: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildFNeg(self.raw, value.raw, UNNAMED)))
    }

    /// A conversion. One to the value's own type does nothing.
    pub fn cast(&self, opcode: Opcode, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        let is_cast = (Opcode::Trunc as i32..=Opcode::BitCast as i32).contains(&(opcode as i32));
        assert!(is_cast || matches!(opcode, Opcode::AddrSpaceCast | Opcode::PtrToAddr));
        Value::new(llvm!(LLVMBuildCast(
            self.raw,
            opcode as i32,
            value.raw,
            to.raw,
            UNNAMED
        )))
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildIntCast2(
            self.raw, value.raw, to.raw, 0, UNNAMED
        )))
    }

    /// Truncates or sign-extends an integer.
    pub fn resize_signed(&self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildIntCast2(
            self.raw, value.raw, to.raw, 1, UNNAMED
        )))
    }

    /// `icmp` or `fcmp`.
    pub fn compare(&self, predicate: Predicate, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        assert_eq!(left.ty(), right.ty());
        Value::new(match predicate as i32 {
            number @ 32.. => llvm!(LLVMBuildICmp(
                self.raw, number, left.raw, right.raw, UNNAMED
            )),
            number => llvm!(LLVMBuildFCmp(
                self.raw, number, left.raw, right.raw, UNNAMED
            )),
        })
    }

    /// `select`.
    pub fn select(&self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        assert_eq!(then.ty(), otherwise.ty());
        Value::new(llvm!(LLVMBuildSelect(
            self.raw,
            condition.raw,
            then.raw,
            otherwise.raw,
            UNNAMED
        )))
    }

    /// `freeze`.
    pub fn freeze(&self, value: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildFreeze(self.raw, value.raw, UNNAMED)))
    }

    /// A phi with no values yet.
    pub fn phi(&self, ty: Type<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildPhi(self.raw, ty.raw, UNNAMED)))
    }

    /// A direct call.
    pub fn call(&self, function: Value<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        self.call_as(function.contents_type(), function, arguments)
    }

    /// A call of any pointer, with the signature given.
    pub fn call_as(
        &self,
        signature: Type<'c>,
        callee: Value<'c>,
        arguments: &[Value<'c>],
    ) -> Value<'c> {
        let (start, count) = (arguments.as_ptr().cast(), arguments.len() as u32);
        Value::new(llvm!(LLVMBuildCall2(
            self.raw,
            signature.signature(),
            callee.raw,
            start,
            count,
            UNNAMED
        )))
    }

    /// Like [`call_as`](Self::call_as), but goes on to the first block, or to the second if the callee unwinds.
    pub fn invoke(
        &self,
        signature: Type<'c>,
        callee: Value<'c>,
        arguments: &[Value<'c>],
        [normal, pad]: [Block<'c>; 2],
    ) -> Value<'c> {
        let (start, count) = (arguments.as_ptr().cast(), arguments.len() as u32);
        Value::new(llvm!(LLVMBuildInvoke2(
            self.raw,
            signature.signature(),
            callee.raw,
            start,
            count,
            normal.raw,
            pad.raw,
            UNNAMED
        )))
    }

    /// A `landingpad` that takes any exception.
    pub fn landing_pad(&self, ty: Type<'c>) -> Value<'c> {
        let pad = llvm!(LLVMBuildLandingPad(
            self.raw,
            ty.raw,
            std::ptr::null_mut(),
            0,
            UNNAMED
        ));
        llvm!(LLVMSetCleanup(pad, 1));
        Value::new(pad)
    }

    /// `resume`.
    pub fn resume(&self, exception: Value<'c>) {
        llvm!(LLVMBuildResume(self.raw, exception.raw));
    }

    /// Empty inline assembly that stays where it is, and reads a value from a register of some class.
    pub fn read_in_register(&self, value: Value<'c>, class: &str) {
        let void = Type::new(llvm!(LLVMVoidTypeInContext(value.ty().raw_context())));
        self.assembly(void, "", class, value);
    }

    /// Empty inline assembly that gives a value back in the same register of some class. LLVM may move or drop it.
    pub fn through_register(&self, value: Value<'c>, class: &str) -> Value<'c> {
        self.assembly(value.ty(), "", &format!("={class},0"), value)
    }

    /// Calls inline assembly on one value. One without a result stays where it is.
    pub fn assembly(
        &self,
        result: Type<'c>,
        text: &str,
        constraints: &str,
        value: Value<'c>,
    ) -> Value<'c> {
        let signature = result.function(&[value.ty()]);
        let has_effects = result.kind() == TypeKind::Void;
        let assembly = llvm!(LLVMGetInlineAsm(
            signature.raw,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            has_effects.into(),
            0,
            0,
            0
        ));
        self.call_as(signature, Value::new(assembly), &[value])
    }

    /// `alloca`.
    pub fn alloca(&self, ty: Type<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildAlloca(self.raw, ty.raw, UNNAMED)))
    }

    /// `load`, at the type's natural alignment.
    pub fn load(&self, ty: Type<'c>, address: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildLoad2(
            self.raw,
            ty.raw,
            address.raw,
            UNNAMED
        )))
    }

    /// `store`, at the type's natural alignment.
    pub fn store(&self, value: Value<'c>, address: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildStore(self.raw, value.raw, address.raw)))
    }

    /// The address of an item in an array of `ty`.
    pub fn index(&self, ty: Type<'c>, base: Value<'c>, index: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildGEP2(
            self.raw, ty.raw, base.raw, &index.raw, 1, UNNAMED
        )))
    }

    /// An address plus a number of bytes.
    pub fn offset(&self, base: Value<'c>, bytes: u64) -> Value<'c> {
        let integer = |bits| Type::new(llvm!(LLVMIntTypeInContext(base.raw_context(), bits)));
        if bytes == 0 {
            base
        } else {
            self.index(integer(8), base, integer(64).constant(bytes))
        }
    }

    /// A relaxed `cmpxchg`. It gives the old value and whether it was replaced.
    pub fn compare_exchange(
        &self,
        address: Value<'c>,
        expected: Value<'c>,
        new: Value<'c>,
    ) -> Value<'c> {
        let relaxed = Ordering::Relaxed as i32;
        Value::new(llvm!(LLVMBuildAtomicCmpXchg(
            self.raw,
            address.raw,
            expected.raw,
            new.raw,
            relaxed,
            relaxed,
            0
        )))
    }

    /// A relaxed `atomicrmw`.
    pub fn update(&self, update: Update, address: Value<'c>, value: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildAtomicRMW(
            self.raw,
            update as i32,
            address.raw,
            value.raw,
            Ordering::Relaxed as i32,
            0
        )))
    }

    /// `fence`, among all threads of the system.
    pub fn fence(&self, ordering: Ordering) -> Value<'c> {
        Value::new(llvm!(LLVMBuildFence(self.raw, ordering as i32, 0, UNNAMED)))
    }

    /// `extractvalue`.
    pub fn field(&self, aggregate: Value<'c>, index: u32) -> Value<'c> {
        Value::new(llvm!(LLVMBuildExtractValue(
            self.raw,
            aggregate.raw,
            index,
            UNNAMED
        )))
    }

    /// `insertvalue`.
    pub fn with_field(&self, aggregate: Value<'c>, index: u32, field: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildInsertValue(
            self.raw,
            aggregate.raw,
            field.raw,
            index,
            UNNAMED
        )))
    }

    /// `extractelement`.
    pub fn lane(&self, vector: Value<'c>, index: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildExtractElement(
            self.raw, vector.raw, index.raw, UNNAMED
        )))
    }

    /// `insertelement`.
    pub fn with_lane(&self, vector: Value<'c>, index: Value<'c>, lane: Value<'c>) -> Value<'c> {
        Value::new(llvm!(LLVMBuildInsertElement(
            self.raw, vector.raw, lane.raw, index.raw, UNNAMED
        )))
    }

    /// `shufflevector`: the lanes of `first` and `second`, counted on from one to the other.
    pub fn shuffle(&self, first: Value<'c>, second: Value<'c>, lanes: &[u32]) -> Value<'c> {
        let index = Type::new(llvm!(LLVMIntTypeInContext(first.raw_context(), 32)));
        let lanes: Vec<Value> = lanes
            .iter()
            .map(|&lane| index.constant(lane.into()))
            .collect();
        let mask = index.vector(lanes.len() as u32).aggregate(&lanes);
        Value::new(llvm!(LLVMBuildShuffleVector(
            self.raw, first.raw, second.raw, mask.raw, UNNAMED
        )))
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}
