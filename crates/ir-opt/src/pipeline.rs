//! The table of passes, the standard pipelines, and LLVM's syntax for naming them.

use crate::function::Func;
use crate::passes::loops::{self, hoist, idioms, rotate, unroll, widen};
use crate::passes::module::{constants, dead_globals};
use crate::passes::{
    attributes, combine, dce, dse, gvn, inline, lower, mem2reg, sccp, simplify_cfg, sink, sroa, tail_calls, threading,
};
use ir_core::{Diagnostic, Module};

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Function(fn(&mut Func)),
    /// One that looks at its callees, which must therefore have had their turn.
    CalleesFirst(fn(&mut Func)),
    Module(fn(&mut Module)),
}

/// One pass.
pub struct Pass {
    /// Its name, and then those of LLVM's passes that it also stands for.
    pub names: &'static [&'static str],
    /// What it does, in a line.
    pub summary: &'static str,
    pub(crate) action: Action,
}

impl Pass {
    pub(crate) fn inlines(&self) -> bool {
        matches!(self.names[0], "inline" | "always-inline")
    }
}

macro_rules! passes {
    ($([$($name:literal),+] $kind:ident $run:path, $summary:literal;)*) => {
        &[$(Pass { names: &[$($name),+], summary: $summary, action: Action::$kind($run) }),*]
    };
}

/// Every pass.
pub const PASSES: &[Pass] = passes! {
    ["mem2reg"] Function mem2reg::run, "turns variables on the stack into SSA values";
    ["sroa"] Function sroa::run, "cuts aggregates on the stack into scalars, and promotes them";
    ["instcombine", "instsimplify", "aggressive-instcombine", "lower-expect"] Function combine::run, "applies peephole rules";
    ["simplifycfg"] Function simplify_cfg::run, "joins blocks, settles branches, and turns small ones into selects";
    ["early-simplifycfg"] Function simplify_cfg::run_early, "the same without making selects";
    ["jump-threading"] Function threading::run, "skips branches that the way in has decided";
    ["sccp"] Function sccp::run, "propagates constants through branches and loops";
    ["early-cse", "correlated-propagation"] Function gvn::run_early, "removes repeated computations, loads and tests";
    ["gvn", "newgvn"] Function gvn::run, "the same, and loads that are known on some paths only";
    ["dce", "adce", "bdce"] Function dce::run, "removes unused instructions";
    ["dse"] Function dse::run, "removes stores that nothing reads";
    ["loop-simplify"] Function loops::simplify, "gives each loop a preheader and one latch";
    ["loop-rotate"] Function rotate::run, "moves a loop's test to its end";
    ["licm"] Function hoist::run, "moves what does not change out of loops";
    ["indvars"] Function widen::run, "widens loop counters that index memory";
    ["loop-idiom"] Function idioms::recognise, "turns loops into memset and memcpy";
    ["loop-deletion"] Function idioms::delete, "removes loops that do nothing";
    ["loop-unroll", "loop-unroll-full"] Function unroll::run, "unrolls loops that run a few times";
    ["tailcallelim"] Function tail_calls::remove_recursion, "turns tail recursion into loops";
    ["mark-tail-calls"] Function tail_calls::mark, "marks the calls that can become jumps";
    ["sink"] Function sink::run, "moves computations into the branch that needs them";
    ["codegenprepare"] Function sink::rematerialise, "repeats offsets and comparisons beside their uses";
    ["lower-constant-intrinsics"] Function lower::run, "answers llvm.is.constant and llvm.objectsize";
    ["inline"] CalleesFirst inline::run, "replaces calls by the code of their callees";
    ["always-inline"] CalleesFirst inline::run_always, "the same for alwaysinline functions only";
    ["function-attrs"] CalleesFirst attributes::run, "infers what each function cannot do";
    ["inferattrs"] Module crate::library::annotate, "gives the C library's functions their attributes";
    ["ipsccp"] Module constants::propagate_arguments, "propagates constant arguments into local functions";
    ["globalopt"] Module constants::simplify_variables, "finds variables that are never written or never read";
    ["elim-avail-extern"] Module dead_globals::drop_available_definitions, "drops available_externally bodies";
    ["globaldce", "strip-dead-prototypes"] Module dead_globals::run, "removes unused globals";
};

/// LLVM's passes that have nothing to do here: analyses are computed when they are needed, and input is always verified.
const IDLE: &[&str] = &["verify", "lcssa", "tbaa", "basic-aa", "basicaa", "no-op-module", "no-op-function"];
/// LLVM's names for nesting one kind of pass in another, which happens by itself here.
const GROUPS: &[&str] = &["module", "cgscc", "function", "loop", "loop-mssa", "devirt"];

