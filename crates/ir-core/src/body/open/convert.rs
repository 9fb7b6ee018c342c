//! Opening a body, closing it, and copying instructions from one to another.

use super::{BlockLinks, InstLinks, NONE, OpenBody, Packed, Span};
use crate::{Block, Body, DebugRecord, HashMap, Inst, Md, MdKind, Module, Op, Type, Value, ValueKind};

/// The handles of an open body in layout order, which is the order of their numbers once it is closed.
pub(crate) struct Handles {
    insts: Vec<Inst>,
    blocks: Vec<Block>,
    inst_limit: usize,
    block_limit: usize,
}

impl Handles {
    /// As [`OpenBody::closed_blocks`].
    pub fn closed_blocks(&self) -> Vec<Option<Block>> {
        let mut numbers = vec![None; self.block_limit];
        self.blocks.iter().enumerate().for_each(|(index, block)| numbers[block.index()] = Some(Block::new(index)));
        numbers
    }

    /// Renumbers the instructions and blocks in the arrays of a closed body, which loses their order.
    fn restore(&self, body: &mut Body) {
        fn scatter<T: Copy>(table: &mut Vec<T>, places: impl Iterator<Item = usize>, limit: usize, gap: T) {
            let old = std::mem::replace(table, vec![gap; if table.is_empty() { 0 } else { limit }]);
            places.zip(old).for_each(|(place, entry)| table[place] = entry);
        }
        for inst in body.insts() {
            for operand in body.operands_mut(inst) {
                *operand = match operand.kind() {
                    ValueKind::Inst(inst) => self.insts[inst.index()].into(),
                    ValueKind::Block(block) => self.blocks[block.index()].into(),
                    ValueKind::Const(_) | ValueKind::Metadata => *operand,
                };
            }
        }
        body.map_local_metadata(|md| match md.kind() {
            MdKind::Local(inst) => Md::from_value(self.insts[inst.index()].into()).unwrap_or(md),
            _ => md,
        });
        body.records.iter_mut().for_each(|record| record.before = self.insts[record.before.index()]);
        let (places, limit) = (|| self.insts.iter().map(|inst| inst.index()), self.inst_limit);
        scatter(&mut body.insts, places(), limit, Packed::new(Type::VOID, Op::Unreachable, &mut Vec::new()));
        scatter(&mut body.inst_names, places(), limit, Span::default());
        scatter(&mut body.positions, places(), limit, 0);
        scatter(&mut body.locations, places(), limit, Md::NULL);
        scatter(
            &mut body.block_names,
            self.blocks.iter().map(|block| block.index()),
            self.block_limit,
            Span::default(),
        );
    }
}

impl From<Body> for OpenBody {
    /// Opens a body. Its instructions and blocks keep their handles.
    fn from(arrays: Body) -> Self {
        Self::reopen(arrays, None)
    }
}

impl OpenBody {
    /// Opens a body, with the handles that it had before it was closed if they are given.
    #[inline]
    pub(crate) fn reopen(mut arrays: Body, handles: Option<&Handles>) -> Self {
        let handle = |inst: Inst| handles.map_or(inst, |handles| handles.insts[inst.index()]);
        let mut open = Self {
            insts: vec![InstLinks::DETACHED; handles.map_or(arrays.inst_count(), |handles| handles.inst_limit)],
            blocks: vec![BlockLinks::ERASED; handles.map_or(arrays.block_count(), |handles| handles.block_limit)],
            last_block: NONE,
            uses: Vec::with_capacity(2 * arrays.inst_count()),
            attachments: Vec::new(),
            records: HashMap::default(),
            replacements: Vec::new(),
            live_count: arrays.insts().len(),
            edits: 0,
            flow_edits: arrays.block_count() as u64,
            arrays: Body::default(),
        };
        arrays.arguments().for_each(|argument| open.insts[argument.index()].block = 0);
        for closed in arrays.blocks() {
            let block = handles.map_or(closed, |handles| handles.blocks[closed.index()]);
            open.place_block(block, open.last_block);
            arrays.block_insts(closed).for_each(|inst| open.attach_to_block(handle(inst), block, NONE));
        }
        let (mut start, insts) = (0, arrays.insts());
        for (inst, attachments) in arrays.attached() {
            open.insts[handle(inst).index()].attachments = Span::new(start, attachments.len());
            start += attachments.len();
        }
        handles.into_iter().for_each(|handles| handles.restore(&mut arrays));
        open.attachments = std::mem::take(&mut arrays.attachments);
        std::mem::take(&mut arrays.records).into_iter().for_each(|record| open.add_record(record));
        (arrays.attached_to, arrays.block_ends, arrays.predecessor_orders) = Default::default();
        open.arrays = arrays;
        // Each use goes to the front of its list, so this leaves the lists in layout order.
        insts.rev().for_each(|inst| open.link_operands(handle(inst)));
        open
    }
}

