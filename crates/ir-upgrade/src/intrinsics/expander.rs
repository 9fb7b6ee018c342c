//! Builds the instructions that replace one call. Operations on constants are folded, as LLVM's builder does.

use crate::evaluate::evaluate;
use crate::expressions::{Namer, instruction};
use ir_core::{
    Access, Align, AttrList, AttrSet, BinaryOp, BodyEditor, Call, CastOp, Const, Expr, ExprOp, Flags, GlobalId, Inst,
    Intrinsic, Module, Op, Type, Value,
};

pub struct Expander<'a, 'b> {
    pub module: &'a Module,
    pub editor: &'a mut BodyEditor<'b>,
    namer: &'a mut Option<Namer>,
    /// The call.
    pub inst: Inst,
    /// The old intrinsic's name, after `llvm.`.
    pub name: &'a str,
    pub args: Vec<Value>,
    pub result: Type,
    pub attrs: AttrList,
    replacement: Option<GlobalId>,
    rank: ir_core::Rank,
}

impl<'a, 'b> Expander<'a, 'b> {
    /// None unless `inst` is a plain call with the type of its callee.
    pub fn new(
        module: &'a Module,
        editor: &'a mut BodyEditor<'b>,
        namer: &'a mut Option<Namer>,
        inst: Inst,
        replacement: Option<GlobalId>,
        rank: ir_core::Rank,
    ) -> Option<Self> {
        let Op::Call(call) = editor.body.op(inst) else { return None };
        // A malformed debug intrinsic only makes the debug info broken.
        let fits = |&callee: &GlobalId| {
            module[callee].value_type == call.signature || module.name(callee).starts_with(b"llvm.dbg.")
        };
        let callee = call.callee.as_global().filter(fits)?;
        let name = std::str::from_utf8(module.name(callee)).ok()?.split('\0').next()?;
        let (name, args, attrs) = (name.strip_prefix("llvm.").unwrap_or(name), call.args.to_vec(), call.attrs);
        let params = module.types.signature(call.signature).params;
        (args.len() >= params.len()
            && args.iter().zip(params).all(|(&arg, &ty)| editor.body.value_type(module, arg) == ty))
        .then_some(())?;
        Some(Self { module, result: editor.body.ty(inst), editor, namer, inst, name, args, attrs, replacement, rank })
    }

    /// The arguments, if there are `N`.
    pub fn args<const N: usize>(&self) -> Option<[Value; N]> {
        self.args.as_slice().try_into().ok()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.editor.body.value_type(self.module, value)
    }

    /// The number of lanes of a fixed vector.
    pub fn lanes(&self, ty: Type) -> Option<u32> {
        self.module.types.vector_shape(ty).filter(|&(len, scalable)| !scalable && len <= 64).map(|(len, _)| len)
    }

    /// The value of a constant argument.
    pub fn immediate(&self, value: Value) -> Option<u64> {
        self.module.const_as_u64(value.as_const()?)
    }

    /// An integer, or a splat of it.
    pub fn int(&self, ty: Type, value: i64) -> Option<Value> {
        let scalar = Some(self.module.types.scalar(ty)).filter(|_| self.module.types.is_int_like(ty))?;
        Some(self.module.const_splat(ty, self.module.const_int(scalar, value)).into())
    }

    /// Adds an instruction at the call's place in the source.
    pub fn add(&mut self, ty: Type, op: Op<'_>) -> Inst {
        self.editor.insert_located(self.inst, ty, op)
    }

    /// Names `value`, if it is a new instruction.
    pub fn named(&mut self, value: Value, stem: &str) -> Value {
        if let Some(inst) = value.as_inst().filter(|&inst| self.editor.is_new(inst)) {
            self.namer.get_or_insert_with(|| Namer::new(self.editor.body)).name(self.editor.body, inst, stem);
        }
        value
    }

    /// An operation that also exists, or existed, as a constant expression.
    pub fn operation(&mut self, ty: Type, op: ExprOp, values: &[Value]) -> Value {
        let constants: Vec<Const> = values.iter().map_while(|value| value.as_const()).collect();
        let expr = Expr { ty, op, flags: Flags::empty(), operands: &constants };
        let fold = || if op.is_removed() { evaluate(self.module, expr) } else { Some(self.module.const_expr(expr)) };
        (constants.len() == values.len())
            .then(fold)
            .flatten()
            .map_or_else(|| self.add(ty, instruction(expr, values)).into(), Value::from)
    }

    pub fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Option<Value> {
        let ty = self.ty(lhs);
        let suits = if op.is_float() { self.module.types.is_float_like(ty) } else { self.module.types.is_int_like(ty) };
        (suits && ty == self.ty(rhs)).then(|| self.operation(ty, ExprOp::Binary(op), &[lhs, rhs]))
    }

    /// A cast, unless `value` has that type already.
    pub fn cast(&mut self, op: CastOp, value: Value, ty: Type) -> Option<Value> {
        let from = self.ty(value);
        if from == ty {
            Some(value)
        } else {
            self.module.types.is_valid_cast(op, from, ty).then(|| self.operation(ty, ExprOp::Cast(op), &[value]))
        }
    }

