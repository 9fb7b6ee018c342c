//! Constant expressions that LLVM has removed, such as `mul` and `icmp`. In a function they become instructions;
//! anywhere else they must be computed now.

use crate::evaluate::evaluate;
use ir_core::{
    Block, Body, BodyEditor, Const, Constant, Diagnostic, Expr, ExprOp, HashMap, HashSet, Inst, Md, Module, NodeDraft,
    Op, Opcode, Type, Value,
};

/// `constant` without removed expressions, or the operator of one that cannot be computed.
fn computed(module: &Module, constant: Const, known: &mut HashMap<Const, Const>) -> Result<Const, ExprOp> {
    if !module.holds_removed_expr(constant) {
        return Ok(constant);
    } else if let Some(&result) = known.get(&constant) {
        return Ok(result);
    }
    let operands = module.const_operands(constant).iter().map(|&operand| computed(module, operand, known));
    let operands = operands.collect::<Result<Vec<_>, _>>()?;
    let result = match module.constant(constant) {
        Constant::Expr(expr) if expr.op.is_removed() => {
            evaluate(module, Expr { operands: &operands, ..expr }).ok_or(expr.op)?
        }
        _ => module.const_with_operands(constant, &operands),
    };
    known.insert(constant, result);
    Ok(result)
}

fn not_computable(op: ExprOp) -> Diagnostic {
    Diagnostic::new(format!(
        "`{}` is no longer a constant expression, and its value here is not known before linking",
        op.keyword()
    ))
    .with_help("compute it with instructions, in a function")
}

/// Metadata may lose a value, so what cannot be computed becomes `poison`.
fn computed_metadata(module: &Module, md: Md) -> Md {
    let Some(constant) = md.as_const() else { return md };
    computed(module, constant, &mut HashMap::default())
        .unwrap_or_else(|_| module.const_poison(module.const_type(constant)))
        .into()
}

pub fn upgrade_globals(module: &mut Module) -> Result<(), Diagnostic> {
    if !module.has_removed_exprs() {
        return Ok(());
    }
    let mut known = HashMap::default();
    for id in module.in_numbering_order().collect::<Vec<_>>() {
        let constants = module[id].constants().map(|constant| computed(module, constant, &mut known));
        let constants = constants.collect::<Result<Vec<_>, _>>().map_err(|op| not_computable(op).in_global(id))?;
        module[id].constants_mut().zip(constants).for_each(|(slot, constant)| *slot = constant);
    }
    for (md, node) in module.metadata.all_nodes().filter_map(|md| Some((md, module.metadata.get(md)?))) {
        if node
            .operands()
            .iter()
            .filter_map(|operand| operand.as_const())
            .any(|constant| module.holds_removed_expr(constant))
        {
            let mut draft = NodeDraft::from(node);
            draft.operands_mut().iter_mut().for_each(|operand| *operand = computed_metadata(module, *operand));
            module.metadata.replace(md, &draft);
        }
    }
    Ok(())
}

/// Gives new instructions names that the body does not have yet, as LLVM does: by appending a counter.
pub struct Namer {
    taken: HashSet<Vec<u8>>,
    counter: u32,
}

impl Namer {
    pub fn new(body: &Body) -> Self {
        let names = (0..body.inst_count())
            .map(|index| body.name(Inst::new(index)))
            .chain(body.blocks().map(|block| body.block_name(block)));
        Self { taken: names.filter(|name| !name.is_empty()).map(<[u8]>::to_vec).collect(), counter: 0 }
    }

    pub fn name(&mut self, body: &mut Body, inst: Inst, stem: &str) {
        let mut name = stem.to_string();
        while !self.taken.insert(name.clone().into()) {
            self.counter += 1;
            name = format!("{stem}{}", self.counter);
        }
        body.set_name(inst, name.as_bytes());
    }
}

struct Expansion<'a> {
    module: &'a Module,
    editor: BodyEditor<'a>,
    namer: Namer,
    /// What has been computed before each instruction.
    done: HashMap<(Inst, Const), Value>,
}

impl Expansion<'_> {
    fn add(&mut self, anchor: Inst, ty: Type, op: Op<'_>, name: &str) -> Value {
        let inst = self.editor.insert_before(anchor, ty, op);
        self.namer.name(self.editor.body, inst, name);
        inst.into()
    }

    /// Computes `constant` before `anchor`.
    fn expand(&mut self, anchor: Inst, constant: Const) -> Result<Value, ExprOp> {
        let module = self.module;
        if !module.holds_removed_expr(constant) {
            return Ok(constant.into());
        } else if let Some(&value) = self.done.get(&(anchor, constant)) {
            return Ok(value);
        }
        let values = module.const_operands(constant).iter().map(|&operand| self.expand(anchor, operand));
        let values: Vec<Value> = values.collect::<Result<_, _>>()?;
        let value = match module.constant(constant) {
            Constant::Expr(expr) => self.add(anchor, expr.ty, instruction(expr, &values), "constexpr"),
            Constant::Aggregate { ty, .. } => {
                (0..).zip(values).fold(module.const_poison(ty).into(), |so_far, (index, element)| {
                    let op = match module.types.vector_shape(ty) {
                        Some(_) => Op::InsertElement {
                            vector: so_far,
                            element,
                            index: module.const_int(Type::I32, index.into()).into(),
                        },
                        None => Op::InsertValue { aggregate: so_far, element, indices: &[index] },
                    };
                    self.add(anchor, ty, op, "constexpr.ins")
                })
            }
            _ => computed(module, constant, &mut HashMap::default())?.into(),
        };
        self.done.insert((anchor, constant), value);
        Ok(value)
    }
}

