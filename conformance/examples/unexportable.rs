//! Exports that `--export` refuses. Each comment is what the error must say.

use std::sync::atomic::{AtomicU32, Ordering};

use outrigger::{Thread, export};

static COUNT: AtomicU32 = AtomicU32::new(0);

// `unique` takes `out`, which holds a `&mut [f32]`
export! { fn unique(_thread: Thread, out: &mut [f32]) { out[0] = 1.0; } }

// `callback` takes `pair`, which holds a `fn()`
export! { fn callback(_thread: Thread, pair: (u8, fn())) { pair.1(); } }

// `large` takes 4104 bytes of parameters
export! { fn large(_thread: Thread, _flag: bool, _table: [u64; 512]) {} }

// `counter` uses the writable static `unexportable::COUNT`
export! { fn counter(_thread: Thread) { COUNT.fetch_add(1, Ordering::Relaxed); } }

// `process` calls `std::process::id`
export! { fn process(_thread: Thread, id: &AtomicU32) { id.store(std::process::id(), Ordering::Relaxed); } }

// `double` has a name that C or PTX does not allow
export! { fn double(_thread: Thread) {} }

// `twice` has the name of the one at
export! { fn twice(_thread: Thread) {} }

fn main() {
    export! { fn twice(_thread: Thread) {} }
}
