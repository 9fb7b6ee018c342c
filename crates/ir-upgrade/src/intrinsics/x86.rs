//! Old x86 intrinsics from SSE to AVX2, most of which became ordinary instructions.
//! Those of AVX-512 and XOP stay as plain declarations.

use super::{Expander, Rewrite, Upgrade};
use ir_core::{
    Align, AttachmentKind, BinaryOp, CastOp, ExprOp, Inst, IntPredicate, Intrinsic, Module, Op, Type, Value,
};

type Call<'a, 'b> = Expander<'a, 'b>;

/// The old intrinsics by the starts of their names, after `llvm.x86.`.
const EXPANDED: &[(&[&str], Rewrite)] = &[
    (&["sse.add.ss", "sse2.add.sd"], |call| first_lane(call, BinaryOp::FAdd)),
    (&["sse.sub.ss", "sse2.sub.sd"], |call| first_lane(call, BinaryOp::FSub)),
    (&["sse.mul.ss", "sse2.mul.sd"], |call| first_lane(call, BinaryOp::FMul)),
    (&["sse.div.ss", "sse2.div.sd"], |call| first_lane(call, BinaryOp::FDiv)),
    (&["sse.sqrt.ss", "sse2.sqrt.sd"], first_lane_root),
    (&["sse.sqrt.p", "sse2.sqrt.p", "avx.sqrt.p"], |call| generic(call, "llvm.sqrt")),
    (&["sse2.pcmpeq.", "avx2.pcmpeq.", "sse41.pcmpeqq"], |call| compare(call, IntPredicate::Eq)),
    (&["sse2.pcmpgt.", "avx2.pcmpgt.", "sse42.pcmpgtq"], |call| compare(call, IntPredicate::Sgt)),
    (&["sse2.pmaxs.", "sse41.pmaxs", "avx2.pmaxs"], |call| generic(call, "llvm.smax")),
    (&["sse2.pmaxu.", "sse41.pmaxu", "avx2.pmaxu"], |call| generic(call, "llvm.umax")),
    (&["sse2.pmins.", "sse41.pmins", "avx2.pmins"], |call| generic(call, "llvm.smin")),
    (&["sse2.pminu.", "sse41.pminu", "avx2.pminu"], |call| generic(call, "llvm.umin")),
    (&["sse2.padds.", "avx2.padds."], |call| generic(call, "llvm.sadd.sat")),
    (&["sse2.psubs.", "avx2.psubs."], |call| generic(call, "llvm.ssub.sat")),
    (&["sse2.paddus.", "avx2.paddus."], |call| generic(call, "llvm.uadd.sat")),
    (&["sse2.psubus.", "avx2.psubus."], |call| generic(call, "llvm.usub.sat")),
    (&["ssse3.pabs.b.128", "ssse3.pabs.w.128", "ssse3.pabs.d.128", "avx2.pabs."], |call| {
        call.args.push(ir_core::Const::FALSE.into());
        generic(call, "llvm.abs")
    }),
    (&["sse2.pmulu.dq", "avx2.pmulu.dq"], |call| widening_multiply(call, false)),
    (&["sse41.pmuldq", "avx2.pmul.dq"], |call| widening_multiply(call, true)),
    (&["sse41.pmovsx", "avx2.pmovsx"], |call| convert_low_lanes(call, CastOp::SExt)),
    (&["sse41.pmovzx", "avx2.pmovzx"], |call| convert_low_lanes(call, CastOp::ZExt)),
    (&["sse2.cvtdq2p", "avx.cvtdq2.p"], |call| convert_low_lanes(call, CastOp::SiToFp)),
    (&["sse2.cvtps2pd", "avx.cvt.ps2.pd.256"], |call| convert_low_lanes(call, CastOp::FpExt)),
    (&["vcvtph2ps."], convert_halves),
    (&["sse.cvtsi2ss", "sse.cvtsi642ss", "sse2.cvtsi2sd", "sse2.cvtsi642sd", "sse2.cvtss2sd"], convert_first_lane),
    (&["sse.storeu.", "sse2.storeu.", "avx.storeu.", "sse2.storel.dq", "avx.movnt.", "sse4a.movnt."], store),
    (&["sse41.movntdqa", "avx2.movntdqa"], streaming_load),
    (&["avx.vbroadcast.s"], broadcast_scalar),
    (&["avx.vbroadcastf128", "avx2.vbroadcasti128"], broadcast_half),
    (&["avx2.pbroadcast", "avx2.vbroadcast"], |call| permute(call, |_, _, _| 0)),
    (&["sse2.pshuf.d"], |call| permute(call, |lane, _, control| control >> (lane % 4 * 2) & 3 | lane & !3)),
    (&["sse2.pshufl.w"], |call| {
        permute(call, |lane, _, control| if lane & 4 == 0 { control >> (lane % 4 * 2) & 3 | lane & !7 } else { lane })
    }),
    (&["sse2.pshufh.w"], |call| {
        permute(call, |lane, _, control| if lane & 4 != 0 { control >> (lane % 4 * 2) & 3 | lane & !3 } else { lane })
    }),
    (&["avx.vpermil.ps"], |call| permute(call, |lane, _, control| control >> (lane % 4 * 2) & 3 | lane & !3)),
    (&["avx.vpermil.pd"], |call| permute(call, |lane, _, control| control >> (lane % 8) & 1 | lane & !1)),
    (&["avx.vextractf128.", "avx2.vextracti128"], |call| {
        permute(call, |lane, count, control| lane + control % 2 * count)
    }),
    (&["sse41.pblendw", "sse41.blendp", "avx.blend.p", "avx2.pblendw", "avx2.pblendd."], blend),
    (&["avx.vinsertf128.", "avx2.vinserti128"], insert_half),
    (&["avx.vperm2f128.", "avx2.vperm2i128"], permute_halves),
    (&["sse2.psll.dq", "avx2.psll.dq", "sse2.psrl.dq", "avx2.psrl.dq"], shift_bytes),
    (&["fma.vfmadd.", "fma.vfmsub.", "fma.vfnmadd.", "fma.vfnmsub.", "fma4.vfmadd.s"], fused_multiply_add),
    (&["fma.vfmsubadd.p"], |call| {
        let [a, b, c] = call.args()?;
        let (name, c) = (format!("llvm.{}", call.name.replace("subadd", "addsub")), negate(call, c)?);
        call.call(&name, &[], &[a, b, c]).and_then(|result| call.finish(result))
    }),
    (&["addcarryx.u", "addcarry.u", "subborrow.u"], with_carry),
];

