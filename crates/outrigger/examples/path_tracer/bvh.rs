//! A bounding volume hierarchy over triangles, and the search for a ray's nearest hit.

use std::ops::Range;

use glam::Vec3;

use crate::light::{Material, Ray};

pub struct Triangle {
    pub corners: [Vec3; 3],
    pub material: Material,
}

pub struct Bvh {
    /// Each node is followed by its first child, so the search needs no stack.
    nodes: Vec<Node>,
    triangles: Vec<Triangle>,
}

struct Node {
    low: Vec3,
    high: Vec3,
    /// Empty, unless it is a leaf.
    triangles: Range<u32>,
    /// The first node that is not below it.
    after: u32,
}

impl Bvh {
    pub fn new(mut triangles: Vec<Triangle>) -> Self {
        let mut nodes = Vec::new();
        split(&mut triangles, 0, &mut nodes);
        Bvh { nodes, triangles }
    }

    /// The nearest triangle, and how far along the ray it is.
    pub fn hit(&self, ray: Ray) -> Option<(&Triangle, f32)> {
        let (slope, mut nearest, mut limit, mut next) =
            (ray.direction.recip(), None, f32::INFINITY, 0);
        while let Some(node) = self.nodes.get(next) {
            let (a, b) = (
                (node.low - ray.origin) * slope,
                (node.high - ray.origin) * slope,
            );
            if a.min(b).max_element().max(0.0) > a.max(b).min_element().min(limit) {
                next = node.after as usize;
                continue;
            }
            for triangle in
                &self.triangles[node.triangles.start as usize..node.triangles.end as usize]
            {
                if let Some(distance) = triangle.distance(ray).filter(|&distance| distance < limit)
                {
                    (nearest, limit) = (Some(triangle), distance);
                }
            }
            next += 1;
        }
        Some((nearest?, limit))
    }
}

/// Halves the triangles along the axis on which their centres spread most.
fn split(triangles: &mut [Triangle], first: u32, nodes: &mut Vec<Node>) {
    const LEAF: usize = 4;
    let ((low, high), own) = (
        bounds(triangles.iter().flat_map(|triangle| triangle.corners)),
        nodes.len(),
    );
    let held = if triangles.len() <= LEAF {
        triangles.len() as u32
    } else {
        0
    };
    nodes.push(Node {
        low,
        high,
        triangles: first..first + held,
        after: 0,
    });
    if triangles.len() > LEAF {
        let centre = |triangle: &Triangle| triangle.corners.iter().sum::<Vec3>();
        let ((low, high), middle) = (bounds(triangles.iter().map(centre)), triangles.len() / 2);
        let axis = (high - low).max_position();
        triangles
            .select_nth_unstable_by(middle, |a, b| centre(a)[axis].total_cmp(&centre(b)[axis]));
        split(&mut triangles[..middle], first, nodes);
        split(&mut triangles[middle..], first + middle as u32, nodes);
    }
    nodes[own].after = nodes.len() as u32;
}

/// The corners of the box around some points.
pub fn bounds(points: impl Iterator<Item = Vec3>) -> (Vec3, Vec3) {
    points.fold(
        (Vec3::INFINITY, Vec3::NEG_INFINITY),
        |(low, high), point| (low.min(point), high.max(point)),
    )
}

impl Triangle {
    pub fn normal(&self) -> Vec3 {
        let [a, b, c] = self.corners;
        (b - a).cross(c - a).normalize_or_zero()
    }

    /// Solves for the hit's place on two edges and on the ray, by Cramer's rule.
    fn distance(&self, ray: Ray) -> Option<f32> {
        const NEAREST: f32 = 1e-3;
        let [a, b, c] = self.corners;
        let (across, along) = (ray.direction.cross(c - a), (ray.origin - a).cross(b - a));
        let [u, v, distance] = (Vec3::new(
            across.dot(ray.origin - a),
            along.dot(ray.direction),
            along.dot(c - a),
        ) / across.dot(b - a))
        .to_array();
        (u >= 0.0 && v >= 0.0 && u + v <= 1.0 && distance > NEAREST).then_some(distance)
    }
}
