//! Follows one path of light backwards from the camera.

use glam::Vec3;
use rand::Rng;

use crate::bvh::Bvh;

const MOST_BOUNCES: usize = 6;

#[derive(Clone, Copy)]
pub struct Ray {
    pub origin: Vec3,
    pub direction: Vec3,
}

#[derive(Clone, Copy)]
pub enum Material {
    Matte(Vec3),
    Metal { tint: Vec3, roughness: f32 },
}

/// The light that arrives along a ray. All of it comes from the sky.
pub fn trace(scene: &Bvh, mut ray: Ray, rng: &mut impl Rng) -> Vec3 {
    let mut filter = Vec3::ONE;
    for _ in 0..MOST_BOUNCES {
        let Some((triangle, distance)) = scene.hit(ray) else {
            return filter * sky(ray.direction);
        };
        let normal = triangle.normal() * -triangle.normal().dot(ray.direction).signum();
        let (colour, direction) = match triangle.material {
            Material::Matte(colour) => (colour, normal + random_direction(rng)),
            Material::Metal { tint, roughness } => (
                tint,
                ray.direction.reflect(normal) + roughness * random_direction(rng),
            ),
        };
        filter *= colour;
        ray = Ray {
            origin: ray.origin + distance * ray.direction,
            direction: direction.normalize_or(normal),
        };
    }
    Vec3::ZERO
}

fn sky(direction: Vec3) -> Vec3 {
    let glow = (direction.dot(Vec3::new(-0.6, 0.7, 0.39)) - 0.8).max(0.0);
    Vec3::splat(0.7).lerp(Vec3::new(0.25, 0.4, 0.7), direction.y.abs())
        + glow * Vec3::new(24.0, 21.0, 16.0)
}

/// It uses no sine, so every device with exact rounding draws the same picture.
fn random_direction(rng: &mut impl Rng) -> Vec3 {
    loop {
        let point = 2.0 * Vec3::from_array(rng.random()) - 1.0;
        if point.length_squared() <= 1.0 {
            return point.normalize_or(Vec3::Y);
        }
    }
}
