//! The module's header, its variables and its functions' signatures.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::cursor::Cursor;
use super::expression::WARP_SIZE_NAME;
use super::lexer::Kind;
use super::syntax::{Constant, Function, Initial, Linkage, Module, Variable};
use super::types::{Space, Type};
use super::{Position, Result};
use crate::lock;

const MAX_TEXT: usize = 1 << 30;
const MAX_VARIABLE_SIZE: u64 = 1 << 40;
const MAX_ALIGNMENT: u32 = 1 << 16;
const MAX_DIMENSIONS: usize = 32;
const MAX_EXPANDED: u64 = 1 << 16;

/// A name from a range. It is in no text that the tree could borrow from, so each is kept once for the process.
fn numbered(stem: &str, index: u64) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let (name, mut names) = (format!("{stem}{index}"), lock(&NAMES));
    names.get(&*name).copied().unwrap_or_else(|| {
        let name = name.leak();
        names.insert(name);
        name
    })
}

/// Reads a module, or the modules of a link one after another.
pub fn parse(text: &str) -> Result<Vec<Module<'_>>> {
    if text.len() > MAX_TEXT {
        return Position { line: 1, column: 1 }
            .error("the text is over 1 GiB; split it into modules");
    }
    let mut cursor = Cursor::new(text)?;
    let (mut modules, mut module) = (Vec::new(), cursor.header()?);
    while !matches!(cursor.token.kind, Kind::End) {
        match cursor.directive() {
            Some("version") => modules.push(std::mem::replace(&mut module, cursor.header()?)),
            _ => cursor.item(&mut module)?,
        }
    }
    modules.push(module);
    Ok(modules)
}

