//! The two ways to write each everyday loop: by index, and as the chain that a rayon user would write.

use std::ops::Range;

use outrigger::prelude::*;
use outrigger::{Device, Error};

pub enum Form<'a> {
    Index(&'a Device),
    Chain,
}

impl Form<'_> {
    pub fn for_each<T: Send>(
        &self,
        out: &mut [T],
        body: impl Fn(usize, &mut T) + Send + Sync,
    ) -> Result<(), Error> {
        let Form::Index(dev) = self else {
            out.par_iter_mut().enumerate().for_each(|(i, o)| body(i, o));
            return Ok(());
        };
        dev.for_each(out, body)
    }

    pub fn for_each_chunk<T: Send>(
        &self,
        out: &mut [T],
        length: usize,
        body: impl Fn(usize, &mut [T]) + Send + Sync,
    ) -> Result<(), Error> {
        let Form::Index(dev) = self else {
            let chunks = out.par_chunks_mut(length).enumerate();
            chunks.for_each(|(i, chunk)| body(i, chunk));
            return Ok(());
        };
        dev.for_each_chunk(out, length, body)
    }

    pub fn for_each_2d<T: Send>(
        &self,
        out: &mut [T],
        width: usize,
        body: impl Fn(usize, usize, &mut T) + Send + Sync,
    ) -> Result<(), Error> {
        let Form::Index(dev) = self else {
            out.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
                row.iter_mut().enumerate().for_each(|(x, o)| body(x, y, o));
            });
            return Ok(());
        };
        dev.for_each_2d(out, width, body)
    }

    pub fn for_each_3d<T: Send>(
        &self,
        out: &mut [T],
        width: usize,
        height: usize,
        body: impl Fn(usize, usize, usize, &mut T) + Send + Sync,
    ) -> Result<(), Error> {
        let Form::Index(dev) = self else {
            out.par_chunks_mut(width).enumerate().for_each(|(r, row)| {
                let (y, z) = (r % height, r / height);
                row.iter_mut()
                    .enumerate()
                    .for_each(|(x, o)| body(x, y, z, o));
            });
            return Ok(());
        };
        dev.for_each_3d(out, width, height, body)
    }

    pub fn for_range(
        &self,
        range: Range<usize>,
        body: impl Fn(usize) + Send + Sync,
    ) -> Result<(), Error> {
        let Form::Index(dev) = self else {
            range.into_par_iter().for_each(body);
            return Ok(());
        };
        dev.for_range(range, body)
    }

    pub fn reduce<T: Copy + Send + Sync>(
        &self,
        range: Range<usize>,
        identity: T,
        map: impl Fn(usize) -> T + Send + Sync,
        combine: impl Fn(T, T) -> T + Send + Sync,
    ) -> Result<T, Error> {
        let Form::Index(dev) = self else {
            return Ok(range.into_par_iter().map(map).reduce(|| identity, combine));
        };
        dev.reduce(range, identity, map, combine)
    }
}