type Name = smallvec::SmallVec<[u8; 24]>;

/// Hands out names that differ from each other. Each is kept with the last suffix that was tried on it.
struct Names(HashMap<Name, u32>);

impl Names {
    fn claim(&mut self, wanted: &[u8]) -> Name {
        let mut name = Name::from_slice(wanted);
        while self.0.try_insert(name.clone(), 0).is_err() {
            let count = self.0.get_mut(wanted).expect("it was the first to be tried");
            *count += 1;
            name.truncate(wanted.len());
            name.push(b'.');
            name.extend_from_slice(itoa::Buffer::new().format(*count).as_bytes());
        }
        name
    }
}

impl OpenBody {
    /// The handle that each block will have after closing; none for those that were erased.
    pub fn closed_blocks(&self) -> Vec<Option<Block>> {
        self.handles().closed_blocks()
    }

    pub(crate) fn handles(&self) -> Handles {
        let (mut insts, mut blocks) =
            (Vec::with_capacity(self.arguments().len() + self.size()), Vec::with_capacity(self.block_limit()));
        insts.extend(self.arguments());
        for block in self.blocks() {
            blocks.push(block);
            insts.extend(self.block_insts(block));
        }
        Handles { insts, blocks, inst_limit: self.inst_limit(), block_limit: self.block_limit() }
    }

    /// The body as flat arrays. Every block must be complete. A `blockaddress` must be brought up to date by the
    /// caller: see [`Module::move_block_addresses`].
    pub fn close(&self, module: &Module) -> Body {
        self.close_in_order(module, &self.handles())
    }

    pub(crate) fn close_in_order(&self, module: &Module, handles: &Handles) -> Body {
        let (order, blocks, mut closed) = (&handles.insts, handles.closed_blocks(), Body::default());
        let mut numbers = vec![Inst(Value::MAX_INDEX); self.inst_limit()];
        order.iter().enumerate().for_each(|(index, inst)| numbers[inst.index()] = Inst::new(index));
        closed.argument_count = self.arrays.argument_count;
        closed.function_attachments.clone_from(&self.arrays.function_attachments);
        closed.insts.reserve_exact(order.len());
        closed.block_ends.reserve_exact(handles.blocks.len());
        closed.pool.reserve_exact(self.arrays.pool.len().min(4 * order.len()));
        for &inst in order {
            let new = closed.push(self.ty(inst), self.op(inst));
            for (index, &operand) in self.operands(inst).iter().enumerate() {
                let renumbered = match operand.kind() {
                    ValueKind::Inst(inst) => numbers[inst.index()].into(),
                    ValueKind::Block(block) => blocks[block.index()].expect("an erased block is not named").into(),
                    ValueKind::Const(_) => continue,
                    ValueKind::Metadata => {
                        let md = self.metadata_operand(operand).unwrap_or_default();
                        let md = self.close_metadata(module, md, &numbers, &mut closed);
                        closed.add_metadata_operand(md)
                    }
                };
                closed.operands_mut(new)[index] = renumbered;
            }
            self.arrays.position(inst).into_iter().for_each(|offset| closed.set_position(new, offset));
            if !self.location(inst).is_null() {
                closed.set_location(new, self.location(inst));
            }
            self.attachments(inst).iter().for_each(|attachment| closed.attach(new, attachment.kind, attachment.node));
            for record in self.records(inst) {
                let [value, address] =
                    [record.value, record.address].map(|md| self.close_metadata(module, md, &numbers, &mut closed));
                closed.records.push(DebugRecord { before: new, value, address, ..*record });
            }
        }
        if self.arrays.has_names() {
            self.close_names(handles, &mut closed);
        }
        closed
    }

