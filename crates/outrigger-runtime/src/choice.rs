//! Chooses the device of a chain that is not pinned: the processor, unless a GPU is faster and nothing else would differ.
//!
//! A chain's first call goes in steps that double. Each is measured, so the rest can move. No item runs twice.

use std::fmt::{self, Display};
use std::panic::Location;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::device::memory;
use crate::history::{Bus, Load, Verdict};
use crate::launch::MOST_STRIKES;
use crate::program::{self, Loop};
use crate::transfer::{self, Captures};
use crate::{Device, Fallback, Launch, Memory, lock, log, registry};

/// Fewer items cannot keep a GPU busy. It is also the smallest step.
const FEWEST_ITEMS: usize = 1 << 10;
/// The first step has this part of the items.
const FIRST_STEP: usize = 64;
/// No GPU is back sooner.
const SHORTEST_TIME: f64 = 50e-6;
/// A chain that is over sooner is not worth several steps.
const WORTH_STEPS: f64 = 1e-3;
/// About what it takes to load and open a driver.
const OPENING_TIME: f64 = 0.1;

/// The nanoseconds that the processor has spent on chains that a GPU could have run.
static SPENT: AtomicU64 = AtomicU64::new(0);
/// The best GPU, once it has been worth looking for.
static GPU: OnceLock<Option<(&Device, Bus)>> = OnceLock::new();

/// The items of a chain that have yet to run.
#[derive(Clone, Copy)]
pub struct Work {
    /// How many. It is not 0.
    pub items: usize,
    /// How many earlier steps have run.
    pub done: usize,
    /// Whether a step may take only some.
    pub is_divisible: bool,
}

/// Where the next items go.
pub struct Step {
    /// The device.
    pub device: &'static Device,
    /// What becomes of them if it cannot finish.
    pub fallback: Fallback,
    /// How many: all, or a power of two. After the first step, that is as many as have run.
    pub items: usize,
    work: Work,
    /// The loop that learns from it, and the time that its copies are taken to cost.
    measured: Option<(&'static Loop, f64)>,
}

impl Step {
    /// Runs it.
    pub fn time<R>(self, run: impl FnOnce() -> R) -> R {
        let Some((found, copies)) = self.measured else {
            return run();
        };
        let start = Instant::now();
        let (result, time) = (run(), start.elapsed());
        let mut history = lock(&found.history);
        history.is_complete |= self.items == self.work.items;
        if self.device.limits().memory.is_some() {
            history.ran_on_gpu([self.items, self.work.items], time.as_secs_f64(), copies);
        } else {
            history.ran_on_processor(self.items, time.as_secs_f64());
            SPENT.fetch_add(time.as_nanos() as u64, Relaxed);
        }
        result
    }
}

impl Work {
    fn all_on(self, device: &'static Device) -> Step {
        Step {
            device,
            fallback: Fallback::None,
            items: self.items,
            work: self,
            measured: None,
        }
    }

    /// The items of a step that is there to be measured.
    fn sample(self) -> usize {
        let first = (self.items / FIRST_STEP).next_power_of_two();
        match (self.is_divisible, self.done) {
            (true, 0) if self.items >= 4 * FEWEST_ITEMS => first.max(FEWEST_ITEMS),
            (true, done) if done != 0 => done.min(self.items),
            _ => self.items,
        }
    }
}

/// The choice, if it needs no look at the chain.
pub fn at_a_glance(site: &Location, work: Work) -> Option<Step> {
    let why = hopeless(work).filter(|_| !memory::is_any_alive())?;
    Some(told(site, work.all_on(registry::processor()), why))
}

fn hopeless(work: Work) -> Option<&'static str> {
    if !program::has_gpu_code() {
        Some("the program has no code for a GPU")
    } else if matches!(GPU.get(), Some(None)) {
        Some("there is no GPU")
    } else {
        (work.items < FEWEST_ITEMS).then_some("so few cannot keep a GPU busy")
    }
}

