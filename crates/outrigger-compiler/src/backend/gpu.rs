//! The kernels that `outrigger_abi::kernel` describes, for NVIDIA's and AMD's GPUs alike. A plain loop strides over its
//! tile with the whole grid, and a loop over blocks has one block for each item.

use outrigger_abi::blocks::SHARED_ALIGN;
use outrigger_abi::fault::{QUEUE_STEP, QUEUED, SKIPPED};
use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{
    Builder, Convention, Module, On, Opcode, Ordering, Predicate, TypeKind, Value,
};

use super::{Portable, library, local_atomics};
use crate::ir::edit::{self, Steps};
use crate::ir::markers::Marker;
use crate::ir::names;
use crate::report::{Error, Refusal};

pub const AXES: [&str; 3] = ["x", "y", "z"];
pub const SHARED_MEMORY: u32 = 3;

/// What differs between the two.
pub struct Gpu {
    pub target: Target,
    pub kernel_convention: Convention,
    /// LLVM's name for the scope of all threads of one device.
    pub scope: &'static str,
    /// The intrinsic that tells whether a pointer leads to the thread's stack.
    pub is_local: &'static str,
    /// Reads a register for an axis, as an integer of any width.
    pub read: for<'c> fn(&Module<'c>, &Builder<'c>, Register, usize) -> Value<'c>,
    /// Computes a math function, by its C name, with the card's approximate instructions, if it has any for it.
    pub approximate: for<'c> fn(&Module<'c>, &Builder<'c>, &str, Value<'c>) -> Option<Value<'c>>,
}

/// A thread's place in its launch.
#[derive(Clone, Copy)]
pub enum Register {
    /// Its index in its block.
    Thread,
    /// The size of its block.
    Threads,
    /// Its block's index in the grid.
    Block,
    /// The size of the grid.
    Blocks,
}

/// Refuses what neither can run.
pub fn judge(instruction: Value) -> Option<Refusal> {
    let mut values = instruction.operands().into_iter().chain([instruction]);
    values
        .any(|value| value.ty().item().kind() == TypeKind::Float(128))
        .then(|| Refusal::new("uses `f128`", "run it on `cpu`"))
}

impl Gpu {
    /// Defines a kernel for each variant, and gives their symbols. The back end still has to bind the markers
    /// `Barrier` and `Shuffle`, and to [define the primitives](library::define_primitives).
    pub fn make_kernels(&self, module: &Module, portable: &Portable) -> Result<Vec<String>, Error> {
        let kernel = portable.kernel;
        let symbols: Vec<_> = (0..kernel.variants.len())
            .map(|index| format!("{}_{index}", kernel.name))
            .collect();
        for (index, symbol) in symbols.iter().enumerate() {
            self.wrap(module, kernel, super::variant(module, index), symbol);
        }
        local_atomics::lower(module, self.is_local)?;
        self.bind_markers(module);
        self.approximate_math(module);
        library::link(module, portable.library, &portable.kernel.plan)?;
        // The host sees a kernel's atomics only after it has ended.
        let atomics = module
            .instructions()
            .into_iter()
            .filter(|access| access.ordering().is_some());
        atomics.for_each(|access| access.set_scope(self.scope));
        Ok(symbols)
    }

    fn wrap<'c>(&self, module: &Module<'c>, kernel: &Kernel, variant: Value<'c>, symbol: &str) {
        let (types, captured) = (module.context(), kernel.parameters.len());
        let word = types.integer(64);
        let parameters = [
            &variant.contents_type().parameters()[..=captured],
            &vec![word; 2 * kernel.axes],
        ]
        .concat();
        let entry = edit::new_function(module, symbol, types.void().function(&parameters));
        entry.set_calling_convention(self.kernel_convention);
        entry.describe_as(variant);
        (0..captured)
            .map(On::Parameter)
            .for_each(|place| edit::copy_attributes((variant, place), (entry, place)));

