//! Flow past a cylinder in a channel, by the lattice Boltzmann method on nine velocities (D2Q9).
//!
//! The channel is 22 diameters long and 4.1 high, the inflow is parabolic, and the Reynolds number is 100. The example
//! `fluid` runs it as one strip, and `fluid-mpi` as a strip for each rank.

use std::array;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use outrigger::{Buffer, Device, Error};

/// How much fluid moves along each of [`DIRECTIONS`].
pub type Cell = [f32; 9];

/// Opposite directions are the same distance from the middle.
const DIRECTIONS: [[isize; 2]; 9] = [
    [-1, -1],
    [-1, 0],
    [-1, 1],
    [0, -1],
    [0, 0],
    [0, 1],
    [1, -1],
    [1, 0],
    [1, 1],
];
const WEIGHTS: Cell = {
    let (corner, side) = (1.0 / 36.0, 1.0 / 9.0);
    [
        corner,
        side,
        corner,
        side,
        4.0 / 9.0,
        side,
        corner,
        side,
        corner,
    ]
};
const REYNOLDS: f32 = 100.0;
/// The inflow's mean, in cells a step. It has to stay well below the lattice's speed of sound.
pub const SPEED: f32 = 0.06;

#[derive(Clone, Copy, clap::Args)]
pub struct Channel {
    /// The cylinder's diameter in cells, which sets the size of the grid
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(10..=2000))]
    pub diameter: u16,
    /// How many steps to take [default: enough for vortices to form and pass]
    #[arg(long)]
    steps: Option<usize>,
}

impl Channel {
    pub fn length(self) -> usize {
        22 * usize::from(self.diameter)
    }

    pub fn height(self) -> usize {
        41 * usize::from(self.diameter) / 10
    }

    pub fn steps(self) -> usize {
        self.steps.unwrap_or(800 * usize::from(self.diameter))
    }

    /// Whether a cell is in a wall or in the cylinder.
    pub fn is_solid(self, x: isize, y: isize) -> bool {
        let diameter = f32::from(self.diameter);
        let [dx, dy] = [x, y].map(|cell| cell as f32 + 0.5 - 2.0 * diameter);
        y < 0 || y >= self.height() as isize || 4.0 * (dx * dx + dy * dy) < diameter * diameter
    }

    fn inflow(self, y: usize) -> f32 {
        let across = (y as f32 + 0.5) / self.height() as f32;
        6.0 * SPEED * across * (1.0 - across)
    }

    /// A cell after one step. `before` gives the cell at an offset from it.
    fn advance<'a>(self, x: usize, y: usize, before: impl Fn(isize, isize) -> &'a Cell) -> Cell {
        let own = before(0, 0);
        if self.is_solid(x as isize, y as isize) {
            return *own;
        }
        let arrived: Cell = array::from_fn(|i| {
            let [dx, dy] = DIRECTIONS[i];
            match x as isize - dx {
                from if self.is_solid(from, y as isize - dy) => own[8 - i],
                // The inlet is a moving wall, and the outlet holds the pressure.
                ..0 => own[8 - i] + 6.0 * WEIGHTS[i] * self.inflow(y),
                from if from == self.length() as isize => {
                    before(0, -dy)[i] + WEIGHTS[i] * (1.0 - density(own))
                }
                _ => before(-dx, -dy)[i],
            }
        });
        let relaxation = 1.0 / (0.5 + 3.0 * SPEED * f32::from(self.diameter) / REYNOLDS);
        let settled = equilibrium(density(&arrived), velocity(&arrived));
        array::from_fn(|i| arrived[i] + relaxation * (settled[i] - arrived[i]))
    }
}

fn density(cell: &Cell) -> f32 {
    cell.iter().sum()
}

pub fn velocity(cell: &Cell) -> [f32; 2] {
    [0, 1].map(|axis| (0..9).map(|i| DIRECTIONS[i][axis] as f32 * cell[i]).sum())
}

fn equilibrium(density: f32, [u, v]: [f32; 2]) -> Cell {
    array::from_fn(|i| {
        let along = DIRECTIONS[i][0] as f32 * u + DIRECTIONS[i][1] as f32 * v;
        WEIGHTS[i] * (density + 3.0 * along + 4.5 * along * along - 1.5 * (u * u + v * v))
    })
}

/// Some columns of the channel. They stay on the device from step to step.
pub struct Strip {
    dev: Device,
    channel: Channel,
    columns: Range<usize>,
    /// Column by column, with one more at each end for a copy of the neighbouring strip's edge.
    pub cells: Buffer<Cell>,
    next: Buffer<Cell>,
}

impl Strip {
    pub fn new(dev: &Device, channel: Channel, columns: Range<usize>) -> Result<Self, Error> {
        let (height, count) = (channel.height(), (columns.len() + 2) * channel.height());
        let (mut cells, next) = (dev.buffer(count, WEIGHTS)?, dev.buffer(count, WEIGHTS)?);
        dev.for_each_2d(&mut cells, height, |y, column, cell| {
            if !channel.is_solid((columns.start + column) as isize - 1, y as isize) {
                *cell = equilibrium(1.0, [channel.inflow(y), 0.0]);
            }
        })?;
        Ok(Strip {
            dev: dev.clone(),
            channel,
            columns,
            cells,
            next,
        })
    }

    pub fn step(&mut self) -> Result<(), Error> {
        let (channel, first, cells) = (self.channel, self.columns.start, &self.cells);
        let height = channel.height();
        let own = self.next.view_mut(height..cells.len() - height);
        self.dev.for_each_2d(own, height, |y, column, cell| {
            let before = |dx, dy| {
                &cells[(column + 1).wrapping_add_signed(dx) * height + y.wrapping_add_signed(dy)]
            };
            *cell = channel.advance(first + column, y, before);
        })?;
        std::mem::swap(&mut self.cells, &mut self.next);
        Ok(())
    }

    /// The velocity in each of its own cells, column by column.
    pub fn velocities(&self) -> Result<Vec<[f32; 2]>, Error> {
        let (height, cells) = (self.channel.height(), &self.cells);
        self.dev
            .map(height..cells.len() - height, |i| velocity(&cells[i]))
    }
}

/// A line that differs if any bit of the channel's velocities does, or an error if the flow has blown up.
pub fn summary(velocities: &[[f32; 2]]) -> Result<String, &'static str> {
    let (mut hasher, mut energy) = (DefaultHasher::new(), 0.0);
    for &component in velocities.as_flattened() {
        component.to_bits().hash(&mut hasher);
        energy += f64::from(component).powi(2) / 2.0;
    }
    if !energy.is_finite() {
        return Err("the flow has become unstable; give a larger --diameter");
    }
    Ok(format!(
        "kinetic energy {energy:.6}, checksum {:016x}",
        hasher.finish()
    ))
}
