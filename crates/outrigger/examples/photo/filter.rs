//! A bilateral filter: a blur that leaves out neighbours of a very different colour, and so keeps edges.

use glam::Vec3;

pub struct Bilateral {
    radius: usize,
    /// The weight of each distance along one axis, from `-radius` to `radius`.
    nearness: Vec<f32>,
    falloff: f32,
}

impl Bilateral {
    pub fn new(radius: usize, noise: f32) -> Self {
        let weight = |step: usize| (-2.0 * (step as f32 / radius as f32 - 1.0).powi(2)).exp();
        Bilateral {
            radius,
            nearness: (0..=2 * radius).map(weight).collect(),
            falloff: -0.5 / (noise * noise),
        }
    }

    pub fn at(&self, image: &[Vec3], [width, height]: [usize; 2], x: usize, y: usize) -> Vec3 {
        let centre = image[y * width + x];
        let (mut sum, mut total) = (Vec3::ZERO, 0.0);
        for j in 0..self.nearness.len() {
            let row = (y + j).saturating_sub(self.radius).min(height - 1);
            for i in 0..self.nearness.len() {
                let neighbour =
                    image[row * width + (x + i).saturating_sub(self.radius).min(width - 1)];
                let likeness = (self.falloff * neighbour.distance_squared(centre)).exp();
                let weight = self.nearness[j] * self.nearness[i] * likeness;
                sum += weight * neighbour;
                total += weight;
            }
        }
        sum / total
    }
}
