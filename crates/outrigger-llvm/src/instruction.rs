//! Reading and editing instructions.

use std::ptr::null_mut;

use crate::sys::{self, Ref, llvm};
use crate::{Block, Kind, Type, Value, dialect};

macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $number:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum $name { $($variant = $number),* }

        impl $name {
            pub(crate) fn from_number(number: i32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

numbered! {
    /// What an instruction or a constant expression does.
    Opcode {
        Return = 1, Branch = 2, Switch = 3, Invoke = 5, Unreachable = 7, CallBranch = 67, FNeg = 66,
        Add = 8, FAdd = 9, Sub = 10, FSub = 11, Mul = 12, FMul = 13, UDiv = 14, SDiv = 15, FDiv = 16,
        URem = 17, SRem = 18, FRem = 19, Shl = 20, LShr = 21, AShr = 22, And = 23, Or = 24, Xor = 25,
        Alloca = 26, Load = 27, Store = 28, GetElementPtr = 29,
        Trunc = 30, ZExt = 31, SExt = 32, FpToUi = 33, FpToSi = 34, UiToFp = 35, SiToFp = 36, FpTrunc = 37,
        FpExt = 38, PtrToInt = 39, PtrToAddr = 69, IntToPtr = 40, BitCast = 41, AddrSpaceCast = 60,
        ICmp = 42, FCmp = 43, Phi = 44, Call = 45, Select = 46, VaArg = 49,
        ExtractElement = 50, InsertElement = 51, ShuffleVector = 52, ExtractValue = 53, InsertValue = 54,
        Freeze = 68, Fence = 55, CompareExchange = 56, AtomicUpdate = 57, Resume = 58, LandingPad = 59,
        CleanupReturn = 61, CatchReturn = 62, CatchPad = 63, CleanupPad = 64, CatchSwitch = 65,
    }
}

numbered! {
    /// A comparison. The float ones start with `O`, false for a NaN, or `FU`, true for one.
    Predicate {
        False = 0, Oeq = 1, Ogt = 2, Oge = 3, Olt = 4, Ole = 5, One = 6, Ordered = 7, Unordered = 8,
        FUeq = 9, FUgt = 10, FUge = 11, FUlt = 12, FUle = 13, FUne = 14, True = 15,
        Eq = 32, Ne = 33, Ugt = 34, Uge = 35, Ult = 36, Ule = 37, Sgt = 38, Sge = 39, Slt = 40, Sle = 41,
    }
}

numbered! {
    /// The ordering of an atomic access.
    Ordering { Unordered = 1, Relaxed = 2, Acquire = 4, Release = 5, AcquireRelease = 6, Sequential = 7 }
}

impl Ordering {
    /// Whether later accesses stay after it.
    pub fn acquires(self) -> bool {
        matches!(
            self,
            Self::Acquire | Self::AcquireRelease | Self::Sequential
        )
    }

    /// Whether earlier accesses stay before it.
    pub fn releases(self) -> bool {
        matches!(
            self,
            Self::Release | Self::AcquireRelease | Self::Sequential
        )
    }
}

numbered! {
    /// The operation of an `atomicrmw`.
    Update {
        Exchange = 0, Add = 1, Sub = 2, And = 3, Nand = 4, Or = 5, Xor = 6, Max = 7, Min = 8, UMax = 9, UMin = 10,
        FAdd = 11,
    }
}

/// A set of the liberties that a float instruction allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FastMath(u32);

impl FastMath {
    /// Fusing a product with a sum.
    pub const CONTRACT: Self = FastMath(1 << 5);
    /// Taking either zero for the other.
    pub const NO_SIGNED_ZEROS: Self = FastMath(1 << 3);
    /// Every liberty that cannot make a value `poison`: all but `nnan` and `ninf`.
    pub const SAFE: Self = FastMath(0x7f & !0b110);

    /// Whether a result that is not `poison` may differ from the exact one.
    pub fn changes_values(self) -> bool {
        self.0 & Self::SAFE.0 != 0
    }

    /// Whether it includes all of `other`.
    pub fn allows(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl<'c> Value<'c> {
    /// The opcode of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        match self.kind() {
            Kind::Instruction => dialect::opcode(self.raw),
            Kind::Expression => Opcode::from_number(llvm!(LLVMGetConstOpcode(self.raw))),
            _ => None,
        }
    }

    /// Whether it has that opcode.
    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// The block that holds an instruction.
    pub fn block(self) -> Block<'c> {
        Block::new(llvm!(LLVMGetInstructionParent(self.instruction())))
    }

    /// The next instruction in the block.
    pub fn next(self) -> Option<Self> {
        Value::maybe(llvm!(LLVMGetNextInstruction(self.instruction())))
    }

    /// The previous instruction in the block.
    pub fn previous(self) -> Option<Self> {
        Value::maybe(llvm!(LLVMGetPreviousInstruction(self.instruction())))
    }

    /// Replaces all uses of an instruction, and erases it.
    pub fn replace(self, new: Self) {
        self.replace_uses(new);
        self.erase();
    }

    /// The predicate of a comparison.
    pub fn predicate(self) -> Option<Predicate> {
        match self.opcode()? {
            Opcode::ICmp => Predicate::from_number(llvm!(LLVMGetICmpPredicate(self.raw))),
            Opcode::FCmp => Predicate::from_number(llvm!(LLVMGetFCmpPredicate(self.raw))),
            _ => None,
        }
    }

    /// The condition of a conditional branch.
    pub fn condition(self) -> Option<Self> {
        (self.is(Opcode::Branch) && llvm!(LLVMGetNumSuccessors(self.raw)) == 2)
            .then(|| Value::new(llvm!(LLVMGetCondition(self.raw))))
    }

    /// The values and targets of a switch, without its default.
    pub fn cases(self) -> Vec<(Self, Block<'c>)> {
        let switch = self.with_opcode(&[Opcode::Switch]);
        let targets = self.block().successors().into_iter().zip(0..).skip(1);
        targets
            .map(|(target, index)| {
                (
                    Value::new(llvm!(LLVMGetSwitchCaseValue(switch, index))),
                    target,
                )
            })
            .collect()
    }

    /// The values of a phi, with the blocks that they come from.
    pub fn incoming(self) -> Vec<(Self, Block<'c>)> {
        (0..llvm!(LLVMCountIncoming(self.with_opcode(&[Opcode::Phi]))))
            .map(|index| {
                (
                    self.operand(index as usize),
                    Block::new(llvm!(LLVMGetIncomingBlock(self.raw, index))),
                )
            })
            .collect()
    }

    /// Adds a value to a phi.
    pub fn add_incoming(self, value: Self, from: Block<'c>) {
        assert_eq!(self.ty(), value.ty());
        llvm!(LLVMAddIncoming(
            self.with_opcode(&[Opcode::Phi]),
            &value.raw,
            &from.raw,
            1
        ));
    }

    /// What a call or an invoke calls.
    pub fn callee(self) -> Option<Self> {
        matches!(
            self.opcode()?,
            Opcode::Call | Opcode::Invoke | Opcode::CallBranch
        )
        .then(|| Value::new(llvm!(LLVMGetCalledValue(self.raw))))
    }

    /// The function that a direct call calls.
    pub fn called_function(self) -> Option<Self> {
        self.callee()
            .filter(|callee| callee.kind() == Kind::Function)
    }

    /// The calls of a function.
    pub fn calls(self) -> Vec<Self> {
        let mut calls = self.users();
        calls.retain(|user| user.callee() == Some(self));
        calls.dedup();
        calls
    }

    /// The signature that a call assumes.
    pub fn called_type(self) -> Type<'c> {
        Type::new(llvm!(LLVMGetCalledFunctionType(self.call())))
    }

    /// The arguments of a call.
    pub fn arguments(self) -> Vec<Self> {
        let mut operands = self.operands();
        operands.truncate(llvm!(LLVMGetNumArgOperands(self.call())) as usize);
        operands
    }

    /// The type that an `alloca` makes room for.
    pub fn allocated_type(self) -> Type<'c> {
        Type::new(llvm!(LLVMGetAllocatedType(
            self.with_opcode(&[Opcode::Alloca])
        )))
    }

    /// The type whose size scales the first index of a `getelementptr`.
    pub fn indexed_type(self) -> Type<'c> {
        Type::new(llvm!(LLVMGetGEPSourceElementType(
            self.with_opcode(&[Opcode::GetElementPtr])
        )))
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let raw = self.with_opcode(&[Opcode::ExtractValue, Opcode::InsertValue]);
        let (start, count) = (llvm!(LLVMGetIndices(raw)), llvm!(LLVMGetNumIndices(raw)));
        // SAFETY: the instruction holds that many indices, and at least one.
        unsafe { std::slice::from_raw_parts(start, count as usize) }.to_vec()
    }

    /// The lanes that a `shufflevector` picks.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        let raw = self.with_opcode(&[Opcode::ShuffleVector]);
        (0..llvm!(LLVMGetNumMaskElements(raw)))
            .map(|lane| llvm!(LLVMGetMaskValue(raw, lane)).try_into().ok())
            .collect()
    }

    fn can_wrap(self) -> bool {
        self.kind() == Kind::Instruction
            && matches!(
                self.opcode(),
                Some(Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl)
            )
    }

    /// Marks arithmetic as `nuw`. Anything else, such as a folded constant, is left alone.
    pub fn without_unsigned_wrap(self) -> Self {
        if self.can_wrap() {
            llvm!(LLVMSetNUW(self.raw, 1));
        }
        self
    }

    /// Marks arithmetic as `nsw`. Anything else is left alone.
    pub fn without_signed_wrap(self) -> Self {
        if self.can_wrap() {
            llvm!(LLVMSetNSW(self.raw, 1));
        }
        self
    }

    /// Whether it is an `or` of values that share no bit, and so a sum.
    pub fn is_disjoint_or(self) -> bool {
        self.kind() == Kind::Instruction
            && self.is(Opcode::Or)
            && llvm!(LLVMGetIsDisjoint(self.raw)) != 0
    }

    /// The address that a load, a store or an atomic operation accesses.
    pub fn accessed_address(self) -> Option<Self> {
        match self.opcode()? {
            Opcode::Load | Opcode::AtomicUpdate | Opcode::CompareExchange => Some(self.operand(0)),
            Opcode::Store => Some(self.operand(1)),
            _ => None,
        }
    }

    /// Whether it is a volatile access.
    pub fn is_volatile(self) -> bool {
        self.accessed_address().is_some() && llvm!(LLVMGetVolatile(self.raw)) != 0
    }

    /// The ordering of an atomic access or a fence. That of a `cmpxchg` covers both its success and its failure.
    pub fn ordering(self) -> Option<Ordering> {
        Ordering::from_number(match self.opcode()? {
            Opcode::Load | Opcode::Store | Opcode::AtomicUpdate | Opcode::Fence => {
                llvm!(LLVMGetOrdering(self.raw))
            }
            Opcode::CompareExchange => {
                let success = llvm!(LLVMGetCmpXchgSuccessOrdering(self.raw));
                let failure = llvm!(LLVMGetCmpXchgFailureOrdering(self.raw));
                match (success, failure) == (Ordering::Release as i32, Ordering::Acquire as i32) {
                    true => Ordering::AcquireRelease as i32,
                    false => success.max(failure),
                }
            }
            _ => return None,
        })
    }

    /// Makes a load or a store atomic or ordinary, or gives an `atomicrmw` another ordering.
    pub fn set_ordering(self, ordering: Option<Ordering>) {
        let raw = self.with_opcode(&[Opcode::Load, Opcode::Store, Opcode::AtomicUpdate]);
        llvm!(LLVMSetOrdering(
            raw,
            ordering.map_or(0, |ordering| ordering as i32)
        ));
    }

    /// Limits an atomic access or a fence to the threads of a scope that the target names.
    pub fn set_scope(self, scope: &str) {
        assert!(self.ordering().is_some());
        let id = llvm!(LLVMGetSyncScopeID(
            self.raw_context(),
            scope.as_ptr().cast(),
            scope.len()
        ));
        llvm!(LLVMSetAtomicSyncScopeID(self.raw, id));
    }

    /// Gives an atomic access or a fence the scope of another.
    pub fn copy_scope(self, from: Self) {
        assert!(self.ordering().is_some() && from.ordering().is_some());
        let id = llvm!(LLVMGetAtomicSyncScopeID(from.raw));
        llvm!(LLVMSetAtomicSyncScopeID(self.raw, id));
    }

    /// Whether it is a fence that only orders a thread with its own signal handlers.
    pub fn is_compiler_fence(self) -> bool {
        self.is(Opcode::Fence) && llvm!(LLVMGetAtomicSyncScopeID(self.raw)) == 0
    }

    /// The operation of an `atomicrmw`.
    pub fn update(self) -> Option<Update> {
        Update::from_number(llvm!(LLVMGetAtomicRMWBinOp(
            self.with_opcode(&[Opcode::AtomicUpdate])
        )))
    }

    /// The alignment of an access, an `alloca` or a variable.
    pub fn alignment(self) -> u32 {
        llvm!(LLVMGetAlignment(self.aligned()))
    }

    /// Sets the alignment of an access, an `alloca` or a variable.
    pub fn with_alignment(self, bytes: u32) -> Self {
        llvm!(LLVMSetAlignment(self.aligned(), bytes));
        self
    }

    fn aligned(self) -> Ref {
        assert!(
            self.kind() == Kind::Variable
                || self.is(Opcode::Alloca)
                || self.accessed_address().is_some()
        );
        self.raw
    }

    /// The liberties of a float instruction, or `None` for any other value.
    pub fn fast_math(self) -> Option<FastMath> {
        (self.kind() == Kind::Instruction && llvm!(LLVMCanValueUseFastMathFlags(self.raw)) != 0)
            .then(|| FastMath(llvm!(LLVMGetFastMathFlags(self.raw))))
    }

    /// Adds to the liberties of a float instruction. Anything else is left alone.
    pub fn allow(self, liberties: FastMath) -> Self {
        if let Some(old) = self.fast_math() {
            llvm!(LLVMSetFastMathFlags(self.raw, old.0 | liberties.0));
        }
        self
    }

    /// Drops an instruction's metadata, but for the kinds named. Its location is of the kind `dbg`.
    pub fn retain_metadata(self, kinds: &[&str]) {
        let mut count = 0;
        let entries = llvm!(LLVMInstructionGetAllMetadataOtherThanDebugLoc(
            self.instruction(),
            &mut count
        ));
        for index in 0..count as u32 {
            let kind = llvm!(LLVMValueMetadataEntriesGetKind(entries, index));
            if !kinds.iter().any(|name| self.metadata_kind(name) == kind) {
                llvm!(LLVMSetMetadata(self.raw, kind, null_mut()));
            }
        }
        llvm!(LLVMDisposeValueMetadataEntries(entries));
    }

    /// Whether an instruction has metadata of a kind.
    pub fn has_metadata(self, kind: &str) -> bool {
        !llvm!(LLVMGetMetadata(
            self.instruction(),
            self.metadata_kind(kind)
        ))
        .is_null()
    }

    /// Attaches a tuple of constants to an instruction, as for `!range` or `!invariant.load`.
    pub fn set_metadata(self, kind: &str, constants: &[Self]) {
        let items: Vec<Ref> = constants
            .iter()
            .map(|constant| llvm!(LLVMValueAsMetadata(constant.raw)))
            .collect();
        let tuple = llvm!(LLVMMDNodeInContext2(
            self.raw_context(),
            items.as_ptr(),
            items.len()
        ));
        let tuple = llvm!(LLVMMetadataAsValue(self.raw_context(), tuple));
        llvm!(LLVMSetMetadata(
            self.instruction(),
            self.metadata_kind(kind),
            tuple
        ));
    }

    /// Says how often a conditional branch goes each way.
    pub fn set_weights(self, then: u32, otherwise: u32) {
        let (context, name) = (self.raw_context(), "branch_weights");
        let name = llvm!(LLVMMDStringInContext2(
            context,
            name.as_ptr().cast(),
            name.len()
        ));
        let weight = |weight: u32| {
            Type::new(llvm!(LLVMIntTypeInContext(context, 32))).constant(weight.into())
        };
        self.set_metadata(
            "prof",
            &[
                Value::new(llvm!(LLVMMetadataAsValue(context, name))),
                weight(then),
                weight(otherwise),
            ],
        );
    }

    /// Asks for the loop that this branch closes to be unrolled so many times.
    pub fn unroll(self, count: u32) {
        self.hint_loop("llvm.loop.unroll.count", count);
    }

    /// Has LLVM peel no round off the loop that this branch closes, by saying that it has peeled many already.
    pub fn forbid_peeling(self) {
        self.hint_loop("llvm.loop.peeled.count", 1 << 16);
    }

    /// Drops what a branch says of the loop that it closes.
    pub fn forget_loop_hints(self) {
        let kind = self.metadata_kind("llvm.loop");
        llvm!(LLVMSetMetadata(self.instruction(), kind, null_mut()));
    }

    fn hint_loop(self, name: &str, count: u32) {
        let context = self.raw_context();
        let count = Type::new(llvm!(LLVMIntTypeInContext(context, 32))).constant(count.into());
        let tuple =
            |items: [Ref; 2]| llvm!(LLVMMDNodeInContext2(context, items.as_ptr(), items.len()));
        let name = llvm!(LLVMMDStringInContext2(
            context,
            name.as_ptr().cast(),
            name.len()
        ));
        let request = tuple([name, llvm!(LLVMValueAsMetadata(count.raw))]);
        // A loop's node starts with itself.
        let node = tuple([name, request]);
        let value = llvm!(LLVMMetadataAsValue(context, node));
        llvm!(LLVMReplaceMDNodeOperandWith(value, 0, node));
        llvm!(LLVMSetMetadata(
            self.instruction(),
            self.metadata_kind("llvm.loop"),
            value
        ));
    }

    fn metadata_kind(self, name: &str) -> u32 {
        llvm!(LLVMGetMDKindIDInContext(
            self.raw_context(),
            name.as_ptr().cast(),
            name.len() as u32
        ))
    }

    pub(crate) fn instruction(self) -> sys::Ref {
        self.of_kind(&[Kind::Instruction])
    }

    pub(crate) fn call(self) -> Ref {
        self.with_opcode(&[Opcode::Call, Opcode::Invoke, Opcode::CallBranch])
    }

    fn with_opcode(self, opcodes: &[Opcode]) -> Ref {
        assert!(
            self.opcode()
                .is_some_and(|opcode| opcodes.contains(&opcode)),
            "expected one of {opcodes:?}, found {self:?}"
        );
        self.raw
    }
}
