//! Opening a body, closing it, and copying instructions from one to another.

use super::{InstLinks, NONE, OpenBody, Span};
use crate::{Block, Body, DebugRecord, HashMap, Inst, Module, Value, ValueKind};

impl From<Body> for OpenBody {
    /// Opens a body. Its instructions and blocks keep their handles.
    fn from(mut arrays: Body) -> Self {
        let mut open = Self {
            insts: vec![InstLinks::DETACHED; arrays.inst_count()],
            blocks: Vec::with_capacity(arrays.block_count()),
            last_block: NONE,
            uses: Vec::with_capacity(2 * arrays.inst_count()),
            attachments: Vec::new(),
            records: HashMap::default(),
            replacements: Vec::new(),
            live_count: arrays.insts().len(),
            edits: 0,
            flow_edits: 0,
            arrays: Body::default(),
        };
        arrays.arguments().for_each(|argument| open.insts[argument.index()].block = 0);
        for block in arrays.blocks() {
            open.add_block(None);
            arrays.block_insts(block).for_each(|inst| open.attach_to_block(inst, block, NONE));
        }
        let mut start = 0;
        for (inst, attachments) in arrays.attached() {
            open.insts[inst.index()].attachments = Span::new(start, attachments.len());
            start += attachments.len();
        }
        open.attachments = std::mem::take(&mut arrays.attachments);
        std::mem::take(&mut arrays.records).into_iter().for_each(|record| open.add_record(record));
        (arrays.attached_to, arrays.block_ends, arrays.predecessor_orders) = Default::default();
        open.arrays = arrays;
        // Each use goes to the front of its list, so this leaves the lists in layout order.
        open.arrays.insts().rev().for_each(|inst| open.link_operands(inst));
        open
    }
}

type Name = smallvec::SmallVec<[u8; 24]>;

/// Hands out names that differ from each other. Each is kept with the last suffix that was tried on it.
#[derive(Default)]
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
        let mut numbers = vec![None; self.block_limit()];
        self.blocks().enumerate().for_each(|(index, block)| numbers[block.index()] = Some(Block::new(index)));
        numbers
    }

    /// The body as flat arrays. Every block must be complete. A `blockaddress` must be brought up to date by the
    /// caller: see [`Module::move_block_addresses`].
    pub fn close(&self, module: &Module) -> Body {
        let (blocks, mut closed) = (self.closed_blocks(), Body::default());
        let order: Vec<Inst> = self.arguments().chain(self.insts()).collect();
        let mut numbers = vec![Inst(Value::MAX_INDEX); self.inst_limit()];
        order.iter().enumerate().for_each(|(index, inst)| numbers[inst.index()] = Inst::new(index));
        closed.argument_count = self.arrays.argument_count;
        closed.function_attachments.clone_from(&self.arrays.function_attachments);
        closed.insts.reserve_exact(order.len());
        for &inst in &order {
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
            self.close_names(&order, &mut closed);
        }
        closed
    }

    fn close_names(&self, order: &[Inst], closed: &mut Body) {
        let mut names = Names::default();
        for (index, &inst) in order.iter().enumerate() {
            if !self.name(inst).is_empty() && self.ty(inst) != crate::Type::VOID {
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
    pub fn import_metadata(&mut self, module: &Module, other: &Self, md: crate::Md, values: &[Value]) -> crate::Md {
        let map = |md| other.map_local(module, md, |inst| Some(values[inst.index()]));
        match md.kind() {
            crate::MdKind::ArgList(list) => {
                self.add_arg_list(&other.arg_list(list).iter().copied().map(map).collect::<Vec<_>>())
            }
            _ => map(md),
        }
    }
}
