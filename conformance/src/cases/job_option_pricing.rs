//! Checks Monte Carlo pricing of an Asian call with `rand` and `rand_pcg`: draws exactly, payoffs to 5e-3.

use std::f32::consts::PI;
use std::hint::black_box;

use outrigger::Device;
use rand::{Rng, SeedableRng};
use rand_pcg::{Pcg32, Pcg64};

use crate::support::{Outcome, both, close, exact};

struct Contract {
    spot: f32,
    strike: f32,
    rate: f32,
    volatility: f32,
    months: u32,
}

impl Contract {
    fn payoff(&self, rng: &mut impl Rng) -> f32 {
        let dt = 1.0f32 / 12.0;
        let drift = (self.rate - 0.5 * self.volatility.powi(2)) * dt;
        let (mut price, mut total) = (self.spot, 0.0);
        for _ in 0..self.months {
            let radius = (-2.0 * (1.0 - rng.random::<f32>()).ln()).max(0.0).sqrt();
            let normal = radius * rng.random_range(-PI..PI).cos();
            price *= (drift + self.volatility * dt.sqrt() * normal).exp();
            total += price;
        }
        (total / self.months as f32 - self.strike).max(0.0)
            * (-self.rate * dt * self.months as f32).exp()
    }
}

pub fn check(dev: &Device) -> Outcome {
    let (seed, paths) = black_box((2718u64, 400));

    exact(dev, "draws", 100, (0, 0), |i, out| {
        let mut rng = Pcg64::seed_from_u64(seed + i as u64);
        rng.advance(i as u128);
        *out = (rng.random::<u64>(), rng.random_range(1..=6 + i as u32));
    })?;

    let contract = black_box(Contract {
        spot: 1.0,
        strike: 0.9,
        rate: 0.03,
        volatility: 0.25,
        months: 12,
    });
    let path = |i: usize| contract.payoff(&mut Pcg32::new(seed, i as u64));
    let (got, want) = both(dev, paths, f32::NAN, |i, out| *out = path(i))?;
    close("payoff", &got, &want, 5e-3)?;

    let total = dev.reduce(0..paths, 0.0, path, |a, b| a + b)?;
    close("total", &[total], &[want.iter().sum()], 2e-3)?;
    Ok(())
}
