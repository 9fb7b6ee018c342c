//! Runs a pipeline. Passes over functions that follow each other form a stretch: each body is opened once, goes
//! through the whole stretch on one thread, and is closed.

use crate::analysis::effects::Effects;
use crate::analysis::survey::Survey;
use crate::edit::debug::no_line;
use crate::function::Func;
use crate::passes::inline::{MAX_UNFINISHED_SIZE, Summary};
use crate::pipeline::{Action, Pass, Pipeline};
use crate::program::{Program, Unit};
use crate::schedule::Schedule;
use ir_core::{AttrKind, Block, Body, Diagnostic, GlobalId, HashMap, Module, parallel};

/// The work of optimising one instruction, in the units of [`parallel`].
const WEIGHT: usize = 400;

/// What one pass has just done.
pub struct Change<'a> {
    /// The name of the pass.
    pub pass: &'static str,
    /// The module as it is now.
    pub module: &'a Module,
    /// The function that it changed; none if it ran on the whole module.
    pub function: Option<GlobalId>,
}

type Observer<'a> = &'a mut dyn FnMut(Change<'_>) -> Result<(), Diagnostic>;

impl Pipeline {
    /// Optimises a valid module whose bodies are loaded. The result does not depend on the number of threads.
    pub fn run(&self, module: &mut Module) {
        self.run_stretches(module, None).expect("only an observer fails");
    }

    /// The same on one thread, showing `observer` each function that a pass changes, and the module after each pass
    /// over all of it. A function whose blocks have their addresses taken is shown only in the module. An error from
    /// the observer ends the run, and leaves the module unfit for use.
    pub fn run_observed(&self, module: &mut Module, observer: Observer<'_>) -> Result<(), Diagnostic> {
        self.run_stretches(module, Some(observer))
    }

    fn run_stretches(&self, module: &mut Module, mut observer: Option<Observer<'_>>) -> Result<(), Diagnostic> {
        let is_local = |pass: &Pass| !matches!(pass.action, Action::Module(_));
        for passes in self.passes.chunk_by(|a, b| is_local(a) && is_local(b)) {
            // It describes the code as it was.
            module.summary = None;
            match passes[0].action {
                Action::Module(run) => {
                    run(module);
                    let change = Change { pass: passes[0].names[0], module, function: None };
                    observer.as_mut().map_or(Ok(()), |observer| observer(change))?;
                }
                _ => self.run_stretch(module, passes, &mut observer)?,
            }
        }
        Ok(())
    }

    fn run_stretch(
        &self,
        module: &mut Module,
        passes: &[&Pass],
        observer: &mut Option<Observer<'_>>,
    ) -> Result<(), Diagnostic> {
        let is_ordered = passes.iter().any(|pass| matches!(pass.action, Action::CalleesFirst(_)));
        let schedule = if is_ordered { Schedule::callees_first(module) } else { Schedule::unordered(module) };
        let (survey, mut program) = (Survey::new(module), Program::new(module));
        program.is_for_size = self.is_for_size;
        for id in module.in_numbering_order() {
            let facts = program.facts_mut(id);
            facts.is_unshared = survey.is_unshared(module, id);
            let is_called_once = module[id].linkage.is_local() && !survey[id].escapes && survey[id].calls == 1;
            facts.only_caller = survey[id].last_caller.filter(|_| is_called_once);
        }
        let stretch = Stretch { passes, survey, schedule, inlines: passes.iter().any(|pass| pass.inlines()) };
        for id in module
            .definitions()
            .into_iter()
            .filter(|id| stretch.inlines && stretch.schedule.is_called_early[id.index()])
        {
            let is_small = module[id].body().is_some_and(|body| body.inst_count() <= MAX_UNFINISHED_SIZE);
            let unit = is_small.then(|| stretch.open(module, &program, id)).flatten();
            program.callees[id.index()] = unit.and_then(|unit| as_callee(module, &program, id, unit, false));
        }
        let mut moves = HashMap::default();
        for batch in &stretch.schedule.batches {
            let results = match observer {
                Some(observer) => batch
                    .iter()
                    .map(|&id| stretch.run_observed(module, &program, id, observer))
                    .collect::<Result<_, _>>()?,
                None => {
                    let weight =
                        batch.iter().filter_map(|&id| module[id].body()).map(|body| body.inst_count() * WEIGHT).sum();
                    parallel::map(batch, weight, || (), |(), &id| stretch.run(module, &program, id))
                }
            };
            for (&id, result) in batch.iter().zip(results) {
                let Some(Outcome { body, attrs, personality, moved, callee }) = result else { continue };
                let facts = program.facts_mut(id);
                (facts.attrs, facts.effects) = (attrs, Effects::of(module, module.attrs.function(attrs)));
                program.callees[id.index()] = callee;
                moves.extend(moved.map(|moved| (id, moved)));
                install(module, id, body, attrs, personality);
            }
        }
        module.adopt_late_declarations();
        module.move_block_addresses(&moves);
        Ok(())
    }
}

fn install(
    module: &mut Module,
    id: GlobalId,
    body: Body,
    attrs: ir_core::AttrList,
    personality: Option<ir_core::Const>,
) {
    if let Some(function) = module[id].as_function_mut() {
        (function.body, function.attrs, function.personality) = (Some(Box::new(body)), attrs, personality);
    }
}

fn as_callee(module: &Module, program: &Program, id: GlobalId, mut unit: Unit, is_finished: bool) -> Option<Unit> {
    unit.summary = Some(Summary::new(&mut Func::new(module, program, id, &mut unit), is_finished)?);
    Some(unit)
}

struct Stretch<'a> {
    passes: &'a [&'a Pass],
    survey: Survey,
    schedule: Schedule,
    inlines: bool,
}

