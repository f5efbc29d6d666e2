//! Works out the types that debug info leaves out.
//!
//! To get to the end of generics that expand for ever, rustc describes an instance as a *stub*, with a name and a size
//! but no members, if it meets it inside an instance of the same generic and one of its arguments contains the outer
//! one's. That also catches `HashMap<usize, HashSet<(usize, usize)>>`. The module keeps the stub for all later uses, and
//! the types of its fields may be described nowhere.
//!
//! The generic's other instances, its *siblings*, show what its definition can be. Each such definition gives the type
//! a layout, or is ruled out by the size that the type is known to have. The type is rebuilt only if all that are left
//! agree on where its pointers and cells are.

use super::layout::{Arrangement, Layout, Repr};
use super::name::{ARRAY, Name, POINTERS, SLICE};
use super::{Catalogue, Description, Evidence, Id, Member, Tag, Type};
use crate::report::Error;

const MOST_DEFINITIONS: usize = 4096;
const PHANTOM: &str = "core::marker::PhantomData";

/// Types, and a bit for each of the generic's parameters that they may stand for a use of.
type Choice<T> = (T, u128);

/// What the type is under one definition.
struct Candidate {
    fields: Vec<Vec<Id>>,
    arrangement: Arrangement,
}

impl Catalogue<'_, '_> {
    /// Leaves the type unknown if its siblings do not settle it.
    pub(super) fn rebuild(&mut self, id: Id, name: &Name, siblings: &[Id]) -> Result<(), Error> {
        let (Some(definitions), Some(&model)) =
            (self.field_types(name, siblings), siblings.first())
        else {
            return Ok(());
        };
        let mut all_fields = Vec::new();
        for definition in definitions {
            let mut names = definition.iter();
            let counts = self.at(model).variants().into_iter();
            let mut fields = Vec::new();
            for count in Vec::from_iter(counts.map(|variant| variant.fields().len())) {
                let variant = names
                    .by_ref()
                    .take(count)
                    .map(|name| self.complete_named(name));
                fields.push(variant.collect::<Result<Vec<_>, _>>()?);
            }
            all_fields.push(fields);
        }
        let types = name.arguments.iter().filter(|one| !one.is_constant());
        let parameters = types.map(|name| self.named(name)).collect();
        let laid_out = self.candidates(id, &all_fields, siblings);
        let laid_out = laid_out.and_then(|candidates| self.agree(id, model, &candidates));
        if let Some(node) = laid_out.or_else(|| self.plain_in_any_layout(id, &all_fields)) {
            self.nodes[id] = Description { parameters, ..node };
        }
        Ok(())
    }

