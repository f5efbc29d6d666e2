//! From PTX text to a [`Program`]: parse, give every name an address, decode, initialise.

use std::collections::{HashMap, HashSet};

use super::{Body, Builtin, Function, Program};
use crate::card;
use crate::check::Checks;
use crate::decode::{self, GlobalName, Linker, Symbol};
use crate::memory::{self, Kind, window};
use crate::ptx::syntax::{self, Initial, Linkage, Statement, Variable};
use crate::ptx::types::Space;
use crate::ptx::{self, Position};

pub enum LoadError {
    Invalid(ptx::Error),
    TooNew(String),
    /// The architecture, which is later than the card's.
    Target(u32),
}

pub fn load(text: &str, checks: Checks) -> Result<Program, LoadError> {
    let parse = |text| ptx::parse(text).map_err(LoadError::Invalid);
    let (mut modules, mut program) = (parse(text)?, Program::default());
    let mut functions = modules.iter().flat_map(|module| &module.functions);
    if functions.any(|function| function.name == "cudaCGSynchronize") {
        modules.extend(parse(include_str!("grid_sync.ptx"))?);
    }
    for (index, module) in modules.iter().enumerate() {
        program.version = program.version.max(module.version);
        program.target = program.target.max(module.target);
        program.debug |= module.debug;
        program.is_gcc_openmp |= module
            .variables
            .iter()
            .any(|variable| variable.name == "__nvptx_uni");
        program.files.extend(
            module
                .files
                .iter()
                .map(|&(number, name)| ((index, number), name.into())),
        );
    }
    match (program.version, card::NEWEST_PTX_MAJOR) {
        ((major, minor), newest) if major > newest => Err(LoadError::TooNew(format!(
            "PTX {major}.{minor} is too new; emit version {newest}.0 or older"
        ))),
        _ if program.target > card::ARCHITECTURE => Err(LoadError::Target(program.target)),
        _ => link(&modules, program, checks).map_err(LoadError::Invalid),
    }
}

