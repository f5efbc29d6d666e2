//! Allocating, freeing and asking about memory.

use std::ptr::NonNull;
use std::sync::Arc;

use super::Result;
use super::context::{self, Context};
use super::device::require_device;
use super::ffi::{In, Out, invalid};
use super::handles::{self, Handle};
use super::stream::Stream;
use crate::card;
use crate::memory::{self, Allocation, Kind};
use crate::status::Status;

/// The device's one memory pool. It keeps nothing, so that a use after free can be caught.
const POOL: Handle = 0x1d00_0000_0000;

/// An allocation that a context owns.
struct Owned(Arc<Allocation>);

impl Drop for Owned {
    fn drop(&mut self) {
        memory::release(&self.0, "its context was destroyed".into());
    }
}

fn allocate(context: &Context, address: &Out<u64>, kind: Kind, size: u64) -> Result {
    address.put(0)?;
    let allocation =
        memory::allocate(kind, size, None, context.checks).ok_or(Status::OUT_OF_MEMORY)?;
    address.put(handles::insert(
        allocation.base,
        context.handle,
        Owned(allocation),
    ))
}

fn allocate_some(address: &Out<u64>, kind: Kind, size: u64) -> Result {
    let context = context::current()?;
    if size == 0 {
        return invalid("the size is 0");
    }
    allocate(&context, address, kind, size)
}

/// As [`allocate`], for the calls that answer a size of 0 with a null pointer.
fn allocate_any(context: &Context, address: &Out<u64>, kind: Kind, size: u64) -> Result {
    if size == 0 {
        address.put(0)
    } else {
        allocate(context, address, kind, size)
    }
}

/// Takes an allocation of one of `kinds` from its context.
fn disown(address: u64, kinds: &[Kind]) -> Result<Arc<Owned>> {
    match (handles::get::<Owned>(address), memory::find(address)) {
        (Ok(owned), _) if kinds.contains(&owned.0.kind) => handles::remove(address),
        (_, Some(allocation)) => invalid(format!(
            "{address:#x} is {} bytes into {allocation}, and this call cannot free that",
            address - allocation.base
        )),
        _ if memory::is_device_address(address) => {
            invalid(format!("{address:#x} {}", memory::diagnose(address).1))
        }
        _ => invalid(format!(
            "{address:#x} is not the start of a live allocation"
        )),
    }
}

fn free(address: u64, kinds: &[Kind], call: &str) -> Result {
    context::current()?.synchronise()?;
    if address != 0 {
        memory::release(
            &disown(address, kinds)?.0,
            format!("the host called {call}"),
        );
    }
    Ok(())
}

fn allocation_at(address: u64) -> Result<Arc<Allocation>> {
    memory::find(address).ok_or(Status::INVALID_VALUE.into())
}

/// Writes one `CUpointer_attribute`. Those of an unknown pointer are zero.
fn pointer_attribute(
    value: Out<u64>,
    attribute: i32,
    address: u64,
    allocation: Option<&Allocation>,
) -> Result {
    let of = |property: &dyn Fn(&Allocation) -> u64| allocation.map_or(0, property);
    let narrow = match attribute {
        1 => {
            return value.put(of(&|allocation| {
                handles::owner(allocation.base).unwrap_or(0)
            }));
        }
        3 => return value.put(of(&|_| address)),
        4 => {
            return value.put(of(&|allocation| {
                if allocation.kind.host_can_reach() {
                    address
                } else {
                    0
                }
            }));
        }
        7 | 11 | 19 => return value.put(of(&|allocation| allocation.base)),
        12 | 18 => return value.put(of(&|allocation| allocation.size)),
        2 => of(&|allocation| {
            if matches!(allocation.kind, Kind::Pinned | Kind::Registered) {
                1
            } else {
                2
            }
        }),
        8 => of(&|allocation| (allocation.kind == Kind::Managed).into()),
        13 => of(&|_| 1),
        6 | 9 | 10 | 15 => 0,
        _ => return invalid(format!("the simulator lacks pointer attribute {attribute}")),
    };
    value.narrow().put(narrow as u32)
}

