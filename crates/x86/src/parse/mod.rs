//! Assembly source in AT&T and Intel syntax: statements, expressions and instructions. Directives, labels and
//! sections are the caller's business. Errors are sentences about the statement.

mod lexer;
mod operand;
mod select;

pub use lexer::{Expr, Lexer, split_statements};

use crate::Inst;

/// Looks up the value of a name that stands for a constant.
pub type Constants<'a> = &'a dyn Fn(&str) -> Option<i64>;

/// How instructions are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `movl $1, 8(%rax)`.
    Att,
    /// `mov dword ptr [rax + 8], 1`.
    Intel,
}

/// A parsed instruction.
#[derive(Debug)]
pub struct Statement {
    /// The bytes of the prefixes that were written as words.
    pub prefixes: Vec<u8>,
    /// The instruction, unless the statement is only prefixes.
    pub inst: Option<Inst>,
    /// What the instruction's [`Target`](crate::Target) refers to.
    pub target: Option<Expr>,
}

const PREFIXES: [(&str, u8); 16] = [
    ("lock", 0xf0),
    ("rep", 0xf3),
    ("repe", 0xf3),
    ("repz", 0xf3),
    ("xrelease", 0xf3),
    ("repne", 0xf2),
    ("repnz", 0xf2),
    ("xacquire", 0xf2),
    ("data16", 0x66),
    ("addr32", 0x67),
    ("rex64", 0x48),
    ("notrack", 0x3e),
    ("ds", 0x3e),
    ("cs", 0x2e),
    ("fs", 0x64),
    ("gs", 0x65),
];

impl Lexer<'_> {
    /// Parses the rest of the statement as an instruction.
    pub fn instruction(&mut self, syntax: Syntax, constants: Constants) -> Result<Statement, String> {
        let mut prefixes = Vec::new();
        let mnemonic = loop {
            if self.is_at_end() {
                return Ok(Statement { prefixes, inst: None, target: None });
            }
            let word = self.name().ok_or("an instruction is needed here")?.to_ascii_lowercase();
            match PREFIXES.iter().find(|(name, _)| *name == word) {
                Some(&(_, byte)) => prefixes.push(byte),
                None => break word,
            }
        };
        let mut operands = Vec::new();
        while !self.is_at_end() {
            operands.push(if syntax == Syntax::Att {
                self.att_operand(constants)?
            } else {
                self.intel_operand(constants)?
            });
            if !self.eat(",") && !self.is_at_end() {
                return Err(format!("`{}` was not expected", self.rest()));
            }
        }
        if syntax == Syntax::Att {
            operands.reverse();
        }
        if operands.iter().any(operand::Operand::has_short_address) {
            prefixes.insert(0, 0x67);
        }
        let (inst, target) = select::select(mnemonic, operands, syntax)?;
        Ok(Statement { prefixes, inst: Some(inst), target })
    }
}
