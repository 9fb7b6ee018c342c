//! Statements, names, strings and expressions.

use super::Constants;

/// Deeper expressions are refused, so that parsing may recurse.
const MAX_DEPTH: u32 = 100;

/// The binary operators, loosest first, with GNU as's precedence.
const LEVELS: [&[&str]; 3] = [&["+", "-"], &["|", "&", "^"], &["*", "/", "%", "<<", ">>"]];

/// `plus - minus + value`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the terms of that sum")]
pub struct Expr {
    pub plus: Option<String>,
    pub minus: Option<String>,
    pub value: i64,
    /// What follows `@` after `plus`.
    pub modifier: Option<String>,
}

impl Expr {
    pub(super) fn number(value: i64) -> Self {
        Self { value, ..Self::default() }
    }

    pub(super) fn as_number(&self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.value)
    }

    pub(super) fn negated(self) -> Self {
        Self { plus: self.minus, minus: self.plus, value: self.value.wrapping_neg(), ..self }
    }

    pub(super) fn combine(self, operator: &str, other: Self) -> Result<Self, String> {
        if matches!(operator, "+" | "-") {
            let other = if operator == "-" { other.negated() } else { other };
            if (self.plus.is_some() && other.plus.is_some()) || (self.minus.is_some() && other.minus.is_some()) {
                return Err("two addresses cannot be added".into());
            }
            let (plus, minus, modifier) =
                (self.plus.or(other.plus), self.minus.or(other.minus), self.modifier.or(other.modifier));
            return Ok(Self { plus, minus, value: self.value.wrapping_add(other.value), modifier });
        }
        let (a, b) = self.as_number().zip(other.as_number()).ok_or_else(|| format!("`{operator}` needs constants"))?;
        Ok(Self::number(match operator {
            "|" => a | b,
            "&" => a & b,
            "^" => a ^ b,
            "*" => a.wrapping_mul(b),
            "<<" => a.wrapping_shl(b as u32),
            ">>" => (a as u64).wrapping_shr(b as u32) as i64,
            "/" => a.checked_div(b).ok_or("this divides by zero")?,
            _ => a.checked_rem(b).ok_or("this divides by zero")?,
        }))
    }
}

/// Splits source at line ends and semicolons, dropping comments and empty statements.
pub fn split_statements(mut text: &str) -> Vec<String> {
    let (mut statements, mut current) = (Vec::new(), String::new());
    loop {
        let taken = match text.as_bytes() {
            [] | [b'\n' | b';', ..] => {
                statements.extend(Some(current.trim()).filter(|statement| !statement.is_empty()).map(str::to_owned));
                current.clear();
                if text.is_empty() {
                    return statements;
                }
                1
            }
            [b'#', ..] | [b'/', b'/', ..] => text.find('\n').unwrap_or(text.len()),
            [b'/', b'*', ..] => text[2..].find("*/").map_or(text.len(), |end| end + 4),
            _ => {
                let mut string = Lexer { rest: text };
                let first = text.chars().next().map_or(1, char::len_utf8);
                let length = if text.starts_with('"') && string.string().is_some() {
                    text.len() - string.rest.len()
                } else {
                    first
                };
                current.push_str(&text[..length]);
                length
            }
        };
        text = &text[taken..];
    }
}

