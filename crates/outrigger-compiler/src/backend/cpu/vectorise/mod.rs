//! Turns a function that runs one item into one that runs a *gang* of neighbouring items, one in each SIMD lane.
//!
//! The function is `i1 (arguments.., i64 x, i64 y, i64 z)`, and says whether its item faulted. Items are independent,
//! so nothing needs to be proved about the order of their accesses.
//!
//! | File | What it decides |
//! | --- | --- |
//! | `prepare` | A copy of the function that has only numbers, natural loops and few block copies |
//! | `graph` | The order of the blocks, and the edges that a gang gives up on |
//! | `route` | Where a gang goes after each block, given the branches on which its lanes may disagree |
//! | `shape`, `guess` | Which values are uniform, linear in the lane or varying |
//! | `private` | Which local arrays lie lane by lane |
//! | `walks` | Which loops go along each item's own row, and are unrolled for that |
//! | `access`, `pieces` | How each load and store reaches memory |
//! | `layout`, `cost` | How many items a gang has, and whether that beats one at a time |
//! | `emit` | The code |
//!
//! Until it has changed anything but its own locals, a gang may give up and ask its caller to *redo* its items some
//! slower way. It does so when a lane is about to fault and when a guess fails, so that neither costs the hot path more
//! than a test. After that point a fault is a branch like any other, and every other lane finishes its item.

mod access;
mod calls;
mod cost;
mod emit;
mod graph;
mod guess;
mod layout;
mod pieces;
mod prepare;
mod private;
mod route;
mod shape;
mod walks;

use std::collections::HashMap;

use outrigger_llvm::{Location, Module, Opcode, TypeKind, Value};

use self::access::Access;
use self::graph::Graph;
pub use self::layout::Layout;
use self::private::Private;
use self::route::Route;
use self::shape::Shape;
use super::isa::Isa;
use crate::report::Error;

/// Why a function runs one item at a time. It follows "because".
pub type Obstacle = String;

/// A load or a store for which each lane has an address of its own.
#[derive(Clone, Copy)]
pub struct Gather<'c> {
    pub location: Option<Location<'c>>,
    pub is_store: bool,
}

/// A gang that cannot be, or is not worth it.
pub struct Declined<'c> {
    pub obstacle: Obstacle,
    /// Those that it would have had, if the plan got that far.
    pub gathers: Vec<Gather<'c>>,
}

/// What a gang is asked to do.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub isa: &'a Isa,
    pub size: Size,
    /// A limit on the code of one register's worth of items, and so on the time to compile it.
    pub most_instructions: u32,
    /// How many times as fast as single items it must be estimated to be.
    pub least_gain: f32,
    /// The positions of the pointers that are only written through, which may bypass the cache.
    pub write_only: &'a [usize],
}

/// How many items a gang has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// Up to one register of them. It gives up only at a fault, or where an index wraps.
    Partial,
    /// Exactly one register of them.
    Single,
    /// Exactly as many as are fastest, in up to so many rows.
    Whole { rows: u32 },
}

/// A function, with all that is decided about its gang.
///
/// The function is `i1 (arguments.., i64 x, i64 y, i64 z, i64 count, i1 streams, ptr redo)`. It runs the gang whose
/// first item is at the indices, and says whether an item faulted. If it gives up, it sets the `i1` at `redo`. A
/// partial gang has `count` items. With `streams`, it may bypass the cache.
pub struct Plan<'a, 'c> {
    module: &'a Module<'c>,
    request: Request<'a>,
    pub function: Value<'c>,
    pub layout: Layout,
    /// How many times as fast as single items it is estimated to be.
    pub gain: f32,
    graph: Graph<'c>,
    private: Private<'c>,
    route: Route,
    shapes: HashMap<Value<'c>, Shape>,
    accesses: HashMap<Value<'c>, Access<'c>>,
}

/// The parameters after the indices.
const EXTRA_PARAMETERS: usize = 3;

