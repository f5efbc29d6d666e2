//! Defines a kernel's [`Direct`] entry.

use outrigger_abi::Form;
use outrigger_abi::direct::{Direct, LIMIT, WIDEST};
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::Kernel;
use outrigger_llvm::{Builder, Module, On, Opcode, Predicate, Value};

use super::neighbours;
use crate::analysis::address;
use crate::analysis::flow::postorder;
use crate::backend::gpu::{Gpu, Register};
use crate::ir::{edit, names};

/// A larger item gains too little to be compiled once more.
const MOST_INSTRUCTIONS: usize = 3000;
/// The most code for all the items of one thread.
const MOST_UNROLLED: u64 = 500;

pub fn define(module: &Module, kernel: &Kernel, form: Form, gpu: &Gpu) -> Option<Direct> {
    let variant = variant(module, kernel, kernel.variants.len() - 1)?;
    let (aligned, items) = match form {
        // A user's block would lose the whole entry whenever a size is odd. Ours are written for wide loads.
        Form::Card => (
            neighbours::aligned(module, variant, kernel.parameters.len()),
            1,
        ),
        _ => streams(module, kernel, gpu, variant).unwrap_or((Vec::new(), 1)),
    };
    let direct = Direct {
        symbol: format!("{}_direct", kernel.name),
        narrow: sizes(kernel, variant),
        aligned,
        items,
    };
    add_entry(module, kernel, gpu, variant, &direct, 1);
    Some(direct)
}

/// A variant, if it may have a further entry.
pub fn variant<'c>(module: &Module<'c>, kernel: &Kernel, index: usize) -> Option<Value<'c>> {
    let variant = super::variant(module, index);
    let needs_services = kernel.unbounded_stack || kernel.allocates || kernel.prints;
    (!needs_services && variant.instructions().len() <= MOST_INSTRUCTIONS).then_some(variant)
}

/// The parameters that are worth taking in 32 bits.
pub fn sizes(kernel: &Kernel, variant: Value) -> Vec<usize> {
    let is_size = |&index: &usize| {
        let parameter = variant.parameters()[index];
        matches!(kernel.parameters[index], Parameter::Scalar { .. })
            && parameter.ty().integer_bits() == Some(64)
            && leads_to_index(parameter)
    };
    (0..kernel.parameters.len()).filter(is_size).collect()
}

/// Whether a number goes into an address or the bound of a loop, so that it is likely to be small.
fn leads_to_index(number: Value) -> bool {
    let is_arithmetic = |user: &Value| {
        use Opcode::*;
        matches!(
            user.opcode(),
            Some(Add | Sub | Mul | Shl | LShr | And | UDiv | Phi | Select)
        ) || names::intrinsic(*user)
            .is_some_and(|name| name.starts_with("umin") || name.starts_with("umax"))
    };
    let reads = |operand: Value| operand.is(Opcode::Load);
    let results = postorder(number, |value| {
        let is_from_numbers = |user: &Value| !user.operands().into_iter().any(reads);
        value
            .users()
            .into_iter()
            .filter(is_arithmetic)
            .filter(is_from_numbers)
            .collect()
    });
    results.into_iter().flat_map(Value::users).any(|user| {
        user.is(Opcode::GetElementPtr)
            || (user.is(Opcode::ICmp) && !user.operands().into_iter().any(reads))
    })
}

/// If an item is straight code that touches only its own element of each array: those arrays, and how many items fill
/// the widest access.
fn streams<'c>(
    module: &Module<'c>,
    kernel: &Kernel,
    gpu: &Gpu,
    variant: Value<'c>,
) -> Option<(Vec<usize>, u64)> {
    if kernel.axes != 1 || kernel.blocks_on(gpu.target).is_some() || variant.blocks().len() != 1 {
        return None;
    }
    let (parameters, instructions) = (variant.parameters(), variant.instructions());
    let (x, mut arrays, mut widest) = (parameters[kernel.parameters.len() + 1], Vec::new(), 1);
    for access in &instructions {
        let Some(pointer) = access.accessed_address() else {
            continue;
        };
        let element = address::split(module, pointer).0;
        if access.ordering().is_some() {
            return None;
        }
        if parameters.contains(&element) {
            continue;
        }
        let is_own = element.is(Opcode::GetElementPtr) && element.operands()[1..] == [x];
        let stride = is_own.then(|| module.size_of(element.indexed_type()))?;
        arrays.push(
            parameters
                .iter()
                .position(|&parameter| parameter == element.operand(0))?,
        );
        widest = widest
            .max(Some(stride).filter(|stride| stride.is_power_of_two() && *stride <= WIDEST)?);
    }
    arrays.sort_unstable();
    arrays.dedup();
    let items = WIDEST / widest;
    (!arrays.is_empty() && items * instructions.len() as u64 <= MOST_UNROLLED)
        .then_some((arrays, items))
}

