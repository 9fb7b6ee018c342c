//! Old forms at the top level: module flags, constructor lists, sections and named metadata.

use crate::Format;
use ir_core::module_flags::{ERROR, MAX, MIN, NAME as FLAGS, OVERRIDE};
use ir_core::{Const, Md, Module, Type};

/// Returns whether the module had the old marker for Objective-C's automatic reference counting.
pub fn upgrade(module: &mut Module, format: Format) -> bool {
    upgrade_flags(module);
    upgrade_sections(module);
    if format == Format::Text {
        return false;
    }
    upgrade_constructor_list(module, "llvm.global_ctors");
    upgrade_constructor_list(module, "llvm.global_dtors");
    if let Some(options) =
        module.flag("Linker Options").filter(|_| module.named_nodes("llvm.linker.options").is_empty())
    {
        let options =
            module.metadata.elements(options).iter().copied().filter(|option| option.node_index().is_some()).collect();
        *module.named_nodes_mut("llvm.linker.options") = options;
    }
    upgrade_arc_marker(module)
}

fn upgrade_flags(module: &mut Module) {
    let (mut flags, mut added) = (module.named_nodes(FLAGS).to_vec(), Vec::new());
    if module.flag("Objective-C Image Info Version").is_some() && module.flag("Objective-C Class Properties").is_none()
    {
        added.push(module.new_flag(OVERRIDE, "Objective-C Class Properties", module.const_int(Type::I32, 0)));
    }
    for node in &mut flags {
        let &[behavior, key, value] = module.metadata.elements(*node) else { continue };
        let (Some(behavior), Some(key)) =
            (behavior.as_const().and_then(|behavior| module.const_as_u64(behavior)), key.as_string())
        else {
            continue;
        };
        let key = &module.symbols[key];
        *node = match (key, behavior) {
            (b"PIC Level", ERROR | MAX) => module.new_flag(MIN, key, value),
            (b"PIE Level", ERROR) => module.new_flag(MAX, key, value),
            (_, ERROR) if key == b"branch-target-enforcement" || key.starts_with(b"sign-return-address") => {
                module.new_flag(MIN, key, value)
            }
            (b"amdgpu_code_object_version", _) => module.new_flag(behavior, "amdhsa_code_object_version", value),
            (b"Objective-C Image Info Section", _) if let Some(section) = value.as_string() => {
                let squeezed: Vec<u8> = module.symbols[section].iter().copied().filter(|&byte| byte != b' ').collect();
                module.new_flag(behavior, key, Md::string(module.symbols.intern(squeezed)))
            }
            (b"Objective-C Garbage Collection", _)
                if let Some(packed) = value
                    .as_const()
                    .filter(|&value| module.const_type(value) != Type::I8)
                    .and_then(|value| module.const_as_u64(value)) =>
            {
                // Swift kept its versions in the upper bytes.
                let byte = |ty, index: u32| module.const_int(ty, (packed >> (8 * index) & 0xFF) as i64);
                let swift = [
                    ("Swift ABI Version", Type::I32, 1),
                    ("Swift Major Version", Type::I8, 3),
                    ("Swift Minor Version", Type::I8, 2),
                ];
                added.extend(
                    swift
                        .iter()
                        .filter(|_| packed > 0xFF)
                        .map(|&(key, ty, index)| module.new_flag(ERROR, key, byte(ty, index))),
                );
                module.new_flag(ERROR, key, byte(Type::I8, 0))
            }
            _ => continue,
        };
    }
    if !flags.is_empty() {
        *module.named_nodes_mut(FLAGS) = [flags, added].concat();
    }
}

fn upgrade_sections(module: &mut Module) {
    let is_old = |id: &ir_core::GlobalId| module.symbols[module[*id].section].starts_with(b"__DATA, __objc_catlist");
    for id in module.variables.iter().copied().filter(is_old).collect::<Vec<_>>() {
        let parts: Vec<&[u8]> =
            module.symbols[module[id].section].split(|&byte| byte == b',').map(<[u8]>::trim_ascii).collect();
        module[id].section = module.symbols.intern(parts.join(&b','));
    }
}

/// Adds the third field, which names the data that a constructor belongs to.
fn upgrade_constructor_list(module: &mut Module, name: &str) -> Option<()> {
    let id = module.find_global(name)?;
    let old = module[id].as_variable()?.initializer?;
    let &[priority, function] = module.types.as_struct(module.types.element(module[id].value_type, 0)?)?.fields else {
        return None;
    };
    let entry_type = module.types.literal_struct(&[priority, function, Type::PTR], false);
    let entry =
        |&old: &Const| {
            Some(module.const_aggregate(
                entry_type,
                &[module.const_element(old, 0)?, module.const_element(old, 1)?, Const::NULL],
            ))
        };
    let entries = module.const_operands(old).iter().map(entry).collect::<Option<Vec<_>>>()?;
    let ty = module.types.array(entry_type, entries.len() as u64);
    let initializer = module.const_aggregate(ty, &entries);
    (module[id].value_type, module[id].as_variable_mut()?.initializer) = (ty, Some(initializer));
    module.variables.retain(|&other| other != id);
    module.variables.push(id);
    Some(())
}

/// Moves the marker from named metadata to a module flag.
fn upgrade_arc_marker(module: &mut Module) -> bool {
    const MARKER: &str = "clang.arc.retainAutoreleasedReturnValueMarker";
    let text = module.named_nodes(MARKER).first().and_then(|&node| module.metadata.elements(node).first()?.as_string());
    let Some(text) = text else { return false };
    let parts: Vec<&[u8]> = module.symbols[text].split(|&byte| byte == b'#').collect();
    let text = if parts.len() == 2 { module.symbols.intern(parts.join(&b';')) } else { text };
    let (marker, name) = (module.new_flag(ERROR, MARKER, Md::string(text)), module.symbols.intern(MARKER));
    module.named_nodes_mut(FLAGS).push(marker);
    module.named_metadata.retain(|named| named.name != name);
    true
}
