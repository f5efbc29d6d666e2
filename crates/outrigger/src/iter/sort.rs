//! The `par_sort` family. Integer keys are sorted by their bits, on any device. Others are compared, by a GPU's merge sort or by rayon.

use std::cmp::Ordering;
use std::mem::needs_drop;

use outrigger_abi::captures::Place;

use super::route::Route;
use crate::primitives::IntegerKey;
use crate::{Device, Error, ErrorKind, ViewMut};

/// On the processor, fewer items are sorted sooner by comparisons.
const FEWEST_BY_BITS: usize = 1 << 12;

/// rayon's way to do a sort.
pub type OnHost<'a, T> = &'a (dyn Fn(&mut [T]) + Sync);

/// What becomes of equal items on the processor. A GPU always keeps their order.
#[derive(Clone, Copy)]
pub enum Ties {
    Kept,
    /// The result then depends on the device, so no measurement may choose that.
    Shuffled,
}

#[track_caller]
pub fn by_items<T: Ord + Send>(items: ViewMut<T>, ties: Ties, on_host: OnHost<T>) {
    if const { IntegerKey::<T>::IS_POSSIBLE && !needs_drop::<T>() }
        && let Some(integer) = IntegerKey::new()
    {
        return by_bits::<T, T>(items, move |item| integer.bits(item), on_host);
    }
    by_comparison(items, &T::cmp, ties, on_host);
}

#[track_caller]
pub fn by_key<T: Send, K: Ord>(
    items: ViewMut<T>,
    key: &(impl Fn(&T) -> K + Sync),
    ties: Ties,
    on_host: OnHost<T>,
) {
    if const { IntegerKey::<K>::IS_POSSIBLE && !needs_drop::<T>() }
        && let Some(integer) = IntegerKey::new()
    {
        return by_bits::<T, K>(items, move |item| integer.bits(&key(item)), on_host);
    }
    by_comparison(
        items,
        &move |a: &T, b: &T| key(a).cmp(&key(b)),
        ties,
        on_host,
    );
}

/// A GPU makes the keys and sorts those. The processor leaves it all to rayon.
#[track_caller]
pub fn by_cached_key<T: Send, K: Ord + Send>(
    items: ViewMut<T>,
    key: &(impl Fn(&T) -> K + Sync),
    on_host: OnHost<T>,
) {
    let (route, place) = (Route::new(items.place.device), items.place);
    route.run_unmeasured(place.length, &mut |device, _| match device.is_processor() {
        true => leave_to_rayon(device, place, on_host),
        false => device.sort_by_compared_keys(ViewMut::of(place), key, K::cmp),
    });
}

#[track_caller]
pub fn by_comparison<T: Send>(
    items: ViewMut<T>,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
    ties: Ties,
    on_host: OnHost<T>,
) {
    let (route, place) = (Route::new(items.place.device), items.place);
    let is_less = move |a: &T, b: &T| compare(a, b).is_lt();
    let sort = &mut |device: &Device, _| match device.sort_on_gpu(ViewMut::of(place), is_less)? {
        true => Ok(()),
        false => leave_to_rayon(device, place, on_host),
    };
    match ties {
        Ties::Kept => route.run_whole(
            place.length,
            &|device, _, look| device.describe_comparison(items.view(..), &is_less, look),
            sort,
        ),
        Ties::Shuffled => route.run_unmeasured(place.length, sort),
    }
}

#[track_caller]
fn by_bits<T: Send, K>(items: ViewMut<T>, bits: impl Fn(&T) -> u64 + Sync, on_host: OnHost<T>) {
    let (route, place, bits) = (Route::new(items.place.device), items.place, &bits);
    let sort = &mut |device: &Device, _| {
        if device.is_processor() && place.length < FEWEST_BY_BITS {
            leave_to_rayon(device, place, on_host)
        } else if const { size_of::<K>() <= 4 } {
            device.sort_by_bits::<u32, T>(ViewMut::of(place), bits)
        } else {
            device.sort_by_bits::<u64, T>(ViewMut::of(place), bits)
        }
    };
    if place.length < FEWEST_BY_BITS {
        return route.run_unmeasured(place.length, sort);
    }
    let is_less = move |a: &T, b: &T| bits(a) < bits(b);
    route.run_whole(
        place.length,
        &|device, _, look| device.describe_comparison(items.view(..), &is_less, look),
        sort,
    );
}

/// The place must hold items that the caller has to itself.
#[track_caller]
fn leave_to_rayon<T: Send>(device: &Device, place: Place, on_host: OnHost<T>) -> Result<(), Error> {
    let processor = match device.is_processor() {
        true => device.clone(),
        false if place.device == Place::BORROWED => device.on_processor(),
        false => {
            let message = "a GPU cannot sort its buffer by what is not a total order; compare floats with `total_cmp`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    let items = ViewMut::<T>::of(place);
    processor.as_one_item(move || on_host(items.into_slice()))
}
