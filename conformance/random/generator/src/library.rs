//! What the generator knows of `std`'s types. In the forms, `$p` is the place of a value, and the other holes are those of
//! [expressions](super::expressions).

/// A type without parts of the generator's choosing, other than an integer.
pub struct Leaf {
    pub name: &'static str,
    pub make: &'static str,
    /// Each gives a `$T`.
    pub reads: &'static [&'static str],
    /// What the host checks after a launch.
    pub check: Option<&'static str>,
}

/// A type that holds some values of another, `$E`, each of which `$m` makes.
pub struct Holder {
    pub name: &'static str,
    pub make: &'static str,
    /// Each gives an `Option<&$E>`.
    pub lookups: &'static [&'static str],
    /// An iterator of all `&$E`, in any order.
    pub items: &'static str,
    pub check: Option<&'static str>,
}

pub static BOOL: Leaf = Leaf {
    name: "bool",
    make: "$c",
    reads: &["($p as $T)", "(if $p { $x } else { $x })"],
    check: Some("report.bits(&$p, |bits: u8| bits < 2);"),
};

pub static FLOAT: Leaf = Leaf {
    name: "f32",
    make: "($u as i16 as f32 * 0.37)",
    reads: &[
        "($p as $T)",
        "(($p * 0.37 - $u as f32).floor() as $T)",
        "(($p.abs() + 0.5).min(300.0) as $T)",
    ],
    check: None,
};

/// Those of plain data.
pub static PLAIN: &[(usize, &Leaf)] = &[
    (4, &BOOL),
    (3, &FLOAT),
    (
        1,
        &Leaf {
            name: "char",
            make: "($u as u8 as char)",
            reads: &["($p as u32 as $T)", "($p.is_ascii_alphabetic() as $T)"],
            check: Some("report.bits(&$p, |bits: u32| char::from_u32(bits).is_some());"),
        },
    ),
    (
        1,
        &Leaf {
            name: "NonZeroU16",
            make: "NonZeroU16::new($u as u16 | 4).unwrap()",
            reads: &["($p.get() as $T)", "(($u / $p.get() as u32) as $T)"],
            check: Some("report.bits(&$p, |bits: u16| bits != 0);"),
        },
    ),
];

/// Those with pointers that a loop can make too.
pub static MADE: &[Leaf] = &[
    Leaf {
        name: "String",
        make: "String::from(&\"abcde\"[$u as usize % 6..])",
        reads: &[
            "($p.len() as $T)",
            "$p.bytes().next().map_or($k, |x| x as $T)",
        ],
        check: None,
    },
    Leaf {
        name: "&'static str",
        make: "[\"\", \"one\", \"three\"][$u as usize % 3]",
        reads: &[
            "($p.len() as $T)",
            "$p.bytes().last().map_or($k, |x| x as $T)",
        ],
        check: None,
    },
];

pub static OWNERS: &[Leaf] = &[
    Leaf {
        name: "String",
        make: "r.text()",
        reads: &[
            "($p.len() as $T)",
            "$p.as_bytes().get($i % 8).map_or($k, |&x| x as $T)",
        ],
        check: None,
    },
    Leaf {
        name: "HashSet<(usize, usize)>",
        make: "r.some().map(|key| (key % 3, r.below(3))).collect::<HashSet<_>>()",
        reads: &["($p.contains(&($i % 3, i % 3)) as $T)", "($p.len() as $T)"],
        check: None,
    },
    Leaf {
        name: "BTreeSet<u8>",
        make: "r.some().map(|_| r.below(16) as u8).collect::<BTreeSet<_>>()",
        reads: &["($p.contains(&($u as u8 % 16)) as $T)"],
        check: None,
    },
];

