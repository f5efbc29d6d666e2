//! Writing debug info that holds nothing but functions and lines.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use crate::debug_info::Metadatum;
use crate::sys::{Ref, UNNAMED, llvm};
use crate::{Location, Module, Value};

const UNIT_FILE: &str = "kernel";

/// Copies source locations into a module, leaving behind the types and variables that their scopes refer to.
/// The module's debug info is complete once this is dropped.
pub struct LineTable<'m, 'c> {
    module: &'m Module<'c>,
    builder: Ref,
    signature: Ref,
    files: HashMap<PathBuf, Ref>,
    scopes: HashMap<Metadatum<'c>, Ref>,
    locations: HashMap<Location<'c>, Ref>,
}

/// What code generation makes of the debug info.
#[derive(Clone, Copy)]
enum Emission {
    /// DWARF's line table, and a record of each inlined call.
    LinesAndCalls = 2,
    /// Only `.file` and `.loc` in assembly.
    Directives = 3,
}

impl<'m, 'c> LineTable<'m, 'c> {
    /// Starts the debug info of a module that has none.
    pub fn new(module: &'m Module<'c>) -> Self {
        const WARN_ON_CONFLICT: i32 = 1;
        let (key, version) = (
            "Debug Info Version",
            module.context().integer(32).constant(3),
        );
        let version = llvm!(LLVMValueAsMetadata(version.raw));
        llvm!(LLVMAddModuleFlag(
            module.raw,
            WARN_ON_CONFLICT,
            key.as_ptr().cast(),
            key.len(),
            version
        ));
        Self::with_unit(module, Emission::LinesAndCalls)
    }

    fn with_unit(module: &'m Module<'c>, emission: Emission) -> Self {
        const RUST: i32 = 27;
        let builder = llvm!(LLVMCreateDIBuilder(module.raw));
        let (files, scopes, locations) = Default::default();
        let mut table = LineTable {
            module,
            builder,
            signature: null_mut(),
            files,
            scopes,
            locations,
        };
        let file = table.file(Path::new(UNIT_FILE));
        llvm!(LLVMDIBuilderCreateCompileUnit(
            builder,
            RUST,
            file,
            UNNAMED,
            0,
            1,
            UNNAMED,
            0,
            0,
            UNNAMED,
            0,
            emission as i32,
            0,
            0,
            0,
            UNNAMED,
            0,
            UNNAMED,
            0
        ));
        table.signature = llvm!(LLVMDIBuilderCreateSubroutineType(
            builder,
            file,
            null(),
            0,
            0
        ));
        table
    }

    /// Describes `copy` as `original` is described, if it is.
    pub fn describe(&mut self, copy: Value<'c>, original: Value<'c>) {
        if let Some(subprogram) = original.subprogram() {
            llvm!(LLVMSetSubprogram(copy.function(), self.scope(subprogram)));
        }
    }

