//! Calls, and the intrinsics that are new or that have changed.

use crate::{Downgrader, Result};
use ir_core::{
    AttrKind, AttrList, AttrSet, BinaryOp, BodyEditor, Call, CastOp, Const, Diagnostic, Flags, GlobalId, HashMap, Inst,
    IntPredicate, Intrinsic, Linkage, Module, Op, Rank, Type, Value,
};

/// What `introduced.py` writes: sorted names, each with the release that it and those up to the next line came with.
static INTRODUCED: &str = include_str!("introduced.txt");

/// What becomes of the calls of an intrinsic.
#[derive(Clone, Debug)]
pub enum Plan {
    /// They go to an intrinsic of this name.
    Rename(String),
    /// They go to this function of the C library.
    Library(String),
    /// They get a size before their pointer.
    Lifetime,
    /// They get an alignment after the argument at this index.
    Masked(usize),
    /// They become two comparisons with these predicates.
    Compare([IntPredicate; 2]),
    /// They are their argument.
    Identity,
    /// They are true.
    True,
    /// They are a hint, and go.
    Drop,
    /// They need this LLVM.
    Refuse(u8),
}

fn introduced(name: &str) -> u8 {
    let lines = INTRODUCED.lines().filter_map(|line| line.split_once(' '));
    lines.take_while(|&(first, _)| first <= name).last().and_then(|(_, version)| version.parse().ok()).unwrap_or(0)
}

/// The plan for the declaration `id`, and the first LLVM that needs none.
fn plan(module: &Module, id: GlobalId) -> Option<(u8, Plan)> {
    use IntPredicate::{Sgt, Slt, Ugt, Ult};
    let (intrinsic, signature) = (Intrinsic::lookup(module.name(id))?, module.types.signature(module[id].value_type));
    let (name, full_name) = (intrinsic.name(), String::from_utf8_lossy(module.name(id)));
    let (stem, since) = (name.strip_prefix("llvm.")?, introduced(name));
    let has_plain_pointers = signature
        .params
        .iter()
        .chain([&signature.result])
        .all(|&ty| module.types.address_space(ty).is_none_or(|space| space == 0));
    // These were for address space 0 only, and so had no pointer type in their names.
    let unmangled =
        |since, name: &str| (since, if has_plain_pointers { Plan::Rename(name.into()) } else { Plan::Refuse(since) });
    let suffix = match signature.result {
        Type::FLOAT => Some("f"),
        Type::DOUBLE => Some(""),
        Type::X86_FP80 => Some("l"),
        _ => None,
    };
    Some(match stem {
        "lifetime.start" | "lifetime.end" => (22, Plan::Lifetime),
        "masked.load" | "masked.gather" => (22, Plan::Masked(0)),
        "masked.store" | "masked.scatter" => (22, Plan::Masked(1)),
        "coro.end" | "coro.end.async" => (22, Plan::Refuse(22)),
        "thread.pointer" => unmangled(21, name),
        "va_start" | "va_end" | "va_copy" | "eh.typeid.for" => unmangled(19, name),
        "stacksave" | "stackrestore" => unmangled(18, name),
        "var.annotation" => unmangled(16, name),
        "annotation" | "ptr.annotation" => unmangled(16, full_name.rsplit_once('.')?.0),
        "experimental.patchpoint" if signature.result == Type::I64 => return None,
        "get.rounding" => (since, Plan::Rename("llvm.flt.rounds".into())),
        "vector.reverse" | "stepvector" => (since, Plan::Rename(full_name.replacen("llvm.", "llvm.experimental.", 1))),
        "scmp" => (since, Plan::Compare([Sgt, Slt])),
        "ucmp" => (since, Plan::Compare([Ugt, Ult])),
        "threadlocal.address" => (since, Plan::Identity),
        "allow.runtime.check" | "allow.ubsan.check" => (since, Plan::True),
        "fake.use" => (since, Plan::Drop),
        "acos" | "asin" | "atan" | "atan2" | "cosh" | "sinh" | "tanh" | "tan" | "exp10" | "ldexp"
            if let Some(suffix) = suffix
                && signature.params.iter().all(|&ty| ty == signature.result || ty == Type::I32) =>
        {
            (since, Plan::Library(format!("{stem}{suffix}")))
        }
        // The operands of these were of other types.
        _ if stem.starts_with("x86.") && stem.contains(".vpdp") => (22, Plan::Refuse(22)),
        _ if stem.starts_with("x86.avx512bf16.") => (16, Plan::Refuse(16)),
        _ if stem.starts_with("x86.")
            && signature.params.iter().chain([&signature.result]).any(|&ty| is_mmx(module, ty)) =>
        {
            (20, Plan::Refuse(20))
        }
        _ => (since, Plan::Refuse(since)),
    })
}

fn is_mmx(module: &Module, ty: Type) -> bool {
    module.types.vector_shape(ty) == Some((1, false)) && module.types.scalar(ty) == Type::I64
}

/// Takes the intrinsics that LLVM `version` does not have in this form out of `module`.
pub fn withdraw(module: &mut Module, version: u8) -> HashMap<GlobalId, Plan> {
    let is_needed = |(id, (since, plan))| (version < since).then_some((id, plan));
    let plans: HashMap<_, _> =
        module.functions.iter().filter_map(|&id| Some((id, plan(module, id)?))).filter_map(is_needed).collect();
    module.retain_globals(|id| !plans.contains_key(&id));
    plans
}

