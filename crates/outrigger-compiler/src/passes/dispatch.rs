//! Turns each call through a pointer into a choice among the functions that it can be.
//!
//! A captured pointer to code keeps the host's address on every device. The kernel has a copy of each function that it
//! may lead to, and is given the host's addresses of those to compare with.

use std::collections::{HashMap, HashSet};

use outrigger_abi::captures::{Extent, PartKind};
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Builder, Linkage, Module, On, Opcode, Predicate, Type, Value};

use super::left_out::is_poisoned;
use super::obstacles::Obstacles;
use super::parameters::Table;
use crate::analysis::calls::{Reach, is_address_taken, is_indirect, vtable_slot};
use crate::extract::{Callee, Layouts};
use crate::ir::{edit, names};
use crate::report::{Error, Refusal};

/// Drops the copies of the host's functions that only code behind an obstacle would call.
pub fn prune(module: &Module, layouts: &Layouts) -> Result<(), Error> {
    let Some(table) = module.global(names::CALLEES) else {
        return Ok(());
    };
    module.run_passes("function(simplifycfg)", None)?;
    let copies = table.initialiser().map(Value::operands).unwrap_or_default();
    let mut kept = Vec::from_iter(copies.iter().map(|copy| copy.ty().zero()));
    let (mut pending, mut seen) = (vec![super::item(module)], HashSet::new());
    while let Some(root) = pending.pop() {
        let reach = Reach::of(root);
        let calls = reach.instructions().filter(|&one| is_indirect(one));
        let calls = calls.map(|call| (call.called_type(), vtable_slot(module, call)));
        for (signature, slot) in calls.filter(|&call| seen.insert(call)) {
            for (index, (&copy, callee)) in copies.iter().zip(&layouts.callees).enumerate() {
                if copy.contents_type() == signature
                    && callee.may_be_in(slot)
                    && kept[index] != copy
                {
                    kept[index] = copy;
                    pending.push(copy);
                }
            }
        }
    }
    table.set_initialiser(Some(module.context().record(&kept)));
    Ok(module.run_passes("globaldce", None)?)
}

/// Does nothing unless the captures hold pointers to code.
pub fn resolve<'c>(
    module: &Module<'c>,
    layouts: &Layouts,
    obstacles: &mut Obstacles,
) -> Result<Option<Table>, Error> {
    let is_vtable = |kind: &PartKind| matches!(kind.extent(), Some(Extent::Vtable));
    if !layouts
        .plan
        .parts()
        .any(|kind| is_vtable(kind) || matches!(kind, PartKind::Code))
    {
        return Ok(None);
    }
    let table = module.global(names::CALLEES);
    let list = table.and_then(Value::initialiser);
    let copies = list.map(Value::operands).unwrap_or_default();
    let own = |function: &Value| {
        function.users().into_iter().any(|user| {
            Some(user) != list
                && (user.callee() != Some(*function) || user.arguments().contains(function))
        })
    };
    let mut dispatch = Dispatch::new(module, Some(obstacles));
    dispatch.own.retain(own);
    dispatch.hosts = copies.into_iter().zip(&layouts.callees).collect();
    dispatch.hosts.retain(|host| host.0.is_global());
    if layouts.plan.parts().any(is_vtable) {
        dispatch.check_vtables();
    }
    let has_changed = dispatch.run();
    let symbols = dispatch.symbols;
    table.into_iter().for_each(Value::erase);
    module.run_passes("globaldce", None)?;
    if has_changed {
        edit::let_all_unwind(module);
        super::inline::flatten(module)?;
    }
    Ok(Some(Table::new(FUNCTIONS, Parameter::Functions(symbols))))
}

/// For a device that cannot call through pointers. Says whether there were any such calls.
pub fn make_direct(module: &Module) -> bool {
    Dispatch::new(module, None).run()
}

/// Whether a function stands for calls through pointers.
pub fn is_choice(function: Value) -> bool {
    function.name().starts_with(CHOICE)
}

const CHOICE: &str = "outrigger.choose";
const FUNCTIONS: &str = "functions";

struct Dispatch<'a, 'c> {
    module: &'a Module<'c>,
    /// The functions of which the kernel itself makes pointers.
    own: Vec<Value<'c>>,
    hosts: Vec<(Value<'c>, &'a Callee)>,
    /// Those of the host's addresses that are in use.
    symbols: Vec<String>,
    /// `None` if no pointer can come from the host.
    obstacles: Option<&'a mut Obstacles>,
}

