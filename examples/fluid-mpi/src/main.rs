//! The example `fluid` on several machines. Each rank keeps a strip of the channel on a device of its own, and swaps
//! the strip's edges with its neighbours before each step.
//!
//! ```text
//! cargo outrigger install --path examples/fluid-mpi --features mpi
//! mpirun -n 4 fluid-mpi --diameter 40
//! ```

#[path = "../../../crates/outrigger/examples/fluid/flow.rs"]
mod flow;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};
use outrigger::Device;

use crate::flow::{Channel, Strip};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Simulates flow past a cylinder on all ranks, and prints a checksum of the result.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    channel: Channel,
}

fn main() -> ExitCode {
    let Arguments { channel } = Arguments::parse();
    let universe = mpi::initialize().expect("nothing else starts MPI");
    let world = universe.world();
    if let Err(error) = run(&world, channel) {
        eprintln!("error on rank {}: {error}", world.rank());
        // The other ranks would wait for this one for ever.
        world.abort(1);
    }
    ExitCode::SUCCESS
}

fn run(world: &SimpleCommunicator, channel: Channel) -> Outcome {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    if ranks > channel.length() {
        return Err("there are more ranks than columns; give a larger --diameter".into());
    }
    let dev = choose_device(world)?;
    let columns = channel.length() * rank / ranks..channel.length() * (rank + 1) / ranks;
    println!("rank {rank}: columns {columns:?} on {}", dev.name());

    let mut strip = Strip::new(&dev, channel, columns)?;
    for _ in 0..channel.steps() {
        exchange_edges(world, &mut strip, channel.height())?;
        strip.step()?;
    }

    let mut velocities = strip.velocities()?.into_flattened();
    if rank != 0 {
        world.process_at_rank(0).send(&velocities[..]);
        return Ok(());
    }
    for other in 1..world.size() {
        velocities.extend(world.process_at_rank(other).receive_vec::<f32>().0);
    }
    println!("{}", flow::summary(velocities.as_chunks().0)?);
    Ok(())
}

/// The ranks of one machine take its devices of the best kind in turn, such as `cuda` and `cuda:1`.
fn choose_device(world: &SimpleCommunicator) -> Outcome<Device> {
    let (best, local_rank) = (
        Device::open()?,
        world.split_shared(world.rank()).rank() as usize,
    );
    let mut alike = Device::all();
    alike.retain(|dev| dev.name().split(':').next() == Some(best.name()));
    Ok(alike.into_iter().cycle().nth(local_rank).unwrap_or(best))
}

/// Fills the column at each end of the strip from the neighbour there. Only these columns leave the device.
fn exchange_edges(world: &SimpleCommunicator, strip: &mut Strip, height: usize) -> Outcome {
    let (rank, end) = (world.rank(), strip.cells.len());
    let mut sides = [
        (rank - 1, height, 0),
        (rank + 1, end - 2 * height, end - height),
    ];
    // Even ranks look right first and odd ones left, so that all pairs talk at once.
    if rank % 2 == 0 {
        sides.reverse();
    }
    let (mut sent, mut received) = (vec![[0.0; 9]; height], vec![[0.0; 9]; height]);
    for (neighbour, edge, halo) in sides
        .into_iter()
        .filter(|side| (0..world.size()).contains(&side.0))
    {
        let neighbour = world.process_at_rank(neighbour);
        strip.cells.read_into(edge, &mut sent)?;
        send_receive_into(
            sent.as_flattened(),
            &neighbour,
            received.as_flattened_mut(),
            &neighbour,
        );
        strip.cells.write_from(halo, &received)?;
    }
    Ok(())
}
