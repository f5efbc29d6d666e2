//! What a fat binary says of its loops. It is stored as JSON.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::blocks::Blocks;
use crate::bounds::{Formulas, Guard};
use crate::captures::{Extent, PartKind, Plan};
use crate::direct::{Direct, Rows};
use crate::fault::Faults;
use crate::kernel::Parameter;

/// All the loops of an executable.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// [`crate::VERSION`].
    pub version: u32,
    /// The targets that the build asked for.
    pub targets: Vec<Target>,
    /// Whether the project forbids a loop to move to `cpu`.
    pub is_strict: bool,
    /// The loops.
    pub loops: Vec<Loop>,
    /// The host symbols whose addresses the [`Program`](crate::Program) lists, sorted.
    pub symbols: Vec<String>,
}

/// A kind of device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// Vectorised code for the host's processor.
    Cpu,
    /// PTX.
    Cuda,
    /// Code objects for AMD's GPUs.
    Hip,
    /// Structured IR on 32-bit words, which becomes a shader at launch.
    Wgpu,
    /// Structured IR on bytes and 64-bit integers, which becomes OpenCL C at launch.
    OpenCl,
}

impl Target {
    /// Every target.
    pub const ALL: &[Target] = &[
        Target::Cpu,
        Target::Cuda,
        Target::Hip,
        Target::Wgpu,
        Target::OpenCl,
    ];

    /// Whether its devices can run a whole program.
    pub fn runs_programs(self) -> bool {
        matches!(self, Target::Cuda | Target::Hip)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// One loop of the program.
#[derive(Debug, Serialize, Deserialize)]
pub struct Loop {
    /// A hash of the job's type, by which a launch finds its loop.
    pub key: u64,
    /// Where it is launched, as `file:line:column`.
    pub site: String,
    /// Whether it is no loop of the user's, but a value that a device keeps, or the filling of a buffer.
    pub is_internal: bool,
    /// Whether the build has warned that a GPU may not finish it.
    pub has_warned: bool,
    /// Its kernel, or why it has none.
    pub kernel: Result<Kernel, String>,
    /// The layout of its captures, if it has no kernel to say that.
    pub plan: Option<Plan>,
}

impl Loop {
    /// The layout of its captures.
    pub fn plan(&self) -> &Plan {
        let own = self.kernel.as_ref().ok().map(|kernel| &kernel.plan);
        own.or(self.plan.as_ref())
            .expect("a loop has one of the two")
    }
}

/// A compiled loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// The stem of its symbols.
    pub name: String,
    /// How many axes its index space has.
    pub axes: usize,
    /// The layout of its captures.
    pub plan: Plan,
    /// What it is called with.
    pub parameters: Vec<Parameter>,
    /// Its faults.
    pub faults: Faults,
    /// What its variants' guards speak of.
    pub formulas: Formulas,
    /// When each variant may run. The first always may, and each later one is faster and asks for more.
    pub variants: Vec<Guard>,
    /// Whether it recurses or calls through pointers, so that no compiler can tell how much stack it needs.
    pub unbounded_stack: bool,
    /// The bytes of a GPU's stack that it may then need beyond its [room](crate::kernel::STACK_ROOM). It is 0 if
    /// the GPUs' code has no such calls.
    pub stack_margin: u64,
    /// Whether it uses the heap.
    pub allocates: bool,
    /// Whether it writes to the standard streams.
    pub prints: bool,
    /// Whether `cpu` should run the host's own closure, in which crates find the processor's features and `std` formats floats.
    pub prefers_host: bool,
    /// Whether the host's closure does what the kernel does, which it need not if it asks `on_device`.
    pub is_like_host: bool,
    /// Whether it computes with floats.
    pub has_floats: bool,
    /// Whether it calls math functions of ours, whose last bits may differ from the host's.
    pub has_own_math: bool,
    /// Whether its items have chains of their own, which the host's closure could spread over threads.
    pub has_chains: bool,
    /// The symbols of functions without arguments that the host must have called before a launch.
    pub preparations: Vec<String>,
    /// What its blocks need on each target. A loop without threads has none.
    pub blocks: Vec<(Target, Blocks)>,
    /// Its images for each target, or why that target cannot run it.
    pub code: Vec<(Target, Result<Vec<Image>, String>)>,
}

impl Kernel {
    /// The host symbols whose addresses a launch may need, but for those of its images.
    pub fn host_symbols(&self) -> impl Iterator<Item = &String> {
        let passed = self.parameters.iter().flat_map(|one| match one {
            Parameter::Static { symbol, .. } => std::slice::from_ref(symbol),
            Parameter::Functions(symbols) => symbols,
            _ => &[],
        });
        let reached = self.reaches(|kind| matches!(kind.extent(), Some(Extent::Vtable)));
        let vtables = self.plan.vtables.iter().filter(move |_| reached);
        passed
            .chain(vtables.map(|vtable| &vtable.symbol))
            .chain(&self.preparations)
    }

    /// Whether its parameters lead to a part that passes a test.
    pub fn reaches(&self, test: impl Fn(&PartKind) -> bool) -> bool {
        reaches(&self.plan, &self.parameters, test)
    }

    /// What its blocks need on a target.
    pub fn blocks_on(&self, target: Target) -> Option<&Blocks> {
        self.blocks
            .iter()
            .find(|one| one.0 == target)
            .map(|one| &one.1)
    }
}

/// Whether some parameters lead to a part that passes a test.
pub fn reaches(plan: &Plan, parameters: &[Parameter], test: impl Fn(&PartKind) -> bool) -> bool {
    let known = plan.leading_to(&test);
    parameters.iter().any(|parameter| match *parameter {
        Parameter::Job => known[Plan::JOB.index()],
        Parameter::Static { shape, .. } => known[shape.index()],
        Parameter::Pointer { holder, part, .. } => {
            let kind = &plan[holder].parts[part].kind;
            test(kind) || kind.leads_to(&known)
        }
        _ => false,
    })
}

/// A kernel's code for one architecture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// The architecture, such as `sm_70` or `x86-64-v3`. A target's images go from the oldest to the newest.
    pub arch: String,
    /// Where it lies in the fat binary.
    pub bytes: Range<usize>,
    /// The symbol of each variant that it holds.
    pub symbols: Vec<Option<String>>,
    /// For `cpu`, how each variant uses SIMD lanes. Other targets leave it empty.
    pub gangs: Vec<Gang>,
    /// For `cuda`, the last variant's other entry, if it has one.
    pub direct: Option<Direct>,
    /// For `cuda` and `hip`, the entry for items with long rows, if it has one.
    pub rows: Option<Rows>,
}

/// The items that a `cpu` kernel runs together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gang {
    /// How many they are along `x` and `y`. It is fastest on tiles whose sides are multiples of these.
    pub size: [u64; 2],
    /// Whether the gang below reads much of the same memory, so that tall, narrow tiles are fastest.
    pub downwards: bool,
    /// Why it runs one item at a time, if it does.
    pub obstacle: Option<String>,
    /// The most bytes of stack that it needs, unless it recurses.
    pub stack: u64,
    /// If it has both codes, the one that is estimated to be faster. They give the same bits.
    pub tried_first: Option<CpuCode>,
}

/// The ways in which a `cpu` kernel can run its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[repr(u64)]
pub enum CpuCode {
    /// Neighbours in SIMD lanes.
    Gangs,
    /// One at a time, each with its own loops vectorised.
    Items,
}

impl Gang {
    /// One item at a time.
    pub fn single() -> Self {
        Gang {
            size: [1, 1],
            ..Gang::default()
        }
    }
}
