//! A program's code for one kind of GPU, and the device that is to run it.

use std::collections::{HashMap, HashSet};

use outrigger_abi::manifest::Target;

use outrigger_runtime::driver::cuda::Context;
use outrigger_runtime::registry::{self, FAMILIES};
use outrigger_runtime::{Device, Error, ErrorKind};

/// PTX, a cubin or an hsaco.
pub struct Image {
    /// `ptx`, `cubin` or `hsaco`.
    pub kind: String,
    /// Such as `sm_70` or `gfx11-generic`.
    pub arch: String,
    /// Its contents, which must be whole, since a driver gets no length with them.
    pub bytes: Vec<u8>,
    /// The size of each parameter of each kernel.
    pub kernels: HashMap<String, Vec<u64>>,
}

/// The device that `name` or else `OUTRIGGER_DEVICE` names, or else every GPU.
pub fn devices(name: Option<&str>) -> Result<Vec<&'static Device>, Error> {
    let variable = std::env::var("OUTRIGGER_DEVICE")
        .ok()
        .filter(|name| !name.is_empty());
    let mut families = FAMILIES
        .iter()
        .filter(|family| family.target.is_some_and(Target::runs_programs));
    if let Some(name) = name.or(variable.as_deref()) {
        let prefix = name.split(':').next().unwrap_or(name).trim();
        return match families.any(|family| family.name.eq_ignore_ascii_case(prefix)) {
            true => Ok(vec![registry::named(name)?]),
            false => Err(unable(name)),
        };
    }
    let devices = families.flat_map(|family| family.devices().unwrap_or_default());
    let cards: Vec<_> = devices.filter(|device| device.is_hardware()).collect();
    let why = "there is no GPU of NVIDIA's or AMD's here (`outrigger devices` says why); set OUTRIGGER_DEVICE=sim to run on the simulator";
    (!cards.is_empty())
        .then_some(cards)
        .ok_or_else(|| Error::new(ErrorKind::NoDevice, why))
}

/// The first of the devices that can run any of the images, with the one that suits it best.
pub fn choose<'a>(
    devices: &[&'static Device],
    images: &'a [Image],
) -> Result<(&'static Device, &'a Image), Error> {
    let mut reasons = Vec::new();
    for &device in devices {
        let chip = &context(device)?.chip;
        match chip.choose(images, |image| (&image.kind, &image.arch)) {
            Some(image) => return Ok((device, image)),
            None => reasons.push(format!("`{}` runs only {}", device.name(), chip.accepted())),
        }
    }
    let mut held: Vec<_> = images
        .iter()
        .map(|image| format!("{} for {}", image.kind, image.arch))
        .collect();
    held.dedup();
    let why = format!(
        "the image holds {}, but {}",
        held.join(", "),
        reasons.join(", and ")
    );
    Err(Error::new(ErrorKind::Unsupported, why))
}

pub(super) fn context(device: &'static Device) -> Result<&'static Context, Error> {
    let context = device.cuda_context()?;
    context.ok_or_else(|| unable(device.name()))
}

fn unable(name: &str) -> Error {
    let why = format!(
        "{name:?} is no device that can run a whole program; choose `cuda`, `hip` or `sim`"
    );
    Error::new(ErrorKind::Unsupported, why)
}

impl Image {
    /// Whether this is PTX in which no start-up code defines the bounds of the constructors' or the destructors'
    /// array. The compiler then leaves weak ones, for its own kernels.
    pub(super) fn has_only_the_compilers_bounds(&self) -> bool {
        let text = str::from_utf8(&self.bytes).unwrap_or_default();
        text.lines().any(|line| {
            line.starts_with(".weak")
                && (line.contains(" __init_array_start") || line.contains(" __fini_array_start"))
        })
    }

    /// The variables in which LLVM's NVPTX target leaves constructors (`init`) or destructors (`fini`), in the order
    /// of their priorities. No driver lists variables, so these are the words that look like one, in PTX or in a
    /// cubin's names.
    pub(super) fn array_objects(&self, array: &str) -> Vec<&str> {
        let (prefix, mut seen) = (format!("__{array}_array_object_"), HashSet::new());
        let words = self
            .bytes
            .split(|byte| !byte.is_ascii_alphanumeric() && !b"_$".contains(byte));
        let names = words.filter(|word| word.starts_with(prefix.as_bytes()) && seen.insert(*word));
        let mut names: Vec<_> = names.filter_map(|name| str::from_utf8(name).ok()).collect();
        names.sort_by_key(|name| {
            name.rsplit('_')
                .next()
                .and_then(|digits| digits.parse::<u64>().ok())
        });
        names
    }
}
