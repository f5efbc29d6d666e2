//! Puts all images and their manifest in one fat binary, and that in an object for the linker.

use std::collections::{BTreeSet, HashMap};

use outrigger_abi::captures::Plan;
use outrigger_abi::manifest::{Image, Loop, Manifest, Target};
use outrigger_abi::{PROGRAM_SYMBOL, VERSION};
use outrigger_bundle::offload::{self, ImageKind, Producer};
use outrigger_llvm::{Builder, Linkage, Machine, Module, Output, Value};

use super::lower::{Compiled, Lowered};
use crate::backend::{Code, fat_binary};
use crate::options::Options;
use crate::program::Program;
use crate::report::{Error, Position};

/// One loop.
pub struct Entry<'a> {
    pub site: &'a Position,
    /// The name of its job's type.
    pub job: &'a str,
    pub is_internal: bool,
    pub has_warned: bool,
    pub plan: &'a Plan,
    pub lowered: Lowered,
}

#[derive(Default)]
pub struct Linked {
    /// The `cpu` kernels, and the object that holds the fat binary.
    pub objects: Vec<Vec<u8>>,
    /// The program's own symbols whose addresses launches need.
    pub exposed: Vec<String>,
}

#[derive(Default)]
struct Writer {
    container: Vec<u8>,
    symbols: BTreeSet<String>,
    linked: Linked,
}

pub fn link(program: &Program, options: &Options, loops: Vec<Entry>) -> Result<Linked, Error> {
    let (mut writer, mut sites) = (Writer::default(), HashMap::new());
    let mut manifest = Manifest {
        version: VERSION,
        targets: options.targets.clone(),
        is_strict: options.is_strict,
        loops: Vec::new(),
        symbols: Vec::new(),
    };
    for Entry {
        site,
        job,
        is_internal,
        has_warned,
        plan,
        lowered,
    } in loops
    {
        let Lowered { key, result } = lowered;
        match sites.insert(key, (site, job)) {
            // Two crates have instantiated one loop. If it is one of ours, each has a site of its own for it.
            Some((other, its_job)) if other == site || its_job == job => continue,
            Some((other, _)) => {
                return Err(Error::internal(format!(
                    "the loops at {other} and {site} have the same key"
                )));
            }
            None => {}
        }
        let kernel = result
            .map(|compiled| writer.add_kernel(compiled))
            .map_err(|refusal| refusal.to_string());
        manifest.loops.push(Loop {
            key,
            site: site.to_string(),
            is_internal,
            has_warned,
            plan: kernel.is_err().then(|| plan.clone()),
            kernel,
        });
    }

    let Writer {
        mut container,
        symbols,
        mut linked,
    } = writer;
    manifest.symbols = symbols.into_iter().collect();
    let json = serde_json::to_vec(&manifest).map_err(Error::internal)?;
    let strings = [
        ("kind", offload::MANIFEST_KIND),
        ("triple", "outrigger"),
        ("arch", "manifest"),
    ];
    offload::append(
        &mut container,
        &offload::Entry {
            image_kind: ImageKind::None,
            producer: Producer::None,
            strings: &strings,
            image: &json,
        },
    );
    let object = program_object(program, &container, &manifest)?;
    linked.objects.push(object);
    Ok(linked)
}

impl Writer {
    fn add_kernel(
        &mut self,
        Compiled {
            mut kernel, code, ..
        }: Compiled,
    ) -> outrigger_abi::manifest::Kernel {
        for symbol in kernel.host_symbols() {
            if self.symbols.insert(symbol.clone()) {
                self.linked.exposed.push(symbol.clone());
            }
        }
        for (target, result) in code {
            let images = result.map(|images| {
                images
                    .into_iter()
                    .map(|code| self.add_image(target, code))
                    .collect()
            });
            kernel
                .code
                .push((target, images.map_err(|refusal| refusal.to_string())));
        }
        kernel
    }

    fn add_image(
        &mut self,
        target: Target,
        Code {
            triple,
            arch,
            bytes,
            symbols,
            gangs,
            direct,
            rows,
        }: Code,
    ) -> Image {
        let range = fat_binary::append(&mut self.container, target, [&triple, &arch], &bytes);
        if target == Target::Cpu {
            self.symbols.extend(symbols.iter().flatten().cloned());
            self.linked.objects.push(bytes);
        }
        Image {
            arch,
            bytes: range,
            symbols,
            gangs,
            direct,
            rows,
        }
    }
}

/// Defines the [`Program`](outrigger_abi::Program). Its section is loaded with the rest, so `strip` keeps it.
fn program_object(
    program: &Program,
    container: &[u8],
    manifest: &Manifest,
) -> Result<Vec<u8>, Error> {
    let (context, module) = (program.context(), program.context().module("program"));
    module.copy_target(program.example_module()?);
    let constant = |name: &str, contents, linkage| {
        let variable = module
            .add_variable(name, Value::ty(contents), 0)
            .with_alignment(8);
        variable.set_initialiser(Some(contents));
        variable.set_read_only();
        variable.set_linkage(linkage);
        variable
    };
    let fat_binary = constant(
        "outrigger_fat_binary",
        context.bytes(container),
        Linkage::Internal,
    );
    fat_binary.set_section(&program.platform().system.offload_section());
    let addresses: Vec<_> = manifest
        .symbols
        .iter()
        .map(|symbol| module.add_variable(symbol, context.integer(8), 0))
        .collect();
    let addresses = constant(
        "outrigger_addresses",
        context
            .pointer()
            .array(addresses.len() as u64)
            .aggregate(&addresses),
        Linkage::Internal,
    );
    let packed = postcard::to_stdvec(manifest).map_err(Error::internal)?;
    let length = context.integer(64).constant(packed.len() as u64);
    let packed = constant(
        "outrigger_manifest",
        context.bytes(&packed),
        Linkage::Internal,
    );
    constant(
        PROGRAM_SYMBOL,
        context.record(&[fat_binary, packed, length, addresses]),
        Linkage::External,
    )
    .hide();
    if program.platform().system.is_windows() {
        complete_for_windows(program, &module);
    }
    Ok(Machine::new(&module.triple(), "", "")?.emit(module, Output::Object)?)
}

/// Defines what lld would miss there.
fn complete_for_windows<'c>(program: &Program<'c>, module: &Module<'c>) {
    let context = module.context();
    for (pointer, target) in program.missing_imports() {
        let declare = || module.add_variable(target, context.integer(8), 0);
        let target = module.global(target).unwrap_or_else(declare);
        let pointer = module.add_variable(pointer, context.pointer(), 0);
        pointer.set_initialiser(Some(target));
        pointer.set_read_only();
    }
    // Nothing on the host calls these, but it asks for them before it drops dead code.
    for name in outrigger_device::GPU_PRIMITIVES {
        let function = module.add_function(name, context.void().function(&[]));
        let builder = Builder::at_end(function.add_block(""));
        builder.call(module.intrinsic("llvm.trap", &[]), &[]);
        builder.unreachable();
    }
}
