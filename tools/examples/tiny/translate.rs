//! From the syntax tree to IR. Every variable is an `alloca`, which the optimiser turns into registers. Tiny has no
//! type checker of its own: the builder refuses an array where a number belongs.

use crate::syntax::{Block, Expression, Function, Place, Statement};
use ir_core::build::{Builder, Label, Operand, Result};
use ir_core::{BinaryOp, Diagnostic, GlobalId, IntPredicate, Linkage, Module, Type};

#[derive(Clone, Copy)]
enum Variable {
    /// Where the number is kept.
    Number(Operand),
    /// Where the first element is.
    Array(Operand),
}

struct Translator<'a> {
    builder: Builder,
    /// The variables in scope, the innermost last.
    variables: Vec<(&'a str, Variable)>,
    place: Place,
}

/// Translates a program. An error starts with its line and column.
pub fn translate(filename: &str, program: &[Function]) -> std::result::Result<Module, String> {
    let mut translator = Translator { builder: Builder::new(filename), variables: Vec::new(), place: (1, 1) };
    translator.builder.set_source_file(filename, ".");
    let (result, (line, column)) = (translator.program(program), translator.place);
    result.and_then(|()| translator.builder.finish()).map_err(|problem| format!("{line}:{column}: {problem}"))
}

impl<'a> Translator<'a> {
    fn program(&mut self, program: &'a [Function]) -> Result<()> {
        self.builder.add_function("printf", Type::I32, &[Type::PTR], true)?;
        // All are declared first, so that any can call any other.
        let functions = program.iter().map(|function| self.declare(function)).collect::<Result<Vec<_>>>()?;
        program.iter().zip(functions).try_for_each(|(function, id)| self.define(function, id))
    }

    fn declare(&mut self, function: &Function) -> Result<GlobalId> {
        self.place = function.place;
        let types: Vec<Type> =
            function.parameters.iter().map(|&(_, is_array)| if is_array { Type::PTR } else { Type::I64 }).collect();
        let is_main = function.name == "main";
        let id =
            self.builder.add_function(&function.name, if is_main { Type::I32 } else { Type::I64 }, &types, false)?;
        self.builder.global_mut(id).linkage = if is_main { Linkage::External } else { Linkage::Internal };
        Ok(id)
    }

    fn define(&mut self, function: &'a Function, id: GlobalId) -> Result<()> {
        let entry = self.builder.add_block(id, "entry")?;
        self.builder.position_at_end(entry)?;
        self.go_to(function.place)?;
        self.variables.clear();
        for ((name, is_array), argument) in function.parameters.iter().zip(self.builder.parameters(id)) {
            if *is_array { self.variables.push((name, Variable::Array(argument))) } else { self.bind(name, argument)? }
        }
        self.block(&function.body)?;
        self.ret(self.builder.i64(0))
    }

    fn go_to(&mut self, place: Place) -> Result<()> {
        self.place = place;
        self.builder.set_location(place.0, place.1)
    }

    fn function(&self) -> GlobalId {
        self.builder.current_block().expect("statements are in functions").function()
    }

    fn new_block(&mut self, name: &str) -> Result<Label> {
        self.builder.add_block(self.function(), name)
    }

    fn bind(&mut self, name: &'a str, value: Operand) -> Result<()> {
        let slot = self.builder.alloca(Type::I64)?;
        self.builder.set_name(slot, name)?;
        self.variables.push((name, Variable::Number(slot)));
        self.store(value, slot)
    }

    fn store(&mut self, value: Operand, address: Operand) -> Result<()> {
        let number = self.builder.resize(value, Type::I64, true)?;
        self.builder.store(number, address).map(drop)
    }

    fn ret(&mut self, value: Operand) -> Result<()> {
        let module = self.builder.module();
        let result = module.types.signature(module[self.function()].value_type).result;
        let value = self.builder.resize(value, result, true)?;
        self.builder.ret(value).map(drop)
    }

    fn block(&mut self, block: &'a Block) -> Result<()> {
        let outer = self.variables.len();
        for (place, statement) in block {
            self.go_to(*place)?;
            self.statement(statement)?;
        }
        self.variables.truncate(outer);
        Ok(())
    }

    /// Fills the block `label` with `code`, and goes on in `next`.
    fn arm(&mut self, label: Label, code: &'a Block, next: Label) -> Result<()> {
        self.builder.position_at_end(label)?;
        self.block(code)?;
        self.builder.br(next).map(drop)
    }

    fn branch(&mut self, condition: &Expression, if_true: Label, if_false: Label) -> Result<()> {
        let value = self.expression(condition)?;
        let holds = self.builder.icmp(IntPredicate::Ne, value, self.builder.i64(0))?;
        self.builder.cond_br(holds, if_true, if_false).map(drop)
    }

