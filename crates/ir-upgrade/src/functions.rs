//! String attributes of functions that bitcode once had, and that are now said in other ways.

use ir_core::{Body, GlobalId, HashSet, Module, Op};

/// The functions whose floating-point atomics were all declared safe to do in hardware on AMD GPUs.
#[derive(Default)]
pub struct UnsafeAtomics(HashSet<GlobalId>);

/// Removes the string attribute `key` from a function, and returns its value.
fn take(module: &mut Module, id: GlobalId, key: &str) -> Option<Vec<u8>> {
    let (attrs, list) = (&module.attrs, module[id].as_function()?.attrs);
    let value = module.string_attr(attrs.function(list), key)?.to_vec();
    let removed = ir_core::Attribute::string(module.symbols.intern(key), module.symbols.intern(&value));
    let kept = module.filter_attrs(attrs.function(list), |other| other != removed);
    module[id].as_function_mut()?.attrs = attrs.list(kept, attrs.result(list), attrs.params(list));
    Some(value)
}

pub fn upgrade(module: &mut Module) -> UnsafeAtomics {
    const SECTION: &str = "implicit-section-name";
    const ATOMICS: &str = "amdgpu-unsafe-fp-atomics";
    let mut found = UnsafeAtomics::default();
    if module.symbols.find(SECTION).or(module.symbols.find(ATOMICS)).is_some() {
        for id in module.functions.clone() {
            if let Some(section) = take(module, id, SECTION) {
                module[id].section = module.symbols.intern(section);
            }
            if !module[id].is_declaration() && take(module, id, ATOMICS).is_some_and(|value| value == b"true") {
                found.0.insert(id);
            }
        }
    }
    found
}

impl UnsafeAtomics {
    /// Says the same on each instruction of `function`, if it is one of them.
    pub fn upgrade_body(&self, module: &Module, function: GlobalId, body: &mut Body) {
        const PROMISES: [&str; 3] =
            ["amdgpu.no.fine.grained.host.memory", "amdgpu.no.remote.memory.access", "amdgpu.ignore.denormal.mode"];
        for inst in body.insts().take_while(|_| self.0.contains(&function)) {
            if matches!(body.op(inst), Op::AtomicRmw { op, .. } if op.is_float()) {
                for (rank, name) in (u32::MAX - PROMISES.len() as u32..).zip(PROMISES) {
                    body.attach(
                        inst,
                        module.attachment_kinds.intern(name.as_bytes(), rank),
                        module.metadata.tuple(&[]),
                    );
                }
            }
        }
    }
}
