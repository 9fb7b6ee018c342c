//! Modules that were made for another platform. One for a 64-bit little-endian machine often runs here unchanged.

use ir_core::{Body, BodySource, Constant, Diagnostic, Module, Op, parallel};

fn is_x86_64(triple: &str) -> bool {
    triple.starts_with("x86_64") || triple.starts_with("amd64")
}

/// Whether `triple` is this machine's, or says nothing.
fn is_host(triple: &str) -> bool {
    let is_vague = |part: &str| matches!(part, "" | "unknown" | "pc" | "none" | "elf");
    let is_linux = triple.contains("linux") || triple.split('-').skip(1).all(is_vague);
    triple.split('-').all(is_vague) || (is_x86_64(triple) && is_linux && !triple.ends_with("x32"))
}

/// The data layout to run a module with, for `ir_load::Options`. Another platform's module keeps its own, since
/// its front end computed sizes and offsets with it.
pub fn choose_layout(triple: &str, layout: &str) -> Option<String> {
    (layout.is_empty() || (is_x86_64(triple) && is_host(triple))).then(|| codegen::DATA_LAYOUT.into())
}

/// Refuses a module that cannot run here. For one that is for another platform but can, gives a warning.
pub fn check_platform(module: &Module, bodies: &dyn BodySource) -> Result<Option<Diagnostic>, Diagnostic> {
    let (triple, layout) = (String::from_utf8_lossy(&module.triple), module.data_layout());
    let arch = triple.split('-').next().unwrap_or_default();
    let is_64_bit = arch.contains("64")
        && !arch.ends_with("_32")
        && !arch.ends_with("_be")
        && !matches!(arch, "powerpc64" | "ppc64" | "mips64" | "sparc64");
    if layout.big_endian || layout.pointer_bits(0) != 64 || !(is_64_bit || is_host(&triple)) {
        let what = if triple.is_empty() {
            format!("the data layout \"{}\"", layout.text())
        } else {
            format!("the target {triple}")
        };
        return Err(Diagnostic::new(format!(
            "a module for {what} cannot run here, since it is not 64-bit and little-endian"
        )));
    } else if is_host(&triple) {
        return Ok(None);
    }
    let refusal = |what: &str| {
        Diagnostic::new(format!("{what} depends on {triple}, so this module cannot run on x86-64 Linux"))
            .with_help("compile the source for x86_64-unknown-linux-gnu")
    };
    if !module.inline_asm.is_empty() {
        return Err(refusal("its assembly"));
    }
    // Only Windows has its own variable arguments and struct passing on x86-64.
    let shares_abi = is_x86_64(&triple)
        && !["windows", "win32", "mingw", "cygwin", "uefi"].iter().any(|system| triple.contains(system));
    let check = |scratch: &mut Body, &function: &ir_core::GlobalId| {
        let body = bodies.load(module, function, scratch)?;
        let dependence = body.insts().find_map(|inst| {
            let callee = body.op(inst).as_call().and_then(|call| call.callee.as_const());
            match callee.map(|callee| module.constant(callee)) {
                Some(Constant::InlineAsm(asm)) if !asm.text.is_empty() => Some((inst, "inline assembly")),
                Some(Constant::Global(id)) if !shares_abi && module.name(id).starts_with(b"llvm.va_start") => {
                    Some((inst, "`va_start`"))
                }
                _ => (!shares_abi && matches!(body.op(inst), Op::VaArg(_))).then_some((inst, "`va_arg`")),
            }
        });
        dependence.map_or(Ok(()), |(inst, what)| Err(refusal(what).in_global(function).at_inst(inst)))
    };
    parallel::map(&module.definitions(), bodies.weight(module), Body::default, check)
        .into_iter()
        .collect::<Result<(), _>>()?;
    Ok(Some(Diagnostic::new(format!("this module is for {triple}; running it as if it were for x86-64 Linux"))))
}
