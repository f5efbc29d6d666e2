//! lld's cache of each module's machine code.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use object::elf::{FileHeader64, SHT_NULL};
use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadRef};

/// Removes the entries that were cut short, as by a power cut. lld checks none, and even takes an empty one for a
/// module without code.
pub fn drop_damaged_entries(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        // The other files are a time stamp, and entries that some link is still writing.
        if !entry.file_name().as_bytes().starts_with(b"llvmcache-") {
            continue;
        }
        // lld drops the entries that have not been read for a week.
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NOATIME)
            .open(entry.path())
            .or_else(|_| File::open(entry.path()));
        if file.is_ok_and(|file| !has_its_end(&ReadCache::new(file))) {
            // Another link may have removed it first.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// LLVM ends an object with its table of sections. A file system may leave zeros in place of what it has lost.
fn has_its_end<'a>(object: impl ReadRef<'a>) -> bool {
    let last_type = || {
        let header = FileHeader64::<Endianness>::parse(object).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.section_headers(endian, object).ok()?;
        Some(sections.last()?.sh_type(endian))
    };
    last_type().is_some_and(|kind| kind != SHT_NULL)
}
