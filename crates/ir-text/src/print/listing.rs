//! A function's instructions as separate lines, for traces and pictures.

use super::{Numbering, Output, Printer, Shared};
use ir_core::{Body, Inst, Module, Type, Value, ValueKind};

/// Makes listings of one module's functions.
pub struct Lister<'m> {
    shared: Shared<'m>,
}

/// The text of each instruction of one body, and the name of each of its values.
pub struct Listing {
    lines: Vec<String>,
    names: Vec<String>,
    block_names: Vec<String>,
}

impl<'m> Lister<'m> {
    /// This numbers the whole module, so it is best done once.
    pub fn new(module: &'m Module) -> Self {
        Self { shared: Shared::new(module, Numbering::new(module, 0)) }
    }

    /// Lists a body of the module.
    pub fn list(&self, body: &Body) -> Listing {
        let mut printer = Printer::new(&self.shared);
        printer.enter(body);
        let mut text = |print: &dyn Fn(&mut Printer<'_>)| {
            print(&mut printer);
            let bytes = std::mem::replace(&mut printer.out, Output::reusing(Vec::new())).finish();
            String::from_utf8_lossy(&bytes).lines().map(str::trim).collect::<Vec<_>>().join(" ")
        };
        let values = || body.arguments().chain(body.insts());
        let line = |inst: Inst| {
            if inst.index() < body.argument_count() { String::new() } else { text(&|p| p.instruction(inst)) }
        };
        Listing {
            lines: values().map(line).collect(),
            names: values()
                .map(|inst| if body.ty(inst) == Type::VOID { String::new() } else { text(&|p| p.inst_name(inst)) })
                .collect(),
            block_names: body.blocks().map(|block| text(&|p| p.block_name(block))).collect(),
        }
    }
}

impl Listing {
    /// An instruction on one line, without its attachments.
    pub fn line(&self, inst: Inst) -> &str {
        &self.lines[inst.index()]
    }

    /// The name or number of an argument, an instruction or a block, with its `%`; nothing for any other value.
    pub fn name(&self, value: Value) -> &str {
        match value.kind() {
            ValueKind::Inst(inst) => &self.names[inst.index()],
            ValueKind::Block(block) => &self.block_names[block.index()],
            _ => "",
        }
    }
}
