//! Compiles the functions that a program exports as kernels, each to PTX and a C header.

mod header;
mod kernel;

use outrigger_abi::signature::{self, Class, Slot};
use outrigger_llvm::Linkage;

use crate::extract::{Catalogue, Field, Importer, Layouts, Support, Tag, Type};
use crate::ir::names;
use crate::options::Options;
use crate::passes::panics::Messages;
use crate::passes::pipeline::{self, Subject};
use crate::passes::{Pass, self_test};
use crate::program::{FoundExport, Program};
use crate::report::{Error, Position, Refusal, Stop, Trace, guarded};

/// An exported function.
pub struct Exported {
    /// The kernel's name.
    pub name: String,
    /// Where it is exported.
    pub site: Position,
    /// Its PTX and its header, or why there can be none.
    pub files: Result<(String, String), Refusal>,
}

/// One of a kernel's parameters, as a field of the tuple of them all.
struct Parameter<'c> {
    field: Field<'c>,
    slot: Slot,
}

pub fn compile(program: &Program, options: &Options) -> Result<Vec<Exported>, Error> {
    let found = guarded("the program".into(), || program.find_exports())?;
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let (support, mut all) = (Support::find(program)?, Vec::<Exported>::new());
    let messages = guarded("the program".into(), || {
        self_test::messages(program, &support)
    })?;
    for one in &found {
        let files = match all.iter().find(|other| other.name == one.name) {
            Some(other) => Err(Refusal::new(
                format!("has the name of the one at {}", other.site),
                "rename one of them",
            )),
            None => guarded(format!("the kernel `{}`", one.name), || {
                Stop::sort(lower(program, &support, one, messages, options))
            })?,
        };
        all.push(Exported {
            name: one.name.clone(),
            site: one.site.clone(),
            files,
        });
    }
    Ok(all)
}

fn lower<'c>(
    program: &Program<'c>,
    support: &Support<'c>,
    found: &FoundExport<'c>,
    messages: Messages,
    options: &Options,
) -> Result<(String, String), Stop> {
    let mut types = Catalogue::new(program)?;
    types.add(found.arguments)?;
    let parameters = parameters(found, types.get(found.arguments))?;
    let module = program.new_module("kernel")?;
    let mut importer = Importer::new(program, support, &module, false);
    let item = importer.import(found.entry)?;
    item.set_name(names::ITEM);
    item.set_linkage(Linkage::External);
    importer.complete()?;
    let statics = importer.writable_statics().to_vec();
    importer.finish()?;
    let statics = statics.into_iter().map(|global| {
        let cause = format!(
            "uses the writable static `{}`, which only a loop can take along",
            names::path(&global.name())
        );
        (
            global.name(),
            Err(Refusal::new(cause, "pass a pointer to the data")),
        )
    });
    let layouts = Layouts {
        statics: statics.collect(),
        ..Layouts::default()
    };

    let mut trace = Trace::new(options.dump.as_deref(), &found.name)?;
    let subject = Subject {
        module: &module,
        layouts: &layouts,
        fast_math: false,
        has_cpu_flags: program.has_cpu_flags()?,
        messages,
        workspace: &options.workspace,
    };
    let findings = pipeline::run_passes(pipeline::up_to(Pass::Obstacles), &subject, &mut trace)?;
    // Its caller knows nothing of the host that could take over.
    if let Some(refusal) = findings.warnings.first() {
        return Err(refusal.clone().into());
    }
    let ptx = kernel::generate(
        module,
        found,
        &parameters,
        &findings.faults,
        &options.workspace,
        &mut trace,
    )?;
    let header = header::write(&found.name, &parameters, &ptx);
    Ok((ptx, header))
}

fn parameters<'t>(found: &FoundExport, tuple: Type<'t>) -> Result<Vec<Parameter<'t>>, Refusal> {
    if !header::is_identifier(&found.name) {
        return Err(Refusal::new(
            "has a name that C or PTX does not allow",
            "use ASCII, and no keyword of C++",
        ));
    }
    let mut parameters = Vec::new();
    for (field, name) in tuple.fields().into_iter().zip(&found.parameters) {
        if let Some((ty, help)) = unpassable(field.ty) {
            return Err(Refusal::new(
                format!("takes `{name}`, which holds a `{}`", ty.name()),
                help,
            ));
        }
        let slot = Slot::of(class(field.ty), field.ty.size(), field.ty.align());
        parameters.push(Parameter {
            field: Field {
                name: name.clone(),
                ..field
            },
            slot,
        });
    }
    match signature::total_bytes(parameters.iter().map(|parameter| parameter.slot)) {
        total if total > signature::MAX_BYTES => {
            let cause = format!(
                "takes {total} bytes of parameters, and drivers allow {}",
                signature::MAX_BYTES
            );
            Err(Refusal::new(cause, "pass a reference to the large ones"))
        }
        _ => Ok(parameters),
    }
}

fn class(ty: Type) -> Class {
    match ty.tag() {
        Tag::Basic if ty.name().starts_with('f') => Class::Float,
        Tag::Basic | Tag::Enumeration => Class::Integer,
        Tag::Pointer => Class::Pointer,
        _ => Class::Bytes,
    }
}

/// A part of a type that all threads cannot have a copy of, or that no caller can make, and a way out.
fn unpassable(ty: Type) -> Option<(Type, &'static str)> {
    let name = ty.name();
    let is_code = match ty.tag() {
        Tag::Pointer => ty
            .base()
            .is_some_and(|target| target.tag() == Tag::Function),
        _ => name.starts_with(['&', '*']) && Field::find(ty, "vtable").is_some(),
    };
    match ty.tag() {
        _ if name.starts_with("&mut ") || name.starts_with("alloc::boxed::Box<") => Some((
            ty,
            "every thread gets a copy, so none is unique: take a raw pointer, or a slice of atomics",
        )),
        _ if is_code => Some((
            ty,
            "a caller cannot know the addresses of the kernel's code: take an enum",
        )),
        Tag::Unknown => Some((
            ty,
            "rustc does not say what is in it: put it in a struct without generic parameters",
        )),
        Tag::Array => unpassable(ty.base()?),
        _ => ty
            .fields()
            .into_iter()
            .find_map(|field| unpassable(field.ty)),
    }
}
