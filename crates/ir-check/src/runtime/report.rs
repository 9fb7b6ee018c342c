//! Says what went wrong and how the program got there, and ends it.

use super::access::Span;
use super::frames::{self, Frame};
use super::objects::{Kind, Object};
use crate::{Program, Site};
use ir_core::{BinaryOp, Body, CastOp, Diagnostic, Flags, GlobalId, Inst, Op, Place, Type};
use std::sync::atomic::Ordering::Relaxed;

const MAX_FRAMES_SHOWN: usize = 32;

/// What checked code finds out for itself.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Fault {
    Branch,
    Address,
    Callee,
    Divisor,
    Size,
    Argument,
    ExitStatus,
    NullCallee,
    DivisionByZero,
    DivisionOverflow,
    Unreachable,
    Assumption,
}

fn place(site: Site) -> Place {
    Program::get().locate(site).map_or(Place::default(), |(global, inst)| Place {
        global: Some(global),
        inst,
        ..Place::default()
    })
}

fn instruction(site: Site) -> Option<(GlobalId, &'static Body, Inst)> {
    let (id, inst) = Program::get().locate(site)?;
    Some((id, Program::get().module[id].body()?, inst?))
}

/// The name of the global or the instruction at `site`.
fn name(site: Site) -> String {
    let module = &Program::get().module;
    match (instruction(site), place(site).global) {
        (Some((_, body, inst)), _) => format!("`{}`", ir_text::Lister::new(module).list(body).name(inst.into())),
        (_, global) => format!("`{}`", global.map(|id| module.global_text(id)).unwrap_or_default()),
    }
}

/// "this load", or the name of the function that is called at `site`.
fn actor(site: Site) -> String {
    let Some((_, body, inst)) = instruction(site) else { return "a library".into() };
    match body.op(inst).as_call().and_then(|call| call.callee.as_global()) {
        Some(callee) => format!("`{}`", Program::get().module.global_text(callee)),
        None => format!("this `{}`", body.keyword(inst)),
    }
}

fn bytes(count: usize) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

fn object_name(object: &Object) -> String {
    if object.kind == Kind::Heap { "a heap block".into() } else { name(object.made_at()) }
}

/// Adds where `object` began, and where it ended.
fn with_history(problem: Diagnostic, object: &Object) -> Diagnostic {
    let (name, ended_at) = (object_name(object), object.ended_at.load(Relaxed));
    let problem = problem.with_note(
        place(object.made_at()),
        match object.kind {
            Kind::Heap => format!("the block of {} was allocated here", bytes(object.size)),
            Kind::Stack => format!("{name} is allocated here"),
            Kind::Variable | Kind::Constant => format!("{name} is defined here"),
        },
    );
    if matches!(ended_at, 0 | u32::MAX) {
        problem
    } else {
        problem.with_note(place(Site(ended_at)), "it was freed here")
    }
}

/// What an undefined value is called, and how it came about at `origin`.
fn cause(origin: Site) -> (&'static str, String) {
    use BinaryOp::{AShr, LShr, Shl};
    let Some((_, body, inst)) = instruction(origin) else { return ("an undefined value", String::new()) };
    let (module, keyword) = (&Program::get().module, body.keyword(inst));
    let is_written = body.operands(inst).iter().filter_map(|operand| operand.as_const()).any(|own| {
        module.is_undefined(own) || module.const_operands(own).iter().any(|&part| module.is_undefined(part))
    });
    let why = match body.op(inst) {
        _ if is_written => return ("an undefined value", "it comes from the `undef` or `poison` written here".into()),
        Op::Alloca { .. } => {
            return (
                "an uninitialised value",
                format!("it was read from {} before anything was stored there", name(origin)),
            );
        }
        Op::Call(_) | Op::Invoke { .. } => {
            return ("an uninitialised value", "it was read from this block before anything was stored there".into());
        }
        Op::Binary { op: Shl | LShr | AShr, flags, .. } if flags.is_empty() => {
            format!("this `{keyword}` shifted by at least the width of its type")
        }
        Op::Binary { op: Shl | LShr | AShr, .. } => {
            format!("this `{keyword}` shifted too far, or shifted out bits that its flags promise to keep")
        }
        Op::Binary { flags: Flags::NSW, .. } => format!("this `{keyword} nsw` had a signed overflow"),
        Op::Binary { flags: Flags::NUW, .. } => format!("this `{keyword} nuw` had an unsigned overflow"),
        Op::Binary { flags: Flags::EXACT, .. } => format!("this `{keyword} exact` had a remainder"),
        Op::Binary { flags: Flags::DISJOINT, .. } => "the operands of this `or disjoint` had a bit in common".into(),
        Op::Binary { .. } => format!("this `{keyword} nuw nsw` overflowed"),
        Op::Cast { op: CastOp::ZExt | CastOp::UiToFp, .. } => {
            format!("the operand of this `{keyword} nneg` was negative")
        }
        _ => format!("the operand of this `{keyword}` did not fit its result"),
    };
    ("poison", format!("the poison was made here: {why}"))
}

pub fn give_up(message: &str) -> ! {
    end(&ir_load::Report::error("ll-i", message))
}

fn end(report: &ir_load::Report) -> ! {
    // SAFETY: what the program has printed comes first, and none of its exit handlers may run in this state.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        report.print();
        libc::_exit(1)
    }
}

