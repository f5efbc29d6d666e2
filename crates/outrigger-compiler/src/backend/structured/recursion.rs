//! Makes each group of functions that call each other into one loop, with their frames in local arrays.
//!
//! A call stores its arguments and where to go on, and jumps to the loop's head, as does a return. Only what lives
//! across such a call gets a place for each depth. The pass `confine` has limited the depth.

use std::collections::HashSet;

use outrigger_llvm::{Block, Builder, Linkage, Module, Opcode, Predicate, Type, TypeKind, Value};

use crate::analysis::calls::cycles;
use crate::analysis::flow::postorder;
use crate::ir::{edit, names};
use crate::passes::confine::DEEPEST;
use crate::report::Error;

/// Each argument and the result start at a multiple of this.
const ALIGN: u64 = 16;

pub fn make_loops(module: &Module) -> Result<(), Error> {
    for group in cycles(module) {
        merge(module, &group)?;
    }
    // The outermost call may have been inlined into its caller.
    for call in module
        .global(names::TOO_DEEP)
        .map(Value::calls)
        .unwrap_or_default()
    {
        call.replace(call.ty().zero());
    }
    Ok(())
}

/// The function that runs a group. It takes the number of the first to run, and the mailbox for arguments and results.
struct Runner<'a, 'c> {
    module: &'a Module<'c>,
    function: Value<'c>,
    mailbox: Value<'c>,
    /// How many bytes that needs.
    room: u64,
    /// The locals with the depth, and with the number of what runs next at each depth.
    depth: Value<'c>,
    next: Value<'c>,
    head: Block<'c>,
    /// Where a function returns.
    done: Block<'c>,
    /// The last block of the head's choice, which has no end yet.
    rest: Block<'c>,
}

fn merge<'c>(module: &Module<'c>, group: &[Value<'c>]) -> Result<(), Error> {
    let (mut twins, mut runner) = (Vec::new(), Runner::new(module));
    for signature in group.iter().map(|function| function.contents_type()) {
        let result = Some(signature.result()).filter(|ty| ty.kind() != TypeKind::Void);
        let ends = [
            runner.offsets(signature.parameters().into_iter()),
            runner.offsets(result.into_iter()),
        ];
        runner.room = ends.concat().into_iter().fold(runner.room, u64::max);
    }
    for (&function, number) in group.iter().zip(0..) {
        // A declaration keeps the place of the calls within the group while the bodies are inlined.
        let twin = module.add_function("recursion", function.contents_type());
        for call in function.calls() {
            match group.contains(&call.block().function()) {
                true => call.set_operand(call.operands().len() - 1, twin),
                false => runner.call_from_outside(call, number),
            }
        }
        twins.push(twin);
        runner.add_arm(function, number);
        edit::mark_inline(function);
    }
    Builder::at_end(runner.rest).unreachable();
    module.run_passes("always-inline", None)?;
    let calls = twins
        .iter()
        .zip(0..)
        .flat_map(|(twin, number)| twin.calls().into_iter().map(move |call| (call, number)));
    let calls = Vec::from_iter(calls);
    for (call, _) in &calls {
        call.block()
            .split_before(call.next().expect("a call ends no block"));
    }
    module.run_passes_on(runner.function, "reg2mem")?;

    let sites = Vec::from_iter(calls.iter().map(|call| call.0));
    let locals = runner.function.instructions().into_iter();
    let locals =
        locals.filter(|&one| one.is(Opcode::Alloca) && one != runner.depth && one != runner.next);
    let lasting = Vec::from_iter(locals.filter(|&local| runner.lives_across(local, &sites)));
    runner.rest.terminator().erase();
    for ((call, callee), number) in calls.into_iter().zip(group.len() as u64..) {
        runner.call_from_inside(call, callee, number);
    }
    Builder::at_end(runner.rest).unreachable();
    lasting.into_iter().for_each(|local| runner.deepen(local));
    for call in module
        .global(names::TOO_DEEP)
        .map(Value::calls)
        .unwrap_or_default()
    {
        if call.block().function() == runner.function {
            let builder = Builder::before(call);
            let depth = runner.load_depth(&builder);
            call.replace(builder.compare(Predicate::Uge, depth, depth.ty().constant(DEEPEST)));
        }
    }
    twins.into_iter().for_each(Value::erase);
    Ok(())
}

