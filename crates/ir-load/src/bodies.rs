//! The path that each function body takes: read, upgrade, verify.
//!
//! As in LLVM, debug info that is broken or of an old version is dropped with a warning. That is decided for the
//! whole module, so finding it in one body means starting over with all of them.

use crate::report::Location;
use crate::{Input, Options, Report, Severity};
use ir_core::{Body, BodySource, Diagnostic, GlobalId, Module, parallel};
use ir_upgrade::{Format, Upgrader};
use ir_verify::{Fault, Verifier};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The most errors, and the most warnings, that are given for one input.
const MAX_MESSAGES: usize = 20;

/// Bodies as they are in the file.
pub(crate) enum Reader<'a> {
    Text(Box<ir_text::TextBodies<'a>>),
    Bitcode(Box<ir_bitcode::Bodies<'a>>),
}

impl<'a> Reader<'a> {
    /// The module is boxed, as each copy of it on the stack would cost page faults.
    pub fn open(input: &'a Input, options: &Options) -> Result<(Box<Module>, Self), Diagnostic> {
        if ir_bitcode::is_bitcode(input.bytes()) {
            // Text is about eight times the size.
            parallel::prepare(8 * input.bytes().len());
            return Self::open_bitcode(input, options);
        }
        parallel::prepare(input.bytes().len());
        let (module, bodies) = ir_text::parse(input.bytes(), input.name(), options.choose_layout)?;
        Ok((Box::new(module), Self::Text(Box::new(bodies))))
    }

    fn open_bitcode(input: &'a Input, options: &Options) -> Result<(Box<Module>, Self), Diagnostic> {
        let modules = ir_bitcode::modules(input.bytes())?;
        let count = modules.len();
        let chosen =
            options.module_index.or((count == 1).then_some(0)).and_then(|index| modules.into_iter().nth(index));
        let several = || {
            Diagnostic::new(format!("the file holds {count} modules"))
                .with_help("ll-dis writes each to a file of its own")
        };
        let (module, bodies) = chosen.ok_or_else(several)?.read(input.name(), options.choose_layout)?;
        Ok((Box::new(module), Self::Bitcode(Box::new(bodies))))
    }

    fn source(&self) -> &dyn BodySource {
        match self {
            Self::Text(bodies) => &**bodies,
            Self::Bitcode(bodies) => &**bodies,
        }
    }

    fn locate(&self, module: &Module, place: ir_core::Place, body: Option<&Body>) -> Location {
        let of_node = |node| if let Self::Text(text) = self { text.node_offset(node) } else { None };
        Location::new(module, place, body, place.node.and_then(of_node))
    }

    fn format(&self) -> Format {
        match self {
            Self::Text(_) => Format::Text,
            Self::Bitcode(_) => Format::Bitcode,
        }
    }
}

/// The function bodies of a module that is being [streamed](Input::stream). Each is upgraded and verified.
pub struct Bodies<'a> {
    input: &'a Input,
    options: Options,
    reader: Reader<'a>,
    upgrader: Upgrader,
    verifier: Box<Verifier>,
    /// By [`GlobalId`].
    verified: Vec<AtomicBool>,
    strips_debug_info: bool,
    found_broken_debug_info: AtomicBool,
    /// Why some body could not be read. The module is then lost, and no time is spent on wording more errors.
    unreadable: OnceLock<Diagnostic>,
    /// Whether the user has been told that debug info is dropped.
    warned: AtomicBool,
    /// Warnings about bodies, which wait to be given in order.
    suspicions: std::sync::Mutex<Vec<Diagnostic>>,
}

impl BodySource for Bodies<'_> {
    fn load<'a>(
        &'a self,
        module: &'a Module,
        function: GlobalId,
        scratch: &'a mut Body,
    ) -> Result<&'a Body, Diagnostic> {
        if let Some(problem) = self.unreadable.get() {
            return Err(problem.clone());
        }
        self.read(module, function, scratch).inspect_err(|problem| _ = self.unreadable.set(problem.clone()))?;
        if !self.verified[function.index()].load(Ordering::Relaxed) {
            self.verifier.check_body(module, function, scratch).map_err(|fault| self.failure(fault))?;
            self.verified[function.index()].store(true, Ordering::Relaxed);
            // Bitcode is not written by hand.
            if matches!(self.reader, Reader::Text(_)) {
                ir_verify::find_suspicious(module, function, scratch, |warning| self.suspicions().push(warning));
            }
        }
        Ok(scratch)
    }

    fn weight_of(&self, module: &Module, global: GlobalId) -> usize {
        self.reader.source().weight_of(module, global)
    }
}

