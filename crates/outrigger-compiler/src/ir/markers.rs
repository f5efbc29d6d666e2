//! The calls that stand for a block's threads, arrays and barriers on their way through the compiler.

use outrigger_llvm::{Builder, Module, On, Value, memory};

use crate::ir::edit;

/// A function without a body, which a later pass or a back end replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `void (ptr closure, ptr call, i64 width, i64 height, i64 depth)`, until `open`.
    ClosedLoop,
    /// `void ()`: unwinds if a thread of the loop before it has panicked. Until `unwind`.
    Rethrow,
    /// `ptr (i64 width, i64 height, i64 depth, i64 item size, i64 alignment)`, until `arrays`.
    Array,
    /// `void (ptr)`: threads may write there, so LLVM must not hold it in registers. Until `outline`.
    Lend,
    /// `i1 (i64 width, i64 height, i64 depth)`: whether an open loop runs another thread. Until `outline`.
    NextThread,
    /// `i64 (i64 extent, i32 axis)`, until `outline`.
    ThreadIndex,
    /// `void ()`: the end of an open loop's body. Until `outline`.
    ThreadDone,
    /// `i1 (ptr body, i64 width, i64 height, i64 depth, arguments..)`: see [`ThreadLoop`].
    ThreadLoop,
    /// `ptr (ptr array, i64 offset)`: the running thread's own element. No back end sees it, or the next two.
    OwnSlot,
    /// `i64 ()`: how many threads can shuffle, or 0.
    WarpSize,
    /// `void (ptr to, ptr from, i64 distance)`, on whole arrays.
    ShuffleDown,
    /// `i32 ()`: the thread's index in its block, on a GPU.
    Thread,
    /// `i32 ()`: the number of the block's threads, on a GPU.
    Threads,
    /// `void ()`: waits for the block's threads, and orders their accesses to both shared and global memory.
    Barrier,
    /// `ptr ()`: the start of the block's shared memory, on a GPU.
    Shared,
    /// `i32 (i32 value, i32 distance)`: the value of the thread that is so much further on in the warp.
    Shuffle,
    /// `i1 ()`. Only `cuda`'s back end sees it, and the next five, which [`outrigger_abi::intrinsic`] describes.
    HasTensorCores,
    /// `i1 (ptr)`.
    IsGlobal,
    /// `void (ptr to, ptr from, i64 bytes)`.
    CopyChunk,
    /// `void ()`.
    AwaitCopies,
    /// `void (ptr to, ptr row, i1 transposes)`.
    LoadFragment,
    /// `void (ptr sums, ptr left, ptr right, i32 factors)`.
    MultiplyTile,
}

impl Marker {
    const NAMES: [(Marker, &str); 22] = [
        (Marker::ClosedLoop, "outrigger.closed_loop"),
        (Marker::Rethrow, "outrigger.rethrow"),
        (Marker::Array, "outrigger.array"),
        (Marker::Lend, "outrigger.lend"),
        (Marker::NextThread, "outrigger.next_thread"),
        (Marker::ThreadIndex, "outrigger.thread_index"),
        (Marker::ThreadDone, "outrigger.thread_done"),
        (Marker::ThreadLoop, "outrigger.thread_loop"),
        (Marker::OwnSlot, "outrigger.own_slot"),
        (Marker::WarpSize, "outrigger.warp_size"),
        (Marker::ShuffleDown, "outrigger.shuffle_down"),
        (Marker::Thread, "outrigger.thread"),
        (Marker::Threads, "outrigger.threads"),
        (Marker::Barrier, "outrigger.barrier"),
        (Marker::Shared, "outrigger.shared"),
        (Marker::Shuffle, "outrigger.shuffle"),
        (Marker::HasTensorCores, "outrigger.has_tensor_cores"),
        (Marker::IsGlobal, "outrigger.is_global"),
        (Marker::CopyChunk, "outrigger.copy_chunk"),
        (Marker::AwaitCopies, "outrigger.await_copies"),
        (Marker::LoadFragment, "outrigger.load_fragment"),
        (Marker::MultiplyTile, "outrigger.multiply_tile"),
    ];

    pub fn named(name: &str) -> Option<Marker> {
        Self::NAMES
            .iter()
            .find(|one| one.1 == name)
            .map(|one| one.0)
    }

    /// The marker that an instruction calls.
    pub fn of(instruction: Value) -> Option<Marker> {
        Self::named(&instruction.called_function()?.name())
    }

