//! The parser's place in the token stream.

use super::Result;
use super::lexer::{Kind, Lexer, Token};

/// How deep braces, brackets and operators may nest.
pub const MAX_NESTING: usize = 100;

#[derive(Clone)]
pub struct Cursor<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    depth: usize,
    /// How many variables ranges have stood for so far.
    pub expanded: u64,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut lexer = Lexer::new(text);
        let token = lexer.token()?;
        Ok(Self {
            lexer,
            token,
            depth: 0,
            expanded: 0,
        })
    }

    pub fn advance(&mut self) -> Result<Token<'a>> {
        Ok(std::mem::replace(&mut self.token, self.lexer.token()?))
    }

    pub fn lookahead(&self) -> Result<Token<'a>> {
        self.lexer.clone().token()
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match self.token.kind {
            Kind::End => "the end of the text".into(),
            Kind::Directive => format!("`.{}`", self.token.text),
            _ => format!("`{}`", self.token.text),
        };
        self.token
            .at
            .error(format!("expected {what}, found {found}"))
    }

    pub fn is(&self, punctuation: &str) -> bool {
        matches!(self.token.kind, Kind::Punctuation) && self.token.text == punctuation
    }

    pub fn eat(&mut self, punctuation: &str) -> Result<bool> {
        let found = self.is(punctuation);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.eat(punctuation)? {
            Ok(())
        } else {
            self.expected(&format!("`{punctuation}`"))
        }
    }

    pub fn directive(&self) -> Option<&'a str> {
        matches!(self.token.kind, Kind::Directive).then_some(self.token.text)
    }

    pub fn is_word(&self) -> bool {
        matches!(self.token.kind, Kind::Word)
    }

    pub fn word(&mut self) -> Result<&'a str> {
        if self.is_word() {
            Ok(self.advance()?.text)
        } else {
            self.expected("a name")
        }
    }

    /// A literal count, index or line number.
    pub fn count(&mut self) -> Result<u32> {
        if let Kind::Number(value) = self.token.kind
            && let Some(Ok(count)) = value.integer().map(u32::try_from)
        {
            self.advance()?;
            return Ok(count);
        }
        self.expected("a whole number below 2^32")
    }

    /// Items between commas, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if self.eat(close)? {
            return Ok(items);
        }
        loop {
            items.push(self.nested(&mut item)?);
            if self.eat(close)? {
                return Ok(items);
            }
            if !self.eat(",")? {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
    }

    pub fn skip_past(&mut self, punctuation: &str) -> Result<()> {
        while !self.is(punctuation) && !matches!(self.token.kind, Kind::End) {
            self.advance()?;
        }
        self.expect(punctuation)
    }

    /// Runs a rule that may call itself, with a bound on the depth.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return self
                .token
                .at
                .error(format!("this nests more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }
}
