//! Random types, and the structs and enums that a program declares.

use std::rc::Rc;

use super::library::{ATOMICS, Holder, Leaf, MADE, OPTION, OWNED, OWNERS, PLAIN, POINTERS, VEC};
use super::writer::Writer;

pub type Integer = &'static str;

#[derive(Clone)]
pub enum Type {
    Integer(Integer),
    Leaf(&'static Leaf),
    Array(Rc<Type>, usize),
    /// It is not empty.
    Slice(Rc<Type>),
    Tuple(Vec<Type>),
    Holder(&'static Holder, Rc<Type>),
    /// With its generic arguments.
    Declared(Rc<Declaration>, Vec<Type>),
    /// Only in a declaration.
    Parameter(usize),
}

pub struct Declaration {
    pub name: String,
    parameters: usize,
    /// The fields of each. A struct has one.
    variants: Vec<Vec<Type>>,
}

/// What a type may hold.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Contents {
    Plain,
    /// What a loop can make and free.
    Owned,
    Pointers,
    PointersAndAtomics,
}

/// Makes one type. A program's types are not independent: it uses the same few again and again, inside one another.
pub struct Family<'a> {
    declared: &'a [Rc<Declaration>],
    contents: Contents,
    /// Those so far.
    leaves: Vec<Type>,
}

const PARAMETERS: [&str; 2] = ["A", "B"];

impl Type {
    pub fn name(&self) -> String {
        match self {
            Type::Integer(name) => (*name).into(),
            Type::Leaf(leaf) => leaf.name.into(),
            Type::Array(item, length) => format!("[{}; {length}]", item.name()),
            Type::Slice(item) => format!("[{}]", item.name()),
            Type::Tuple(fields) => format!("({})", list(fields)),
            Type::Holder(holder, item) => holder.name.replace("$E", &item.name()),
            Type::Declared(declaration, arguments) => declaration.name.clone() + &angled(arguments),
            Type::Parameter(index) => PARAMETERS[*index].into(),
        }
    }

    /// The fields of each variant of a declared type.
    pub fn variants(&self) -> Vec<Vec<Type>> {
        let Type::Declared(declaration, arguments) = self else {
            return Vec::new();
        };
        let fields = |fields: &Vec<Type>| fields.iter().map(|ty| ty.with(arguments)).collect();
        declaration.variants.iter().map(fields).collect()
    }

    /// The names and types of the fields of a tuple or a struct.
    pub fn fields(&self) -> Vec<(String, Type)> {
        let (stem, fields) = match (self, &self.variants()[..]) {
            (Type::Tuple(fields), _) => ("", fields.clone()),
            (_, [fields]) => ("f", fields.clone()),
            _ => return Vec::new(),
        };
        let named = |(index, ty)| (format!("{stem}{index}"), ty);
        fields.into_iter().enumerate().map(named).collect()
    }

    /// The pattern for one variant of an enum that binds one of its fields.
    pub fn pattern(&self, variant: usize, field: usize, name: &str) -> String {
        let Type::Declared(declaration, _) = self else {
            unreachable!("only declared types have variants");
        };
        let mut names = vec!["_"; declaration.variants[variant].len()];
        names[field] = name;
        format!("{}::V{variant}({})", declaration.name, names.join(", "))
    }

    /// Each variant and field of an enum, with its type.
    pub fn payloads(&self) -> Vec<(usize, usize, Type)> {
        let variants = self.variants();
        let mut payloads = Vec::new();
        for (variant, fields) in variants.iter().enumerate().filter(|_| variants.len() > 1) {
            payloads.extend((0..fields.len()).map(|field| (variant, field, fields[field].clone())));
        }
        payloads
    }

    pub fn is_held_by(&self, wanted: &Holder) -> bool {
        matches!(self, Type::Holder(holder, _) if holder.name == wanted.name)
    }

    fn with(&self, arguments: &[Type]) -> Type {
        match self {
            Type::Parameter(index) => arguments[*index].clone(),
            Type::Array(item, length) => Type::Array(item.with(arguments).into(), *length),
            Type::Holder(holder, item) => Type::Holder(holder, item.with(arguments).into()),
            _ => self.clone(),
        }
    }
}

impl Declaration {
    pub fn definition(&self) -> String {
        let parameters = Vec::from_iter((0..self.parameters).map(Type::Parameter));
        let (keyword, members): (_, Vec<_>) = match &self.variants[..] {
            [fields] => {
                let field = |(index, ty): (_, &Type)| format!("f{index}: {}", ty.name());
                ("struct", fields.iter().enumerate().map(field).collect())
            }
            variants => {
                let variant = |(index, fields): (_, &Vec<_>)| format!("V{index}({})", list(fields));
                ("enum", variants.iter().enumerate().map(variant).collect())
            }
        };
        format!(
            "#[derive(Clone, Copy, Debug)]\n{keyword} {}{} {{ {} }}\n",
            self.name,
            angled(&parameters),
            members.join(", ")
        )
    }
}

