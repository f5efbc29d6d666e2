//! Reads the text form. Lines that start with `;` are comments.

use std::collections::HashMap;
use std::str::SplitAsciiWhitespace;

use crate::verify::DEEPEST;
use crate::{
    Ability, Access, Argument, Block, Grain, Half, Index, Kernel, Memory, Module, Op, Operator,
    Region, Statement, Type, Update, Value, Variable,
};

/// Reads a module, or names the first line that it cannot read. [`verify`](crate::verify()) checks the rest.
pub fn parse(text: &str) -> Result<Module, String> {
    let mut parser = Parser::default();
    for (line, number) in text
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with(';'))
    {
        let mut words = Words {
            rest: line.split_ascii_whitespace(),
            types: &parser.types,
        };
        let read = words.line(line).filter(|_| words.rest.next().is_none());
        read.and_then(|read| parser.accept(read))
            .ok_or_else(|| format!("line {number}: cannot read `{line}` here"))?;
    }
    if parser.open.is_empty() {
        Ok(parser.module)
    } else {
        Err("the text ends inside a kernel".into())
    }
}

enum Line {
    Constants(Vec<u8>),
    Kernel(String, Grain),
    Needs(Ability, String),
    Region(Region),
    Array(u32),
    Statement(Statement),
    Open(Opener),
    Else,
    Close,
}

/// What a block that is being read belongs to.
enum Opener {
    Kernel,
    If(Value),
    Else(Value, Block),
    Loop,
}

#[derive(Default)]
struct Parser {
    module: Module,
    open: Vec<(Opener, Block)>,
    /// The types of the current kernel's locals.
    types: HashMap<u32, Type>,
}

impl Parser {
    fn accept(&mut self, line: Line) -> Option<()> {
        let depth = self.open.len();
        match line {
            Line::Constants(bytes) if depth == 0 => self.module.constants.extend(bytes),
            Line::Kernel(name, grain) if depth == 0 => {
                self.module.kernels.push(Kernel {
                    name,
                    grain,
                    needs: Vec::new(),
                    regions: Vec::new(),
                    arrays: Vec::new(),
                    body: Block::new(),
                });
                self.open.push((Opener::Kernel, Block::new()));
                self.types.clear();
            }
            Line::Needs(ability, why) if depth == 1 => {
                self.module.kernels.last_mut()?.needs.push((ability, why))
            }
            Line::Region(region) if depth == 1 => {
                self.module.kernels.last_mut()?.regions.push(region)
            }
            Line::Array(bytes) if depth == 1 => self.module.kernels.last_mut()?.arrays.push(bytes),
            Line::Statement(statement) => {
                if let Statement::Let(Value::Local(ty, number), _) = statement {
                    self.types.insert(number, ty);
                }
                self.open.last_mut()?.1.push(statement);
            }
            Line::Open(opener) if (1..=DEEPEST).contains(&depth) => {
                self.open.push((opener, Block::new()))
            }
            Line::Else => {
                let (Opener::If(condition), then) = self.open.pop()? else {
                    return None;
                };
                self.open
                    .push((Opener::Else(condition, then), Block::new()));
            }
            Line::Close => match self.open.pop()? {
                (Opener::Kernel, body) => self.module.kernels.last_mut()?.body = body,
                (Opener::If(condition), then) => {
                    self.open
                        .last_mut()?
                        .1
                        .push(Statement::If(condition, then, Block::new()))
                }
                (Opener::Else(condition, then), otherwise) => self
                    .open
                    .last_mut()?
                    .1
                    .push(Statement::If(condition, then, otherwise)),
                (Opener::Loop, body) => self.open.last_mut()?.1.push(Statement::Loop(body)),
            },
            _ => return None,
        }
        Some(())
    }
}

struct Words<'t> {
    rest: SplitAsciiWhitespace<'t>,
    types: &'t HashMap<u32, Type>,
}

impl<'t> Words<'t> {
    fn line(&mut self, whole: &str) -> Option<Line> {
        let line = match self.word()? {
            "constants" => {
                let digits = self.word()?;
                let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
                Line::Constants(
                    (0..digits.len())
                        .step_by(2)
                        .map(byte)
                        .collect::<Option<_>>()?,
                )
            }
            "kernel" => Line::Kernel(self.word()?.into(), Grain::named(self.word()?)?),
            "needs" => {
                let name = self.word()?;
                self.rest.by_ref().for_each(drop);
                Line::Needs(
                    Ability::named(name)?,
                    whole.split_once(name)?.1.trim().into(),
                )
            }
            "region" => Line::Region(self.region()?),
            "array" => Line::Array(self.word()?.parse().ok()?),
            "if" => Line::Open(Opener::If(self.value()?)),
            "loop" => Line::Open(Opener::Loop),
            "}" => self.word().map_or(Some(Line::Close), |word| {
                (word == "else").then_some(Line::Else)
            })?,
            first => Line::Statement(self.statement(first)?),
        };
        let opens = matches!(line, Line::Kernel(..) | Line::Open(_) | Line::Else);
        (!opens || self.word()? == "{").then_some(line)
    }

