//! Makes a Rust program's system calls. `outrigger_device::system::calls` says how their arguments travel.

use std::collections::HashSet;
use std::ffi::{CStr, OsStr, c_int};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use outrigger_device::rpc::Slot;
use outrigger_device::system::calls::{self, Argument, PATH_MAX, number};

use outrigger_runtime::rpc::Halt;

#[cfg(target_arch = "aarch64")]
use super::aarch64::call;

pub struct System {
    staging: *mut u8,
    /// The descriptors that the program may use. The process has others, such as the driver's.
    files: HashSet<c_int>,
    /// What `current_exe` gives.
    image: PathBuf,
}

// SAFETY: the staging area is no thread's own, and the mailboxes order the accesses to it.
unsafe impl Send for System {}

impl System {
    pub const STAGING_SIZE: usize = 1 << 20;

    /// # Safety
    ///
    /// `staging` must be the address of [`System::STAGING_SIZE`] initialised bytes that outlive it.
    pub unsafe fn new(staging: *mut u8, image: PathBuf) -> Self {
        System {
            staging,
            files: [0, 1, 2].into(),
            image,
        }
    }

    /// Gives the result, or the negated `errno`.
    pub fn call(&mut self, slot: &Slot) -> Result<u64, Halt> {
        let [number, given @ .., _] = slot.map(|word| word as usize);
        let Some(signature) = calls::signature(number, given[1]) else {
            return Ok(-libc::ENOSYS as u64);
        };
        let (mut words, mut pieces) = ([0; 6], [&[][..]; 6]);
        for (index, &argument) in signature.arguments.iter().enumerate() {
            let (word, count) = (given[index], given[index + 1]);
            let size = match argument {
                Argument::Folder if word as c_int == libc::AT_FDCWD => None,
                Argument::File | Argument::Folder if !self.files.contains(&(word as c_int)) => {
                    return Ok(-libc::EBADF as u64);
                }
                Argument::Value | Argument::File | Argument::Folder => None,
                _ if word == 0 => None,
                Argument::Path => Some(self.measure_path(word)?),
                Argument::In(size) | Argument::Out(size) => Some(size.into()),
                Argument::Source | Argument::Sink => Some(count),
                Argument::Polls => Some(count.saturating_mul(size_of::<libc::pollfd>())),
            };
            words[index] = word;
            if let Some(size) = size {
                pieces[index] = self.staged(word, size)?;
                words[index] = self.staging.wrapping_add(word).expose_provenance();
            }
            if argument == Argument::Polls && !self.may_poll(pieces[index]) {
                return Ok(-libc::EBADF as u64);
            }
        }

        let path = CStr::from_bytes_until_nul(pieces[0]).ok();
        let path = OsStr::from_bytes(path.unwrap_or_default().to_bytes());
        // SAFETY: each pointer is null, or has in the staging area the room that the call's signature asks for.
        let result = unsafe {
            match number {
                number::GIVE_UP => {
                    return Err(Halt::Refused(String::from_utf8_lossy(pieces[0]).into()));
                }
                number::IGNORE_SIGPIPE => {
                    libc::signal(
                        libc::SIGPIPE,
                        if words[0] == 0 {
                            libc::SIG_DFL
                        } else {
                            libc::SIG_IGN
                        },
                    );
                    Ok(0)
                }
                number::DESCRIBE_ERROR => {
                    let mut text = [0u8; 256];
                    libc::strerror_r(words[0] as c_int, text.as_mut_ptr().cast(), text.len() - 1);
                    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
                    fill(words[1], words[2], text.to_bytes_with_nul())
                }
                number::RESOLVE_PATH => std::fs::canonicalize(path).and_then(|resolved| {
                    fill(
                        words[1],
                        words[2],
                        &[resolved.into_os_string().into_vec(), vec![0]].concat(),
                    )
                }),
                number::READLINK if path == "/proc/self/exe" => {
                    let image = self.image.as_os_str().as_bytes();
                    fill(words[1], words[2], &image[..image.len().min(words[2])])
                }
                _ => usize::try_from(call(number, words)).map_err(|_| io::Error::last_os_error()),
            }
        };
        // Linux closes a descriptor even if the call fails.
        if number == number::CLOSE {
            self.files.remove(&(words[0] as c_int));
        }
        if let Some(&file) = result.as_ref().ok().filter(|_| signature.opens) {
            self.files.insert(file as c_int);
        }
        Ok(result.map_or_else(
            |error| -error.raw_os_error().unwrap_or(libc::EINVAL) as u64,
            |value| value as u64,
        ))
    }