pub fn find(module: &Module, name: &str, signature: Type) -> Option<Upgrade> {
    if let Some(&(_, rewrite)) = EXPANDED.iter().find(|(starts, _)| starts.iter().any(|start| name.starts_with(start)))
    {
        return Upgrade::expand(rewrite);
    }
    let full = format!("llvm.x86.{name}");
    match name {
        "seh.recoverfp" => Upgrade::renamed(module, "llvm.eh.recoverfp", signature),
        "sse42.crc32.64.8" => Upgrade::expand(|call| {
            let [crc, byte] = call.args()?;
            let narrow = call.cast(CastOp::Trunc, crc, Type::I32)?;
            let result = call.call("llvm.x86.sse42.crc32.32.8", &[], &[narrow, byte])?;
            call.cast(CastOp::ZExt, result.into(), call.result).and_then(|result| call.finish(result))
        }),
        _ if Intrinsic::lookup(full.as_bytes())?.overloads(module, signature).is_ok() => None,
        "rdtscp" => Upgrade::to(module, &full, &[], Some(time_stamp)),
        "sse41.ptestc" | "sse41.ptestz" | "sse41.ptestnzc" | "sse41.insertps" | "sse41.dppd" | "sse41.dpps"
        | "sse41.mpsadbw" | "avx.dp.ps.256" | "avx2.mpsadbw" => Upgrade::to(module, &full, &[], Some(retype_arguments)),
        _ if name.starts_with("avx2.vpdp") || name.starts_with("avx10.vpdp") || name.starts_with("avx512.vpdp") => {
            Upgrade::to(module, &full, &[], Some(retype_arguments))
        }
        _ => None,
    }
}