    /// The copy of a location.
    pub fn location(&mut self, original: Location<'c>) -> Location<'c> {
        let copy = self.locations.get(&original).copied().unwrap_or_else(|| {
            let inlined_at = original
                .inlined_at()
                .map_or(null_mut(), |call| self.location(call).raw);
            let line = llvm!(LLVMDILocationGetLine(original.raw));
            let column = llvm!(LLVMDILocationGetColumn(original.raw));
            let scope = self.scope(original.scope());
            let copy = llvm!(LLVMDIBuilderCreateDebugLocation(
                self.module.context().raw,
                line,
                column,
                scope,
                inlined_at
            ));
            self.locations.insert(original, copy);
            copy
        });
        Location::new(original.context, copy).expect("LLVM made the location")
    }

    fn scope(&mut self, original: Metadatum<'c>) -> Ref {
        if let Some(&copy) = self.scopes.get(&original) {
            return copy;
        }
        let (subprogram, path) = (original.subprogram(), original.file());
        let file = self.file(&path);
        let copy = if subprogram == original {
            let line = llvm!(LLVMDISubprogramGetLine(original.raw));
            self.function(&original.plain_name(), &original.symbol(), file, line)
        } else if subprogram.file() == path {
            self.scope(subprogram)
        } else {
            let function = self.scope(subprogram);
            llvm!(LLVMDIBuilderCreateLexicalBlockFile(
                self.builder,
                function,
                file,
                0
            ))
        };
        self.scopes.insert(original, copy);
        copy
    }

    /// Only the name gets into an object.
    fn function(&self, name: &str, symbol: &str, file: Ref, line: u32) -> Ref {
        llvm!(LLVMDIBuilderCreateFunction(
            self.builder,
            file,
            name.as_ptr().cast(),
            name.len(),
            symbol.as_ptr().cast(),
            symbol.len(),
            file,
            line,
            self.signature,
            1,
            1,
            line,
            0,
            1
        ))
    }

    fn file(&mut self, path: &Path) -> Ref {
        *self.files.entry(path.into()).or_insert_with(|| {
            let name = path.to_string_lossy();
            llvm!(LLVMDIBuilderCreateFile(
                self.builder,
                name.as_ptr().cast(),
                name.len(),
                UNNAMED,
                0
            ))
        })
    }
}

impl Drop for LineTable<'_, '_> {
    fn drop(&mut self) {
        llvm!(LLVMDIBuilderFinalize(self.builder));
        llvm!(LLVMDisposeDIBuilder(self.builder));
    }
}

impl<'c> Module<'c> {
    /// Replaces each instruction's location by a line of one file, whose number the caller chooses. Line 0 is no place.
    /// Assembly then has `.file` and `.loc`, but no DWARF sections, which would turn off `ptxas`'s optimiser.
    pub fn number_locations(&self, mut number: impl FnMut(Location<'c>) -> u32) {
        let mut functions = self.functions();
        functions.retain(|function| function.subprogram().is_some());
        if functions.is_empty() {
            return;
        }
        let mut lines = HashMap::new();
        for instruction in self.instructions() {
            lines.extend(instruction.location().map(|at| (instruction, number(at))));
        }
        for &function in &functions {
            lines.extend(function.start_location().map(|at| (function, number(at))));
        }
        self.strip_debug_info();
        let (mut table, context) = (
            LineTable::with_unit(self, Emission::Directives),
            self.context().raw,
        );
        let file = table.file(Path::new(UNIT_FILE));
        for function in functions {
            let scope = table.function(&function.name(), "", file, lines[&function]);
            llvm!(LLVMSetSubprogram(function.raw, scope));
            for instruction in function.instructions() {
                let at = |&line: &u32| {
                    let raw = llvm!(LLVMDIBuilderCreateDebugLocation(
                        context,
                        line,
                        0,
                        scope,
                        null_mut()
                    ));
                    Location::new(context, raw)
                };
                instruction.set_location(lines.get(&instruction).and_then(at));
            }
        }
    }
}

impl<'c> Value<'c> {
    /// Gives a new function debug info like another's, so that code inlined into it keeps its lines.
    pub fn describe_as(self, model: Value<'c>) {
        const SIGNATURE: usize = 4;
        const UNIT: usize = 5;
        let Some(model) = model.subprogram() else {
            return;
        };
        let (Some(signature), Some(unit)) = (model.child(SIGNATURE), model.child(UNIT)) else {
            return;
        };
        let builder = llvm!(LLVMCreateDIBuilderDisallowUnresolved(llvm!(
            LLVMGetGlobalParent(self.function())
        )));
        let (symbol, file, line) = (
            model.symbol(),
            llvm!(LLVMDIScopeGetFile(model.raw)),
            llvm!(LLVMDISubprogramGetLine(model.raw)),
        );
        let name = model.plain_name();
        let subprogram = llvm!(LLVMDIBuilderCreateFunction(
            builder,
            file,
            name.as_ptr().cast(),
            name.len(),
            symbol.as_ptr().cast(),
            symbol.len(),
            file,
            line,
            signature.raw,
            1,
            1,
            line,
            0,
            1
        ));
        llvm!(LLVMDisposeDIBuilder(builder));
        // A builder links its functions only to a unit that it has made itself.
        llvm!(LLVMReplaceMDNodeOperandWith(
            llvm!(LLVMMetadataAsValue(self.raw_context(), subprogram)),
            UNIT as u32,
            unit.raw
        ));
        llvm!(LLVMSetSubprogram(self.raw, subprogram));
    }
}
