//! The registers of one frame, for all lanes.

use crate::check::undefined;
use crate::memory::Datum;
use crate::program::Program;
use crate::program::op::{Compute, Input, Lanes, Pc, Register, WARP, has_vectors, lanes};

const LANE_BITS: Lanes = {
    let (mut bits, mut lane) = ([0; WARP], 0);
    while lane < WARP {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
unsafe fn blend(target: &mut Lanes, values: &Lanes, mask: u32) {
    if mask == u32::MAX {
        return *target = *values;
    }
    for lane in 0..WARP {
        let chosen = u64::from(LANE_BITS[lane] & u64::from(mask) != 0).wrapping_neg();
        target[lane] ^= (target[lane] ^ values[lane]) & chosen;
    }
}

/// The lanes in which a predicate holds.
#[inline]
pub fn truths(values: &Lanes) -> u32 {
    let bits = values
        .iter()
        .zip(LANE_BITS)
        .map(|(value, bit)| (value & 1).wrapping_neg() & bit);
    bits.fold(0, |mask, bit| mask | bit) as u32
}

/// Which lanes of a register have uninitialised bits. Few ever do, so only those have their bits recorded.
#[derive(Clone, Copy, Default)]
pub struct Taint {
    pub lanes: u32,
    spoiled: u32,
    /// The op that last brought such bits in.
    pub origin: Pc,
}

#[derive(Default)]
pub struct Registers {
    values: Vec<Lanes>,
    taints: Vec<Taint>,
    undefined: Vec<Lanes>,
}

impl Registers {
    /// Old values stay, as on a card. They count as initialised, since compilers move unset registers freely.
    pub fn reset(&mut self, count: u32) {
        if self.values.len() < count as usize {
            self.values = vec![[0; WARP]; count as usize];
        }
        self.taints.clear();
        self.taints.resize(count as usize, Taint::default());
    }

    #[inline]
    pub fn values(&self, register: Register) -> &Lanes {
        &self.values[register as usize]
    }

    #[inline]
    pub fn read<'a>(&'a self, program: &'a Program, source: Input) -> &'a Lanes {
        match source {
            Input::Register(register) => self.values(register),
            Input::Constant(index) => &program.constants[index as usize],
        }
    }

    #[inline]
    pub fn taint(&self, source: Input) -> Taint {
        match source {
            Input::Register(register) => self.taints[register as usize],
            Input::Constant(_) => Taint::default(),
        }
    }

    /// Where the first of `sources` with uninitialised bits in `mask` got them.
    pub fn origin(&self, sources: impl IntoIterator<Item = Input>, mask: u32) -> Option<Pc> {
        sources
            .into_iter()
            .map(|source| self.taint(source))
            .find(|taint| taint.lanes & mask != 0)
            .map(|taint| taint.origin)
    }

    #[inline]
    pub fn get(&self, program: &Program, source: Input, lane: usize) -> Datum {
        let (value, taint) = (self.read(program, source)[lane], self.taint(source));
        match source {
            Input::Register(register) if taint.lanes >> lane & 1 == 1 => Datum {
                value,
                undefined: self.undefined[register as usize][lane],
                spoiled: taint.spoiled >> lane & 1 == 1,
            },
            _ => Datum::defined(value),
        }
    }

    #[inline]
    pub fn set(&mut self, register: Register, lane: usize, datum: Datum, origin: Pc) {
        let index = register as usize;
        self.values[index][lane] = datum.value;
        let taint = &mut self.taints[index];
        if datum.undefined == 0 {
            taint.lanes &= !(1 << lane);
            return;
        }
        let spoiled = taint.spoiled & !(1 << lane) | u32::from(datum.spoiled) << lane;
        *taint = Taint {
            lanes: taint.lanes | 1 << lane,
            spoiled,
            origin,
        };
        if self.undefined.len() <= index {
            self.undefined.resize(index + 1, [0; WARP]);
        }
        self.undefined[index][lane] = datum.undefined;
    }

    /// A register whose lanes in `mask` are about to get initialised values.
    #[inline]
    pub fn overwrite(&mut self, register: Register, mask: u32) -> &mut Lanes {
        self.taints[register as usize].lanes &= !mask;
        &mut self.values[register as usize]
    }

    /// Writes initialised values to the lanes in `mask`.
    #[inline(always)]
    pub fn fill(&mut self, register: Register, mask: u32, values: &Lanes) {
        let target = self.overwrite(register, mask);
        if has_vectors() {
            // SAFETY: that is all it needs.
            unsafe { blend(target, values, mask) }
        } else {
            lanes(mask).for_each(|lane| target[lane] = values[lane]);
        }
    }

    #[inline]
    pub fn compute(
        &mut self,
        program: &Program,
        compute: &Compute,
        mut mask: u32,
        scratch: &mut Lanes,
    ) {
        let [a, b, c] = compute.sources;
        let tainted = (self.taint(a).lanes | self.taint(b).lanes | self.taint(c).lanes) & mask;
        if tainted != 0 {
            self.compute_tainted(program, compute, tainted);
            mask &= !tainted;
        }
        let (a, b, c) = (
            self.read(program, a),
            self.read(program, b),
            self.read(program, c),
        );
        match compute.formula.all {
            // SAFETY: the processor has the vectors.
            Some(all) if !mask.is_power_of_two() && has_vectors() => unsafe {
                all(scratch, a, b, c, compute.mode)
            },
            _ => lanes(mask).for_each(|lane| {
                scratch[lane] = (compute.formula.one)(a[lane], b[lane], c[lane], compute.mode)
            }),
        }
        self.fill(compute.result, mask, scratch);
    }

    #[cold]
    fn compute_tainted(&mut self, program: &Program, compute: &Compute, mask: u32) {
        let origin = self.origin(compute.sources, mask).unwrap_or_default();
        for lane in lanes(mask) {
            let operands = compute
                .sources
                .map(|source| self.get(program, source, lane));
            let result = undefined::apply(
                compute.formula.one,
                compute.mode,
                compute.flow,
                operands,
                compute.widths,
            );
            self.set(compute.result, lane, result, origin);
        }
    }
}
