//! A function's block.
//!
//! Instructions are decoded straight into the body. An operand that comes later than its user is a placeholder
//! until the block ends.

mod annotations;
mod calls;
mod control;
mod memory;
mod operators;

use super::error::{Result, damaged, require, unknown};
use super::file::Stream;
use super::metadata::LocalMetadata;
use super::operands::{Operands, missing};
use super::types::TypeId;
use super::{Slot, Tables, constants};
use crate::codes::{block, function as code};
use bitstream::{Entry, Record};
use ir_core::{Block, Body, Bundle, Case, Const, GlobalId, Incoming, Inst, Md, Module, Op, Type, Value};
use std::cell::RefCell;

/// Memory that a thread reuses from one function to the next.
#[derive(Default)]
struct Buffers {
    record: Vec<u64>,
    /// The values that continue the module's: arguments, constants and results.
    values: Vec<Slot>,
    metadata: LocalMetadata,
    constants: constants::Buffers,
    /// For each placeholder: its user, its index in `values`, and the type that was promised.
    forwards: Vec<(Inst, u32, Type)>,
    /// Instructions that have no record of their own, but stand in for part of an old one.
    inserted: Vec<Inst>,
    /// The operands of the instruction in hand.
    list: Vec<Value>,
    /// The types of a call's arguments as the file has them, if it has typed pointers.
    argument_types: Vec<TypeId>,
    blocks: Vec<Block>,
    cases: Vec<Case>,
    incoming: Vec<Incoming>,
    /// The bundles of the next call.
    bundles: Vec<Bundle>,
    bundle_operands: Vec<Value>,
    name: Vec<u8>,
}

struct Decoder<'a> {
    module: &'a Module,
    tables: &'a Tables,
    function: GlobalId,
    body: &'a mut Body,
    buffers: &'a mut Buffers,
    block_count: u64,
    last_location: Md,
    /// The personality that landing pads named before LLVM 3.7.
    personality: Option<Const>,
}

/// How many basic blocks the function in `block` says that it has.
pub fn block_count(stream: &Stream, block: bitstream::Block) -> Result<u64> {
    let mut record = Record::default();
    let has_count = stream.open(block).next(&mut record)? == Entry::Record(code::BLOCK_COUNT);
    require(has_count, "a function does not start by counting its blocks")?;
    Operands(&record.operands).next()
}

/// Decodes the body of `function`. Returns the personality that its landing pads name, if they are that old.
pub fn read(
    stream: &Stream,
    tables: &Tables,
    module: &Module,
    function: GlobalId,
    body: &mut Body,
) -> Result<Option<Const>> {
    thread_local!(static BUFFERS: RefCell<Buffers> = RefCell::default());
    let definition = tables.definition(function).ok_or_else(|| damaged("the function has no body"))?;
    let mut decode = |buffers: &mut Buffers| {
        let params = module.types.signature(module[function].value_type).params;
        body.reset(params);
        buffers.values.clear();
        buffers.metadata.clear();
        buffers.forwards.clear();
        buffers.inserted.clear();
        buffers.bundles.clear();
        buffers.bundle_operands.clear();
        buffers.values.extend(params.iter().enumerate().map(|(index, &ty)| Slot {
            value: Inst::new(index).into(),
            ty,
            recorded: tables.types.part(definition.signature, index + 1),
        }));
        let mut record = Record { operands: std::mem::take(&mut buffers.record), blob: &[] };
        let mut decoder = Decoder {
            module,
            tables,
            function,
            body,
            buffers,
            block_count: 0,
            last_location: Md::NULL,
            personality: None,
        };
        decoder.entries(stream, definition.block, &mut record)?;
        decoder.finish()?;
        let personality = decoder.personality;
        buffers.record = record.operands;
        tables.old_debug_info.apply_to_body(module, function, body, buffers.metadata.is_dereferencing());
        Ok(personality)
    };
    // A JIT reads bodies for exit handlers too, after the thread's own variables are gone.
    BUFFERS.try_with(|buffers| decode(&mut buffers.borrow_mut())).unwrap_or_else(|_| decode(&mut Buffers::default()))
}

