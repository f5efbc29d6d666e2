//! The two generations of LLVM's GPU libc that are served. They differ in their client, and in who runs constructors.

use outrigger_device::rpc::{CLIENT, Client, MAX_PORTS};
use outrigger_runtime::driver::cuda::{Context, Handle};
use outrigger_runtime::rpc::Ports;
use outrigger_runtime::{Error, ErrorKind};

use crate::Image;

pub const WAY_OUT: &str = "build it with the C library of LLVM 20 to 23";

const MAX_PORTS_23: usize = 16_384;
/// The client reads it before each request, and leaves it alone if it is all zeros.
const DOORBELL_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// LLVM 20 to 22, whose `_begin` and `_end` run the constructors and destructors. Rust programs have it too.
    Llvm22,
    /// It leaves those to the loader, and has a doorbell and more ports.
    Llvm23,
}

#[repr(C)]
struct Client23 {
    ports: u64,
    doorbell: u64,
    /// The addresses that [`Client`] has.
    arrays: [u64; 4],
    locks: [u32; MAX_PORTS_23 / 32],
}

impl Protocol {
    /// LLVM's releases differ in the name and the size of the client.
    pub fn of(context: &Context, module: Handle, image: &Image) -> Result<Self, Error> {
        let size = |name| Ok::<_, Error>(context.variable(module, name)?.map(|found| found.1));
        let release = match (size(CLIENT)?, size("__llvm_libc_rpc_client")?) {
            (None, Some(_)) => "LLVM 18 or 19".into(),
            // A program that does no I/O may have no client.
            (None, None) if image.has_only_the_compilers_bounds() => return Ok(Self::Llvm23),
            (None, None) => return Ok(Self::Llvm22),
            (Some(bytes), _) if bytes == size_of::<Client>() => return Ok(Self::Llvm22),
            (Some(bytes), _) if bytes == size_of::<Client23>() => return Ok(Self::Llvm23),
            (Some(bytes), _) => format!("an unknown LLVM, whose `{CLIENT}` has {bytes} bytes"),
        };
        let why = format!("the image has the RPC layout of {release}; {WAY_OUT}");
        Err(Error::new(ErrorKind::Unsupported, why))
    }

    pub fn max_ports(self) -> usize {
        match self {
            Self::Llvm22 => MAX_PORTS,
            Self::Llvm23 => MAX_PORTS_23,
        }
    }

    /// Tells a module's client where the ports are.
    pub fn connect(self, context: &Context, module: Handle, ports: &Ports) -> Result<(), Error> {
        let client = ports.client();
        if self == Self::Llvm22 {
            return context.set_variable(module, CLIENT, &client).map(drop);
        }
        // The server polls, so the bell stays silent.
        let (_, doorbell) = context.map_host_memory(DOORBELL_BYTES)?;
        let client = Client23 {
            ports: client.ports,
            doorbell,
            arrays: [
                client.inbox as u64,
                client.outbox as u64,
                client.headers as u64,
                client.slots as u64,
            ],
            locks: [0; _],
        };
        context.set_variable(module, CLIENT, &client).map(drop)
    }
}