impl<'a, 'c> Dispatch<'a, 'c> {
    fn new(module: &'a Module<'c>, obstacles: Option<&'a mut Obstacles>) -> Self {
        let mut own = module.functions();
        own.retain(|&function| !function.is_declaration() && is_address_taken(function));
        Dispatch {
            module,
            own,
            hosts: Vec::new(),
            symbols: Vec::new(),
            obstacles,
        }
    }

    /// A vtable that the plan does not list is left out, and any use of its trait object starts by reading it.
    fn check_vtables(&mut self) {
        let is_called =
            |load: Value<'c>| load.users().iter().any(|user| user.callee() == Some(load));
        for load in self.module.instructions() {
            if load.is(Opcode::Load) && (load.has_metadata("invariant.load") || is_called(load)) {
                let module = self.module;
                edit::end_if(
                    load,
                    |builder| is_poisoned(module, builder, load.operand(0)),
                    |builder| self.unknown(builder),
                );
            }
        }
    }

    fn run(&mut self) -> bool {
        let mut choosers = HashMap::new();
        for call in self.module.instructions() {
            if is_indirect(call) {
                let key = (call.called_type(), vtable_slot(self.module, call));
                let chooser = *choosers
                    .entry(key)
                    .or_insert_with(|| self.chooser(key.0, key.1));
                let arguments = Vec::from_iter(call.callee().into_iter().chain(call.arguments()));
                edit::replace_call(call, chooser, &arguments);
            }
        }
        !choosers.is_empty()
    }

    /// A function that takes the pointer, and then the call's arguments.
    fn chooser(&mut self, signature: Type<'c>, slot: Option<u64>) -> Value<'c> {
        let pointer = self.module.context().pointer();
        let parameters = [vec![pointer], signature.parameters()].concat();
        let chooser = edit::new_function(
            self.module,
            CHOICE,
            signature.result().function(&parameters),
        );
        chooser.set_linkage(Linkage::Internal);
        edit::let_unwind(chooser);
        // Its targets may be inlined into it, and then only our own inliner minds the size of its copies.
        chooser.add_flag(On::Function, "noinline");
        let (builder, parameters) = (Builder::at_end(chooser.add_block("")), chooser.parameters());

        let mut targets = self.own.clone();
        let hosts = Vec::from_iter(
            self.hosts
                .iter()
                .copied()
                .filter(|one| one.1.may_be_in(slot)),
        );
        targets.extend(Vec::from_iter(
            hosts
                .iter()
                .map(|one| one.0)
                .filter(|one| !targets.contains(one)),
        ));
        for function in targets
            .into_iter()
            .filter(|one| one.contents_type() == signature)
        {
            let mut addresses = Vec::from_iter(self.own.contains(&function).then_some(function));
            for (_, callee) in hosts.iter().filter(|one| one.0 == function) {
                addresses.extend(
                    callee
                        .symbols
                        .iter()
                        .map(|symbol| self.host_address(&builder, symbol)),
                );
            }
            let matches = addresses
                .into_iter()
                .map(|address| builder.compare(Predicate::Eq, parameters[0], address));
            let is_it = Vec::from_iter(matches)
                .into_iter()
                .reduce(|a, b| builder.binary(Opcode::Or, a, b));
            let [taken, next] = ["target", "other"].map(|name| chooser.add_block(name));
            builder.branch_if(is_it.expect("each has an address"), taken, next);
            builder.move_to(taken);
            let result = builder.call(function, &parameters[1..]);
            builder.ret(edit::is_value(result).then_some(result));
            builder.move_to(next);
        }
        // Safe code calls a pointer only with its function's own signature.
        self.unknown(&builder);
        builder.unreachable();
        chooser
    }

    fn host_address(&mut self, builder: &Builder<'c>, symbol: &String) -> Value<'c> {
        let known = self.symbols.iter().position(|known| known == symbol);
        let index = known.unwrap_or(self.symbols.len()) as u64;
        self.symbols.extend(known.is_none().then(|| symbol.clone()));
        let table = Table::declare(self.module, FUNCTIONS);
        let address = builder.load(table.ty(), builder.offset(table, 8 * index));
        address.set_metadata("invariant.load", &[]);
        address
    }

    fn unknown(&mut self, builder: &Builder<'c>) {
        let refusal = Refusal::new(
            "uses a trait object or a function pointer whose code the compiler has not seen, such as one that `std` or a C library has made",
            "make it from a type or a function of your own",
        );
        if let Some(obstacles) = &mut self.obstacles {
            obstacles.mark_quietly(self.module, builder, refusal);
        }
    }
}
