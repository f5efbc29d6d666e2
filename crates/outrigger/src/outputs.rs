//! What a loop can write to.

use outrigger_abi::captures::Place;

use crate::producer::{Elements, Forward, Producer, Runs, borrowed};
use crate::{Buffer, Error, ErrorKind, ViewMut};

/// One output of a loop: `&mut` a `Vec`, slice, array, boxed slice or [`Buffer`], or a [`ViewMut`].
pub trait Output: Sized + sealed::Output<Self::Item> {
    /// The type of its items.
    type Item: Send;
}

/// One [`Output`], or a tuple of up to twelve with the same length.
pub trait Outputs: for<'i> Lend<'i> + sealed::Outputs {}

/// What [`Outputs`] lend to one call of a loop's closure.
///
/// ```compile_fail,E0521
/// let kept = std::sync::Mutex::new(None);
/// outrigger::Device::open()?.for_each(&mut [0], |_, item| *kept.lock().unwrap() = Some(item))?;
/// # Ok::<(), outrigger::Error>(())
/// ```
///
/// No two of them are the same:
///
/// ```compile_fail,E0499
/// let mut items = [0];
/// outrigger::Device::open()?.for_each_chunk((&mut items, &mut items), 1, |_, _| {})?;
/// # Ok::<(), outrigger::Error>(())
/// ```
// The defaulted parameter limits `for<'i>` to the lifetimes that `Self` outlives.
pub trait Lend<'i, Bound = &'i Self> {
    /// `&mut` an item, or a tuple of those.
    type Item;
    /// `&mut` a slice, or a tuple of those.
    type Chunk;
}

/// The length of the chunks of all outputs, or an array with one for each.
pub trait ChunkLengths: sealed::Lengths {}

impl ChunkLengths for usize {}
impl<const N: usize> ChunkLengths for [usize; N] {}

pub(crate) mod sealed {
    use super::*;

    pub trait Output<T> {
        fn into_view<'i>(self) -> ViewMut<'i, T>
        where
            Self: 'i;
    }

    pub trait Storage {
        type Item;
        fn place(&mut self) -> Place;
    }

    pub trait Outputs: for<'i> Lend<'i> {
        fn items<'i>(self) -> Result<impl Producer<Item = <Self as Lend<'i>>::Item>, Error>
        where
            Self: 'i;

        fn chunks<'i>(
            self,
            lengths: &[usize],
        ) -> Result<impl Producer<Item = <Self as Lend<'i>>::Chunk> + use<'i, Self>, Error>
        where
            Self: 'i;
    }

    pub trait Lengths {
        fn as_slice(&self) -> &[usize];
    }

    impl Lengths for usize {
        fn as_slice(&self) -> &[usize] {
            std::slice::from_ref(self)
        }
    }

    impl<const N: usize> Lengths for [usize; N] {
        fn as_slice(&self) -> &[usize] {
            self
        }
    }
}

macro_rules! storage {
    ($([$($generics:tt)*] $ty:ty => |$this:ident| $place:expr;)*) => {$(
        impl<$($generics)*> sealed::Storage for $ty {
            type Item = T;
            fn place(&mut self) -> Place {
                let $this = self;
                $place
            }
        }
    )*};
}

storage! {
    [T] [T] => |items| borrowed(items.as_mut_ptr(), items.len());
    [T, const N: usize] [T; N] => |items| items[..].place();
    [T] Vec<T> => |items| items[..].place();
    [T] Box<[T]> => |items| items[..].place();
    [T, S: sealed::Storage<Item = T> + ?Sized] &mut S => |inner| S::place(inner);
    [T] Buffer<T> => |buffer| buffer.view_mut(..).place;
    [T] ViewMut<'_, T> => |view| view.place;
}

impl<S: sealed::Storage<Item: Send> + ?Sized> Output for &mut S {
    type Item = S::Item;
}

impl<S: sealed::Storage + ?Sized> sealed::Output<S::Item> for &mut S {
    fn into_view<'i>(self) -> ViewMut<'i, S::Item>
    where
        Self: 'i,
    {
        ViewMut::of(S::place(self))
    }
}

impl<T: Send> Output for ViewMut<'_, T> {
    type Item = T;
}

impl<T> sealed::Output<T> for ViewMut<'_, T> {
    fn into_view<'i>(self) -> ViewMut<'i, T>
    where
        Self: 'i,
    {
        self
    }
}

impl<'i, O: Output> Lend<'i> for O {
    type Item = &'i mut O::Item;
    type Chunk = &'i mut [O::Item];
}

impl<O: Output> Outputs for O {}

impl<O: Output> sealed::Outputs for O {
    fn items<'i>(self) -> Result<impl Producer<Item = <Self as Lend<'i>>::Item>, Error>
    where
        Self: 'i,
    {
        Ok(Elements::from(self.into_view()))
    }

    fn chunks<'i>(
        self,
        lengths: &[usize],
    ) -> Result<impl Producer<Item = <Self as Lend<'i>>::Chunk> + use<'i, O>, Error>
    where
        Self: 'i,
    {
        let [length] = one_each(lengths)?;
        chunks_of(self.into_view(), length)
    }
}

macro_rules! tuple {
    ($($output:ident $index:tt),*) => {
        impl<'i, $($output: Output),*> Lend<'i> for ($($output,)*) {
            type Item = ($(&'i mut $output::Item,)*);
            type Chunk = ($(&'i mut [$output::Item],)*);
        }

        impl<$($output: Output),*> Outputs for ($($output,)*) {}

        impl<$($output: Output),*> sealed::Outputs for ($($output,)*) {
            fn items<'i>(self) -> Result<impl Producer<Item = <Self as Lend<'i>>::Item>, Error>
            where
                Self: 'i,
            {
                let all = ($(Elements::from(self.$index.into_view()),)*);
                agree("length", &[$(all.$index.outline().length),*]).map(|()| all)
            }

            fn chunks<'i>(
                self,
                lengths: &[usize],
            ) -> Result<impl Producer<Item = <Self as Lend<'i>>::Chunk> + use<'i, $($output),*>, Error>
            where
                Self: 'i,
            {
                let lengths: [usize; [$($index),*].len()] = one_each(lengths)?;
                let all = ($(chunks_of(self.$index.into_view(), lengths[$index])?,)*);
                agree("number of chunks", &[$(all.$index.outline().length),*]).map(|()| all)
            }
        }
    };
}

for_tuples!(tuple);

fn chunks_of<T>(items: ViewMut<T>, length: usize) -> Result<Runs<Elements<T>, Forward>, Error> {
    if length == 0 && !items.is_empty() {
        let message = "a chunk's length must not be 0";
        return Err(Error::new(ErrorKind::Shape, message));
    }
    Ok(Runs {
        items: items.into(),
        cut: Forward(length.max(1)),
    })
}

fn one_each<const N: usize>(lengths: &[usize]) -> Result<[usize; N], Error> {
    match *lengths {
        [length] => Ok([length; N]),
        _ => lengths.try_into().map_err(|_| {
            let message =
                format!("the chunks of {N} output(s) cannot have the lengths {lengths:?}");
            Error::new(ErrorKind::Shape, message)
        }),
    }
}

fn agree(what: &str, numbers: &[usize]) -> Result<(), Error> {
    if numbers.iter().all(|&number| number == numbers[0]) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Shape,
        format!("a loop's outputs must have one {what}, but theirs are {numbers:?}"),
    ))
}
