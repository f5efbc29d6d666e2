//! The primitives as they are compared with CUB's, in `peers/primitives.cu`.

use outrigger::{Buffer, Device, Error, Math};

use crate::protocol::{checksum, input, word};

/// One of them.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Primitive {
    Reduce,
    Scan,
    Filter,
    Sort,
}

/// A primitive with its input on a device.
pub struct Problem {
    primitive: Primitive,
    floats: Buffer<f32>,
    words: Buffer<u32>,
    /// What a filter keeps, or the copy that is sorted.
    output: Buffer<u32>,
    sum: f32,
}

impl Problem {
    /// Makes an input of so many items.
    pub fn new<M: Math>(
        dev: &Device<M>,
        primitive: Primitive,
        length: usize,
    ) -> Result<Self, Error> {
        let (floats, words) = match primitive {
            Primitive::Reduce => (input(length, 14, 0.0, 1.0), Vec::new()),
            _ => (Vec::new(), Vec::from_iter((0..length).map(|i| word(i, 15)))),
        };
        Ok(Problem {
            primitive,
            floats: dev.upload(&floats)?,
            output: dev.upload(&words)?,
            words: dev.upload(&words)?,
            sum: 0.0,
        })
    }

    /// Runs it once. A sort is in place, so it starts with a copy, as its twin does.
    pub fn run<M: Math>(&mut self, dev: &Device<M>) -> Result<(), Error> {
        let (floats, words, output) = (&self.floats, &self.words, &mut self.output);
        match self.primitive {
            Primitive::Reduce => {
                self.sum = dev.reduce(0..floats.len(), 0.0, |i| floats[i], |a, b| a + b)?
            }
            Primitive::Scan => dev.scan(output, u32::wrapping_add)?,
            Primitive::Filter => *output = dev.filter(words, |word| word % 2 == 0)?,
            Primitive::Sort => dev.batch(|dev| {
                dev.for_each(&mut *output, |i, key| *key = words[i])?;
                dev.sort_by_key(output, |&key| key)
            })?,
        }
        Ok(())
    }

    /// Of the last run's result.
    pub fn checksum(&self) -> Result<f64, Error> {
        let output = self.output.to_vec()?.into_iter().map(residue);
        let all = output.chain((!self.floats.is_empty()).then_some(self.sum));
        Ok(checksum("", &Vec::from_iter(all)))
    }
}

/// What an integer counts as in a checksum, so that its low bits matter as much as its high ones.
/// `peers/protocol.h` has the same.
fn residue(word: u32) -> f32 {
    (word % 65_521) as f32
}
