//! Finds the parts of frame slots that can be values instead, and gives blocks the parameters that this needs.
//!
//! A slot qualifies if it is only loaded and stored, at fixed offsets, and its accesses either coincide or do not
//! overlap. Each such offset is a variable. [`super::simplify`] then removes the accesses.

use ir_analysis::Flow;
use smallvec::SmallVec;

use super::{Graph, block_of, label_of};
use crate::lir::{Address, Def, Inst, Label, Span, Ty, Val};

/// A slot with more variables than this stays in memory.
const MAX_VARIABLES_IN_SLOT: usize = 24;
/// So do the variables that are left after this much work, which keeps huge functions linear.
const STEPS_PER_INSTRUCTION: usize = 32;
const UNSEEN: u32 = u32::MAX;
const ESCAPED: u32 = u32::MAX - 1;

struct Variable {
    offset: i32,
    ty: Ty,
    /// Another variable of the same slot.
    next: u32,
    is_promoted: bool,
    /// The blocks that store it, and those that load it before any store of their own.
    writers: SmallVec<[Label; 4]>,
    readers: SmallVec<[Label; 4]>,
}

/// The variables of one function.
#[derive(Default)]
pub(super) struct Variables {
    /// For each slot, its first variable.
    first: Vec<u32>,
    all: Vec<Variable>,
    /// The variable that each added parameter stands for, by label and in the order of the parameters.
    joins: Vec<(Label, u32)>,
}

impl Variables {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    fn of_slot(&self, slot: Val) -> impl Iterator<Item = usize> {
        let exists = |index: u32| (index < ESCAPED).then_some(index as usize);
        let first = self.first.get(slot.index()).copied().and_then(exists);
        std::iter::successors(first, move |&index| exists(self.all[index].next))
    }

    /// The promoted variable that an access at `address` is of.
    #[inline]
    pub fn at(&self, address: Address) -> Option<usize> {
        self.of_slot(address.base).find(|&index| self.all[index].offset == address.disp && self.all[index].is_promoted)
    }

    /// The variables that the last parameters of `label` stand for.
    pub fn joined_at(&self, label: Label) -> impl ExactSizeIterator<Item = usize> {
        let rest = &self.joins[self.joins.partition_point(|(other, _)| other.0 < label.0)..];
        rest[..rest.partition_point(|&(other, _)| other == label)].iter().map(|&(_, variable)| variable as usize)
    }

    #[inline]
    fn escape(&mut self, val: Val) {
        self.first.get_mut(val.index()).into_iter().for_each(|first| *first = ESCAPED);
    }

    fn access(&mut self, slot: Val, offset: i32, ty: Ty, block: Label, is_store: bool) {
        let end = |offset: i32, ty: Ty| i64::from(offset) + i64::from(ty.bytes());
        let overlaps = |other: &Variable| {
            i64::from(offset) < end(other.offset, other.ty) && i64::from(other.offset) < end(offset, ty)
        };
        let found = self.of_slot(slot).find(|&index| overlaps(&self.all[index]));
        let index = match found {
            Some(index) if (self.all[index].offset, self.all[index].ty) == (offset, ty) => index,
            None if self.first[slot.index()] != ESCAPED && self.of_slot(slot).count() < MAX_VARIABLES_IN_SLOT => {
                let next = std::mem::replace(&mut self.first[slot.index()], self.all.len() as u32);
                self.all.push(Variable {
                    offset,
                    ty,
                    next,
                    is_promoted: false,
                    writers: SmallVec::new(),
                    readers: SmallVec::new(),
                });
                self.all.len() - 1
            }
            _ => return self.escape(slot),
        };
        let Variable { writers, readers, .. } = &mut self.all[index];
        if writers.last() != Some(&block) && (is_store || readers.last() != Some(&block)) {
            if is_store { writers } else { readers }.push(block);
        }
    }
}

/// What is known of a block for the variable whose number each field holds.
#[derive(Clone, Copy)]
struct Marks {
    writes: u32,
    is_live: u32,
    is_frontier: u32,
}