impl<'a, 'c> Runner<'a, 'c> {
    fn new(module: &'a Module<'c>) -> Self {
        let (types, half) = (module.context(), module.context().integer(32));
        let function = edit::new_function(
            module,
            "recurse",
            types.void().function(&[half, types.pointer()]),
        );
        function.set_linkage(Linkage::Internal);
        let [entry, head, done, back, end] =
            ["", "head", "done", "back", "end"].map(|name| function.add_block(name));
        let (builder, parameters) = (Builder::at_end(entry), function.parameters());
        let this = Runner {
            module,
            function,
            mailbox: parameters[1],
            room: 0,
            depth: builder.alloca(half),
            next: builder.alloca(half.array(DEEPEST + 1)),
            head,
            done,
            rest: head,
        };
        builder.store(half.zero(), this.depth);
        builder.store(parameters[0], this.next);
        builder.branch(head);
        builder.move_to(done);
        let is_outermost = builder.compare(Predicate::Eq, this.load_depth(&builder), half.zero());
        builder.branch_if(is_outermost, end, back);
        builder.move_to(back);
        this.step(&builder, Opcode::Sub);
        builder.branch(head);
        builder.move_to(end);
        builder.ret(None);
        this
    }

    fn load_depth(&self, builder: &Builder<'c>) -> Value<'c> {
        builder.load(self.module.context().integer(32), self.depth)
    }

    fn step(&self, builder: &Builder<'c>, opcode: Opcode) {
        let depth = self.load_depth(builder);
        builder.store(
            builder.binary(opcode, depth, depth.ty().constant(1)),
            self.depth,
        );
    }

    fn next_here(&self, builder: &Builder<'c>) -> Value<'c> {
        let depth = self.load_depth(builder);
        builder.index(depth.ty(), self.next, depth)
    }

    /// Has the head go to a block for a number.
    fn add_choice(&mut self, number: u64, target: Block<'c>) {
        let (builder, half) = (
            Builder::at_end(self.rest),
            self.module.context().integer(32),
        );
        let next = builder.load(half, self.next_here(&builder));
        self.rest = self.function.add_block("other");
        builder.branch_if(
            builder.compare(Predicate::Eq, next, half.constant(number)),
            target,
            self.rest,
        );
    }

    fn add_arm(&mut self, function: Value<'c>, number: u64) {
        let builder = Builder::at_end(self.function.add_block("arm"));
        let types = function.contents_type().parameters();
        let offsets = self.offsets(types.iter().copied());
        let load = |(&ty, &offset)| builder.load(ty, builder.offset(self.mailbox, offset));
        let result = builder.call(
            function,
            &Vec::from_iter(types.iter().zip(&offsets).map(load)),
        );
        if edit::is_value(result) {
            builder.store(result, self.mailbox);
        }
        builder.branch(self.done);
        self.add_choice(number, builder.block());
    }

    /// Where values lie in the mailbox, and then where they end.
    fn offsets(&self, types: impl Iterator<Item = Type<'c>>) -> Vec<u64> {
        let ends = types.scan(0, |end, ty| {
            *end += self.module.size_of(ty).next_multiple_of(ALIGN);
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }

    fn post(&self, call: Value<'c>, mailbox: Value<'c>) {
        let (builder, arguments) = (Builder::before(call), call.arguments());
        for (argument, offset) in arguments
            .iter()
            .zip(self.offsets(arguments.iter().map(|one| one.ty())))
        {
            builder.store(*argument, builder.offset(mailbox, offset));
        }
    }

    /// Ends a call, whose result is in a mailbox where the builder is.
    fn collect(call: Value<'c>, builder: &Builder<'c>, mailbox: Value<'c>) {
        if edit::is_value(call) {
            call.replace_uses(builder.load(call.ty(), mailbox));
        }
        call.erase();
    }

    fn call_from_outside(&self, call: Value<'c>, number: u64) {
        let types = self.module.context();
        let mailbox =
            Builder::at_start(call.block().function()).alloca(types.integer(8).array(self.room));
        self.post(call, mailbox.with_alignment(ALIGN as u32));
        let builder = Builder::before(call);
        builder.call(
            self.function,
            &[types.integer(32).constant(number), mailbox],
        );
        Self::collect(call, &builder, mailbox);
    }

    fn call_from_inside(&mut self, call: Value<'c>, callee: u64, number: u64) {
        let (after, half) = (call.block(), self.module.context().integer(32));
        self.post(call, self.mailbox);
        let next = call.next().expect("a call ends no block");
        let jump = after.split_before(next).terminator();
        let builder = Builder::before(jump);
        builder.store(half.constant(number), self.next_here(&builder));
        self.step(&builder, Opcode::Add);
        builder.store(half.constant(callee), self.next_here(&builder));
        builder.branch(self.head);
        jump.erase();
        Self::collect(call, &Builder::before(next), self.mailbox);
        self.add_choice(number, after);
    }

    /// Whether a local can hold something during one of the calls that is needed after it.
    fn lives_across(&self, local: Value<'c>, calls: &[Value<'c>]) -> bool {
        let users = local.users();
        let marks =
            |name| Vec::from_iter(users.iter().copied().filter(|&one| is_intrinsic(one, name)));
        let (starts, ends) = (marks("lifetime.start"), marks("lifetime.end"));
        let is_whole = |user: &Value<'c>| {
            let value = if user.is(Opcode::Store) {
                user.operand(0)
            } else {
                *user
            };
            (user.is(Opcode::Load) || user.is(Opcode::Store))
                && value != local
                && value.ty() == local.allocated_type()
        };
        if users.iter().all(is_whole) {
            let (loads, stores): (Vec<_>, Vec<_>) =
                users.iter().partition(|user| user.is(Opcode::Load));
            return self.can_get(calls, &loads, &stores);
        }
        starts.is_empty() || self.can_get(&starts, calls, &ends)
    }

    /// Whether one function can get from some instructions to others, and meet none of a third kind on the way.
    fn can_get(&self, from: &[Value<'c>], to: &[Value<'c>], stops: &[Value<'c>]) -> bool {
        let marked: HashSet<_> = to.iter().chain(stops).copied().collect();
        let blocks: HashSet<_> = marked.iter().map(|one| one.block()).collect();
        let first_from = |start: Value<'c>| {
            let mut later = std::iter::successors(Some(start), |one| one.next());
            blocks
                .contains(&start.block())
                .then(|| later.find(|one| marked.contains(one)))?
        };
        let reached = postorder(None, |start: Option<Value<'c>>| match start {
            None => from.iter().map(|one| one.next()).collect(),
            Some(start) if start.block() == self.done || first_from(start).is_some() => Vec::new(),
            Some(start) => start
                .block()
                .successors()
                .into_iter()
                .map(|next| next.instructions().first().copied())
                .collect(),
        });
        reached
            .into_iter()
            .flatten()
            .filter_map(first_from)
            .any(|first| to.contains(&first))
    }

    /// Gives a local a place for each depth.
    fn deepen(&self, local: Value<'c>) {
        let count = local.operand(0).as_unsigned().unwrap_or(1);
        let size = (count * self.module.size_of(local.allocated_type()))
            .next_multiple_of(local.alignment().into());
        let frame = self.module.context().integer(8).array(size);
        let frames = Builder::before(local)
            .alloca(frame.array(DEEPEST + 1))
            .with_alignment(local.alignment());
        while let Some(&user) = local.users().first() {
            if is_intrinsic(user, "lifetime.") {
                user.erase();
                continue;
            }
            let builder = Builder::before(user);
            user.replace_operand(
                local,
                builder.index(frame, frames, self.load_depth(&builder)),
            );
        }
        local.erase();
    }
}

fn is_intrinsic(instruction: Value, start: &str) -> bool {
    names::intrinsic(instruction).is_some_and(|name| name.starts_with(start))
}
