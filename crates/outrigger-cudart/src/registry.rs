//! The images, kernels and variables that a program registers before `main`. An image is loaded when it is first used.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::call::{self, Pointer, Result, Word, fail};
use crate::errors::{INVALID_FUNCTION, INVALID_SYMBOL, NO_IMAGE};

/// What a compiler puts around a fatbin.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    fatbin: Word,
    /// In a version that has been linked from relocatable code, the fatbins of its objects and then a null.
    objects: Word,
}

const LINKED: u32 = 2;

struct Image {
    wrapper: Wrapper,
    library: Option<Result<Word>>,
    /// Where the program keeps the address of each managed variable.
    managed: Vec<(Word, CString)>,
}

struct Symbol {
    image: usize,
    name: CString,
    /// A kernel's, once it has been looked up.
    handle: Option<Word>,
}

struct Registry {
    images: Vec<Image>,
    /// By the addresses of their stand-ins on the host.
    kernels: BTreeMap<Word, Symbol>,
    variables: BTreeMap<Word, Symbol>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        images: Vec::new(),
        kernels: BTreeMap::new(),
        variables: BTreeMap::new(),
    });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn load_library(image: Word) -> Result<Word> {
    let (mut library, none): (Word, Word) = (0, 0);
    cu!(cuLibraryLoadData(
        &raw mut library,
        image,
        none,
        none,
        0u32,
        none,
        none,
        0u32
    ))
    .map(|()| library)
}

/// The linker's result is machine code, so the objects' PTX is linked again.
///
/// nvcc may list NVIDIA's device runtime, which has no PTX that we can use. If the rest links without such objects,
/// they were not needed, or their kernels are missed later. If not, a second attempt says why.
fn link(objects: Word) -> Result<Word> {
    call::quietly(|| link_all(objects, true)).or_else(|_| link_all(objects, false))
}

fn link_all(objects: Word, may_skip: bool) -> Result<Word> {
    const FATBIN: u32 = 2;
    let (mut link, mut image, none): (Word, Word, Word) = (0, 0, 0);
    cu!(cuLinkCreate_v2(0u32, none, none, &raw mut link))?;
    // SAFETY: the list ends with a null.
    let fatbins = (0..).map(|index| unsafe { *(objects as *const *const u64).add(index) });
    let library = fatbins
        .take_while(|fatbin| !fatbin.is_null())
        .try_for_each(|fatbin| {
            // SAFETY: a fatbin's header of 16 bytes ends with the size of the rest.
            let size = 16 + unsafe { fatbin.add(1).read_unaligned() };
            cu!(cuLinkAddData_v2(
                link, FATBIN, fatbin, size, none, 0u32, none, none
            ))
            .or_else(|code| (may_skip && code == NO_IMAGE).then_some(()).ok_or(code))
        })
        .and_then(|()| cu!(cuLinkComplete(link, &raw mut image, none)))
        .and_then(|()| load_library(image));
    cu!(cuLinkDestroy(link)).and(library)
}

impl Image {
    fn load(&self) -> Result<Word> {
        let library = match self.wrapper {
            Wrapper {
                version: LINKED,
                objects: objects @ 1..,
                ..
            } => link(objects),
            Wrapper { fatbin, .. } => load_library(fatbin),
        }?;
        for (slot, name) in &self.managed {
            cu!(cuLibraryGetManaged(*slot, 0usize, library, name.as_ptr()))?;
        }
        Ok(library)
    }

    fn library(&mut self) -> Result<Word> {
        if let Some(library) = self.library {
            return library;
        }
        // A context that has failed could not link it, which would say nothing of the image.
        let mut stack = 0usize;
        cu!(cuCtxGetLimit(&raw mut stack, 0u32))?;
        let library = self.load();
        if library.is_err() {
            call::refuse(
                "the program's device code could not be loaded, so its kernels did not run",
            );
        }
        *self.library.insert(library)
    }
}

/// The driver's handle for a kernel, which a program names by its stand-in or by that handle.
pub fn kernel(key: Word) -> Result<Word> {
    let Registry {
        images, kernels, ..
    } = &mut *registry();
    let Some(symbol) = kernels.get_mut(&key) else {
        return match cu!(cuFuncLoad(key)) {
            Ok(()) => Ok(key),
            Err(_) => fail(INVALID_FUNCTION, &format!("{key:#x} is no kernel")),
        };
    };
    if let Some(handle) = symbol.handle {
        return Ok(handle);
    }
    let (library, mut handle): (_, Word) = (images[symbol.image].library()?, 0);
    if cu!(cuLibraryGetKernel(
        &raw mut handle,
        library,
        symbol.name.as_ptr()
    ))
    .is_err()
    {
        let name = symbol.name.to_string_lossy();
        call::refuse(&format!(
            "the program has no PTX for kernel `{name}`; compile it for sm_90 or older"
        ));
        return Err(INVALID_FUNCTION);
    }
    Ok(*symbol.handle.insert(handle))
}