    fn may_poll(&self, polls: &[u8]) -> bool {
        let polls = polls.as_chunks::<{ size_of::<libc::pollfd>() }>().0.iter();
        let mut files = polls.map(|poll| u64::from_le_bytes(*poll) as c_int);
        files.all(|file| file < 0 || self.files.contains(&file))
    }

    /// With its NUL.
    fn measure_path(&self, offset: usize) -> Result<usize, Halt> {
        let room = Self::STAGING_SIZE.saturating_sub(offset).min(PATH_MAX);
        let path = CStr::from_bytes_until_nul(self.staged(offset, room)?);
        path.map(|path| path.count_bytes() + 1)
            .map_err(|_| Halt::Refused("sent a path that does not end".into()))
    }

    fn staged(&self, offset: usize, size: usize) -> Result<&[u8], Halt> {
        if offset.saturating_add(size) > Self::STAGING_SIZE {
            return Err(Halt::Refused(format!(
                "sent {size} bytes at offset {offset} of the staging area, which has {}",
                Self::STAGING_SIZE
            )));
        }
        // SAFETY: the range lies in the area, which is the server's during an exchange.
        Ok(unsafe { std::slice::from_raw_parts(self.staging.add(offset), size) })
    }
}

/// Here the numbers that travel are Linux's own. The arguments must be what the call needs.
#[cfg(not(target_arch = "aarch64"))]
unsafe fn call(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> std::ffi::c_long {
    // SAFETY: the caller vouches for them.
    unsafe { libc::syscall(number as _, a, b, c, d, e, f) }
}

/// Answers with bytes, and gives their number. `address` must be 0 or have that much room.
unsafe fn fill(address: usize, room: usize, bytes: &[u8]) -> io::Result<usize> {
    if address == 0 || bytes.len() > room {
        return Err(io::Error::from_raw_os_error(libc::ERANGE));
    }
    let to = std::ptr::with_exposed_provenance_mut::<u8>(address);
    // SAFETY: the caller vouches for the room.
    unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(bytes.len())
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn handles_offsets_and_lengths_are_checked() {
        const END: usize = System::STAGING_SIZE;
        let mut staging = vec![b'x'; END];
        // SAFETY: the vector has that size, and outlives it.
        let mut system = unsafe { System::new(staging.as_mut_ptr(), PathBuf::new()) };
        let mut call = |[number, a, b, c]: [usize; 4]| {
            let result = system.call(&[number, a, b, c, 0, 0, 0, 0].map(|word| word as u64));
            result.ok().map(|result| result as c_int)
        };
        let (_reader, writer) = io::pipe().unwrap();
        let foreign = writer.as_raw_fd() as usize;
        assert_eq!(call([number::WRITE, foreign, 16, 1]), Some(-libc::EBADF));
        assert_eq!(call([number::CLOSE, foreign, 0, 0]), Some(-libc::EBADF));
        const FORK: usize = 57;
        assert_eq!(call([FORK, 0, 0, 0]), Some(-libc::ENOSYS));
        assert_eq!(
            call([number::DESCRIBE_ERROR, 2, 0, 99]),
            Some(-libc::ERANGE)
        );
        assert_eq!(call([number::GETRANDOM, END - 8, 8, 0]), Some(8));
        for refused in [
            [number::GETRANDOM, END - 8, 9, 0],
            [number::GETRANDOM, 16, usize::MAX, 0],
            [number::OPEN, 16, 0, 0],
            [number::OPEN, usize::MAX, 0, 0],
        ] {
            assert_eq!(call(refused), None, "{refused:?}");
        }
    }
}