/// The same intrinsic, with vectors of other lanes or a narrower immediate.
fn retype_arguments(call: &mut Call) -> Option<()> {
    let mut args = call.args.clone();
    for (arg, &ty) in args.iter_mut().zip(call.replacement_params()?) {
        if call.ty(*arg) != ty {
            let is_vector = call.lanes(ty).is_some();
            *arg = call.cast(if is_vector { CastOp::BitCast } else { CastOp::Trunc }, *arg, ty)?;
            if call.name.contains("ptest") {
                call.named(*arg, "cast");
            }
        }
    }
    call.call_replacement(&args).and_then(|new| call.finish_named(new))
}

fn field(call: &mut Call, pair: Inst, index: u32) -> Option<Value> {
    let ty = call.module.types.extracted(call.editor.body.ty(pair), &[index])?;
    Some(call.add(ty, Op::ExtractValue { aggregate: pair.into(), indices: &[index] }).into())
}

/// Stores the second of two results, as the old intrinsic did, and gives the first.
fn store_second(call: &mut Call, pair: Inst, address: Value) -> Option<Value> {
    let second = field(call, pair, 1)?;
    call.store(second, address, Align::ONE);
    field(call, pair, 0)
}

fn time_stamp(call: &mut Call) -> Option<()> {
    let ([address], pair) = (call.args()?, call.call_replacement(&[])?);
    store_second(call, pair, address).and_then(|time| call.finish_named(time))
}

fn with_carry(call: &mut Call) -> Option<()> {
    let [carry, a, b, address] = call.args()?;
    let pair = call.call(&format!("llvm.{}", call.name.replace("x.u", ".").replace(".u", ".")), &[], &[carry, a, b])?;
    store_second(call, pair, address).and_then(|carry| call.finish(carry))
}

/// The target-independent intrinsic `name`, on the same arguments.
fn generic(call: &mut Call, name: &str) -> Option<()> {
    call.call(name, &[call.result], &call.args.clone()).and_then(|result| call.finish(result))
}

fn first_lane(call: &mut Call, op: BinaryOp) -> Option<()> {
    let ([a, b], zero) = (call.args()?, call.int(Type::I32, 0)?);
    let (x, y) = (call.extract(a, zero)?, call.extract(b, zero)?);
    let result = call.binary(op, x, y)?;
    call.insert(a, result, zero).and_then(|vector| call.finish(vector))
}

fn first_lane_root(call: &mut Call) -> Option<()> {
    let ([a], zero) = (call.args()?, call.int(Type::I64, 0)?);
    let lane = call.extract(a, zero)?;
    let root = call.call("llvm.sqrt", &[call.ty(lane)], &[lane])?;
    call.insert(a, root.into(), zero).and_then(|vector| call.finish(vector))
}

fn convert_first_lane(call: &mut Call) -> Option<()> {
    let ([a, b], zero, to) = (call.args()?, call.int(Type::I64, 0)?, call.module.types.scalar(call.result));
    let (op, source) =
        if call.lanes(call.ty(b)).is_some() { (CastOp::FpExt, call.extract(b, zero)?) } else { (CastOp::SiToFp, b) };
    let lane = call.cast(op, source, to)?;
    call.insert(a, lane, zero).and_then(|vector| call.finish(vector))
}

fn compare(call: &mut Call, predicate: IntPredicate) -> Option<()> {
    let [a, b] = call.args().filter(|&[a, b]| call.ty(a) == call.ty(b) && call.module.types.is_int_like(call.ty(a)))?;
    let mask = call.operation(call.module.types.shaped_like(Type::I1, call.ty(a)), ExprOp::ICmp(predicate), &[a, b]);
    call.cast(CastOp::SExt, mask, call.result).and_then(|result| call.finish(result))
}

/// Multiplies the even 32-bit lanes into 64-bit ones.
fn widening_multiply(call: &mut Call, signed: bool) -> Option<()> {
    let ([a, b], ty) = (call.args()?, call.result);
    let mut operands = [call.cast(CastOp::BitCast, a, ty)?, call.cast(CastOp::BitCast, b, ty)?];
    for operand in &mut operands {
        let steps: &[(BinaryOp, i64)] =
            if signed { &[(BinaryOp::Shl, 32), (BinaryOp::AShr, 32)] } else { &[(BinaryOp::And, 0xFFFF_FFFF)] };
        for &(op, amount) in steps {
            *operand = call.binary(op, *operand, call.int(ty, amount)?)?;
        }
    }
    call.binary(BinaryOp::Mul, operands[0], operands[1]).and_then(|product| call.finish(product))
}