/// The opposite of [`kernel`].
pub fn key_of(handle: Word) -> Word {
    let kernels = &registry().kernels;
    kernels
        .iter()
        .find(|(_, symbol)| symbol.handle == Some(handle))
        .map_or(handle, |(&key, _)| key)
}

/// A variable's address and size.
pub fn variable(key: Word) -> Result<(Word, usize)> {
    let Registry {
        images, variables, ..
    } = &mut *registry();
    // A managed variable has no stand-in: the program names it by its own address.
    let managed = || {
        images.iter().enumerate().find_map(|(index, image)| {
            // SAFETY: the slots are the program's, until it unregisters them.
            let address = |slot: Word| unsafe { *(slot as *const Word) };
            let is_named =
                |(slot, _): &&(Word, _)| *slot == key || (key != 0 && address(*slot) == key);
            image
                .managed
                .iter()
                .find(is_named)
                .map(|(_, name)| (index, name.clone()))
        })
    };
    let found = variables
        .get(&key)
        .map(|symbol| (symbol.image, symbol.name.clone()));
    let Some((image, name)) = found.or_else(managed) else {
        return fail(
            INVALID_SYMBOL,
            &format!(
                "{key:#x} is no device variable; pass the variable itself, and not its name or its address"
            ),
        );
    };
    let (library, mut address, mut size): (_, Word, usize) = (images[image].library()?, 0, 0);
    match cu!(cuLibraryGetGlobal(
        &raw mut address,
        &raw mut size,
        library,
        name.as_ptr()
    )) {
        Ok(()) => Ok((address, size)),
        Err(_) => fail(
            INVALID_SYMBOL,
            &format!("the device code has no variable {name:?}"),
        ),
    }
}

/// Has variables start anew. An image with managed ones stays, since the program holds their addresses.
pub fn unload() -> Result {
    let Registry {
        images, kernels, ..
    } = &mut *registry();
    kernels.values_mut().for_each(|kernel| kernel.handle = None);
    let images = images.iter_mut().filter(|image| image.managed.is_empty());
    images
        .filter_map(|image| image.library.take()?.ok())
        .try_for_each(|library| cu!(cuLibraryUnload(library)))
}

/// An image's handle is one more than its index. `name` must be a C string.
unsafe fn symbol(image: usize, name: *const c_char) -> Symbol {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.into();
    Symbol {
        image: image - 1,
        name,
        handle: None,
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(wrapper: &Wrapper) -> usize {
    let images = &mut registry().images;
    images.push(Image {
        wrapper: *wrapper,
        library: None,
        managed: Vec::new(),
    });
    images.len()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterFunction(
    image: usize,
    key: Word,
    _device: Word,
    name: *const c_char,
) {
    // SAFETY: the compiler passes a C string.
    registry()
        .kernels
        .insert(key, unsafe { symbol(image, name) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterVar(
    image: usize,
    key: Word,
    _device: Word,
    name: *const c_char,
) {
    // SAFETY: the compiler passes a C string.
    registry()
        .variables
        .insert(key, unsafe { symbol(image, name) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __cudaRegisterManagedVar(
    image: usize,
    slot: Word,
    _device: Word,
    name: *const c_char,
) {
    // SAFETY: the compiler passes a C string.
    let Symbol { image, name, .. } = unsafe { symbol(image, name) };
    registry().images[image].managed.push((slot, name));
}

/// The program calls it before it first uses a managed variable.
#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(image: usize) -> bool {
    call::answer("a managed variable\0", false, || {
        registry().images[image - 1].library().map(drop)
    }) == 0
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_image: usize) {}

/// What is loaded stays, for the destructors that come later. A library that is loaded again registers over it.
#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(image: usize) {
    // Its slots may be about to be unmapped.
    registry().images[image - 1].managed.clear();
}

api! {
    // The program keeps the result for good, so it is one that outlasts a reset.
    fn __cudaGetKernel(result: Pointer<Word>, key: Word) {
        result.put(key)
    }

    fn cudaGetKernel | cudaGetFuncBySymbol(result: Pointer<Word>, key: Word) {
        result.put(kernel(key)?)
    }

    fn cudaGetSymbolAddress(result: Pointer<Word>, key: Word) {
        result.put(variable(key)?.0)
    }

    fn cudaGetSymbolSize(result: Pointer<usize>, key: Word) {
        result.put(variable(key)?.1)
    }
}

forward! {
    cudaLibraryLoadData => cuLibraryLoadData(library, image, options, values, count, own_options, own_values, own_count);
    cudaLibraryLoadFromFile => cuLibraryLoadFromFile(library, path, options, values, count, own_options, own_values, own_count);
    cudaLibraryUnload => cuLibraryUnload(library);
    cudaLibraryGetKernel => cuLibraryGetKernel(kernel, library, name);
    cudaLibraryGetKernelCount => cuLibraryGetKernelCount(count, library);
    cudaLibraryEnumerateKernels => cuLibraryEnumerateKernels(kernels, capacity, library);
    cudaLibraryGetGlobal => cuLibraryGetGlobal(address, size, library, name);
    cudaLibraryGetManaged => cuLibraryGetManaged(address, size, library, name);
}