impl<'a> Cursor<'a> {
    fn header(&mut self) -> Result<Module<'a>> {
        self.keyword("version")?;
        let numbers = self.token.text.split_once('.');
        let Some((Ok(major), Ok(minor))) =
            numbers.map(|(major, minor)| (major.parse(), minor.parse()))
        else {
            return self.expected("a version such as 8.0");
        };
        self.advance()?;
        self.keyword("target")?;
        let at = self.token.at;
        let (mut target, mut debug) = (None, false);
        loop {
            let word = self.word()?;
            debug |= word == "debug";
            if let Some(number) = word.strip_prefix("sm_").or(word.strip_prefix("compute_")) {
                target = number.trim_end_matches(['a', 'f']).parse().ok();
            }
            if !self.eat(",")? {
                break;
            }
        }
        let Some(target) = target else {
            return at.error("expected a target such as sm_80");
        };
        if self.directive() == Some("address_size") {
            let at = self.advance()?.at;
            if self.count()? != 64 {
                return at.error("only 64-bit addresses are supported; compile for nvptx64");
            }
        }
        Ok(Module {
            version: (major, minor),
            target,
            debug,
            ..Module::default()
        })
    }

    fn keyword(&mut self, name: &str) -> Result<()> {
        if self.directive() != Some(name) {
            return self.expected(&format!("`.{name}`"));
        }
        self.advance().map(drop)
    }

    fn item(&mut self, module: &mut Module<'a>) -> Result<()> {
        let linkage = match self.directive() {
            Some("extern") => Some(Linkage::External),
            Some("weak" | "common") => Some(Linkage::Weak),
            Some("visible") => Some(Linkage::Visible),
            _ => None,
        };
        if linkage.is_some() {
            self.advance()?;
        }
        let linkage = linkage.unwrap_or_default();
        match self.directive() {
            Some("entry" | "func") => {
                let function = self.function(linkage, &mut module.files)?;
                module.functions.push(function);
            }
            Some("global" | "const" | "shared" | "tex") => {
                module.variables.extend(self.variables(linkage)?)
            }
            Some("file") => module.files.push(self.file()?),
            Some("section") => self.skip_past("}")?,
            Some("pragma") => self.skip_past(";")?,
            Some("alias") => {
                let at = self.advance()?.at;
                let alias = self.word()?;
                self.expect(",")?;
                module.aliases.push((at, alias, self.word()?));
                self.expect(";")?;
            }
            _ => return self.expected("a function or a .global, .const or .shared variable"),
        }
        Ok(())
    }

    pub fn file(&mut self) -> Result<(u32, &'a str)> {
        self.advance()?;
        let number = self.count()?;
        if !matches!(self.token.kind, Kind::String) {
            return self.expected("a file name in quotes");
        }
        // LLVM may give the directory first.
        let mut name = "";
        while matches!(self.token.kind, Kind::String) {
            name = self.advance()?.text;
        }
        while self.eat(",")? {
            self.integer()?;
        }
        Ok((number, name))
    }

    fn function(
        &mut self,
        linkage: Linkage,
        files: &mut Vec<(u32, &'a str)>,
    ) -> Result<Function<'a>> {
        let is_kernel = self.advance()?.text == "entry";
        let mut function = Function {
            linkage,
            is_kernel,
            ..Function::default()
        };
        if self.directive() == Some("attribute") {
            self.attribute()?;
        }
        if !is_kernel && self.eat("(")? {
            function.results = self.list(")", Self::parameter)?;
        }
        function.at = self.token.at;
        function.name = self.word()?;
        if self.eat("(")? {
            function.parameters = self.list(")", Self::parameter)?;
        }
        while let Some(directive) = self.directive() {
            let at = self.advance()?.at;
            match directive {
                "maxntid" => function.max_threads = Some(self.extents()?),
                "reqntid" => function.required_threads = Some(self.extents()?),
                "minnctapersm"
                | "maxnctapersm"
                | "maxnreg"
                | "maxclusterrank"
                | "abi_preserve"
                | "abi_preserve_control" => drop(self.count()?),
                "reqnctapercluster" => function.uses_clusters |= self.extents()? != [1; 3],
                "explicitcluster" | "blocksareclusters" => function.uses_clusters = true,
                "noreturn" => {}
                "pragma" => self.skip_past(";")?,
                _ => return at.error(format!("`.{directive}` does not apply to a function")),
            }
        }
        if self.is("{") {
            function.body = Some(self.body(files)?);
        } else if !self.eat(";")? && linkage != Linkage::External {
            return self.expected("`{` or `;`");
        }
        Ok(function)
    }

    fn extents(&mut self) -> Result<[u32; 3]> {
        let mut extents = [self.count()?, 1, 1];
        for extent in &mut extents[1..] {
            if self.eat(",")? {
                *extent = self.count()?;
            }
        }
        Ok(extents)
    }

    /// Passes over `.attribute(...)`, and tells whether it says `.managed`.
    fn attribute(&mut self) -> Result<bool> {
        self.advance()?;
        self.expect("(")?;
        let attributes = self.list(")", |cursor| {
            let name = cursor.advance()?.text;
            if cursor.eat("(")? {
                cursor.list(")", Self::integer)?;
            }
            Ok(name)
        })?;
        Ok(attributes.contains(&"managed"))
    }

    fn parameter(&mut self) -> Result<Variable<'a>> {
        if !matches!(self.directive(), Some("param" | "reg")) {
            return self.expected("`.param` or `.reg`");
        }
        let common = self.qualifiers(Linkage::Internal)?;
        self.declarator(common)
    }

    pub fn variables(&mut self, linkage: Linkage) -> Result<Vec<Variable<'a>>> {
        let common = self.qualifiers(linkage)?;
        let mut variables = Vec::new();
        for variable in self.list(";", |cursor| cursor.declarator(common.clone()))? {
            let Some(count) = variable.range.filter(|_| variable.space != Space::Register) else {
                variables.push(variable);
                continue;
            };
            self.expanded += count * (1 + variable.initial.len() + variable.name.len() / 64) as u64;
            if self.expanded > MAX_EXPANDED {
                return variable.at.error(format!(
                    "ranges declare over {MAX_EXPANDED} variables in memory; use an array"
                ));
            }
            variables.extend((0..count).map(|index| Variable {
                name: numbered(variable.name, index),
                range: None,
                ..variable.clone()
            }));
        }
        Ok(variables)
    }

    /// What comes before a variable's name, starting with its state space.
    fn qualifiers(&mut self, linkage: Linkage) -> Result<Variable<'a>> {
        let first = self.advance()?;
        let mut variable = Variable {
            at: first.at,
            name: "",
            linkage,
            space: Space::named(first.text).unwrap_or(Space::Global),
            ty: Type::B64,
            vector: 1,
            align: 1,
            size: 0,
            range: None,
            managed: false,
            opaque: first.text == "tex",
            initial: Vec::new(),
        };
        let (mut ty, mut describes_pointee) = (None, false);
        while let Some(directive) = self.directive() {
            if directive == "attribute" {
                variable.managed |= self.attribute()?;
                continue;
            }
            let at = self.advance()?.at;
            match directive {
                "align" => {
                    let align = self.count()?;
                    if !align.is_power_of_two() || align > MAX_ALIGNMENT {
                        return at.error(format!(
                            "an alignment is a power of two up to {MAX_ALIGNMENT}"
                        ));
                    }
                    if !describes_pointee {
                        variable.align = align.into();
                    }
                }
                "v2" => variable.vector = 2,
                "v4" => variable.vector = 4,
                "ptr" => describes_pointee = true,
                "texref" | "samplerref" | "surfref" => {
                    (ty, variable.opaque) = (Some(Type::B64), true)
                }
                _ if describes_pointee && Space::named(directive).is_some() => {}
                _ => match Type::named(directive) {
                    Some(named) if ty.is_none() => ty = Some(named),
                    _ => {
                        return at.error(format!(
                            "`.{directive}` does not belong in this declaration"
                        ));
                    }
                },
            }
        }
        let Some(ty) = ty else {
            return self.expected("a type");
        };
        variable.ty = ty;
        variable.size = ty.size() * u64::from(variable.vector);
        variable.align = variable.align.max(variable.size);
        Ok(variable)
    }

    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>> {
        variable.at = self.token.at;
        variable.name = self.word()?;
        if self.eat("<")? {
            variable.range = Some(self.count()?.into());
            self.expect(">")?;
        }
        let mut extents = Vec::new();
        while self.eat("[")? {
            extents.push(if self.is("]") {
                0
            } else {
                self.integer()? as u64
            });
            self.expect("]")?;
        }
        if variable.vector > 1 {
            extents.push(variable.vector.into());
        }
        // The size of the whole variable, then of one item at each level of braces.
        let mut sizes = vec![variable.ty.size()];
        for &extent in extents.iter().rev() {
            let size = sizes[0].saturating_mul(extent);
            if size > MAX_VARIABLE_SIZE || sizes.len() > MAX_DIMENSIONS {
                return variable
                    .at
                    .error(format!("`{}` is too large", variable.name));
            }
            sizes.insert(0, size);
        }
        variable.size = sizes[0];
        if !self.eat("=")? {
            return Ok(variable);
        }
        if variable.opaque {
            return self.skip_past("}").map(|()| variable);
        }
        if !matches!(variable.space, Space::Global | Space::Constant) {
            return variable
                .at
                .error("only .global and .const variables take initial values");
        }
        let end = self.initialiser(&mut variable, &sizes[1..], 0)?;
        if extents.first() == Some(&0) && end <= MAX_VARIABLE_SIZE {
            variable.size = end;
        } else if end > variable.size {
            return variable.at.error(format!(
                "`{}` has more initial values than elements",
                variable.name
            ));
        }
        Ok(variable)
    }

    /// Reads the values that start at `offset`, and returns where they end.
    fn initialiser(
        &mut self,
        variable: &mut Variable<'a>,
        sizes: &[u64],
        mut offset: u64,
    ) -> Result<u64> {
        let at = self.token.at;
        if !self.eat("{")? {
            variable.initial.push((offset, self.initial()?));
            return Ok(offset.saturating_add(variable.ty.size()));
        }
        let Some((&item_size, inner)) = sizes.split_first() else {
            return at.error("these braces nest deeper than the variable's dimensions");
        };
        self.list("}", |cursor| {
            let least = if cursor.is("{") { item_size } else { 0 };
            offset = cursor
                .initialiser(variable, inner, offset)?
                .max(offset.saturating_add(least));
            Ok(())
        })?;
        Ok(offset)
    }

    fn initial(&mut self) -> Result<Initial<'a>> {
        if self.is_word() && self.token.text != WARP_SIZE_NAME {
            let generic = self.token.text == "generic" && self.lookahead()?.text == "(";
            let mut name = self.word()?;
            if generic {
                self.expect("(")?;
                name = self.word()?;
                self.expect(")")?;
            }
            return Ok(Initial::Address {
                name,
                generic,
                offset: self.displacement()?,
                mask: u64::MAX,
            });
        }
        let at = self.token.at;
        let value = self.expression()?;
        if !self.eat("(")? {
            return Ok(Initial::Value(value));
        }
        let inner = self.nested(Self::initial)?;
        self.expect(")")?;
        match (value.integer(), inner) {
            (
                Some(mask @ 1..),
                Initial::Address {
                    name,
                    generic,
                    offset,
                    ..
                },
            ) => Ok(Initial::Address {
                name,
                generic,
                offset,
                mask,
            }),
            (Some(mask @ 1..), Initial::Value(inner)) if let Some(bits) = inner.integer() => Ok(
                Initial::Value(Constant::Unsigned((bits & mask) >> mask.trailing_zeros())),
            ),
            _ => at.error("expected a byte mask such as 0xFF00, of an address or an integer"),
        }
    }
}
