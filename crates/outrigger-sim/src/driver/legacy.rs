//! The oldest way to launch, in which a function keeps its block's shape and its arguments.

use super::Result;
use super::ffi::{In, invalid};
use super::handles::{self, Handle};
use super::launch::{Arguments, Shape, launch};
use super::module::Function;
use super::stream::Attributes;
use crate::{card, lock};

#[derive(Clone, Default)]
pub struct Settings {
    block: [u32; 3],
    shared: u32,
    bytes: Vec<u8>,
    size: usize,
}

fn change(function: Handle, change: impl FnOnce(&mut Settings)) -> Result {
    change(&mut lock(&handles::get::<Function>(function)?.legacy));
    Ok(())
}

fn require_room(end: u64) -> Result<usize> {
    let limit = card::max_parameters((u32::MAX, 0));
    if end > limit.into() {
        return invalid(format!("arguments take at most {limit} bytes"));
    }
    Ok(end as usize)
}

fn set_bytes(function: Handle, offset: u32, bytes: &[u8]) -> Result {
    let end = require_room(u64::from(offset) + bytes.len() as u64)?;
    change(function, |settings| {
        settings.bytes.resize(settings.bytes.len().max(end), 0);
        settings.bytes[offset as usize..end].copy_from_slice(bytes);
    })
}

fn start(function: Handle, [width, height]: [u32; 2], stream: Handle) -> Result {
    let Settings {
        block,
        shared,
        mut bytes,
        size,
    } = lock(&handles::get::<Function>(function)?.legacy).clone();
    bytes.resize(size, 0);
    let extra = [1, bytes.as_ptr() as usize, 2, &raw const size as usize, 0];
    let arguments = Arguments {
        pointers: In::NULL,
        extra: In::of(&extra),
    };
    launch(
        function,
        Shape {
            grid: [width, height, 1],
            block,
            shared,
        },
        stream,
        &arguments,
        Attributes::new(),
    )
}

api!(
    fn cuFuncSetBlockShape(function: Handle, x: u32, y: u32, z: u32) -> Result {
        change(function, |settings| settings.block = [x, y, z])
    }

    fn cuFuncSetSharedSize(function: Handle, bytes: u32) -> Result {
        change(function, |settings| settings.shared = bytes)
    }

    fn cuParamSetSize(function: Handle, size: u32) -> Result {
        let size = require_room(size.into())?;
        change(function, |settings| settings.size = size)
    }

    fn cuParamSeti(function: Handle, offset: u32, value: u32) -> Result {
        set_bytes(function, offset, &value.to_le_bytes())
    }

    fn cuParamSetf(function: Handle, offset: u32, value: f32) -> Result {
        set_bytes(function, offset, &value.to_le_bytes())
    }

    fn cuParamSetv(function: Handle, offset: u32, bytes: In<u8>, size: u32) -> Result {
        // SAFETY: the API's caller passes that many bytes.
        set_bytes(function, offset, &unsafe {
            bytes.list(require_room(size.into())?)
        }?)
    }

    fn cuLaunch(function: Handle) -> Result {
        start(function, [1, 1], 0)
    }

    fn cuLaunchGrid(function: Handle, width: u32, height: u32) -> Result {
        start(function, [width, height], 0)
    }

    fn cuLaunchGridAsync(function: Handle, width: u32, height: u32, stream: Handle) -> Result {
        start(function, [width, height], stream)
    }
);