fn list(types: &[Type]) -> String {
    Vec::from_iter(types.iter().map(Type::name)).join(", ")
}

fn angled(types: &[Type]) -> String {
    match types {
        [] => String::new(),
        _ => format!("<{}>", list(types)),
    }
}

impl Writer {
    pub fn declaration(&mut self, parameters: usize) -> Rc<Declaration> {
        let mut fields = Vec::new();
        for index in 0..parameters {
            let parameter = Type::Parameter(index);
            fields.push(match self.below(8) {
                0 => Type::Array(parameter.into(), 2),
                1 => Type::Holder(&OPTION, parameter.into()),
                _ => parameter,
            });
        }
        for _ in 0..2 - parameters + self.below(2) {
            let at = self.below(fields.len() + 1);
            fields.insert(at, self.scalar());
        }
        let mut variants = vec![fields.clone()];
        if self.one_in(2 + parameters) {
            variants = vec![Vec::new(); 2 + self.below(3)];
            for field in fields {
                let variant = self.below(variants.len());
                variants[variant].push(field);
            }
        }
        Rc::new(Declaration {
            name: self.name("T"),
            parameters,
            variants,
        })
    }

    pub fn scalar(&mut self) -> Type {
        match self.below(4) {
            0 => Type::Leaf(self.weighted(PLAIN)),
            _ => Type::Integer(self.integer()),
        }
    }
}

impl Family<'_> {
    /// A type that is nested so deeply.
    pub fn ty(&mut self, writer: &mut Writer, depth: usize) -> Type {
        let simple = self.declared.iter().filter(|one| one.parameters == 0);
        let (core, depth) = if depth != 0 && writer.one_in(4) {
            let declaration = writer.pick(&Vec::from_iter(simple.cloned()));
            (Type::Declared(declaration, Vec::new()), depth - 1)
        } else {
            (self.leaf(writer), depth)
        };
        (0..depth).fold(core, |core, _| self.around(writer, core))
    }

    /// A generic type with another instance of itself inside, as in a map of maps whose inner keys are longer.
    pub fn recurring(&mut self, writer: &mut Writer) -> Type {
        let pairs = self.declared.iter().filter(|one| one.parameters == 2);
        let (generic, side) = (writer.pick(&Vec::from_iter(pairs)), writer.below(2));
        let pair = |key, value| {
            let mut arguments = vec![value];
            arguments.insert(side, key);
            Type::Declared(generic.clone(), arguments)
        };
        let key = self.leaf(writer);
        let inner = pair(self.around(writer, key.clone()), self.leaf(writer));
        let value = match writer.below(8) {
            0 => inner,
            1..4 => self.around(writer, inner),
            4 | 5 if self.contents > Contents::Plain => Type::Holder(&VEC, inner.into()),
            _ => self.generic(writer, inner),
        };
        pair(key, value)
    }

    fn leaf(&mut self, writer: &mut Writer) -> Type {
        if !self.leaves.is_empty() && !writer.one_in(3) {
            return writer.pick(&self.leaves);
        }
        let leaf = match writer.below(6) {
            0..3 if self.contents == Contents::PointersAndAtomics => {
                Type::Leaf(&ATOMICS[writer.below(ATOMICS.len())])
            }
            2 | 3 if self.contents == Contents::Owned => {
                Type::Leaf(&MADE[writer.below(MADE.len())])
            }
            3 if self.contents > Contents::Plain => Type::Leaf(&OWNERS[writer.below(OWNERS.len())]),
            _ => writer.scalar(),
        };
        self.leaves.push(leaf.clone());
        leaf
    }

    fn around(&mut self, writer: &mut Writer, core: Type) -> Type {
        match writer.below(9) {
            0 => Type::Array(core.into(), writer.pick(&[2, 2, 3, 3, 4, 7])),
            1 => Type::Holder(&OPTION, core.into()),
            2 => Type::Tuple(self.among_leaves(writer, 2, core)),
            3..8 if self.contents == Contents::Owned => {
                Type::Holder(writer.weighted(OWNED), core.into())
            }
            3..6 if self.contents > Contents::Plain => {
                Type::Holder(writer.weighted(POINTERS), core.into())
            }
            _ => self.generic(writer, core),
        }
    }

    fn generic(&mut self, writer: &mut Writer, core: Type) -> Type {
        let weighted = |one: &Rc<Declaration>| (one.parameters, one.clone());
        let generic = writer.weighted(&Vec::from_iter(self.declared.iter().map(weighted)));
        let arguments = self.among_leaves(writer, generic.parameters, core);
        Type::Declared(generic, arguments)
    }

    fn among_leaves(&mut self, writer: &mut Writer, count: usize, core: Type) -> Vec<Type> {
        let mut types = Vec::from_iter((1..count).map(|_| self.leaf(writer)));
        types.insert(writer.below(count), core);
        types
    }
}

impl Contents {
    pub fn family(self, declared: &[Rc<Declaration>]) -> Family<'_> {
        Family {
            declared,
            contents: self,
            leaves: Vec::new(),
        }
    }
}