api!(
    fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Result {
        context::current()?;
        free.offer(memory::available());
        total.offer(card::MEMORY);
        Ok(())
    }

    fn cuMemAlloc_v2(address: Out<u64>, size: u64) -> Result {
        allocate_some(&address, Kind::Device, size)
    }

    fn cuMemAllocPitch_v2(
        address: Out<u64>,
        pitch: Out<u64>,
        width: u64,
        height: u64,
        _item_size: u32,
    ) -> Result {
        let row = width
            .checked_next_multiple_of(512)
            .ok_or(Status::OUT_OF_MEMORY)?;
        pitch.put(row)?;
        allocate_some(&address, Kind::Device, row.saturating_mul(height))
    }

    fn cuMemAllocManaged(address: Out<u64>, size: u64, _flags: u32) -> Result {
        allocate_some(&address, Kind::Managed, size)
    }

    fn cuMemAllocHost_v2(address: Out<u64>, size: u64) -> Result {
        allocate_any(&*context::current()?, &address, Kind::Pinned, size)
    }

    fn cuMemHostAlloc(address: Out<u64>, size: u64, _flags: u32) -> Result {
        allocate_any(&*context::current()?, &address, Kind::Pinned, size)
    }

    fn cuMemAllocAsync(address: Out<u64>, size: u64, stream: Handle) -> Result {
        allocate_any(&Stream::find(stream)?.context, &address, Kind::Device, size)
    }

    fn cuMemAllocFromPoolAsync(
        address: Out<u64>,
        size: u64,
        pool: Handle,
        stream: Handle,
    ) -> Result {
        if pool != POOL {
            return Err(Status::INVALID_HANDLE.into());
        }
        allocate_any(&Stream::find(stream)?.context, &address, Kind::Device, size)
    }

    #[also(cuDeviceGetMemPool)]
    fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Result {
        require_device(device)?;
        pool.put(POOL)
    }

    #[also(cuMemPoolTrimTo)]
    fn cuMemPoolSetAttribute(pool: Handle) -> Result {
        if pool == POOL {
            Ok(())
        } else {
            Err(Status::INVALID_HANDLE.into())
        }
    }

    fn cuMemFree_v2(address: u64) -> Result {
        free(address, &[Kind::Device, Kind::Managed], "cuMemFree")
    }

    fn cuMemFreeHost(address: u64) -> Result {
        free(address, &[Kind::Pinned], "cuMemFreeHost")
    }

    fn cuMemFreeAsync(address: u64, stream: Handle) -> Result {
        let stream = Stream::find(stream)?;
        if address == 0 {
            return Ok(());
        }
        let owned = disown(address, &[Kind::Device, Kind::Managed])?;
        stream.submit(move || {
            memory::release(&owned.0, "a stream reached cuMemFreeAsync".into());
            Ok(())
        })
    }

    #[also(cuMemHostRegister)]
    fn cuMemHostRegister_v2(data: Option<NonNull<u8>>, size: u64, _flags: u32) -> Result {
        let context = context::current()?;
        let Some(data) =
            data.filter(|data| size != 0 && !memory::is_device_address(data.as_ptr() as u64))
        else {
            return invalid("the range is empty, or is not host memory");
        };
        // SAFETY: the API's caller keeps the memory until it is unregistered, which waits for the kernels.
        let allocation = unsafe { memory::register(data, size) }
            .ok_or(Status::HOST_MEMORY_ALREADY_REGISTERED)?;
        handles::insert(allocation.base, context.handle, Owned(allocation));
        Ok(())
    }

    fn cuMemHostUnregister(address: u64) -> Result {
        allocation_at(address).or(Err(Status::HOST_MEMORY_NOT_REGISTERED))?;
        free(address, &[Kind::Registered], "cuMemHostUnregister")
    }

    fn cuMemHostGetDevicePointer_v2(address: Out<u64>, host: u64, _flags: u32) -> Result {
        context::current()?;
        if allocation_at(host)?.kind.host_can_reach() {
            address.put(host)
        } else {
            Err(Status::INVALID_VALUE.into())
        }
    }

    fn cuMemGetAddressRange_v2(base: Out<u64>, size: Out<u64>, address: u64) -> Result {
        let allocation = allocation_at(address).or(Err(Status::NOT_FOUND))?;
        base.offer(allocation.base);
        size.offer(allocation.size);
        Ok(())
    }

    // These only say where managed memory should live, so their other arguments are not read.
    #[also(cuMemAdvise_v2, cuMemPrefetchAsync, cuMemPrefetchAsync_v2)]
    fn cuMemAdvise(address: u64) -> Result {
        context::current()?;
        if allocation_at(address)?.kind == Kind::Managed {
            Ok(())
        } else {
            invalid("the memory is not managed")
        }
    }

    fn cuStreamAttachMemAsync(stream: Handle, address: u64, _length: u64, _flags: u32) -> Result {
        Stream::find(stream)?;
        allocation_at(address).map(drop)
    }

    fn cuPointerGetAttribute(value: Out<u64>, attribute: i32, address: u64) -> Result {
        pointer_attribute(value, attribute, address, Some(&*allocation_at(address)?))
    }

    fn cuPointerGetAttributes(
        count: u32,
        attributes: In<i32>,
        values: In<Out<u64>>,
        address: u64,
    ) -> Result {
        let allocation = memory::find(address);
        (0..count as usize).try_for_each(|index| {
            // SAFETY: the API's caller passes `count` of each.
            let (attribute, value) = unsafe { (attributes.at(index)?, values.at(index)?) };
            pointer_attribute(value, attribute, address, allocation.as_deref())
        })
    }
);
