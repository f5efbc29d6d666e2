//! Tells a process from the one that it was forked from, whose memory it has but none of whose threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many forks lie between the first use of Outrigger and this process.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A process or one of its ancestors. The default is the current one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(usize);

impl Process {
    /// The one that used Outrigger first.
    pub const FIRST: Process = Process(0);

    pub fn current() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn count() {
                FORKS.fetch_add(1, Relaxed);
            }
            static WATCH: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler only changes an atomic, which a child may do.
            WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
        }
        Process(FORKS.load(Relaxed))
    }

    pub fn is_current(self) -> bool {
        self == Self::current()
    }
}

impl Default for Process {
    fn default() -> Self {
        Self::current()
    }
}