    pub fn extract(&mut self, vector: Value, index: Value) -> Option<Value> {
        self.lanes(self.ty(vector))?;
        Some(self.operation(self.module.types.scalar(self.ty(vector)), ExprOp::ExtractElement, &[vector, index]))
    }

    pub fn insert(&mut self, vector: Value, element: Value, index: Value) -> Option<Value> {
        let ty = self.ty(vector);
        (self.lanes(ty).is_some() && self.module.types.scalar(ty) == self.ty(element))
            .then(|| self.operation(ty, ExprOp::InsertElement, &[vector, element, index]))
    }

    /// A shuffle of `lhs` with `rhs`, or with `poison`.
    pub fn shuffle(&mut self, lhs: Value, rhs: Option<Value>, mask: impl Iterator<Item = u32>) -> Option<Value> {
        let (module, operand) = (self.module, self.ty(lhs));
        let rhs =
            Some(rhs.unwrap_or_else(|| module.const_poison(operand).into())).filter(|&rhs| self.ty(rhs) == operand)?;
        let lanes: Vec<Const> = mask.map(|lane| module.const_int(Type::I32, lane.into())).collect();
        lanes.first()?;
        let (ty, mask) = module.shuffle_result(
            operand,
            module.const_aggregate(module.types.vector(Type::I32, lanes.len() as u32, false), &lanes),
        )?;
        Some(self.operation(ty, ExprOp::ShuffleVector, &[lhs, rhs, mask.into()]))
    }

    pub fn load(&mut self, ty: Type, address: Value, align: Align) -> Inst {
        self.add(ty, Op::Load { address, access: Access { align, ..Access::default() } })
    }

    pub fn store(&mut self, value: Value, address: Value, align: Align) -> Inst {
        self.add(Type::VOID, Op::Store { value, address, access: Access { align, ..Access::default() } })
    }

    fn call_global(&mut self, callee: GlobalId, args: &[Value]) -> Inst {
        let signature = self.module[callee].value_type;
        let result = self.module.types.as_function(signature).map_or(Type::VOID, |signature| signature.result);
        self.add(result, Op::Call(Call::new(callee.into(), signature, args)))
    }

    /// Calls what replaces the old intrinsic.
    pub fn call_replacement(&mut self, args: &[Value]) -> Option<Inst> {
        let callee = self.replacement.filter(|&callee| self.module[callee].as_function().is_some())?;
        Some(self.call_global(callee, args))
    }

    /// The parameters of what replaces the old intrinsic.
    pub fn replacement_params(&self) -> Option<&'a [Type]> {
        Some(self.module.types.as_function(self.module[self.replacement?].value_type)?.params)
    }

    /// Calls any intrinsic.
    pub fn call(&mut self, name: &str, overloads: &[Type], args: &[Value]) -> Option<Inst> {
        let (module, intrinsic) = (self.module, Intrinsic::lookup(name.as_bytes())?);
        self.rank.place += 1;
        let callee = super::declare(
            module,
            &intrinsic.mangled_name(module, overloads),
            intrinsic.function_type(module, overloads)?,
            self.rank,
        );
        module[callee].as_function().map(|_| self.call_global(callee, args))
    }

    /// Gives a new call these attributes, and the old one's tail-call marker if `keep_tail`.
    pub fn adorn(&mut self, inst: Inst, function: AttrSet, params: &[AttrSet], keep_tail: bool) -> Option<()> {
        let body = &mut *self.editor.body;
        let (new, old) = (body.op(inst).as_call()?, body.op(self.inst).as_call()?);
        let (args, tail) = (new.args.to_vec(), if keep_tail { old.tail } else { new.tail });
        let call = Call {
            attrs: self.module.attrs.list(function, AttrSet::EMPTY, params),
            tail,
            ..Call::new(new.callee, new.signature, &args)
        };
        body.set(inst, body.ty(inst), Op::Call(call));
        Some(())
    }

    /// Gives a new instruction the old call's metadata.
    pub fn copy_attachments(&mut self, inst: Inst) {
        for attachment in self.editor.body.attachments(self.inst).to_vec() {
            self.editor.body.attach(inst, attachment.kind, attachment.node);
        }
    }

    /// Replaces the call by `value`, which takes over its name.
    pub fn finish_named(&mut self, value: impl Into<Value>) -> Option<()> {
        let (value, name) = (value.into(), self.editor.body.name(self.inst).to_vec());
        if let Some(inst) = value.as_inst().filter(|&inst| self.editor.is_new(inst) && !name.is_empty()) {
            self.editor.body.set_name(inst, &name);
        }
        self.finish(value)
    }

    /// Replaces the call by `value`.
    pub fn finish(&mut self, value: impl Into<Value>) -> Option<()> {
        let value = value.into();
        (self.ty(value) == self.result).then(|| self.editor.remove(self.inst, Some(value)))
    }

    /// Removes a call that has no result.
    pub fn remove(&mut self) -> Option<()> {
        (self.result == Type::VOID).then(|| self.editor.remove(self.inst, None))
    }
}