    fn statement(&mut self, statement: &'a Statement) -> Result<()> {
        match statement {
            Statement::Let(name, value) => self.expression(value).and_then(|value| self.bind(name, value)),
            Statement::LetArray(name, length) => {
                let ty = self.builder.array_type(Type::I64, *length)?;
                let (array, memset) =
                    (self.builder.alloca(ty)?, self.builder.intrinsic("llvm.memset", &[Type::PTR, Type::I64])?);
                let size = self.builder.int(Type::I64, self.builder.size_of(ty)?.into())?;
                self.variables.push((name, Variable::Array(array)));
                self.builder
                    .call(memset, &[array, self.builder.int(Type::I8, 0)?, size, self.builder.bool(false)])
                    .map(drop)
            }
            Statement::Assign(target, value) => {
                let (address, value) = (self.address(target)?, self.expression(value)?);
                self.store(value, address)
            }
            Statement::If(condition, then, otherwise) => {
                let (if_true, if_false, end) =
                    (self.new_block("then")?, self.new_block("else")?, self.new_block("end")?);
                self.branch(condition, if_true, if_false)?;
                self.arm(if_true, then, end)?;
                self.arm(if_false, otherwise, end)?;
                self.builder.position_at_end(end)
            }
            Statement::While(condition, code) => {
                let (test, body, end) = (self.new_block("while")?, self.new_block("do")?, self.new_block("done")?);
                self.builder.br(test)?;
                self.builder.position_at_end(test)?;
                self.branch(condition, body, end)?;
                self.arm(body, code, test)?;
                self.builder.position_at_end(end)
            }
            Statement::Return(value) => {
                self.expression(value).and_then(|value| self.ret(value))?;
                // Whatever follows needs a block, though nothing will jump to it.
                self.new_block("unreached").and_then(|rest| self.builder.position_at_end(rest))
            }
            Statement::Evaluate(expression) => self.expression(expression).map(drop),
        }
    }

    fn variable(&self, name: &str) -> Result<Variable> {
        let found = self.variables.iter().rev().find(|(own, _)| *own == name);
        found.map(|&(_, variable)| variable).ok_or_else(|| Diagnostic::new(format!("there is no variable `{name}`")))
    }

    /// Where the number that `target` names is kept.
    fn address(&mut self, target: &Expression) -> Result<Operand> {
        match target {
            Expression::Name(name) if let Variable::Number(slot) = self.variable(name)? => Ok(slot),
            Expression::Element(name, index) if let Variable::Array(first) = self.variable(name)? => {
                self.expression(index).and_then(|index| self.builder.element_address(Type::I64, first, index))
            }
            _ => Err(Diagnostic::new("expected a variable that holds a number, or an element of an array")),
        }
    }

    fn expression(&mut self, expression: &Expression) -> Result<Operand> {
        match expression {
            Expression::Number(number) => Ok(self.builder.i64(*number)),
            Expression::Text(text) => Ok(self.builder.c_string(text)),
            Expression::Name(name) if let Variable::Array(first) = self.variable(name)? => Ok(first),
            Expression::Name(_) | Expression::Element(..) => {
                self.address(expression).and_then(|address| self.builder.load(Type::I64, address))
            }
            Expression::Call(name, arguments) => {
                let callee = self
                    .builder
                    .find_global(name)
                    .ok_or_else(|| Diagnostic::new(format!("there is no function `{name}`")))?;
                let arguments =
                    arguments.iter().map(|argument| self.expression(argument)).collect::<Result<Vec<_>>>()?;
                let result = self.builder.call(callee, &arguments)?;
                self.builder.resize(result, Type::I64, true)
            }
            Expression::Binary(operator, left, right) => {
                let (left, right) = (self.expression(left)?, self.expression(right)?);
                let predicate = match *operator {
                    "+" => return self.builder.binary(BinaryOp::Add, left, right),
                    "-" => return self.builder.binary(BinaryOp::Sub, left, right),
                    "*" => return self.builder.binary(BinaryOp::Mul, left, right),
                    "/" => return self.builder.binary(BinaryOp::SDiv, left, right),
                    "%" => return self.builder.binary(BinaryOp::SRem, left, right),
                    "==" => IntPredicate::Eq,
                    "!=" => IntPredicate::Ne,
                    "<" => IntPredicate::Slt,
                    "<=" => IntPredicate::Sle,
                    ">" => IntPredicate::Sgt,
                    _ => IntPredicate::Sge,
                };
                let holds = self.builder.icmp(predicate, left, right)?;
                self.builder.resize(holds, Type::I64, false)
            }
        }
    }
}
