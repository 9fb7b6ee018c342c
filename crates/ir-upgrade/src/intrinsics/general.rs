//! Old intrinsics that belong to no target.

use super::{Expander, Rewrite, Upgrade};
use ir_core::{Align, AttrKind, AttrSet, Attribute, CastOp, Const, Intrinsic, Module, Op, Opcode, Type, Value};

/// Whether `name` is `stem`, perhaps with type suffixes.
fn is(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Intrinsics whose names alone have changed, by prefix.
const RENAMED: [(&str, &str); 5] = [
    ("experimental.vector.reduce.v2.", "vector.reduce."),
    ("experimental.vector.", "vector."),
    ("experimental.stepvector", "stepvector"),
    ("flt.rounds", "get.rounding"),
    ("invariant.group.barrier", "launder.invariant.group"),
];

pub fn find(module: &Module, name: &str, signature: Type) -> Option<Upgrade> {
    let ir_core::FunctionType { result, params, .. } = module.types.signature(signature);
    let to = |stem: &str, overloads: &[Type], rewrite: Rewrite| {
        Upgrade::to(module, &format!("llvm.{stem}"), overloads, Some(rewrite))
    };
    let among = |stems: &[&'static str]| stems.iter().copied().find(|stem| is(name, stem));
    match *params {
        [ty] if let Some(stem) = among(&["ctlz", "cttz"]) => to(stem, &[ty], |call| append(call, &[Const::FALSE])),
        [_, _] if is(name, "coro.end") => to("coro.end", &[], coroutine_end),
        [_, _, _] if is(name, "coro.end") && result != Type::VOID => to("coro.end", &[], coroutine_end),
        [pointer, _] | [pointer, _, _] if is(name, "objectsize") => {
            to("objectsize", &[result, pointer], |call| append(call, [Const::FALSE; 2].get(call.args.len() - 2..)?))
        }
        [pointer, text, _, _] if let Some(stem) = among(&["ptr.annotation", "var.annotation"]) => {
            to(stem, &[pointer, text], |call| append(call, &[call.module.const_zero(call.ty(call.args[1]))]))
        }
        [to_type, from, size, _, _] if let Some(stem) = among(&["memcpy", "memmove"]) => {
            to(stem, &[to_type, from, size], memory_operation)
        }
        [to_type, _, size, _, _] if is(name, "memset") => to("memset", &[to_type, size], memory_operation),
        [size, _] if let Some(stem) = among(&["lifetime.start", "lifetime.end"]) => {
            // LLVM 22 leaves behind a declaration for the type of the size. It is harmless, and kept so that text compares equal.
            let stray = Intrinsic::lookup(format!("llvm.{stem}").as_bytes())?.mangled_name(module, &[size]);
            Some(Upgrade {
                replacement: Some((stray, module.types.function(Type::VOID, &[size], false))),
                rewrite: Some(lifetime_marker),
            })
        }
        [pointer, _, _, _] if let Some(stem) = among(&["masked.load", "masked.gather"]) => {
            to(stem, &[result, pointer], masked_access)
        }
        [value, pointer, _, _] if let Some(stem) = among(&["masked.store", "masked.scatter"]) => {
            to(stem, &[value, pointer], masked_access)
        }
        [_, _, _]
            if among(&["vector.splice", "experimental.vector.splice"]).is_some()
                && among(&["vector.splice.left", "vector.splice.right"]).is_none() =>
        {
            Upgrade::expand(splice)
        }
        _ if name == "stackprotectorcheck" => Upgrade::expand(|call| call.remove()),
        // The first form of these two took no account of their first operand unless they were ordered.
        _ if among(&["experimental.vector.reduce.fadd", "experimental.vector.reduce.fmul"]).is_some() => None,
        _ => {
            let new = RENAMED.iter().find_map(|(old, new)| Some(format!("llvm.{new}{}", name.strip_prefix(old)?)))?;
            Upgrade::renamed(module, &new, signature)
        }
    }
}

/// Calls the replacement with more arguments.
fn append(call: &mut Expander<'_, '_>, extra: &[Const]) -> Option<()> {
    let args: Vec<Value> = call.args.iter().copied().chain(extra.iter().map(|&constant| constant.into())).collect();
    let new = call.call_replacement(&args)?;
    call.finish_named(new)
}

/// It had no token, and then a result: whether the code is not in the coroutine's first part.
fn coroutine_end(call: &mut Expander<'_, '_>) -> Option<()> {
    let none = call.module.const_zero(Type::TOKEN).into();
    call.call_replacement(&[call.args[0], call.args[1], call.args.get(2).copied().unwrap_or(none)])?;
    let (body, old) = (&*call.editor.body, Value::from(call.inst));
    if !body.insts().any(|inst| body.operands(inst).contains(&old)) {
        return if call.result == Type::VOID {
            call.remove()
        } else {
            call.finish(call.module.const_poison(call.result))
        };
    }
    let in_ramp = call.call("llvm.coro.is_in_ramp", &[], &[])?;
    call.binary(ir_core::BinaryOp::Xor, in_ramp.into(), Const::TRUE.into()).and_then(|result| call.finish_named(result))
}

/// `set` with this alignment, or with none if it is zero.
fn aligned(module: &Module, set: AttrSet, align: u64) -> Option<AttrSet> {
    match align {
        0 => Some(module.filter_attrs(set, |attribute| attribute.kind() != AttrKind::Align)),
        _ => Align::from_bytes(align).map(|_| module.extend_attrs(set, &[Attribute::with_int(AttrKind::Align, align)])),
    }
}

/// `memcpy`, `memmove` and `memset`, whose alignment argument became attributes in LLVM 7.
fn memory_operation(call: &mut Expander<'_, '_>) -> Option<()> {
    let (module, [to, from, size, align, volatile]) = (call.module, call.args()?);
    let mut params = [0, 1, 2, 4].map(|index| module.attrs.param(call.attrs, index));
    for pointer in &mut params[..if is(call.name, "memset") { 1 } else { 2 }] {
        *pointer = aligned(module, *pointer, call.immediate(align)?)?;
    }
    let new = call.call_replacement(&[to, from, size, volatile])?;
    call.adorn(new, module.attrs.function(call.attrs), &params, false)?;
    call.remove()
}

/// Masked loads and stores, whose alignment argument became an attribute in LLVM 22.
fn masked_access(call: &mut Expander<'_, '_>) -> Option<()> {
    let (module, pointer) = (call.module, usize::from(call.result == Type::VOID));
    let (mut args, data) = (call.args.clone(), if pointer == 1 { call.ty(call.args[0]) } else { call.result });
    let align = match call.immediate(args.remove(pointer + 1))? {
        0 if module.types.vector_shape(call.ty(args[pointer])).is_some() => {
            module.layout(module.types.scalar(data))?.align.bytes()
        }
        0 => return None,
        align => align,
    };
    let mut params = [AttrSet::EMPTY; 2];
    params[pointer] = aligned(module, AttrSet::EMPTY, align)?;
    let new = call.call_replacement(&args)?;
    call.adorn(new, AttrSet::EMPTY, &params, true)?;
    call.copy_attachments(new);
    call.finish_named(new)
}

/// Since LLVM 22 a lifetime marker has no size, and marks only an `alloca`.
fn lifetime_marker(call: &mut Expander<'_, '_>) -> Option<()> {
    let ([_, mut pointer], body) = (call.args()?, &*call.editor.body);
    for _ in 0..body.inst_count() {
        pointer = match pointer.as_inst().map(|inst| body.op(inst)) {
            Some(Op::Cast { op: CastOp::BitCast | CastOp::AddrSpaceCast, value, .. }) => value,
            Some(Op::Gep { base, indices, .. }) if indices.iter().all(|&index| call.immediate(index) == Some(0)) => {
                base
            }
            _ => break,
        };
    }
    if pointer.as_inst().is_some_and(|inst| body.opcode(inst) == Opcode::Alloca) {
        let name = if is(call.name, "lifetime.start") { "llvm.lifetime.start" } else { "llvm.lifetime.end" };
        call.call(name, &[call.ty(pointer)], &[pointer])?;
    }
    call.remove()
}

/// A splice by a signed offset, which is now to the left or to the right.
fn splice(call: &mut Expander<'_, '_>) -> Option<()> {
    let [first, second, offset] = call.args()?;
    let offset = call.module.const_as_i64(offset.as_const()?)?;
    let name = if offset < 0 { "llvm.vector.splice.right" } else { "llvm.vector.splice.left" };
    let new = call.call(name, &[call.result], &[first, second, call.int(Type::I32, offset.wrapping_abs())?])?;
    call.finish(new)
}

/// An intrinsic that returns a struct now returns a literal one.
pub fn named_struct_result(module: &Module, name: &str, signature: Type) -> Option<Upgrade> {
    let old = module.types.signature(signature);
    let fields = module.types.as_struct(old.result).filter(|result| result.name.is_some() || result.packed)?.fields;
    let intrinsic =
        Intrinsic::lookup(name.as_bytes()).filter(|intrinsic| intrinsic.overloads(module, signature).is_err())?;
    let literal = module.types.function(module.types.literal_struct(fields, false), old.params, old.variadic);
    let rewrite: Rewrite = |call| {
        let (module, ty) = (call.module, call.result);
        let new = call.call_replacement(&call.args.clone())?;
        call.adorn(new, module.attrs.function(call.attrs), module.attrs.params(call.attrs), false)?;
        let rebuilt = (0..).zip(module.types.as_struct(ty)?.fields).fold(
            Value::from(module.const_poison(ty)),
            |aggregate, (index, &field)| {
                let element = call.add(field, Op::ExtractValue { aggregate: new.into(), indices: &[index] }).into();
                call.add(ty, Op::InsertValue { aggregate, element, indices: &[index] }).into()
            },
        );
        call.finish(rebuilt)
    };
    let renamed = Upgrade::renamed(module, intrinsic.name(), literal).and_then(|renamed| renamed.replacement);
    Some(Upgrade { rewrite: Some(rewrite), replacement: renamed.or_else(|| Some((name.into(), literal))) })
}

/// Functions of Objective-C's runtime, which became intrinsics in LLVM 8. All but one are upgraded only in a
/// module that `had_marker`.
pub fn arc_runtime(module: &Module, name: &[u8], signature: Type, had_marker: bool) -> Option<Upgrade> {
    let stem = if name == b"clang.arc.use" {
        name
    } else {
        name.strip_prefix(b"objc_").filter(|rest| had_marker && !rest.contains(&b'.'))?
    };
    let stem = std::str::from_utf8(stem).ok()?.replace("sync_", "sync.").replace("arc_annotation_", "arc.annotation.");
    let stem = if stem.starts_with("arc.") {
        stem.replace('_', ".")
    } else {
        stem.replace("retain_autorelease", "retain.autorelease")
    };
    let rewrite: Rewrite = |call| {
        let (args, params) = (call.args.clone(), call.replacement_params()?);
        (args.len() >= params.len() && args.iter().zip(params).all(|(&arg, &ty)| call.ty(arg) == ty)).then_some(())?;
        let new = call.call_replacement(&args)?;
        call.adorn(new, AttrSet::EMPTY, &[], true)?;
        call.finish_named(new)
    };
    let upgrade = Upgrade::to(module, &format!("llvm.objc.{stem}"), &[], Some(rewrite))?;
    upgrade
        .replacement
        .as_ref()
        .filter(|(_, new)| module.types.signature(*new).result == module.types.signature(signature).result)?;
    Some(upgrade)
}
