//! Checks a sphere ray tracer written with `glam`, to 5e-3 per channel.

use std::hint::black_box;

use glam::{Mat4, Quat, Vec3, Vec3A};
use outrigger::Device;

use crate::support::{Outcome, close, ensure, floats};

struct Sphere {
    centre: Vec3A,
    radius: f32,
    colour: Vec3,
}

struct Scene {
    spheres: Vec<Sphere>,
    camera: Option<Mat4>,
    sun: Quat,
}

impl Scene {
    /// The nearest sphere along a ray, its distance, and its opacity, which fades to zero at the rim.
    fn hit(&self, origin: Vec3A, direction: Vec3A) -> Option<(&Sphere, f32, f32)> {
        self.spheres
            .iter()
            .filter_map(|sphere| {
                let offset = sphere.centre - origin;
                let along = offset.dot(direction);
                let inside = sphere.radius.powi(2) - offset.cross(direction).length_squared();
                (along > 0.0 && inside > 0.0).then(|| {
                    (
                        sphere,
                        along - inside.sqrt(),
                        inside / sphere.radius.powi(2),
                    )
                })
            })
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The spheres do not overlap on screen and have soft rims, so rounding cannot flip a pixel.
    fn shade(&self, u: f32, v: f32) -> Vec3 {
        let camera = self.camera.unwrap_or(Mat4::IDENTITY);
        let origin = camera.transform_point3a(Vec3A::ZERO);
        let direction = camera.transform_vector3a(Vec3A::new(u, v, 2.0)).normalize();
        let sky = |d: Vec3A| Vec3::ONE.lerp(Vec3::new(0.3, 0.5, 1.0), 0.5 + 0.5 * d.y);
        let Some((sphere, distance, opacity)) = self.hit(origin, direction) else {
            return sky(direction);
        };
        let normal = (origin + direction * distance - sphere.centre).normalize();
        let diffuse = normal.dot(self.sun * Vec3A::NEG_Z).max(0.0);
        let lit = sphere.colour * diffuse + 0.2 * sky(direction.reflect(normal));
        sky(direction).lerp(lit, opacity)
    }
}

pub fn check(dev: &Device) -> Outcome {
    let (width, height) = black_box((45, 31));
    let colours = floats(1, 9, 0.1, 0.9);
    let spheres = colours
        .chunks(3)
        .zip([-2.2, 0.0, 2.2])
        .map(|(colour, x)| Sphere {
            centre: Vec3A::new(x, 0.3 * x, 6.0),
            radius: 0.9,
            colour: Vec3::from_slice(colour),
        });
    let camera =
        Mat4::from_rotation_translation(Quat::from_rotation_z(black_box(0.1)), Vec3::Y * 0.2);
    let scene = Scene {
        spheres: spheres.collect(),
        camera: Some(camera),
        sun: Quat::from_rotation_x(black_box(0.6)),
    };
    let pixel = |x: usize, y: usize| {
        scene.shade(
            2.0 * x as f32 / width as f32 - 1.0,
            0.7 - 1.4 * y as f32 / height as f32,
        )
    };

    let mut image = vec![Vec3::NAN; width * height];
    dev.for_each_2d(&mut image, width, |x, y, out| *out = pixel(x, y))?;

    let got: Vec<f32> = image.iter().flat_map(Vec3::to_array).collect();
    let want: Vec<f32> = (0..image.len())
        .flat_map(|i| pixel(i % width, i / width).to_array())
        .collect();
    ensure(
        want.chunks(3).filter(|rgb| rgb[2] < 0.95).count() > 100,
        "the spheres are out of view",
    )?;
    close("channel", &got, &want, 5e-3)?;
    Ok(())
}
