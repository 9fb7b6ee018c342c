//! Variables, aliases and the headers of functions.

use crate::{Downgrader, Result};
use ir_core::{CallingConv, Global, GlobalId, GlobalKind};

impl Downgrader<'_> {
    /// What is to take the place of a global, whose body has been taken out.
    pub(crate) fn global(&self, id: GlobalId) -> Result<Global> {
        let (module, mut global) = (self.module, self.module[id].clone());
        for constant in global.constants_mut() {
            *constant = self.constant(*constant)?;
        }
        global.attachments.retain_mut(|attachment| self.attachment(attachment, true));
        let ty = global.value_type;
        [ty].into_iter().chain(module.types.parts(ty)).try_for_each(|ty| self.ty(ty))?;
        match &mut global.kind {
            GlobalKind::Variable(variable) => {
                variable.code_model.map_or(Ok(()), |_| self.require(18, "a variable's `code_model`"))?;
                variable.attrs = self.attribute_set(variable.attrs)?;
                if let Some(meant) = self.layouts.changed(module, ty) {
                    global.align.get_or_insert(meant.align);
                    variable.initializer = variable.initializer.map(|value| self.layouts.laid_out(module, value));
                    global.value_type =
                        variable.initializer.map_or(self.layouts.storage(module, ty), |value| module.const_type(value));
                }
            }
            GlobalKind::Function(function) => {
                self.convention(function.convention)?;
                function.attrs = self.attribute_list(function.attrs)?;
                for data in [&mut function.prefix, &mut function.prologue].into_iter().flatten() {
                    *data = self.layouts.laid_out(module, *data);
                }
            }
            GlobalKind::Alias(_) => global.value_type = self.layouts.storage(module, ty),
            GlobalKind::IFunc(_) => {}
        }
        Ok(global)
    }

    pub(crate) fn convention(&self, convention: CallingConv) -> Result<()> {
        let since = match convention.0 {
            102..=103 => 16,
            104..=105 => 17,
            106..=107 => 18,
            21 | 110..=111 => 19,
            112..=123 => 21,
            124..=127 => 22,
            _ => 0,
        };
        self.require(since, format_args!("the calling convention `{convention}`"))
    }
}
