//! Old forms of the metadata attached to instructions.

use ir_core::{AttachmentKind, Body, Md, Module, Type};

/// A scalar TBAA type, once used as a tag itself, as a struct-path tag.
fn tbaa_tag(module: &Module, tag: Md) -> Md {
    let zero = || module.const_int(Type::I64, 0).into();
    match *module.metadata.elements(tag) {
        [base, _, _, ..] if base.node_index().is_some() => tag,
        [] => tag,
        [name, parent, is_constant] => {
            let scalar = module.metadata.tuple(&[name, parent]);
            module.metadata.tuple(&[scalar, scalar, zero(), is_constant])
        }
        _ => module.metadata.tuple(&[tag, tag, zero()]),
    }
}

/// A loop's node with its `llvm.vectorizer.*` hints, from before LLVM 3.5, renamed.
fn loop_hints(module: &Module, node: Md) -> Md {
    let renamed = |hint: Md| {
        let (name, rest) = module.metadata.elements(hint).split_first()?;
        let name = match module.symbols[name.as_string()?].strip_prefix(b"llvm.vectorizer.")? {
            b"unroll" => b"llvm.loop.interleave.count".to_vec(),
            option => [b"llvm.loop.vectorize.", option].concat(),
        };
        Some(module.metadata.tuple(&[&[Md::string(module.symbols.intern(name))], rest].concat()))
    };
    let hints = module.metadata.elements(node);
    if hints.iter().all(|&hint| renamed(hint).is_none()) {
        return node;
    }
    module.metadata.tuple(&hints.iter().map(|&hint| renamed(hint).unwrap_or(hint)).collect::<Vec<_>>())
}

pub fn upgrade_attachments(module: &Module, body: &mut Body) {
    body.retain_attachments(|_, attachment| {
        match attachment.kind {
            AttachmentKind::TBAA => attachment.node = tbaa_tag(module, attachment.node),
            AttachmentKind::LOOP => attachment.node = loop_hints(module, attachment.node),
            _ => {}
        }
        true
    });
}
