//! Launching kernels, within a card's limits.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::ffi::{In, Out, invalid};
use super::handles::{self, Handle};
use super::module::Function;
use super::stream::{AttributeValue, Attributes, Stream};
use super::work::{Claim, Observer, Setting, Work};
use super::{Result, host};
use crate::card;
use crate::check::Checks;
use crate::exec::{self, Launch};
use crate::memory::{self, Bytes, Guard, Kind};
use crate::program::Kernel;
use crate::status::{Failure, Status};

/// The id of the next launch.
pub static LAUNCHES: AtomicU64 = AtomicU64::new(1);

/// The `CUlaunchAttributeID` that has all blocks run at once.
const COOPERATIVE: u32 = 2;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

/// `CUlaunchConfig`
#[repr(C)]
struct Config {
    shape: Shape,
    stream: Handle,
    attributes: In<Attribute>,
    count: u32,
}

/// `CUlaunchAttribute`
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: AttributeValue,
}

/// The two ways to pass arguments: an array of pointers to them, or options that give one packed buffer.
#[repr(C)]
pub struct Arguments {
    pub pointers: In<*const u8>,
    pub extra: In<usize>,
}

impl Arguments {
    fn pack(&self, kernel: &Kernel) -> Result<Bytes> {
        let (parameters, size) = (&kernel.function().parameters, kernel.parameter_bytes());
        let packed = Bytes::zeroed(size as u64).ok_or(Status::OUT_OF_MEMORY)?;
        match (self.pointers.is_null(), self.extra.is_null()) {
            _ if parameters.is_empty() => {}
            (false, true) => {
                for (index, parameter) in parameters.iter().enumerate() {
                    // SAFETY: the API's caller passes a pointer for each parameter.
                    let argument = unsafe { self.pointers.at(index) }?;
                    if argument.is_null() || memory::is_device_address(argument as u64) {
                        return invalid(format!(
                            "argument {index} must be a host pointer to the value, but is {argument:?}"
                        ));
                    }
                    // SAFETY: that pointer covers the parameter, and `packed` covers them all.
                    unsafe {
                        packed
                            .as_ptr()
                            .add(parameter.offset as usize)
                            .copy_from(argument, parameter.size as usize)
                    };
                }
            }
            (true, false) => {
                let (buffer, length) = self.buffer()?;
                if length < size {
                    return invalid(format!(
                        "the kernel takes {size} bytes of arguments, but the buffer has {length}"
                    ));
                }
                // SAFETY: both are at least `size` bytes long.
                unsafe { packed.as_ptr().copy_from(buffer, size) };
            }
            _ => {
                return invalid(format!(
                    "the kernel takes {} arguments, which must come in either kernelParams or extra",
                    parameters.len()
                ));
            }
        }
        Ok(packed)
    }

    fn buffer(&self) -> Result<(*const u8, usize)> {
        let mut values = [0; 2];
        for index in (0..).step_by(2) {
            // SAFETY: the API's caller passes pairs of a key and a value, and then a 0.
            match unsafe { self.extra.at(index) }? {
                0 => break,
                // SAFETY: as above.
                key @ (1 | 2) => values[key - 1] = unsafe { self.extra.at(index + 1) }?,
                key => return invalid(format!("extra has the unknown key {key}")),
            }
        }
        if values.contains(&0) {
            return invalid("extra needs both a buffer and its size");
        }
        // SAFETY: the value of the second key points to the size.
        Ok((values[0] as *const u8, unsafe {
            (values[1] as *const usize).read_unaligned()
        }))
    }
}

fn check_shape(
    function: &Function,
    &Shape {
        grid,
        block,
        shared,
    }: &Shape,
) -> Result {
    let kernel = &function.kernel;
    let name = &kernel.function().name;
    for (what, extents, limits) in [
        ("grid", grid, card::MAX_GRID),
        ("block", block, card::MAX_BLOCK),
    ] {
        if extents
            .iter()
            .zip(limits)
            .any(|(extent, limit)| !(1..=limit).contains(extent))
        {
            return invalid(format!(
                "the {what} {extents:?} of `{name}` must be between [1, 1, 1] and {limits:?}"
            ));
        }
    }
    let (threads, max_threads, max_shared) = (
        block.iter().product::<u32>(),
        kernel.max_threads(),
        function.max_dynamic_shared.load(Relaxed),
    );
    match kernel.function().required_threads {
        Some(required) if required != block => invalid(format!(
            "`{name}` requires a block of {required:?}, not {block:?}"
        )),
        _ if threads > max_threads => invalid(format!(
            "a block of `{name}` has at most {max_threads} threads, not {threads}"
        )),
        _ if shared > max_shared => invalid(format!(
            "`{name}` has at most {max_shared} bytes of dynamic shared memory, not {shared}; CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES raises that"
        )),
        _ if kernel.known_stack > card::MAX_LOCAL.into() => invalid(format!(
            "`{name}` needs {} bytes of stack, and a thread has at most 512 KiB",
            kernel.known_stack
        )),
        _ => Ok(()),
    }
}

