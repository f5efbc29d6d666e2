//! Unwinds without an unwinder, for loops and whole programs alike.
//!
//! A variable holds the exception in flight. Each call that may unwind is followed by a test of it, which goes to the
//! call's landing pad or else leaves the function. Rust's landing pads all take any exception, so none needs its clauses.

use outrigger_llvm::{Block, Builder, Convention, On, Opcode, Predicate, Type, TypeKind, Value};

use crate::ir::{edit, names};

/// The variable that holds the exception in flight, or else zero.
#[derive(Clone, Copy)]
pub struct InFlight<'c> {
    pub address: Value<'c>,
    /// A pointer or an `i32`. It travels through a landing pad in the field of that type.
    pub ty: Type<'c>,
}

impl InFlight<'_> {
    fn field(self) -> u32 {
        u32::from(!self.ty.is_pointer())
    }
}

/// Turns a function's invokes, landing pads and resumes into branches. `exit` is where an exception leaves it.
pub fn lower<'c>(
    function: Value<'c>,
    in_flight: InFlight<'c>,
    exit: Block<'c>,
    may_unwind: impl Fn(Value<'c>) -> bool,
) {
    let InFlight { address, ty } = in_flight;
    let is_raised = |builder: &Builder<'c>| {
        builder.compare(Predicate::Ne, builder.load(ty, address), ty.zero())
    };
    for instruction in function.instructions() {
        let block = instruction.block();
        match instruction.opcode() {
            Some(Opcode::Invoke) => {
                let (builder, arguments) = (Builder::before(instruction), instruction.arguments());
                let callee = instruction.callee().expect("it is a call");
                let call = builder.call_as(instruction.called_type(), callee, &arguments);
                edit::copy_value_attributes(instruction, call, arguments.len());
                let [normal, pad] = [0, 1].map(|index| block.successors()[index]);
                edit::branch_out(&builder, is_raised(&builder), pad, normal);
                instruction.replace(call);
            }
            Some(Opcode::Call) if may_unwind(instruction) => {
                let next = instruction.next().expect("a call ends no block");
                edit::leave_if(next, exit, |builder| {
                    builder.set_location(instruction.location().or(function.start_location()));
                    is_raised(builder)
                });
            }
            Some(Opcode::LandingPad) => {
                let builder = Builder::before(instruction);
                let exception = builder.load(ty, address);
                builder.store(ty.zero(), address);
                instruction.replace(builder.with_field(
                    instruction.ty().zero(),
                    in_flight.field(),
                    exception,
                ));
            }
            Some(Opcode::Resume) => {
                let builder = Builder::before(instruction);
                let exception = builder.field(instruction.operand(0), in_flight.field());
                builder.store(exception, address);
                builder.branch(exit);
                instruction.erase();
            }
            _ => {}
        }
    }
}

/// Adds a block that returns a value which nobody looks at.
pub fn add_exit(function: Value) -> Block {
    let (exit, result) = (
        function.add_block("unwind"),
        function.contents_type().result(),
    );
    Builder::at_end(exit).ret((result.kind() != TypeKind::Void).then(|| result.zero()));
    exit
}

/// Says that a [lowered](lower) function no longer unwinds, and drops what held of it and of its calls only as long as
/// an exception was no return.
pub fn finish(function: Value) {
    function.set_personality(None);
    function.add_flag(On::Function, "nounwind");
    forget_promises(function, function.parameters().len());
    for call in function.instructions() {
        if call.callee().is_some() && names::intrinsic(call).is_none() {
            forget_promises(call, call.arguments().len());
        }
    }
}

fn forget_promises(value: Value, parameters: usize) {
    // A new call has C's convention.
    value.set_calling_convention(Convention::C);
    for name in ["noreturn", "memory", "speculatable"] {
        value.remove_attribute(On::Function, name);
    }
    for name in ["noundef", "dereferenceable", "dereferenceable_or_null"] {
        value.remove_attribute(On::Result, name);
    }
    for place in (0..parameters).map(On::Parameter) {
        for name in ["initializes", "returned"] {
            value.remove_attribute(place, name);
        }
    }
}
