//! Seeded random programs of copies, events and waits. A missing wait is reported just if a plain model finds one.

use std::collections::HashSet;
use std::ops::Range;

use crate::cu;
use crate::cuda::{Context, Result, assert_fails};

const BYTES: u64 = 200;
/// The first is the default stream, the next two take turns with it, and the others do not.
const STREAMS: usize = 5;

struct Copy {
    to: Range<u64>,
    from: Range<u64>,
    /// The indices of all copies before it.
    after: HashSet<usize>,
}

#[derive(Default)]
struct Model {
    copies: Vec<Copy>,
    tails: [HashSet<usize>; STREAMS],
    known: HashSet<usize>,
}

impl Model {
    fn earlier(&self, stream: usize) -> HashSet<usize> {
        let others: &[usize] = match stream {
            0 => &[1, 2],
            1 | 2 => &[0],
            _ => &[],
        };
        others
            .iter()
            .chain([&stream])
            .flat_map(|&each| self.tails[each].clone())
            .chain(self.known.clone())
            .collect()
    }

    fn has_race(&self) -> bool {
        let overlap = |a: &Range<u64>, b: &Range<u64>| a.start < b.end && b.start < a.end;
        self.copies.iter().enumerate().any(|(index, later)| {
            let mut unordered = (0..index)
                .filter(|each| !later.after.contains(each))
                .map(|each| &self.copies[each]);
            unordered.any(|earlier| {
                overlap(&earlier.to, &later.to)
                    || overlap(&earlier.to, &later.from)
                    || overlap(&earlier.from, &later.to)
            })
        })
    }
}

fn play(seed: u64, model: &mut Model) -> Result {
    let (context, mut random) = (Context::new(), fastrand::Rng::with_seed(seed));
    let (memory, mut streams, mut event) = (
        context.upload(&[0u8; BYTES as usize]),
        [0u64; STREAMS],
        0u64,
    );
    for (index, stream) in streams.iter_mut().enumerate().skip(1) {
        cu!(cuStreamCreate(&raw mut *stream, u32::from(index > 2)))?;
    }
    cu!(cuEventCreate(&raw mut event, 0))?;
    let mut recorded = HashSet::new();
    for _ in 0..24 {
        let index = random.usize(..STREAMS);
        let (stream, earlier) = (streams[index], model.earlier(index));
        match random.u8(..10) {
            0..4 => {
                let size = random.u64(1..8);
                let [to, from] = [(); 2].map(|()| random.u64(..BYTES - size));
                cu!(cuMemcpyDtoDAsync_v2(
                    memory + to,
                    memory + from,
                    size,
                    stream
                ))?;
                model.tails[index] = earlier
                    .iter()
                    .copied()
                    .chain([model.copies.len()])
                    .collect();
                model.copies.push(Copy {
                    to: to..to + size,
                    from: from..from + size,
                    after: earlier,
                });
            }
            4..6 => {
                cu!(cuEventRecord(event, stream))?;
                recorded.clone_from(&earlier);
                model.tails[index] = earlier;
            }
            6..8 if !recorded.is_empty() => {
                cu!(cuEventSynchronize(event))?;
                model.known.extend(&recorded);
            }
            8 if !recorded.is_empty() => {
                cu!(cuStreamWaitEvent(stream, event, 0))?;
                model.tails[index] = &earlier | &recorded;
            }
            _ => {
                cu!(cuStreamSynchronize(stream))?;
                model.known = earlier;
            }
        }
    }
    cu!(cuCtxSynchronize())
}

#[test]
fn a_missing_wait_is_reported_just_if_there_is_one() {
    let mut races = 0;
    for seed in 0..400 {
        let mut model = Model::default();
        let outcome = play(seed, &mut model);
        assert_eq!(
            outcome.is_err(),
            model.has_race(),
            "seed {seed}: {outcome:?}"
        );
        if model.has_race() {
            assert_fails(outcome, 719, &["missing wait", "a copy in"]);
            races += 1;
        }
    }
    assert!((100..300).contains(&races), "{races}");
}
