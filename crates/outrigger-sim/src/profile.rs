//! What `outrigger sim --profile` counts. Each process adds records to one file, which the command reads at the end.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use crate::lock;

/// Names that file. Without it nothing is counted.
pub const VARIABLE: &str = "OUTRIGGER_SIM_PROFILE";

/// A process adds its counts at each wait, in case it never exits in order. Past this many bytes, only when it exits.
const EAGER_BYTES: usize = 16 << 20;

macro_rules! counters {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $key:literal $meaning:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub enum $name {
            $(#[doc = $meaning] $variant,)*
        }

        impl $name {
            /// The name of each in JSON, in order.
            pub const KEYS: &[&str] = &[$($key),*];
        }
    };
}

counters!(
    /// What is counted for the whole run.
    Tally {
        Launches "launches" "Kernels that have run.",
        GraphLaunches "graph_launches" "Launches of graphs.",
        Waits "waits" "Calls that do nothing but wait.",
        ImplicitWaits "implicit_waits" "Copies, memsets and frees that wait.",
        Allocations "allocations" "By the host or by a graph.",
        BytesAllocated "bytes_allocated" "In those.",
        Copies "copies" "That have run.",
        BytesToDevice "bytes_to_device" "Copied from the host.",
        BytesToHost "bytes_to_host" "Copied from the device.",
        BytesWithinDevice "bytes_within_device" "Copied there.",
        BytesWithinHost "bytes_within_host" "Copied there.",
    }
);

counters!(
    /// What is counted for each line of each kernel. A request is one access by one warp.
    Count {
        Instructions "warp_instructions" "PTX instructions that a warp has run.",
        Lanes "active_lanes" "The lanes in those, with any whose predicate was false.",
        LoadRequests "global_load_requests" "Loads from global memory.",
        LoadSectors "global_load_sectors" "The aligned pieces of 32 bytes that each touched.",
        StoreRequests "global_store_requests" "Stores to global memory.",
        StoreSectors "global_store_sectors" "The pieces that each touched.",
        SharedRequests "shared_requests" "Accesses to shared memory.",
        BankConflicts "bank_conflicts" "The further passes that those needed.",
        Atomics "atomics" "Atomic updates, one for each lane.",
        Collisions "atomic_collisions" "Those at an address that an earlier lane of the request had.",
    }
);

/// By [`Count`].
pub type Counts = [u64; Count::KEYS.len()];

/// A line of source. Without line information the file is empty, and the line is one of the PTX.
pub type Place = (String, u64);

/// What has been counted.
#[derive(Default)]
pub struct Profile {
    /// By [`Tally`].
    pub tallies: [u64; Tally::KEYS.len()],
    /// By their symbols.
    pub kernels: BTreeMap<String, KernelProfile>,
}

/// What has been counted for one kernel.
#[derive(Default)]
pub struct KernelProfile {
    /// How often it has run.
    pub launches: u64,
    /// Those that have run.
    pub lines: BTreeMap<Place, Counts>,
}

/// Adds one list of counts to another.
pub fn accumulate(sums: &mut [u64], counts: &[u64]) {
    sums.iter_mut()
        .zip(counts)
        .for_each(|(sum, count)| *sum = sum.saturating_add(*count));
}

impl Profile {
    /// Each record is a kernel, a file and some numbers, each of the three followed by a NUL. With no kernel the
    /// numbers are the tallies. Otherwise they are its launches, or a line and its counts.
    fn encode(&self) -> String {
        let record = |kernel: &str, file: &str, numbers: &[u64]| {
            format!(
                "{kernel}\0{file}\0{}\0",
                Vec::from_iter(numbers.iter().map(u64::to_string)).join(" ")
            )
        };
        let mut text = record("", "", &self.tallies);
        for (name, kernel) in &self.kernels {
            text += &record(name, "", &[kernel.launches]);
            for ((file, line), counts) in &kernel.lines {
                text += &record(name, file, &[&[*line], &counts[..]].concat());
            }
        }
        text
    }

    /// The sum of a file's records. One that was cut short is left out.
    pub fn decode(text: &str) -> Self {
        let (mut profile, fields) = (Self::default(), Vec::from_iter(text.split('\0')));
        for [name, file, numbers] in fields[..fields.len() - 1].as_chunks().0 {
            let numbers =
                Vec::from_iter(numbers.split(' ').filter_map(|number| number.parse().ok()));
            if name.is_empty() {
                accumulate(&mut profile.tallies, &numbers);
                continue;
            }
            let kernel = profile.kernels.entry(name.to_string()).or_default();
            match numbers[..] {
                [launches] => kernel.launches += launches,
                [line, ref counts @ ..] => accumulate(
                    kernel.lines.entry((file.to_string(), line)).or_default(),
                    counts,
                ),
                [] => {}
            }
        }
        profile
    }
}

struct Recorder {
    path: OsString,
    /// What has not been written yet.
    pending: Option<Profile>,
    written: usize,
}

static RECORDER: LazyLock<Option<Mutex<Recorder>>> = LazyLock::new(|| {
    let path = std::env::var_os(VARIABLE)?;
    Some(Mutex::new(Recorder {
        path,
        pending: None,
        written: 0,
    }))
});

pub(crate) fn is_on() -> bool {
    RECORDER.is_some()
}

fn change(change: impl FnOnce(&mut Profile)) {
    if let Some(recorder) = &*RECORDER {
        change(lock(recorder).pending.get_or_insert_default());
    }
}

pub(crate) fn add(tally: Tally, amount: u64) {
    change(|profile| accumulate(&mut profile.tallies[tally as usize..], &[amount]));
}

pub(crate) fn add_launch(kernel: &str, lines: impl Iterator<Item = (Place, Counts)>) {
    add(Tally::Launches, 1);
    change(|profile| {
        let kernel = profile.kernels.entry(kernel.into()).or_default();
        kernel.launches += 1;
        lines.for_each(|(place, counts)| {
            accumulate(kernel.lines.entry(place).or_default(), &counts)
        });
    });
}

fn write(most: usize) {
    let Some(mut recorder) = RECORDER
        .as_ref()
        .map(lock)
        .filter(|recorder| recorder.written < most)
    else {
        return;
    };
    let Some(text) = recorder.pending.take().map(|profile| profile.encode()) else {
        return;
    };
    recorder.written += text.len();
    let file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(&recorder.path);
    if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
        let _ = writeln!(
            std::io::stderr(),
            "outrigger sim: the profile is incomplete: {error}"
        );
    }
}

pub(crate) fn flush() {
    // Inside a Rust program nothing runs at the exit.
    write(if cfg!(libcuda) {
        EAGER_BYTES
    } else {
        usize::MAX
    });
}

#[cfg(libcuda)]
pub(crate) fn flush_all() {
    write(usize::MAX);
}
