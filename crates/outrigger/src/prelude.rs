//! What a rayon program imports in place of `rayon::prelude::*`. See [`iter`](crate::iter).

pub use rayon::prelude::{
    FromParallelIterator, IndexedParallelIterator, ParallelBridge, ParallelDrainFull,
    ParallelDrainRange, ParallelExtend, ParallelIterator, ParallelString,
};

pub use crate::iter::{
    IntoPar as _, IntoParallelIterator, IntoParallelRefIterator, IntoParallelRefMutIterator,
    ParallelSlice, ParallelSliceMut,
};
