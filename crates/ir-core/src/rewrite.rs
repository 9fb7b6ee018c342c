//! Replaces constants throughout a module. There are no use lists for constants, so this walks everything.

use crate::{Block, Body, Const, Constant, GlobalId, HashMap, Md, Module, NodeDraft, Type};

struct Rewriter<F> {
    replace: F,
    done: HashMap<Const, Const>,
}

impl<F: Fn(&Module, Const) -> Option<Const>> Rewriter<F> {
    fn constant(&mut self, module: &Module, constant: Const) -> Const {
        if constant.as_immediate().is_some() {
            return constant;
        } else if let Some(&known) = self.done.get(&constant) {
            return known;
        }
        let new = (self.replace)(module, constant).unwrap_or_else(|| {
            let old = module.const_operands(constant);
            let operands: Vec<Const> = old.iter().map(|&operand| self.constant(module, operand)).collect();
            if operands == old { constant } else { module.const_with_operands(constant, &operands) }
        });
        self.done.insert(constant, new);
        new
    }

    fn metadata(&mut self, module: &Module, md: Md) -> Md {
        md.as_const().map_or(md, |constant| self.constant(module, constant).into())
    }

    fn body(&mut self, module: &Module, body: &mut Body) {
        for inst in body.insts() {
            for operand in body.operands_mut(inst) {
                *operand = operand.as_const().map_or(*operand, |constant| self.constant(module, constant).into());
            }
        }
        body.map_local_metadata(|md| self.metadata(module, md));
    }
}

impl Module {
    /// Puts what `replace` gives, which has the same type, in place of each constant for which it gives something:
    /// in globals, in loaded bodies and in metadata. It is not asked about small integers and `null`.
    pub fn replace_constants(&mut self, replace: impl Fn(&Self, Const) -> Option<Const>) {
        let mut rewriter = Rewriter { replace, done: HashMap::default() };
        for id in self.in_numbering_order().collect::<Vec<_>>() {
            let constants: Vec<Const> = self[id].constants().map(|old| rewriter.constant(self, old)).collect();
            self[id].constants_mut().zip(constants).for_each(|(slot, new)| *slot = new);
            if let Some(mut body) = self.take_body(id) {
                rewriter.body(self, &mut body);
                self.set_body(id, body);
            }
        }
        for md in self.metadata.all_nodes() {
            let Some(node) = self.metadata.get(md) else { continue };
            if node.operands().iter().any(|&old| rewriter.metadata(self, old) != old) {
                let mut draft = NodeDraft::from(node);
                draft.operands_mut().iter_mut().for_each(|operand| *operand = rewriter.metadata(self, *operand));
                self.metadata.replace(md, &draft);
            }
        }
    }

    pub(crate) fn has_block_addresses(&self) -> bool {
        self.has_block_addresses.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Brings each `blockaddress` up to date with [`crate::OpenBody::closed_blocks`] of the functions in `moves`.
    /// The address of an erased block becomes 1, as in LLVM.
    pub fn move_block_addresses(&mut self, moves: &HashMap<GlobalId, Vec<Option<Block>>>) {
        if moves.is_empty() || !self.has_block_addresses() {
            return;
        }
        self.replace_constants(|module, constant| {
            let Constant::BlockAddress { function, block } = module.constant(constant) else { return None };
            Some(match moves.get(&function)?.get(block.index()).copied().flatten() {
                Some(block) => module.const_block_address(function, block),
                None => module.const_cast(crate::CastOp::IntToPtr, module.const_int(Type::I32, 1), module[function].ty),
            })
        });
    }

    /// Takes the loaded body out of a function, which stays a definition.
    pub fn take_body(&mut self, function: GlobalId) -> Option<Body> {
        self[function].as_function_mut()?.body.take().map(|body| *body)
    }

    /// Makes `body` the code of a function.
    pub fn set_body(&mut self, function: GlobalId, body: Body) {
        if let Some(function) = self[function].as_function_mut() {
            (function.is_definition, function.body) = (true, Some(Box::new(body)));
        }
    }
}