/// As many of the argument's first lanes as the result has. `doubled` shuffles it with itself instead of `poison`.
fn low_lanes(call: &mut Call, doubled: bool) -> Option<Value> {
    let ([source], count) = (call.args()?, call.lanes(call.result)?);
    if call.lanes(call.ty(source))? == count {
        Some(source)
    } else {
        call.shuffle(source, doubled.then_some(source), 0..count)
    }
}

fn convert_low_lanes(call: &mut Call, op: CastOp) -> Option<()> {
    let is_float = matches!(op, CastOp::SiToFp | CastOp::FpExt);
    let lanes = low_lanes(call, is_float)?;
    let result = call.cast(op, lanes, call.result)?;
    let result =
        if is_float { call.named(result, if op == CastOp::FpExt { "cvtps2pd" } else { "cvt" }) } else { result };
    call.finish(result)
}

fn convert_halves(call: &mut Call) -> Option<()> {
    let lanes = low_lanes(call, true)?;
    let halves = call.cast(CastOp::BitCast, lanes, call.module.types.shaped_like(Type::HALF, call.result))?;
    let result = call.cast(CastOp::FpExt, halves, call.result).map(|result| call.named(result, "cvtph2ps"))?;
    call.finish(result)
}

fn mark_streaming(call: &mut Call, inst: Inst) {
    let node = call.module.metadata.tuple(&[call.module.const_int(Type::I32, 1).into()]);
    call.editor.body.attach(inst, AttachmentKind::NONTEMPORAL, node);
}

fn natural_alignment(call: &Call, ty: Type) -> Option<Align> {
    Align::from_bytes(call.module.types.primitive_bits(ty)?.0 / 8)
}

fn store(call: &mut Call) -> Option<()> {
    let ([address, mut value], zero, mut align) = (call.args()?, call.int(Type::I64, 0)?, Align::ONE);
    if call.name.contains("storel") {
        let pair = call
            .cast(CastOp::BitCast, value, call.module.types.vector(Type::I64, 2, false))
            .map(|pair| call.named(pair, "cast"))?;
        value = call.extract(pair, zero)?;
    } else if call.name.contains("sse4a") {
        value = call.extract(value, zero).map(|lane| call.named(lane, "extractelement"))?;
    } else if call.name.contains("movnt") {
        align = natural_alignment(call, call.ty(value))?;
    }
    let store = call.store(value, address, align);
    if call.name.contains("movnt") {
        mark_streaming(call, store);
    }
    call.remove()
}

fn streaming_load(call: &mut Call) -> Option<()> {
    let [address] = call.args()?;
    let load = call.load(call.result, address, natural_alignment(call, call.result)?);
    mark_streaming(call, load);
    call.finish(load)
}

fn broadcast_scalar(call: &mut Call) -> Option<()> {
    let ([address], element) = (call.args()?, call.module.types.scalar(call.result));
    let scalar = call.load(element, address, call.module.layout(element)?.align).into();
    let mut vector = call.module.const_poison(call.result).into();
    for lane in 0..call.lanes(call.result)? {
        vector = call.insert(vector, scalar, call.int(Type::I32, lane.into())?)?;
    }
    call.finish(vector)
}

fn broadcast_half(call: &mut Call) -> Option<()> {
    let ([address], count) = (call.args()?, call.lanes(call.result).filter(|&count| count > 1)?);
    let half = call.load(
        call.module.types.vector(call.module.types.scalar(call.result), count / 2, false),
        address,
        Align::ONE,
    );
    call.shuffle(half.into(), None, (0..count).map(|lane| lane % (count / 2))).and_then(|vector| call.finish(vector))
}

/// Shuffles the first argument. `source` takes a lane of the result, their count and the immediate.
fn permute(call: &mut Call, source: fn(u32, u32, u32) -> u32) -> Option<()> {
    let (vector, count) = (*call.args.first()?, call.lanes(call.result)?);
    let control = call.args.get(1).map(|&control| call.immediate(control));
    let bits = control.unwrap_or(Some(0))? as u32;
    call.shuffle(vector, control.map(|_| vector), (0..count).map(|lane| source(lane, count, bits)))
        .and_then(|result| call.finish(result))
}