    /// Gives `None` if a definition cannot be laid out, since it then cannot be ruled out.
    fn candidates(
        &mut self,
        id: Id,
        definitions: &[Vec<Vec<Id>>],
        siblings: &[Id],
    ) -> Option<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for fields in definitions {
            let arrangements = self.arrangements(id, fields, siblings)?.into_iter();
            candidates.extend(arrangements.map(|arrangement| Candidate {
                fields: fields.clone(),
                arrangement,
            }));
        }
        Some(candidates)
    }

    /// A stub has its size, so it needs no layout if all that can lie in it is plain data.
    fn plain_in_any_layout(&self, id: Id, definitions: &[Vec<Vec<Id>>]) -> Option<Description> {
        let (stub, mut fields) = (&self.nodes[id], definitions.iter().flatten().flatten());
        let is_plain = stub.source == Evidence::Described
            && !definitions.is_empty()
            && fields.all(|&field| self.is_plain(field));
        is_plain.then(|| Description {
            tag: Tag::Struct,
            source: Evidence::Rebuilt {
                is_exact: false,
                layout: None,
            },
            ..stub.clone()
        })
    }

    /// The types of all fields of all variants, under each definition that the siblings allow.
    fn field_types(&self, name: &Name, siblings: &[Id]) -> Option<Vec<Vec<Name>>> {
        let fields = |id| self.at(id).variants().into_iter().flat_map(Type::fields);
        let labels = |id| Vec::from_iter(fields(id).map(|field| field.name));
        let (wanted, mut known) = (labels(*siblings.first()?), Vec::new());
        for &sibling in siblings {
            let arguments = Name::parse(&self.at(sibling).spelling())?.arguments;
            if labels(sibling) != wanted || arguments.len() != name.arguments.len() {
                return None;
            }
            let types = fields(sibling).map(|field| Name::parse(&field.ty.spelling()));
            known.extend(types.collect::<Option<Vec<_>>>().zip(Some(arguments)));
        }
        let field = |index: usize| {
            let seen = known.iter().map(|one| (&one.0[index], &one.1[..]));
            substitute(&Vec::from_iter(seen), name)
        };
        // Rust demands that every type parameter is used.
        let uses_all = |choice: &Choice<_>| {
            let mut arguments = name.arguments.iter().enumerate();
            name.head == PHANTOM
                || arguments.all(|(index, one)| one.is_constant() || choice.1 & bit(index) != 0)
        };
        let choices = product((0..wanted.len()).map(field))?.into_iter();
        Some(choices.filter(uses_all).map(|choice| choice.0).collect())
    }

    /// The layouts of a type with these fields, under each `repr` that fits its size and its siblings.
    fn arrangements(
        &mut self,
        id: Id,
        fields: &[Vec<Id>],
        siblings: &[Id],
    ) -> Option<Vec<Arrangement>> {
        let layouts = |ids: &Vec<Id>| ids.iter().map(|&id| self.at(id).layout()).collect();
        let layouts: Vec<Vec<Layout>> = fields.iter().map(layouts).collect::<Option<_>>()?;
        let raised = siblings.iter().map(|&id| raised_alignment(self.at(id)));
        let least_align = raised.collect::<Option<Vec<_>>>()?.into_iter().max()?;
        let (stub, mut found) = (self.nodes[id].clone(), Vec::new());
        for repr in self.at(siblings[0]).possible_reprs() {
            let Some(mut made) = self.at(siblings[0]).arrange(&layouts, repr) else {
                continue;
            };
            made.layout.align = made.layout.align.max(least_align);
            made.layout.size = made.layout.size.next_multiple_of(made.layout.align);
            let size = (made.layout.size, made.layout.align);
            if stub.source == Evidence::Described && size != (stub.size, stub.align) {
                continue;
            }
            // A sibling may hold this very type.
            self.nodes[id].source = Evidence::Rebuilt {
                is_exact: true,
                layout: Some(made.layout),
            };
            let fits = siblings.iter().all(|&id| allows(self.at(id), repr));
            self.nodes[id].source = stub.source;
            if fits && uses_niche(&made) && self.habits.niches.is_none() {
                return None;
            }
            found.extend(fits.then_some(made));
        }
        Some(found)
    }

    /// What all candidates say, unless they differ in what a copy has to know.
    fn agree(&mut self, id: Id, model: Id, candidates: &[Candidate]) -> Option<Description> {
        let width = |one: &&Candidate| one.arrangement.discriminant.as_ref().map(|at| at.end);
        // A tag that is read by its low bytes has the same value.
        let chosen = candidates.iter().min_by_key(width)?;
        let made = &chosen.arrangement;
        let others = || candidates.iter().map(|one| &one.arrangement);
        let size = |one: &Arrangement| (one.layout.size, one.layout.align);
        if candidates
            .iter()
            .any(|one| self.essence(one) != self.essence(chosen))
            || others().any(|other| size(other) != size(made))
        {
            return None;
        }
        let is_exact = (candidates.iter()).all(|one| one.fields == chosen.fields)
            && others().all(|other| {
                (&other.offsets, &other.discriminant, &other.values)
                    == (&made.offsets, &made.discriminant, &made.values)
            });
        let layout = others().all(|other| other.layout == made.layout);
        let mut node = Description {
            tag: self.nodes[model].tag,
            size: made.layout.size,
            align: made.layout.align,
            discriminant: made.discriminant.clone(),
            source: Evidence::Rebuilt {
                is_exact,
                layout: layout.then_some(made.layout),
            },
            ..self.nodes[id].clone()
        };
        let mut variants = Vec::new();
        for (index, variant) in self.at(model).variants().into_iter().enumerate() {
            let places = chosen.fields[index].iter().zip(&made.offsets[index]);
            let members = variant.node().members.iter().zip(places);
            let members = members.map(|(member, (&ty, &offset))| Member {
                offset,
                ty,
                ..member.clone()
            });
            variants.push(Description {
                tag: variant.tag(),
                name: variant.name().into(),
                members: Vec::from_iter(members.filter(|one| is_exact || !self.is_plain(one.ty))),
                discriminant: None,
                ..node.clone()
            });
        }
        if node.tag != Tag::Enum {
            node.members = variants.pop()?.members;
        }
        for (variant, &value) in variants.into_iter().zip(&made.values) {
            node.members.push(Member {
                name: variant.name.clone(),
                offset: 0,
                ty: self.push(variant),
                value,
            });
        }
        Some(node)
    }

    /// The fields that are not plain data, in the order of their offsets, each with how its variant is told.
    fn essence(&self, candidate: &Candidate) -> impl PartialEq {
        let (made, mut fields) = (&candidate.arrangement, Vec::new());
        let discriminant = made.discriminant.clone();
        let test = discriminant.map(|at| (at.start, uses_niche(made).then_some(at.end)));
        for (variant, (types, offsets)) in candidate.fields.iter().zip(&made.offsets).enumerate() {
            let places = types.iter().zip(offsets);
            let places = places.filter(|place| !self.is_plain(*place.0));
            fields.extend(places.map(|(&ty, &at)| (variant, at, ty, test, made.values.clone())));
        }
        fields.sort();
        fields
    }

    fn is_plain(&self, id: Id) -> bool {
        let test = |ty: Type| matches!(ty.tag(), Tag::Pointer | Tag::Unknown) || ty.is_cell();
        self.at(id).find(&test).is_none()
    }

    /// The type of this name, with all that lies in its bytes completed if that can be done.
    fn complete_named(&mut self, name: &Name) -> Result<Id, Error> {
        let id = self.named(name);
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            self.complete(id)?;
            let node = &self.nodes[id];
            pending.extend(node.members.iter().map(|member| member.ty));
            pending.extend(node.base.filter(|_| node.tag == Tag::Array));
        }
        Ok(id)
    }

    /// The type of this name. Unless the name says all about it, it is unknown until it has been completed.
    fn named(&mut self, name: &Name) -> Id {
        let spelling = name.to_string();
        if let Some(&id) = self.named.get(&spelling) {
            return id;
        }
        let end = spelling.find(['<', '(', '[', '&', ' ']);
        let path = spelling[..end.unwrap_or(spelling.len())].rsplit_once("::");
        let namespaces = path.map_or("", |path| path.0);
        let node = self.structural(name).unwrap_or_else(|| Description {
            namespaces: Vec::from_iter(namespaces.split_terminator("::").map(String::from)),
            name: spelling[path.map_or(0, |path| path.0.len() + 2)..].into(),
            size: 1,
            align: 1,
            ..Description::default()
        });
        let id = self.push(node);
        self.named.insert(spelling, id);
        id
    }

    /// Rebuilds an array, if its item is known.
    pub(super) fn array(&mut self, name: &Name) -> Result<Option<Description>, Error> {
        let (ARRAY, [item, length]) = (name.head.as_str(), &name.arguments[..]) else {
            return Ok(None);
        };
        let item = self.complete_named(item)?;
        let (node, length) = (&self.nodes[item], length.head.parse::<u64>().ok());
        let length = length.filter(|_| node.tag != Tag::Unknown);
        Ok(length.map(|length| Description {
            tag: Tag::Array,
            size: node.size.saturating_mul(length),
            align: node.align,
            base: Some(item),
            length,
            source: Evidence::Described,
            ..Description::default()
        }))
    }

    /// A pointer whose width its name tells.
    fn structural(&mut self, name: &Name) -> Option<Description> {
        let target = pointee(name)?;
        let pointer = |base| Description {
            tag: Tag::Pointer,
            name: name.to_string(),
            size: 8,
            align: 8,
            base: Some(base),
            source: Evidence::Described,
            ..Description::default()
        };
        let item = match (target.head.as_str(), &target.arguments[..]) {
            (SLICE, [item]) => self.named(item),
            _ if may_be_unsized(target) => return None,
            _ => return Some(pointer(self.named(target))),
        };
        let fields = [
            ("data_ptr", 0, self.push(pointer(item))),
            ("length", 8, self.named(&Name::parse("usize")?)),
        ];
        let member = |(name, offset, ty): (&str, _, _)| Member {
            name: name.into(),
            offset,
            ty,
            value: None,
        };
        Some(Description {
            tag: Tag::Struct,
            size: 16,
            members: fields.map(member).into(),
            base: None,
            ..pointer(item)
        })
    }
}

