//! CUDA's error codes, and a failure with its explanation.

use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub i32);

macro_rules! statuses {
    ($($code:literal $name:ident $meaning:literal,)*) => {
        #[allow(dead_code, reason = "clients ask for the names of codes that the simulator never gives")]
        impl Status {
            $(pub const $name: Self = Self($code);)*

            /// The name and the meaning.
            pub fn describe(self) -> Option<(&'static CStr, &'static CStr)> {
                let name = |name: &'static str| CStr::from_bytes_until_nul(name.as_bytes()).ok();
                match self.0 {
                    0 => Some((c"CUDA_SUCCESS", c"no error")),
                    $($code => Some((name(concat!("CUDA_ERROR_", stringify!($name), "\0"))?, $meaning)),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    1 INVALID_VALUE c"an argument is invalid",
    2 OUT_OF_MEMORY c"out of memory",
    3 NOT_INITIALIZED c"cuInit has not been called",
    4 DEINITIALIZED c"the driver is shutting down",
    100 NO_DEVICE c"there is no device",
    101 INVALID_DEVICE c"there is no device with that number",
    200 INVALID_IMAGE c"the module's image is invalid",
    201 INVALID_CONTEXT c"there is no valid context",
    209 NO_BINARY_FOR_GPU c"the image has no code that this device can run",
    215 UNSUPPORTED_LIMIT c"the device has no such limit",
    218 INVALID_PTX c"the PTX is invalid",
    222 UNSUPPORTED_PTX_VERSION c"the PTX version is too new",
    301 FILE_NOT_FOUND c"the file cannot be read",
    304 OPERATING_SYSTEM c"a call to the operating system failed",
    400 INVALID_HANDLE c"a handle is invalid",
    401 ILLEGAL_STATE c"the object is in the wrong state for this call",
    402 LOSSY_QUERY c"the answer would lose information",
    500 NOT_FOUND c"the name was not found",
    600 NOT_READY c"the work has not finished",
    700 ILLEGAL_ADDRESS c"a kernel used an illegal address",
    701 LAUNCH_OUT_OF_RESOURCES c"the launch needs more than the device has",
    702 LAUNCH_TIMEOUT c"a kernel would never have finished",
    709 CONTEXT_IS_DESTROYED c"the context has been destroyed",
    710 ASSERT c"an assertion failed in a kernel",
    712 HOST_MEMORY_ALREADY_REGISTERED c"the memory is already registered",
    713 HOST_MEMORY_NOT_REGISTERED c"the memory is not registered",
    714 HARDWARE_STACK_ERROR c"a kernel overflowed or broke its stack",
    715 ILLEGAL_INSTRUCTION c"a kernel ran an illegal instruction",
    716 MISALIGNED_ADDRESS c"a kernel used a misaligned address",
    717 INVALID_ADDRESS_SPACE c"a kernel used an address in the wrong space",
    718 INVALID_PC c"a kernel jumped to an invalid address",
    719 LAUNCH_FAILED c"a kernel failed",
    720 COOPERATIVE_LAUNCH_TOO_LARGE c"the cooperative launch has more blocks than fit at once",
    800 NOT_PERMITTED c"the call is not permitted here",
    801 NOT_SUPPORTED c"the simulator does not support this",
    900 STREAM_CAPTURE_UNSUPPORTED c"the call is not permitted while a stream is being captured",
    901 STREAM_CAPTURE_INVALIDATED c"an earlier error has spoilt the capture",
    902 STREAM_CAPTURE_MERGE c"the call would merge two captures",
    903 STREAM_CAPTURE_UNMATCHED c"the capture did not begin in this stream",
    904 STREAM_CAPTURE_UNJOINED c"the capture has work that its first stream does not wait for",
    905 STREAM_CAPTURE_ISOLATION c"captured work would depend on work outside the capture",
    906 STREAM_CAPTURE_IMPLICIT c"the default stream would depend on a stream that is being captured",
    907 CAPTURED_EVENT c"the event was last recorded in a capture",
    908 STREAM_CAPTURE_WRONG_THREAD c"the capture began on another thread",
    910 GRAPH_EXEC_UPDATE_FAILURE c"the graph differs too much for an update",
    999 UNKNOWN c"an unknown error",
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    /// Empty where the code says it all.
    pub text: String,
    /// A check failed, or a kernel could not run. Other failures are answers that a program may expect.
    #[cfg_attr(
        not(libcuda),
        expect(
            dead_code,
            reason = "in a Rust program, the caller hears of all failures alike"
        )
    )]
    pub is_report: bool,
}

impl Failure {
    pub fn new(status: Status, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            is_report: false,
        }
    }

    pub fn internal() -> Self {
        Self::new(
            Status::UNKNOWN,
            "internal error in the simulator; please report it with the PTX",
        )
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::new(status, "")
    }
}
