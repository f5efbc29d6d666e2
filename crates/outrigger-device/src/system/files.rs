//! The file functions that are more than one system call. Each asks of its arguments what C's does.

use std::ptr::null_mut;

use super::calls::{PATH_MAX, errno, number};
use super::memory::{free, malloc};
use super::{call, check};
use crate::bytes;

/// C's `DIR`. Linux's records are `struct dirent64`s as they stand.
#[repr(C)]
pub struct Folder {
    file: usize,
    next: usize,
    end: usize,
    records: [u64; 1024],
}

pub unsafe fn opendir(path: usize) -> *mut Folder {
    const DIRECTORY_CLOEXEC: usize = if super::IS_AARCH64 {
        0o40_000
    } else {
        0o200_000
    } | 0o2_000_000;
    // SAFETY: C's contract.
    match unsafe { call::<{ number::OPEN }>(path, DIRECTORY_CLOEXEC, 0, 0, 0) } {
        -1 => null_mut(),
        file => fdopendir(file as usize),
    }
}

pub fn fdopendir(file: usize) -> *mut Folder {
    let folder = malloc(size_of::<Folder>()).cast::<Folder>();
    if folder.is_null() {
        check(-errno::ENOMEM);
    } else {
        // SAFETY: it has just been allocated.
        unsafe { ((*folder).file, (*folder).next, (*folder).end) = (file, 0, 0) };
    }
    folder
}

pub unsafe fn readdir(folder: *mut Folder) -> *mut u8 {
    const RECORD_LENGTH: usize = 16;
    // SAFETY: C's contract. Linux fills the buffer with whole, aligned records.
    unsafe {
        let records = (&raw mut (*folder).records).cast::<u8>();
        if (*folder).next == (*folder).end {
            let room = size_of::<Folder>() - std::mem::offset_of!(Folder, records);
            let filled = call::<{ number::GETDENTS }>((*folder).file, records as usize, room, 0, 0);
            if filled <= 0 {
                return null_mut();
            }
            ((*folder).next, (*folder).end) = (0, filled as usize);
        }
        let record = records.add((*folder).next);
        (*folder).next += usize::from(record.add(RECORD_LENGTH).cast::<u16>().read());
        record
    }
}

pub unsafe fn dirfd(folder: *mut Folder) -> usize {
    // SAFETY: C's contract.
    unsafe { (*folder).file }
}

pub unsafe fn closedir(folder: *mut Folder) -> isize {
    // SAFETY: C's contract.
    unsafe {
        let file = dirfd(folder);
        free(folder.cast());
        call::<{ number::CLOSE }>(file, 0, 0, 0, 0)
    }
}

/// C's `struct iovec`.
#[repr(C)]
pub struct Piece {
    start: *mut u8,
    length: usize,
}

pub unsafe fn readv(file: usize, pieces: *const Piece, count: usize) -> isize {
    // SAFETY: C's contract.
    unsafe { transfer::<{ number::READ }>(file, std::slice::from_raw_parts(pieces, count)) }
}

pub unsafe fn writev(file: usize, pieces: *const Piece, count: usize) -> isize {
    // SAFETY: C's contract.
    unsafe { transfer::<{ number::WRITE }>(file, std::slice::from_raw_parts(pieces, count)) }
}

/// Reads or writes all the pieces with one call.
unsafe fn transfer<const NUMBER: usize>(file: usize, pieces: &[Piece]) -> isize {
    let total = pieces.iter().map(|piece| piece.length).sum();
    let joined = malloc(total);
    if joined.is_null() {
        return check(-errno::ENOMEM);
    }
    let copy = |total: usize| {
        pieces.iter().fold(0, |done, piece| {
            let (inside, length) = (joined.wrapping_add(done), piece.length.min(total - done));
            let (to, from) = if NUMBER == number::READ {
                (piece.start, inside)
            } else {
                (inside, piece.start)
            };
            // SAFETY: the caller vouches for the piece, and the buffer holds them all.
            unsafe { bytes::copy(to, from, length) };
            done + length
        })
    };
    if NUMBER == number::WRITE {
        copy(total);
    }
    // SAFETY: the buffer is that long.
    let result = unsafe { call::<NUMBER>(file, joined as usize, total, 0, 0) };
    if NUMBER == number::READ {
        copy(result.max(0) as usize);
    }
    // SAFETY: it was allocated above.
    unsafe { free(joined) };
    result
}

pub unsafe fn getcwd(buffer: usize, size: usize) -> usize {
    // SAFETY: C's contract.
    if unsafe { call::<{ number::GETCWD }>(buffer, size, 0, 0, 0) } < 0 {
        0
    } else {
        buffer
    }
}

pub unsafe fn realpath(path: usize, given: *mut u8) -> *mut u8 {
    let buffer = if given.is_null() {
        malloc(PATH_MAX)
    } else {
        given
    };
    // SAFETY: C's contract. The loader refuses a null buffer.
    unsafe {
        if call::<{ number::RESOLVE_PATH }>(path, buffer as usize, PATH_MAX, 0, 0) >= 0 {
            return buffer;
        }
        if given.is_null() {
            free(buffer);
        }
    }
    null_mut()
}

pub fn isatty(file: usize) -> isize {
    const TCGETS: usize = 0x5401;
    let mut settings = [0u32; 9];
    // SAFETY: the array has the size of Linux's `struct termios`.
    (unsafe { call::<{ number::IOCTL }>(file, TCGETS, &raw mut settings as usize, 0, 0) } == 0)
        .into()
}

pub unsafe fn futimens(file: usize, times: usize) -> isize {
    // SAFETY: C's contract. With no path, Linux takes the descriptor's own file.
    unsafe { call::<{ number::UTIMENSAT }>(file, 0, times, 0, 0) }
}
