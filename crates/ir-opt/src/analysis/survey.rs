//! How the module uses each of its globals.

use super::effects::{READ, Touch, WRITE};
use crate::function::is_simple;
use ir_core::{Block, Body, Constant, Expr, ExprOp, GlobalId, HashSet, Module, Op, Opcode, Type, Value};

/// How many `getelementptr`s an address may pass through and still be followed.
const MAX_STEPS: usize = 8;

/// The uses of one global.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    /// How many times it is called as the function that it is.
    pub calls: u32,
    pub last_caller: Option<GlobalId>,
    /// What plain loads and stores do to it.
    pub touch: Touch,
    /// Whether it is used in any other way.
    pub escapes: bool,
    /// The blocks of a function whose address is taken, sorted.
    pub pinned: Vec<Block>,
}

/// The uses of every global.
pub struct Survey(Vec<Uses>);

impl std::ops::Index<GlobalId> for Survey {
    type Output = Uses;

    fn index(&self, id: GlobalId) -> &Uses {
        &self.0[id.index()]
    }
}

/// The global that `pointer` is an offset from, and through how many steps.
pub fn accessed_global(module: &Module, body: &Body, mut pointer: Value) -> Option<(GlobalId, usize)> {
    for steps in 0..=MAX_STEPS {
        pointer = match pointer.as_inst() {
            Some(inst) if body.opcode(inst) == Opcode::Gep => body.operands(inst)[0],
            Some(_) => return None,
            None => match module.constant(pointer.as_const().filter(|constant| constant.as_immediate().is_none())?) {
                Constant::Global(id) => return Some((id, steps)),
                Constant::Expr(Expr { op: ExprOp::Gep { .. }, operands: [base, indices @ ..], .. })
                    if indices.iter().all(|&index| module.const_operands(index).is_empty()) =>
                {
                    (*base).into()
                }
                _ => return None,
            },
        };
    }
    None
}

impl Survey {
    pub fn new(module: &Module) -> Self {
        let (mut uses, mut seen) = (vec![Uses::default(); module.global_limit()], HashSet::default());
        let mut escape = |uses: &mut [Uses], constant| {
            ir_analysis::visit_globals(module, constant, &mut seen, &mut |id, block| {
                uses[id.index()].escapes = true;
                uses[id.index()].pinned.extend(block);
            });
        };
        for id in module.in_numbering_order() {
            module[id].constants().for_each(|constant| escape(&mut uses, constant));
            let Some(body) = module[id].body() else { continue };
            for inst in body.insts() {
                for (index, &operand) in body.operands(inst).iter().enumerate() {
                    let Some((global, steps)) = accessed_global(module, body, operand) else {
                        operand
                            .as_const()
                            .filter(|own| own.interned_index().is_some())
                            .into_iter()
                            .for_each(|own| escape(&mut uses, own));
                        continue;
                    };
                    let own = &mut uses[global.index()];
                    match body.op(inst) {
                        Op::Load { access, .. } if is_simple(access) => own.touch |= READ,
                        Op::Store { access, .. } if is_simple(access) && index == 1 => own.touch |= WRITE,
                        Op::Gep { .. } if steps < MAX_STEPS && body.ty(inst) == Type::PTR => {}
                        Op::Call(call) | Op::Invoke { call, .. }
                            if (index, steps) == (0, 0) && call.signature == module[global].value_type =>
                        {
                            (own.calls, own.last_caller) = (own.calls + 1, Some(id));
                        }
                        _ => own.escapes = true,
                    }
                }
            }
        }
        for own in &mut uses {
            own.pinned.sort_unstable();
            own.pinned.dedup();
        }
        Self(uses)
    }

    /// Whether `id` is a variable that only the module's own loads and stores of it can reach.
    pub fn is_unshared(&self, module: &Module, id: GlobalId) -> bool {
        let global = &module[id];
        // Assembly, and the linker through a section, can find a variable without its address.
        let is_hidden = global.linkage.is_local() && global.section.is_empty() && module.inline_asm.is_empty();
        is_hidden && !self[id].escapes && global.as_variable().is_some_and(|variable| !variable.externally_initialized)
    }
}
