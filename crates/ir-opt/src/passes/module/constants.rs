//! Finds constants that hold across functions: variables that are never written, and arguments that never vary.

use crate::analysis::effects::{READ, WRITE};
use crate::analysis::survey::{Survey, accessed_global};
use ir_core::{AttrKind, BodyEditor, Const, GlobalId, HashMap, Module, Opcode, Value};

fn is_optimised(module: &Module, id: GlobalId) -> bool {
    let has =
        |kind| module[id].as_function().is_some_and(|own| module.attrs.has(module.attrs.function(own.attrs), kind));
    !has(AttrKind::OptimizeNone) && !has(AttrKind::Naked)
}

/// LLVM's `globalopt`: a local variable that is never written becomes a constant, and one that is never read loses
/// its stores.
pub fn simplify_variables(module: &mut Module) {
    let survey = Survey::new(module);
    let mut is_unread = vec![false; module.global_limit()];
    for id in module.variables.clone().into_iter().filter(|&id| survey.is_unshared(module, id)).collect::<Vec<_>>() {
        is_unread[id.index()] = survey[id].touch == WRITE;
        if survey[id].touch == READ
            && let Some(variable) = module[id].as_variable_mut()
        {
            variable.is_constant = true;
        }
    }
    if !is_unread.contains(&true) {
        return;
    }
    for id in module.definitions().into_iter().filter(|&id| is_optimised(module, id)).collect::<Vec<_>>() {
        let Some(mut body) = module.take_body(id) else { continue };
        let is_dead = |&inst: &ir_core::Inst| {
            body.opcode(inst) == Opcode::Store
                && accessed_global(module, &body, body.operands(inst)[1]).is_some_and(|(id, _)| is_unread[id.index()])
        };
        let dead: Vec<_> = body.insts().filter(is_dead).collect();
        let mut editor = BodyEditor::new(&mut body);
        dead.into_iter().for_each(|store| editor.remove(store, None));
        editor.finish();
        module.set_body(id, body);
    }
}

/// The part of LLVM's `ipsccp` that puts an argument into a local function if every call passes the same constant.
pub fn propagate_arguments(module: &mut Module) {
    let survey = Survey::new(module);
    let mut arguments: HashMap<GlobalId, Vec<Option<Const>>> = HashMap::default();
    for body in module.functions.iter().filter_map(|&id| module[id].body()) {
        for call in body.insts().filter(|&inst| body.opcode(inst).is_call()).filter_map(|inst| body.op(inst).as_call())
        {
            let Some(id) = call.callee.as_global().filter(|&id| module[id].linkage.is_local() && !survey[id].escapes)
            else {
                continue;
            };
            let known =
                arguments.entry(id).or_insert_with(|| call.args.iter().map(|argument| argument.as_const()).collect());
            known
                .iter_mut()
                .zip(call.args)
                .for_each(|(known, given)| *known = known.filter(|&known| *given == known.into()));
        }
    }
    for id in module.definitions() {
        let (Some(known), Some(function)) = (arguments.get_mut(&id), module[id].as_function()) else { continue };
        let attrs = &module.attrs;
        for (index, constant) in known.iter_mut().enumerate() {
            // A pointer's attributes, and the function's, speak of accesses through the argument.
            let is_described = attrs.has(attrs.function(function.attrs), AttrKind::Memory)
                || attrs.iter(attrs.param(function.attrs, index)).iter().any(|own| {
                    own.kind().shape() == ir_core::AttrShape::Type
                        || matches!(own.kind(), AttrKind::NoAlias | AttrKind::SwiftError)
                });
            *constant = constant
                .filter(|&constant| !(is_described && module.types.is_pointer_like(module.const_type(constant))));
        }
        if !is_optimised(module, id) || known.iter().all(Option::is_none) {
            continue;
        }
        let Some(mut body) = module.take_body(id) else { continue };
        let constant =
            |value: Value, count: usize| *known.get(value.as_inst().filter(|inst| inst.index() < count)?.index())?;
        let count = body.argument_count();
        for inst in body.insts() {
            body.operands_mut(inst)
                .iter_mut()
                .for_each(|operand| *operand = constant(*operand, count).map_or(*operand, Value::from));
        }
        module.set_body(id, body);
    }
}
