//! Copies any bytes to and from a buffer, though wgpu copies only whole words.

use std::ops::Range;
use std::sync::mpsc;

use ::wgpu::{self as wgpu, BufferUsages};

use super::queue::{Queue, buffer};
use crate::{Error, ErrorKind};

const WORD: u64 = wgpu::COPY_BUFFER_ALIGNMENT;
/// A transfer goes in pieces of this many bytes, which bounds the memory that it needs on its way.
const PIECE: u64 = 16 << 20;

impl Queue {
    /// # Safety
    ///
    /// `from` must be readable for that many bytes.
    pub(super) unsafe fn upload(
        &mut self,
        to: &wgpu::Buffer,
        offset: u64,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        for (words, own) in pieces(offset..offset + bytes as u64) {
            // A word that is only partly written keeps its other bytes.
            let mut edges = Vec::new();
            for edge in [words.start..own.start, own.end..words.end]
                .into_iter()
                .filter(|edge| !edge.is_empty())
            {
                let mut kept = vec![0; (edge.end - edge.start) as usize];
                // SAFETY: the target is a vector of that length.
                unsafe { self.download(to, edge.start, kept.as_mut_ptr(), kept.len()) }?;
                edges.push(((edge.start - words.start) as usize, kept));
            }
            let size =
                wgpu::BufferSize::new(words.end - words.start).expect("a piece is not empty");
            let mut staging = self
                .queue
                .write_buffer_with(to, words.start, size)
                .ok_or_else(|| failed("there is no staging memory"))?;
            edges.iter().for_each(|(start, kept)| {
                staging
                    .slice(*start..start + kept.len())
                    .copy_from_slice(kept)
            });
            let mut target =
                staging.slice((own.start - words.start) as usize..(own.end - words.start) as usize);
            // SAFETY: the caller vouches for the source, and only the device reads the target.
            unsafe {
                target
                    .as_raw_element_ptr()
                    .as_ptr()
                    .copy_from_nonoverlapping(from.add((own.start - offset) as usize), target.len())
            };
            drop(staging);
            if size.get() > PIECE / 16 {
                self.queue.submit([]);
                self.wait()?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `to` must be writable for that many bytes.
    pub(super) unsafe fn download(
        &mut self,
        from: &wgpu::Buffer,
        offset: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        for (words, own) in pieces(offset..offset + bytes as u64) {
            let size = words.end - words.start;
            let kept = self.readback.take().filter(|kept| kept.size() >= size);
            let readback = kept.unwrap_or_else(|| {
                buffer(
                    &self.device,
                    size.next_power_of_two().max(4096),
                    BufferUsages::MAP_READ | BufferUsages::COPY_DST,
                )
            });
            let inside = (own.start - words.start) as usize..(own.end - words.start) as usize;
            self.read_through(&readback, from, words, |contents| {
                let source = &contents[inside];
                // SAFETY: the caller vouches for the target.
                unsafe {
                    to.add((own.start - offset) as usize)
                        .copy_from_nonoverlapping(source.as_ptr(), source.len())
                }
            })?;
            self.readback = Some(readback);
        }
        Ok(())
    }

    /// Waits for the device, and shows whole words of a buffer by way of one that the host can map.
    pub(super) fn read_through<T>(
        &self,
        readback: &wgpu::Buffer,
        from: &wgpu::Buffer,
        words: Range<u64>,
        look: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Error> {
        let size = words.end - words.start;
        self.submit(|encoder| encoder.copy_buffer_to_buffer(from, words.start, readback, 0, size));
        let (sender, mapped) = mpsc::channel();
        readback.map_async(wgpu::MapMode::Read, ..size, move |result| {
            _ = sender.send(result)
        });
        self.wait()?;
        mapped.try_recv().map_err(failed)?.map_err(failed)?;
        let result = look(&readback.get_mapped_range(..size).map_err(failed)?);
        readback.unmap();
        Ok(result)
    }
}

/// Cuts a range into pieces. Gives the words around each, and the piece itself.
fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (Range<u64>, Range<u64>)> {
    let end = bytes.end.next_multiple_of(WORD);
    (bytes.start / WORD * WORD..end)
        .step_by(PIECE as usize)
        .map(move |start| {
            (
                start..end.min(start + PIECE),
                start.max(bytes.start)..bytes.end.min(start + PIECE),
            )
        })
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Driver,
        format!("a copy between the host and the device failed: {why}"),
    )
}
