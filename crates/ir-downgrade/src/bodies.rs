//! Instructions and their attachments.

use crate::{Downgrader, Result};
use ir_core::{
    Attachment, AttachmentKind, BinaryOp, Body, BodyEditor, CastOp, Flags, Inst, Md, NodeKind, Op, Opcode, Ordering,
    RmwOp, Type,
};

impl Downgrader<'_> {
    pub(crate) fn body(&self, body: &mut Body) -> Result<()> {
        self.attachments(body);
        self.debug_records(body)?;
        let mut editor = BodyEditor::new(body);
        let insts = editor.body.insts();
        self.records_to_calls(&mut editor);
        for inst in insts {
            self.instruction(&mut editor, inst).map_err(|problem| problem.at_inst(inst))?;
        }
        editor.finish();
        Ok(())
    }

    fn instruction(&self, editor: &mut BodyEditor<'_>, inst: Inst) -> Result<()> {
        let (module, ty, body) = (self.module, editor.body.ty(inst), &mut *editor.body);
        self.ty(ty)?;
        // The callee is the business of `call`.
        let first = usize::from(body.opcode(inst).is_call());
        for operand in &mut body.operands_mut(inst)[first..] {
            if let Some(constant) = operand.as_const() {
                *operand = self.constant(constant)?.into();
            }
        }
        body.set_flags(inst, self.flags(body, inst));
        match body.op(inst) {
            Op::Cast { op, flags, value } => body.set(inst, ty, Op::Cast { op: self.cast(op), flags, value }),
            Op::Alloca { allocated, count, align, inalloca, swifterror } => {
                self.ty(allocated)?;
                let allocated = self.layouts.storage(module, allocated);
                body.set(inst, ty, Op::Alloca { allocated, count, align, inalloca, swifterror });
            }
            Op::Load { access, .. } => self.access(ty, access.ordering)?,
            Op::Store { value, access, .. } => self.access(body.value_type(module, value), access.ordering)?,
            Op::AtomicRmw { op, .. } => {
                let since = match op {
                    RmwOp::FMaximum | RmwOp::FMinimum => 21,
                    RmwOp::USubCond | RmwOp::USubSat => 20,
                    _ if module.types.vector_shape(ty).is_some() => 19,
                    RmwOp::UIncWrap | RmwOp::UDecWrap => 16,
                    _ => 0,
                };
                self.require(since, format_args!("`atomicrmw {op}` on `{}`", module.type_text(ty)))?;
            }
            Op::Gep { flags, source, base, indices } if self.layouts.has_moved(source) => {
                let mut address = base;
                for (source, index) in self.address_steps(source, indices)? {
                    let types = [address, index].map(|value| editor.body.value_type(module, value));
                    let ty = module.types.gep_result(types[0], [types[1]].into_iter());
                    address = editor
                        .insert_located(inst, ty, Op::Gep { flags, source, base: address, indices: &[index] })
                        .into();
                }
                editor.remove(inst, Some(address));
            }
            op if op.as_call().is_some() => self.call(editor, inst)?,
            _ => {}
        }
        Ok(())
    }

    /// The flags of `inst` that are not new.
    fn flags(&self, body: &Body, inst: Inst) -> Flags {
        let flags = body.flags(inst);
        let since = match body.op(inst) {
            _ if flags.is_empty() => 0,
            Op::Gep { .. } => return self.address_flags(flags),
            Op::Binary { op: BinaryOp::Or, .. } | Op::Cast { op: CastOp::ZExt, .. } => 18,
            Op::Cast { op: CastOp::Trunc | CastOp::UiToFp, .. } => 19,
            Op::Cast { .. } | Op::ICmp { .. } => 20,
            _ if self.module.types.as_struct(body.ty(inst)).is_some() => 20,
            _ => 0,
        };
        if self.version < since { Flags::empty() } else { flags }
    }

    fn access(&self, ty: Type, ordering: Ordering) -> Result<()> {
        let types = &self.module.types;
        if types.is_aggregate(ty) && self.layouts.has_moved(ty) {
            return Err(self.moved_type(ty));
        }
        let is_atomic_vector = ordering != Ordering::NotAtomic && types.vector_shape(ty).is_some();
        self.require(if is_atomic_vector { 22 } else { 0 }, "an atomic access to a vector")
    }

    fn attachments(&self, body: &mut Body) {
        body.function_attachments.retain_mut(|attachment| self.attachment(attachment, true));
        let may_be_undefined = |&(inst, own): &(Inst, &[Attachment])| {
            body.opcode(inst) == Opcode::Load && own.iter().all(|one| one.kind != AttachmentKind::NOUNDEF)
        };
        let undefined: Vec<Inst> = body.attached().filter(may_be_undefined).map(|(inst, _)| inst).collect();
        body.retain_attachments(|inst, attachment| {
            self.attachment(attachment, undefined.binary_search(&inst).is_err())
        });
    }

    /// Changes an attachment, and says whether it stays. A kind that an LLVM does not know does it no harm.
    pub(crate) fn attachment(&self, attachment: &mut Attachment, is_defined: bool) -> bool {
        let module = self.module;
        let elements = module.metadata.elements(attachment.node);
        let text = |index: usize| elements.get(index).and_then(|md| md.as_string()).map(|text| &module.symbols[text]);
        match attachment.kind {
            // Until LLVM 17 a value that broke one of these was undefined behaviour, and not merely poison.
            AttachmentKind::RANGE | AttachmentKind::NONNULL | AttachmentKind::ALIGN => is_defined || self.version >= 17,
            AttachmentKind::PROF if text(0) == Some(b"unknown") => false,
            AttachmentKind::PROF if text(1) == Some(b"expected") && self.version < 19 => {
                attachment.node = module.metadata.tuple(&[&elements[..1], &elements[2..]].concat());
                true
            }
            AttachmentKind::ANNOTATION => {
                let is_tuple = |&md: &Md| module.metadata.get_as(md, NodeKind::Tuple).is_some();
                self.version >= 17 || !elements.iter().any(is_tuple)
            }
            AttachmentKind::MEMPROF | AttachmentKind::CALLSITE => self.version >= 20,
            AttachmentKind::DI_ASSIGN_ID => self.version >= 16,
            _ => true,
        }
    }
}
