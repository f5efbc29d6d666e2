//! What a chain has taken on the processor and on a GPU, and what that predicts. Times are in seconds.

/// A GPU's first run also loads the kernel, so it takes so many to know its speed.
const TRIALS: u32 = 2;
/// A GPU that has lost is tried again with so many times the items, which may fill it better.
const GROWTH: f64 = 8.0;

/// What it costs to reach a GPU.
#[derive(Clone, Copy)]
pub struct Bus {
    /// Of a launch that does nothing.
    pub latency: f64,
    pub time_per_byte: f64,
}

impl Bus {
    pub fn time(self, bytes: usize) -> f64 {
        self.latency + self.time_per_byte * bytes as f64
    }
}

#[derive(Default)]
pub struct History {
    /// The time of an item in the last run there.
    on_processor: Option<f64>,
    /// Likewise, without the copies.
    on_gpu: f64,
    gpu_runs: u32,
    most_on_gpu: usize,
    /// Whether a call has come to its last item. Until then, the items so far may not be typical.
    pub is_complete: bool,
    pub load: Option<Load>,
}

/// The bytes that a launch would copy. It takes a walk through the captures to find them.
#[derive(Clone, Copy)]
pub struct Load {
    pub items: usize,
    pub bytes: usize,
    pub walk_time: f64,
    /// How long the chain has run since.
    pub age: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The copies alone would take so long, and longer than the processor does.
    BusIsSlower(f64),
    /// The GPU may win, and its speed is not known.
    Trial,
    GpuIsSlower(f64),
    GpuIsFaster(f64),
}

impl History {
    pub fn processor_time(&self, items: usize) -> Option<f64> {
        Some(self.on_processor? * items as f64)
    }

    /// `copies` is the time that they would take.
    pub fn judge(&self, items: usize, copies: f64) -> Verdict {
        let (own, gpu) = (
            self.processor_time(items),
            copies + self.on_gpu * items as f64,
        );
        let own = own.unwrap_or(0.0);
        if copies >= own {
            Verdict::BusIsSlower(copies)
        } else if self.gpu_runs != 0 && gpu < own {
            Verdict::GpuIsFaster(gpu)
        } else if self.gpu_runs < TRIALS || items as f64 > GROWTH * self.most_on_gpu as f64 {
            Verdict::Trial
        } else {
            Verdict::GpuIsSlower(gpu)
        }
    }

    /// The last one, while it is about as many items and a new walk is not yet a small part of the time.
    pub fn load_for(&self, items: usize) -> Option<Load> {
        let fits = |load: &Load| (load.items / 2..=load.items.saturating_mul(2)).contains(&items);
        (self.load).filter(|load| fits(load) && load.age < 32.0 * load.walk_time)
    }

    pub fn ran_on_processor(&mut self, items: usize, time: f64) {
        self.on_processor = Some(time / items as f64);
        self.load.iter_mut().for_each(|load| load.age += time);
    }

    /// `offered` is how many items the chain had left, of which a trial takes only some.
    pub fn ran_on_gpu(&mut self, [items, offered]: [usize; 2], time: f64, copies: f64) {
        self.on_gpu = (time - copies).max(0.0) / items as f64;
        self.gpu_runs = self.gpu_runs.saturating_add(1);
        self.most_on_gpu = self.most_on_gpu.max(offered);
        self.load.iter_mut().for_each(|load| load.age += time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: usize = 1 << 20;

    /// Where the calls of a chain go, whose items take so many nanoseconds on the processor and on the GPU.
    fn calls(gigabytes_per_second: f64, [own, gpu]: [f64; 2]) -> String {
        let bus = Bus {
            latency: 20e-6,
            time_per_byte: 1e-9 / gigabytes_per_second,
        };
        let (mut history, copies) = (History::default(), bus.time(12 * ITEMS));
        let call = |_| match history.judge(ITEMS, copies) {
            Verdict::Trial | Verdict::GpuIsFaster(_) => {
                let loading = if history.gpu_runs == 0 { 1.0 } else { 0.0 };
                let time = loading + copies + gpu * 1e-9 * ITEMS as f64;
                history.ran_on_gpu([ITEMS; 2], time, copies);
                'g'
            }
            _ => {
                history.ran_on_processor(ITEMS, own * 1e-9 * ITEMS as f64);
                'c'
            }
        };
        (0..6).map(call).collect()
    }

    #[test]
    fn a_chain_goes_where_it_is_faster_with_its_copies() {
        assert_eq!(calls(12.0, [0.3, 0.01]), "cccccc");
        assert_eq!(calls(450.0, [0.3, 0.01]), "cggggg");
        assert_eq!(calls(12.0, [50.0, 1.0]), "cggggg");
        assert_eq!(calls(12.0, [50.0, 80.0]), "cggccc");
    }

    #[test]
    fn a_gpu_that_has_lost_is_tried_again_with_many_more_items() {
        let mut history = History::default();
        history.ran_on_processor(1000, 1.0);
        (0..TRIALS).for_each(|_| history.ran_on_gpu([1000; 2], 2.0, 0.0));
        assert_eq!(history.judge(2000, 0.0), Verdict::GpuIsSlower(4.0));
        assert_eq!(history.judge(9000, 0.0), Verdict::Trial);
    }
}
