//! The language's tree and parser.
//!
//! ```text
//! statement  = ["device"] (NAME range "=" | "print" "sum" range) expression
//! range      = "[" NAME "<" NUMBER "]"
//! expression = numbers, the index, NAME "[" expression "]", + - * / and parentheses
//! ```

use std::iter::Peekable;
use std::vec::IntoIter;

pub struct Statement {
    pub line: u32,
    pub on_device: bool,
    /// The array that it defines. Without one, it prints the sum.
    pub array: Option<String>,
    pub length: u32,
    pub element: Expression,
}

pub enum Expression {
    Number(f64),
    Index,
    /// An index outside the array stands for the nearest end.
    Element(String, Box<Self>),
    Binary(char, Box<Self>, Box<Self>),
}

pub fn parse(text: &str) -> Result<Vec<Statement>, String> {
    let lines = (1..).zip(text.lines()).map(|(number, line)| (number, tokens(line)));
    let statement = |(line, tokens): (u32, Vec<String>)| {
        let mut parser = Parser { tokens: tokens.into_iter().peekable(), index: String::new() };
        parser.statement(line).map_err(|problem| format!("{line}: {problem}"))
    };
    lines.filter(|(_, tokens)| !tokens.is_empty()).map(statement).collect()
}

fn tokens(line: &str) -> Vec<String> {
    let code = line.split('#').next().unwrap_or_default();
    let spaced = |c: char| match c.is_alphanumeric() || c == '.' || c == '_' {
        true => c.to_string(),
        false => format!(" {c} "),
    };
    code.chars().map(spaced).collect::<String>().split_whitespace().map(str::to_owned).collect()
}

struct Parser {
    tokens: Peekable<IntoIter<String>>,
    index: String,
}

impl Parser {
    fn statement(&mut self, line: u32) -> Result<Statement, String> {
        let on_device = self.accept("device");
        let array = if self.accept("print") {
            self.expect("sum").map(|()| None)?
        } else {
            Some(self.next()?)
        };
        self.expect("[")?;
        self.index = self.next()?;
        self.expect("<")?;
        let length = self.next()?.parse().ok().filter(|&length| length > 0);
        let length = length.ok_or("a length must be a positive integer")?;
        self.expect("]")?;
        if array.is_some() {
            self.expect("=")?;
        }
        let element = self.sum()?;
        match self.tokens.next() {
            Some(extra) => Err(format!("unexpected `{extra}`")),
            None => Ok(Statement { line, on_device, array, length, element }),
        }
    }

    fn sum(&mut self) -> Result<Expression, String> {
        self.chain(['+', '-'], |parser| parser.chain(['*', '/'], Self::operand))
    }

    fn chain(
        &mut self,
        operators: [char; 2],
        operand: fn(&mut Self) -> Result<Expression, String>,
    ) -> Result<Expression, String> {
        let mut left = operand(self)?;
        while let Some(operator) = operators.into_iter().find(|it| self.accept(&it.to_string())) {
            left = Expression::Binary(operator, left.into(), operand(self)?.into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression, String> {
        let token = self.next()?;
        if token == "(" {
            let inner = self.sum()?;
            self.expect(")").map(|()| inner)
        } else if self.accept("[") {
            let index = self.sum()?;
            self.expect("]").map(|()| Expression::Element(token, index.into()))
        } else if token == self.index {
            Ok(Expression::Index)
        } else {
            token.parse().map(Expression::Number).map_err(|_| format!("unexpected `{token}`"))
        }
    }

    fn next(&mut self) -> Result<String, String> {
        self.tokens.next().ok_or_else(|| "the line ends too soon".into())
    }

    fn accept(&mut self, token: &str) -> bool {
        self.tokens.next_if(|next| next == token).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.accept(token) { Ok(()) } else { Err(format!("expected `{token}`")) }
    }
}
