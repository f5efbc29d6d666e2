//! Reads each loop's IR once, and compiles each specialisation of it once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem::offset_of;

use outrigger_abi::fault::{QUEUE_STEP, SKIPPED};
use outrigger_ir::{self as ir, Argument, Half, Kernel, Layout, Memory, Type};
use outrigger_shader::Group;

use super::memory::Allocation;
use super::{Api, Capacity};
use crate::driver::{Dispatch, Status};
use crate::{Error, ErrorKind, program, stack};

/// naga recurses into blocks, with some 50 KiB for each if it is not optimised. Windows gives a program 1 MiB.
const COMPILER_STACK: usize = ir::DEEPEST * (128 << 10);

pub struct Pipelines<A: Api> {
    /// By the kernel's name.
    loops: HashMap<&'static str, Loaded<A>>,
}

/// A loop on a device.
pub struct Loaded<A: Api> {
    /// The loop's own, and then those that are gated.
    pub variants: Vec<Variant>,
    /// For each of its own, where that is with a gate.
    gated: HashMap<usize, usize>,
    pub constants: Option<Allocation<A::Buffer>>,
    pub compiled: HashMap<(usize, Layout, Group), Compiled<A>>,
}

pub struct Variant {
    pub kernel: Kernel,
    /// What it does with each of its regions, if anything.
    pub usage: Vec<Option<ir::Usage>>,
}

pub struct Compiled<A: Api> {
    pub pipeline: A::Pipeline,
    arguments: Vec<(Type, Argument, Half)>,
}

impl<A: Api> Default for Pipelines<A> {
    fn default() -> Self {
        Pipelines {
            loops: HashMap::new(),
        }
    }
}

impl<A: Api> Pipelines<A> {
    pub fn load(
        &mut self,
        api: &mut A,
        capacity: &Capacity,
        dispatch: &Dispatch,
    ) -> Result<&mut Loaded<A>, Error> {
        let entry = match self.loops.entry(&dispatch.kernel.name) {
            Entry::Occupied(entry) => return Ok(entry.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        let text = String::from_utf8_lossy(program::container(dispatch.images[0].bytes.clone()));
        let module = ir::parse(&text).map_err(|why| {
            Error::new(
                ErrorKind::Driver,
                format!("the program's device code is damaged ({why}); build it again"),
            )
        })?;
        let prepare = |mut kernel: Kernel| {
            if capacity.is_llvmpipe {
                let record = dispatch.arguments.len() as u32;
                outrigger_ir::llvmpipe::protect(
                    &mut kernel,
                    record,
                    offset_of!(Status, cut_short) as u64,
                );
            }
            Variant::new(kernel)
        };
        let constants = (!module.constants.is_empty())
            .then(|| Allocation::holding(api, &module.constants))
            .transpose()?;
        Ok(entry.insert(Loaded {
            variants: module.kernels.into_iter().map(prepare).collect(),
            gated: HashMap::new(),
            constants,
            compiled: HashMap::new(),
        }))
    }
}

impl<A: Api> Loaded<A> {
    /// The variant that runs only if the launch before it in a batch has not failed.
    pub fn gated(&mut self, variant: usize, dispatch: &Dispatch) -> usize {
        *self.gated.entry(variant).or_insert_with(|| {
            let before = [0, offset_of!(Status, stray), offset_of!(Status, cut_short)]
                .map(|offset| offset as i32 - QUEUE_STEP as i32);
            let mut kernel = self.variants[variant].kernel.clone();
            ir::gate(
                &mut kernel,
                dispatch.arguments.len() as u32,
                &before,
                SKIPPED,
            );
            self.variants.push(Variant::new(kernel));
            self.variants.len() - 1
        })
    }
}

impl Variant {
    fn new(kernel: Kernel) -> Self {
        let usage = kernel.usage();
        let regions = (0..kernel.regions.len() as u32).map(Memory::Region);
        Variant {
            usage: regions.map(|region| usage.get(&region).copied()).collect(),
            kernel,
        }
    }
}

impl<A: Api> Compiled<A> {
    pub fn new(api: &mut A, kernel: &Kernel, layout: &Layout, group: Group) -> Result<Self, Error> {
        let compile = || {
            let bound = ir::bind(kernel, layout);
            Ok(Compiled {
                pipeline: api.compile(&bound, group)?,
                arguments: bound.arguments(),
            })
        };
        stack::with_room(COMPILER_STACK, compile).map_err(|error| {
            let why = format!("cannot start a thread to compile the loop on: {error}");
            Error::new(ErrorKind::OutOfMemory, why)
        })?
    }

    /// The bytes that a dispatch passes, given each argument's word.
    pub fn argument_block(&self, word: impl Fn(Argument) -> u64) -> Vec<u8> {
        let field = |&(ty, argument, half): &(Type, Argument, Half)| {
            let shift = if half == Half::High { 32 } else { 0 };
            (word(argument) >> shift)
                .to_le_bytes()
                .into_iter()
                .take(ty.bits() as usize / 8)
        };
        self.arguments.iter().flat_map(field).collect()
    }
}
