//! Allocating, freeing and asking about memory.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use super::Result;
use super::context::{self, Context};
use super::ffi::{In, Out, invalid};
use super::graph::Reservation;
use super::handles::{self, Handle};
use super::pool::Loan;
use super::stream::Stream;
use super::work::Work;
use crate::memory::{self, Allocation, Kind};
use crate::profile::{self, Tally};
use crate::status::Status;
use crate::{card, lock};

/// An allocation that a context owns.
struct Owned {
    /// It is gone from here once a stream has been told to free it.
    allocation: Mutex<Option<Arc<Allocation>>>,
    kind: Kind,
    /// Those that pinned memory was asked for with.
    flags: u32,
    loan: Option<Loan>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(allocation) = lock(&self.allocation).take() {
            memory::release(&allocation, "its context was destroyed".into());
        }
    }
}

fn own(context: &Context, allocation: Arc<Allocation>, flags: u32, loan: Option<Loan>) -> u64 {
    let (base, kind) = (allocation.base, allocation.kind);
    let allocation = Mutex::new(Some(allocation));
    handles::insert(
        base,
        context.handle,
        Owned {
            allocation,
            kind,
            flags,
            loan,
        },
    )
}

pub fn count_allocation(size: u64) {
    profile::add(Tally::Allocations, 1);
    profile::add(Tally::BytesAllocated, size);
}

/// A size of 0 gives a null pointer.
pub fn allocate(
    context: &Context,
    kind: Kind,
    size: u64,
    flags: u32,
    loan: Option<Loan>,
) -> Result<u64> {
    if size == 0 {
        return Ok(0);
    }
    let allocation =
        memory::allocate(kind, size, None, context.checks()).ok_or(Status::OUT_OF_MEMORY)?;
    count_allocation(size);
    Ok(own(context, allocation, flags, loan))
}

/// The allocations that belong to no stream.
fn allocate_now(address: &Out<u64>, kind: Kind, size: u64, flags: u32) -> Result {
    let context = context::current()?;
    address.put(0)?;
    if size == 0 && kind != Kind::Pinned {
        return invalid("the size is 0");
    }
    lock(&context.captures).forbid_side_effect()?;
    address.put(allocate(&context, kind, size, flags, None)?)
}

/// Takes an allocation of one of `kinds` from its context.
fn disown(address: u64, kinds: &[Kind]) -> Result<Arc<Allocation>> {
    if kinds.contains(&Kind::Device)
        && let Some(allocation) = Reservation::give_up(address)
    {
        return Ok(allocation);
    }
    match (handles::get::<Owned>(address), memory::find(address)) {
        (Ok(owned), _) if kinds.contains(&owned.kind) => {
            handles::remove::<Owned>(address)?;
            lock(&owned.allocation)
                .take()
                .ok_or(Status::INVALID_VALUE.into())
        }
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
    let context = context::current()?;
    if address == 0 {
        return Ok(());
    }
    lock(&context.captures).forbid_side_effect()?;
    profile::add(Tally::ImplicitWaits, 1);
    let owner = handles::owner(address).and_then(|owner| handles::get::<Context>(owner).ok());
    for context in [context].into_iter().chain(owner) {
        context.schedule.wait(&context.schedule.all_work())?;
    }
    memory::release(&*disown(address, kinds)?, format!("the host called {call}"));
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
        17 => {
            let owned =
                allocation.and_then(|allocation| handles::get::<Owned>(allocation.base).ok());
            return value.put(
                owned
                    .and_then(|owned| Some(owned.loan.as_ref()?.pool))
                    .unwrap_or(0),
            );
        }
        16 => of(&|_| 3), // It can be read and written.
        2 => of(&|allocation| {
            if matches!(allocation.kind, Kind::Pinned | Kind::Registered) {
                1
            } else {
                2
            }
        }),
        8 => of(&|allocation| (allocation.kind == Kind::Managed).into()),
        13 => of(&|_| 1),
        6 | 9 | 10 | 14 | 15 | 21 => 0,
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
        allocate_now(&address, Kind::Device, size, 0)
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
        allocate_now(&address, Kind::Device, row.saturating_mul(height), 0)
    }

    fn cuMemAllocManaged(address: Out<u64>, size: u64, _flags: u32) -> Result {
        allocate_now(&address, Kind::Managed, size, 0)
    }

    fn cuMemAllocHost_v2(address: Out<u64>, size: u64) -> Result {
        allocate_now(&address, Kind::Pinned, size, 0)
    }

    fn cuMemHostAlloc(address: Out<u64>, size: u64, flags: u32) -> Result {
        allocate_now(&address, Kind::Pinned, size, flags)
    }

    fn cuMemHostGetFlags(flags: Out<u32>, address: u64) -> Result {
        match handles::get::<Owned>(allocation_at(address)?.base) {
            Ok(owned) if matches!(owned.kind, Kind::Pinned | Kind::Registered) => {
                flags.put(owned.flags)
            }
            _ => Err(Status::INVALID_VALUE.into()),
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
        if stream.is_captured()? {
            return stream.submit(Work::Free(Reservation::find(address)?.allocation.clone()));
        }
        stream.submit(Work::Free(disown(address, &[Kind::Device, Kind::Managed])?))
    }

    #[also(cuMemHostRegister)]
    fn cuMemHostRegister_v2(data: Option<NonNull<u8>>, size: u64, flags: u32) -> Result {
        let context = context::current()?;
        let Some(data) =
            data.filter(|data| size != 0 && !memory::is_device_address(data.as_ptr() as u64))
        else {
            return invalid("the range is empty, or is not host memory");
        };
        // SAFETY: the API's caller keeps the memory until it is unregistered, which waits for the kernels.
        let allocation = unsafe { memory::register(data, size) }
            .ok_or(Status::HOST_MEMORY_ALREADY_REGISTERED)?;
        own(&context, allocation, flags, None);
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

    // The only one asks that synchronous copies be synchronous.
    fn cuPointerSetAttribute(_value: usize, attribute: i32, address: u64) -> Result {
        match attribute {
            6 => allocation_at(address).map(drop),
            _ => invalid(format!("pointer attribute {attribute} cannot be set")),
        }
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
