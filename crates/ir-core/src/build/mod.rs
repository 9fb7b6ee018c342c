//! Builds and edits modules, checking each step: what LLVM's `IRBuilder` does.
//!
//! A [`Builder`] owns the module and has an insertion point. Everything that it hands out is a small `Copy` value,
//! so no lifetime reaches the caller's code. A mistake, such as adding an `i32` to a `double` or using a value in
//! another function than its own, is an error from the call that makes it, and changes nothing.
//!
//! ```
//! use ir_core::build::Builder;
//! use ir_core::{BinaryOp, Type};
//!
//! let mut builder = Builder::new("example");
//! let square = builder.add_function("square", Type::I32, &[Type::I32], false)?;
//! let entry = builder.add_block(square, "entry")?;
//! builder.position_at_end(entry)?;
//! let number = builder.parameters(square)[0];
//! let product = builder.binary(BinaryOp::Mul, number, number)?;
//! assert!(builder.ret(builder.float(Type::DOUBLE, 1.0)?).is_err());
//! builder.ret(product)?;
//! let module = builder.finish()?;
//! assert_eq!(module.definitions(), [square]);
//! # Ok::<(), ir_core::Diagnostic>(())
//! ```
//!
//! That a value is defined on every path to its use is a property of the finished function: `ir_verify::verify`
//! checks it.

/// Fails with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(crate::Diagnostic::new(format!($($message)+)));
        }
    };
}

mod bodies;
mod c_abi;
mod calls;
mod constants;
mod control;
mod debug_info;
mod editing;
mod globals;
mod memory;
mod operators;

pub use c_abi::{CSignature, CType};

use crate::{
    Block, Const, DataLayout, Diagnostic, GlobalId, HashMap, Inst, Md, Module, Op, Opcode, OpenBody, Type, Value,
};
use bodies::Bodies;

/// The result of a step that can be refused.
pub type Result<T> = std::result::Result<T, Diagnostic>;

/// A constant, an argument or an instruction, with its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    value: Value,
    ty: Type,
    /// None for a constant.
    function: Option<GlobalId>,
}

impl Operand {
    /// Its type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// Its handle, as it appears in an [`Op`].
    pub fn value(self) -> Value {
        self.value
    }

    /// The constant, if it is one.
    pub fn as_const(self) -> Option<Const> {
        self.value.as_const()
    }
}

/// A basic block of some function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    function: GlobalId,
    block: Block,
}

impl Label {
    /// The function that it is in.
    pub fn function(self) -> GlobalId {
        self.function
    }
}

#[derive(Clone, Copy)]
struct Position {
    label: Label,
    /// None for the end of the block.
    before: Option<Inst>,
}

/// A module under construction. See the [module's documentation](self).
pub struct Builder {
    module: Module,
    bodies: Bodies,
    position: Option<Position>,
    /// What new instructions get as their `!dbg`, and the function that it is in.
    location: Option<(GlobalId, Md)>,
    /// The last `alloca` at the start of each function.
    last_allocas: HashMap<GlobalId, Inst>,
    struct_names: crate::HashSet<crate::Symbol>,
}

impl From<Module> for Builder {
    /// Opens a valid module, whose bodies are loaded, for editing.
    fn from(mut module: Module) -> Self {
        let mut bodies = Bodies::default();
        for id in module.definitions() {
            module.take_body(id).into_iter().for_each(|body| bodies.adopt(id, body));
        }
        let struct_names = module.types.all().filter_map(|ty| module.types.as_struct(ty)?.name).collect();
        module.summary = None;
        Self { module, bodies, position: None, location: None, last_allocas: HashMap::default(), struct_names }
    }
}

impl Builder {
    /// An empty module for x86-64 Linux, whose `source_filename` is `name`.
    pub fn new(name: &str) -> Self {
        let mut module = Module::default();
        (module.source_filename, module.triple) = (name.into(), b"x86_64-unknown-linux-gnu".into());
        module.set_data_layout(DataLayout::parse(DataLayout::X86_64_LINUX).expect("it is a data layout"));
        module.into()
    }

    /// The module so far, without the bodies of its functions. Types and raw constants are made through it.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The module, for what the builder has no method for. Nothing is checked.
    pub fn module_mut(&mut self) -> &mut Module {
        &mut self.module
    }

    /// Ends the work. Every block must have its terminator, and every `phi` an entry for each edge.
    pub fn finish(mut self) -> Result<Module> {
        let mut moves = HashMap::default();
        for id in self.module.functions.clone() {
            let Some((body, handles)) = self.bodies.take(&self.module, id)? else { continue };
            moves.extend(
                handles.filter(|_| self.module.has_block_addresses()).map(|handles| (id, handles.closed_blocks())),
            );
            self.module.set_body(id, body);
        }
        self.module.move_block_addresses(&moves);
        Ok(self.module)
    }

    /// Adds an empty block at the end of `function`. The first makes it a definition, and is its entry.
    pub fn add_block(&mut self, function: GlobalId, name: &str) -> Result<Label> {
        let signature = self.signature_of(function)?;
        let block = if self.bodies.contains(function) {
            self.bodies[function].add_block(None)
        } else {
            self.bodies.begin(function, self.module.types.signature(signature).params);
            Block::ENTRY
        };
        self.bodies[function].set_block_name(block, name.as_bytes());
        Ok(Label { function, block })
    }

