//! Terminators, `phi`s and exception handling.

use super::{Builder, Label, Operand, Result};
use crate::{Block, Case, HashSet, Op, Opcode, Type, Value};

impl Builder {
    /// The handle of a block that the current function may jump to.
    pub(super) fn target(&self, label: Label) -> Result<Block> {
        let (function, text) = (self.function()?, |id| self.module.global_text(id));
        ensure!(label.function == function, "{} cannot jump to a block of {}", text(function), text(label.function));
        ensure!(label.block != Block::ENTRY, "nothing may jump to the entry block");
        self.body_of(label).map(|_| label.block)
    }

    fn result_type(&self) -> Result<Type> {
        Ok(self.module.types.signature(self.module[self.function()?].value_type).result)
    }

    /// Returns a value.
    pub fn ret(&mut self, value: Operand) -> Result<Operand> {
        self.insert(Type::VOID, Op::Ret(Some(self.typed("the result", value, self.result_type()?)?)))
    }

    /// Returns from a function that has no result.
    pub fn ret_void(&mut self) -> Result<Operand> {
        self.expect_type("the result", Type::VOID, self.result_type()?)?;
        self.insert(Type::VOID, Op::Ret(None))
    }

    /// Jumps.
    pub fn br(&mut self, target: Label) -> Result<Operand> {
        self.insert(Type::VOID, Op::Br(self.target(target)?))
    }

    /// Jumps one way or the other.
    pub fn cond_br(&mut self, condition: Operand, if_true: Label, if_false: Label) -> Result<Operand> {
        let condition = self.typed("the condition", condition, Type::I1)?;
        self.insert(
            Type::VOID,
            Op::CondBr { condition, if_true: self.target(if_true)?, if_false: self.target(if_false)? },
        )
    }

    /// Jumps to the block of the constant that `value` equals, or else to `default`.
    pub fn switch(&mut self, value: Operand, default: Label, cases: &[(Operand, Label)]) -> Result<Operand> {
        ensure!(
            self.module.types.int_bits(value.ty).is_some(),
            "`switch` needs an integer, not `{}`",
            self.text(value.ty)
        );
        let mut seen = HashSet::default();
        let case = |&(own, target): &(Operand, Label)| {
            self.expect_type("a case", own.ty, value.ty)?;
            let own = Self::expect_constant(own)?;
            let number = self.module.const_as_big_int(own, true);
            ensure!(number.is_some(), "a case must be a number");
            ensure!(seen.insert(own), "there are two cases for {}", number.unwrap_or_default());
            Ok(Case { value: own, target: self.target(target)? })
        };
        let cases = &cases.iter().map(case).collect::<Result<Vec<_>>>()?;
        self.insert(Type::VOID, Op::Switch { value: self.value(value)?, default: self.target(default)?, cases })
    }

    pub(super) fn targets(&self, labels: &[Label]) -> Result<Vec<Block>> {
        labels.iter().map(|&label| self.target(label)).collect()
    }

    /// Jumps to the one of `targets` whose [address](Self::block_address) is given.
    pub fn indirect_br(&mut self, address: Operand, targets: &[Label]) -> Result<Operand> {
        self.insert(
            Type::VOID,
            Op::IndirectBr {
                address: self.typed("the address", address, Type::PTR)?,
                targets: &self.targets(targets)?,
            },
        )
    }

    /// Ends a block that the program never gets to the end of.
    pub fn unreachable(&mut self) -> Result<Operand> {
        self.insert(Type::VOID, Op::Unreachable)
    }

    /// A value that depends on the way into the current block. It goes to the start of the block, and gets its
    /// entries from [`Self::add_incoming`].
    pub fn phi(&mut self, ty: Type) -> Result<Operand> {
        let Label { function, block } = self.position()?.label;
        self.layout_of(ty)?;
        ensure!(block != Block::ENTRY, "the entry block has no predecessors, so it cannot have a `phi`");
        let phi = self.bodies[function].add_phi(block, ty);
        Ok(self.local(function, phi))
    }