    fn name(self) -> &'static str {
        Self::NAMES
            .iter()
            .find(|one| one.0 == self)
            .expect("each marker has a name")
            .1
    }

    /// Its calls, anywhere in a module.
    pub fn calls<'c>(self, module: &Module<'c>) -> Vec<Value<'c>> {
        module
            .global(self.name())
            .map(Value::calls)
            .unwrap_or_default()
    }

    /// Its calls in one function, in order.
    pub fn calls_in(self, function: Value) -> Vec<Value> {
        function
            .instructions()
            .into_iter()
            .filter(|&call| Marker::of(call) == Some(self))
            .collect()
    }

    pub fn call<'c>(
        self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        arguments: &[Value<'c>],
    ) -> Value<'c> {
        builder.call(self.declare(module), arguments)
    }

    pub fn declare<'c>(self, module: &Module<'c>) -> Value<'c> {
        const PURE: &[(&str, u64)] = &[
            ("memory", memory::NONE),
            ("willreturn", 0),
            ("speculatable", 0),
        ];
        /// It stays where it is, but does not keep LLVM from optimising around it.
        const PINNED: &[(&str, u64)] = &[
            ("memory", memory::INACCESSIBLE),
            ("willreturn", 0),
            ("nomerge", 0),
        ];
        const OPAQUE: &[(&str, u64)] = &[("nomerge", 0)];
        const TOGETHER: &[(&str, u64)] = &[("nomerge", 0), ("convergent", 0)];
        /// Nothing can copy it, so a loop that holds it is never rotated, peeled, unrolled or unswitched.
        const UNIQUE: &[(&str, u64)] = &[("nomerge", 0), ("convergent", 0), ("noduplicate", 0)];

        if let Some(declared) = module.global(self.name()) {
            return declared;
        }
        let types = module.context();
        let (void, pointer, [flag, half, word]) = (
            types.void(),
            types.pointer(),
            [1, 32, 64].map(|bits| types.integer(bits)),
        );
        let (signature, attributes) = match self {
            Marker::ClosedLoop => (void.function(&[pointer, pointer, word, word, word]), OPAQUE),
            Marker::Array => (pointer.function(&[word; 5]), PINNED),
            Marker::Lend => (void.function(&[pointer]), PINNED),
            Marker::NextThread => (flag.function(&[word; 3]), UNIQUE),
            Marker::ThreadIndex => (word.function(&[word, half]), PINNED),
            Marker::ThreadDone | Marker::Rethrow => (void.function(&[]), OPAQUE),
            Marker::ThreadLoop => (flag.variadic_function(&[pointer, word, word, word]), UNIQUE),
            Marker::OwnSlot => (pointer.function(&[pointer, word]), PINNED),
            Marker::WarpSize => (word.function(&[]), PURE),
            Marker::ShuffleDown | Marker::CopyChunk => {
                (void.function(&[pointer, pointer, word]), TOGETHER)
            }
            Marker::Thread | Marker::Threads => (half.function(&[]), PURE),
            Marker::Barrier | Marker::AwaitCopies => (void.function(&[]), TOGETHER),
            Marker::Shared => (pointer.function(&[]), PURE),
            Marker::Shuffle => (half.function(&[half; 2]), TOGETHER),
            Marker::HasTensorCores => (flag.function(&[]), PURE),
            Marker::IsGlobal => (flag.function(&[pointer]), PURE),
            Marker::LoadFragment => (void.function(&[pointer, pointer, flag]), TOGETHER),
            Marker::MultiplyTile => (void.function(&[pointer, pointer, pointer, half]), TOGETHER),
        };
        let function = edit::declare(module, self.name(), signature, attributes);
        match self {
            Marker::NextThread => function.add_flag(On::Result, "noundef"),
            Marker::Rethrow => edit::let_unwind(function),
            _ => {}
        }
        function
    }
}

/// A call of [`Marker::ThreadLoop`]. It runs `i1 body(arguments.., i64 x, i64 y, i64 z)` for each index of a box, in
/// any order, and says whether one of those calls faulted. Like a variant, a body has recorded its fault itself, and
/// the last argument is the record. Only variants hold thread loops, and each body belongs to one.
pub struct ThreadLoop<'c> {
    pub call: Value<'c>,
    pub body: Value<'c>,
    pub extents: [Value<'c>; 3],
    pub arguments: Vec<Value<'c>>,
}

impl<'c> ThreadLoop<'c> {
    pub fn of(call: Value<'c>) -> Option<Self> {
        let all = (Marker::of(call) == Some(Marker::ThreadLoop)).then(|| call.arguments())?;
        Some(ThreadLoop {
            call,
            body: all[0],
            extents: [all[1], all[2], all[3]],
            arguments: all[4..].into(),
        })
    }

    pub fn all(module: &Module<'c>) -> Vec<Self> {
        Marker::ThreadLoop
            .calls(module)
            .into_iter()
            .filter_map(Self::of)
            .collect()
    }

    /// Its extents, if they are constants whose product is easy to count in 32 bits.
    pub fn small_extents(&self) -> Option<[u64; 3]> {
        let [width, height, depth] = self.extents.map(Value::as_unsigned);
        Some([width?, height?, depth?])
            .filter(|extents| extents.iter().copied().fold(1, u64::saturating_mul) < 1 << 30)
    }

    /// The body's parameters that get a value.
    pub fn parameters_for(&self, argument: Value<'c>) -> Vec<Value<'c>> {
        let pairs = self.arguments.iter().zip(self.body.parameters());
        pairs
            .filter(|pair| *pair.0 == argument)
            .map(|pair| pair.1)
            .collect()
    }

    /// What one of the body's parameters gets.
    pub fn argument_for(&self, parameter: Value<'c>) -> Option<Value<'c>> {
        self.arguments
            .get(
                self.body
                    .parameters()
                    .iter()
                    .position(|&one| one == parameter)?,
            )
            .copied()
    }

    pub fn can_fault(&self) -> bool {
        let ends = self
            .body
            .blocks()
            .into_iter()
            .map(|block| block.terminator());
        ends.filter(|end| end.is(outrigger_llvm::Opcode::Return))
            .any(|end| end.operand(0).as_unsigned() != Some(0))
    }
}
