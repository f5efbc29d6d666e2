//! Brings back outputs that hold pointers.
//!
//! The kernel has worked on copies of all that they own. What they hold afterwards is walked in an [`Image`] of the
//! device's memory. A copy that is still held goes back into its original, a block of the device's heap becomes a new
//! allocation, and an original whose copy is gone is freed, without its destructor: the kernel has run that.
//!
//! **Invariant:** the host's memory changes only when every pointer is known to have a home.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

use outrigger_abi::captures::Hold;

use super::image::{Image, holding};
use super::reach::{Reach, Role, Span};
use super::regions::Regions;
use super::walk::{LOWEST_ADDRESS, Terrain, Walk, unsupported};
use crate::program::Loop;
use crate::{Device, Error};

/// # Safety
///
/// The outputs in `sent` must still be borrowed, and the kernel must have run to its end.
pub unsafe fn bring_back(
    device: &Device,
    program: &Loop,
    regions: &Regions,
    sent: &Reach,
    image: &Image,
) -> Result<(), Error> {
    // SAFETY: the walk reads only the image.
    let mut walk = unsafe {
        Walk::new(
            program,
            &program.routes.copying.inside,
            device,
            Terrain::Returned(image),
        )
    };
    for &(span, (start, shape, count)) in &sent.roots {
        // An array's pointer to its own data is no root, since the loop may have freed that.
        if regions
            .home(span)
            .is_some_and(|region| region.role != Role::Owned)
        {
            walk.root(
                (regions.translate(span, start) as usize, shape, count),
                Role::Output,
            );
        }
    }
    let found = walk.finish()?;
    let (is_held, blocks) = sort_out(&found, regions, image)?;
    // SAFETY: the outputs hold each `Arc` that they held, and the job or the store each that they hold now.
    unsafe { recount(sent, &found) }?;

    let blocks = Vec::from_iter(blocks.into_iter().map(|(range, align)| {
        let skew = range.start % align;
        let layout =
            Layout::from_size_align(skew + range.len(), align).expect("the device had room for it");
        // SAFETY: no block is empty.
        let start = unsafe { alloc(layout) };
        if start.is_null() {
            handle_alloc_error(layout);
        }
        (range, start.expose_provenance() + skew)
    }));
    let home = |span: &Span| match (span.kept, image.find(&span.range())) {
        (Some(host), _) => host as usize,
        _ if span.bytes == 0 && span.start < LOWEST_ADDRESS => span.start,
        _ if span.bytes == 0 => span.align,
        (_, chunk) => match chunk.and_then(|chunk| Some((chunk, chunk.region?))) {
            Some((chunk, region)) => regions.all()[region].start + (span.start - chunk.range.start),
            None => {
                let (range, host) =
                    holding(&blocks, &span.range(), |block| &block.0).expect("it is in a block");
                host + (span.start - range.start)
            }
        },
    };
    let local = |start: usize, bytes: usize| {
        image
            .local(&(start..start + bytes))
            .expect("the walk has been there")
    };
    // SAFETY: each slot and patch lies in the image, and each home has room for its bytes and is the outputs' alone.
    unsafe {
        for &(slot, span) in &found.slots {
            let (slot, span) = (
                local(slot, size_of::<usize>()).cast::<usize>(),
                &found.spans[span],
            );
            slot.write_unaligned(
                slot.read_unaligned()
                    .wrapping_sub(span.start)
                    .wrapping_add(home(span)),
            );
        }
        for patch in &found.patches {
            let width = patch.width.into();
            local(patch.address, width)
                .copy_from_nonoverlapping(patch.value.to_le_bytes().as_ptr(), width);
        }
        let copy = |range: &Range<usize>, host: usize| {
            with_exposed_provenance_mut::<u8>(host)
                .copy_from_nonoverlapping(local(range.start, range.len()), range.len())
        };
        blocks.iter().for_each(|(range, host)| copy(range, *host));
        for (chunk, index) in image
            .chunks()
            .iter()
            .filter_map(|chunk| Some((chunk, chunk.region?)))
        {
            let region = &regions.all()[index];
            if region.role != Role::Owned || is_held[index] {
                copy(&chunk.range, region.start);
            } else {
                let layout = Layout::from_size_align_unchecked(chunk.range.len(), region.own_align);
                dealloc(with_exposed_provenance_mut(region.start), layout);
            }
        }
    }
    Ok(())
}

/// Bytes of the device's heap that become one allocation, with its alignment.
type Block = (Range<usize>, usize);

/// Gives for each region whether anything points into it, and the blocks in the order of their addresses.
fn sort_out(
    found: &Reach,
    regions: &Regions,
    image: &Image,
) -> Result<(Vec<bool>, Vec<Block>), Error> {
    let stray = || {
        unsupported("it leaves a pointer in an output to what the host does not have, such as a buffer's item; write a copy or an index".into())
    };
    let (mut is_held, mut new) = (vec![false; regions.all().len()], Vec::new());
    for span in found.spans.iter().filter(|span| span.bytes != 0) {
        let owns = span.role == Role::Owned;
        if span.kept.is_some() {
            (!owns || span.hold == Hold::Counted)
                .then_some(())
                .ok_or_else(stray)?;
            continue;
        }
        let chunk = image.find(&span.range()).ok_or_else(stray)?;
        match chunk.region {
            Some(index)
                if owns
                    && (regions.all()[index].role != Role::Owned
                        || chunk.range != span.range()) =>
            {
                return Err(stray());
            }
            Some(index) => is_held[index] = true,
            None => new.push(span),
        }
    }
    new.sort_unstable_by_key(|span| (span.start, Reverse(span.bytes), span.role != Role::Owned));
    let mut blocks = Vec::<Block>::new();
    for span in new {
        match blocks.last_mut() {
            Some((range, _)) if span.range().end <= range.end => {}
            // Only what the loop has leaked can be seen in pieces.
            Some((range, align)) if span.start < range.end => {
                (range.end, *align) = (span.range().end, span.align.max(*align))
            }
            _ => blocks.push((span.range(), span.align)),
        }
    }
    Ok((is_held, blocks))
}

/// Gives each `Arc` that the outputs share with others the count for what they hold now.
///
/// # Safety
///
/// They must be alive.
unsafe fn recount(sent: &Reach, found: &Reach) -> Result<(), Error> {
    let mut changes = BTreeMap::from_iter(
        sent.counted
            .iter()
            .map(|&(address, count)| (address, -(count as isize))),
    );
    for span in found.slots.iter().map(|slot| &found.spans[slot.1]) {
        if let Some(host) = span.kept.filter(|_| span.hold == Hold::Counted) {
            *changes.entry(host as usize).or_default() += 1;
        }
    }
    // SAFETY: an `Arc`'s target starts with its strong count.
    let count = |address| unsafe { AtomicUsize::from_ptr(with_exposed_provenance_mut(address)) };
    for (done, (&address, &change)) in changes.iter().enumerate() {
        let apply = |old: usize| old.checked_add_signed(change).filter(|&new| new != 0);
        if count(address)
            .fetch_update(Release, Relaxed, apply)
            .is_err()
        {
            for (&address, &change) in changes.iter().take(done) {
                count(address).fetch_sub(change as usize, Relaxed);
            }
            let why = "it drops the last holder of an `Arc` that has a `Weak`, or that another thread has just let go of; keep a clone until the loop has ended";
            return Err(unsupported(why.into()));
        }
    }
    Ok(())
}
