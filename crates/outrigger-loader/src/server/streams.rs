//! The streams of a C program. They are the host C library's, so they buffer, seek and fail as C says.

use std::collections::HashMap;
use std::ffi::{CStr, c_int};

use libc::FILE;

unsafe extern "C" {
    safe static stdin: Stream;
    safe static stdout: Stream;
    safe static stderr: Stream;
}

/// The low bits of a tagged handle, which name a standard stream unless they are zero.
const TAG: u64 = 3;

/// The files that the program has open. No handle is used twice, so a stale one finds nothing.
#[derive(Default)]
pub struct Streams {
    files: HashMap<u64, Stream>,
    last: u64,
}

/// An open stream.
#[repr(transparent)]
pub struct Stream(*mut FILE);

// SAFETY: C's streams have locks of their own.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

/// Calls a function of `stdio.h`.
macro_rules! stdio {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: a `Stream` is open, each string ends with a NUL, and each buffer comes with its own length.
        unsafe { libc::$function($($argument),*) }
    };
}

pub fn flush_all() -> c_int {
    stdio!(fflush(std::ptr::null_mut()))
}

impl Streams {
    pub fn open(&mut self, path: &CStr, mode: &CStr) -> Option<u64> {
        let file =
            Some(stdio!(fopen(path.as_ptr(), mode.as_ptr()))).filter(|file| !file.is_null())?;
        self.last += TAG + 1;
        self.files.insert(self.last, Stream(file));
        Some(self.last)
    }

    pub fn close(&mut self, handle: u64) -> Option<c_int> {
        let stream = self.files.remove(&handle)?;
        Some(stdio!(fclose(stream.0)))
    }

    pub fn file(&self, handle: u64) -> Option<&Stream> {
        self.files.get(&handle)
    }

    /// LLVM's client puts a tag on a device address, whose other bits mean nothing here.
    pub fn tagged(&self, handle: u64) -> Option<&Stream> {
        match handle & TAG {
            0 => self.file(handle),
            1 => Some(&stdin),
            2 => Some(&stdout),
            _ => Some(&stderr),
        }
    }
}

impl Stream {
    pub fn output() -> &'static Self {
        &stdout
    }

    pub fn error() -> &'static Self {
        &stderr
    }

    pub fn write(&self, bytes: &[u8]) -> usize {
        stdio!(fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0))
    }

    pub fn read(&self, size: usize) -> Vec<u8> {
        self.before_reading();
        let mut bytes = vec![0u8; size];
        let count = stdio!(fread(bytes.as_mut_ptr().cast(), 1, size, self.0));
        bytes.truncate(count);
        bytes
    }

    /// A line with its NUL, or nothing.
    pub fn read_line(&self, room: c_int) -> Vec<u8> {
        self.before_reading();
        let mut bytes = vec![0u8; room.max(0) as usize];
        let is_read = !stdio!(fgets(bytes.as_mut_ptr().cast(), room, self.0)).is_null();
        let line = CStr::from_bytes_until_nul(&bytes).ok().filter(|_| is_read);
        line.map_or(Vec::new(), |line| line.to_bytes_with_nul().into())
    }

    /// A server that waits for input can flush nothing, whatever becomes of the kernel.
    fn before_reading(&self) {
        let fd = stdio!(fileno(self.0));
        // SAFETY: all zeros is a `stat`, which the call may fill.
        let is_file = unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            libc::fstat(fd, &mut status) == 0 && status.st_mode & libc::S_IFMT == libc::S_IFREG
        };
        if !is_file {
            flush_all();
        }
    }

    pub fn unread(&self, character: c_int) -> c_int {
        stdio!(ungetc(character, self.0))
    }

    pub fn seek(&self, offset: i64, whence: c_int) -> c_int {
        stdio!(fseek(self.0, offset, whence))
    }

    pub fn position(&self) -> i64 {
        stdio!(ftell(self.0))
    }

    pub fn flush(&self) -> c_int {
        stdio!(fflush(self.0))
    }

    pub fn is_at_end(&self) -> c_int {
        stdio!(feof(self.0))
    }

    pub fn has_failed(&self) -> c_int {
        stdio!(ferror(self.0))
    }

    pub fn clear_error(&self) {
        stdio!(clearerr(self.0));
    }
}
