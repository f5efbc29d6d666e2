//! The contract between Outrigger's compiler and its runtime. Internal to Outrigger.
//!
//! A program describes each loop with a [`Descriptor`]. The compiler answers with a [`Program`], whose
//! [`manifest`] says, for each loop, where its [`captures`] lie, which [`kernel`] parameters they become, when its
//! [`bounds`] checks can be left out, and what its [`fault`]s mean.

pub mod amd;
pub mod blocks;
pub mod bounds;
pub mod captures;
pub mod direct;
pub mod export;
pub mod extent;
pub mod fault;
pub mod intrinsic;
pub mod kernel;
pub mod manifest;
pub mod signature;
pub mod specimens;

use std::sync::atomic::AtomicU64;

/// The version of everything in this crate, the manifest's JSON included.
pub const VERSION: u32 = 1;

/// A hash of this crate's code. The tool builds only programs whose copy has the same one.
pub const REVISION: &str = env!("OUTRIGGER_ABI_REVISION");

/// The compiler finds descriptors by their references to this.
pub static OUTRIGGER_LOOP_MARK: u8 = 0;

/// The keys of the hash tables that kernels make. The runtime draws them.
pub static HASH_KEYS: [AtomicU64; 2] = [AtomicU64::new(0), AtomicU64::new(0)];

/// Tells the compiler of one loop. It is a constant that the launch keeps alive.
#[repr(C)]
pub struct Descriptor {
    /// [`OUTRIGGER_LOOP_MARK`].
    pub mark: &'static u8,
    /// [`VERSION`]. This field and the one before it never move.
    pub version: u32,
    /// Whether the loop allows fast math.
    pub fast_math: bool,
    /// How many axes its index space has, from 1 to 3.
    pub axes: u8,
    /// What it is written for.
    pub form: Form,
    /// Runs the item at `x`, `y` and `z` of the job that it is given.
    pub entry: unsafe fn(*const (), usize, usize, usize),
    /// Gives the loop's [key](manifest::Loop::key). Its one type parameter is the job's type.
    pub key: fn() -> u64,
}

/// What a loop is written for. Some primitives have forms that only some devices need code for.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[repr(u8)]
pub enum Form {
    /// Any device.
    Portable,
    /// The host's processor.
    Processor,
    /// That too, and each item is a long piece of work for one thread, so that gangs are of no use.
    Pieces,
    /// Any device but the processor, which runs the host's closure if the loop moves there.
    Gpu,
    /// Those, as a faster way to do what the host otherwise does. The build warns of nothing in it.
    Shortcut,
    /// NVIDIA's and AMD's GPUs.
    Card,
    /// Those, with blocks that wait for the ones before them. It gets code only if it cannot fail, and another form runs otherwise.
    Chained,
    /// None. It stands for a value that a device keeps, of which the runtime needs only the capture plan.
    Kept,
}

impl Form {
    /// Each at its number.
    pub const ALL: &[Form] = &[
        Form::Portable,
        Form::Processor,
        Form::Pieces,
        Form::Gpu,
        Form::Shortcut,
        Form::Card,
        Form::Chained,
        Form::Kept,
    ];

    /// Whether a target needs code for it.
    pub fn is_for(self, target: manifest::Target) -> bool {
        match self {
            Form::Portable => true,
            Form::Processor | Form::Pieces => target == manifest::Target::Cpu,
            Form::Gpu | Form::Shortcut => target != manifest::Target::Cpu,
            Form::Card | Form::Chained => target.runs_programs(),
            Form::Kept => false,
        }
    }
}

/// What follows a `.loc` of our PTX where code is inlined. Then come the frames from the innermost out, as `FILE:LINE`
/// with spaces between. PTX's own `inlined_at` would need newer drivers.
pub const PTX_FRAMES: &str = " // frames ";

/// The name under which the linker wrapper defines the [`Program`].
pub const PROGRAM_SYMBOL: &str = "outrigger_program";

/// What the compiler links into an executable.
#[repr(C)]
pub struct Program {
    /// The fat binary.
    pub container: *const u8,
    /// The manifest in postcard's format. The fat binary has it as JSON, but a JSON crate among a program's
    /// dependencies adds impls to the standard types, and so breaks the inference of types in the user's code.
    pub manifest: *const u8,
    /// Its length.
    pub manifest_length: usize,
    /// The addresses of the manifest's [`symbols`](manifest::Manifest::symbols).
    pub addresses: *const *const (),
}

/// Defines a typed index into a list.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// Its position in the list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use id;
