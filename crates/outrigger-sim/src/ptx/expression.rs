//! Constant expressions, which follow C's operators on 64-bit integers and doubles.

use std::cmp::Ordering;

use super::Result;
use super::cursor::Cursor;
use super::lexer::Kind;
use super::syntax::Constant::{self, Double, Signed, Single, Unsigned};

/// The binary operators, loosest first.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub const WARP_SIZE_NAME: &str = "WARP_SZ";

impl Cursor<'_> {
    pub fn integer(&mut self) -> Result<i64> {
        let at = self.token.at;
        match self.expression()?.integer() {
            Some(value) => Ok(value as i64),
            None => at.error("expected an integer"),
        }
    }

    /// An optional `+N` or `-N` after a name.
    pub fn displacement(&mut self) -> Result<i64> {
        if self.is("+") || self.is("-") {
            self.integer()
        } else {
            Ok(0)
        }
    }

    pub fn expression(&mut self) -> Result<Constant> {
        let condition = self.binary(0)?;
        if !self.eat("?")? {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::expression)?;
        Ok(if condition.float() != 0.0 {
            then
        } else {
            otherwise
        })
    }

    fn binary(&mut self, loosest: usize) -> Result<Constant> {
        let mut left = self.unary()?;
        while !(self.is(",") || self.is(";"))
            && let Some(level) = (loosest..PRECEDENCE.len())
                .find(|&level| PRECEDENCE[level].iter().any(|operator| self.is(operator)))
        {
            let operator = self.advance()?;
            let right = self.nested(|cursor| cursor.binary(level + 1))?;
            match apply(operator.text, left, right) {
                Some(value) => left = value,
                None => {
                    return operator.at.error(format!(
                        "`{}` has no value for these operands",
                        operator.text
                    ));
                }
            }
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Constant> {
        if let Kind::Number(value) = self.token.kind {
            self.advance()?;
            return Ok(value);
        }
        if self.is_word() && self.token.text == WARP_SIZE_NAME {
            self.advance()?;
            return Ok(Signed(32));
        }
        if self.eat("(")? {
            let Some(cast @ ("s64" | "u64")) = self.directive() else {
                let value = self.nested(Self::expression)?;
                self.expect(")")?;
                return Ok(value);
            };
            let at = self.advance()?.at;
            self.expect(")")?;
            return match self.nested(Self::unary)?.integer() {
                Some(value) if cast == "s64" => Ok(Signed(value as i64)),
                Some(value) => Ok(Unsigned(value)),
                None => at.error("only integers can be cast"),
            };
        }
        if !["+", "-", "!", "~"]
            .iter()
            .any(|operator| self.is(operator))
        {
            return self.expected("a value");
        }
        let operator = self.advance()?;
        let value = self.nested(Self::unary)?;
        Ok(match (operator.text, value, value.integer()) {
            ("+", ..) => value,
            ("-", Signed(value), _) => Signed(value.wrapping_neg()),
            ("-", Unsigned(value), _) => Unsigned(value.wrapping_neg()),
            ("-", Single(bits), _) => Single(bits ^ (1 << 31)),
            ("-", Double(value), _) => Double(-value),
            ("!", _, Some(value)) => Signed((value == 0).into()),
            ("~", _, Some(value)) => Unsigned(!value),
            _ => {
                return operator
                    .at
                    .error(format!("`{}` needs an integer", operator.text));
            }
        })
    }
}

fn apply(operator: &str, left: Constant, right: Constant) -> Option<Constant> {
    let (Some(a), Some(b)) = (left.integer(), right.integer()) else {
        let (a, b) = (left.float(), right.float());
        return Some(Double(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            "/" => a / b,
            _ => return compare(operator, a.partial_cmp(&b)?),
        }));
    };
    let signed = matches!((left, right), (Signed(_), Signed(_)));
    let value = match operator {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" if signed => (a as i64).checked_div(b as i64)? as u64,
        "/" => a.checked_div(b)?,
        "%" => return Some(Signed(a.checked_rem(b)? as i64)),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a.unbounded_shl(b as u32),
        ">>" if matches!(left, Signed(_)) => {
            return Some(Signed((a as i64).unbounded_shr(b as u32)));
        }
        ">>" => a.unbounded_shr(b as u32),
        "&&" => return Some(Signed((a != 0 && b != 0).into())),
        "||" => return Some(Signed((a != 0 || b != 0).into())),
        _ if signed => return compare(operator, (a as i64).cmp(&(b as i64))),
        _ => return compare(operator, a.cmp(&b)),
    };
    Some(if signed {
        Signed(value as i64)
    } else {
        Unsigned(value)
    })
}

fn compare(operator: &str, order: Ordering) -> Option<Constant> {
    let holds = match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        ">" => order.is_gt(),
        "<=" => order.is_le(),
        ">=" => order.is_ge(),
        _ => return None,
    };
    Some(Signed(holds.into()))
}