impl Decoder<'_> {
    fn entries<'s>(&mut self, stream: &'s Stream, block: bitstream::Block, record: &mut Record<'s>) -> Result<()> {
        let mut reader = stream.open(block);
        loop {
            match reader.next(record)? {
                Entry::Record(code) => self.record(code, Operands(&record.operands))?,
                Entry::Block(found) => self.nested_block(stream, found, record)?,
                Entry::End => return Ok(()),
            }
        }
    }

    #[inline(never)]
    fn nested_block<'s>(&mut self, stream: &'s Stream, found: bitstream::Block, record: &mut Record<'s>) -> Result<()> {
        let Buffers { values, metadata, constants, .. } = self.buffers;
        match found.id {
            block::CONSTANTS => constants::read(stream, found, record, self.module, self.tables, values, constants),
            block::METADATA => metadata.read(stream.open(found), record, self.module, self.tables, values, self.body),
            block::NAMES => stream.records_in(found, record, |code, operands| self.name(code, operands)),
            block::ATTACHMENTS => stream.records_in(found, record, |_, operands| self.attachments(operands)),
            block::USE_LISTS => self.use_lists(stream.open(found), record),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn record(&mut self, code: u32, mut operands: Operands) -> Result<()> {
        let operands = &mut operands;
        if !self.buffers.bundles.is_empty() {
            let takes_bundles = matches!(code, code::BUNDLE | code::CALL | code::INVOKE | code::CALL_BR);
            require(takes_bundles, "an operand bundle has no call")?;
        }
        match code {
            code::BLOCK_COUNT => {
                let count = operands.next()?;
                let is_first = std::mem::replace(&mut self.block_count, count) == 0;
                require(
                    is_first && (1..=Value::MAX_INDEX.into()).contains(&count),
                    "a function's count of blocks is wrong",
                )
            }
            code::BINARY => self.binary(operands),
            code::UNARY => self.negation(operands),
            code::CAST => self.cast(operands),
            code::COMPARE | code::OLD_COMPARE => self.compare(operands),
            code::SELECT | code::OLD_SELECT => self.select(code, operands),
            code::FREEZE => self.freeze(operands),
            code::EXTRACT_VALUE | code::INSERT_VALUE => self.aggregate(code, operands),
            code::EXTRACT_ELEMENT | code::INSERT_ELEMENT | code::SHUFFLE => self.vector(code, operands),
            code::ALLOCA => self.alloca(operands),
            code::LOAD | code::ATOMIC_LOAD => self.load(code, operands),
            code::STORE | code::ATOMIC_STORE | code::OLD_STORE | code::OLD_ATOMIC_STORE => self.store(code, operands),
            code::GEP | code::OLD_GEP | code::OLD_INBOUNDS_GEP => self.gep(code, operands),
            code::CMPXCHG | code::OLD_CMPXCHG => self.cmpxchg(code, operands),
            code::ATOMIC_RMW | code::OLD_ATOMIC_RMW => self.atomic_rmw(code, operands),
            code::FENCE => self.fence(operands),
            code::VA_ARG => self.va_arg(operands),
            code::CALL => self.call(operands),
            code::INVOKE => self.invoke(operands),
            code::CALL_BR => self.call_br(operands),
            code::BUNDLE => self.bundle(operands),
            code::RET => self.ret(operands),
            code::BR => self.branch(operands),
            code::SWITCH => self.switch(operands),
            code::INDIRECT_BR => self.indirect_branch(operands),
            code::UNREACHABLE => self.emit_void(Op::Unreachable),
            code::PHI => self.phi(operands),
            code::LANDING_PAD | code::OLD_LANDING_PAD => self.landing_pad(code, operands),
            code::RESUME | code::CLEANUP_RET..=code::CATCH_SWITCH => self.exception(code, operands),
            code::LOCATION => self.location(operands),
            code::SAME_LOCATION => self.same_location(),
            code::DEBUG_VALUE..=code::DEBUG_DECLARE_VALUE => self.debug_record(code, operands),
            code::BLOCK_ADDRESS_USERS => Ok(()),
            _ => Err(unknown("instruction record", code)),
        }
    }

    /// Checks that the body is whole, and replaces its placeholders.
    fn finish(&mut self) -> Result<()> {
        let is_whole = self.body.block_count() as u64 == self.block_count && !self.body.has_open_block();
        require(is_whole && self.block_count > 0, "a function does not have the blocks that it counts")?;
        require(self.buffers.bundles.is_empty(), "an operand bundle has no call")?;
        let (values, first) = (&self.buffers.values, self.tables.values.len() as u64);
        for run in self.buffers.forwards.chunk_by(|a, b| a.0 == b.0) {
            for &(_, index, ty) in run {
                let slot = values.get(index as usize).ok_or_else(|| missing("value", first + u64::from(index)))?;
                require(slot.ty == ty, "a value is not of the type that an earlier use promised")?;
            }
            for operand in self.body.operands_mut(run[0].0) {
                *operand = operand.as_forward().map_or(*operand, |index| values[index as usize].value);
            }
        }
        self.buffers.metadata.commit_locations(self.module, self.body);
        let mut is_resolved = true;
        if self.buffers.metadata.has_forward_values {
            self.body.map_local_metadata(|md| {
                let Some(index) = md.as_forward() else { return md };
                let found = values.get(index as usize).and_then(|slot| Md::from_value(slot.value));
                is_resolved &= found.is_some();
                found.unwrap_or_default()
            });
        }
        require(is_resolved, "metadata refers to a value that does not exist")
    }

    /// Appends an instruction that has a result, unless `ty` is `void`.
    #[inline(always)]
    fn emit(&mut self, ty: Type, recorded: TypeId, op: Op) -> Result<()> {
        let inst = self.body.push(ty, op);
        self.buffers.define(inst, ty, recorded);
        Ok(())
    }

    #[inline(always)]
    fn emit_void(&mut self, op: Op) -> Result<()> {
        self.body.push(Type::VOID, op);
        Ok(())
    }

    /// The id that an operand stands for. Ids wrap around at 32 bits.
    #[inline(always)]
    fn id(&self, operand: u64) -> u32 {
        let next = (self.tables.values.len() + self.buffers.values.len()) as u32;
        if self.tables.relative_ids { next.wrapping_sub(operand as u32) } else { operand as u32 }
    }

    #[inline(always)]
    fn find(&self, id: u32) -> Option<Slot> {
        let (id, shared) = (id as usize, &self.tables.values[..]);
        let (list, index) =
            if id < shared.len() { (shared, id) } else { (&self.buffers.values[..], id - shared.len()) };
        list.get(index).copied()
    }

    /// A placeholder for a value that has not been defined yet, or else metadata, which has ids of its own.
    #[inline(never)]
    fn forward(&mut self, id: u32, ty: Type) -> Result<Value> {
        if ty == Type::METADATA {
            let md = self.buffers.metadata.get(self.tables, id.into())?;
            return Ok(self.body.add_metadata_operand(md));
        }
        require(self.find(id).is_none(), "an operand is not of the type that its instruction needs")?;
        let index = id - self.tables.values.len() as u32;
        require(index <= Value::MAX_INDEX, "an operand refers to a value that does not exist")?;
        self.buffers.forwards.push((self.body.next_inst(), index, ty));
        Ok(Value::forward(index))
    }

    /// Takes a value, which is followed by its type if it is defined later.
    #[inline(always)]
    fn typed(&mut self, operands: &mut Operands) -> Result<Slot> {
        let id = self.id(operands.next()?);
        if let Some(slot) = self.find(id) {
            return Ok(slot);
        }
        let (ty, recorded) = self.tables.types.with_id(operands.next()?)?;
        Ok(Slot { value: self.forward(id, ty)?, ty, recorded })
    }

    /// The value with this id, whose type is known.
    #[inline(always)]
    fn of_type(&mut self, id: u32, ty: Type) -> Result<Value> {
        match self.find(id) {
            Some(slot) if slot.ty == ty && ty != Type::METADATA => Ok(slot.value),
            _ => self.forward(id, ty),
        }
    }

    /// Takes a value whose type is known.
    #[inline(always)]
    fn value(&mut self, operands: &mut Operands, ty: Type) -> Result<Value> {
        self.of_type(self.id(operands.next()?), ty)
    }

    #[inline(always)]
    fn block(&self, number: u64) -> Result<Block> {
        if number < self.block_count { Ok(Block::new(number as usize)) } else { Err(missing("block", number)) }
    }

    /// Fills `buffers.blocks`.
    fn blocks(&mut self, numbers: &[u64]) -> Result<()> {
        self.buffers.blocks.clear();
        numbers.iter().try_for_each(|&number| self.block(number).map(|block| self.buffers.blocks.push(block)))
    }
}

impl Buffers {
    /// Gives the result of `inst`, if it has one, the next id.
    #[inline(always)]
    fn define(&mut self, inst: Inst, ty: Type, recorded: TypeId) {
        if ty != Type::VOID {
            self.values.push(Slot { value: inst.into(), ty, recorded });
        }
    }
}
