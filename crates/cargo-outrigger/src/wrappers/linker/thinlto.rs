//! lld's cache of each module's machine code.

use std::fs;
use std::path::Path;

use object::elf::{FileHeader64, SHT_NULL};
use object::macho::MachHeader64;
use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader};
use object::read::macho::MachHeader;
use object::{Endianness, FileKind, LittleEndian, ReadRef, U32, pe};

use crate::system;

/// Removes the entries that were cut short, as by a power cut. lld checks none, and even takes an empty one for a
/// module without code.
pub fn drop_damaged_entries(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        // The other files are a time stamp, and entries that some link is still writing.
        if system::after(&entry.file_name(), "llvmcache-").is_none() {
            continue;
        }
        // lld drops the entries that have not been read for a week.
        let file = system::open_unnoticed(&entry.path());
        if file.is_ok_and(|file| has_its_end(&ReadCache::new(file)) != Some(true)) {
            // Another link may have removed it first.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// LLVM ends ELF with its table of sections, and the other formats with the names of their symbols. A file system may
/// leave zeros in place of what it has lost.
fn has_its_end<'a>(object: impl ReadRef<'a>) -> Option<bool> {
    use object::read::coff::CoffHeader;
    let after_symbols = |start: u32, count: u32, size: usize| {
        let names = u64::from(start) + u64::from(count) * size as u64;
        let length: &U32<LittleEndian> = object.read_at(names).ok()?;
        Some(names + u64::from(length.get(LittleEndian)))
    };
    let end = match FileKind::parse(object).ok()? {
        FileKind::Elf64 => {
            let header = FileHeader64::<Endianness>::parse(object).ok()?;
            let endian = header.endian().ok()?;
            let sections = header.section_headers(endian, object).ok()?;
            return Some(sections.last()?.sh_type(endian) != SHT_NULL);
        }
        FileKind::Coff => {
            let header = pe::ImageFileHeader::parse(object, &mut 0).ok()?;
            after_symbols(
                header.pointer_to_symbol_table(),
                header.number_of_symbols(),
                pe::IMAGE_SIZEOF_SYMBOL,
            )?
        }
        FileKind::CoffBig => {
            let header = pe::AnonObjectHeaderBigobj::parse(object, &mut 0).ok()?;
            after_symbols(
                header.pointer_to_symbol_table(),
                header.number_of_symbols(),
                pe::IMAGE_SIZEOF_SYMBOL_EX,
            )?
        }
        FileKind::MachO64 => {
            let header = MachHeader64::<LittleEndian>::parse(object, 0).ok()?;
            let mut commands = header.load_commands(LittleEndian, object, 0).ok()?;
            let table = commands.find_map(|command| command.ok()?.symtab().ok()?)?;
            u64::from(table.stroff.get(LittleEndian)) + u64::from(table.strsize.get(LittleEndian))
        }
        _ => return None,
    };
    // That is more than the padding after the last name.
    let last = object.read_bytes_at(end.checked_sub(16)?, 16).ok()?;
    Some(last.iter().any(|&byte| byte != 0))
}