    /// Makes new instructions go at the end of a block.
    pub fn position_at_end(&mut self, label: Label) -> Result<()> {
        self.body_of(label)?;
        self.go_to(Position { label, before: None });
        Ok(())
    }

    /// Makes new instructions go before an instruction.
    pub fn position_before(&mut self, instruction: Operand) -> Result<()> {
        let (label, inst) = self.locate(instruction)?;
        self.go_to(Position { label, before: Some(inst) });
        Ok(())
    }

    fn go_to(&mut self, position: Position) {
        if let Some(left) =
            self.position.replace(position).filter(|left| left.label.function != position.label.function)
        {
            self.bodies.set_aside(&self.module, left.label.function);
        }
    }

    /// The block that new instructions go into.
    pub fn current_block(&self) -> Option<Label> {
        self.position.map(|position| position.label)
    }

    /// Whether the block that new instructions go into has its terminator.
    pub fn is_terminated(&self) -> bool {
        self.position.is_some_and(|Position { label, .. }| {
            let body = &self.bodies[label.function];
            body.last(label.block).is_some_and(|last| body.opcode(last).is_terminator())
        })
    }

    fn position(&self) -> Result<Position> {
        self.position
            .ok_or_else(|| Diagnostic::new("there is no insertion point").with_help("call `position_at_end` first"))
    }

    fn function(&self) -> Result<GlobalId> {
        Ok(self.position()?.label.function)
    }

    fn body_of(&self, label: Label) -> Result<&OpenBody> {
        let body = self
            .bodies
            .get(label.function)
            .filter(|body| label.block.index() < body.block_limit() && !body.is_block_erased(label.block));
        body.ok_or_else(|| Diagnostic::new("the block has been erased"))
    }

    /// Where an instruction is.
    fn locate(&self, instruction: Operand) -> Result<(Label, Inst)> {
        let found = instruction.function.zip(instruction.value.as_inst()).and_then(|(function, inst)| {
            let body =
                self.bodies.get(function).filter(|body| inst.index() < body.inst_limit() && !body.is_erased(inst))?;
            (body.opcode(inst) != Opcode::Argument).then(|| (Label { function, block: body.block_of(inst) }, inst))
        });
        found.ok_or_else(|| Diagnostic::new("this is not an instruction, or it has been erased"))
    }

    /// The handle of `operand`, if `function` can use it.
    fn value_in(&self, function: GlobalId, operand: Operand) -> Result<Value> {
        let Some(owner) = operand.function else { return Ok(operand.value) };
        let text = |id| self.module.global_text(id);
        ensure!(owner == function, "a value of {} cannot be used in {}", text(owner), text(function));
        ensure!(operand.ty != Type::VOID, "an instruction without a result cannot be used as a value");
        ensure!(
            operand.value.as_inst().is_none_or(|inst| !self.bodies[owner].is_erased(inst)),
            "the value has been erased"
        );
        Ok(operand.value)
    }

    fn value(&self, operand: Operand) -> Result<Value> {
        self.value_in(self.function()?, operand)
    }

    fn values(&self, operands: &[Operand]) -> Result<Vec<Value>> {
        operands.iter().map(|&operand| self.value(operand)).collect()
    }

    /// The handle of `operand`, which has the role `what` and must be of type `ty`.
    fn typed(&self, what: &str, operand: Operand, ty: Type) -> Result<Value> {
        self.expect_type(what, operand.ty, ty)?;
        self.value(operand)
    }

    fn expect_type(&self, what: &str, found: Type, wanted: Type) -> Result<()> {
        ensure!(found == wanted, "{what} must be `{}`, not `{}`", self.text(wanted), self.text(found));
        Ok(())
    }

    fn text(&self, ty: Type) -> String {
        self.module.type_text(ty)
    }

    fn local(&self, function: GlobalId, inst: Inst) -> Operand {
        Operand { value: inst.into(), ty: self.bodies[function].ty(inst), function: Some(function) }
    }

    /// Adds an instruction whose operands have been checked.
    fn insert(&mut self, ty: Type, op: Op<'_>) -> Result<Operand> {
        let Position { label: Label { function, block }, before } = self.position()?;
        let body = &self.bodies[function];
        ensure!(before.is_some() || !self.is_terminated(), "the block has its terminator already");
        ensure!(before.is_none() || !op.is_terminator(), "a terminator can only go at the end of a block");
        ensure!(
            before.is_none_or(|next| body.opcode(next) != Opcode::Phi && !body.opcode(next).is_pad()),
            "only a `phi` can go before a `phi` or a pad"
        );
        let location = self.location.filter(|&(owner, _)| owner == function).map_or(Md::NULL, |(_, location)| location);
        let body = &mut self.bodies[function];
        let inst = match before {
            Some(next) => body.insert_before(next, ty, op),
            None => body.append(block, ty, op),
        };
        body.set_location(inst, location);
        Ok(Operand { value: inst.into(), ty, function: Some(function) })
    }
}