fn pointee(name: &Name) -> Option<&Name> {
    match (name.head.as_str(), &name.arguments[..]) {
        (head, [target]) if POINTERS.contains(&head) => Some(target),
        ("alloc::boxed::Box", [target, by]) if by.head == "alloc::alloc::Global" => Some(target),
        _ => None,
    }
}

fn may_be_unsized(name: &Name) -> bool {
    let head = name.head.as_str();
    let is_unsized = [SLICE, "str", "Path", "OsStr", "CStr"]
        .contains(&head.rsplit("::").next().unwrap_or(head))
        || head.trim_start_matches('(').starts_with("dyn ");
    let is_pointer =
        pointee(name).is_some() || (head.starts_with("alloc::") && head.ends_with("::Arc"));
    is_unsized || (!is_pointer && name.arguments.iter().any(may_be_unsized))
}

/// What a field's type can be in `wanted`, given that type in each sibling, with the sibling's arguments.
fn substitute(seen: &[(&Name, &[Name])], wanted: &Name) -> Option<Vec<Choice<Name>>> {
    let (first, indices) = (seen.first()?.0, 0..wanted.arguments.len());
    if first.head == PHANTOM && seen.iter().all(|one| one.0.head == PHANTOM) {
        let is_used = |&index: &usize| {
            let mut all = seen.iter();
            all.all(|one| one.0.to_string().contains(&one.1[index].to_string()))
        };
        // It may also be a parameter that all siblings happen to give a marker.
        if !indices.clone().any(|index| *first == seen[0].1[index]) {
            let used = indices.filter(is_used).map(bit);
            return Some(vec![(first.clone(), used.fold(0, |all, one| all | one))]);
        }
    }
    let parameters = indices.filter(|&index| seen.iter().all(|one| *one.0 == one.1[index]));
    let mut choices =
        Vec::from_iter(parameters.map(|index| (wanted.arguments[index].clone(), bit(index))));
    // No definition spells out the instance of itself that it happens to be given as an argument.
    let is_settled = !choices.is_empty() && first.mentions(&wanted.head);
    let is_alike = |one: &(&Name, _)| {
        (&one.0.head, one.0.arguments.len()) == (&first.head, first.arguments.len())
    };
    if !is_settled && seen.iter().all(is_alike) {
        let part = |index: usize| {
            let parts = seen.iter().map(|one| (&one.0.arguments[index], one.1));
            substitute(&Vec::from_iter(parts), wanted)
        };
        for (arguments, used) in product((0..first.arguments.len()).map(part))? {
            let head = first.head.clone();
            choices.push((Name { head, arguments }, used));
        }
    }
    let mut distinct = Vec::<Choice<Name>>::new();
    for (name, used) in choices {
        match distinct.iter_mut().find(|other| other.0 == name) {
            Some(other) => other.1 |= used,
            None => distinct.push((name, used)),
        }
    }
    Some(distinct)
}

