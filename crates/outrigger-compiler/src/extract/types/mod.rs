//! The program's types, as far as they are known.
//!
//! They come from debug info, which leaves some out: see [`rebuild`]. What cannot be recovered is [`Tag::Unknown`], and
//! is never taken for plain data or for padding.

mod catalogue;
mod layout;
mod msvc;
mod name;
mod rebuild;

use std::hash::{Hash, Hasher};
use std::ops::Range;

use outrigger_abi::captures::Relative;

pub use self::catalogue::Catalogue;
use self::layout::{Layout, NicheRule};

const BOX: &str = "alloc::boxed::Box<";

/// A type in a [`Catalogue`].
#[derive(Clone, Copy)]
pub struct Type<'t> {
    nodes: &'t [Description],
    habits: Habits,
    id: Id,
}

/// What differs between releases of Rust, as the [specimens](outrigger_abi::specimens) show it.
#[derive(Clone, Copy, Default)]
struct Habits {
    /// `None` if neither rule gives what rustc has made of them.
    niches: Option<NicheRule>,
    /// Whether one probe of a hash table reads as many control bytes as the runtime takes it to on this processor.
    has_known_tables: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tag {
    Basic,
    /// An enum without fields.
    Enumeration,
    Function,
    Pointer,
    Array,
    Struct,
    Union,
    /// An enum with fields. Its own fields are its variants, each a struct of the enum's size.
    Enum,
    /// Anything may lie in it. Its size is 1 if not even that is known.
    #[default]
    Unknown,
}

/// A field, with its offset from the start of the type that the search began in.
#[derive(Clone)]
pub struct Field<'t> {
    pub name: String,
    pub offset: u64,
    pub ty: Type<'t>,
    /// The discriminant of a variant, or `None` for the one that takes all other values.
    pub value: Option<u128>,
}

type Id = usize;

#[derive(Clone, Default)]
struct Description {
    tag: Tag,
    namespaces: Vec<String>,
    /// With any generic arguments.
    name: String,
    size: u64,
    align: u64,
    members: Vec<Member>,
    /// A pointer's target or an array's item.
    base: Option<Id>,
    /// An array's length.
    length: u64,
    parameters: Vec<Id>,
    /// The bytes that tell an enum's variants apart.
    discriminant: Option<Range<u64>>,
    /// The discriminants of an enum without fields.
    values: Vec<i128>,
    source: Evidence,
}

#[derive(Clone, PartialEq)]
struct Member {
    name: String,
    offset: u64,
    ty: Id,
    value: Option<u128>,
}

/// How a [`Description`] is known.
#[derive(Clone, Copy, Default, PartialEq)]
enum Evidence {
    /// By its name alone.
    #[default]
    Named,
    /// From debug info.
    Described,
    /// From other types. Unless it is exact, its members are only those that are not plain data.
    Rebuilt {
        is_exact: bool,
        layout: Option<Layout>,
    },
}

impl<'t> Type<'t> {
    pub fn tag(self) -> Tag {
        self.node().tag
    }

