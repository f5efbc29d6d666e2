//! Reads types out of debug info. A type has one entry, whichever modules describe it, and the fullest description counts.

use std::collections::{HashMap, HashSet, VecDeque};

use outrigger_llvm::{self as llvm, DebugType};

use super::layout::NicheRule;
use super::name::Name;
use super::{Description, Evidence, Habits, Id, Member, Tag, Type, msvc};
use crate::platform::{Processor, System};
use crate::program::{Program, spelling};
use crate::report::Error;

/// How many types may be rebuilt for one root. Some generics have instances without end.
const MOST_REBUILT: usize = 1000;

pub struct Catalogue<'a, 'c> {
    program: &'a Program<'c>,
    pub(super) nodes: Vec<Description>,
    imported: HashMap<DebugType<'c>, Id>,
    /// By rustc's hash of the type, which is the same in all crates.
    identified: HashMap<String, Id>,
    /// That hash, for each type that has been described without its members.
    stubs: HashMap<Id, String>,
    /// The described types by their spelling, but for those that their spelling says all about.
    spelled: HashMap<String, Vec<Id>>,
    /// The fully described instances of each generic, by the [head](Name::head) of its name.
    instances: HashMap<String, Vec<Id>>,
    /// The types that have been asked for by their spelling.
    pub(super) named: HashMap<String, Id>,
    /// The modules that have been read, by their numbers.
    searched: HashSet<usize>,
    pub(super) habits: Habits,
    /// The types that the current round has tried to complete.
    tried: HashSet<Id>,
}

impl<'a, 'c> Catalogue<'a, 'c> {
    pub fn new(program: &'a Program<'c>) -> Result<Self, Error> {
        let specimens = program.search(crate::ir::names::SPECIMENS)?;
        let specimens = specimens.and_then(|variable| variable.debug_type());
        let mut this = Self::empty(program);
        let holder = this.import(specimens.ok_or(Error::Version)?);
        this.learn_habits(
            *this.nodes[holder]
                .parameters
                .first()
                .ok_or(Error::Version)?,
        );
        Ok(this)
    }

    fn empty(program: &'a Program<'c>) -> Self {
        Catalogue {
            program,
            nodes: Vec::new(),
            imported: HashMap::new(),
            identified: HashMap::new(),
            stubs: HashMap::new(),
            spelled: HashMap::new(),
            instances: HashMap::new(),
            named: HashMap::new(),
            searched: HashSet::new(),
            habits: Habits::default(),
            tried: HashSet::new(),
        }
    }

    /// Takes a type in, and recovers what it can of all that the type leads to.
    pub fn add(&mut self, ty: DebugType<'c>) -> Result<(), Error> {
        let (root, mut budget) = (self.import(ty), MOST_REBUILT);
        // One type may be the evidence that another lacked.
        loop {
            let (mut recovered, mut missing) = (false, false);
            let (mut queue, mut seen) = (VecDeque::from([root]), HashSet::from([root]));
            self.tried.clear();
            while let Some(id) = queue.pop_front() {
                if self.nodes[id].tag == Tag::Unknown && budget != 0 {
                    budget -= 1;
                    self.complete(id)?;
                    let is_known = self.nodes[id].tag != Tag::Unknown;
                    recovered |= is_known;
                    missing |= !is_known;
                }
                queue.extend(self.nodes[id].neighbours().filter(|&id| seen.insert(id)));
            }
            if !(recovered && missing) {
                return Ok(());
            }
        }
    }

    /// A type that has been [added](Self::add).
    pub fn get(&self, ty: DebugType<'c>) -> Type<'_> {
        self.at(self.imported[&ty])
    }

    pub(super) fn at(&self, id: Id) -> Type<'_> {
        Type {
            nodes: &self.nodes,
            habits: self.habits,
            id,
        }
    }

    pub(super) fn push(&mut self, node: Description) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Tries to make an unknown type known: from a description in any module, or else from its generic's other instances.
    pub(super) fn complete(&mut self, id: Id) -> Result<(), Error> {
        if self.nodes[id].tag != Tag::Unknown || !self.tried.insert(id) {
            return Ok(());
        }
        let spelling = self.at(id).spelling();
        let Some(name) = Name::parse(&spelling) else {
            return Ok(());
        };
        if let Some(array) = self.array(&name)? {
            self.nodes[id] = array;
            return Ok(());
        }
        if let Some(identifier) = self.stubs.get(&id).cloned() {
            self.search(&identifier, |this| this.nodes[id].tag != Tag::Unknown)?;
        } else {
            let short = self.as_written(&self.nodes[id].name);
            self.search(&short, |this| this.spelled.contains_key(&spelling))?;
            if let Some(found) = self.spelled.get(&spelling).cloned() {
                found.iter().try_for_each(|&other| self.complete(other))?;
                // Two versions of a crate, or two blocks of a function, can have types of one name.
                let is_same = |&other: &Id| self.are_alike(found[0], other, &mut HashSet::new());
                if found.iter().all(is_same) {
                    self.nodes[id] = self.nodes[found[0]].clone();
                }
                return Ok(());
            }
        }
        if self.nodes[id].tag == Tag::Unknown && !name.arguments.is_empty() {
            let generic = format!("{}<", name.head.rsplit("::").next().unwrap_or_default());
            self.search(&self.as_written(&generic), |this| {
                this.instances.contains_key(&name.head)
            })?;
            let siblings = self.instances.get(&name.head).cloned().unwrap_or_default();
            self.rebuild(id, &name, &siblings)?;
        }
        Ok(())
    }