fn fail(frame: *mut Frame, site: Site, problem: Diagnostic) -> ! {
    let (program, mut sites) = (Program::get(), frames::sites(frame));
    sites[0] = site;
    sites.retain(|&site| site != Site::default());
    let mut trace = String::from("backtrace:");
    for (number, &site) in sites.iter().enumerate().take(MAX_FRAMES_SHOWN) {
        let function = place(site).global.map(|id| program.module.global_text(id)).unwrap_or_default();
        let at = instruction(site).and_then(|(_, body, inst)| {
            program.module.source_place(body.location(inst)).or_else(|| Some(program.input.place(body.position(inst)?)))
        });
        trace += &format!("\n  {number}: {function}{}", at.map(|at| format!(" at {at}")).unwrap_or_default());
    }
    if sites.len() > MAX_FRAMES_SHOWN {
        trace += &format!("\n     ... and {} more", sites.len() - MAX_FRAMES_SHOWN);
    }
    end(&program.input.report(&program.module, &problem.at(place(site))).followed_by(trace))
}

pub extern "C" fn stop(frame: *mut Frame, site: Site, fault: Fault, origin: Site) -> ! {
    let ((what, why), actor) = (cause(origin), actor(site));
    let problem = Diagnostic::new(match fault {
        Fault::Branch => format!("this branch depends on {what}"),
        Fault::Address => format!("the address of {actor} depends on {what}"),
        Fault::Callee => format!("the function that is called here depends on {what}"),
        Fault::Divisor => format!("the divisor of {actor} depends on {what}"),
        Fault::Size => format!("the size of {actor} depends on {what}"),
        Fault::Argument => format!("an argument of {actor} depends on {what}"),
        Fault::ExitStatus => format!("the exit status depends on {what}"),
        Fault::NullCallee => "this calls a null pointer".into(),
        Fault::DivisionByZero => format!("{actor} divides by zero"),
        Fault::DivisionOverflow => format!("{actor} divides the most negative number by -1, which overflows"),
        Fault::Unreachable => "the program has reached `unreachable`".into(),
        Fault::Assumption => "this assumption is false".into(),
    });
    fail(frame, site, if why.is_empty() { problem } else { problem.with_note(place(origin), why) })
}

#[cold]
pub fn bad_access(frame: *mut Frame, site: Site, span: Span, object: Option<&Object>) -> ! {
    let action = format!("{} {} {}", actor(site), if span.is_write { "writes" } else { "reads" }, bytes(span.size));
    let Some(object) = object else { fail(frame, site, Diagnostic::new(format!("{action} through a null pointer"))) };
    let (offset, name) = (span.address.wrapping_sub(object.start) as isize, object_name(object));
    let message = match object.kind {
        Kind::Heap if object.is_dead() => format!("{action} of a heap block that has been freed"),
        _ if object.is_dead() => format!("{action} of {name} after its function has returned"),
        Kind::Constant if span.is_write => format!("{action} of {name}, which is a constant"),
        _ => format!("{action} at offset {offset} of {name}, which has {}", bytes(object.size)),
    };
    fail(frame, site, with_history(Diagnostic::new(message), object))
}

pub fn bad_free(frame: *mut Frame, site: Site, pointer: usize, object: &Object) -> ! {
    let what = match object.kind {
        Kind::Heap if object.is_dead() => "a block that has been freed already".into(),
        Kind::Heap => format!("a pointer {} into a block, not its start", bytes(pointer - object.start)),
        _ => format!("{}, which is not on the heap", object_name(object)),
    };
    fail(frame, site, with_history(Diagnostic::new(format!("{} is given {what}", actor(site))), object))
}

/// The string at `start` runs into the end of `object`, or into its undefined bytes, at `address`.
pub fn unterminated(frame: *mut Frame, site: Site, start: usize, address: usize, object: &Object) -> ! {
    let (name, length) = (object_name(object), address - start);
    let past = match length {
        _ if address == object.start + object.size => {
            format!("past the end of {name}, which has {}", bytes(object.size))
        }
        0 => format!("{name}, which is not initialised there"),
        _ => format!("{name} past its {length} initialised byte{}", if length == 1 { "" } else { "s" }),
    };
    fail(
        frame,
        site,
        with_history(
            Diagnostic::new(format!("{} reads {past}: the string has no terminating zero", actor(site))),
            object,
        ),
    )
}

pub fn overlap(frame: *mut Frame, site: Site, size: usize, distance: usize) -> ! {
    let message = format!("{} copies {} between places that are only {distance} apart", actor(site), bytes(size));
    fail(frame, site, Diagnostic::new(message).with_help("`memmove` allows them to overlap"))
}

pub fn missing_argument(frame: *mut Frame, site: Site, given: usize) -> ! {
    fail(
        frame,
        site,
        Diagnostic::new(format!("the format of {} needs more arguments than the {given} that follow it", actor(site))),
    )
}

pub fn huge_alloca(frame: *mut Frame, site: Site, size: usize) -> ! {
    fail(frame, site, Diagnostic::new(format!("this `alloca` of {} is too large for the stack", bytes(size))))
}

/// Stops unless the call at `site`, whose type is not that of `callee`, passes and expects the same things.
#[cold]
pub fn check_signature(frame: *mut Frame, site: Site, callee: Site) {
    let module = &Program::get().module;
    let (Some((_, body, inst)), Some(id)) = (instruction(site), place(callee).global) else { return };
    let Some(call) = body.op(inst).as_call().filter(|call| !module.call_fits(body, call, module[id].value_type)) else {
        return;
    };
    let [made, own]: [Type; 2] = [call.signature, module[id].value_type];
    let message = format!(
        "this calls {} as `{}`, but its type is `{}`",
        name(callee),
        module.type_text(made),
        module.type_text(own)
    );
    fail(frame, site, Diagnostic::new(message).with_note(place(callee), format!("{} is defined here", name(callee))))
}