/// A function at the end of a stretch.
struct Outcome {
    body: Body,
    attrs: ir_core::AttrList,
    personality: Option<ir_core::Const>,
    /// Where its blocks went, if their addresses are taken.
    moved: Option<Vec<Option<Block>>>,
    callee: Option<Unit>,
}

impl Stretch<'_> {
    fn open(&self, module: &Module, program: &Program, id: GlobalId) -> Option<Unit> {
        let body = module[id].body().filter(|body| !program.is_frozen(module, id, body))?;
        let is_wanted = self.inlines
            || !module.attrs.has(module.attrs.function(program.facts(module, id).attrs), AttrKind::OptimizeNone);
        let unit = is_wanted.then(|| Unit::open(module, id, body.clone(), self.survey[id].pinned.clone()))?;
        Some(Unit { is_recursive: self.schedule.is_recursive[id.index()], ..unit })
    }

    fn run(&self, module: &Module, program: &Program, id: GlobalId) -> Option<Outcome> {
        let mut unit = self.open(module, program, id)?;
        let (mut f, mut history) = (Func::new(module, program, id, &mut unit), History::default());
        self.passes.iter().for_each(|pass| history.run(pass, &mut f));
        Some(self.close(module, program, id, unit))
    }

    fn run_observed(
        &self,
        module: &mut Module,
        program: &Program,
        id: GlobalId,
        observer: Observer<'_>,
    ) -> Result<Option<Outcome>, Diagnostic> {
        let Some(mut unit) = self.open(module, program, id) else { return Ok(None) };
        let mut history = History::default();
        for pass in self.passes {
            let before = (unit.body.edits(), unit.attrs);
            history.run(pass, &mut Func::new(module, program, id, &mut unit));
            if before != (unit.body.edits(), unit.attrs) && unit.pinned.is_empty() {
                install(module, id, close_body(module, &unit), unit.attrs, unit.personality);
                observer(Change { pass: pass.names[0], module, function: Some(id) })?;
            }
        }
        Ok(Some(self.close(module, program, id, unit)))
    }

    fn close(&self, module: &Module, program: &Program, id: GlobalId, unit: Unit) -> Outcome {
        let (body, attrs, personality) = (close_body(module, &unit), unit.attrs, unit.personality);
        let moved = (!unit.pinned.is_empty()).then(|| unit.body.closed_blocks());
        // Opened afresh, it takes no room for what was erased.
        let is_wanted = self.inlines && (self.survey[id].calls > 0 || self.survey[id].escapes) && moved.is_none();
        let callee = is_wanted
            .then(|| as_callee(module, program, id, Unit { body: body.clone().into(), ..unit }, true))
            .flatten();
        Outcome { body, attrs, personality, moved, callee }
    }
}

fn close_body(module: &Module, unit: &Unit) -> Body {
    let mut body = unit.body.close(module);
    // A call that has become direct, or that came with a callee, could be inlined, and must then have a location.
    if !body.subprogram().is_null() {
        for inst in body.insts() {
            let callee = body.opcode(inst).is_call().then(|| body.operands(inst)[0].as_global()).flatten();
            if body.location(inst).is_null() && callee.is_some_and(|callee| !module.name(callee).starts_with(b"llvm."))
            {
                body.set_location(inst, no_line(module, body.subprogram()));
            }
        }
    }
    body
}

/// For each pass that has run on a function, the count of edits that it left. If that still stands, it has nothing to do.
#[derive(Default)]
struct History(Vec<(&'static str, u64)>);

impl History {
    fn run(&mut self, pass: &Pass, f: &mut Func) {
        let (Action::Function(run) | Action::CalleesFirst(run)) = pass.action else { return };
        if f.has_attr(AttrKind::OptimizeNone) {
            if pass.inlines() {
                crate::passes::inline::run_always(f);
            }
        } else if !self.0.contains(&(pass.names[0], f.edits())) {
            run(f);
            self.0.push((pass.names[0], f.edits()));
        }
    }
}