/// A loop either only reads an atomic, or changes it in one way in which order does not matter, and ignores the old value.
macro_rules! atomics {
    ($($name:ident($integer:ident): $($read:literal),*;)*) => {
        &[$(Leaf {
            name: stringify!($name),
            make: concat!(stringify!($name), "::new($u as ", stringify!($integer), ")"),
            reads: &[$($read),*],
            check: Some("report.atomic($p.load(Relaxed) as u64);"),
        }),*]
    };
}

pub static ATOMICS: &[Leaf] = atomics! {
    AtomicU32(u32): "($p.load(Relaxed) as $T)", "($p.load(Acquire) as $T)";
    AtomicU32(u32): "({ $p.fetch_add($u, Relaxed); $x })", "({ if $c { $p.fetch_sub(1, SeqCst); } $x })";
    AtomicI32(i32): "({ $p.fetch_max($u as i32, Relaxed); $x })";
    AtomicU8(u8): "({ $p.fetch_xor($u as u8, Relaxed); $x })";
    AtomicI16(i16): "({ $p.fetch_add($u as i16, AcqRel); $x })";
    AtomicU64(u64): "({ $p.fetch_add($i as u64, Relaxed); $x })";
};

pub static OPTION: Holder = Holder {
    name: "Option<$E>",
    make: "(if $c { Some($m) } else { None })",
    lookups: &["$p.as_ref()"],
    items: "$p.iter()",
    check: None,
};

pub static ARC: Holder = Holder {
    name: "Arc<$E>",
    make: "Arc::new($m)",
    lookups: &["Some(&*$p)"],
    items: "[&*$p]",
    check: Some("report.owners(Arc::strong_count(&$p));"),
};

pub const VEC: Holder = Holder {
    name: "Vec<$E>",
    make: "r.some().map(|_| $m).collect::<Vec<_>>()",
    lookups: &["$p.get($i % 4)", "$p.get(i % 3)", "$p.last()"],
    items: "$p.iter()",
    check: None,
};

pub static BOX: Holder = Holder {
    name: "Box<$E>",
    make: "Box::new($m)",
    check: None,
    ..ARC
};

pub static OBJECT: Holder = Holder {
    name: "Box<dyn Holds<$E>>",
    make: "object(r.below(3), r.some().map(|_| $m).collect())",
    lookups: &["$p.at($i % 3)", "$p.at(0)"],
    items: "(0..).map_while(|at| $p.at(at))",
    check: None,
};

/// A `Vec` that a loop can make.
pub static LIST: Holder = Holder {
    make: "Vec::from_iter((0..$u % 3).map(|_| $m))",
    ..VEC
};

/// Those that an output may own.
pub static OWNED: &[(usize, &Holder)] = &[(4, &LIST), (2, &BOX), (1, &ARC)];

/// Those with pointers. Hash maps are rare, since hashing is long code.
pub static POINTERS: &[(usize, &Holder)] = &[
    (8, &VEC),
    (2, &ARC),
    (3, &BOX),
    (5, &OBJECT),
    (
        2,
        &Holder {
            name: "&'static [$E]",
            make: "&leak(r.some().map(|_| $m).collect::<Vec<_>>())[..]",
            ..VEC
        },
    ),
    (
        2,
        &Holder {
            name: "VecDeque<$E>",
            make: "wrapped(r.some().map(|_| $m).collect())",
            lookups: &["$p.get($i % 4)", "$p.back()"],
            ..VEC
        },
    ),
    (
        1,
        &Holder {
            name: "BTreeMap<u16, $E>",
            make: "{ let mut map = BTreeMap::new(); for key in r.some() { map.insert(key as u16, $m); } map }",
            lookups: &["$p.get(&($u as u16 % 6))", "$p.values().next_back()"],
            items: "$p.values()",
            check: None,
        },
    ),
    (
        1,
        &Holder {
            name: "HashMap<usize, $E>",
            make: "{ let mut map = HashMap::new(); for key in r.some() { map.insert(key, $m); } map }",
            lookups: &["$p.get(&($i % 4))"],
            items: "$p.values()",
            check: None,
        },
    ),
];