/// All ways to take one from each list, unless they are too many.
fn product(
    mut lists: impl Iterator<Item = Option<Vec<Choice<Name>>>>,
) -> Option<Vec<Choice<Vec<Name>>>> {
    lists.try_fold(vec![(Vec::new(), 0)], |starts, list| {
        let list = list.filter(|list| list.len() * starts.len() <= MOST_DEFINITIONS)?;
        let mut longer = Vec::new();
        for (start, used) in &starts {
            let with = |(name, more): &Choice<Name>| {
                ([start, std::slice::from_ref(name)].concat(), used | more)
            };
            longer.extend(list.iter().map(with));
        }
        Some(longer)
    })
}

fn bit(index: usize) -> u128 {
    1u128.checked_shl(index as u32).unwrap_or(0)
}

/// The alignment that its definition asks for, or 1. `None` if it is packed.
fn raised_alignment(ty: Type) -> Option<u64> {
    let fields = ty.variants().into_iter().flat_map(Type::fields);
    let tag = ty.discriminant().map_or(1, |at| at.end - at.start);
    let natural = fields.map(|field| field.ty.align()).fold(tag, u64::max);
    (ty.align() >= natural).then(|| if ty.align() > natural { ty.align() } else { 1 })
}

/// Whether a sibling can have this `repr`. One that the model cannot lay out rules nothing out.
fn allows(sibling: Type, repr: Repr) -> bool {
    let fields = sibling.field_layouts();
    fields.is_none_or(|fields| sibling.reproduce(&fields, repr).is_some())
}

fn uses_niche(arrangement: &Arrangement) -> bool {
    arrangement.discriminant.is_some() && arrangement.values.contains(&None)
}