fn blend(call: &mut Call) -> Option<()> {
    let ([a, b, control], count) = (call.args()?, call.lanes(call.result)?);
    let control = call.immediate(control)?;
    call.shuffle(a, Some(b), (0..count).map(|lane| lane + count * (control >> (lane % 8) & 1) as u32))
        .and_then(|result| call.finish(result))
}

fn insert_half(call: &mut Call) -> Option<()> {
    let ([whole, half, control], count) = (call.args()?, call.lanes(call.result).filter(|&count| count > 1)?);
    let (which, size) = (call.immediate(control)? as u32 % 2, count / 2);
    let widened = call.shuffle(half, None, (0..count).map(|lane| lane.min(size)))?;
    let mask = (0..count).map(|lane| if lane / size == which { count + lane % size } else { lane });
    call.shuffle(whole, Some(widened), mask).and_then(|result| call.finish(result))
}

fn permute_halves(call: &mut Call) -> Option<()> {
    let ([a, b, control], count) = (call.args()?, call.lanes(call.result).filter(|&count| count > 1)?);
    let (control, size) = (call.immediate(control)? as u32, count / 2);
    let zero = call.module.const_zero(call.result).into();
    let [low, high] = [control, control >> 4].map(|bits| {
        if bits & 8 != 0 {
            zero
        } else if bits & 2 != 0 {
            b
        } else {
            a
        }
    });
    let mask = (0..count).map(|lane| lane % size + lane / size * count + (control >> (lane / size * 4) & 1) * size);
    call.shuffle(low, Some(high), mask).and_then(|result| call.finish(result))
}

/// Shifts each 128-bit half by whole bytes. The count is in bits unless the name ends in `.bs`.
fn shift_bytes(call: &mut Call) -> Option<()> {
    let ([value, amount], count) = (call.args()?, call.lanes(call.result)? * 8);
    let shift = call.immediate(amount)? as u32 / if call.name.ends_with(".bs") { 1 } else { 8 };
    let ty = call.module.types.vector(Type::I8, count, false);
    let (bytes, zero) = (
        call.cast(CastOp::BitCast, value, ty).map(|bytes| call.named(bytes, "cast"))?,
        call.module.const_zero(ty).into(),
    );
    let shifted = if shift >= 16 {
        zero
    } else if call.name.contains("psll") {
        call.shuffle(
            zero,
            Some(bytes),
            (0..count).map(|lane| if lane % 16 >= shift { count + lane - shift } else { 16 + lane - shift }),
        )?
    } else {
        call.shuffle(
            bytes,
            Some(zero),
            (0..count).map(|lane| if lane % 16 + shift < 16 { lane + shift } else { count - 16 + lane + shift }),
        )?
    };
    let result = call.cast(CastOp::BitCast, shifted, call.result).map(|result| call.named(result, "cast"))?;
    call.finish(result)
}

fn negate(call: &mut Call, value: Value) -> Option<Value> {
    call.module.types.is_float_like(call.ty(value)).then(|| call.operation(call.ty(value), ExprOp::FNeg, &[value]))
}

fn fused_multiply_add(call: &mut Call) -> Option<()> {
    let (mut operands, zero) = (call.args::<3>()?, call.int(Type::I64, 0)?);
    let is_scalar = call.name.ends_with(".ss") || call.name.ends_with(".sd");
    for operand in operands.iter_mut().filter(|_| is_scalar) {
        *operand = call.extract(*operand, zero)?;
    }
    for (marker, index) in [("vfnm", usize::from(is_scalar)), ("msub", 2)] {
        if call.name.contains(marker) {
            operands[index] = negate(call, operands[index])?;
        }
    }
    let mut result = call.call("llvm.fma", &[call.ty(operands[0])], &operands)?.into();
    if is_scalar {
        let rest = if call.name.contains("fma4") { call.module.const_zero(call.result).into() } else { call.args[0] };
        result = call.insert(rest, result, zero)?;
    }
    call.finish(result)
}
