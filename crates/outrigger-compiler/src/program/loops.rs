//! Finds the loops that a program can reach, and where each is launched.

use std::collections::{HashSet, VecDeque};
use std::mem::offset_of;
use std::path::Path;

use outrigger_abi::{Descriptor, Form};
use outrigger_llvm::{Kind, Linkage, Module, Value};

use super::Program;
use super::unit::Unit;
use crate::ir::names;
use crate::report::{Error, Position};

/// A loop, as its [`Descriptor`] gives it.
pub struct Found<'c> {
    pub entry: Value<'c>,
    pub key: Value<'c>,
    pub fast_math: bool,
    pub axes: usize,
    pub form: Form,
    pub site: Position,
}

impl<'c> Program<'c> {
    /// The loops, in the order of their sites.
    pub fn find_loops(&self, workspace: &Path) -> Result<Vec<Found<'c>>, Error> {
        let (mut found, mut keys, mut read) = (Vec::new(), HashSet::new(), HashSet::new());
        for descriptor in self.marked(names::LOOP_MARK)? {
            let Some(site) = self.site(descriptor, workspace, &mut read)? else {
                continue;
            };
            let one = self.read_descriptor(self.module_of(descriptor), descriptor, site)?;
            // Several crates may instantiate one generic loop.
            if keys.insert(one.key.name()) {
                found.push(one);
            }
        }
        found.sort_by_cached_key(|one| (one.site.clone(), one.key.name()));
        Ok(found)
    }

    fn read_descriptor(
        &self,
        module: &Module<'c>,
        descriptor: Value<'c>,
        site: Position,
    ) -> Result<Found<'c>, Error> {
        let image = module.image_of(descriptor.initialiser().ok_or(Error::Version)?);
        let number = |offset: usize, size| image.number(offset as u64, size).ok_or(Error::Version);
        if number(offset_of!(Descriptor, version), 4)? != u64::from(outrigger_abi::VERSION) {
            return Err(Error::Version);
        }
        let function = |offset: usize| {
            self.definition(image.address(offset as u64).ok_or(Error::Version)?)?
                .ok_or(Error::Version)
        };
        Ok(Found {
            entry: function(offset_of!(Descriptor, entry))?,
            key: function(offset_of!(Descriptor, key))?,
            fast_math: number(offset_of!(Descriptor, fast_math), 1)? != 0,
            axes: number(offset_of!(Descriptor, axes), 1)? as usize,
            form: *Form::ALL
                .get(number(offset_of!(Descriptor, form), 1)? as usize)
                .ok_or(Error::Version)?,
            site,
        })
    }

    /// Walks from a descriptor to its users, and on to theirs. The site is the first place outside Outrigger. The
    /// loop can be reached if the walk gets to the crate that is being linked, of which rustc emits only what is used,
    /// or to a symbol that C could call.
    fn site(
        &self,
        descriptor: Value<'c>,
        workspace: &Path,
        read: &mut HashSet<*const u8>,
    ) -> Result<Option<Position>, Error> {
        let (mut queue, mut seen) = (
            VecDeque::from([(descriptor, None::<Position>)]),
            HashSet::from([descriptor]),
        );
        let mut reached = false;
        while let Some((global, site)) = queue.pop_front() {
            let is_exported = global.linkage() == Linkage::External;
            let name = global.name();
            reached |= !self.unit_of(global).archived
                || (is_exported && rustc_demangle::try_demangle(&name).is_err());
            if reached && site.is_some() {
                return Ok(site);
            }
            let mut elsewhere = Vec::new();
            if is_exported {
                // A library can use a symbol of Rust's only from another library, and the toolchain's use none of the program's.
                let is_rusts = rustc_demangle::try_demangle(&name).is_ok();
                let is_in_library = self.unit_of(global).archived;
                let libraries = self.units.iter().filter(|unit| {
                    unit.archived && (!is_rusts || (is_in_library && !unit.precompiled))
                });
                elsewhere = self.loose_with(&name)?;
                elsewhere.extend(libraries.filter(|unit| unit.mentions(&name)));
            }
            for unit in std::iter::once(self.unit_of(global)).chain(elsewhere) {
                let module = self.read_whole(unit, read)?;
                let own = if module.owns(global) {
                    Some(global)
                } else {
                    module.global(&name)
                };
                for (user, instruction) in own.into_iter().flat_map(global_users) {
                    let frames = instruction
                        .and_then(Value::location)
                        .map(|location| location.frames())
                        .unwrap_or_default();
                    let outside = frames.iter().find(|frame| !is_launch_code(&frame.symbol));
                    if seen.insert(user) {
                        queue.push_back((
                            user,
                            site.clone()
                                .or_else(|| Some(Position::of(outside?, workspace))),
                        ));
                    }
                }
            }
        }
        Ok(reached.then(Position::default))
    }

    /// A module whose lists of users are complete.
    fn read_whole<'u>(
        &self,
        unit: &'u Unit<'c>,
        read: &mut HashSet<*const u8>,
    ) -> Result<&'u Module<'c>, Error> {
        let module = unit.module(self.context)?;
        if read.insert(unit.bitcode.as_ptr()) {
            module
                .functions()
                .into_iter()
                .for_each(|function| module.materialise(function));
        }
        Ok(module)
    }
}

/// Whether a function lies between a user's call of a loop and its descriptor.
fn is_launch_code(symbol: &str) -> bool {
    names::is_plumbing(symbol) || names::path(symbol).starts_with("core::hint::black_box::<")
}

/// The globals that refer to a value, each with the instruction that does so if it is a function.
fn global_users(value: Value) -> Vec<(Value, Option<Value>)> {
    let users = value
        .users()
        .into_iter()
        .flat_map(|user| match user.kind() {
            Kind::Instruction => vec![(user.block().function(), Some(user))],
            _ if user.is_global() => vec![(user, None)],
            _ => global_users(user),
        });
    users.collect()
}