    /// What debug info has where it has a name that starts so.
    fn as_written(&self, start: &str) -> String {
        match self.program.platform().system {
            System::Msvc => spelling::part_in_msvc(start).into(),
            _ => start.into(),
        }
    }

    fn learn_habits(&mut self, specimens: Id) {
        let fits = |&rule: &NicheRule| {
            let habits = Habits {
                niches: Some(rule),
                ..self.habits
            };
            let fields = Type {
                habits,
                ..self.at(specimens)
            }
            .fields()
            .into_iter();
            let mut enums = fields.filter(|field| field.ty.tag() == Tag::Enum);
            enums.all(|field| field.ty.layout().is_some())
        };
        // An iterator over a table has a bit for each of the 16 bytes of one probe, or a byte for each of 8.
        let mask_size = match self.program.platform().processor {
            Processor::X86_64 => 2,
            Processor::Aarch64 => 8,
        };
        let mask = self.at(specimens).find(&|ty| ty.name() == "BitMask");
        self.habits = Habits {
            niches: [NicheRule::Side, NicheRule::Magnitude]
                .into_iter()
                .find(fits),
            has_known_tables: mask.is_some_and(|mask| mask.size() == mask_size),
        };
    }

    /// Reads the modules that hold a text, until enough is known.
    fn search(&mut self, text: &str, is_done: impl Fn(&Self) -> bool) -> Result<(), Error> {
        for unit in 0..self.program.unit_count() {
            if is_done(self) {
                break;
            }
            if !self.searched.contains(&unit)
                && let Some(types) = self.program.types_if_mentioned(unit, text)?
            {
                self.searched.insert(unit);
                types.into_iter().for_each(|ty| _ = self.import(ty));
            }
        }
        Ok(())
    }

    fn are_alike(&self, first: Id, second: Id, assumed: &mut HashSet<(Id, Id)>) -> bool {
        let outline = |id: Id| {
            let node = &self.nodes[id];
            let members = node.members.iter();
            let members = Vec::from_iter(members.map(|one| (&one.name, one.offset, one.value)));
            let sizes = [node.size, node.align];
            (node.tag, &node.name, sizes, &node.discriminant, members)
        };
        let mut pairs = (self.nodes[first].neighbours()).zip(self.nodes[second].neighbours());
        first == second
            || !assumed.insert((first, second))
            || (outline(first) == outline(second)
                && pairs.all(|(first, second)| self.are_alike(first, second, assumed)))
    }

    /// Takes in a description, with all that it refers to.
    fn import(&mut self, root: DebugType<'c>) -> Id {
        let mut pending = Vec::new();
        let root = self.entry(root, &mut pending);
        while let Some((id, ty)) = pending.pop() {
            if self.nodes[id].tag == Tag::Unknown {
                self.read(id, ty, &mut pending);
            }
        }
        root
    }

