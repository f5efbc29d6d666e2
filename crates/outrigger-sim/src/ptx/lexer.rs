//! Splits PTX text into tokens.

use super::syntax::Constant;
use super::{Position, Result};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Word,
    /// A word after a dot. The token's text leaves the dot out.
    Directive,
    Number(Constant),
    /// The token's text leaves the quotes out.
    String,
    Punctuation,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: Position,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
    at: Position,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            at: Position { line: 1, column: 1 },
        }
    }

    pub fn token(&mut self) -> Result<Token<'a>> {
        self.skip_blanks()?;
        let at = self.at;
        let token = |kind, text| Ok(Token { kind, text, at });
        match *self.rest.as_bytes() {
            [] => token(Kind::End, ""),
            [b'0'..=b'9', ..] => self.number(),
            [b'.', next, ..] if continues_word(next) => {
                let mut end = self.word_end(1);
                if self.rest[1..end].bytes().all(|byte| byte.is_ascii_digit()) {
                    return self.number();
                }
                while self.rest[end..].starts_with("::") {
                    end = self.word_end(end + 2);
                }
                token(Kind::Directive, &self.take(end)[1..])
            }
            [b'%', next, ..] if continues_word(next) => {
                token(Kind::Word, self.take(self.word_end(1)))
            }
            [first, ..] if continues_word(first) => token(Kind::Word, self.take(self.word_end(1))),
            [b'"', ..] => {
                let mut escaped = false;
                let close = self.rest[1..].bytes().position(|byte| {
                    let ends = byte == b'\n' || (byte == b'"' && !escaped);
                    escaped = byte == b'\\' && !escaped;
                    ends
                });
                match close {
                    Some(end) if self.rest.as_bytes()[end + 1] == b'"' => {
                        token(Kind::String, &self.take(end + 2)[1..=end])
                    }
                    _ => at.error("this string is not closed"),
                }
            }
            [b'<', b'<' | b'=', ..]
            | [b'>', b'>' | b'=', ..]
            | [b'=' | b'!', b'=', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..] => token(Kind::Punctuation, self.take(2)),
            [first, ..] if b"{}()[]<>,;:@!|&^~+-*/%=?".contains(&first) => {
                token(Kind::Punctuation, self.take(1))
            }
            [b'#', ..] => {
                at.error("preprocessor lines are not PTX; run the file through cpp first")
            }
            _ => at.error(format!(
                "unexpected character {:?}",
                self.rest.chars().next().unwrap_or_default()
            )),
        }
    }

    fn word_end(&self, from: usize) -> usize {
        from + self.rest[from..]
            .bytes()
            .take_while(|&byte| continues_word(byte))
            .count()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        for character in taken.chars() {
            if character == '\n' {
                self.at = Position {
                    line: self.at.line + 1,
                    column: 1,
                };
            } else {
                self.at.column += 1;
            }
        }
        taken
    }

    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.take(self.rest.len() - self.rest.trim_ascii_start().len());
            if self.rest.starts_with("//") {
                self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let Some(length) = comment.find("*/") else {
                    return self.at.error("this comment is not closed");
                };
                self.take(length + 4);
            } else {
                return Ok(());
            }
        }
    }

    fn number(&mut self) -> Result<Token<'a>> {
        let at = self.at;
        let bytes = self.rest.as_bytes();
        let mut end = self.word_end(0);
        if !matches!(bytes, [b'0', b'x' | b'X' | b'f' | b'F' | b'd' | b'D', ..]) {
            if bytes.get(end) == Some(&b'.') {
                end = self.word_end(end + 1);
            }
            if matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', ..]) {
                end = self.word_end(end + 1);
            }
        }
        let text = self.take(end);
        match constant(text) {
            Some(value) => Ok(Token {
                kind: Kind::Number(value),
                text,
                at,
            }),
            None => at.error(format!("`{text}` is not a number that fits 64 bits")),
        }
    }
}

fn constant(text: &str) -> Option<Constant> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    let value = match text.as_bytes() {
        [b'0', b'f' | b'F', hex @ ..] if hex.len() == 8 => {
            return u32::from_str_radix(&text[2..], 16)
                .ok()
                .map(Constant::Single);
        }
        [b'0', b'd' | b'D', hex @ ..] if hex.len() == 16 => {
            let bits = u64::from_str_radix(&text[2..], 16).ok()?;
            return Some(Constant::Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => u64::from_str_radix(&digits[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Constant::Double),
        [b'0', ..] => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    }
    .ok()?;
    Some(match i64::try_from(value) {
        Ok(signed) if digits == text => Constant::Signed(signed),
        _ => Constant::Unsigned(value),
    })
}
