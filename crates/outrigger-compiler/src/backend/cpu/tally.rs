//! Sums up relaxed additions in a table of the thread's own, and makes them atomic once for each piece of the loop.
//!
//! No item can tell, as long as the kernel does nothing else with any atomic.

use outrigger_llvm::{
    Builder, Kind, Linkage, Module, On, Opcode, Ordering, Predicate, Type, Update, Value,
};

use crate::analysis::address;
use crate::analysis::calls::{callees, is_indirect};
use crate::analysis::flow::postorder;
use crate::ir::edit::{self, Steps};

/// Each slot has an address or null, and what is owed to it. The number of slots in use comes before them.
const MOST_SLOTS: u64 = 1024;
const SLOT_BYTES: u64 = 16;

pub struct Tally<'c> {
    /// That of all the atomics.
    ty: Type<'c>,
    /// `void (ptr table, ptr atomic, value)`.
    add: Value<'c>,
}

impl<'c> Tally<'c> {
    /// Gives the item with the table as one more parameter before its indices, if its atomics allow that.
    pub fn introduce(module: &Module<'c>, item: Value<'c>) -> Option<(Self, Value<'c>)> {
        let reached = postorder(item, callees)
            .into_iter()
            .flat_map(Value::instructions);
        let is_atomic =
            |one: &Value| one.ordering().is_some() || one.is(Opcode::Fence) || is_indirect(*one);
        let (signature, at) = (item.contents_type(), item.parameters().len() - 3);
        let is_fault = |one: &Value<'c>| {
            one.accessed_address().map(address::origin) == Some(item.parameters()[at - 1])
        };
        let updates = Vec::from_iter(reached.filter(|one| is_atomic(one) && !is_fault(one)));
        let ty = updates.first()?.ty();
        let can_wait = |&update: &Value<'c>| {
            is_blind_addition(update) && update.ty() == ty && update.block().function() == item && {
                let origin = address::origin(update.operand(0));
                origin.kind() == Kind::Parameter && is_only_added_to(origin)
            }
        };
        if !updates.iter().all(can_wait) {
            return None;
        }
        let (mut types, mut old) = (
            signature.parameters(),
            Vec::from_iter((0..at + 3).map(Some)),
        );
        types.insert(at, module.context().pointer());
        old.insert(at, None);
        let item = edit::change_signature(module, item, signature.result().function(&types), &old);
        let add = define_add(module, ty);
        add_calls(item.parameters()[at], add, &updates);
        Some((Tally { ty, add }, item))
    }

    /// A gang must see each addition as a call, since it would take the table's slots for independent items'.
    pub fn inline(&self) {
        edit::mark_inline(self.add);
    }

    /// Makes an empty table for so many items. A small one is quicker to clear and to empty.
    pub fn open(&self, module: &Module<'c>, builder: &Builder<'c>, items: Value<'c>) -> Value<'c> {
        let (types, word) = (module.context(), items.ty());
        let table = builder
            .alloca(types.integer(8).array(SLOT_BYTES * (MOST_SLOTS + 1)))
            .with_alignment(16);
        let sizes = std::iter::successors(Some(16), |size| Some(size * 4))
            .take_while(|&size| size <= MOST_SLOTS);
        let slots = sizes.fold(word.constant(4), |slots, size| {
            builder.select(
                builder.compare(Predicate::Uge, items, word.constant(size)),
                word.constant(size),
                slots,
            )
        });
        builder.store(slots, table);
        for_each_slot(builder, table, word, &|slot| {
            builder.store(types.pointer().zero(), slot);
        });
        table
    }

    /// Makes the additions that are still owed.
    pub fn close(&self, module: &Module<'c>, builder: &Builder<'c>, table: Value<'c>) {
        for_each_slot(builder, table, module.context().integer(64), &|slot| {
            settle(builder, slot, self.ty)
        });
    }
}

