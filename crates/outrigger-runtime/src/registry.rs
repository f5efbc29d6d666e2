//! Finds devices. Each driver is asked once, when its name first comes up.

use std::sync::OnceLock;

use outrigger_abi::manifest::Target;

use crate::driver::portable::{opencl, wgpu};
use crate::driver::{Adapter, Rank};
use crate::driver::{cpu, cuda};
use crate::{Device, Error, ErrorKind, host, program};

/// The devices of one driver.
pub struct Family {
    /// The name of its first device. The others add `:1`, `:2` and so on.
    pub name: &'static str,
    /// The code that its devices run. The `host` device needs none.
    pub target: Option<Target>,
    list: fn() -> Result<Vec<Adapter>, String>,
    devices: OnceLock<Result<Vec<Device>, String>>,
}

/// Every driver.
pub static FAMILIES: [Family; 10] = [
    Family::new("host", None, host::list),
    Family::new("cpu", Some(Target::Cpu), cpu::list),
    Family::new("cuda", Some(Target::Cuda), cuda::list_cards),
    Family::new("hip", Some(Target::Hip), cuda::list_amd_cards),
    Family::new("vulkan", Some(Target::Wgpu), wgpu::list_vulkan),
    Family::new("metal", Some(Target::Wgpu), wgpu::list_metal),
    Family::new("dx12", Some(Target::Wgpu), wgpu::list_dx12),
    Family::new("opencl", Some(Target::OpenCl), opencl::list),
    Family::new("gl", Some(Target::Wgpu), wgpu::list_gl),
    Family::new("sim", Some(Target::Cuda), cuda::list_simulator),
];

impl Family {
    const fn new(
        name: &'static str,
        target: Option<Target>,
        list: fn() -> Result<Vec<Adapter>, String>,
    ) -> Self {
        Family {
            name,
            target,
            list,
            devices: OnceLock::new(),
        }
    }

    /// Its devices, or why there are none.
    pub fn devices(&self) -> Result<&[Device], &str> {
        let name = |index| {
            if index == 0 {
                self.name.into()
            } else {
                format!("{}:{index}", self.name)
            }
        };
        let devices = self.devices.get_or_init(|| {
            let adapters = self
                .check_linkage()
                .and_then(|()| (self.list)())?
                .into_iter()
                .enumerate();
            Ok(adapters
                .map(|(index, adapter)| Device::new(name(index), adapter))
                .collect())
        });
        devices.as_deref().map_err(String::as_str)
    }

    /// Each GPU's driver is a shared library. In a static program it would bring a second C library, and crash.
    fn check_linkage(&self) -> Result<(), String> {
        match !["host", "cpu", "sim"].contains(&self.name) && is_static() {
            true => Err(
                "a statically linked program cannot load a driver; build it without `+crt-static`"
                    .into(),
            ),
            false => Ok(()),
        }
    }

    fn has_code(&self) -> bool {
        self.target
            .is_none_or(|target| program::require(target).is_ok())
    }
}

/// Asked at run time, since `+crt-static` may be given to the last crate alone.
#[cfg(target_os = "linux")]
fn is_static() -> bool {
    use std::ffi::{c_char, c_void};
    unsafe extern "C" {
        fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    }
    // SAFETY: null stands for all that is loaded, and the name ends with 0.
    unsafe { dlsym(std::ptr::null_mut(), c"malloc".as_ptr()) }.is_null()
}

#[cfg(not(target_os = "linux"))]
fn is_static() -> bool {
    false
}

/// The devices that this program has code for, the best first.
pub fn all() -> Vec<&'static Device> {
    let families = FAMILIES.iter().filter(|family| family.has_code());
    let mut devices: Vec<_> = families
        .flat_map(|family| family.devices().unwrap_or_default())
        .filter(|device| device.adapter.rank != Rank::Unfit)
        .collect();
    devices.sort_by_key(|device| std::cmp::Reverse(device.adapter.rank));
    devices
}

/// The name in `OUTRIGGER_DEVICE`.
pub fn chosen() -> Option<String> {
    let name = std::env::var_os("OUTRIGGER_DEVICE").filter(|name| !name.is_empty());
    Some(name?.to_string_lossy().into_owned())
}

/// The best device that this program has code for.
pub fn best() -> &'static Device {
    let mut best = processor();
    for family in FAMILIES.iter().filter(|family| family.has_code()) {
        for device in family.devices().unwrap_or_default() {
            if device.adapter.rank > best.adapter.rank {
                best = device;
            }
        }
        // No later driver has a better one, and each is slow to load.
        if best.adapter.rank >= Rank::DiscreteGpu {
            break;
        }
    }
    best
}

/// `cpu`, or `host` in a program that has no code for that.
pub fn processor() -> &'static Device {
    let cpu = Some(&FAMILIES[1]).filter(|family| family.has_code());
    cpu.and_then(|family| family.devices().ok()?.first())
        .unwrap_or_else(host)
}

/// The devices that have been listed so far.
pub(crate) fn listed() -> impl Iterator<Item = &'static Device> {
    let lists = FAMILIES.iter().filter_map(|family| family.devices.get());
    lists.flatten().flatten()
}

/// The device with that [number](Device::number).
pub fn numbered(number: usize) -> Option<&'static Device> {
    listed().find(|device| device.number() == number)
}

/// The `host` device.
pub fn host() -> &'static Device {
    &FAMILIES[0].devices().expect("there is always a host")[0]
}

/// The device with a name such as `cpu` or `cuda:1`.
pub fn named(name: &str) -> Result<&'static Device, Error> {
    let missing = |why: &str| {
        Error::new(
            ErrorKind::NoDevice,
            format!("cannot open the device {name:?}: {why}"),
        )
    };
    let (prefix, index) = name.trim().split_once(':').unwrap_or((name.trim(), "0"));
    let family = FAMILIES
        .iter()
        .find(|family| family.name.eq_ignore_ascii_case(prefix));
    let (Some(family), Ok(index)) = (family, index.parse::<usize>()) else {
        let names: Vec<_> = FAMILIES.iter().map(|family| family.name).collect();
        return Err(missing(&format!(
            "the names are {}, with `:1` and so on for further cards",
            names.join(", ")
        )));
    };
    // A GPU is of use without our code, for its buffers and for other compilers' kernels.
    if family.target == Some(Target::Cpu) {
        program::require(Target::Cpu).map_err(|why| missing(&why))?;
    }
    let devices = family.devices().map_err(missing)?;
    devices.get(index).ok_or_else(|| {
        missing(&format!(
            "`{prefix}` has {} device(s), counted from 0",
            devices.len()
        ))
    })
}