impl Downgrader<'_> {
    /// Declares a function without attributes; LLVM gives an intrinsic its own as it reads it.
    pub(crate) fn declare(&self, name: &str, signature: Type) -> GlobalId {
        self.module.declare_late(name.as_bytes(), signature, AttrList::EMPTY, Rank::default())
    }

    pub(crate) fn call(&self, editor: &mut BodyEditor<'_>, inst: Inst) -> Result<()> {
        let (module, ty) = (self.module, editor.body.ty(inst));
        let Some(old) = editor.body.op(inst).as_call() else { return Ok(()) };
        self.convention(old.convention)?;
        if old.bundle_operands.iter().any(|&operand| editor.body.metadata_operand(operand).is_some()) {
            self.require(20, "metadata in an operand bundle")?;
        }
        let is_new_assumption = |bundle: &ir_core::Bundle| &module.symbols[bundle.tag] == b"separate_storage";
        if self.version < 16 && old.bundles.iter().any(is_new_assumption) {
            editor.remove(inst, None);
            return Ok(());
        }
        let flags = if self.version < 20 && module.types.as_struct(ty).is_some() { Flags::empty() } else { old.flags };
        let attrs = self.attribute_list(old.attrs)?;
        if let Some((id, plan)) = old.callee.as_global().and_then(|id| Some((id, self.replaced.get(&id)?))) {
            let args = old.args.to_vec();
            let call = Call { attrs, flags, tail: old.tail, ..Call::new(old.callee, old.signature, &args) };
            return self.replace_call(editor, inst, call, id, plan);
        }
        let callee = old.callee.as_const().map_or(Ok(old.callee), |callee| self.constant(callee).map(Value::from))?;
        editor.body.operands_mut(inst)[0] = callee;
        editor.body.set_call_options(inst, attrs, flags);
        Ok(())
    }

    fn replace_call(
        &self,
        editor: &mut BodyEditor<'_>,
        inst: Inst,
        call: Call,
        id: GlobalId,
        plan: &Plan,
    ) -> Result<()> {
        let (module, ty) = (self.module, editor.body.ty(inst));
        let name = String::from_utf8_lossy(module.name(id));
        let refuse = |since| self.require(since, format_args!("`@{name}`"));
        if !matches!(editor.body.op(inst), Op::Call(_)) {
            return refuse(ir_core::LLVM_VERSION);
        }
        let mut with_argument = |index: usize, number: Const| {
            let (mut args, mut params) = (call.args.to_vec(), module.attrs.params(call.attrs).to_vec());
            args.insert(index, number.into());
            if index < params.len() {
                params.insert(index, AttrSet::EMPTY);
            }
            let types: Vec<Type> = args.iter().map(|&arg| editor.body.value_type(module, arg)).collect();
            let signature = module.types.function(ty, &types, false);
            // `align` on a vector of pointers is itself new.
            params.iter_mut().for_each(|set| *set = module.filter_attrs(*set, |one| one.kind() != AttrKind::Align));
            let attrs = module.attrs.list(module.attrs.function(call.attrs), module.attrs.result(call.attrs), &params);
            let callee = self.declare(&name, signature).into();
            editor.body.set(inst, ty, Op::Call(Call { callee, signature, args: &args, attrs, ..call }));
        };
        match plan {
            Plan::Refuse(since) => return refuse(*since),
            // This size stands for the whole object.
            Plan::Lifetime => with_argument(0, module.const_int(Type::I64, -1)),
            &Plan::Masked(pointer) => {
                let align = module.attrs.align(module.attrs.param(call.attrs, pointer)).unwrap_or_default();
                with_argument(pointer + 1, module.const_int(Type::I32, align.bytes() as i64));
            }
            Plan::Rename(new) => {
                let callee = self.declare(new, call.signature).into();
                editor.body.set(inst, ty, Op::Call(Call { callee, ..call }));
            }
            Plan::Library(new) => {
                let callee = self.declare(new, call.signature);
                if module[callee].value_type != call.signature || module[callee].linkage != Linkage::External {
                    return Err(Diagnostic::new(format!("`@{name}` cannot be written for LLVM {}", self.version))
                        .with_help(format!("it would call the C library's `{new}`, but the module has its own")));
                }
                let call = Call { callee: callee.into(), attrs: AttrList::EMPTY, ..call };
                editor.body.set(inst, ty, Op::Call(call));
            }
            Plan::Compare(predicates) => {
                let (flags, truth) = (Flags::empty(), module.types.shaped_like(Type::I1, ty));
                let mut add = |ty, op| Value::from(editor.insert_located(inst, ty, op));
                let [lhs, rhs] = predicates.map(|predicate| {
                    let value = add(truth, Op::ICmp { predicate, flags, lhs: call.args[0], rhs: call.args[1] });
                    add(ty, Op::Cast { op: CastOp::ZExt, flags, value })
                });
                let difference = add(ty, Op::Binary { op: BinaryOp::Sub, flags, lhs, rhs });
                editor.remove(inst, Some(difference));
            }
            Plan::Identity => editor.remove(inst, Some(call.args[0])),
            Plan::True => editor.remove(inst, Some(Const::TRUE.into())),
            Plan::Drop => editor.remove(inst, None),
        }
        Ok(())
    }
}