/// A kernel that was never run has not been checked, so the run must not pass.
pub fn refuse(text: String) -> Failure {
    let failure = Failure {
        is_report: true,
        ..Failure::new(Status::NOT_SUPPORTED, text)
    };
    host::check_failed(&failure);
    failure
}

fn resident_blocks(kernel: &Kernel, threads: u32, shared: u64) -> u32 {
    if threads > kernel.max_threads() {
        0
    } else {
        card::blocks_per_processor(threads, shared.saturating_add(kernel.static_shared))
    }
}

/// A launch that has been checked, with its own copy of the arguments.
#[derive(Clone)]
pub struct Invocation {
    pub function: Handle,
    pub kernel: Arc<Kernel>,
    pub shape: Shape,
    pub attributes: Attributes,
    parameters: Arc<Bytes>,
    /// The address of each argument in there, which a graph's node lends.
    addresses: Arc<[usize]>,
}

impl Invocation {
    pub fn new(
        handle: Handle,
        shape: Shape,
        arguments: &Arguments,
        attributes: Attributes,
    ) -> Result<Self> {
        let function = handles::get::<Function>(handle)?;
        let kernel = function.kernel.clone();
        if let Some((feature, line)) = &kernel.unsupported {
            let name = &kernel.function().name;
            return Err(refuse(format!(
                "kernel `{name}` uses {feature} at PTX line {line}, which the simulator does not run; test this kernel on a card"
            )));
        }
        check_shape(&function, &shape)?;
        let parameters = Arc::new(arguments.pack(&kernel)?);
        let slots = kernel.function().parameters.iter();
        let addresses = slots
            .map(|slot| parameters.as_ptr() as usize + slot.offset as usize)
            .collect();
        Self {
            function: handle,
            kernel,
            shape,
            attributes: Attributes::new(),
            parameters,
            addresses,
        }
        .with(attributes)
    }

    /// The same launch with other attributes. Those that are not looked at are hints about caches and scheduling.
    pub fn with(self, attributes: Attributes) -> Result<Self> {
        for (&id, value) in &attributes {
            match id {
                COOPERATIVE if value[0] != 0 => {
                    let Shape {
                        grid,
                        block,
                        shared,
                    } = self.shape;
                    let room = card::PROCESSORS
                        * resident_blocks(&self.kernel, block.iter().product(), shared.into());
                    if grid.into_iter().fold(1, u32::saturating_mul) > room {
                        let text = format!("at most {room} such blocks run at once");
                        return Err(Failure::new(Status::COOPERATIVE_LAUNCH_TOO_LARGE, text));
                    }
                }
                4 if value[..3].iter().any(|&extent| extent > 1) => {
                    let text = "the simulator does not run thread block clusters; test this launch on a card";
                    return Err(refuse(text.into()));
                }
                7 | 12 | 13 if value[..2] != [0; 2] => {
                    let text = "the simulator lacks launch attributes that record events or let kernels update nodes; use cuEventRecord, or the host";
                    return Err(refuse(text.into()));
                }
                _ => {}
            }
        }
        Ok(Self { attributes, ..self })
    }

    /// They last as long as it does.
    pub fn arguments(&self) -> Arguments {
        // SAFETY: an address is as good as a pointer here, and the two have one layout.
        let pointers =
            unsafe { std::mem::transmute::<In<usize>, In<*const u8>>(In::of(&self.addresses)) };
        Arguments {
            pointers,
            extra: In::NULL,
        }
    }

    /// What it will touch is not known yet, so it claims all that its arguments point into, and its module's variables.
    pub fn claims(&self) -> Vec<Claim> {
        // SAFETY: the bytes are aligned and that long, and nothing writes them any more.
        let words = unsafe {
            std::slice::from_raw_parts(
                self.parameters.as_ptr().cast::<u64>(),
                self.kernel.parameter_bytes() / 8,
            )
        };
        let pointers = words
            .iter()
            .filter(|&&word| word >= memory::PAGE && !memory::is_device_address(word));
        let variables = self
            .kernel
            .program
            .variables
            .iter()
            .map(|(_, variable)| variable);
        let variables = variables
            .filter(|variable| variable.kind == Kind::Managed)
            .cloned();
        let allocations = pointers
            .filter_map(|&pointer| memory::find(pointer))
            .chain(variables);
        let claim = |allocation: Arc<memory::Allocation>| Claim {
            bytes: 0..allocation.size,
            allocation,
            guard: Guard::All,
        };
        allocations.map(claim).collect()
    }

