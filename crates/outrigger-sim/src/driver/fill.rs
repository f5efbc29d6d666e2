//! Filling memory.

use std::sync::Arc;

use super::Result;
use super::copy::{DEVICE, Extent, Side};
use super::ffi::invalid;
use super::handles::Handle;
use super::stream::Stream;
use super::work::{Claim, Observer, Work};
use crate::check::ledger::{Footprint, Use};
use crate::memory::Guard;

/// `CUDA_MEMSET_NODE_PARAMS`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pattern {
    address: u64,
    pitch: u64,
    value: u32,
    value_size: u32,
    count: u64,
    rows: u64,
}

/// A fill that has been checked against its allocation.
pub struct Fill {
    pub pattern: Pattern,
    extent: Extent,
    /// Unless there is nothing to fill.
    to: Option<Side>,
}

impl Fill {
    pub fn new(mut pattern: Pattern) -> Result<Self> {
        let size @ (1 | 2 | 4) = u64::from(pattern.value_size) else {
            return invalid("a value has 1, 2 or 4 bytes");
        };
        let extent = [pattern.count.saturating_mul(size), pattern.rows, 1];
        if extent.contains(&0) {
            return Ok(Self {
                pattern,
                extent,
                to: None,
            });
        }
        if pattern.rows == 1 {
            pattern.pitch = pattern.pitch / size * size;
        }
        if !(pattern.address | pattern.pitch).is_multiple_of(size) {
            return invalid("the address is not aligned to the size of the value");
        }
        let to = Some(Side::new(
            pattern.address,
            DEVICE,
            [pattern.pitch, 0],
            extent,
        )?);
        Ok(Self {
            pattern,
            extent,
            to,
        })
    }

    pub fn claim(&self) -> Option<Claim> {
        self.to.as_ref()?.claim(Guard::All, self.extent)
    }

    pub fn run(&self, observer: &mut dyn Observer) -> Result {
        let Some(
            to @ Side {
                allocation: Some(allocation),
                ..
            },
        ) = &self.to
        else {
            return Ok(());
        };
        to.require_live("a memset")?;
        observer.tell(|| Footprint::of("a memset", to.spans(Use::Write, self.extent)))?;
        let value = &self.pattern.value.to_le_bytes()[..self.pattern.value_size as usize];
        let (piece, width) = (
            value.repeat(self.pattern.count.min(4096) as usize),
            self.extent[0],
        );
        for row in to.rows(self.extent) {
            for offset in (0..width).step_by(piece.len()) {
                allocation.write(
                    row + offset,
                    &piece[..piece.len().min((width - offset) as usize)],
                );
            }
        }
        Ok(())
    }
}

/// Without a stream, the call is the synchronous one, which waits only for memory that the host reaches.
fn fill<T: Into<u32>>(
    address: u64,
    pitch: u64,
    value: T,
    [count, rows]: [u64; 2],
    stream: Option<Handle>,
) -> Result {
    let (is_async, stream) = (stream.is_some(), Stream::find(stream.unwrap_or(0))?);
    let fill = Fill::new(Pattern {
        address,
        pitch,
        value: value.into(),
        value_size: size_of::<T>() as u32,
        count,
        rows,
    })?;
    match &fill.to {
        None => Ok(()),
        Some(to) if !is_async && to.host_can_reach() => stream.complete(Work::Fill(Arc::new(fill))),
        Some(_) => stream.submit(Work::Fill(Arc::new(fill))),
    }
}

api!(
    fn cuMemsetD8_v2(address: u64, value: u8, count: u64) -> Result {
        fill(address, 0, value, [count, 1], None)
    }

    fn cuMemsetD8Async(address: u64, value: u8, count: u64, stream: Handle) -> Result {
        fill(address, 0, value, [count, 1], Some(stream))
    }

    fn cuMemsetD2D8_v2(address: u64, pitch: u64, value: u8, count: u64, rows: u64) -> Result {
        fill(address, pitch, value, [count, rows], None)
    }

    fn cuMemsetD2D8Async(
        address: u64,
        pitch: u64,
        value: u8,
        count: u64,
        rows: u64,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, value, [count, rows], Some(stream))
    }

    fn cuMemsetD16_v2(address: u64, value: u16, count: u64) -> Result {
        fill(address, 0, value, [count, 1], None)
    }

    fn cuMemsetD16Async(address: u64, value: u16, count: u64, stream: Handle) -> Result {
        fill(address, 0, value, [count, 1], Some(stream))
    }

    fn cuMemsetD2D16_v2(address: u64, pitch: u64, value: u16, count: u64, rows: u64) -> Result {
        fill(address, pitch, value, [count, rows], None)
    }

    fn cuMemsetD2D16Async(
        address: u64,
        pitch: u64,
        value: u16,
        count: u64,
        rows: u64,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, value, [count, rows], Some(stream))
    }

    fn cuMemsetD32_v2(address: u64, value: u32, count: u64) -> Result {
        fill(address, 0, value, [count, 1], None)
    }

    fn cuMemsetD32Async(address: u64, value: u32, count: u64, stream: Handle) -> Result {
        fill(address, 0, value, [count, 1], Some(stream))
    }

    fn cuMemsetD2D32_v2(address: u64, pitch: u64, value: u32, count: u64, rows: u64) -> Result {
        fill(address, pitch, value, [count, rows], None)
    }

    fn cuMemsetD2D32Async(
        address: u64,
        pitch: u64,
        value: u32,
        count: u64,
        rows: u64,
        stream: Handle,
    ) -> Result {
        fill(address, pitch, value, [count, rows], Some(stream))
    }
);
