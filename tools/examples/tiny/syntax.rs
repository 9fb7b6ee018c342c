//! Tiny's syntax tree, and a parser for it.

/// A line and a column, from 1.
pub type Place = (u32, u16);

pub enum Expression {
    Number(i64),
    Text(String),
    Name(String),
    Element(String, Box<Expression>),
    Call(String, Vec<Expression>),
    Binary(&'static str, Box<Expression>, Box<Expression>),
}

pub enum Statement {
    Let(String, Expression),
    LetArray(String, u64),
    Assign(Expression, Expression),
    If(Expression, Block, Block),
    While(Expression, Block),
    Return(Expression),
    Evaluate(Expression),
}

pub type Block = Vec<(Place, Statement)>;

pub struct Function {
    pub place: Place,
    pub name: String,
    /// Each name, and whether it is an array.
    pub parameters: Vec<(String, bool)>,
    pub body: Block,
}

/// The operators, from the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];
const MAX_DEPTH: usize = 200;

type Parsed<T> = Result<T, String>;

struct Parser<'a> {
    rest: &'a str,
    place: Place,
    depth: usize,
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Parses a program. An error starts with its line and column.
pub fn parse(source: &str) -> Parsed<Vec<Function>> {
    let (mut parser, mut functions) = (Parser { rest: source, place: (1, 1), depth: 0 }, Vec::new());
    parser.take(0);
    while !parser.rest.is_empty() {
        functions
            .push(parser.function().map_err(|problem| format!("{}:{}: {problem}", parser.place.0, parser.place.1))?);
    }
    Ok(functions)
}

impl<'a> Parser<'a> {
    /// Takes `length` bytes, and the spaces and comments after them.
    fn take(&mut self, length: usize) -> &'a str {
        let (start, mut rest) = (self.rest, self.rest[length..].trim_start());
        while rest.starts_with("//") {
            rest = rest.split_once('\n').unwrap_or_default().1.trim_start();
        }
        for character in start[..start.len() - rest.len()].chars() {
            self.place =
                if character == '\n' { (self.place.0 + 1, 1) } else { (self.place.0, self.place.1.saturating_add(1)) };
        }
        self.rest = rest;
        &start[..length]
    }

    fn accept(&mut self, token: &str) -> bool {
        let is_next =
            self.rest.strip_prefix(token).is_some_and(|rest| !(token.ends_with(is_word) && rest.starts_with(is_word)));
        is_next && !self.take(token.len()).is_empty()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.accept(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }

    fn word(&mut self) -> Parsed<String> {
        match self.rest.find(|character| !is_word(character)).unwrap_or(self.rest.len()) {
            0 => Err("expected a name or a number".into()),
            length => Ok(self.take(length).into()),
        }
    }

    /// Items up to a `)`.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let result = if self.depth > MAX_DEPTH { Err("this nests too deeply".into()) } else { parse(self) };
        self.depth -= 1;
        result
    }

    fn function(&mut self) -> Parsed<Function> {
        let place = self.place;
        let name = self.expect("fn").and_then(|()| self.word())?;
        self.expect("(")?;
        let parameters = self.list(|parser| Ok((parser.word()?, parser.accept("[]"))))?;
        Ok(Function { place, name, parameters, body: self.block()? })
    }

    fn block(&mut self) -> Parsed<Block> {
        let mut block = Vec::new();
        self.expect("{")?;
        while !self.accept("}") {
            block.push((self.place, self.nested(Self::statement)?));
        }
        Ok(block)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let statement = if self.accept("if") {
            let (condition, then) = (self.expression()?, self.block()?);
            return Ok(Statement::If(condition, then, if self.accept("else") { self.block()? } else { Vec::new() }));
        } else if self.accept("while") {
            return Ok(Statement::While(self.expression()?, self.block()?));
        } else if self.accept("return") {
            Statement::Return(self.expression()?)
        } else if self.accept("let") {
            let name = self.word()?;
            if self.accept("[") {
                let length = self.word()?.parse().map_err(|_| "expected a length")?;
                self.expect("]").map(|()| Statement::LetArray(name, length))?
            } else {
                Statement::Let(name, self.expect("=").and_then(|()| self.expression())?)
            }
        } else {
            let target = self.expression()?;
            if self.accept("=") { Statement::Assign(target, self.expression()?) } else { Statement::Evaluate(target) }
        };
        self.expect(";").map(|()| statement)
    }

    fn expression(&mut self) -> Parsed<Expression> {
        self.nested(|parser| parser.operation(0))
    }

    fn operation(&mut self, level: usize) -> Parsed<Expression> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.operation(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.accept(operator)) {
            left = Expression::Binary(operator, left.into(), self.operation(level + 1)?.into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expression> {
        if self.accept("(") {
            return self.expression().and_then(|inner| self.expect(")").map(|()| inner));
        } else if self.accept("-") {
            return Ok(Expression::Binary("-", Expression::Number(0).into(), self.nested(Self::operand)?.into()));
        } else if let Some(text) = self.rest.strip_prefix('"') {
            let length = text.find('"').ok_or("the string has no end")?;
            return Ok(Expression::Text(self.take(length + 2)[1..=length].replace("\\n", "\n")));
        }
        let word = self.word()?;
        Ok(if word.starts_with(|first: char| first.is_ascii_digit()) {
            Expression::Number(word.parse().map_err(|_| format!("`{word}` is not a 64-bit number"))?)
        } else if self.accept("(") {
            Expression::Call(word, self.list(Self::expression)?)
        } else if self.accept("[") {
            let index = self.expression()?;
            self.expect("]").map(|()| Expression::Element(word, index.into()))?
        } else {
            Expression::Name(word)
        })
    }
}