/// A position in one statement, never at white space.
#[derive(Clone, Debug)]
pub struct Lexer<'a> {
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    /// The start of `statement`.
    pub fn new(statement: &'a str) -> Self {
        Self { rest: statement.trim() }
    }

    /// What has not been read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// Whether everything has been read.
    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// Passes over what has not been read.
    pub fn skip_rest(&mut self) {
        self.rest = "";
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    /// Reads `token` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.starts_with(token) && !self.take(token.len()).is_empty()
    }

    /// Reads up to the next comma.
    pub fn until_comma(&mut self) -> &'a str {
        self.take(self.rest.find(',').unwrap_or(self.rest.len())).trim_end()
    }

    /// Reads a word or a quoted name.
    pub fn name(&mut self) -> Option<String> {
        let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '$');
        match self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()) {
            0 => self.string().map(|name| String::from_utf8_lossy(&name).into_owned()),
            length => Some(self.take(length).to_owned()),
        }
    }

    /// Reads `name:`, if that comes next.
    pub fn label(&mut self) -> Option<String> {
        let mut ahead = self.clone();
        let name = ahead.name().filter(|_| ahead.eat(":"))?;
        *self = ahead;
        Some(name)
    }

    /// Reads a string literal.
    pub fn string(&mut self) -> Option<Vec<u8>> {
        let (mut rest, mut bytes) = (self.rest.strip_prefix('"')?.as_bytes(), Vec::new());
        let digits = |text: &mut &[u8], radix: u32, limit| {
            let count = text.iter().take(limit).take_while(|&&digit| char::from(digit).is_digit(radix)).count();
            let number = text
                .split_off(..count)
                .unwrap_or_default()
                .iter()
                .filter_map(|&digit| char::from(digit).to_digit(radix));
            number.fold(0u32, |high, low| high * radix + low) as u8
        };
        loop {
            match *rest.split_off_first()? {
                b'"' => break,
                b'\\' if rest.first()?.is_ascii_digit() => bytes.push(digits(&mut rest, 8, 3)),
                b'\\' => bytes.push(match *rest.split_off_first()? {
                    b'x' => digits(&mut rest, 16, 2),
                    b'n' => b'\n',
                    b't' => b'\t',
                    b'r' => b'\r',
                    b'b' => 8,
                    b'f' => 12,
                    other => other,
                }),
                other => bytes.push(other),
            }
        }
        self.take(self.rest.len() - rest.len());
        Some(bytes)
    }

    /// Reads an expression.
    pub fn expression(&mut self, constants: Constants) -> Result<Expr, String> {
        self.binary(0, 0, constants)
    }

    fn binary(&mut self, level: usize, depth: u32, constants: Constants) -> Result<Expr, String> {
        let Some(operators) = LEVELS.get(level) else { return self.unary(depth, constants) };
        let mut value = self.binary(level + 1, depth, constants)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            value = value.combine(operator, self.binary(level + 1, depth, constants)?)?;
        }
        Ok(value)
    }

    pub(super) fn unary(&mut self, depth: u32, constants: Constants) -> Result<Expr, String> {
        if depth > MAX_DEPTH {
            return Err("the expression is nested too deeply".into());
        } else if self.eat("-") {
            return Ok(self.unary(depth + 1, constants)?.negated());
        } else if self.eat("+") {
            return self.unary(depth + 1, constants);
        } else if self.eat("~") {
            return self.unary(depth + 1, constants)?.combine("^", Expr::number(-1));
        } else if self.eat("(") {
            let inner = self.binary(0, depth + 1, constants)?;
            return if self.eat(")") { Ok(inner) } else { Err("a `)` is missing".into()) };
        } else if let [b'\'', character @ 0..0x80, after @ ..] = self.rest.as_bytes() {
            self.take(2 + usize::from(after.first() == Some(&b'\'')));
            return Ok(Expr::number((*character).into()));
        }
        let name = self.name().ok_or("a value is needed here")?;
        if let Some(value) = parse_number(&name).or_else(|| constants(&name)) {
            return Ok(Expr::number(value));
        } else if name.starts_with(|c: char| c.is_ascii_digit())
            && name.strip_suffix(['b', 'f']).is_none_or(|label| label.parse::<u32>().is_err())
        {
            return Err(format!("`{name}` is not a number"));
        }
        let modifier = if self.eat("@") { self.name() } else { None };
        Ok(Expr { plus: Some(name), modifier, ..Expr::default() })
    }
}

fn parse_number(word: &str) -> Option<i64> {
    let word = word.starts_with(|c: char| c.is_ascii_digit()).then(|| word.to_ascii_lowercase())?;
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x', ..] => (&word[2..], 16),
        [.., b'h'] => (&word[..word.len() - 1], 16),
        [b'0', b'b', _, ..] => (&word[2..], 2),
        [b'0', _, ..] => (&word[1..], 8),
        _ => (&word[..], 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}