impl<'a> Bodies<'a> {
    pub(crate) fn new(
        input: &'a Input,
        options: Options,
        module: &mut Module,
        reader: Reader<'a>,
    ) -> Result<Self, Report> {
        let upgrader = Upgrader::new(module, reader.format());
        let upgrader = upgrader
            .map_err(|error| Report::new(input, Severity::Error, &error, |place| reader.locate(module, place, None)))?;
        let verified = (0..module.global_limit()).map(|_| AtomicBool::new(false)).collect();
        let strips_debug_info = module.int_flag("Debug Info Version") != Some(ir_upgrade::DEBUG_INFO_VERSION);
        let (verifier, found_broken_debug_info, unreadable, warned, suspicions) = Default::default();
        let bodies = Self {
            input,
            options,
            reader,
            upgrader,
            verifier,
            verified,
            strips_debug_info,
            found_broken_debug_info,
            unreadable,
            warned,
            suspicions,
        };
        if strips_debug_info && ir_upgrade::strip_module(module) {
            bodies.warn_of_old_debug_info(module);
        }
        Ok(bodies)
    }

    fn warn_of_old_debug_info(&self, module: &Module) {
        if !self.warned.swap(true, Ordering::Relaxed) {
            let why = match module.int_flag("Debug Info Version") {
                Some(version) => {
                    format!("its version is {version}, and only {} is understood", ir_upgrade::DEBUG_INFO_VERSION)
                }
                None => "the module has no \"Debug Info Version\" flag".into(),
            };
            self.warn(module, &Diagnostic::new(format!("dropping the debug info: {why}")));
        }
    }

    fn warn(&self, module: &Module, problem: &Diagnostic) {
        (self.options.warn)(&self.report(module, Severity::Warning, problem));
    }

    /// Reads and upgrades a body.
    fn read(&self, module: &Module, function: GlobalId, body: &mut Body) -> Result<(), Diagnostic> {
        self.reader.source().load(module, function, body)?;
        self.upgrader.upgrade_body(module, function, body)?;
        if self.strips_debug_info && ir_upgrade::strip_body(module, body) {
            self.warn_of_old_debug_info(module);
        }
        Ok(())
    }

    fn failure(&self, fault: Fault) -> Diagnostic {
        self.found_broken_debug_info.fetch_or(matches!(fault, Fault::DebugInfo(_)), Ordering::Relaxed);
        fault.into_diagnostic()
    }

    pub(crate) fn check_module(&self, module: &Module) -> Result<(), Diagnostic> {
        self.verifier.check_module(module).map_err(|fault| self.failure(fault))
    }

    /// Verifies every body that has not been loaded yet, in parallel, and then the module as a whole.
    pub fn verify_all(&self, module: &Module) -> Result<(), Diagnostic> {
        let mut remaining = module.definitions();
        remaining.retain(|function| !self.verified[function.index()].load(Ordering::Relaxed));
        let weigh = |&function: &GlobalId| self.weight_of(module, function);
        let results = parallel::map_uneven(&remaining, weigh, Body::default, |body, &function| {
            self.load(module, function, body).map(drop)
        });
        results.into_iter().collect::<Result<(), _>>()?;
        self.verifier.finish(module).map_err(|fault| self.failure(fault))?;
        let mut suspicions = std::mem::take(&mut *self.suspicions());
        suspicions.sort_by_key(|warning| (warning.place().global, warning.place().inst));
        suspicions.dedup();
        suspicions.iter().take(MAX_MESSAGES).for_each(|warning| self.warn(module, warning));
        Ok(())
    }

    fn suspicions(&self) -> std::sync::MutexGuard<'_, Vec<Diagnostic>> {
        self.suspicions.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Verifies from the start on one thread, so that the fault found does not depend on timing.
    fn first_fault(&self, module: &Module) -> Option<Fault> {
        let (verifier, mut body) = (Verifier::default(), Body::default());
        let mut check = || {
            verifier.check_module(module)?;
            for function in module.definitions() {
                self.read(module, function, &mut body).map_err(Fault::Invalid)?;
                verifier.check_body(module, function, &body)?;
            }
            verifier.finish(module)
        };
        check().err()
    }

