//! Statements that change a variable or an output. Their forms have the holes of [expressions](super::expressions), and
//! more: `$p` is the place, `$m` makes a value of its type, and `$e` is a number that may change another place.
//! `$w` is a new variable, `$U` uses it, and `$W` writes through it.

use super::code::{Code, Role};
use super::library::{LIST, OPTION};
use super::types::Type;
use super::writer::{Holes, Variable, Writer};

const ON_INTEGERS: &[&str] = &[
    "$p = $e;",
    "$p = $e;",
    "$p ^= $x;",
    "$p = $p.wrapping_add($x);",
    "if $c { $p = $e; }",
    "{ let new = $x; if new > $p { $p = new; } }",
];

const ON_ANY: &[&str] = &[
    "$p = $m;",
    "if $c { $p = $m; }",
    "{ let new = $m; let $w = mem::replace(&mut $p, new); $U }",
    "{ let mut $w = $m; if $c { mem::swap(&mut $p, &mut $w); } $U }",
];

const ON_OPTIONS: &[&str] = &[
    "if $c && let Some($w) = $p.take() { $U }",
    "{ let new = $m; if let Some($w) = $p.replace(new) { $U } }",
    "if let Some($w) = &mut $p { $W }",
];

const ON_LISTS: &[&str] = &[
    "{ let new = $m; $p.push(new); }",
    "if let Some($w) = $p.pop() { $U }",
    "if let Some($w) = $p.last_mut() { $W }",
];

/// Sorting and rotating are rarer, since their code is long.
const ON_ARRAYS: &[(usize, &str)] = &[
    (
        4,
        "{ let (one, other) = ($i % $p.len(), $i % $p.len()); $p.swap(one, other); }",
    ),
    (
        2,
        "{ let last = $p.len() - 1; if $p[0] > $p[last] { $p.swap(0, last); } }",
    ),
    (2, "{ let at = $i % $p.len(); $p[at..].reverse(); }"),
    (
        2,
        "{ let (at, new) = ($i % $p.len(), $x); $p[..at].fill(new); }",
    ),
    (
        1,
        "{ let from = $i % $p.len(); $p.copy_within(from.., 0); }",
    ),
    (
        2,
        "{ let mut sum = $x; for item in $p.iter_mut() { sum = sum.wrapping_add(*item); *item = sum; } }",
    ),
    (
        2,
        "{ let (first, at, new, mut $w) = ($c, $i % $p.len(), $x, $x); *(if first { &mut $p[at] } else { &mut $w }) = new; $U }",
    ),
    (2, "$p.rotate_left(1);"),
    (1, "{ let by = $i % $p.len(); $p.rotate_right(by); }"),
    (3, "$p.sort_unstable();"),
    (1, "$p.sort();"),
];

/// Each gives the old value of an integer.
const EXCHANGES: &[&str] = &[
    "mem::take(&mut $p)",
    "({ let new = $x; mem::replace(&mut $p, new) })",
    "({ let old = $p; $p = old.wrapping_add($k); old })",
];

const AROUND_EFFECTS: &[&str] = &[
    "(if $c { $e } else { $x })",
    "(if $c { $k } else { $e })",
    "(match $u % 3 { 0 => $e, 1 => $x, _ => $k })",
    "$e.wrapping_add($x)",
];

impl Writer {
    /// The variables that can be changed. The first is an integer.
    pub fn mutable(&self) -> Vec<Variable> {
        let variables = self.scope.variables.iter();
        variables.filter(|one| one.is_mutable).cloned().collect()
    }

