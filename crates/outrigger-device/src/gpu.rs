//! What only a GPU's back end can define. The compiler has each of these in LLVM IR for each kind of GPU.

use crate::Region;
use crate::rpc::Client;

macro_rules! primitives {
    ($($(#[$doc:meta])* $safety:ident fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[cfg(outrigger_offload)]
        unsafe extern "C" {$(
            #[link_name = concat!("outrigger_gpu_", stringify!($name))]
            $(#[$doc])*
            pub $safety fn $name($($parameter: $type),*) $(-> $result)?;
        )*}
        /// Their symbols. Some linkers want a definition even of what nothing calls.
        pub const GPU_PRIMITIVES: &[&str] = &[$(concat!("outrigger_gpu_", stringify!($name))),*];
        $(primitives!(@absent $(#[$doc])* $safety $name($($type),*) $($result)?);)*
    };
    (@absent $(#[$doc:meta])* safe $name:ident($($type:ty),*) $($result:ty)?) => {
        #[cfg(not(outrigger_offload))]
        $(#[$doc])*
        pub fn $name($(_: $type),*) $(-> $result)? { unreachable!("only a GPU runs this") }
    };
    (@absent $(#[$doc:meta])* unsafe $name:ident($($type:ty),*) $($result:ty)?) => {
        #[cfg(not(outrigger_offload))]
        $(#[$doc])*
        pub unsafe fn $name($(_: $type),*) $(-> $result)? { unreachable!("only a GPU runs this") }
    };
}

primitives! {
    /// A number that differs between neighbouring threads, and stays the same for each.
    safe fn thread() -> u32;
    /// The width of a warp.
    safe fn lanes() -> u32;
    /// How many lanes move in lockstep, so that none of them may wait for another.
    safe fn turns() -> u32;
    /// The thread's place among those lanes.
    safe fn turn() -> u32;
    /// Lets those lanes meet again.
    safe fn end_turn();
    /// Sleeps briefly.
    safe fn pause();
    /// Ends the thread.
    #[cfg(feature = "system")]
    safe fn exit() -> !;
    /// An acquiring load that is in order with the host.
    unsafe fn load_mailbox(mailbox: *const u32) -> u32;
    /// A releasing store that is in order with the host.
    unsafe fn store_mailbox(mailbox: *mut u32, value: u32);
    /// The variable [`CLIENT`](crate::rpc::CLIENT).
    safe fn client() -> &'static Client;
    /// The variable [`HEAP`](crate::heap::HEAP).
    safe fn heap() -> &'static Region;
    /// The variable [`STAGING`](crate::system::calls::STAGING).
    #[cfg(feature = "system")]
    safe fn staging() -> &'static Region;
}