    fn close_names(&self, handles: &Handles, closed: &mut Body) {
        let named = handles.insts.iter().filter(|&&inst| !self.name(inst).is_empty()).count();
        let mut names = Names(HashMap::with_capacity_and_hasher(named + handles.blocks.len(), Default::default()));
        closed.block_names.reserve_exact(handles.blocks.len());
        for (index, &inst) in handles.insts.iter().enumerate().filter(|_| named > 0) {
            if !self.name(inst).is_empty() && self.ty(inst) != Type::VOID {
                closed.set_name(Inst::new(index), &names.claim(self.name(inst)));
            }
        }
        for (index, block) in self.blocks().enumerate().filter(|&(_, block)| !self.block_name(block).is_empty()) {
            closed.set_block_name(Block::new(index), &names.claim(self.block_name(block)));
        }
    }

    /// Adds a copy of `inst` at the end of `block`, with its name, location and attachments.
    pub fn duplicate(&mut self, inst: Inst, block: Block) -> Inst {
        let copy = self.arrays.next_inst();
        let packed = self.arrays.insts[inst.index()].duplicate(&mut self.arrays.pool);
        self.arrays.insts.push(packed);
        self.insts.push(InstLinks { attachments: self.insts[inst.index()].attachments, ..InstLinks::DETACHED });
        self.live_count += 1;
        self.attach_to_block(copy, block, NONE);
        self.link_operands(copy);
        self.copy_name(copy, inst);
        self.set_location(copy, self.location(inst));
        self.arrays.position(inst).into_iter().for_each(|offset| self.arrays.set_position(copy, offset));
        copy
    }

    /// Adds copies of all blocks of `other` after `previous`, with `arguments` in place of its own. Instructions
    /// bring their names, locations and attachments, but not their debug records. The result gives, by index, what
    /// each instruction and each block of `other` has become.
    pub fn import(
        &mut self,
        module: &Module,
        other: &Self,
        arguments: &[Value],
        mut previous: Block,
    ) -> (Vec<Value>, Vec<Block>) {
        let mut values = arguments.to_vec();
        values.resize(other.inst_limit(), crate::Const::NULL.into());
        let (mut blocks, first) = (vec![Block::ENTRY; other.block_limit()], self.inst_limit());
        for block in other.blocks() {
            previous = self.add_block(Some(previous));
            blocks[block.index()] = previous;
            self.set_block_name(previous, other.block_name(block));
            for inst in other.block_insts(block) {
                let copy = self.create(other.ty(inst), other.op(inst));
                values[inst.index()] = copy.into();
                self.attach_to_block(copy, previous, NONE);
                self.set_name(copy, other.name(inst));
                self.set_location(copy, other.location(inst));
                self.set_attachments(copy, other.attachments(inst));
                other.arrays.position(inst).into_iter().for_each(|offset| self.arrays.set_position(copy, offset));
            }
        }
        for copy in (first..self.inst_limit()).map(Inst::new) {
            for index in 0..self.operands(copy).len() {
                let operand = self.operands(copy)[index];
                self.arrays.operands_mut(copy)[index] = match operand.kind() {
                    ValueKind::Inst(inst) => values[inst.index()],
                    ValueKind::Block(block) => blocks[block.index()].into(),
                    ValueKind::Const(_) => operand,
                    ValueKind::Metadata => {
                        let md = other.metadata_operand(operand).unwrap_or_default();
                        let md = self.import_metadata(module, other, md, &values);
                        self.add_metadata_operand(md)
                    }
                };
            }
            self.link_operands(copy);
        }
        (values, blocks)
    }

    /// A local or an argument list of `other` as one of this body, given the values from [`Self::import`].
    pub fn import_metadata(&mut self, module: &Module, other: &Self, md: Md, values: &[Value]) -> Md {
        let map = |md| other.map_local(module, md, |inst| Some(values[inst.index()]));
        match md.kind() {
            MdKind::ArgList(list) => {
                self.add_arg_list(&other.arg_list(list).iter().copied().map(map).collect::<Vec<_>>())
            }
            _ => map(md),
        }
    }
}
