//! IR that is valid, and almost surely a mistake.

use ir_core::{Body, Diagnostic, GlobalId, Module, Place, Type};

/// Calls `warn` for each suspicious instruction in a valid body.
pub fn find_suspicious(module: &Module, function: GlobalId, body: &Body, mut warn: impl FnMut(Diagnostic)) {
    for inst in body.insts().filter(|&inst| body.opcode(inst).is_call()) {
        let Some((call, id)) = body.op(inst).as_call().and_then(|call| Some((call, call.callee.as_global()?))) else {
            continue;
        };
        let Some(callee) = module[id].as_function() else { continue };
        let (own, name) = (module.types.signature(module[id].value_type), || module.global_text(id));
        let declared = |problem: Diagnostic| {
            problem.with_note(Place { global: Some(id), ..Place::default() }, format!("`{}` is declared here", name()))
        };
        // `declare @f(...)` is how C declares a function without saying what it takes.
        let is_unprototyped = own.variadic && own.params.is_empty() && !callee.is_definition;
        let is_same = call.signature == module[id].value_type || is_unprototyped;
        let fits = is_same || module.call_fits(body, &call, module[id].value_type);
        let problem = if !fits || (!is_same && own.variadic && !module.types.signature(call.signature).variadic) {
            let [made, own] = [call.signature, module[id].value_type].map(|ty| module.type_text(ty));
            let problem =
                declared(Diagnostic::new(format!("this calls `{}` as `{made}`, but its type is `{own}`", name())));
            if fits {
                problem.with_help(format!(
                    "a variadic function is called with its whole type: `call {own} {}(...)`",
                    name()
                ))
            } else {
                problem
            }
        } else if call.convention != callee.convention {
            declared(Diagnostic::new(format!("this call has another calling convention than `{}`", name())))
        } else if own.variadic
            && module.name(id).ends_with(b"printf")
            && call.args.iter().skip(own.params.len()).any(|&argument| body.value_type(module, argument) == Type::FLOAT)
        {
            Diagnostic::new(format!("this passes a `float` to `{}`, which reads a `double`", name()))
                .with_help("convert it first, with `fpext float %x to double`")
        } else {
            continue;
        };
        warn(problem.in_global(function).at_inst(inst));
    }
}
