//! Constants.

use super::Printer;
use ir_core::{AsmFlags, Const, Constant, Expr, ExprOp, Flags, FloatKind, Type, TypeKind, float, sign_extend};

/// A float as LLVM spells it: in decimal if six digits give it exactly, and otherwise in hexadecimal.
pub fn float_text(kind: FloatKind, bits: u128) -> String {
    let (high, low) = ((bits >> 64) as u64, bits as u64);
    let double = match kind {
        FloatKind::Half => return format!("0xH{low:04X}"),
        FloatKind::BFloat => return format!("0xR{low:04X}"),
        FloatKind::X86Fp80 => return format!("0xK{high:04X}{low:016X}"),
        FloatKind::Fp128 => return format!("0xL{low:016X}{high:016X}"),
        FloatKind::PpcFp128 => return format!("0xM{low:016X}{high:016X}"),
        FloatKind::Float => float::widen_literal(low as u32),
        FloatKind::Double => low,
    };
    float::short_decimal(double).unwrap_or_else(|| format!("0x{double:X}"))
}

impl Printer<'_> {
    pub(super) fn typed_constant(&mut self, constant: Const) {
        self.ty(self.module.const_type(constant));
        self.out.byte(b' ');
        self.constant(constant);
    }

    #[inline]
    pub(super) fn constant(&mut self, constant: Const) {
        match (constant.as_immediate(), constant.as_global()) {
            (Some((Type::PTR, _)), _) => self.out.text("null"),
            (Some((Type::I1, 0)), _) => self.out.text("false"),
            (Some((Type::I1, _)), _) => self.out.text("true"),
            (Some((_, value)), _) => self.out.signed(value.into()),
            (_, Some(global)) => self.global_name(global),
            _ => self.interned_constant(constant),
        }
    }

    fn scalar(&mut self, ty: Type, bits: u128) {
        match self.module.types.kind(ty) {
            TypeKind::Float(kind) => self.out.text(float_text(kind, bits)),
            TypeKind::Int(width) => self.out.signed(sign_extend(bits as u64, width)),
            _ => {}
        }
    }

    fn interned_constant(&mut self, constant: Const) {
        let module = self.module;
        let is_number = |element: &Const| {
            matches!(
                module.constant(*element),
                Constant::Int { .. } | Constant::WideInt { .. } | Constant::Float { .. }
            )
        };
        match module.constant(constant) {
            Constant::Int { ty, bits } => self.scalar(ty, bits.into()),
            Constant::Float { ty, bits } => self.scalar(ty, bits),
            Constant::WideInt { .. } => self.out.display(module.const_as_big_int(constant, true).unwrap_or_default()),
            Constant::Zero(Type::TOKEN) => self.out.text("none"),
            Constant::Zero(ty) => {
                self.out.text(if module.types.address_space(ty).is_some() { "null" } else { "zeroinitializer" })
            }
            Constant::Undef(_) => self.out.text("undef"),
            Constant::Poison(_) => self.out.text("poison"),
            _ if let Some(element) =
                module.splat_value(constant).filter(|one| module.llvm_version >= 20 && is_number(one)) =>
            {
                self.out.text("splat (");
                self.typed_constant(element);
                self.out.byte(b')');
            }
            Constant::Data { ty, bytes } => self.data(ty, bytes),
            Constant::Aggregate { ty, elements } => {
                self.bracketed(ty, |p| p.commas(elements, |p, &element| p.typed_constant(element)))
            }
            Constant::Expr(expr) => self.expression(expr),
            Constant::Global(global) => self.global_name(global),
            Constant::BlockAddress { function, block } => {
                self.out.text("blockaddress(");
                self.global_name(function);
                self.out.text(", ");
                self.foreign_block(function, block);
                self.out.byte(b')');
            }
            Constant::DsoLocalEquivalent(global) => {
                self.out.text("dso_local_equivalent ");
                self.global_name(global);
            }
            Constant::NoCfi(global) => {
                self.out.text("no_cfi ");
                self.global_name(global);
            }
            Constant::PtrAuth(operands) => {
                let count =
                    operands.iter().rposition(|&operand| !module.is_zero(operand)).map_or(2, |last| last.max(1) + 1);
                self.out.text("ptrauth (");
                self.commas(&operands[..count], |p, &operand| p.typed_constant(operand));
                self.out.byte(b')');
            }
            Constant::InlineAsm(asm) => {
                self.out.text("asm ");
                AsmFlags::KEYWORDS
                    .iter()
                    .filter(|(_, flag)| asm.flags.contains(*flag))
                    .for_each(|(word, _)| self.word(word));
                self.commas([asm.text, asm.constraints], |p, text| p.out.quoted(&module.symbols[text]));
            }
        }
    }

    /// Elements within the brackets of their aggregate's type.
    fn bracketed(&mut self, ty: Type, elements: impl FnOnce(&mut Self)) {
        let (open, close) = match self.module.types.kind(ty) {
            TypeKind::Struct(structure) if structure.packed => ("<{ ", " }>"),
            TypeKind::Struct(_) => ("{ ", " }"),
            TypeKind::Vector { .. } => ("<", ">"),
            _ => ("[", "]"),
        };
        self.out.text(open);
        elements(self);
        self.out.text(close);
    }

    fn data(&mut self, ty: Type, bytes: &[u8]) {
        let element = self.module.types.element(ty, 0).unwrap_or(Type::I8);
        if element == Type::I8 && self.module.types.is_aggregate(ty) {
            self.out.byte(b'c');
            return self.out.quoted(bytes);
        }
        self.bracketed(ty, |p| {
            p.commas(bytes.chunks(element.data_element_size().unwrap_or(1)), |p, bytes| {
                p.ty(element);
                p.out.byte(b' ');
                p.scalar(element, bytes.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte)).into());
            });
        });
    }

    /// Each flag after a space.
    #[inline(always)]
    pub(super) fn flags(&mut self, flags: Flags) {
        match flags {
            _ if flags.is_empty() => {}
            Flags::INBOUNDS => self.out.text(" inbounds"),
            Flags::GEP => self.out.text(" inbounds nuw"),
            Flags::NSW => self.out.text(" nsw"),
            _ => self.other_flags(flags),
        }
    }

    fn other_flags(&mut self, mut flags: Flags) {
        for (word, flag) in Flags::KEYWORDS {
            if flags.contains(flag) {
                flags.remove(flag);
                self.out.byte(b' ');
                self.out.text(word);
            }
        }
    }

    /// A comma and a shuffle's mask, which is never written as `splat`.
    pub(super) fn shuffle_mask(&mut self, mask: Const) {
        self.out.text(", ");
        match self.module.constant(mask) {
            Constant::Data { ty, bytes } => {
                self.ty(ty);
                self.out.byte(b' ');
                self.data(ty, bytes);
            }
            _ => self.typed_constant(mask),
        }
    }

    fn expression(&mut self, expr: Expr<'_>) {
        self.out.text(expr.op.keyword());
        self.flags(expr.flags);
        match expr.op {
            ExprOp::ICmp(predicate) => self.out.display(format_args!(" {predicate}")),
            ExprOp::FCmp(predicate) => self.out.display(format_args!(" {predicate}")),
            ExprOp::Gep { in_range: Some((low, high)), .. } => {
                let [low, high] =
                    [low, high].map(|bound| self.module.const_as_big_int(bound, true).unwrap_or_default());
                self.out.display(format_args!(" inrange({low}, {high})"));
            }
            _ => {}
        }
        self.out.text(" (");
        if let ExprOp::Gep { source, .. } = expr.op {
            self.ty(source);
            self.out.text(", ");
        }
        let mask = expr.operands.last().filter(|_| expr.op == ExprOp::ShuffleVector);
        self.commas(&expr.operands[..expr.operands.len() - usize::from(mask.is_some())], |p, &operand| {
            p.typed_constant(operand)
        });
        mask.into_iter().for_each(|&mask| self.shuffle_mask(mask));
        if let ExprOp::Cast(_) = expr.op {
            self.out.text(" to ");
            self.ty(expr.ty);
        }
        self.out.byte(b')');
    }
}
