//! `uselistorder` directives. The IR has no use lists, so only the orders of blocks are kept, which show in
//! `; preds =`. The others are checked and dropped.

use super::cursor::error_at;
use super::{Item, Names, Parser, Result, Stage, parse_each};
use ir_core::{Block, Const, Constant, GlobalId, HashMap, Module, Opcode, Value};

/// A `uselistorder_bb` directive.
pub struct BlockOrder {
    offset: u32,
    block: Block,
    order: Vec<u32>,
}

pub fn read_directives(module: &Module, names: &mut Names<'_>, items: &[Item]) -> Result<()> {
    let uses = std::sync::OnceLock::new();
    let orders = parse_each((module, names, Stage::Complete), items, 0, |p, item| {
        p.item(item, |p| {
            if p.eat_word("uselistorder") {
                let (value, order) = (p.typed_constant()?, p.permutation()?);
                if value.as_global().is_some() {
                    let uses = uses.get_or_init(|| p.count_global_uses()).as_ref().map_err(Clone::clone)?;
                    check_count(item.start, uses.get(&value).copied().unwrap_or(0), &order)?;
                }
                return Ok(None);
            }
            p.expect_word("uselistorder_bb")?;
            let (target, order) = (p.function_and_label()?, p.permutation()?);
            Ok(target.map(|(function, block)| (function, BlockOrder { offset: item.start, block, order })))
        })
    })?;
    for (function, order) in orders.into_iter().flatten() {
        names.block_orders.entry(function).or_default().push(order);
    }
    Ok(())
}

fn check_count(at: u32, uses: usize, order: &[u32]) -> Result<()> {
    if order.len() == uses {
        Ok(())
    } else {
        Err(error_at(at, format!("this has {uses} uses, but there are {} indices", order.len())))
    }
}

impl Parser<'_, '_> {
    /// How often each constant is an operand of an instruction, a global or another constant.
    fn count_global_uses(&self) -> Result<HashMap<Const, usize>> {
        let (module, mut uses) = (self.module, HashMap::default());
        let mut pending: Vec<Const> = module.in_numbering_order().flat_map(|id| module[id].constants()).collect();
        let mut parser = Parser::new(module, self.names, Stage::Complete);
        for function in module.definitions() {
            parser.function_body(function)?;
            pending.extend(
                parser
                    .body
                    .insts()
                    .flat_map(|inst| parser.body.operands(inst))
                    .filter_map(|operand| operand.as_const()),
            );
        }
        let nodes = module.metadata.all_nodes().filter_map(|md| module.metadata.get(md));
        // Metadata is not a use, but the constants that it holds have theirs.
        let held = nodes.flat_map(|node| node.operands()).filter_map(|operand| operand.as_const());
        pending.extend(held.filter(|constant| constant.as_global().is_none()));
        while let Some(constant) = pending.pop() {
            let count = uses.entry(constant).or_insert(0);
            *count += 1;
            match module.constant(constant) {
                _ if *count > 1 => {}
                Constant::DsoLocalEquivalent(global) | Constant::NoCfi(global) => pending.push(global.into()),
                _ => pending.extend(module.const_operands(constant)),
            }
        }
        Ok(uses)
    }

    /// `, { indices }`.
    fn permutation(&mut self) -> Result<Vec<u32>> {
        self.expect(b',')?;
        let (at, mut order) = (self.offset(), Vec::new());
        self.expect(b'{')?;
        self.list(b'}', |p| p.u32().map(|index| order.push(index)))?;
        let mut sorted = order.clone();
        sorted.sort_unstable();
        if sorted == order || !sorted.into_iter().eq(0..order.len() as u32) {
            return Err(error_at(at, "the indices must be the numbers from 0 up, each once, and not already in order"));
        }
        Ok(order)
    }

    /// The directives at the end of a body, and those outside it for its blocks.
    pub(super) fn use_list_orders(&mut self, function: GlobalId) -> Result<()> {
        let outside = self.names.block_orders.get(&function).map_or(&[][..], Vec::as_slice);
        if outside.is_empty() && !self.at_word("uselistorder") {
            return Ok(());
        }
        let mut uses = HashMap::<Value, usize>::default();
        for inst in self.body.insts() {
            // The blocks of a phi are not uses.
            let operands = self
                .body
                .operands(inst)
                .iter()
                .filter(|value| self.body.opcode(inst) != Opcode::Phi || value.as_block().is_none());
            operands.for_each(|&operand| *uses.entry(operand).or_default() += 1);
        }
        while self.eat_word("uselistorder") {
            let (at, (_, value), order) = (self.offset(), self.typed_value()?, self.permutation()?);
            if value.as_forward().is_some() {
                return Err(error_at(at, "this value is not defined in this function"));
            } else if value.as_const().is_none() {
                self.apply_order(at, value, order, uses.get(&value).copied().unwrap_or(0))?;
            }
        }
        for BlockOrder { offset, block, order } in outside {
            self.apply_order(
                *offset,
                (*block).into(),
                order.clone(),
                uses.get(&Value::from(*block)).copied().unwrap_or(0),
            )?;
        }
        self.body.predecessor_orders.sort_by_key(|&(block, _)| block);
        self.body.predecessor_orders.dedup_by(|later, earlier| {
            let same = later.0 == earlier.0;
            if same {
                earlier.1.iter_mut().for_each(|position| *position = later.1[*position as usize]);
            }
            same
        });
        Ok(())
    }

    fn apply_order(&mut self, at: u32, value: Value, mut order: Vec<u32>, uses: usize) -> Result<()> {
        if value.as_block().is_some() && order.len() == uses + 1 {
            // The oldest use is the block's address.
            let removed = order.pop().unwrap_or(0);
            order.iter_mut().for_each(|position| *position -= u32::from(*position > removed));
        }
        check_count(at, uses, &order)?;
        self.body.predecessor_orders.extend(value.as_block().map(|block| (block, order)));
        Ok(())
    }
}
