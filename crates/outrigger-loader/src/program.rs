//! A program on its device: what it is given before it starts, and its kernels.

use std::ffi::OsString;
use std::io::Write;

use outrigger_device::system::calls::STAGING;
use outrigger_device::{Region, heap, system};

use crate::protocol::{self, Protocol};
use crate::server::{Client, Original, Server, System};
use crate::{Image, Options, strings};
use outrigger_runtime::driver::DeviceMemory;
use outrigger_runtime::driver::cuda::{Attribute, Chip, Context, Geometry, Handle, Heap};
use outrigger_runtime::rpc::Ports;
use outrigger_runtime::{Error, ErrorKind, size};

const HEAP_SETTING: &str = "--heap-size or OUTRIGGER_HEAP";
/// Each kernel, with the sizes of the parameters that it may have. Older ones have more than those of LLVM 22.
const KERNELS: [(&str, &[u64]); 3] = [
    ("_begin", &[4, 8, 8]),
    ("_start", &[4, 8, 8, 8, 8, 8, 8]),
    ("_end", &[4]),
];
/// The kernels that LLVM's targets make to run the constructors, and the destructors.
const OUTER_KERNELS: [[&str; 2]; 2] = [
    ["nvptx$device$init", "amdgcn.device.init"],
    ["nvptx$device$fini", "amdgcn.device.fini"],
];