impl Graph {
    /// It also counts the uses of values, for a first idea.
    pub(super) fn promote_slots(&mut self, flow: &Flow) -> Variables {
        let mut variables = self.find_variables();
        let mut marks = vec![Marks { writes: UNSEEN, is_live: UNSEEN, is_frontier: UNSEEN }; self.nodes.len()];
        let mut budget = STEPS_PER_INSTRUCTION * self.function.insts.len();
        let slots = (0..self.function.values.len() as u32).map(Val);
        for index in slots.flat_map(|slot| variables.of_slot(slot)).collect::<Vec<_>>() {
            let Some(joins) = self.joins_of(&variables.all[index], index as u32, flow, &mut marks, &mut budget) else {
                continue;
            };
            if !joins.iter().any(|&label| self.node(label).has_shared_entry) {
                variables.all[index].is_promoted = true;
                variables.joins.extend(joins.into_iter().map(|label| (label, index as u32)));
            }
        }
        variables.joins.sort_unstable_by_key(|&(label, index)| (label.0, index));
        for joins in variables.joins.chunk_by(|a, b| a.0 == b.0) {
            let (label, start) = (joins[0].0, self.all_params.len());
            self.all_params.extend_from_within(self.node(label).params.range());
            let add = |&(_, index): &(Label, u32)| {
                self.function.add_value(Def::Param(variables.all[index as usize].ty, label))
            };
            self.all_params.extend(joins.iter().map(add));
            self.nodes[label.0 as usize].params = Span::since(start, &self.all_params);
        }
        variables
    }

    fn find_variables(&mut self) -> Variables {
        let function = &self.function;
        // After a second return, a variable has the value that was stored last, wherever that happened.
        let first =
            |def: &Def| if matches!(def, Def::Slot(_)) && !function.frame.returns_twice { UNSEEN } else { ESCAPED };
        let mut variables = Variables { first: function.values.iter().map(first).collect(), ..Variables::default() };
        function.variables.iter().for_each(|(_, place)| variables.escape(place.address.base));
        self.uses.clear();
        self.uses.resize(function.values.len(), 0);
        for &label in &self.layout {
            for inst in &function.insts[self.nodes[label.0 as usize].code.range()] {
                let (address, ty, stored) = match *inst {
                    Inst::Load { ty, volatile: false, address, .. } => (address, ty, None),
                    Inst::Store { ty, volatile: false, a, address } => (address, ty, Some(a)),
                    _ => (Address::at(Val::NONE, 0), Ty::I8, None),
                };
                // A load clears the other lanes of a vector register, which the stored value might not have done.
                let keeps_lanes =
                    ty.is_int() || stored.and_then(|val| function.type_of(val)).is_none_or(|own| own == ty);
                let is_candidate = variables.first.get(address.base.index()).is_some_and(|&first| first != ESCAPED);
                if is_candidate && keeps_lanes && address == Address::at(address.base, address.disp) {
                    variables.access(address.base, address.disp, ty, label, stored.is_some());
                    // It may be loaded any number of times.
                    stored.and_then(|val| self.uses.get_mut(val.index())).into_iter().for_each(|uses| *uses += 2);
                    stored.into_iter().for_each(|val| variables.escape(val));
                } else {
                    function.each_operand(inst, |val| {
                        variables.escape(val);
                        self.uses.get_mut(val.index()).into_iter().for_each(|uses| *uses += 1);
                    });
                }
            }
        }
        variables
    }

    /// The blocks where different values of a variable meet and are still needed; none once `budget` is spent.
    fn joins_of(
        &self,
        variable: &Variable,
        index: u32,
        flow: &Flow,
        marks: &mut [Marks],
        budget: &mut usize,
    ) -> Option<Vec<Label>> {
        if variable.readers.is_empty() || variable.writers.iter().all(|&label| label == Label(0)) {
            return Some(Vec::new());
        }
        variable.writers.iter().for_each(|label| marks[label.0 as usize].writes = index);
        let mut pending = variable.readers.to_vec();
        while let Some(label) = pending.pop() {
            *budget = budget.checked_sub(1)?;
            if std::mem::replace(&mut marks[label.0 as usize].is_live, index) != index {
                pending.extend(self.before(label).iter().filter(|from| marks[from.0 as usize].writes != index));
            }
        }
        let mut joins = Vec::new();
        flow.place_phis(self, &mut variable.writers.iter().copied().map(block_of).collect(), |join| {
            let marks = &mut marks[join.index()];
            let is_new = marks.is_live == index && std::mem::replace(&mut marks.is_frontier, index) != index;
            joins.extend(is_new.then_some(label_of(join)));
            is_new && marks.writes != index
        });
        Some(joins)
    }
}