        let (builder, parameters) = (Builder::at_end(entry.add_block("")), entry.parameters());
        let (arguments, bounds) = parameters.split_at(captured + 1);
        let read =
            |register, axis| builder.resize((self.read)(module, &builder, register, axis), word);
        let add = |a, b| builder.binary(Opcode::Add, a, b);
        if kernel.blocks_on(self.target).is_some() {
            let indices = (0..3).map(|axis| match bounds.get(2 * axis) {
                Some(&start) => add(start, read(Register::Block, axis)),
                None => word.zero(),
            });
            builder.call(
                variant,
                &arguments.iter().copied().chain(indices).collect::<Vec<_>>(),
            );
            builder.ret(None);
            return edit::mark_inline(variant);
        }
        let steps = bounds.chunks(2).enumerate().map(|(axis, bounds)| {
            let in_threads = |blocks| {
                builder.binary(
                    Opcode::Mul,
                    read(blocks, axis),
                    read(Register::Threads, axis),
                )
            };
            Steps {
                start: add(
                    bounds[0],
                    add(in_threads(Register::Block), read(Register::Thread, axis)),
                ),
                end: bounds[1],
                step: in_threads(Register::Blocks),
            }
        });
        super::run_items(&builder, variant, arguments, &steps.collect::<Vec<_>>());
    }

    /// Has each entry of a loop leave at once if its launch is [queued](QUEUED) behind one that has failed.
    pub fn gate_entries(&self, module: &Module, kernel: &Kernel) {
        let types = module.context();
        let (code, word) = (types.integer(32), types.integer(64));
        let is_entry = |function: &Value| function.has_calling_convention(self.kernel_convention);
        for entry in module.functions().into_iter().filter(is_entry) {
            let record = entry.parameters()[kernel.parameters.len()];
            let mut instructions = entry.instructions().into_iter();
            let first = instructions.find(|one| !one.is(Opcode::Alloca));
            let first = first.expect("a block has a terminator");
            let run = first.block();
            // LLVM makes registers only of the locals in the first block.
            let locals = run.instructions().into_iter();
            let locals = Vec::from_iter(locals.filter(|one| one.is(Opcode::Alloca)));
            let jump = run.split_before(first).terminator();
            let builder = Builder::before(jump);
            locals.into_iter().for_each(|local| builder.take(local));

            let [look, skip] = ["look", "skip"].map(|name| entry.add_block(name));
            let address = builder.cast(Opcode::PtrToInt, record, word);
            let bit = builder.binary(Opcode::And, address, word.constant(QUEUED));
            let is_queued = builder.compare(Predicate::Ne, bit, word.zero());
            edit::branch_out(&builder, is_queued, look, run);
            builder.move_to(look);
            jump.erase();
            let before = builder.load(code, builder.offset(record, QUEUE_STEP.wrapping_neg()));
            before.set_metadata("invariant.load", &[]);
            let has_failed = builder.compare(Predicate::Ne, before, code.zero());
            builder
                .branch_if(has_failed, skip, run)
                .set_weights(1, 2000);
            builder.move_to(skip);
            let mark = builder.store(code.constant(SKIPPED.into()), record);
            mark.set_ordering(Some(Ordering::Relaxed));
            mark.set_scope(self.scope);
            builder.ret(None);
        }
    }

    fn bind_markers(&self, module: &Module) {
        for (marker, register) in [
            (Marker::Thread, Register::Thread),
            (Marker::Threads, Register::Threads),
        ] {
            for call in marker.calls(module) {
                let builder = Builder::before(call);
                call.replace(builder.resize((self.read)(module, &builder, register, 0), call.ty()));
            }
        }
        // The launch gives its size.
        let bytes = module.context().integer(8).array(0);
        let memory = module
            .add_variable("outrigger_shared", bytes, SHARED_MEMORY)
            .with_alignment(SHARED_ALIGN as u32);
        for call in Marker::Shared.calls(module) {
            call.replace(memory.in_address_space(call.ty()));
        }
    }

    fn approximate_math(&self, module: &Module) {
        for function in module.functions() {
            let name = function.name();
            let Some(name) = name.strip_prefix(names::APPROXIMABLE) else {
                continue;
            };
            for call in function.calls() {
                if let Some(value) =
                    (self.approximate)(module, &Builder::before(call), name, call.operand(0))
                {
                    call.replace(value);
                }
            }
        }
        super::inline_math(module);
    }
}

/// The most threads that a launch puts in one block of a kernel.
pub fn most_threads(kernel: &Kernel, target: Target) -> u32 {
    use outrigger_abi::blocks::{MOST_THREADS, Threads};
    match kernel.blocks_on(target).map(|blocks| &blocks.threads) {
        Some(&Threads::Fixed(threads)) => threads,
        _ => MOST_THREADS,
    }
}
