//! `shaders FILE..` writes each kernel of some `outrigger-ir` images beside them, as SPIR-V, Metal and HLSL. These are
//! what wgpu gives the drivers, so the validators can judge a platform that is not at hand.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use outrigger_ir::{self as ir, Ability, Kernel, Layout, Lookup, Placement, Region};
use outrigger_shader::Group;
use outrigger_shader::naga::{self as shader, Dialect};

fn main() -> Result<()> {
    for path in std::env::args_os().skip(1).map(PathBuf::from) {
        for kernel in ir::parse(&fs::read_to_string(&path)?)
            .map_err(Error::msg)?
            .kernels
        {
            let bound = ir::bind(&kernel, &layout(&kernel));
            ir::verify(&bound).map_err(Error::msg)?;
            write(&bound, &path.with_file_name(&kernel.name))
                .with_context(|| format!("in `{}`", kernel.name))?;
        }
    }
    Ok(())
}

/// Each region has a buffer. One that may span several allocations gets the most general form.
fn layout(kernel: &Kernel) -> Layout {
    let table = kernel.regions.len() as u32;
    let place = |(region, own): (&Region, u32)| match region.stored
        || region.parameters.len() + usize::from(region.constants) > 1
    {
        true => Placement {
            buffers: vec![own, table + 1],
            lookup: Lookup::Table(table),
            paged: true,
        },
        false => Placement {
            buffers: vec![own],
            lookup: Lookup::Direct,
            paged: false,
        },
    };
    Layout {
        regions: kernel.regions.iter().zip(0..).map(place).collect(),
        page_bits: 27,
        overhang: [kernel.grain == ir::Grain::Items; 3],
    }
}

fn write(kernel: &Kernel, stem: &Path) -> Result<()> {
    let (module, info) = translate(
        kernel,
        Dialect {
            has_u64: true,
            marks_coherence: false,
            is_metal: false,
        },
    )?;
    let words = spv::write_vec(&module, &info, &spv::Options::default(), None)?;
    fs::write(
        stem.with_extension("spv"),
        words
            .into_iter()
            .flat_map(u32::to_le_bytes)
            .collect::<Vec<_>>(),
    )?;
    // The launch refuses these on Metal and Direct3D.
    if kernel.needs.iter().any(|need| need.0 == Ability::F64) {
        return Ok(());
    }

    let (module, info) = translate(
        kernel,
        Dialect {
            has_u64: false,
            marks_coherence: true,
            is_metal: false,
        },
    )?;
    let (mut text, options) = (
        String::new(),
        hlsl::Options {
            force_loop_bounding: false,
            ..hlsl::Options::default()
        },
    );
    hlsl::Writer::new(&mut text, &options, &hlsl::PipelineOptions::default())
        .write(&module, &info, None)?;
    fs::write(stem.with_extension("hlsl"), text)?;
    if !kernel.needs.is_empty() {
        return Ok(());
    }

    let (module, info) = translate(
        kernel,
        Dialect {
            has_u64: true,
            marks_coherence: false,
            is_metal: true,
        },
    )?;
    let options = msl::Options {
        lang_version: (2, 4),
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..msl::Options::default()
    };
    let (text, _) = msl::write_string(&module, &info, &options, &msl::PipelineOptions::default())?;
    Ok(fs::write(stem.with_extension("metal"), text)?)
}

fn translate(kernel: &Kernel, dialect: Dialect) -> Result<(naga::Module, ModuleInfo)> {
    let module = shader::module(
        kernel,
        Group {
            size: [64, 1, 1],
            shared_bytes: 16 << 10,
        },
        dialect,
    )
    .map_err(Error::msg)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    Ok((module, info))
}
