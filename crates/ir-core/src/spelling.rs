//! How names and types are written, for the printer and for messages alike.

use crate::{GlobalId, Module, Type, TypeKind};

/// Whether `byte` may appear in a name without quotes.
#[inline]
pub const fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'$')
}

/// Appends `\XX` for `byte`.
pub fn push_escape(out: &mut Vec<u8>, byte: u8) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    out.extend_from_slice(&[b'\\', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
}

/// Whether `test` holds for every byte. Whole chunks with no early exit are vectorised, and the last overlaps the others.
#[inline(always)]
fn all_bytes(text: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let all = |bytes: &[u8]| bytes.iter().fold(true, |all, &byte| all & test(byte));
    match text.last_chunk::<16>() {
        Some(last) => all(last) && text.as_chunks::<16>().0.iter().all(|chunk| all(chunk)),
        None => all(text),
    }
}

/// Appends `text` in quotes, with escapes.
pub fn push_quoted(out: &mut Vec<u8>, text: &[u8]) {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
    out.push(b'"');
    if all_bytes(text, is_plain) {
        out.extend_from_slice(text);
    } else {
        for &byte in text {
            match byte {
                b'\\' => out.extend_from_slice(b"\\\\"),
                _ if is_plain(byte) => out.push(byte),
                _ => push_escape(out, byte),
            }
        }
    }
    out.push(b'"');
}

/// Appends a name without its sigil, in quotes if LLVM would print it so.
#[inline]
pub fn push_name(out: &mut Vec<u8>, name: &[u8]) {
    let is_plain = |byte: u8| {
        ((byte | 0x20).wrapping_sub(b'a') < 26)
            | (byte.wrapping_sub(b'0') < 10)
            | (byte.wrapping_sub(b'-') < 2)
            | (byte == b'_')
    };
    if name.first().is_some_and(|first| !first.is_ascii_digit()) && all_bytes(name, is_plain) {
        out.extend_from_slice(name);
    } else {
        push_quoted(out, name);
    }
}

/// A name with its sigil, for a message.
pub fn name_text(sigil: char, name: &[u8]) -> String {
    let mut out = Vec::new();
    push_name(&mut out, name);
    format!("{sigil}{}", String::from_utf8_lossy(&out))
}

/// Appends `ty`. `number` gives the number of an identified struct that has no name.
pub fn push_type(out: &mut Vec<u8>, module: &Module, ty: Type, number: &dyn Fn(Type) -> usize) {
    if let Some(keyword) = ty.keyword() {
        return out.extend_from_slice(keyword.as_bytes());
    }
    let text = |out: &mut Vec<u8>, text: &str| out.extend_from_slice(text.as_bytes());
    let decimal = |out: &mut Vec<u8>, before: &str, value: u64, after: &str| {
        [before, itoa::Buffer::new().format(value), after].iter().for_each(|part| text(out, part));
    };
    match module.types.kind(ty) {
        TypeKind::Int(bits) => decimal(out, "i", bits.into(), ""),
        TypeKind::Pointer(space) => decimal(out, "ptr addrspace(", space.into(), ")"),
        TypeKind::Array { element, len } => {
            decimal(out, "[", len, " x ");
            push_type(out, module, element, number);
            out.push(b']');
        }
        TypeKind::Vector { element, len, scalable } => {
            decimal(out, if scalable { "<vscale x " } else { "<" }, len.into(), " x ");
            push_type(out, module, element, number);
            out.push(b'>');
        }
        TypeKind::Struct(structure) => match structure.name {
            None => push_struct_body(out, module, ty, number),
            Some(name) if name.is_empty() => decimal(out, "%", number(ty) as u64, ""),
            Some(name) => {
                out.push(b'%');
                push_name(out, &module.symbols[name]);
            }
        },
        TypeKind::Function(signature) => {
            push_type(out, module, signature.result, number);
            text(out, " (");
            push_types(out, module, signature.params, number);
            if signature.variadic {
                text(out, if signature.params.is_empty() { "..." } else { ", ..." });
            }
            out.push(b')');
        }
        TypeKind::Target { name, types, ints } => {
            text(out, "target(");
            push_quoted(out, &module.symbols[name]);
            text(out, if types.is_empty() { "" } else { ", " });
            push_types(out, module, types, number);
            ints.iter().for_each(|&int| decimal(out, ", ", int.into(), ""));
            out.push(b')');
        }
        _ => unreachable!("the other types are keywords"),
    }
}

fn push_types(out: &mut Vec<u8>, module: &Module, types: &[Type], number: &dyn Fn(Type) -> usize) {
    for (index, &ty) in types.iter().enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b", " });
        push_type(out, module, ty, number);
    }
}

/// Appends the fields of the struct `ty` in braces, or `opaque`.
pub fn push_struct_body(out: &mut Vec<u8>, module: &Module, ty: Type, number: &dyn Fn(Type) -> usize) {
    let Some(structure) = module.types.as_struct(ty).filter(|structure| !structure.opaque) else {
        return out.extend_from_slice(b"opaque");
    };
    let pad: &[u8] = if structure.fields.is_empty() { b"" } else { b" " };
    out.extend_from_slice(if structure.packed { b"<{" } else { b"{" });
    out.extend_from_slice(pad);
    push_types(out, module, structure.fields, number);
    out.extend_from_slice(pad);
    out.extend_from_slice(if structure.packed { b"}>" } else { b"}" });
}

impl Module {
    /// `file:line:col` in the source, if `location` is a `DILocation`.
    pub fn source_place(&self, location: crate::Md) -> Option<String> {
        use crate::{NodeKind, di};
        let node = self.metadata.get_as(location, NodeKind::Location)?;
        let scope = self.metadata.get(node.get(di::location::SCOPE))?;
        let file = scope.get(*scope.kind().fields().iter().find(|field| field.name == "file")?);
        let name = self.metadata.get_as(file, NodeKind::File)?.get(di::file::FILENAME).as_string()?;
        Some(format!(
            "{}:{}:{}",
            self.symbols.lossy(name),
            node.int(di::location::LINE),
            node.int(di::location::COLUMN)
        ))
    }

    /// `ty` as text, for a message.
    pub fn type_text(&self, ty: Type) -> String {
        // It may not have been checked yet, and a few lines of IR can give a type of any depth or length.
        let mut pending = vec![ty];
        for _ in 0..crate::MAX_NESTING {
            let Some(part) = pending.pop() else { break };
            if self.types.as_struct(part).is_none_or(|structure| structure.name.is_none()) {
                pending.extend(self.types.parts(part));
            }
        }
        if !pending.is_empty() {
            return "<a type too long to show>".into();
        }

        let is_numbered =
            |&other: &Type| self.types.as_struct(other).and_then(|s| s.name).is_some_and(|n| n.is_empty());
        let mut out = Vec::new();
        push_type(&mut out, self, ty, &|ty| (0..ty.0).map(Type).filter(is_numbered).count());
        String::from_utf8_lossy(&out).into_owned()
    }

    /// A global's name with its `@`, for a message.
    pub fn global_text(&self, global: GlobalId) -> String {
        if self[global].name.is_empty() {
            let unnamed = self.in_numbering_order().filter(|&other| self[other].name.is_empty());
            return format!("@{}", unnamed.take_while(|&other| other != global).count());
        }
        name_text('@', self.name(global))
    }
}