    /// The first fault of the top level and of each function, which explain whatever else went wrong; or else `error`.
    pub(crate) fn explain(&self, module: &Module, error: &Diagnostic) -> Report {
        let (verifier, mut body) = (Verifier::default(), Body::default());
        let invalid =
            |result: Result<(), Fault>| if let Err(Fault::Invalid(problem)) = result { Some(problem) } else { None };
        let of_module = invalid(verifier.check_module(module));
        let of_function = |function| match self.read(module, function, &mut body) {
            // The rules for bodies take those for the top level for granted.
            Ok(()) => of_module.is_none().then(|| invalid(verifier.check_body(module, function, &body)))?,
            Err(problem) => Some(problem),
        };
        let mut problems: Vec<_> = module
            .definitions()
            .into_iter()
            .filter_map(of_function)
            .take(MAX_MESSAGES)
            .chain(of_module.clone())
            .collect();
        problems.dedup();
        let reports = problems.iter().map(|problem| self.report(module, Severity::Error, problem));
        reports.reduce(Report::and).unwrap_or_else(|| {
            self.report(module, Severity::Error, self.first_invalid(module).as_ref().unwrap_or(error))
        })
    }

    fn first_invalid(&self, module: &Module) -> Option<Diagnostic> {
        if let Fault::Invalid(problem) = self.first_fault(module)? { Some(problem) } else { None }
    }

    /// If verification failed on debug info, warns, strips it from the module and gets ready to start over.
    pub(crate) fn strip_if_broken(&mut self, module: &mut Module) -> bool {
        if !std::mem::take(self.found_broken_debug_info.get_mut())
            || self.strips_debug_info
            || self.unreadable.get().is_some()
        {
            return false;
        }
        let Some(Fault::DebugInfo(problem)) = self.first_fault(module) else { return false };
        self.warn(module, &problem.with_help("all debug info is dropped, and the rest of the module is used"));
        ir_upgrade::strip_module(module);
        (self.strips_debug_info, self.warned, self.verifier) = (true, true.into(), Box::default());
        self.verified.iter_mut().for_each(|verified| *verified.get_mut() = false);
        true
    }

    /// Loads every body into the module.
    pub(crate) fn load_all(&mut self, module: &mut Module) -> Result<(), Report> {
        let (functions, mut verifies) = (module.definitions(), true);
        let bodies = loop {
            let load = |scratch: &mut Body, &function: &GlobalId| {
                if verifies {
                    self.load(module, function, scratch).map(drop)
                } else {
                    self.read(module, function, scratch)
                }?;
                Ok(Box::new(scratch.clone()))
            };
            let attempt = || {
                verifies.then(|| self.check_module(module)).transpose()?;
                let weigh = |&function: &GlobalId| self.weight_of(module, function);
                let bodies = parallel::map_uneven(&functions, weigh, Body::default, load)
                    .into_iter()
                    .collect::<Result<Vec<_>, _>>()?;
                verifies.then(|| self.verify_all(module)).transpose().map(|_| bodies)
            };
            match attempt() {
                Ok(bodies) => break bodies,
                Err(_) if self.strip_if_broken(module) => {}
                Err(error) if verifies && self.options.tolerate_invalid && self.is_readable(module) => {
                    self.warn(module, &self.first_invalid(module).unwrap_or(error));
                    verifies = false;
                }
                Err(error) => return Err(self.explain(module, &error)),
            }
        };
        for (function, body) in functions.into_iter().zip(bodies) {
            if let Some(function) = module[function].as_function_mut() {
                function.body = Some(body);
            }
        }
        self.upgrader.finish(module);
        Ok(())
    }

    fn is_readable(&self, module: &Module) -> bool {
        let mut body = Body::default();
        module.definitions().into_iter().all(|function| self.read(module, function, &mut body).is_ok())
    }

    /// A problem with the module as text for the user, with its place in the input.
    pub fn report(&self, module: &Module, severity: Severity, problem: &Diagnostic) -> Report {
        Report::new(self.input, severity, problem, |place| {
            let (function, mut body) = (
                place.global.filter(|&id| {
                    place.inst.is_some() && module[id].as_function().is_some_and(|code| code.is_definition)
                }),
                Body::default(),
            );
            // Even if upgrading it fails, the body is there to locate the failure in.
            let has_body = function.is_some_and(|id| {
                self.read(module, id, &mut body).is_ok() || self.reader.source().load(module, id, &mut body).is_ok()
            });
            self.reader.locate(module, place, has_body.then_some(&body))
        })
    }
}
