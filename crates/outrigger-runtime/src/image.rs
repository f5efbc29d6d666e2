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

#[cfg(target_os = "macos")]
fn find() -> Vec<Range<usize>> {
    use std::ffi::{c_char, c_ulong};
    unsafe extern "C" {
        /// The header of the object that this code is linked into.
        static __dso_handle: u8;
        fn getsegmentdata(header: *const u8, name: *const c_char, size: *mut c_ulong) -> *const u8;
    }
    let segments = [c"__TEXT", c"__DATA_CONST"].into_iter().filter_map(|name| {
        let mut size = 0;
        // SAFETY: the object is loaded, and the call only writes the size.
        let start = unsafe { getsegmentdata(&raw const __dso_handle, name.as_ptr(), &mut size) };
        (!start.is_null()).then(|| start.addr()..start.addr() + size as usize)
    });
    segments.collect()
}

#[cfg(windows)]
fn find() -> Vec<Range<usize>> {
    use windows_sys::Win32::System::Memory::{
        MEMORY_BASIC_INFORMATION, PAGE_EXECUTE_READ, PAGE_READONLY, VirtualQuery,
    };
    let region = |address: *const std::ffi::c_void| {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the call takes any address, and only writes the description.
        let size = unsafe { VirtualQuery(address, &mut region, size_of_val(&region)) };
        (size != 0).then_some(region)
    };
    let Some(base) = region(find as *const _).map(|own| own.AllocationBase) else {
        return Vec::new();
    };
    let regions = std::iter::successors(region(base), |last| {
        region(last.BaseAddress.wrapping_byte_add(last.RegionSize))
    });
    let own = regions.take_while(|region| region.AllocationBase == base);
    let constant =
        own.filter(|region| [PAGE_READONLY, PAGE_EXECUTE_READ].contains(&region.Protect));
    Vec::from_iter(
        constant
            .map(|region| region.BaseAddress.addr()..region.BaseAddress.addr() + region.RegionSize),
    )
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
fn find() -> Vec<Range<usize>> {
    Vec::new()
}