/// So many `lanes` in a row call the variant with the same index.
pub fn add_entry<'c>(
    module: &Module<'c>,
    kernel: &Kernel,
    gpu: &Gpu,
    variant: Value<'c>,
    direct: &Direct,
    lanes: u64,
) {
    let (types, captured) = (module.context(), kernel.parameters.len());
    let (half, word) = (types.integer(32), types.integer(64));
    let mut signature = variant.contents_type().parameters()[..=captured].to_vec();
    direct
        .narrow
        .iter()
        .for_each(|&index| signature[index] = half);
    signature.extend(vec![half; 2 * kernel.axes]);
    let entry = edit::new_function(module, &direct.symbol, types.void().function(&signature));
    entry.set_calling_convention(gpu.kernel_convention);
    entry.describe_as(variant);
    for place in (0..captured)
        .filter(|index| !direct.narrow.contains(index))
        .map(On::Parameter)
    {
        edit::copy_attributes((variant, place), (entry, place));
    }

    let (builder, mut arguments) = (Builder::at_end(entry.add_block("")), entry.parameters());
    let (bounds, done) = (arguments.split_off(captured + 1), entry.add_block("done"));
    for &index in &direct.aligned {
        let argument = arguments[index];
        if argument.ty().is_pointer() {
            entry.add_attribute(On::Parameter(index), types.attribute("align", WIDEST));
        } else {
            // It changes nothing, but LLVM sees the multiple.
            let mask = argument.ty().constant(WIDEST.wrapping_neg());
            arguments[index] = builder.binary(Opcode::And, argument, mask);
        }
    }
    let assume_below = |number, limit| {
        let is_below = builder.compare(Predicate::Ult, number, half.constant(limit));
        builder.call(module.intrinsic("llvm.assume", &[]), &[is_below]);
    };
    for &index in &direct.narrow {
        assume_below(arguments[index], LIMIT);
        arguments[index] = builder.resize(arguments[index], word);
    }
    let exact = |opcode, a, b| {
        builder
            .binary(opcode, a, b)
            .without_unsigned_wrap()
            .without_signed_wrap()
    };
    let (mut indices, mut is_inside) = ([half.zero(); 3], types.integer(1).constant(1));
    for (axis, bounds) in bounds.chunks(2).enumerate() {
        let read = |register| builder.resize((gpu.read)(module, &builder, register, axis), half);
        bounds.iter().for_each(|&bound| assume_below(bound, LIMIT));
        if kernel.blocks_on(gpu.target).is_some() {
            indices[axis] = exact(Opcode::Add, bounds[0], read(Register::Block));
            continue;
        }
        let first = exact(Opcode::Mul, read(Register::Block), read(Register::Threads));
        let thread = exact(Opcode::Add, first, read(Register::Thread));
        let lanes = half.constant(if axis == 0 { lanes } else { 1 });
        let thread = builder.binary(Opcode::UDiv, thread, lanes);
        let items = half.constant(direct.items);
        assume_below(builder.binary(Opcode::URem, bounds[0], items), 1);
        indices[axis] = exact(Opcode::Add, bounds[0], exact(Opcode::Mul, thread, items));
        let is_below = builder.compare(Predicate::Ult, indices[axis], bounds[1]);
        is_inside = builder.binary(Opcode::And, is_inside, is_below);
    }
    let run = entry.add_block("run");
    builder.branch_if(is_inside, run, done);
    builder.move_to(run);
    let [x, y, z] = indices.map(|index| builder.resize(index, word));
    for item in 0..direct.items {
        let x = exact(Opcode::Add, x, word.constant(item));
        builder.call(variant, &[&arguments[..], &[x, y, z]].concat());
    }
    builder.branch(done);
    builder.move_to(done);
    builder.ret(None);
}