fn link(
    modules: &[syntax::Module<'_>],
    mut program: Program,
    checks: Checks,
) -> ptx::Result<Program> {
    program.shared = vec![
        ("dynamic shared memory".into(), 0),
        ("reserved shared memory".into(), card::RESERVED_SHARED),
    ];
    let mut linker = Linker::new(program);

    let functions = definitions(
        modules,
        |module| &module.functions,
        |function| {
            let linkage = if function.body.is_some() {
                function.linkage
            } else {
                Linkage::External
            };
            (function.at, function.name, linkage)
        },
    )?;
    for (index, &(_, name, function)) in functions.iter().enumerate() {
        linker.globals.insert(name, Symbol::Function(index));
        linker
            .signatures
            .push((function.results.len(), function.parameters.len()));
        linker.program.functions.push(declare_function(function));
    }
    for (index, module) in modules.iter().enumerate() {
        linker.module = index;
        for &(at, alias, original) in &module.aliases {
            let Some(symbol @ Symbol::Function(_)) = linker.global(original) else {
                return at.error(format!("`{original}` is not a function"));
            };
            linker.globals.insert((None, alias), symbol);
        }
    }

    let mut placed = Vec::new();
    let variables = definitions(
        modules,
        |module| &module.variables,
        |variable| (variable.at, variable.name, variable.linkage),
    )?;
    for (module, name, variable) in variables {
        let symbol = place(&mut linker.program, variable, checks)?;
        if linker.globals.insert(name, symbol).is_some() {
            return variable.at.error(format!(
                "`{}` is both a function and a variable",
                variable.name
            ));
        }
        placed.push((module, variable, symbol));
    }
    for (index, &(module, _, function)) in functions.iter().enumerate() {
        let Some(body) = &function.body else { continue };
        let mut statics = Vec::new();
        for statement in body {
            if let Statement::Variable(variable) = statement
                && matches!(
                    variable.space,
                    Space::Global | Space::Constant | Space::Shared
                )
            {
                let symbol = place(&mut linker.program, variable, checks)?;
                statics.push(symbol);
                placed.push((module, variable, symbol));
            }
        }
        linker.module = module;
        decode::function(&mut linker, index, function, body, statics)?;
    }

    let mut constant_bytes = 0;
    for (module, variable, symbol) in placed {
        constant_bytes += if variable.space == Space::Constant {
            variable.size
        } else {
            0
        };
        if constant_bytes > card::MAX_CONSTANT {
            return variable
                .at
                .error("the module has over 64 KiB of .const data; make some of it .global");
        }
        linker.module = module;
        initialise(&mut linker, variable, symbol)?;
    }
    linker.program.address_taken.sort_unstable();
    linker.program.address_taken.dedup();
    Ok(linker.program)
}

/// Keeps one item for each name, its definition if there is one, with the index of its module.
fn definitions<'a, 't, T>(
    modules: &'t [syntax::Module<'a>],
    items: impl Fn(&'t syntax::Module<'a>) -> &'t [T],
    describe: impl Fn(&T) -> (Position, &'a str, Linkage),
) -> ptx::Result<Vec<(usize, GlobalName<'a>, &'t T)>> {
    use Linkage::{External, Internal, Visible};
    let (mut chosen, mut indices) = (Vec::new(), HashMap::new());
    for (module, items) in modules.iter().map(items).enumerate() {
        let private: HashSet<_> = items
            .iter()
            .map(&describe)
            .filter(|item| item.2 == Internal)
            .map(|item| item.1)
            .collect();
        for item in items {
            let (at, name, linkage) = describe(item);
            let key = (private.contains(name).then_some(module), name);
            let index = *indices.entry(key).or_insert(chosen.len());
            if index == chosen.len() {
                chosen.push((module, key, item));
                continue;
            }
            match (describe(chosen[index].2).2, linkage) {
                (Internal | Visible, Internal | Visible) => {
                    return at.error(format!("`{name}` is defined twice"));
                }
                (External, _) | (_, Internal | Visible) => chosen[index] = (module, key, item),
                _ => {}
            }
        }
    }
    Ok(chosen)
}

fn declare_function(function: &syntax::Function<'_>) -> Function {
    let body = match (function.name, function.parameters.len()) {
        // The decoder fills in the address, but calls that come earlier must already see a definition.
        _ if function.body.is_some() => Body::Code(0),
        ("vprintf", 2) => Body::Builtin(Builtin::Printf),
        ("malloc", 1) => Body::Builtin(Builtin::Malloc),
        ("free", 1) => Body::Builtin(Builtin::Free),
        ("__assertfail", 5) => Body::Builtin(Builtin::AssertFail),
        ("cudaGraphSetConditional", 2) => Body::Builtin(Builtin::SetConditional),
        _ => Body::Missing,
    };
    Function {
        name: function.name.into(),
        body,
        is_kernel: function.is_kernel,
        unsupported: function
            .uses_clusters
            .then(|| ("thread block clusters".into(), function.at.line)),
        max_threads: function.max_threads,
        required_threads: function.required_threads,
        ..Function::default()
    }
}

fn place(program: &mut Program, variable: &Variable<'_>, checks: Checks) -> ptx::Result<Symbol> {
    let &Variable {
        at,
        name,
        space,
        size,
        ..
    } = variable;
    let symbol = |address| Symbol::Static {
        space,
        address,
        stride: variable.ty.size() * u64::from(variable.vector),
    };
    if variable.opaque {
        return Ok(Symbol::Texture);
    }
    match (variable.linkage, space) {
        (Linkage::External, Space::Shared) if size == 0 => return Ok(symbol(0)),
        // With a size it is static, as `ptxas` has it.
        (Linkage::External, Space::Shared) => {}
        (Linkage::External, _) => return Ok(Symbol::Unresolved),
        _ => {}
    }
    if space == Space::Shared {
        let address = program.shared.len() as u64 * window::SHARED_STRIDE;
        if size > card::MAX_SHARED.into() || address >= window::SIZE / 2 {
            return at.error(format!("`{name}` does not fit in shared memory"));
        }
        program.shared.push((format!("`{name}`"), size as u32));
        return Ok(symbol(address));
    }
    let kind = match space {
        Space::Constant => Kind::Constant,
        _ if variable.managed => Kind::Managed,
        _ => Kind::Variable,
    };
    let Some(allocation) = memory::allocate(kind, size, Some(name), checks) else {
        return at.error(format!("there is no room for the {size} bytes of `{name}`"));
    };
    let address = allocation.base - window::base(space);
    program.variables.push((name.into(), allocation));
    Ok(symbol(address))
}

fn initialise<'a>(
    linker: &mut Linker<'a>,
    variable: &Variable<'a>,
    symbol: Symbol,
) -> ptx::Result<()> {
    let Symbol::Static { space, address, .. } = symbol else {
        return Ok(());
    };
    let Some(allocation) = memory::find(address + window::base(space)) else {
        return Ok(());
    };
    for &(offset, initial) in &variable.initial {
        let bits = match initial {
            Initial::Value(value) => match value.bits(variable.ty) {
                Some(bits) => bits,
                None => {
                    return variable
                        .at
                        .error(format!("`{}` holds integers, not floats", variable.name));
                }
            },
            Initial::Address {
                name,
                generic,
                offset,
                mask,
            } => {
                let address = match linker.global(name) {
                    Some(Symbol::Static { space, address, .. }) => {
                        address + if generic { window::base(space) } else { 0 }
                    }
                    Some(Symbol::Function(index)) => linker.take_address(variable.at, index)?,
                    _ => {
                        return variable
                            .at
                            .error(format!("`{name}` is not defined in this module"));
                    }
                };
                (address.wrapping_add_signed(offset) & mask) >> mask.trailing_zeros()
            }
        };
        allocation.write(
            offset,
            &u128::from(bits).to_le_bytes()[..variable.ty.size() as usize],
        );
    }
    Ok(())
}