/// A kernel that the image may lack, with its name.
type Stage = Option<(&'static str, Handle)>;

pub struct Program {
    context: &'static Context,
    module: Handle,
    kernels: [Stage; 3],
    /// Those of [`OUTER_KERNELS`], unless `_begin` and `_end` do their work.
    outer_kernels: [Stage; 2],
    geometry: Geometry,
    /// Those of `_start`, with which those of `_begin` start.
    arguments: [u64; 7],
    /// A Rust program's.
    heap: Option<Heap>,
    allocations: Vec<u64>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Program {}

/// How a program's kernels have ended.
pub struct Finished {
    pub status: i32,
    /// Says that the heap has refused a request, if it has.
    pub exhaustion: Option<Error>,
}

fn refuse(why: String) -> Error {
    Error::new(ErrorKind::Unsupported, why)
}

impl Program {
    /// Makes every driver call that could block while a kernel waits for the server.
    pub fn load(
        context: &'static Context,
        image: &Image,
        options: &Options,
    ) -> Result<(Self, Server), Error> {
        let _current = context.enter()?;
        let mut program = Program {
            context,
            module: context.load_module(&image.bytes)?,
            kernels: [None; 3],
            outer_kernels: [None; 2],
            geometry: Geometry {
                grid: options.blocks,
                block: options.threads,
            },
            arguments: [0; 7],
            heap: None,
            allocations: Vec::new(),
        };
        let protocol = Protocol::of(context, program.module, image)?;
        program.find_kernels(image, options)?;
        program.list_constructors(image)?;
        if protocol == Protocol::Llvm23 {
            program.find_outer_kernels(image)?;
        }

        let client = match context.variable(program.module, system::VERSION_SYMBOL)? {
            Some((version, _)) => program.prepare_rust(version, options)?,
            None => program.prepare_c(options)?,
        };
        // A lane holds at most one port, so with one for each there is always a free one.
        let count = program
            .threads()
            .min(protocol.max_ports())
            .next_multiple_of(2);
        let lanes = context.attribute(Attribute::WarpSize)? as usize;
        let memory = context.map_host_memory(Ports::size(count, lanes))?;
        // SAFETY: the memory is zeroed, aligned and never freed, and there is one server.
        let ports = unsafe { Ports::new(memory, count, lanes) };
        ports.fill_slots();
        protocol.connect(context, program.module, &ports)?;
        // SAFETY: as above.
        let (original, [inbox, outbox, slot]) =
            unsafe { Original::new(context.map_host_memory(Original::SIZE)?) };

        let argv = program.upload(|address| strings::block(&options.arguments, address))?;
        let environment: Vec<OsString> = strings::environment();
        let envp = program.upload(|address| strings::block(&environment, address))?;
        let status = program.upload(|_| vec![0; size_of::<i32>()])?;
        program.arguments = [
            options.arguments.len() as u64,
            argv,
            envp,
            status,
            inbox,
            outbox,
            slot,
        ];
        Ok((
            program,
            Server {
                ports,
                original,
                client,
            },
        ))
    }

    pub fn run(self) -> Result<Finished, Error> {
        let _current = self.context.enter()?;
        let alone = Geometry {
            grid: [1; 3],
            block: [1; 3],
        };
        let ([begin, start, end], [construct, destruct]) = (self.kernels, self.outer_kernels);
        self.launch(construct, &alone, &[])?;
        self.launch(begin, &alone, &self.arguments)?;
        self.launch(start, &self.geometry, &self.arguments)?;
        let status = u32::from_le_bytes(self.read(self.arguments[3])?);
        self.launch(end, &alone, &[status.into()])?;
        self.launch(destruct, &alone, &[])?;
        let exhaustion = self
            .heap
            .map(|heap| heap.exhaustion(self.context, HEAP_SETTING));
        Ok(Finished {
            status: status.cast_signed(),
            exhaustion: exhaustion.transpose()?.flatten(),
        })
    }

    /// The driver takes as many of the arguments as the kernel has parameters.
    fn launch(&self, stage: Stage, geometry: &Geometry, arguments: &[u64]) -> Result<(), Error> {
        let Some((name, kernel)) = stage else {
            return Ok(());
        };
        let explain = |what: &str, error: Error| {
            Error::new(
                error.kind(),
                format!("the program's kernel `{name}` {what}: {error}"),
            )
        };
        // SAFETY: the sizes of the kernel's parameters have been checked, and it reaches only memory that is its own.
        let launched = unsafe { self.context.launch(kernel, geometry, 0, arguments.iter()) };
        launched.map_err(|error| explain("cannot be launched", error))?;
        self.context.sleep_until_idle().map_err(|error| {
            let hint = match error.to_string().contains("stack")
                || !matches!(self.context.chip, Chip::Simulator(_))
            {
                true => "\nif its recursion is deep, raise --stack-size or OUTRIGGER_STACK",
                false => "",
            };
            explain(
                "faulted",
                Error::new(error.kind(), format!("{error}{hint}")),
            )
        })
    }

    fn find_kernels(&mut self, image: &Image, options: &Options) -> Result<(), Error> {
        for (kernel, (name, expected)) in self.kernels.iter_mut().zip(KERNELS) {
            let Some(sizes) = image.kernels.get(name) else {
                continue;
            };
            if !expected.starts_with(sizes) {
                let known = name == "_begin" && sizes == &[4, 8, 8, 8];
                return Err(refuse(match known {
                    true => format!(
                        "the image has the RPC layout of LLVM 17; {}",
                        protocol::WAY_OUT
                    ),
                    false => format!(
                        "the parameters of `{name}` have {sizes:?} bytes, where the loader passes {expected:?}"
                    ),
                }));
            }
            let function = self.context.function(self.module, name)?;
            *kernel = Some((name, function));
            if options.prints_resource_usage {
                let registers = self.context.registers(function)?;
                // A closed stream is no reason not to run.
                let _ = writeln!(std::io::stdout(), "{name}: {registers} registers");
            }
        }
        Ok(())
    }

    fn find_outer_kernels(&mut self, image: &Image) -> Result<(), Error> {
        let stages = self.outer_kernels.iter_mut().zip(OUTER_KERNELS);
        for ((kernel, names), array) in stages.zip(["init", "fini"]) {
            let is_there = |name: &&str| image.kernels.get(*name).is_some_and(Vec::is_empty);
            match names.into_iter().find(is_there) {
                Some(name) => *kernel = Some((name, self.context.function(self.module, name)?)),
                None if image.array_objects(array).is_empty() => {}
                None => {
                    return Err(refuse(format!(
                        "the image has constructors or destructors, but no kernel `{}` to run them; build it without -nvptx-emit-init-fini-kernel=0",
                        names[0]
                    )));
                }
            }
        }
        Ok(())
    }

    /// Builds the arrays that a linker would. AMD's images have theirs.
    fn list_constructors(&mut self, image: &Image) -> Result<(), Error> {
        for array in ["init", "fini"] {
            let mut functions = Vec::new();
            for name in image.array_objects(array) {
                if let Some((address, _)) = self.context.variable(self.module, name)? {
                    functions.extend(self.read::<8>(address)?);
                }
            }
            if functions.is_empty() {
                continue;
            }
            let start = self.upload(|_| functions.clone())?;
            for (bound, address) in [("start", start), ("end", start + functions.len() as u64)] {
                let name = format!("__{array}_array_{bound}");
                if !self.context.set_variable(self.module, &name, &address)? {
                    return Err(refuse(format!(
                        "the image has constructors or destructors, but no `{name}` to find them by; link it with its C library's crt1.o"
                    )));
                }
            }
        }
        Ok(())
    }

    fn prepare_rust(&mut self, version: u64, options: &Options) -> Result<Client, Error> {
        let (context, module) = (self.context, self.module);
        let version = u32::from_le_bytes(self.read(version)?);
        if version != system::VERSION {
            let why = match version {
                system::X86_64_VERSION | system::AARCH64_VERSION => {
                    "the image was built for another kind of processor than this machine's; build it again here"
                }
                _ => "the image comes from another release of Outrigger; build it again",
            };
            return Err(refuse(why.into()));
        }
        if self.threads() != 1 {
            return Err(refuse(
                "a Rust program runs as one thread; leave out --threads and --blocks".into(),
            ));
        }
        self.reserve_stack(options, usize::MAX)?;
        let bytes = self.heap_size(options, (context.total_memory()? / 4).min(4 << 30))?;
        let heap = *self
            .heap
            .insert(Heap::allocate(context, bytes, HEAP_SETTING)?);
        self.allocations.push(heap.0.start);
        heap.clear(context)?;
        context.set_variable(module, heap::HEAP, &heap.0)?;

        let (host, start) = context.map_host_memory(System::STAGING_SIZE)?;
        context.set_variable(
            module,
            STAGING,
            &Region {
                start,
                size: System::STAGING_SIZE as u64,
            },
        )?;
        let image = std::fs::canonicalize(&options.arguments[0]).unwrap_or_default();
        // SAFETY: the memory is zeroed and never freed.
        Ok(Client::Rust(unsafe { System::new(host.cast(), image) }))
    }

    fn prepare_c(&mut self, options: &Options) -> Result<Client, Error> {
        let context = self.context;
        self.reserve_stack(options, 16 << 10)?;
        let bytes = self.heap_size(options, (context.total_memory()? / 16).min(512 << 20))?;
        match context.chip {
            Chip::Amd(_) => {
                let hertz = 1000 * u64::from(context.attribute(Attribute::ClockRate)?);
                context.set_variable(self.module, "__llvm_libc_clock_freq", &hertz)?;
            }
            // There LLVM's `malloc` is the driver's, and only its `calloc` asks the server.
            _ => context
                .reserve_builtin_heap(bytes)
                .map_err(|error| Heap::blame(&error, HEAP_SETTING))?,
        }
        let start = context
            .allocate(bytes.max(1))
            .map_err(|error| Heap::blame(&error, HEAP_SETTING))?;
        self.allocations.push(start);
        Ok(Client::c(
            Region {
                start,
                size: bytes as u64,
            },
            options.allows_system,
        ))
    }

    fn heap_size(&self, options: &Options, default: usize) -> Result<usize, Error> {
        Ok(options
            .heap
            .or(size::from_environment("OUTRIGGER_HEAP")?)
            .unwrap_or(default))
    }

    /// A card sets that much aside for every thread that it could hold, so the default is what fits in a quarter of
    /// its memory, and at most `enough`.
    fn reserve_stack(&self, options: &Options, enough: usize) -> Result<(), Error> {
        const THREADS_PER_PROCESSOR: usize = 2048;
        let context = self.context;
        let threads =
            context.attribute(Attribute::Multiprocessors)? as usize * THREADS_PER_PROCESSOR;
        let default = match context.chip {
            Chip::Simulator(_) => 512 << 10,
            _ => (context.total_memory()? / 4 / threads.max(1)).min(96 << 10),
        };
        let bytes = options
            .stack
            .or(size::from_environment("OUTRIGGER_STACK")?)
            .unwrap_or(default.min(enough));
        context.reserve_stack(bytes).map_err(|error| {
            let why = format!("{error}\nthis is a stack of {bytes} bytes; set --stack-size or OUTRIGGER_STACK to fewer");
            Error::new(error.kind(), why)
        })
    }

    fn threads(&self) -> usize {
        let extents = self.geometry.grid.iter().chain(&self.geometry.block);
        extents.fold(1, |count, &extent| count.saturating_mul(extent as usize))
    }

    /// Copies bytes to the device, on the kernels' stream. They may depend on their address, but their number may not.
    fn upload(&mut self, bytes_at: impl Fn(u64) -> Vec<u8>) -> Result<u64, Error> {
        let address = self.context.allocate(bytes_at(0).len())?;
        self.allocations.push(address);
        let bytes = bytes_at(address);
        // SAFETY: there are that many.
        unsafe { self.context.write(address, bytes.as_ptr(), bytes.len()) }?;
        Ok(address)
    }

    fn read<const N: usize>(&self, address: u64) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        // SAFETY: the array is that long.
        unsafe { self.context.read(address, bytes.as_mut_ptr(), N) }?;
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.allocations
            .iter()
            .for_each(|&address| self.context.free(address));
    }
}
