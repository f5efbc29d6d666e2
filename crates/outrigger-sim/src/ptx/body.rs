//! The statements of a function's body.

use super::Result;
use super::cursor::{Cursor, MAX_NESTING};
use super::expression::WARP_SIZE_NAME;
use super::lexer::Kind;
use super::syntax::{Form, Instruction, Linkage, Operand, SourcePoint, Statement};

impl<'a> Cursor<'a> {
    /// Reads from `{` to its `}`. Both are among the statements.
    pub fn body(&mut self, files: &mut Vec<(u32, &'a str)>) -> Result<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        let mut depth = 0;
        loop {
            if depth > MAX_NESTING {
                return self
                    .token
                    .at
                    .error(format!("blocks nest more than {MAX_NESTING} deep"));
            }
            match self.directive() {
                Some("reg" | "local" | "shared" | "param" | "global" | "const") => {
                    statements.extend(
                        self.variables(Linkage::Internal)?
                            .into_iter()
                            .map(Statement::Variable),
                    );
                }
                Some("extern") if self.lookahead()?.text == "shared" => {
                    self.advance()?;
                    statements.extend(
                        self.variables(Linkage::External)?
                            .into_iter()
                            .map(Statement::Variable),
                    );
                }
                Some("loc") => statements.push(self.location()?),
                Some("file") => files.push(self.file()?),
                Some("pragma") => self.skip_past(";")?,
                _ if self.eat(";")? => {}
                _ if self.eat("{")? => {
                    depth += 1;
                    statements.push(Statement::Open);
                }
                _ if self.eat("}")? => {
                    depth -= 1;
                    statements.push(Statement::Close);
                    if depth == 0 {
                        return Ok(statements);
                    }
                }
                _ if self.is_word() && self.lookahead()?.text == ":" => {
                    statements.extend(self.labelled()?)
                }
                _ => statements.push(Statement::Instruction(self.instruction()?)),
            }
        }
    }

    fn labelled(&mut self) -> Result<Option<Statement<'a>>> {
        let label = self.advance()?;
        self.advance()?;
        match self.directive() {
            Some("branchtargets") => {
                self.advance()?;
                Ok(Some(Statement::BranchTargets(
                    label.text,
                    self.list(";", Self::word)?,
                )))
            }
            // An indirect call is checked against the function it reaches, when it runs.
            Some("callprototype" | "calltargets") => self.skip_past(";").map(|()| None),
            _ => Ok(Some(Statement::Label(label.at, label.text))),
        }
    }

    fn location(&mut self) -> Result<Statement<'a>> {
        self.advance()?;
        let point = self.source_point()?;
        let mut inlined_at = None;
        while self.eat(",")? {
            if self.word()? == "inlined_at" {
                inlined_at = Some(self.source_point()?);
            } else {
                self.advance()?;
                self.displacement()?;
            }
        }
        Ok(Statement::Location(point, inlined_at))
    }

    fn source_point(&mut self) -> Result<SourcePoint> {
        Ok([self.count()?, self.count()?, self.count()?])
    }

    fn instruction(&mut self) -> Result<Instruction<'a>> {
        let mut guard = None;
        if self.eat("@")? {
            let at = self.token.at;
            let form = if self.eat("!")? {
                Form::Not(self.word()?)
            } else {
                Form::Name(self.word()?, None)
            };
            guard = Some(Operand { at, form });
        }
        if !self.is_word() {
            return self.expected("an instruction");
        }
        let opcode = self.advance()?;
        let mut modifiers = Vec::new();
        while let Some(modifier) = self.directive() {
            self.advance()?;
            modifiers.push(modifier);
        }
        let operands = self.list(";", |cursor| {
            let at = cursor.token.at;
            if opcode.text == "call" && cursor.eat("(")? {
                return Ok(Operand {
                    at,
                    form: Form::List(cursor.list(")", Self::operand)?),
                });
            }
            let first = cursor.operand()?;
            if !cursor.eat("|")? {
                return Ok(first);
            }
            Ok(Operand {
                at,
                form: Form::Pair(Box::new([first, cursor.operand()?])),
            })
        })?;
        Ok(Instruction {
            at: opcode.at,
            guard,
            opcode: opcode.text,
            modifiers,
            operands,
        })
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let at = self.token.at;
        let form = if self.eat("{")? {
            Form::Vector(self.list("}", Self::operand)?)
        } else if self.eat("[")? {
            self.address()?
        } else if self.is_word() && self.token.text != WARP_SIZE_NAME {
            self.named()?
        } else if (self.is("!") || self.is("-"))
            && matches!(self.lookahead()?, next if matches!(next.kind, Kind::Word) && next.text != WARP_SIZE_NAME)
        {
            match self.advance()?.text {
                "!" => Form::Not(self.word()?),
                _ => Form::Negated(Box::new(self.operand()?)),
            }
        } else {
            Form::Value(self.expression()?)
        };
        Ok(Operand { at, form })
    }

    fn named(&mut self) -> Result<Form<'a>> {
        let name = self.word()?;
        if name == "_" {
            Ok(Form::Sink)
        } else if self.is("+") || self.is("-") {
            Ok(Form::Offset(name, self.integer()?))
        } else if self.eat("[")? {
            let (register, index) = if self.is_word() && self.token.text != WARP_SIZE_NAME {
                (Some(self.word()?), self.displacement()?)
            } else {
                (None, self.integer()?)
            };
            self.expect("]")?;
            Ok(Form::Element(name, register, index))
        } else {
            let component = self.directive();
            if component.is_some() {
                self.advance()?;
            }
            Ok(Form::Name(name, component))
        }
    }

    fn address(&mut self) -> Result<Form<'a>> {
        let form = if self.is_word() {
            Form::Address(Some(self.word()?), self.displacement()?)
        } else {
            Form::Address(None, self.integer()?)
        };
        // Only texture and tensor instructions have coordinates here, and those are refused.
        if self.eat(",")? {
            self.list("]", Self::operand)?;
        } else {
            self.expect("]")?;
        }
        if self.directive() == Some("unified") {
            self.advance()?;
        }
        Ok(form)
    }
}
