//! One module of the program.

use std::cell::OnceCell;

use object::{Object, ObjectSection};
use outrigger_llvm::{Context, Module};

use crate::platform::System;
use crate::report::Error;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";
/// Apple's targets put a header before bitcode, with its offset and its size in the third and fourth words.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

pub struct Unit<'c> {
    pub input: usize,
    /// Whether it is a library's. The others are the objects of the crate that is being linked.
    pub archived: bool,
    /// Whether it came with machine code, as the toolchain's crates do.
    pub precompiled: bool,
    pub bitcode: &'c [u8],
    /// Whether it was built with the debug info of types, as `std` and the crates that no loop calls were not.
    pub has_types: bool,
    module: OnceCell<Module<'c>>,
    hash: OnceCell<u64>,
}

impl<'c> Unit<'c> {
    /// The unit in an object file, which is bitcode or, as in the standard library, carries it in a section.
    pub fn new(input: usize, archived: bool, file: &'c [u8], system: System) -> Option<Self> {
        let embedded = || {
            let object = object::File::parse(file).ok()?;
            bitcode_in(
                object
                    .section_by_name(system.bitcode_section())?
                    .data()
                    .ok()?,
            )
        };
        let own = bitcode_in(file);
        own.or_else(embedded).map(|bitcode| Unit {
            input,
            archived,
            precompiled: own.is_none(),
            bitcode,
            has_types: own.is_some(),
            module: OnceCell::new(),
            hash: OnceCell::new(),
        })
    }

    pub fn hash(&self) -> u64 {
        *self
            .hash
            .get_or_init(|| xxhash_rust::xxh3::xxh3_64(self.bitcode))
    }

    pub fn loaded(&self) -> Option<&Module<'c>> {
        self.module.get()
    }

    /// Its globals, with no function's body read yet.
    pub fn module(&self, context: &'c Context) -> Result<&Module<'c>, Error> {
        if let Some(module) = self.module.get() {
            return Ok(module);
        }
        let module = context
            .read_bitcode_lazily(self.bitcode)
            .map_err(|error| Error::Input(self.input, error.to_string()))?;
        Ok(self.module.get_or_init(|| module))
    }

    /// Whether the name of any global that it defines or uses may contain a text. This reads no module.
    pub fn mentions(&self, text: &str) -> bool {
        memchr::memmem::find(self.string_table().unwrap_or(self.bitcode), text.as_bytes()).is_some()
    }

    /// After the magic come blocks, each with a word that holds its id from bit 2 on, and a word with its length.
    fn string_table(&self) -> Option<&'c [u8]> {
        const STRING_TABLE: u32 = 23;
        let mut rest = &self.bitcode[BITCODE_MAGIC.len()..];
        loop {
            let (header, after) = rest.split_first_chunk()?;
            let (words, after) = after.split_first_chunk()?;
            let (block, after) = after.split_at_checked(u32::from_le_bytes(*words) as usize * 4)?;
            if u32::from_le_bytes(*header) >> 2 & 0xff == STRING_TABLE {
                return Some(block);
            }
            rest = after;
        }
    }
}

fn bitcode_in(mut bytes: &[u8]) -> Option<&[u8]> {
    if bytes.starts_with(WRAPPER_MAGIC) {
        let word =
            |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
        bytes = bytes.get(word(2)?..)?.get(..word(3)?)?;
    }
    bytes.starts_with(BITCODE_MAGIC).then_some(bytes)
}
