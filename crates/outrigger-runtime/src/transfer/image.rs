//! A copy of all that a kernel has written, by the device's addresses.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::PoisonError;

use outrigger_abi::captures::Omission;

use super::reach::Reach;
use super::regions::Regions;
use crate::driver::Bytes;
use crate::{Device, Error};

/// Bytes in a row that the host has a copy of.
pub struct Chunk {
    pub range: Range<usize>,
    /// The region that they are, or `None` for the heap.
    pub region: Option<usize>,
    copy: (usize, usize),
}

pub struct Image<'a> {
    device: &'a Device,
    /// In the order of their addresses.
    chunks: Vec<Chunk>,
    copies: Vec<Vec<Cell<MaybeUninit<u8>>>>,
    /// The inputs' device addresses in that order, each with its start on the host.
    inputs: Vec<(Range<usize>, usize)>,
    /// Likewise for what the device keeps.
    kept: OnceCell<Vec<(Range<usize>, usize)>>,
    omitted: Vec<Range<usize>>,
    opaque: HashSet<u64>,
}

impl<'a> Image<'a> {
    /// `sent` is what the regions were made from.
    pub fn fetch(
        device: &'a Device,
        regions: &Regions,
        sent: &Reach,
        heap: Option<(u64, Bytes)>,
    ) -> Result<Self, Error> {
        let (mut chunks, mut copies, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        let block = regions.staged_outputs();
        copies.push(regions.read(block.start as u64, block.len())?);
        for (index, region) in regions.all().iter().enumerate() {
            let range = region.on_device();
            if region.is_input() {
                inputs.push((range, region.start));
                continue;
            }
            let copy = match region.staged {
                true => (0, range.start - block.start),
                false => {
                    copies.push(regions.read(region.device, range.len())?);
                    (copies.len() - 1, 0)
                }
            };
            chunks.push(Chunk {
                range,
                region: Some(index),
                copy,
            });
        }
        if let Some((start, bytes)) = heap {
            let range = start as usize..start as usize + bytes.len();
            chunks.push(Chunk {
                range,
                region: None,
                copy: (copies.len(), 0),
            });
            copies.push(bytes);
        }
        chunks.sort_unstable_by_key(|chunk| chunk.range.start);
        inputs.sort_unstable_by_key(|input| input.0.start);
        let omitted = sent.omitted.iter().filter(|one| one.how == Omission::Bytes);
        let mut omitted = Vec::from_iter(omitted.filter_map(|one| regions.range_of(&one.range)));
        omitted.sort_unstable_by_key(|range| range.start);
        Ok(Image {
            device,
            chunks,
            copies: Vec::from_iter(
                copies
                    .into_iter()
                    .map(|bytes| bytes.into_iter().map(Cell::new).collect()),
            ),
            inputs,
            kept: OnceCell::new(),
            omitted,
            opaque: sent.opaque.iter().copied().collect(),
        })
    }

    pub fn bytes(&self) -> usize {
        self.copies.iter().map(Vec::len).sum()
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// The chunk that has all of some bytes.
    pub fn find(&self, bytes: &Range<usize>) -> Option<&Chunk> {
        holding(&self.chunks, bytes, |chunk| &chunk.range)
    }

    /// Where the copy of some bytes lies. It may be changed.
    pub fn local(&self, bytes: &Range<usize>) -> Option<*mut u8> {
        let chunk = self.find(bytes)?;
        let offset = chunk.copy.1 + (bytes.start - chunk.range.start);
        Some(
            self.copies[chunk.copy.0][offset..]
                .as_ptr()
                .cast_mut()
                .cast(),
        )
    }

    /// The host's address of bytes that the kernel could only read.
    pub fn input(&self, bytes: &Range<usize>) -> Option<usize> {
        let look = |list: &[(Range<usize>, usize)]| {
            let (range, host) = holding(list, bytes, |one| &one.0)?;
            Some(host + (bytes.start - range.start))
        };
        let kept = || {
            let store = self
                .device
                .store
                .read()
                .unwrap_or_else(PoisonError::into_inner);
            let mut pieces = Vec::from_iter(store.pieces().map(|piece| {
                let start = piece.address as usize;
                (start..start + piece.range.len(), piece.range.start)
            }));
            pieces.sort_unstable_by_key(|piece| piece.0.start);
            pieces
        };
        look(&self.inputs).or_else(|| {
            self.find(bytes)
                .is_none()
                .then(|| look(self.kept.get_or_init(kept)))?
        })
    }

    /// Whether the launch has kept its items away from a byte.
    pub fn was_omitted(&self, address: usize) -> bool {
        holding(&self.omitted, &(address..address + 1), |range| range).is_some()
    }

    /// Whether the host has sent a word as a pointer that is not followed.
    pub fn was_sent(&self, pointer: u64) -> bool {
        self.opaque.contains(&pointer)
    }
}

/// The entry whose range has all of some bytes, in a list whose ranges rise.
pub fn holding<'l, T>(
    list: &'l [T],
    bytes: &Range<usize>,
    range: impl Fn(&T) -> &Range<usize>,
) -> Option<&'l T> {
    let index = list.partition_point(|one| range(one).start <= bytes.start);
    Some(&list[index.checked_sub(1)?]).filter(|one| bytes.end <= range(one).end)
}