/// Plans a gang in a copy of `item`, which stays as it is.
pub fn plan<'a, 'c>(
    module: &'a Module<'c>,
    item: Value<'c>,
    request: Request<'a>,
) -> Result<Result<Plan<'a, 'c>, Declined<'c>>, Error> {
    let function = prepare::copy(module, item)?;
    let mut plan = Plan::new(module, function, request);
    if let (Ok(first), Size::Whole { .. }) = (&plan, request.size)
        && first.unroll_walks()?
    {
        plan = Plan::new(module, function, request);
    }
    let declined = |obstacle, gathers| Declined { obstacle, gathers };
    let plan = match plan {
        Ok(mut plan) => match plan.choose_layout() {
            Ok(()) => Ok(plan),
            Err(obstacle) => Err(declined(obstacle, plan.gathers())),
        },
        Err(obstacle) => Err(declined(obstacle, Vec::new())),
    };
    if plan.is_err() {
        function.erase();
    }
    Ok(plan)
}

impl<'a, 'c> Plan<'a, 'c> {
    fn new(
        module: &'a Module<'c>,
        function: Value<'c>,
        request: Request<'a>,
    ) -> Result<Self, Obstacle> {
        let private = Private::of(module, function)?;
        let mut plan = Plan {
            module,
            request,
            function,
            layout: Layout::ONE,
            gain: 1.0,
            graph: Graph::of(function, &private)?,
            private,
            route: Route::default(),
            shapes: HashMap::new(),
            accesses: HashMap::new(),
        };
        calls::check(&plan.graph)?;
        plan.analyse(Layout::ONE);
        plan.check_types()?;
        Ok(plan)
    }

    fn analyse(&mut self, layout: Layout) {
        self.layout = layout;
        self.find_shapes();
        self.accesses = self.find_accesses();
    }

    /// In the program's order.
    pub fn gathers(&self) -> Vec<Gather<'c>> {
        let accesses =
            self.graph
                .instructions()
                .flat_map(|(_, one)| match self.accesses.get(&one) {
                    Some(Access::Scattered) => vec![one],
                    Some(Access::Piece(piece)) => {
                        piece.members.iter().map(|member| member.1).collect()
                    }
                    _ => Vec::new(),
                });
        let gather = |access: Value<'c>| Gather {
            location: access.location(),
            is_store: access.is(Opcode::Store),
        };
        // A fault is recorded lane by lane too, but at one address.
        let has_own_address = |access: &Value<'c>| {
            access
                .accessed_address()
                .is_some_and(|address| self.stride(address) != Some(0))
        };
        accesses.filter(has_own_address).map(gather).collect()
    }

    /// Vectors hold only numbers and pointers.
    fn check_types(&self) -> Result<(), Obstacle> {
        let is_vector = |value: Value| matches!(value.ty().kind(), TypeKind::Vector(_));
        for (_, instruction) in self.graph.instructions() {
            let is_aggregate =
                |value: Value| matches!(value.ty().kind(), TypeKind::Struct | TypeKind::Array(_));
            let in_memory = (instruction.is(Opcode::Load) && is_aggregate(instruction))
                || (instruction.is(Opcode::Store) && is_aggregate(instruction.operand(0)));
            let has_vector =
                is_vector(instruction) || instruction.operands().into_iter().any(is_vector);
            if in_memory || has_vector || matches!(instruction.ty().kind(), TypeKind::Array(_)) {
                return Err(
                    "it uses SIMD types of its own in a way that cannot be taken apart".into(),
                );
            }
        }
        Ok(())
    }

    /// The parameter that is the index on an axis.
    fn index(&self, axis: usize) -> Value<'c> {
        let parameters = self.function.parameters();
        parameters[parameters.len() - EXTRA_PARAMETERS - 3 + axis]
    }

    /// Whether some lanes may be idle at a node.
    fn is_masked(&self, node: usize) -> bool {
        self.request.size == Size::Partial || !self.route.waiting[node].is_empty()
    }
}
