//! The operations within a `DIExpression`, and which sequences of them are valid.

use super::Node;
use super::dwarf::*;

/// One operation of a `DIExpression`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExpressionOp {
    /// One of [`OPERATIONS`]; `u32::MAX` for a number too large to be one.
    pub code: u32,
    arguments: [u64; 2],
    count: usize,
}

impl ExpressionOp {
    /// Its arguments; fewer than it takes if the expression ends early.
    pub fn arguments(&self) -> &[u64] {
        &self.arguments[..self.count]
    }
}

#[allow(non_upper_case_globals, reason = "constants are spelt as in IR text")]
fn argument_count(code: u32) -> usize {
    match code {
        DW_OP_LLVM_convert
        | DW_OP_LLVM_fragment
        | DW_OP_LLVM_extract_bits_sext
        | DW_OP_LLVM_extract_bits_zext
        | DW_OP_bregx => 2,
        DW_OP_constu | DW_OP_consts | DW_OP_deref_size | DW_OP_plus_uconst | DW_OP_regx => 1,
        DW_OP_LLVM_tag_offset | DW_OP_LLVM_entry_value | DW_OP_LLVM_arg | DW_OP_breg0..=DW_OP_breg31 => 1,
        _ => 0,
    }
}

#[allow(non_upper_case_globals, reason = "constants are spelt as in IR text")]
impl<'a> Node<'a> {
    /// The operations of a `DIExpression`.
    pub fn operations(self) -> impl Iterator<Item = ExpressionOp> + Clone + 'a {
        let mut elements = self.elements();
        std::iter::from_fn(move || {
            let code = u32::try_from(elements.next()?).unwrap_or(u32::MAX);
            let count = argument_count(code).min(elements.len());
            let arguments = [0, 1].map(|index| if index < count { elements.next().unwrap_or(0) } else { 0 });
            Some(ExpressionOp { code, arguments, count })
        })
    }

    /// The offset and size in bits of the part of a variable that a `DIExpression` describes, if it is a part.
    pub fn fragment(self) -> Option<(u64, u64)> {
        self.operations().find(|op| op.code == DW_OP_LLVM_fragment).map(|op| op.arguments.into())
    }

    /// Whether a `DIExpression` is well formed.
    pub fn is_valid_expression(self) -> bool {
        let mut operations = self.operations().enumerate().peekable();
        let starts_with_first_argument = self.elements().take(2).eq([DW_OP_LLVM_arg.into(), 0]);
        while let Some((index, op)) = operations.next() {
            let next = operations.peek().map(|(_, next)| next.code);
            let valid = match op.code {
                _ if op.count < argument_count(op.code) => false,
                DW_OP_reg0..=DW_OP_reg31 | DW_OP_breg0..=DW_OP_breg31 => return true,
                DW_OP_LLVM_fragment => next.is_none(),
                DW_OP_stack_value => next.is_none_or(|next| next == DW_OP_LLVM_fragment),
                DW_OP_swap => self.elements().len() > 1,
                DW_OP_LLVM_entry_value => {
                    return index == usize::from(starts_with_first_argument) && op.arguments[0] == 1;
                }
                DW_OP_LLVM_implicit_pointer | DW_OP_LLVM_convert | DW_OP_LLVM_arg | DW_OP_LLVM_tag_offset => true,
                DW_OP_LLVM_extract_bits_sext | DW_OP_LLVM_extract_bits_zext => true,
                DW_OP_constu | DW_OP_consts | DW_OP_lit0 | DW_OP_dup | DW_OP_over | DW_OP_rot | DW_OP_drop => true,
                DW_OP_plus_uconst | DW_OP_plus | DW_OP_minus | DW_OP_mul | DW_OP_div | DW_OP_mod | DW_OP_neg
                | DW_OP_abs => true,
                DW_OP_or | DW_OP_and | DW_OP_xor | DW_OP_not | DW_OP_shl | DW_OP_shr | DW_OP_shra => true,
                DW_OP_deref
                | DW_OP_deref_size
                | DW_OP_xderef
                | DW_OP_regx
                | DW_OP_bregx
                | DW_OP_push_object_address => true,
                DW_OP_eq | DW_OP_ne | DW_OP_gt | DW_OP_ge | DW_OP_lt | DW_OP_le => true,
                _ => false,
            };
            if !valid {
                return false;
            }
        }
        true
    }
}