/// The instruction that does what `expr` does, on `values`.
pub fn instruction<'a>(expr: Expr<'_>, values: &'a [Value]) -> Op<'a> {
    let flags = expr.flags;
    match expr.op {
        ExprOp::Cast(op) => Op::Cast { op, flags, value: values[0] },
        ExprOp::Binary(op) => Op::Binary { op, flags, lhs: values[0], rhs: values[1] },
        ExprOp::Gep { source, .. } => Op::Gep { flags, source, base: values[0], indices: &values[1..] },
        ExprOp::ExtractElement => Op::ExtractElement { vector: values[0], index: values[1] },
        ExprOp::InsertElement => Op::InsertElement { vector: values[0], element: values[1], index: values[2] },
        ExprOp::ShuffleVector => {
            Op::ShuffleVector { lhs: values[0], rhs: values[1], mask: values[2].as_const().unwrap_or(Const::NULL) }
        }
        ExprOp::ICmp(predicate) => Op::ICmp { predicate, flags, lhs: values[0], rhs: values[1] },
        ExprOp::FCmp(predicate) => Op::FCmp { predicate, flags, lhs: values[0], rhs: values[1] },
        ExprOp::Select => Op::Select { flags, condition: values[0], if_true: values[1], if_false: values[2] },
        ExprOp::FNeg => Op::FNeg { flags, value: values[0] },
    }
}

/// Whether computing `constant` can divide by zero.
fn may_trap(module: &Module, constant: Const) -> bool {
    use ir_core::BinaryOp::{SDiv, SRem, UDiv, URem};
    let mut pending = vec![constant];
    let mut seen = HashSet::default();
    while let Some(constant) = pending.pop() {
        if let Constant::Expr(Expr { op: ExprOp::Binary(UDiv | SDiv | URem | SRem), operands: &[_, divisor], .. }) =
            module.constant(constant)
            && module.const_as_i64(divisor).is_none_or(|divisor| divisor == 0 || divisor == -1)
        {
            return true;
        }
        pending.extend(module.const_operands(constant).iter().filter(|&&operand| seen.insert(operand)));
    }
    false
}

pub fn upgrade_body(module: &Module, body: &mut Body) -> Result<(), Diagnostic> {
    if !module.has_removed_exprs() {
        return Ok(());
    }
    body.map_local_metadata(|md| computed_metadata(module, md));
    let is_removed = |value: &Value| value.as_const().is_some_and(|constant| module.holds_removed_expr(constant));
    let users: Vec<Inst> = body.insts().filter(|&inst| body.operands(inst).iter().any(is_removed)).collect();
    if users.is_empty() {
        return Ok(());
    }
    let mut expansion =
        Expansion { module, namer: Namer::new(body), editor: BodyEditor::new(body), done: HashMap::default() };
    // What a phi needs only on one edge, and is not safe to compute on the others.
    let mut on_edges: Vec<(Block, Block)> = Vec::new();
    for &inst in &users {
        if let Op::Phi { incoming, .. } = expansion.editor.body.op(inst) {
            let body = &*expansion.editor.body;
            let traps = |entry: &&ir_core::Incoming| {
                is_removed(&entry.value) && entry.value.as_const().is_some_and(|value| may_trap(module, value))
            };
            let branches = |entry: &&ir_core::Incoming| {
                matches!(body.opcode(body.terminator(entry.block)), Opcode::CondBr | Opcode::Switch)
            };
            on_edges
                .extend(incoming.iter().filter(traps).filter(branches).map(|entry| (entry.block, body.block_of(inst))));
        }
    }
    on_edges.sort_unstable();
    on_edges.dedup();
    if !on_edges.is_empty() {
        let body = expansion.editor.body;
        on_edges.into_iter().for_each(|(from, to)| body.split_edge(from, to));
        return upgrade_body(module, body);
    }
    for inst in users {
        let operands = expansion.editor.body.operands(inst).to_vec();
        for (index, constant) in operands
            .iter()
            .enumerate()
            .filter_map(|(index, value)| Some((index, value.as_const().filter(|_| is_removed(value))?)))
        {
            let body = &*expansion.editor.body;
            let value = match body.opcode(inst) {
                Opcode::Phi => {
                    expansion.expand(body.terminator(operands[index + 1].as_block().unwrap_or(Block::ENTRY)), constant)
                }
                opcode if opcode.is_pad() || (opcode == Opcode::Switch && index > 0) => {
                    computed(module, constant, &mut HashMap::default()).map(Value::from)
                }
                _ => expansion.expand(inst, constant),
            };
            expansion.editor.body.operands_mut(inst)[index] = value.map_err(|op| not_computable(op).at_inst(inst))?;
        }
    }
    expansion.editor.finish();
    Ok(())
}