    pub fn run(&self, setting: &Setting, observer: &mut dyn Observer) -> Result {
        let is_cooperative = self
            .attributes
            .get(&COOPERATIVE)
            .is_some_and(|value| value[0] != 0);
        let workspace = is_cooperative
            .then(|| {
                memory::allocate(Kind::Variable, 16, Some("grid barrier"), Checks::Off)
                    .ok_or(Status::OUT_OF_MEMORY)
            })
            .transpose()?;
        let outcome = exec::run(&Launch {
            id: LAUNCHES.fetch_add(1, Relaxed),
            kernel: self.kernel.clone(),
            grid: self.shape.grid,
            block: self.shape.block,
            dynamic_shared: self.shape.shared,
            parameters: self.parameters.clone(),
            stack_limit: setting.stack_limit,
            workspace: workspace.as_ref().map_or(0, |workspace| workspace.base),
            checks: setting.checks,
            surroundings: setting.surroundings.clone(),
        });
        if let Some(workspace) = workspace {
            memory::release(&workspace, "its launch ended".into());
        }
        let trace = outcome?;
        observer.tell(|| trace.footprint(&self.kernel))
    }
}

pub fn launch(
    function: Handle,
    shape: Shape,
    stream: Handle,
    arguments: &Arguments,
    attributes: Attributes,
) -> Result {
    let stream = Stream::find(stream)?;
    stream.submit(Work::Kernel(Arc::new(Invocation::new(
        function, shape, arguments, attributes,
    )?)))
}

api!(
    fn cuLaunchKernel(
        function: Handle,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: Handle,
        pointers: In<*const u8>,
        extra: In<usize>,
    ) -> Result {
        launch(
            function,
            Shape {
                grid: [gx, gy, gz],
                block: [bx, by, bz],
                shared,
            },
            stream,
            &Arguments { pointers, extra },
            Attributes::new(),
        )
    }

    fn cuLaunchCooperativeKernel(
        function: Handle,
        gx: u32,
        gy: u32,
        gz: u32,
        bx: u32,
        by: u32,
        bz: u32,
        shared: u32,
        stream: Handle,
        pointers: In<*const u8>,
    ) -> Result {
        launch(
            function,
            Shape {
                grid: [gx, gy, gz],
                block: [bx, by, bz],
                shared,
            },
            stream,
            &Arguments {
                pointers,
                extra: In::NULL,
            },
            Attributes::from([(COOPERATIVE, std::array::from_fn(|word| (word == 0).into()))]),
        )
    }

    fn cuLaunchKernelEx(
        config: In<Config>,
        function: Handle,
        pointers: In<*const u8>,
        extra: In<usize>,
    ) -> Result {
        let config = config.get()?;
        // SAFETY: the API's caller passes `count` attributes.
        let attributes = unsafe { config.attributes.list(config.count as usize) }?;
        let attributes = attributes
            .iter()
            .map(|each| (each.id, each.value))
            .collect();
        launch(
            function,
            config.shape,
            config.stream,
            &Arguments { pointers, extra },
            attributes,
        )
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<u64>,
        function: Handle,
        blocks: u32,
        threads: u32,
    ) -> Result {
        let function = handles::get::<Function>(function)?;
        if !(1..=resident_blocks(&function.kernel, threads, 0)).contains(&blocks) {
            return invalid(format!("{blocks} such blocks never fit in one processor"));
        }
        let share = card::SHARED_PER_PROCESSOR / blocks - card::RESERVED_SHARED;
        let room = u64::from(share) - function.kernel.static_shared;
        bytes.put(room.min(function.max_dynamic_shared.load(Relaxed).into()))
    }

    #[also(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)]
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: Out<u32>,
        function: Handle,
        threads: u32,
        shared: u64,
    ) -> Result {
        blocks.put(resident_blocks(
            &handles::get::<Function>(function)?.kernel,
            threads,
            shared,
        ))
    }

    #[also(cuOccupancyMaxPotentialBlockSizeWithFlags)]
    fn cuOccupancyMaxPotentialBlockSize(
        blocks: Out<u32>,
        threads: Out<u32>,
        function: Handle,
        shared_for: Option<extern "C" fn(u32) -> u64>,
        shared: u64,
        limit: u32,
    ) -> Result {
        let kernel = &handles::get::<Function>(function)?.kernel;
        let limit = if limit == 0 {
            kernel.max_threads()
        } else {
            limit.min(kernel.max_threads())
        };
        let sizes = (32..limit).step_by(32).chain([limit]);
        let choices = sizes.map(|size| {
            (
                size,
                resident_blocks(
                    kernel,
                    size,
                    shared_for.map_or(shared, |shared_for| shared_for(size)),
                ),
            )
        });
        let (size, resident) = choices
            .max_by_key(|(size, resident)| size * resident)
            .unwrap_or_default();
        blocks.put(resident * card::PROCESSORS)?;
        threads.put(size)
    }
);