    /// The entry of a type, whose description is left to be read.
    fn entry(&mut self, ty: DebugType<'c>, pending: &mut Vec<(Id, DebugType<'c>)>) -> Id {
        if let Some(&id) = self.imported.get(&ty) {
            return id;
        }
        // Some releases describe an unsized tail as its item, and others as an array without a length.
        if let Some(item) = ty.base().filter(|_| ty.length() == Some(u64::MAX)) {
            let id = self.entry(item, pending);
            self.imported.insert(ty, id);
            return id;
        }
        let identifier = ty.identifier();
        let known = identifier.as_ref().and_then(|key| self.identified.get(key));
        let id = known.copied().unwrap_or_else(|| {
            let id = self.push(Description {
                namespaces: spelling::namespaces(ty),
                name: spelling::name(ty),
                size: ty.size(),
                align: ty.align(),
                source: Evidence::Described,
                ..Description::default()
            });
            let is_code = || ty.base().is_some_and(|to| to.tag() == llvm::Tag::Function);
            if identifier.is_some() || ty.base().is_none() || is_code() {
                let spelling = self.at(id).spelling();
                self.spelled.entry(spelling).or_default().push(id);
            }
            self.identified.extend(identifier.map(|key| (key, id)));
            id
        });
        self.imported.insert(ty, id);
        pending.push((id, ty));
        id
    }

    fn read(&mut self, id: Id, ty: DebugType<'c>, pending: &mut Vec<(Id, DebugType<'c>)>) {
        let (mut node, mut members) = (self.nodes[id].clone(), ty.members());
        let (parameters, mut variants) = (ty.type_parameters(), Vec::new());
        let is_stub = members.is_empty()
            && !ty.is_variant()
            && (node.size != 0 || (parameters.is_empty() && node.name.ends_with('>')));
        node.tag = match ty.tag() {
            // One that takes no room needs no members, but says nothing of its generic.
            llvm::Tag::Struct | llvm::Tag::Union if is_stub && node.size != 0 => {
                self.stubs.extend(ty.identifier().map(|key| (id, key)));
                return;
            }
            llvm::Tag::Struct => match members[..] {
                [variants] if variants.tag() == llvm::Tag::Variants => {
                    let bytes = |tag: DebugType| tag.offset()..tag.offset() + tag.size();
                    node.discriminant = variants.discriminant().map(bytes);
                    members = variants.members();
                    Tag::Enum
                }
                _ => Tag::Struct,
            },
            llvm::Tag::Union if spelling::is_enum_as_union(ty) => {
                let Some(read) = msvc::read(ty) else { return };
                (node.discriminant, variants) = (read.discriminant, read.variants);
                members.clear();
                Tag::Enum
            }
            llvm::Tag::Union => Tag::Union,
            llvm::Tag::Array => Tag::Array,
            llvm::Tag::Enumeration => Tag::Enumeration,
            llvm::Tag::Pointer => Tag::Pointer,
            llvm::Tag::Function => Tag::Function,
            llvm::Tag::Basic => Tag::Basic,
            llvm::Tag::Member | llvm::Tag::Variants | llvm::Tag::Other => return,
        };
        let width = node
            .discriminant
            .as_ref()
            .map_or(16, |at| at.end - at.start);
        let mut fields = Vec::from_iter(
            variants
                .into_iter()
                .map(|(ty, value)| (ty.name(), 0, ty, value)),
        );
        for member in members {
            let Some(ty) = member.base() else { return };
            fields.push((
                member.name(),
                member.offset(),
                ty,
                member.discriminant_value(),
            ));
        }
        for (name, offset, ty, value) in fields {
            node.members.push(Member {
                name,
                offset,
                ty: self.entry(ty, pending),
                value: value.map(|value| value & u128::MAX >> (128 - 8 * width)),
            });
        }
        node.base = ty.base().map(|base| self.entry(base, pending));
        node.parameters = Vec::from_iter(parameters.into_iter().map(|ty| self.entry(ty, pending)));
        node.length = ty.length().unwrap_or(0);
        node.values = ty.enumerators();
        node.source = Evidence::Described;
        self.nodes[id] = node;

        if matches!(self.nodes[id].tag, Tag::Struct | Tag::Union | Tag::Enum)
            && !is_stub
            && !ty.is_variant()
            && let Some(name) = Name::parse(&self.at(id).spelling())
        {
            self.instances.entry(name.head).or_default().push(id);
        }
    }
}

impl Description {
    fn neighbours(&self) -> impl Iterator<Item = Id> {
        let members = self.members.iter().map(|member| member.ty);
        (members.chain(self.base)).chain(self.parameters.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_without_a_length_is_read_as_its_item() {
        crate::llvm_faults::testing::load_llvm();
        let context = llvm::Context::new();
        let text = r#"
            @value = global i8 0, !dbg !1
            !llvm.module.flags = !{!0}
            !0 = !{i32 2, !"Debug Info Version", i32 3}
            !1 = !DIGlobalVariableExpression(var: !2, expr: !DIExpression())
            !2 = distinct !DIGlobalVariable(name: "value", type: !3, isLocal: false, isDefinition: true)
            !3 = !DICompositeType(tag: DW_TAG_structure_type, name: "Tailed", size: 8, align: 8, elements: !{!4}, identifier: "tailed")
            !4 = !DIDerivedType(tag: DW_TAG_member, name: "tail", scope: !3, baseType: !5, align: 8, offset: 8)
            !5 = !DICompositeType(tag: DW_TAG_array_type, baseType: !6, align: 8, elements: !{!DISubrange(count: -1, lowerBound: 0)})
            !6 = !DICompositeType(tag: DW_TAG_array_type, baseType: !7, size: 24, align: 8, elements: !{!DISubrange(count: 3, lowerBound: 0)})
            !7 = !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned)"#;
        let module = context.read_text(text).unwrap();
        let ty = module.global("value").unwrap().debug_type().unwrap();
        let program = Program::open(&context, &[], Default::default()).unwrap();
        let mut types = Catalogue::empty(&program);
        types.add(ty).unwrap();
        assert_eq!(types.get(ty).fields()[0].ty.spelling(), "[u8; 3]");
    }
}
