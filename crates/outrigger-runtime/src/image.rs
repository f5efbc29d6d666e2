//! The parts of the executable that never change.

use std::ops::Range;
use std::sync::LazyLock;

static CONSTANT: LazyLock<Vec<Range<usize>>> = LazyLock::new(find);

/// Whether some bytes are known to be a literal or a constant static.
pub fn is_constant(bytes: &Range<usize>) -> bool {
    (CONSTANT.iter()).any(|part| part.start <= bytes.start && bytes.end <= part.end)
}

/// Only the object that this code lies in is sure to stay loaded.
#[cfg(target_os = "linux")]
fn find() -> Vec<Range<usize>> {
    unsafe extern "C" fn look(
        object: *mut libc::dl_phdr_info,
        _: usize,
        found: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader describes a loaded object, and `find` has passed its list.
        let (object, headers, found) = unsafe {
            let headers =
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (&*object, headers, &mut *found.cast::<Vec<Range<usize>>>())
        };
        let constant = headers.iter().filter(|header| {
            (header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0)
                || header.p_type == libc::PT_GNU_RELRO
        });
        *found = Vec::from_iter(constant.map(|header| {
            let start = (object.dlpi_addr + header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        }));
        let own = (look as *const ()).addr();
        found.iter().any(|part| part.contains(&own)).into()
    }
    let mut found = Vec::new();
    // SAFETY: the callback takes the list for what it is.
    let is_own = unsafe { libc::dl_iterate_phdr(Some(look), (&raw mut found).cast()) } != 0;
    if is_own { found } else { Vec::new() }
}

#[cfg(not(target_os = "linux"))]
fn find() -> Vec<Range<usize>> {
    Vec::new()
}