fn is_blind_addition(one: Value) -> bool {
    one.is(Opcode::AtomicUpdate)
        && matches!(one.update(), Some(Update::Add | Update::Sub))
        && one.ordering() == Some(Ordering::Relaxed)
        && one.ty().integer_bits().is_some_and(|bits| bits <= 64)
        && one.users().is_empty()
}

/// Otherwise an item might own the atomic, and read it as plain data.
fn is_only_added_to(pointer: Value) -> bool {
    let is_harmless = |user: Value| {
        is_blind_addition(user) || (user.is(Opcode::GetElementPtr) && is_only_added_to(user))
    };
    pointer.users().into_iter().all(is_harmless)
}

fn add_calls<'c>(table: Value<'c>, add: Value<'c>, updates: &[Value<'c>]) {
    for &update in updates {
        let (builder, value) = (Builder::before(update), update.operand(1));
        let value = match update.update() {
            Some(Update::Sub) => builder.binary(Opcode::Sub, value.ty().zero(), value),
            _ => value,
        };
        builder.call(add, &[table, update.operand(0), value]);
        update.erase();
    }
}

fn define_add<'c>(module: &Module<'c>, ty: Type<'c>) -> Value<'c> {
    let (types, word) = (module.context(), module.context().integer(64));
    let signature = types
        .void()
        .function(&[types.pointer(), types.pointer(), ty]);
    let function = edit::new_function(module, "tally", signature);
    function.set_linkage(Linkage::Internal);
    function.add_flag(On::Function, "noinline");
    let [table, atomic, value] = [0, 1, 2].map(|index| function.parameters()[index]);
    let [start, known, other] = [(); 3].map(|()| function.add_block(""));
    let builder = Builder::at_end(start);
    let number = builder.cast(Opcode::PtrToInt, atomic, word);
    let number = builder.binary(Opcode::UDiv, number, word.constant(module.size_of(ty)));
    let last = builder.binary(Opcode::Sub, builder.load(word, table), word.constant(1));
    let slot = slot_at(&builder, table, builder.binary(Opcode::And, number, last));
    let owed = builder.offset(slot, 8);
    builder.branch_if(
        builder.compare(Predicate::Eq, builder.load(atomic.ty(), slot), atomic),
        known,
        other,
    );
    builder.move_to(known);
    builder.store(
        builder.binary(Opcode::Add, builder.load(ty, owed), value),
        owed,
    );
    builder.ret(None);
    builder.move_to(other);
    settle(&builder, slot, ty);
    builder.store(atomic, slot);
    builder.store(value, owed);
    builder.ret(None);
    function
}

fn slot_at<'c>(builder: &Builder<'c>, table: Value<'c>, index: Value<'c>) -> Value<'c> {
    builder.index(
        index.ty().array(SLOT_BYTES / 8),
        builder.offset(table, SLOT_BYTES),
        index,
    )
}

fn for_each_slot<'c>(
    builder: &Builder<'c>,
    table: Value<'c>,
    word: Type<'c>,
    body: &dyn Fn(Value<'c>),
) {
    let steps = Steps {
        start: word.zero(),
        end: builder.load(word, table),
        step: word.constant(1),
    };
    edit::nest(builder, &[steps], &mut |index| {
        body(slot_at(builder, table, index[0]))
    });
}

fn settle<'c>(builder: &Builder<'c>, slot: Value<'c>, ty: Type<'c>) {
    let [owing, done] = [(); 2].map(|()| builder.block().function().add_block(""));
    let atomic = builder.load(slot.ty(), slot);
    builder.branch_if(
        builder.compare(Predicate::Ne, atomic, atomic.ty().zero()),
        owing,
        done,
    );
    builder.move_to(owing);
    builder.update(
        Update::Add,
        atomic,
        builder.load(ty, builder.offset(slot, 8)),
    );
    builder.branch(done);
    builder.move_to(done);
}
