//! Watches a program run: stops it at undefined behaviour, or prints each instruction.
//!
//! Both work by rewriting the module so that it calls a runtime in this process, by address. The result can be run by
//! any engine in this process, and a program that is not watched pays nothing. Only one program can be watched.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod emit;
mod instrument;
mod library;
mod runtime;
mod trace;

use ir_core::{Diagnostic, GlobalId, Inst, Module};
use ir_load::{Input, Options, Report};
use std::sync::OnceLock;

/// The function that must be called, with no arguments, before any other of a module that is checked.
pub const START: &str = "ll.check.start";

/// What to watch for.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// Stop at undefined behaviour, with a message and status 1.
    pub check: bool,
    /// Print to standard error the instructions of the function with this name, or of all if it is empty.
    pub trace: Option<String>,
    /// The function whose result is the exit status.
    pub entry: String,
}

/// An instruction or a global of the module as it was written, as a number that the rewritten code can hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
struct Site(u32);

/// The program as it was written.
struct Program {
    input: &'static Input,
    module: Module,
    /// The first site of each global, by index. It is the global itself; its instructions follow.
    starts: Vec<u32>,
}

static PROGRAM: OnceLock<Program> = OnceLock::new();

impl Program {
    fn get() -> &'static Self {
        PROGRAM.get().expect("rewritten code runs only after `instrument`")
    }

    fn site(&self, global: GlobalId, inst: Option<Inst>) -> Site {
        Site(self.starts[global.index()] + inst.map_or(0, |inst| 1 + inst.index() as u32))
    }

    /// None for the default site, which stands for no place.
    fn locate(&self, site: Site) -> Option<(GlobalId, Option<Inst>)> {
        let index = self.starts.partition_point(|&start| start <= site.0).checked_sub(1)?;
        Some((
            GlobalId::new(index),
            (site.0 - self.starts[index]).checked_sub(1).map(|index| Inst::new(index as usize)),
        ))
    }
}

/// Loads `input`, and rewrites it to be watched.
pub fn instrument(input: &'static Input, options: &Options, watch: &Watch) -> Result<Module, Report> {
    // Functions and instructions get the same handles each time that an input is read.
    let (original, mut module) = (input.load(options)?, input.load(&Options { warn: |_| {}, ..*options })?);
    let size = |index| 1 + original[GlobalId::new(index)].body().map_or(0, |body| body.inst_count() as u32);
    let starts = (0..original.global_limit())
        .scan(1, |next, index| Some(std::mem::replace(next, *next + size(index))))
        .collect();
    PROGRAM
        .set(Program { input, module: original, starts })
        .map_err(|_| Report::error("ll-i", "only one program can be watched"))?;
    let traced =
        watch.trace.as_deref().map(|name| match module.find_global(name).filter(|&id| module[id].body().is_some()) {
            None if !name.is_empty() => Err(input.report(&module, &Diagnostic::no_such_function(&module, name))),
            only => Ok(only),
        });
    let traced = traced.transpose()?;
    let weight = ir_core::BodySource::weight(&ir_core::InMemory, &module);
    let bodies = module.definitions().into_iter().filter_map(|id| Some((id, module.take_body(id)?))).collect();
    let rewritten = ir_core::parallel::map_owned(bodies, weight, |_, (id, body): (GlobalId, ir_core::Body)| {
        let written = body.inst_count();
        let mut code = emit::Code::new(&module, id, body.into());
        if !module.attrs.has(
            module.attrs.function(module[id].as_function().map(|own| own.attrs).unwrap_or_default()),
            ir_core::AttrKind::Naked,
        ) {
            code.give_invokes_their_own_blocks();
            if traced.is_some_and(|only| only.is_none_or(|only| only == id)) {
                trace::instrument(&mut code, written);
            }
            if watch.check {
                instrument::function(&mut code, written, module.name(id) == watch.entry.as_bytes());
            }
        }
        (id, code.body.closed_blocks(), code.body.close(&module))
    });
    let mut moves = ir_core::HashMap::default();
    for (id, blocks, body) in rewritten {
        moves.insert(id, blocks);
        module.set_body(id, body);
    }
    module.adopt_late_declarations();
    module.move_block_addresses(&moves);
    if watch.check {
        instrument::globals(&mut module);
    }
    Ok(module)
}
