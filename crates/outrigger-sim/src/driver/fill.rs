//! Filling memory.

use super::Result;
use super::copy::{DEVICE, Side};
use super::ffi::invalid;
use super::handles::Handle;
use super::stream::Stream;

fn fill(
    address: u64,
    pitch: u64,
    pattern: &[u8],
    [count, rows]: [u64; 2],
    stream: Option<Handle>,
) -> Result {
    let (is_async, stream) = (stream.is_some(), Stream::find(stream.unwrap_or(0))?);
    let extent = [count.saturating_mul(pattern.len() as u64), rows, 1];
    if extent.contains(&0) {
        return Ok(());
    }
    if !(address | pitch).is_multiple_of(pattern.len() as u64) {
        return invalid("the address is not aligned to the size of the value");
    }
    let to = Side::new(address, DEVICE, [pitch, 0], extent)?;
    let waits = !is_async
        && to
            .allocation
            .as_ref()
            .is_some_and(|allocation| allocation.kind.host_can_reach());
    let piece = pattern.repeat(count.min(4096) as usize);
    stream.submit(move || {
        let Some(allocation) = &to.allocation else {
            return Ok(());
        };
        for row in to.rows(extent) {
            for offset in (0..extent[0]).step_by(piece.len()) {
                allocation.write(
                    row + offset,
                    &piece[..piece.len().min((extent[0] - offset) as usize)],
                );
            }
        }
        Ok(())
    })?;
    if waits { stream.synchronise() } else { Ok(()) }
}

api!(
    fn cuMemsetD8_v2(address: u64, value: u8, count: u64) -> Result {
        fill(address, 0, &value.to_le_bytes(), [count, 1], None)
    }

    fn cuMemsetD8Async(address: u64, value: u8, count: u64, stream: Handle) -> Result {
        fill(address, 0, &value.to_le_bytes(), [count, 1], Some(stream))
    }

    fn cuMemsetD2D8_v2(address: u64, pitch: u64, value: u8, count: u64, rows: u64) -> Result {
        fill(address, pitch, &value.to_le_bytes(), [count, rows], None)
    }

    fn cuMemsetD2D8Async(
        address: u64,
        pitch: u64,
        value: u8,
        count: u64,
        rows: u64,
        stream: Handle,
    ) -> Result {
        fill(
            address,
            pitch,
            &value.to_le_bytes(),
            [count, rows],
            Some(stream),
        )
    }

    fn cuMemsetD16_v2(address: u64, value: u16, count: u64) -> Result {
        fill(address, 0, &value.to_le_bytes(), [count, 1], None)
    }

    fn cuMemsetD16Async(address: u64, value: u16, count: u64, stream: Handle) -> Result {
        fill(address, 0, &value.to_le_bytes(), [count, 1], Some(stream))
    }

    fn cuMemsetD2D16_v2(address: u64, pitch: u64, value: u16, count: u64, rows: u64) -> Result {
        fill(address, pitch, &value.to_le_bytes(), [count, rows], None)
    }

    fn cuMemsetD2D16Async(
        address: u64,
        pitch: u64,
        value: u16,
        count: u64,
        rows: u64,
        stream: Handle,
    ) -> Result {
        fill(
            address,
            pitch,
            &value.to_le_bytes(),
            [count, rows],
            Some(stream),
        )
    }

    fn cuMemsetD32_v2(address: u64, value: u32, count: u64) -> Result {
        fill(address, 0, &value.to_le_bytes(), [count, 1], None)
    }

    fn cuMemsetD32Async(address: u64, value: u32, count: u64, stream: Handle) -> Result {
        fill(address, 0, &value.to_le_bytes(), [count, 1], Some(stream))
    }

    fn cuMemsetD2D32_v2(address: u64, pitch: u64, value: u32, count: u64, rows: u64) -> Result {
        fill(address, pitch, &value.to_le_bytes(), [count, rows], None)
    }

    fn cuMemsetD2D32Async(
        address: u64,
        pitch: u64,
        value: u32,
        count: u64,
        rows: u64,
        stream: Handle,
    ) -> Result {
        fill(
            address,
            pitch,
            &value.to_le_bytes(),
            [count, rows],
            Some(stream),
        )
    }
);