    pub fn write(&mut self, variable: &Variable) -> Code {
        self.written.push(variable.place.clone());
        let (mut place, mut ty) = (Code::from(&variable.place), variable.ty.clone());
        loop {
            if let Type::Array(item, _) | Type::Slice(item) = &ty
                && let Type::Integer(integer) = **item
                && !self.one_in(3)
            {
                let form = self.weighted(ON_ARRAYS);
                return self.change(form, variable, &place, item, Holes::new(integer, 0));
            }
            if !matches!(ty, Type::Slice(_)) && self.one_in(6) {
                break;
            }
            match self.part(&place, &ty, Holes::SHALLOW) {
                Some(part) => (place, ty) = part,
                None => break,
            }
        }
        match &ty {
            Type::Integer(integer) => {
                let (form, depth) = (self.pick(ON_INTEGERS), 1 + self.below(2));
                self.change(form, variable, &place, &ty, Holes::new(integer, depth))
            }
            Type::Holder(_, item) if ty.is_held_by(&OPTION) && !self.one_in(4) => {
                let form = self.pick(ON_OPTIONS);
                self.change(form, variable, &place, item, Holes::SHALLOW)
            }
            Type::Holder(_, item) if ty.is_held_by(&LIST) && !self.one_in(4) => {
                let form = self.pick(ON_LISTS);
                self.change(form, variable, &place, item, Holes::SHALLOW)
            }
            _ if !ty.payloads().is_empty() && self.one_in(3) => {
                let (variant, field, part) = self.pick(&ty.payloads());
                let form = format!(
                    "if let {} = &mut $p {{ $W }}",
                    ty.pattern(variant, field, "$w")
                );
                self.change(&form, variable, &place, &part, Holes::SHALLOW)
            }
            _ => {
                let form = self.pick(ON_ANY);
                self.change(form, variable, &place, &ty, Holes::SHALLOW)
            }
        }
    }

    /// Fills a form whose `$m` and `$w` have the type `ty`.
    fn change(
        &mut self,
        form: &str,
        whole: &Variable,
        place: &Code,
        ty: &Type,
        holes: Holes,
    ) -> Code {
        let name = self.name("v");
        self.fill_with(form, holes, |this, hole| {
            Some(match hole {
                'p' => place.clone(),
                'm' => this.make(ty),
                'e' => this.effect(holes, &whole.place),
                'w' => Code::from(&name),
                'U' => this.usage(&name, ty),
                'W' => this.scoped(|this| {
                    this.scope.variables.retain(|one| one.place != whole.place);
                    this.write(&Variable {
                        place: format!("(*{name})"),
                        ty: ty.clone(),
                        is_mutable: true,
                    })
                }),
                _ => return None,
            })
        })
    }

    /// A statement that makes the first mutable variable depend on a value.
    pub fn usage(&mut self, place: &str, ty: &Type) -> Code {
        let sum = self.mutable().remove(0);
        let Type::Integer(integer) = sum.ty else {
            unreachable!("the first mutable variable is an integer");
        };
        let form = self.pick(&["$p ^= $r;\n", "$p = $p.wrapping_add($r);\n"]);
        self.node(Role::Statement, |this| {
            let read = this.read(&place.into(), ty, Holes::new(integer, 0));
            this.fill_with(form, Holes::SHALLOW, |_, hole| match hole {
                'p' => Some(Code::from(&sum.place)),
                _ => Some(read.clone()),
            })
        })
    }

    /// A number that may come from changing an integer outside the variable `target`.
    pub fn effect(&mut self, holes: Holes, target: &str) -> Code {
        let mut others = self.mutable().split_off(1);
        others.retain(|other| other.place != target);
        if others.is_empty() || self.one_in(3) {
            return self.number(holes);
        }
        let other = self.pick(&others);
        let (mut place, mut ty) = (Code::from(&other.place), other.ty);
        while let Some(part) = self.part(&place, &ty, Holes::SHALLOW) {
            (place, ty) = part;
        }
        let Type::Integer(own) = ty else {
            return self.number(holes);
        };
        self.written.push(other.place);
        let (around, exchange) = (self.pick(AROUND_EFFECTS), self.pick(EXCHANGES));
        self.node(Role::Number(holes.ty), |this| {
            this.fill_with(around, holes.inner(), |this, hole| {
                (hole == 'e').then(|| {
                    this.node(Role::Number(holes.ty), |this| {
                        let form = format!("({exchange} as {})", holes.ty);
                        this.fill_at(&form, &place, Holes::new(own, 0))
                    })
                })
            })
        })
    }
}
