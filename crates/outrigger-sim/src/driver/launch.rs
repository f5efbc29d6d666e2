//! Launching kernels, within a card's limits.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::ffi::{In, Out, invalid};
use super::handles::{self, Handle};
use super::module::Function;
use super::stream::Stream;
use super::{Result, host};
use crate::card;
use crate::check::Checks;
use crate::exec::{self, Launch};
use crate::memory::{self, Bytes, Kind};
use crate::program::Kernel;
use crate::status::{Failure, Status};

/// The id of the next launch.
pub static LAUNCHES: AtomicU64 = AtomicU64::new(1);

/// The start of `CUlaunchConfig`.
#[repr(C)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: Handle,
}

#[repr(C)]
struct Config {
    shape: Shape,
    attributes: In<Attribute>,
    count: u32,
}

/// `CUlaunchAttribute`
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Scheduling {
    Independent,
    Cooperative,
}

/// The two ways to pass arguments: an array of pointers to them, or options that give one packed buffer.
struct Arguments {
    pointers: In<*const u8>,
    extra: In<usize>,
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
        ..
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
fn refuse(text: String) -> Failure {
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

fn launch(
    function: Handle,
    shape: &Shape,
    arguments: &Arguments,
    scheduling: Scheduling,
) -> Result {
    let (stream, function) = (
        Stream::find(shape.stream)?,
        handles::get::<Function>(function)?,
    );
    let (context, kernel) = (&stream.context, function.kernel.clone());
    if let Some((feature, line)) = &kernel.unsupported {
        let name = &kernel.function().name;
        return Err(refuse(format!(
            "kernel `{name}` uses {feature} at PTX line {line}, which the simulator does not run; test this kernel on a card"
        )));
    }
    check_shape(&function, shape)?;
    let parameters = arguments.pack(&kernel)?;
    let mut workspace = None;
    if scheduling == Scheduling::Cooperative {
        let room = card::PROCESSORS
            * resident_blocks(&kernel, shape.block.iter().product(), shape.shared.into());
        if shape.grid.into_iter().fold(1, u32::saturating_mul) > room {
            return Err(Failure::new(
                Status::COOPERATIVE_LAUNCH_TOO_LARGE,
                format!("at most {room} such blocks run at once"),
            ));
        }
        workspace = Some(
            memory::allocate(Kind::Variable, 16, Some("grid barrier"), Checks::Off)
                .ok_or(Status::OUT_OF_MEMORY)?,
        );
    }
    let launch = Launch {
        id: LAUNCHES.fetch_add(1, Relaxed),
        kernel,
        grid: shape.grid,
        block: shape.block,
        dynamic_shared: shape.shared,
        parameters,
        stack_limit: context.stack_limit.load(Relaxed),
        workspace: workspace.as_ref().map_or(0, |workspace| workspace.base),
        checks: context.checks,
        surroundings: context.surroundings.clone(),
    };
    stream.submit(move || {
        let outcome = exec::run(&launch);
        if let Some(workspace) = workspace {
            memory::release(&workspace, "its launch ended".into());
        }
        outcome
    })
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
            &Shape {
                grid: [gx, gy, gz],
                block: [bx, by, bz],
                shared,
                stream,
            },
            &Arguments { pointers, extra },
            Scheduling::Independent,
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
            &Shape {
                grid: [gx, gy, gz],
                block: [bx, by, bz],
                shared,
                stream,
            },
            &Arguments {
                pointers,
                extra: In::NULL,
            },
            Scheduling::Cooperative,
        )
    }

    fn cuLaunchKernelEx(
        config: In<Config>,
        function: Handle,
        pointers: In<*const u8>,
        extra: In<usize>,
    ) -> Result {
        let (config, mut scheduling) = (config.get()?, Scheduling::Independent);
        for index in 0..config.count as usize {
            // SAFETY: the API's caller passes `count` attributes.
            match unsafe { config.attributes.at(index) }? {
                Attribute { id: 2, value, .. } if value[0] != 0 => {
                    scheduling = Scheduling::Cooperative
                }
                Attribute { id: 4, value, .. } if value[..3] != [1; 3] => return Err(refuse(
                    "the simulator does not run thread block clusters; test this launch on a card"
                        .into(),
                )),
                Attribute {
                    id: 7 | 12 | 13, ..
                } => return Err(refuse(
                    "the simulator lacks launch attributes that record events; use cuEventRecord"
                        .into(),
                )),
                // The others are hints about caches and scheduling.
                _ => {}
            }
        }
        launch(
            function,
            &config.shape,
            &Arguments { pointers, extra },
            scheduling,
        )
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