/// # Safety
///
/// The job must be of the type that the key stands for.
pub unsafe fn choose(launch: &Launch, work: Work) -> Step {
    let processor = work.all_on(registry::processor());
    let Ok(found) = program::find(launch.key) else {
        return processor;
    };
    let can_use = |device| {
        // SAFETY: the caller vouches for the job.
        !memory::is_any_alive() || unsafe { transfer::is_at_hand(device, found, launch.job) }
    };
    if !can_use(processor.device)
        && let Some(owner) = registry::listed().find(|&device| can_use(device))
    {
        return told(
            launch.site,
            work.all_on(owner),
            "it uses that device's buffers",
        );
    }
    if let Some(why) = hopeless(work).or_else(|| risk(found)) {
        return told(launch.site, processor, why);
    }

    let (own, is_complete) = {
        let history = lock(&found.history);
        (history.processor_time(work.items), history.is_complete)
    };
    let is_known = own.is_some_and(|own| is_complete || own < WORTH_STEPS);
    let stay = Step {
        items: if is_known { work.items } else { work.sample() },
        measured: Some((found, 0.0)),
        ..processor
    };
    let Some(own) = own else {
        return told(launch.site, stay, "its speed is not known yet");
    };
    let spent = SPENT.load(Relaxed) as f64 * 1e-9;
    if own < SHORTEST_TIME || (GPU.get().is_none() && spent + own < OPENING_TIME) {
        return told(
            launch.site,
            stay,
            format_args!("it takes only {}", Time(own)),
        );
    }
    let Some((gpu, bus)) = *GPU.get_or_init(open_gpu) else {
        return told(launch.site, work.all_on(stay.device), "there is no GPU");
    };
    // SAFETY: as above.
    let load = unsafe { load(found, gpu, launch, work.items) };
    let load = match misfit(found, gpu).map_or(load, Err) {
        Ok(load) if can_use(gpu) => load,
        Ok(_) => return told(launch.site, stay, "it uses that device's buffers"),
        Err(why) => return told(launch.site, work.all_on(stay.device), why),
    };

    let copies = bus.time(load.bytes) + load.walk_time;
    let verdict = lock(&found.history).judge(work.items, copies);
    let leave = |items: usize| Step {
        device: gpu,
        fallback: Fallback::Processor,
        items,
        work,
        measured: Some((found, copies * (items as f64 / work.items as f64))),
    };
    let (step, what, time) = match verdict {
        Verdict::BusIsSlower(time) => (stay, "its copies alone would take", time),
        Verdict::GpuIsSlower(time) => (stay, "it would take", time),
        Verdict::GpuIsFaster(time) => (leave(work.items), "it should take", time),
        Verdict::Trial => (
            leave(work.sample()),
            "it is worth a trial, since its copies take",
            copies,
        ),
    };
    let (name, bytes) = (gpu.name(), load.bytes);
    let why = format_args!(
        "on {name} {what} {} ({bytes} bytes), against {} on the processor",
        Time(time),
        Time(own)
    );
    told(launch.site, step, why)
}

/// Why a chain could fail on a GPU where it is too late to move, or be told from one on the processor.
fn risk(found: &Loop) -> Option<&'static str> {
    let Some(kernel) = found.kernel() else {
        return Some("it has no kernel");
    };
    if kernel.allocates || kernel.unbounded_stack {
        Some("it could exhaust a GPU's heap or stack")
    } else if kernel.prints || found.routes.has_atomics {
        Some("other threads could tell, by its printing, its atomics or its locks")
    } else if kernel.has_own_math && (kernel.faults.has_obstacles() || kernel.has_chains) {
        Some("the host's math functions could give other bits")
    } else if found.strikes.load(Relaxed) >= MOST_STRIKES
        || (kernel.faults.has_obstacles() && program::is_strict())
    {
        Some("a GPU may be unable to finish it")
    } else {
        None
    }
}

/// Why it should not run on this one.
fn misfit(found: &Loop, gpu: &Device) -> Option<&'static str> {
    match found.code(gpu.target()?) {
        Err(_) => Some("it has no kernel for the GPU"),
        Ok((kernel, _)) => (kernel.has_floats && !gpu.limits().exact_rounding)
            .then_some("the GPU could round its floats in another way"),
    }
}

/// # Safety
///
/// As for [`choose`].
unsafe fn load(
    found: &Loop,
    gpu: &Device,
    launch: &Launch,
    items: usize,
) -> Result<Load, &'static str> {
    if let Some(load) = lock(&found.history).load_for(items) {
        return Ok(load);
    }
    let (start, kernel) = (Instant::now(), found.kernel().ok_or("it has no kernel")?);
    // SAFETY: the caller vouches for the job.
    let captures = unsafe { Captures::gather(gpu, found, &kernel.parameters, launch.job) };
    let load = Load {
        items,
        bytes: captures
            .map_err(|_| "the GPU cannot be given its captures")?
            .traffic(),
        walk_time: start.elapsed().as_secs_f64(),
        age: 0.0,
    };
    lock(&found.history).load = Some(load);
    Ok(load)
}

fn open_gpu() -> Option<(&'static Device, Bus)> {
    const BYTES: usize = 1 << 20;
    /// What a launch takes beyond its copies.
    const LAUNCH_TIME: f64 = 20e-6;
    let gpu = Some(registry::best()).filter(|device| device.limits().memory.is_some())?;
    let (memory, mut bytes) = (Memory::new::<u8>(gpu, BYTES).ok()?, vec![1u8; BYTES]);
    let site = Location::caller();
    let mut there_and_back = |count: usize| {
        let start = Instant::now();
        // SAFETY: both have room for so many.
        unsafe {
            memory
                .write(site, memory.address(), bytes.as_ptr(), count)
                .ok()?;
            memory
                .read(site, memory.address(), bytes.as_mut_ptr(), count)
                .ok()?;
        }
        Some(start.elapsed().as_secs_f64())
    };
    let mut best = |count| Some(there_and_back(count)?.min(there_and_back(count)?));
    let (short, long) = (best(8)?, best(BYTES)?);
    let bus = Bus {
        latency: short + LAUNCH_TIME,
        time_per_byte: (long - short).max(0.0) / (2 * BYTES) as f64,
    };
    Some((gpu, bus))
}

fn told(site: &Location, step: Step, why: impl Display) -> Step {
    log::tell_of_choice(site, step.items, step.device.name(), why);
    step
}

/// In seconds.
struct Time(f64);

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = Duration::try_from_secs_f64(self.0).unwrap_or(Duration::MAX);
        write!(f, "{time:.1?}")
    }
}
