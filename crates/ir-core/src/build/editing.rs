//! Walking and changing code that is there already.

use super::{Builder, Label, Operand, Position, Result};
use crate::{AttachmentKind, GlobalId, Md, Op, Opcode};

impl Builder {
    /// The functions that have code, in order.
    pub fn definitions(&self) -> Vec<GlobalId> {
        self.module.functions.iter().copied().filter(|&id| self.bodies.contains(id)).collect()
    }

    /// The blocks of a function, in order.
    pub fn blocks(&self, function: GlobalId) -> Vec<Label> {
        self.bodies
            .get(function)
            .into_iter()
            .flat_map(|body| body.blocks())
            .map(|block| Label { function, block })
            .collect()
    }

    /// The instructions of a block, in order.
    pub fn instructions(&self, label: Label) -> Result<Vec<Operand>> {
        Ok(self.body_of(label)?.block_insts(label.block).map(|inst| self.local(label.function, inst)).collect())
    }

    /// The block that holds an instruction.
    pub fn block_of(&self, instruction: Operand) -> Result<Label> {
        Ok(self.locate(instruction)?.0)
    }

    /// What an instruction is. Its operands are bare handles: [`Self::operands`] has them with their types.
    pub fn op(&self, instruction: Operand) -> Result<Op<'_>> {
        self.locate(instruction).map(|(label, inst)| self.bodies[label.function].op(inst))
    }

    /// The values that an instruction uses, in the order of its [`Op`]'s fields, without blocks and metadata.
    pub fn operands(&self, instruction: Operand) -> Result<Vec<Operand>> {
        let (Label { function, .. }, inst) = self.locate(instruction)?;
        let typed = |value: &crate::Value| {
            value.as_inst().map(|inst| self.local(function, inst)).or(value.as_const().map(|own| self.constant(own)))
        };
        Ok(self.bodies[function].operands(inst).iter().filter_map(typed).collect())
    }

    /// The blocks that an instruction can jump to, or for a `phi` those that its entries come from.
    pub fn labels(&self, instruction: Operand) -> Result<Vec<Label>> {
        let (Label { function, .. }, inst) = self.locate(instruction)?;
        Ok(self.bodies[function]
            .operands(inst)
            .iter()
            .filter_map(|value| value.as_block())
            .map(|block| Label { function, block })
            .collect())
    }

    /// The instructions that use an argument or an instruction, once for each use.
    pub fn users(&self, operand: Operand) -> Vec<Operand> {
        let found = operand
            .function
            .zip(operand.value.as_inst())
            .and_then(|(function, inst)| Some((function, self.bodies.get(function)?.users(inst))));
        found.map_or_else(Vec::new, |(function, users)| users.map(|user| self.local(function, user)).collect())
    }

    /// Names an argument or an instruction in text. A name that is taken gets a number.
    pub fn set_name(&mut self, operand: Operand, name: &str) -> Result<()> {
        let (function, inst) = self.defined(operand)?;
        self.bodies[function].set_name(inst, name.as_bytes());
        Ok(())
    }

    fn defined(&self, operand: Operand) -> Result<(GlobalId, crate::Inst)> {
        let found =
            operand.function.zip(operand.value.as_inst()).filter(|&(function, _)| self.bodies.contains(function));
        found.ok_or_else(|| {
            crate::Diagnostic::new("this is not an argument or an instruction of a function with a block")
        })
    }

    /// Attaches a metadata node to an instruction.
    pub fn attach(&mut self, instruction: Operand, kind: AttachmentKind, node: Md) -> Result<()> {
        let (label, inst) = self.locate(instruction)?;
        ensure!(node.node_index().is_some(), "only a node can be attached");
        self.bodies[label.function].attach(inst, kind, node);
        Ok(())
    }

    /// Makes everything that uses an argument or an instruction use `new` instead, except `new` itself.
    pub fn replace_all_uses(&mut self, old: Operand, new: Operand) -> Result<()> {
        let (function, inst) = self.defined(old)?;
        self.expect_type("the replacement", new.ty, old.ty)?;
        let new = self.value_in(function, new)?;
        let body = &mut self.bodies[function];
        let own: Vec<_> = body.uses(inst).filter(|site| new == site.user.into()).collect();
        body.replace_all_uses(inst, new);
        own.into_iter().for_each(|site| body.set_operand(site.user, site.index, inst.into()));
        Ok(())
    }

    /// Makes one instruction use `new` wherever it uses `old`.
    pub fn replace_operand(&mut self, instruction: Operand, old: Operand, new: Operand) -> Result<()> {
        let (Label { function, .. }, inst) = self.locate(instruction)?;
        self.expect_type("the replacement", new.ty, old.ty)?;
        let (old, new) = (self.value_in(function, old)?, self.value_in(function, new)?);
        self.bodies[function].map_operands(inst, |operand| if operand == old { new } else { operand });
        Ok(())
    }

    /// Removes an instruction that nothing uses. An insertion point before it moves to the next.
    pub fn erase(&mut self, instruction: Operand) -> Result<()> {
        let (label, inst) = self.locate(instruction)?;
        let body = &mut self.bodies[label.function];
        ensure!(body.users(inst).all(|user| user == inst), "the instruction is still used");
        let next = body.next(inst);
        body.erase(inst);
        self.position
            .iter_mut()
            .filter(|own| (own.label, own.before) == (label, Some(inst)))
            .for_each(|own| own.before = next);
        Ok(())
    }

    /// Removes a block that nothing jumps to, and whose values are used only within it.
    pub fn erase_block(&mut self, label: Label) -> Result<()> {
        let (body, block) = (self.body_of(label)?, label.block);
        ensure!(
            block != crate::Block::ENTRY && body.predecessors(block).all(|from| from == block),
            "the block can still be reached"
        );
        let is_inside = |inst| body.uses(inst).all(|site| body.block_of_use(site) == block);
        ensure!(body.block_insts(block).all(is_inside), "a value of the block is still used");
        let (successors, body): (Vec<_>, _) = (
            body.last(block).into_iter().flat_map(|_| body.successors(block)).collect(),
            &mut self.bodies[label.function],
        );
        successors.into_iter().for_each(|to| body.remove_phi_entries(block, to));
        body.erase_block(block);
        self.position = self.position.filter(|own| own.label != label);
        Ok(())
    }

    /// Moves an instruction and all after it to a new block, which it returns. The old block is left without a
    /// terminator, and the insertion point goes to its end.
    pub fn split_block(&mut self, instruction: Operand, name: &str) -> Result<Label> {
        let (label, inst) = self.locate(instruction)?;
        let body = &mut self.bodies[label.function];
        ensure!(
            body.opcode(inst) != Opcode::Phi && !body.opcode(inst).is_pad(),
            "a block cannot be split before a `phi` or a pad"
        );
        let block = body.split_block(inst);
        body.erase(body.terminator(label.block));
        body.set_block_name(block, name.as_bytes());
        self.position = Some(Position { label, before: None });
        Ok(Label { block, ..label })
    }
}
