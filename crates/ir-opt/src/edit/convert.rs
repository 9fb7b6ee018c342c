//! Reads the bytes of one value as another, as a store followed by a load would. Types must be
//! [plain](Func::is_plain_type), and memory little-endian unless the sizes are equal.

use crate::function::Func;
use ir_core::{BinaryOp, CastOp, Flags, Inst, Type, Value};

impl Func<'_> {
    pub fn int_of_size(&self, bytes: u64) -> Type {
        self.module.types.int(8 * bytes as u32)
    }

    /// The bytes of `value` as an integer.
    pub fn emit_bytes(&mut self, anchor: Inst, value: Value) -> Value {
        let ty = self.type_of(value);
        let int = self.int_of_size(self.store_size(ty).unwrap_or_default());
        self.emit_cast(anchor, if ty == Type::PTR { CastOp::PtrToInt } else { CastOp::BitCast }, value, int)
    }

    /// The `ty` that lies `offset` bytes into `value`.
    pub fn emit_part(&mut self, anchor: Inst, value: Value, offset: u64, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        let mut bytes = self.emit_bytes(anchor, value);
        if offset > 0 {
            let count = self.number(self.type_of(bytes), 8 * offset);
            bytes = self.emit_binary(anchor, BinaryOp::LShr, Flags::empty(), bytes, count);
        }
        let int = self.int_of_size(self.store_size(ty).unwrap_or_default());
        let bytes = self.emit_cast(anchor, CastOp::Trunc, bytes, int);
        self.emit_cast(anchor, if ty == Type::PTR { CastOp::IntToPtr } else { CastOp::BitCast }, bytes, ty)
    }

    /// The `ty` that is made of `parts`, each with its offset.
    pub fn emit_whole(&mut self, anchor: Inst, parts: &[(u64, Value)], ty: Type) -> Value {
        if let &[(_, only)] = parts {
            return self.emit_part(anchor, only, 0, ty);
        }
        let int = self.int_of_size(self.store_size(ty).unwrap_or_default());
        let mut whole = self.number(int, 0);
        for &(offset, part) in parts {
            let bytes = self.emit_bytes(anchor, part);
            let wide = self.emit_cast(anchor, CastOp::ZExt, bytes, int);
            let placed = self.emit_binary(anchor, BinaryOp::Shl, Flags::empty(), wide, self.number(int, 8 * offset));
            whole = self.emit_binary(anchor, BinaryOp::Or, Flags::empty(), placed, whole);
        }
        self.emit_part(anchor, whole, 0, ty)
    }

    /// The `ty` whose every byte is the constant `byte`, if that can be written down.
    pub fn repeated_byte(&self, byte: Value, ty: Type) -> Option<Value> {
        let bits = self.int(byte)? * (u64::MAX / 255);
        if bits == 0 && self.module.types.is_int_like(ty) {
            return Some(self.module.const_zero(ty).into());
        }
        self.constant_of_bits(ty, bits).filter(|_| self.is_plain_type(ty)).map(Value::from)
    }
}