    /// Its name, with any generic arguments.
    pub fn name(self) -> &'t str {
        &self.node().name
    }

    /// The names of the modules and types around it, the outermost first.
    pub fn namespaces(self) -> &'t [String] {
        &self.node().namespaces
    }

    /// Its path, without generic arguments.
    pub fn path(self) -> String {
        self.qualify(self.name().split('<').next().unwrap_or_default())
    }

    /// Its name without generic arguments, if it is in one of the toolchain's crates. Releases move types between
    /// modules, and between those crates.
    pub fn name_in_std(self) -> Option<&'t str> {
        let is_std = ["core", "alloc", "std"].contains(&self.namespaces().first()?.as_str());
        self.name().split('<').next().filter(|_| is_std)
    }

    pub fn is_cell(self) -> bool {
        self.name_in_std() == Some("UnsafeCell")
    }

    /// Whether this program's hash tables have as many control bytes as a launch copies.
    pub fn has_known_tables(self) -> bool {
        self.habits.has_known_tables
    }

    pub fn size(self) -> u64 {
        self.node().size
    }

    pub fn align(self) -> u64 {
        self.node().align
    }

    /// A pointer's target or an array's item.
    pub fn base(self) -> Option<Self> {
        self.node().base.map(|id| self.other(id))
    }

    /// The generic arguments that are types.
    pub fn parameters(self) -> Vec<Self> {
        let ids = self.node().parameters.iter();
        ids.map(|&id| self.other(id)).collect()
    }

    /// The fields of a struct or union, or the variants of an enum.
    pub fn fields(self) -> Vec<Field<'t>> {
        let field = |member: &Member| Field {
            name: member.name.clone(),
            offset: member.offset,
            ty: self.other(member.ty),
            value: member.value,
        };
        self.node().members.iter().map(field).collect()
    }

    /// Whether the bytes outside its [`fields`](Self::fields) are padding.
    pub fn has_all_fields(self) -> bool {
        self.tag() != Tag::Unknown
            && !matches!(self.node().source, Evidence::Rebuilt { is_exact, .. } if !is_exact)
    }

    /// The bytes that tell an enum's variants apart, if there are several.
    pub fn discriminant(self) -> Option<Range<u64>> {
        self.node().discriminant.clone()
    }

    /// Whether it is a pointer with a length or a vtable.
    pub fn is_wide_pointer(self) -> bool {
        self.tag() == Tag::Struct && (self.owns_or_borrows() || self.name().starts_with('*'))
    }

    /// Whether a pointer is a reference or a `Box`, which are always valid.
    pub fn owns_or_borrows(self) -> bool {
        self.name().starts_with('&') || self.name().starts_with(BOX)
    }

    /// A reference's or a `Box`'s name from its target on.
    pub fn target_name(self) -> &'t str {
        ["&mut ", "&", BOX]
            .iter()
            .find_map(|prefix| self.name().strip_prefix(prefix))
            .unwrap_or(self.name())
    }

    /// The first type that passes a test, of itself and those that lie in its bytes.
    pub fn find(self, test: &impl Fn(Self) -> bool) -> Option<Self> {
        match self.tag() {
            _ if self.size() == 0 => None,
            _ if test(self) => Some(self),
            Tag::Array => self.base()?.find(test),
            _ => self.fields().iter().find_map(|field| field.ty.find(test)),
        }
    }

    /// A pointer that a value can hold, besides any in what is [unknown](Self::find_unknown).
    pub fn find_pointer(self) -> Option<Self> {
        self.find(&|ty| ty.tag() == Tag::Pointer || ty.is_wide_pointer())
    }

    pub fn find_unknown(self) -> Option<Self> {
        self.find(&|ty| ty.tag() == Tag::Unknown)
    }

    /// Ranges that cover all of it but its padding. An enum and a long array count as all data.
    pub fn data_bytes(self) -> Vec<Range<u64>> {
        const MOST_ITEMS: u64 = 64;
        let shifted = |ty: Self, offset: u64| {
            let ranges = ty.data_bytes().into_iter();
            ranges.map(move |range| range.start + offset..range.end + offset)
        };
        match (self.tag(), self.base()) {
            _ if self.size() == 0 => Vec::new(),
            (Tag::Struct, _) if self.node().source == Evidence::Described => self
                .fields()
                .into_iter()
                .flat_map(|field| shifted(field.ty, field.offset))
                .collect(),
            (Tag::Array, Some(item)) if self.size() <= MOST_ITEMS * item.size() => (0..self.size())
                .step_by(item.size() as usize)
                .flat_map(|offset| shifted(item, offset))
                .collect(),
            _ => std::iter::once(0..self.size()).collect(),
        }
    }

    /// How rustc writes it as a generic argument.
    fn spelling(self) -> String {
        match self.base().filter(|_| self.tag() == Tag::Array) {
            Some(item) => format!("[{}; {}]", item.spelling(), self.node().length),
            None => self.qualify(self.name()),
        }
    }

    fn qualify(self, name: &str) -> String {
        let namespaces = self.namespaces().iter().map(String::as_str);
        Vec::from_iter(namespaces.chain([name])).join("::")
    }

    fn node(self) -> &'t Description {
        &self.nodes[self.id]
    }

    fn other(self, id: Id) -> Self {
        Type { id, ..self }
    }
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Type<'_> {}

impl Hash for Type<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl<'t> Field<'t> {
    /// The field at a path such as `buf.inner.ptr`. A variant of an enum counts as a field.
    pub fn find(ty: Type<'t>, path: &str) -> Option<Self> {
        Field {
            name: String::new(),
            offset: 0,
            ty,
            value: None,
        }
        .get(path)
    }

    /// As [`find`](Self::find), from this field on.
    pub fn get(&self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.clone(), |outer, name| {
            let mut fields = outer.ty.fields().into_iter();
            let inner = fields.find(|field| field.name == name)?;
            Some(Field {
                offset: outer.offset + inner.offset,
                ..inner
            })
        })
    }

    pub fn relative_to(&self, other: &Field) -> Relative {
        self.offset as i64 - other.offset as i64
    }
}
