//! Keeps debug info true as variables leave memory and as code is inlined.

use crate::function::Func;
use ir_core::dwarf::DW_OP_LLVM_fragment;
use ir_core::{DebugRecord, HashMap, Inst, Md, MdKind, Module, NodeDraft, NodeKind, RecordKind, Value, di};
use smallvec::SmallVec;

/// The source variables that live in each `alloca`, from its `#dbg_declare` records.
#[derive(Default)]
pub struct Variables(HashMap<Inst, SmallVec<[DebugRecord; 1]>>);

/// The size of a source variable in bits, if its type gives one.
fn variable_bits(module: &Module, variable: Md) -> Option<u64> {
    let mut ty = module.metadata.get_as(variable, NodeKind::LocalVariable)?.get(di::local_variable::TYPE);
    for _ in 0..ir_core::MAX_NESTING {
        let node = module.metadata.get(ty)?;
        let size = match node.kind() {
            NodeKind::BasicType => node.get(di::basic_type::SIZE),
            NodeKind::CompositeType => node.get(di::composite_type::SIZE),
            NodeKind::DerivedType => node.get(di::derived_type::SIZE),
            _ => return None,
        };
        match size.as_const().and_then(|size| module.const_as_u64(size)).filter(|&bits| bits > 0) {
            None if node.kind() == NodeKind::DerivedType => ty = node.get(di::derived_type::BASE_TYPE),
            bits => return bits,
        }
    }
    None
}

fn declared_alloca(f: &Func, record: &DebugRecord) -> Option<Inst> {
    let MdKind::Local(local) = record.value.kind() else { return None };
    f.inst_of(f.latest(local.into()), ir_core::Opcode::Alloca).filter(|_| record.kind == RecordKind::Declare)
}

impl Variables {
    pub fn new(f: &Func) -> Self {
        let mut variables = Self::default();
        if f.has_records() {
            for record in f.insts().flat_map(|inst| f.records(inst)) {
                declared_alloca(f, record)
                    .into_iter()
                    .for_each(|alloca| variables.0.entry(alloca).or_default().push(*record));
            }
        }
        variables
    }

    /// Notes that from `before` on, the variables of `alloca` hold `value`.
    pub fn assign(&self, f: &mut Func, alloca: Inst, value: Value, before: Inst) {
        for record in self.0.get(&alloca).into_iter().flatten() {
            // An expression that computes on the address does not describe the contents.
            let expression = f.module.metadata.get(record.expression);
            if expression.is_some_and(|node| node.operations().all(|op| op.code == DW_OP_LLVM_fragment)) {
                let value = Md::from_value(value).unwrap_or_default();
                f.prepend_record(DebugRecord { before, kind: RecordKind::Value, value, ..*record });
            }
        }
    }

    /// Notes that `piece` now holds `size` bytes from `offset` on of what `alloca` held.
    pub fn split(&mut self, f: &mut Func, alloca: Inst, piece: Inst, offset: u64, size: u64) {
        let module = f.module;
        for record in self.0.get(&alloca).cloned().into_iter().flatten() {
            let Some(node) = module.metadata.get(record.expression) else { continue };
            let Some(whole) = variable_bits(module, record.variable) else { continue };
            let (start, bits) = node.fragment().unwrap_or((0, whole));
            if node.operations().any(|op| op.code != DW_OP_LLVM_fragment) || 8 * (offset + size) > bits {
                continue;
            }
            let fragment = NodeDraft::expression(&[DW_OP_LLVM_fragment.into(), start + 8 * offset, 8 * size]);
            let expression = if 8 * size == bits { record.expression } else { module.metadata.add(&fragment) };
            let value = Md::from_value(piece.into()).unwrap_or_default();
            let record = DebugRecord { before: f.next(piece).unwrap_or(piece), value, expression, ..record };
            f.add_record(record);
            self.0.entry(piece).or_default().push(record);
        }
    }

    /// Removes the `#dbg_declare` of each `alloca` that has gone.
    pub fn finish(self, f: &mut Func) {
        if self.0.keys().all(|&alloca| !f.is_erased(alloca)) {
            return;
        }
        for inst in f.insts().collect::<Vec<_>>() {
            for record in f.take_records(inst) {
                if declared_alloca(f, &record).is_none_or(|alloca| !f.is_erased(alloca)) {
                    f.add_record(DebugRecord { before: inst, ..record });
                }
            }
        }
    }
}

/// A place in `scope` that is on no line of the source; null if the scope is.
pub fn no_line(module: &Module, scope: Md) -> Md {
    if scope.is_null() {
        return Md::NULL;
    }
    let mut draft = NodeDraft::new(NodeKind::Location);
    draft.set(di::location::SCOPE, scope);
    module.metadata.add(&draft)
}

/// Turns the locations of a callee into locations within one call of it.
pub struct InlinedLocations {
    call: Md,
    done: HashMap<Md, Md>,
}

impl InlinedLocations {
    /// `call` is the location of the call, which gets a node of its own to tell it from others on its line.
    pub fn new(module: &Module, call: Md) -> Option<Self> {
        let mut draft = NodeDraft::from(module.metadata.get_as(call, NodeKind::Location)?);
        draft.set_distinct(true);
        Some(Self { call: module.metadata.add(&draft), done: HashMap::default() })
    }

    pub fn map(&mut self, module: &Module, location: Md) -> Md {
        let (mut chain, mut outer) = (Vec::new(), location);
        while let Some(node) =
            module.metadata.get_as(outer, NodeKind::Location).filter(|_| !self.done.contains_key(&outer))
        {
            chain.push((outer, node));
            outer = node.get(di::location::INLINED_AT);
        }
        let mut mapped = self.done.get(&outer).copied().unwrap_or(self.call);
        for (original, node) in chain.into_iter().rev() {
            let mut draft = NodeDraft::from(node);
            draft.set(di::location::INLINED_AT, mapped);
            mapped = module.metadata.add(&draft);
            self.done.insert(original, mapped);
        }
        mapped
    }
}
