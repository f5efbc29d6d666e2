//! `OUTRIGGER_LOG`: one line on standard error for each launch, each copy and each wait of a batch.

use std::fmt::{self, Display};
use std::io::Write;
use std::panic::Location;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static ENABLED: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("OUTRIGGER_LOG").is_some_and(|value| !value.is_empty() && value != "0")
});

pub fn is_enabled() -> bool {
    *ENABLED
}

/// In one piece, so that the lines of several threads do not mix.
fn write(text: fmt::Arguments) {
    // A closed stream is no reason to fail a loop.
    let _ = std::io::stderr().write_all(format!("outrigger: {text}\n").as_bytes());
}

/// Says that a loop leaves its GPU. What the build has not warned of is news, and is said even if the log is off.
pub fn tell_of_move(why: &crate::Error, to: &str, is_news: bool) {
    if *ENABLED || is_news {
        write(format_args!("moving a loop to `{to}`: {why}"));
    }
}

/// Says where some items of a chain go.
pub fn tell_of_choice(site: &Location, items: usize, device: &str, why: impl Display) {
    if *ENABLED {
        write(format_args!(
            "{site} sends {items} items to {device}: {why}"
        ));
    }
}

#[derive(Clone, Copy)]
pub enum Way {
    In,
    Out,
}

/// Of a copy that is no part of a launch.
pub fn tell_of_copy(
    site: impl Display,
    device: &str,
    way: Way,
    bytes: usize,
    mut since: Stopwatch,
) {
    if *ENABLED {
        let way = match way {
            Way::In => "to",
            Way::Out => "from",
        };
        let time = since.lap();
        write(format_args!(
            "{site} copies {bytes} bytes {way} {device} in {time:.1?}"
        ));
    }
}

pub fn tell_of_wait(site: &Location, device: &str, loops: usize, mut since: Stopwatch) {
    if *ENABLED {
        let time = since.lap();
        write(format_args!(
            "{site} waits {time:.1?} for {loops} queued loops of {device}"
        ));
    }
}

/// Times the phases of a launch, if the log is on.
pub struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start() -> Self {
        Stopwatch(ENABLED.then(Instant::now))
    }

    /// The time since the start or the last lap.
    pub fn lap(&mut self) -> Duration {
        self.0.as_mut().map_or(Duration::ZERO, |last| {
            let before = std::mem::replace(last, Instant::now());
            *last - before
        })
    }
}

/// What one launch did.
#[derive(Default)]
pub struct Entry {
    pub items: u64,
    /// Those that ran with no bounds check that could be proved.
    pub unchecked_items: u64,
    pub bytes_in: usize,
    pub bytes_out: usize,
    pub copy_in: Duration,
    pub run: Duration,
    /// Whether that was only the time to start it.
    pub is_queued: bool,
    pub copy_out: Duration,
    pub remark: Option<String>,
}

impl Entry {
    pub fn write(&self, site: &Location, device: &str) {
        if *ENABLED {
            let Entry {
                items,
                unchecked_items,
                bytes_in,
                bytes_out,
                copy_in,
                run,
                is_queued,
                copy_out,
                remark,
            } = self;
            let remark = remark
                .as_ref()
                .map_or(String::new(), |text| format!("; {text}"));
            let verb = if *is_queued { "queued in" } else { "ran" };
            write(format_args!(
                "{site} on {device}: {items} items ({unchecked_items} proved in bounds), \
                 {bytes_in} bytes in {copy_in:.1?}, {verb} {run:.1?}, {bytes_out} bytes out {copy_out:.1?}{remark}"
            ));
        }
    }
}
