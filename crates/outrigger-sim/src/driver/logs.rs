//! The buffers in which a program asks for the compiler's messages.

use super::Result;
use super::ffi::{In, Out};

/// The `CUjit_option`s of the two logs. The option after each is its size.
const INFO_LOG: i32 = 3;
const ERROR_LOG: i32 = 5;

struct Log {
    buffer: Out<u8>,
    capacity: usize,
    /// The value of the size's option, which becomes the length.
    length: Out<usize>,
}

pub struct Logs([Option<Log>; 2]);

// SAFETY: the API's caller keeps the buffers while it uses a link, and uses a link on one thread at a time.
unsafe impl Send for Logs {}

impl Logs {
    /// Both arrays must have `count` items.
    pub unsafe fn find(count: u32, options: &In<i32>, values: *mut usize) -> Self {
        let value = |wanted| {
            // SAFETY: the caller's promise.
            let index = (0..count as usize)
                .find(|&index| unsafe { options.at(index) }.is_ok_and(|option| option == wanted))?;
            (!values.is_null()).then(|| values.wrapping_add(index))
        };
        Self([INFO_LOG, ERROR_LOG].map(|log| {
            let (buffer, size) = (value(log)?, value(log + 1)?);
            // SAFETY: both lie in the array, the value of a log's option is its buffer, and `Out` is a pointer.
            Some(unsafe {
                Log {
                    buffer: buffer.cast::<Out<u8>>().read(),
                    capacity: *size as u32 as usize,
                    length: std::mem::transmute::<*mut usize, Out<usize>>(size),
                }
            })
        }))
    }

    /// Writes the text of a failure, and passes the outcome on.
    pub fn fill(&self, outcome: Result) -> Result {
        let error = outcome
            .as_ref()
            .map_or_else(|failure| failure.text.as_str(), |()| "");
        for (log, text) in self.0.iter().zip(["", error]) {
            log.iter()
                .for_each(|log| log.length.offer(log.buffer.put_text(text, log.capacity)));
        }
        outcome
    }
}