    /// Gives a `phi` its value for one edge from `from`.
    pub fn add_incoming(&mut self, phi: Operand, value: Operand, from: Label) -> Result<()> {
        let (Label { function, .. }, inst) = self.locate(phi)?;
        ensure!(self.bodies[function].opcode(inst) == Opcode::Phi, "only a `phi` has entries");
        ensure!(from.function == function, "the block is in another function than the `phi`");
        self.body_of(from)?;
        self.expect_type("the entry", value.ty, phi.ty)?;
        let value = self.value_in(function, value)?;
        self.bodies[function].add_incoming(inst, value, from.block);
        Ok(())
    }

    /// Adds what begins an exception handler.
    fn pad(&mut self, ty: Type, op: Op<'_>) -> Result<Operand> {
        let Label { function, block } = self.position()?.label;
        let has_personality = self.module[function].as_function().is_some_and(|own| own.personality.is_some());
        ensure!(has_personality, "{} needs a personality to handle exceptions", self.module.global_text(function));
        let body = &self.bodies[function];
        let first = body.block_insts(block).find(|&inst| body.opcode(inst) != Opcode::Phi);
        ensure!(first == self.position()?.before, "a pad must be first in its block");
        self.insert(ty, op)
    }

    /// Begins the block that an `invoke` unwinds to. Each clause is the type information to catch, or an array of it
    /// for a filter. It gives a struct of the exception and its selector.
    pub fn landing_pad(&mut self, cleanup: bool, clauses: &[Operand]) -> Result<Operand> {
        ensure!(cleanup || !clauses.is_empty(), "a `landingpad` must be a cleanup or have a clause");
        let clauses = &clauses
            .iter()
            .map(|&clause| Self::expect_constant(clause).map(Value::from))
            .collect::<Result<Vec<_>>>()?;
        self.pad(self.module.types.literal_struct(&[Type::PTR, Type::I32], false), Op::LandingPad { cleanup, clauses })
    }

    /// Goes on unwinding with what a landing pad gave.
    pub fn resume(&mut self, exception: Operand) -> Result<Operand> {
        self.insert(Type::VOID, Op::Resume(self.value(exception)?))
    }

    /// A token of the funclet instructions, which Windows uses; `none` if there is none.
    fn token(&self, pad: Option<Operand>) -> Result<Value> {
        pad.map_or(Ok(self.module.const_zero(Type::TOKEN).into()), |pad| self.typed("the pad", pad, Type::TOKEN))
    }

    /// `catchswitch`.
    pub fn catch_switch(
        &mut self,
        parent: Option<Operand>,
        handlers: &[Label],
        unwind: Option<Label>,
    ) -> Result<Operand> {
        ensure!(!handlers.is_empty(), "a `catchswitch` needs a handler");
        let unwind = unwind.map(|label| self.target(label)).transpose()?;
        self.pad(
            Type::TOKEN,
            Op::CatchSwitch { parent: self.token(parent)?, unwind, handlers: &self.targets(handlers)? },
        )
    }

    /// `catchpad`.
    pub fn catch_pad(&mut self, switch: Operand, args: &[Operand]) -> Result<Operand> {
        self.pad(Type::TOKEN, Op::CatchPad { parent: self.token(Some(switch))?, args: &self.values(args)? })
    }

    /// `cleanuppad`.
    pub fn cleanup_pad(&mut self, parent: Option<Operand>, args: &[Operand]) -> Result<Operand> {
        self.pad(Type::TOKEN, Op::CleanupPad { parent: self.token(parent)?, args: &self.values(args)? })
    }

    /// `catchret`.
    pub fn catch_ret(&mut self, pad: Operand, target: Label) -> Result<Operand> {
        self.insert(Type::VOID, Op::CatchRet { pad: self.token(Some(pad))?, target: self.target(target)? })
    }

    /// `cleanupret`.
    pub fn cleanup_ret(&mut self, pad: Operand, unwind: Option<Label>) -> Result<Operand> {
        let unwind = unwind.map(|label| self.target(label)).transpose()?;
        self.insert(Type::VOID, Op::CleanupRet { pad: self.token(Some(pad))?, unwind })
    }
}
