//! Gathers all that `main` reaches in one module, and binds its C functions to the device crate's.

use std::collections::HashMap;

use outrigger_llvm::{Builder, Kind, Linkage, Module, Value};

use super::{HELPERS, exceptions};
use crate::backend::library;
use crate::extract::{Importer, Support};
use crate::ir::names::{self, Known};
use crate::ir::{bind, edit};
use crate::program::Program;
use crate::report::{Error, Refusal, Stop};

pub fn link<'c>(program: &Program<'c>) -> Result<Module<'c>, Stop> {
    let main = program.lookup("main")?;
    let main = main.ok_or_else(|| Refusal::new("has no `main`", "give it one"))?;
    let support = Support::read(program, &[names::SUPPORT_TABLE])?;
    let system = Support::read(program, &[names::SYSTEM_TABLE])?;
    let module = program.context().module("program");
    module.copy_target(program.module_of(main));

    let mut importer = Importer::new(program, &support, &module, false).for_whole_program();
    let mut import = |name: &str| importer.import(system.get(name).ok_or(Error::Version)?.1);
    let [start, atexit] = [import("outrigger.start")?, import("atexit")?];
    for name in HELPERS {
        let helper = import(name)?;
        helper.set_name(name);
        helper.set_linkage(Linkage::External);
    }
    let mut listed = |section| -> Result<Vec<_>, Error> {
        let functions = listed_functions(program, section)?.into_iter();
        functions
            .map(|function| importer.import(function))
            .collect()
    };
    let (constructors, destructors) = (listed(".init_array")?, listed(".fini_array")?);
    let main = importer.import(main)?;

    // The device crate's functions use `std`, which may declare more.
    let mut bound = HashMap::new();
    loop {
        importer.complete()?;
        let before = bound.len();
        for declaration in declarations(&module) {
            if let Some((_, definition)) = system.get(&declaration.name()) {
                bound.insert(declaration, importer.import(definition)?);
            }
        }
        if bound.len() == before {
            break;
        }
    }
    importer.finish()?;
    module.strip_debug_info();
    for declaration in declarations(&module) {
        resolve(&module, declaration, bound.get(&declaration).copied());
    }

    let types = module.context();
    let parameters = [types.integer(32), types.pointer(), types.pointer()];
    let whole = edit::new_function(
        &module,
        "outrigger.main",
        parameters[0].function(&parameters),
    );
    bind::define(whole, |builder| {
        for destructor in destructors {
            bind::call(builder, atexit, &[destructor], types.void());
        }
        for constructor in constructors {
            bind::call(builder, constructor, &whole.parameters(), types.void());
        }
        builder.ret(bind::call(
            builder,
            main,
            &whole.parameters(),
            parameters[0],
        ));
    });
    let run = edit::new_function(&module, names::PROGRAM, types.void().function(&parameters));
    let builder = Builder::at_end(run.add_block(""));
    builder.call(start, &[run.parameters(), vec![whole]].concat());
    builder.unreachable();
    Ok(module)
}

/// The functions in a section such as `.init_array`, in the order that a linker would give them.
fn listed_functions<'c>(program: &Program<'c>, section: &str) -> Result<Vec<Value<'c>>, Error> {
    let mut listed = Vec::new();
    for module in program.modules()? {
        for variable in module.variables() {
            if let (Some(suffix), Some(contents)) = (
                variable.section().strip_prefix(section),
                variable.initialiser(),
            ) {
                let priority = suffix.trim_start_matches('.').parse().unwrap_or(u32::MAX);
                let image = module.image_of(contents);
                let offsets = (0..image.bytes.len() as u64).step_by(size_of::<u64>());
                listed
                    .extend(offsets.filter_map(|offset| Some((priority, image.address(offset)?))));
            }
        }
    }
    listed.sort_by_key(|one| one.0);
    Ok(listed.into_iter().map(|one| one.1).collect())
}

/// What C would have to define.
fn declarations<'c>(module: &Module<'c>) -> Vec<Value<'c>> {
    let is_ours = |global: Value| {
        let name = global.name();
        name.starts_with("llvm.")
            || exceptions::is_lowered(&name)
            || library::is_primitive(global)
            || Known::of(global) == Some(Known::DetectFeatures)
    };
    let globals = module.functions().into_iter().chain(module.variables());
    globals
        .filter(|&global| global.is_declaration() && !is_ours(global))
        .collect()
}

fn resolve<'c>(module: &Module<'c>, declaration: Value<'c>, definition: Option<Value<'c>>) {
    match (
        declaration.kind(),
        definition.filter(|one| one.kind() == declaration.kind()),
    ) {
        (Kind::Function, Some(function)) => bind::bind(declaration, function),
        (_, Some(variable)) => declaration.replace(variable),
        _ if declaration.is_optional() => declaration.replace(declaration.ty().zero()),
        (Kind::Function, None) => {
            let missing =
                edit::new_function(module, "missing", module.context().void().function(&[]));
            let what = format!(
                "calls the C function `{}`, which a GPU does not have; use Rust code in its place",
                names::path(&declaration.name())
            );
            bind::define(missing, |builder| {
                super::give_up(module, builder, &what);
                builder.unreachable();
            });
            bind::bind(declaration, missing);
        }
        // `statics::check` refuses it, if it is still in use by then.
        _ => {}
    }
}