const O1: &str = "inferattrs,globaldce,sroa,instcombine,early-simplifycfg,globalopt,\
    inline,sroa,early-cse,instcombine,simplifycfg,tailcallelim,loop-rotate,early-simplifycfg,licm,sccp,instcombine,dse,\
    dce,simplifycfg,function-attrs,elim-avail-extern,globaldce,\
    lower-constant-intrinsics,instcombine,simplifycfg,mark-tail-calls";

const O2: &str = "inferattrs,globaldce,sroa,instcombine,early-simplifycfg,ipsccp,globalopt,\
    inline,sroa,early-simplifycfg,early-cse,instcombine,early-simplifycfg,inline,sroa,jump-threading,instcombine,\
    simplifycfg,tailcallelim,licm,loop-rotate,early-simplifycfg,instcombine,licm,loop-unroll,early-simplifycfg,\
    instcombine,sroa,gvn,sccp,instcombine,early-simplifycfg,jump-threading,dse,dce,simplifycfg,instcombine,function-attrs,\
    elim-avail-extern,globaldce,globalopt,\
    lower-constant-intrinsics,loop-rotate,early-simplifycfg,licm,indvars,instcombine,loop-idiom,dce,loop-deletion,\
    early-simplifycfg,gvn,instcombine,dse,dce,simplifycfg,instcombine,sink,codegenprepare,mark-tail-calls,globaldce";

/// How hard to optimise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Only inline what must be.
    O0,
    /// The passes that gain most.
    O1,
    /// Every pass.
    O2,
    /// The same as `O2`.
    O3,
    /// As `O2`, without making code larger. It stands for `Oz` too.
    Os,
}

impl Level {
    /// The level spelt as after `-O`.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "0" => Self::O0,
            "1" => Self::O1,
            "2" => Self::O2,
            "3" => Self::O3,
            "s" | "z" => Self::Os,
            _ => return None,
        })
    }
}

/// Passes, in the order in which to run them.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub(crate) passes: Vec<&'static Pass>,
    pub(crate) is_for_size: bool,
}

impl Pipeline {
    /// The standard pipeline of a level.
    pub fn standard(level: Level) -> Self {
        let text = match level {
            Level::O0 => "always-inline",
            Level::O1 => O1,
            Level::O2 | Level::O3 | Level::Os => O2,
        };
        Self { is_for_size: level == Level::Os, ..Self::parse(text).expect("the standard pipelines name only passes") }
    }

    /// Whether `name` can stand alone in a pipeline.
    pub fn knows(name: &str) -> bool {
        IDLE.contains(&name) || PASSES.iter().any(|pass| pass.names.contains(&name))
    }

    /// Reads a pipeline as `opt -passes=` takes it, such as `function(sroa,gvn),default<O2>`. The options of a pass,
    /// in angle brackets, are accepted and not used.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let (mut pipeline, mut depth) = (Self::default(), 0usize);
        for piece in text.split_inclusive([',', '(', ')']) {
            let word = piece.trim_end_matches([',', '(', ')']).trim();
            let (name, options) = word.strip_suffix('>').and_then(|word| word.split_once('<')).unwrap_or((word, ""));
            match name {
                _ if piece.ends_with('(') && GROUPS.contains(&name) => depth += 1,
                _ if piece.ends_with('(') => return Err(Diagnostic::new(format!("`{name}` cannot hold other passes"))),
                "default" | "lto" | "thinlto" | "lto-pre-link" | "thinlto-pre-link" => {
                    let level = options.strip_prefix('O').and_then(Level::from_name);
                    pipeline.extend(&Self::standard(
                        level.ok_or_else(|| Diagnostic::new(format!("`{word}` needs a level, as in `{name}<O2>`")))?,
                    ));
                }
                "" | "require" | "invalidate" => {}
                _ if IDLE.contains(&name) => {}
                _ => pipeline.passes.push(PASSES.iter().find(|pass| pass.names.contains(&name)).ok_or_else(|| {
                    Diagnostic::new(format!("there is no pass `{name}`")).with_help("--print-passes lists them")
                })?),
            }
            if piece.ends_with(')') {
                depth = depth.checked_sub(1).ok_or_else(|| Diagnostic::new("the pipeline has a `)` too many"))?;
            }
        }
        if depth == 0 { Ok(pipeline) } else { Err(Diagnostic::new("the pipeline lacks a `)`")) }
    }

    /// Appends the passes of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.passes.extend(&other.passes);
        self.is_for_size |= other.is_for_size;
    }
}
