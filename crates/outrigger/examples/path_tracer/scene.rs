//! The model, the floor that it stands on, and the camera.

use std::error::Error;
use std::f32::consts::TAU;
use std::path::Path;

use glam::{Vec2, Vec3};

use crate::bvh::{Triangle, bounds};
use crate::light::{Material, Ray};

pub type Mesh = Vec<[Vec3; 3]>;

pub fn load(path: &Path) -> Result<Mesh, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let options = tobj::LoadOptions {
        triangulate: true,
        ignore_points: true,
        ignore_lines: true,
        ..Default::default()
    };
    let text = String::from_utf8_lossy(&bytes).replace('\r', "\n");
    let (models, _) = tobj::load_obj_buf(
        &mut text.trim_start_matches('\u{feff}').as_bytes(),
        &options,
        |_| Ok(Default::default()),
    )?;
    let faces = models.iter().flat_map(|model| {
        let corner = |index: u32| Vec3::from_slice(&model.mesh.positions[3 * index as usize..]);
        model
            .mesh
            .indices
            .as_chunks()
            .0
            .iter()
            .map(move |face| face.map(corner))
    });
    let mesh: Mesh = faces.collect();
    if mesh.is_empty() || !mesh.as_flattened().iter().all(|corner| corner.is_finite()) {
        return Err(
            "it has no faces, or a corner that is not finite; give a Wavefront OBJ file".into(),
        );
    }
    Ok(mesh)
}

/// A tube around a trefoil.
pub fn knot() -> Mesh {
    const ALONG: usize = 400;
    const AROUND: usize = 48;
    let centre = |t: f32| {
        Vec3::new(
            t.sin() + 2.0 * (2.0 * t).sin(),
            t.cos() - 2.0 * (2.0 * t).cos(),
            -(3.0 * t).sin(),
        )
    };
    let point = |i: usize, j: usize| {
        let (t, angle) = (
            TAU * (i % ALONG) as f32 / ALONG as f32,
            TAU * (j % AROUND) as f32 / AROUND as f32,
        );
        let ahead = (centre(t + 0.01) - centre(t - 0.01)).normalize();
        let side = ahead.cross(Vec3::Z).normalize();
        centre(t) + 0.6 * (angle.cos() * side + angle.sin() * ahead.cross(side))
    };
    let cells = (0..ALONG).flat_map(|i| (0..AROUND).map(move |j| (i, j)));
    cells
        .flat_map(|(i, j)| {
            halves([
                point(i, j),
                point(i + 1, j),
                point(i + 1, j + 1),
                point(i, j + 1),
            ])
        })
        .collect()
}

/// Scales a mesh to fit the view, and stands it on a chequered floor.
pub fn stage(mesh: Mesh) -> Vec<Triangle> {
    let (low, high) = bounds(mesh.iter().flatten().copied());
    let (foot, scale) = (
        low.midpoint(high).with_y(low.y),
        2.0 / (high - low).max_element().max(1e-30),
    );
    let material = Material::Metal {
        tint: Vec3::new(0.9, 0.55, 0.3),
        roughness: 0.12,
    };
    let model = mesh.into_iter().map(|corners| Triangle {
        corners: corners.map(|corner| (corner - foot) * scale),
        material,
    });
    let floor = (-12..12)
        .flat_map(|x| (-12..12).map(move |z| (x, z)))
        .flat_map(|(x, z): (i32, i32)| {
            let material = Material::Matte(if (x + z) % 2 == 0 {
                Vec3::splat(0.6)
            } else {
                Vec3::new(0.1, 0.17, 0.25)
            });
            let square = [(0, 0), (1, 0), (1, 1), (0, 1)]
                .map(|(dx, dz)| Vec3::new((x + dx) as f32, 0.0, (z + dz) as f32));
            halves(square).map(|corners| Triangle { corners, material })
        });
    model.chain(floor).collect()
}

fn halves([a, b, c, d]: [Vec3; 4]) -> [[Vec3; 3]; 2] {
    [[a, b, c], [a, c, d]]
}

/// The ray through a point of the picture, whose top is at -1 and whose bottom is at 1.
pub fn camera_ray(point: Vec2) -> Ray {
    let origin = Vec3::new(1.6, 2.6, 4.2);
    let ahead = (Vec3::new(0.0, 0.85, 0.0) - origin).normalize();
    let right = ahead.cross(Vec3::Y).normalize();
    Ray {
        origin,
        direction: (3.6 * ahead + point.x * right + point.y * ahead.cross(right)).normalize(),
    }
}
