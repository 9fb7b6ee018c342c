//! Prints each instruction as it runs, with the values of its operands and its result.

use crate::emit::Code;
use crate::{Program, Site};
use ir_core::{Body, FloatKind, GlobalId, HashMap, Inst, Module, Op, Opcode, Type, TypeKind, Value, float};
use ir_text::{Lister, Listing};
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// Larger values are not shown.
const MAX_BYTES: u64 = 128;

// Which of an instruction's values a line shows.
const OPERANDS: u32 = 1;
const RESULT: u32 = 2;

fn size(module: &Module, ty: Type) -> Option<u64> {
    module.layout(ty).filter(|layout| !layout.scalable && layout.size <= MAX_BYTES).map(|layout| layout.size)
}

/// The arguments and instructions whose values are passed to [`print`], in order.
fn shown(module: &Module, body: &Body, inst: Inst, parts: u32) -> Vec<Inst> {
    let mut values = Vec::new();
    for operand in body.operands(inst).iter().filter_map(|operand| operand.as_inst()).filter(|_| parts & OPERANDS != 0)
    {
        values.extend((!values.contains(&operand)).then_some(operand));
    }
    values.extend((parts & RESULT != 0).then_some(inst));
    values.retain(|&value| size(module, body.ty(value)).is_some());
    values
}

/// Adds the printing to a function whose first `written` handles are those of the input.
pub fn instrument(code: &mut Code, written: usize) {
    let (original, mut scratch) = (&Program::get().module, None);
    let Some(body) = original[code.function].body() else { return };
    let mut show = |code: &mut Code, inst: Inst, parts: u32| {
        let values = shown(original, body, inst, parts);
        let sizes = values.iter().map(|&value| size(original, body.ty(value)).unwrap_or_default());
        let (room, mut offset) = (code.scratch(&mut scratch, sizes.clone().sum()), 0);
        for (&value, size) in values.iter().zip(sizes) {
            code.store(value.into(), room, offset);
            offset += size as isize;
        }
        code.call(print as _, Type::VOID, &[code.site(inst), code.int(Type::I32, parts.into()), room]);
    };
    // Backward, so that what is printed after one instruction goes before what is printed ahead of the next.
    for inst in (body.argument_count()..written).rev().map(Inst::new) {
        let opcode = body.opcode(inst);
        // What may not finish is shown before it runs.
        let may_stop = opcode.is_call() || opcode.is_terminator() || opcode == Opcode::Store;
        if body.ty(inst) != Type::VOID && code.go_after(inst) {
            show(code, inst, if may_stop || opcode == Opcode::Phi { RESULT } else { OPERANDS | RESULT });
        }
        if (may_stop || body.ty(inst) == Type::VOID) && !code.follows_must_tail(inst) {
            code.anchor = inst;
            show(code, inst, OPERANDS);
        }
    }
}

fn value_text(module: &Module, ty: Type, bytes: &[u8]) -> String {
    let number = |bits: u32| {
        bytes.iter().take(bits.div_ceil(8) as usize).rev().fold(0u128, |high, &byte| high << 8 | u128::from(byte))
    };
    let list = |elements: &mut dyn Iterator<Item = (Type, u64)>| {
        elements.map(|(ty, offset)| value_text(module, ty, &bytes[offset as usize..])).collect::<Vec<_>>().join(", ")
    };
    let stride = |ty| size(module, ty).unwrap_or_default();
    match module.types.kind(ty) {
        TypeKind::Int(1) => (bytes[0] & 1 != 0).to_string(),
        TypeKind::Int(bits @ ..=128) => ((number(bits) << (128 - bits)) as i128 >> (128 - bits)).to_string(),
        TypeKind::Float(FloatKind::Float) => format!("{:?}", f32::from_bits(number(32) as u32)),
        TypeKind::Float(kind) if let Some((bits, _)) = float::convert(kind, number(kind.bits()), FloatKind::Double) => {
            format!("{:?}", f64::from_bits(bits as u64))
        }
        TypeKind::Pointer(_) if number(64) == 0 => "null".into(),
        TypeKind::Pointer(_) => format!("{:#x}", number(64)),
        TypeKind::Array { element, len } => {
            format!("[{}]", list(&mut (0..len.min(MAX_BYTES)).map(|index| (element, index * stride(element)))))
        }
        TypeKind::Vector { element: Type::I1, len, .. } => {
            let lanes = (0..len as usize).map(|lane| (bytes[lane / 8] >> (lane % 8) & 1 != 0).to_string());
            format!("<{}>", lanes.collect::<Vec<_>>().join(", "))
        }
        TypeKind::Vector { element, len, .. }
            if module.layout(element).is_some_and(|layout| layout.bits == 8 * layout.size) =>
        {
            format!("<{}>", list(&mut (0..len.into()).map(|index| (element, index * stride(element)))))
        }
        TypeKind::Struct(structure) if let Some(layout) = module.layout(ty) => {
            format!("{{ {} }}", list(&mut structure.fields.iter().copied().zip(layout.offsets.iter().copied())))
        }
        _ => bytes[..stride(ty) as usize].iter().rev().fold("0x".into(), |text, byte| format!("{text}{byte:02x}")),
    }
}

struct Printer {
    lister: Lister<'static>,
    listings: HashMap<GlobalId, Listing>,
    /// The function of the previous line.
    function: Option<GlobalId>,
}

unsafe extern "C" fn print(site: Site, parts: u32, mut values: *const u8) {
    static PRINTER: Mutex<Option<Printer>> = Mutex::new(None);
    let (module, Some((function, Some(inst)))) = (&Program::get().module, Program::get().locate(site)) else { return };
    let Some(body) = module[function].body() else { return };
    let _errno = crate::runtime::KeptErrno::new();
    let mut printer = PRINTER.lock().unwrap_or_else(PoisonError::into_inner);
    let printer = printer.get_or_insert_with(|| Printer {
        lister: Lister::new(module),
        listings: HashMap::default(),
        function: None,
    });
    let listing = printer.listings.entry(function).or_insert_with(|| printer.lister.list(body));
    let mut results = String::new();
    for value in shown(module, body, inst, parts) {
        let length = size(module, body.ty(value)).unwrap_or_default() as usize;
        // SAFETY: the rewritten code has put these values there, one after another.
        let bytes = unsafe { std::slice::from_raw_parts(values, length) };
        values = values.wrapping_add(length);
        let separator = if results.is_empty() {
            "  ; "
        } else if value == inst {
            " -> "
        } else {
            ", "
        };
        results +=
            &format!("{separator}{} = {}", listing.name(Value::from(value)), value_text(module, body.ty(value), bytes));
    }
    let (block, is_return) =
        (body.block_of(inst), parts == RESULT && matches!(body.op(inst), Op::Call(_) | Op::Invoke { .. }));
    let mut text = String::new();
    if printer.function.replace(function) != Some(function) || (inst == body.first_inst(block) && !is_return) {
        text = format!("{} {}:\n", module.global_text(function), listing.name(block.into()));
    }
    text += &format!("  {}{results}\n", if is_return { "(returned)" } else { listing.line(inst) });
    // SAFETY: this flushes every stream, so that the program's own output stays in step.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let _ = std::io::stderr().write_all(text.as_bytes());
}