    fn region(&mut self) -> Option<Region> {
        let mut region = Region::default();
        for word in &mut self.rest {
            match word {
                "constants" => region.constants = true,
                "stored" => region.stored = true,
                _ => region.parameters.push(word.parse().ok()?),
            }
        }
        Some(region)
    }

    fn statement(&mut self, first: &str) -> Option<Statement> {
        Some(match first {
            "set" => Statement::Set(self.variable()?, self.value()?),
            "store" => Statement::Store(self.access()?, self.value()?),
            "break" => Statement::Break,
            "barrier" => Statement::Barrier,
            "fence" => Statement::Fence,
            _ => {
                let (ty, number) = numbered(first.strip_prefix('%')?)?;
                self.word().filter(|&word| word == "=")?;
                Statement::Let(Value::Local(ty, number), self.op()?)
            }
        })
    }

    fn op(&mut self) -> Option<Op> {
        Some(match self.word()? {
            "get" => Op::Get(self.variable()?),
            "argument" => {
                let argument = match self.dotted()? {
                    ("parameter", Some(index)) => Argument::Parameter(index),
                    ("start", Some(axis)) => Argument::Start(axis),
                    ("length", Some(axis)) => Argument::Length(axis),
                    ("shift", Some(region)) => Argument::Shift(region),
                    ("zero", None) => Argument::Zero,
                    _ => return None,
                };
                Op::Argument(argument, Half::named(self.word()?)?)
            }
            "index" => Op::Index(match self.dotted()? {
                ("item", Some(axis)) => Index::Item(axis),
                ("group", Some(axis)) => Index::Group(axis),
                ("thread", None) => Index::Thread,
                ("threads", None) => Index::Threads,
                _ => return None,
            }),
            "load" => Op::Load(self.access()?),
            "atomic" => Op::Atomic(Update::named(self.word()?)?, self.access()?, self.values()?),
            name => Op::Apply(Operator::named(name)?, self.values()?),
        })
    }

    fn access(&mut self) -> Option<Access> {
        let memory = match self.dotted()? {
            ("region", Some(index)) => Memory::Region(index),
            ("buffer", Some(index)) => Memory::Buffer(index),
            ("private", Some(index)) => Memory::Private(index),
            ("shared", None) => Memory::Shared,
            _ => return None,
        };
        Some(Access {
            memory,
            bytes: self.word()?.parse().ok()?,
            offset: self.value()?,
            allocation: self.value()?,
        })
    }

    fn values(&mut self) -> Option<Vec<Value>> {
        (0..self.rest.clone().count())
            .map(|_| self.value())
            .collect()
    }

    fn value(&mut self) -> Option<Value> {
        let word = self.word()?;
        if let Some(number) = word.strip_prefix('%') {
            let number = number.parse().ok()?;
            return Some(Value::Local(*self.types.get(&number)?, number));
        }
        let (digits, ty) = word.split_once(':')?;
        let bits = digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16))
            .ok()?;
        Some(Type::named(ty)?.constant(bits)).filter(|value| value.bits() == Some(bits))
    }

    fn variable(&mut self) -> Option<Variable> {
        numbered(self.word()?.strip_prefix('$')?).map(|(ty, number)| Variable(ty, number))
    }

    /// A name that may have a number after a dot.
    fn dotted(&mut self) -> Option<(&'t str, Option<u32>)> {
        let word = self.word()?;
        word.split_once('.')
            .map_or(Some((word, None)), |(name, number)| {
                Some((name, Some(number.parse().ok()?)))
            })
    }

    fn word(&mut self) -> Option<&'t str> {
        self.rest.next()
    }
}

/// `3:u32`. The numbers leave room for a pass to add more.
fn numbered(text: &str) -> Option<(Type, u32)> {
    let (number, ty) = text.split_once(':')?;
    Some((
        Type::named(ty)?,
        number.parse().ok().filter(|&number| number < 1 << 30)?,
    ))
}
