//! Stores that bypass the cache when a loop writes more than the cache holds, which saves reading each line first.
//!
//! LLVM would merge such a store with the ordinary one beside it, so both stay one call until it has optimised.

use outrigger_llvm::{Builder, Module, On, Opcode, Predicate, Value, memory};

use crate::ir::edit;

const MARKER: &str = "outrigger.stream.";
pub const CACHE_LINE: u64 = 64;

/// Stores vectors one after the other. They fill whole lines, and bypass the cache if `streams` and they start one.
pub fn mark<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    streams: Value<'c>,
    place: Value<'c>,
    vectors: &[Value<'c>],
) {
    let arguments = [&[place, streams], vectors].concat();
    let signature = module
        .context()
        .void()
        .function(&arguments.iter().map(|one| one.ty()).collect::<Vec<_>>());
    let name = format!("{MARKER}{}.{:?}", vectors.len(), vectors[0].ty());
    let marker = edit::declare(
        module,
        &name,
        signature,
        &[("memory", memory::WRITES_ARGUMENTS), ("willreturn", 0)],
    );
    marker.add_attribute(On::Parameter(0), module.context().attribute("captures", 0));
    builder.call(marker, &arguments);
}

pub fn lower(module: &Module) {
    let (word, number) = (module.context().integer(64), module.context().integer(32));
    let markers = module
        .functions()
        .into_iter()
        .filter(|function| function.name().starts_with(MARKER));
    for call in markers.flat_map(Value::calls) {
        let (arguments, rest) = (call.arguments(), call.block());
        let jump = rest.split_before(call).terminator();
        let [bypassing, ordinary] = [(); 2].map(|()| rest.function().add_block(""));
        let builder = Builder::before(jump);
        builder.set_location(call.location());
        let within = builder.binary(
            Opcode::And,
            builder.cast(Opcode::PtrToInt, arguments[0], word),
            word.constant(CACHE_LINE - 1),
        );
        let is_aligned = builder.compare(Predicate::Eq, within, word.zero());
        builder.branch_if(
            builder.binary(Opcode::And, arguments[1], is_aligned),
            bypassing,
            ordinary,
        );
        for block in [bypassing, ordinary] {
            builder.move_to(block);
            for (index, &vector) in (0..).zip(&arguments[2..]) {
                let size = module.size_of(vector.ty());
                let store = builder
                    .store(vector, builder.offset(arguments[0], index * size))
                    .with_alignment(1);
                if block == bypassing {
                    store
                        .with_alignment(size.min(CACHE_LINE) as u32)
                        .set_metadata("nontemporal", &[number.constant(1)]);
                }
            }
            builder.branch(rest);
        }
        jump.erase();
        call.erase();
    }
}
