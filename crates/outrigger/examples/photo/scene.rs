//! A path tracer with too few samples, whose pictures are therefore noisy.

use std::f32::consts::TAU;

use glam::{Vec3, vec3};

const SAMPLES: u32 = 4;
const BOUNCES: u32 = 4;

pub struct Scene {
    spheres: Vec<Sphere>,
    size: [f32; 2],
}

struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Material,
}

#[derive(Clone, Copy)]
enum Material {
    Matte(Vec3),
    Metal { colour: Vec3, roughness: f32 },
}

impl Scene {
    pub fn new(width: u32, height: u32) -> Self {
        let ball = |x, z, radius, material| Sphere {
            centre: vec3(x, radius, z),
            radius,
            material,
        };
        let metal = |colour, roughness| Material::Metal { colour, roughness };
        let spheres = vec![
            ball(0.0, 0.0, -100.0, Material::Matte(vec3(0.6, 0.6, 0.55))),
            ball(0.0, 0.6, 1.0, metal(vec3(0.9, 0.9, 0.9), 0.02)),
            ball(-2.1, 0.2, 0.9, Material::Matte(vec3(0.8, 0.25, 0.15))),
            ball(2.0, 0.0, 0.8, metal(vec3(0.9, 0.7, 0.3), 0.25)),
            ball(-0.9, -1.4, 0.35, Material::Matte(vec3(0.15, 0.4, 0.8))),
            ball(0.8, -1.6, 0.3, Material::Matte(vec3(0.3, 0.7, 0.3))),
        ];
        Scene {
            spheres,
            size: [width as f32, height as f32],
        }
    }

    /// A pixel's colour, from 0 to 255.
    pub fn pixel(&self, x: usize, y: usize) -> Vec3 {
        let (mut random, [width, height]) = (Random((y << 16 | x) as u32), self.size);
        let mut light = Vec3::ZERO;
        for _ in 0..SAMPLES {
            let across = (x as f32 + random.next() - 0.5 * width) / height;
            let up = 0.38 - (y as f32 + random.next()) / height;
            light += self.trace(
                vec3(0.0, 1.5, -5.5),
                vec3(across, up, 1.2).normalize(),
                &mut random,
            );
        }
        (light / SAMPLES as f32).min(Vec3::ONE).map(f32::sqrt) * 255.0
    }

    fn trace(&self, mut origin: Vec3, mut direction: Vec3, random: &mut Random) -> Vec3 {
        let mut tint = Vec3::ONE;
        for _ in 0..BOUNCES {
            let Some((distance, sphere)) = self.hit(origin, direction) else {
                return tint * Vec3::ONE.lerp(vec3(0.4, 0.6, 1.0), direction.y.abs().sqrt());
            };
            origin += distance * direction;
            let normal = (origin - sphere.centre).normalize();
            let (colour, aim, spread) = match sphere.material {
                Material::Matte(colour) => (colour, normal, 0.999),
                Material::Metal { colour, roughness } => {
                    (colour, direction.reflect(normal), roughness)
                }
            };
            tint *= colour;
            direction = (aim + spread * random.direction()).normalize();
        }
        Vec3::ZERO
    }

    /// The nearest sphere along a ray, and its distance.
    fn hit(&self, origin: Vec3, direction: Vec3) -> Option<(f32, &Sphere)> {
        let mut nearest = None;
        for sphere in &self.spheres {
            let offset = sphere.centre - origin;
            let along = offset.dot(direction);
            let inside = along * along - offset.length_squared() + sphere.radius * sphere.radius;
            let distance = along - inside.max(0.0).sqrt();
            if inside > 0.0 && distance > 0.01 && nearest.is_none_or(|(best, _)| distance < best) {
                nearest = Some((distance, sphere));
            }
        }
        nearest
    }
}

/// A counter, scrambled.
struct Random(u32);

impl Random {
    /// From 0 to 1.
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9);
        let bits = (self.0 ^ self.0 >> 16).wrapping_mul(0x85eb_ca6b);
        let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
        (bits >> 8) as f32 / (1 << 24) as f32
    }

    fn direction(&mut self) -> Vec3 {
        let (height, angle) = (2.0 * self.next() - 1.0, TAU * self.next());
        let radius = (1.0 - height * height).sqrt();
        vec3(radius * angle.cos(), radius * angle.sin(), height)
    }
}
