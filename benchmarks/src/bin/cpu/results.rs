//! The times, and the ratios between them, as Markdown tables.

use benchmarks::workloads::Workload;

use crate::Peer;

/// Each of Outrigger's modes beside the peers that take the same liberties with floats.
const PAIRS: [(Peer, Peer); 4] = [
    (Peer::Outrigger, Peer::RayonNative),
    (Peer::Outrigger, Peer::IspcNofma),
    (Peer::OutriggerFast, Peer::Ispc),
    (Peer::OutriggerFast, Peer::Halide),
];

pub struct Results {
    pub peers: Vec<Peer>,
    /// The milliseconds of each peer.
    pub rows: Vec<(Workload, Vec<f64>)>,
}

impl Results {
    pub fn new(peers: Vec<Peer>) -> Self {
        print_header(
            "Milliseconds",
            peers.iter().map(|peer| peer.name()).collect(),
        );
        Results {
            peers,
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, workload: Workload, times: Vec<f64>) {
        print_row(
            &workload.name(),
            times.iter().map(|time| format!("{time:.1}")),
        );
        self.rows.push((workload, times));
    }

    fn time(&self, workload: Workload, peer: Peer) -> Option<f64> {
        let row = self.rows.iter().find(|row| row.0 == workload)?;
        Some(row.1[self.peers.iter().position(|&other| other == peer)?])
    }

    /// How many times as fast as the second peer the first is.
    pub fn speed(&self, workload: Workload, (peer, base): (Peer, Peer)) -> Option<f64> {
        Some(self.time(workload, base)? / self.time(workload, peer)?)
    }

    /// The geometric mean of [`Self::speed`], in which the blur counts once.
    pub fn mean_speed(&self, pair: (Peer, Peer)) -> Option<f64> {
        let counted = self.rows.iter().filter(|row| row.0 != Workload::BlurNaive);
        let speeds: Vec<f64> = counted.filter_map(|row| self.speed(row.0, pair)).collect();
        (!speeds.is_empty()).then(|| {
            speeds
                .iter()
                .product::<f64>()
                .powf(1.0 / speeds.len() as f64)
        })
    }

    pub fn print_ratios(&self) {
        let ratio = |speed: Option<f64>| speed.map_or("".into(), |speed| format!("{speed:.2}"));
        println!();
        print_header(
            "Speed",
            PAIRS
                .map(|(peer, base)| format!("{} / {}", peer.name(), base.name()))
                .into(),
        );
        for &(workload, _) in &self.rows {
            print_row(
                &workload.name(),
                PAIRS.map(|pair| ratio(self.speed(workload, pair))),
            );
        }
        print_row(
            "geometric mean",
            PAIRS.map(|pair| ratio(self.mean_speed(pair))),
        );
        println!();
    }
}

fn print_header(corner: &str, columns: Vec<String>) {
    let rule = vec!["---:".into(); columns.len()];
    print_row(corner, columns);
    print_row("---", rule);
}

fn print_row(name: &str, cells: impl IntoIterator<Item = String>) {
    let cells: String = cells
        .into_iter()
        .map(|cell| format!(" {cell:>9} |"))
        .collect();
    println!("| {name:14} |{cells}");
}
