//! Chooses the parts of a file to print, and each one's way to a listing.

use anyhow::{Context, Result, bail, ensure};
use outrigger_bundle::{Binary, Buffer, Host, Image, demangle};
use outrigger_explore::{Code, Route, Settings};

use super::Disasm;
use crate::commands::selection::Selection;

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Host(&'a Host),
    /// With its number.
    Image(usize, &'a Image),
}

pub fn choose<'a, 's>(
    flags: &Disasm,
    selection: &Selection,
    binary: &'a Binary,
    settings: &'s Settings,
) -> Result<Vec<(Part<'a>, Result<Route<'s>>)>> {
    let route = |kind: &str, triple: Option<&str>| {
        Route::find(settings, kind, triple, flags.compiler.as_deref())
    };
    if flags.host {
        let host = binary.host.as_ref();
        let host = host.context("the file has no host code; leave out --host")?;
        return Ok(vec![(Part::Host(host), route(host.kind, None))]);
    }
    let mut images = filter(flags, selection, binary)?;
    if let Some(text) = &selection.kernel {
        narrow_to_kernel(&mut images, text);
    }
    let routed = |(number, image): (usize, &'a Image)| {
        let route = route(&image.kind, image.triple.as_deref());
        (Part::Image(number, image), route)
    };
    let mut parts = Vec::from_iter(images.into_iter().map(routed));
    // A compiler that takes some of the images is not meant for the others.
    if flags.compiler.is_some() && flags.image.is_empty() && parts.iter().any(|part| part.1.is_ok())
    {
        parts.retain(|part| part.1.is_ok());
    }
    Ok(parts)
}

fn filter<'a>(
    flags: &Disasm,
    selection: &Selection,
    binary: &'a Binary,
) -> Result<Vec<(usize, &'a Image)>> {
    let (count, numbers) = (binary.images.len(), &flags.image);
    if count == 0 {
        ensure!(
            !binary.errors.is_empty(),
            "{} has no device code; --host prints the host's",
            selection.shown_file()
        );
        return Ok(Vec::new());
    }
    if let Some(number) = numbers.iter().find(|number| !(1..=count).contains(number)) {
        bail!("there is no image {number}; the file has 1 to {count}");
    }
    let is_wanted = |&(number, image): &(usize, &Image)| {
        selection.takes(image) && (numbers.is_empty() || numbers.contains(&number))
    };
    let images: Vec<_> = (1..).zip(&binary.images).filter(is_wanted).collect();
    ensure!(
        !images.is_empty(),
        "none of the file's {count} images passes the filters; `outrigger inspect` lists them"
    );
    Ok(images)
}

/// In a large library this saves thousands of runs of a tool. A name that no kernel has may be a helper's.
fn narrow_to_kernel(images: &mut Vec<(usize, &Image)>, text: &str) {
    let mut buffer = Buffer::default();
    let mut has_it = |image: &Image| {
        let kernels = image.kernels(&mut buffer).ok()??;
        let symbols = || kernels.iter().map(|kernel| kernel.name.as_str());
        Some(
            symbols().any(|symbol| symbol.contains(text))
                || demangle(symbols()).values().any(|name| name.contains(text)),
        )
    };
    let answers: Vec<_> = images.iter().map(|(_, image)| has_it(image)).collect();
    if answers.contains(&Some(true)) {
        let mut answers = answers.into_iter();
        images.retain(|_| answers.next().flatten() != Some(false));
    }
}

impl Part<'_> {
    pub fn code(self) -> Result<Code> {
        Ok(match self {
            Part::Host(host) => Code::of_host(host)?,
            Part::Image(_, image) => Code::of_image(image)?,
        })
    }

    pub fn title(self) -> String {
        let (name, kind, arch) = match self {
            Part::Host(host) => ("host".into(), host.kind, host.arch.as_deref()),
            Part::Image(number, image) => (
                format!("image {number}"),
                image.kind.as_str(),
                image.arch.as_deref().or(image.triple.as_deref()),
            ),
        };
        arch.map_or_else(
            || format!("{name} ({kind})"),
            |arch| format!("{name} ({kind} {arch})"),
        )
    }
}
