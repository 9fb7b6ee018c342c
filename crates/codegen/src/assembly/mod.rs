//! Inline and module assembly as bytes, symbols and relocations. The x86 crate parses instructions and expressions;
//! this module adds labels, sections and directives.

mod directives;

use ir_core::{Diagnostic, HashMap, Module, Symbol};
use object::elf as abi;
use x86::parse::{Expr, Lexer, Statement, Syntax};

use crate::lir::Label;
use crate::stream::push_label;
use crate::{Reloc, RelocKind, Section, Stream, Sym};

/// The most bytes that one directive, or all repetitions of a `.rept`, may produce.
const MAX_FILL: i64 = 1 << 28;

pub(crate) const SECTION_FLAGS: [(u8, u32); 9] = [
    (b'a', abi::SHF_ALLOC),
    (b'w', abi::SHF_WRITE),
    (b'x', abi::SHF_EXECINSTR),
    (b'M', abi::SHF_MERGE),
    (b'S', abi::SHF_STRINGS),
    (b'G', abi::SHF_GROUP),
    (b'T', abi::SHF_TLS),
    (b'R', abi::SHF_GNU_RETAIN),
    (b'e', abi::SHF_EXCLUDE),
];
pub(crate) const SECTION_TYPES: [(&str, u32); 7] = [
    ("progbits", abi::SHT_PROGBITS),
    ("nobits", abi::SHT_NOBITS),
    ("note", abi::SHT_NOTE),
    ("init_array", abi::SHT_INIT_ARRAY),
    ("fini_array", abi::SHT_FINI_ARRAY),
    ("preinit_array", abi::SHT_PREINIT_ARRAY),
    ("unwind", abi::SHT_X86_64_UNWIND),
];

/// Bytes that go into one section.
#[derive(Debug)]
pub struct Fragment {
    /// Where they go.
    pub section: Section,
    /// The alignment that they need.
    pub align: u64,
    /// The contents.
    pub bytes: Vec<u8>,
    /// The fields among them that are left to fill in.
    pub relocs: Vec<Reloc>,
    /// The labels in it, with their offsets.
    pub definitions: Vec<(Symbol, u32)>,
}

impl Fragment {
    pub(crate) fn new(section: Section) -> Self {
        Self { section, align: 1, bytes: Vec::new(), relocs: Vec::new(), definitions: Vec::new() }
    }
}

/// Something that a directive says about a symbol. Bindings, types and visibilities are ELF's.
#[derive(Clone, Copy, Debug)]
pub enum SymbolNote {
    /// `.globl`, `.weak` or `.local`.
    Binding(u8),
    /// `.type`.
    Type(u8),
    /// `.hidden`, `.protected` or `.internal`.
    Visibility(u8),
    /// `.size`.
    Size(u64),
    /// It is this number.
    Value(i64),
    /// It is another symbol plus an offset.
    Alias(Symbol, i64),
}

/// What some assembly defines.
#[derive(Debug)]
pub struct Assembled {
    /// The first is in `.text`, or in the function that the assembly is part of.
    pub fragments: Vec<Fragment>,
    /// What is said about symbols, in order.
    pub notes: Vec<(Symbol, SymbolNote)>,
    /// How often each numeric label has been defined.
    numeric_labels: HashMap<Box<str>, u32>,
}

impl Default for Assembled {
    fn default() -> Self {
        Self {
            fragments: vec![Fragment::new(Section::standard(".text"))],
            notes: Vec::new(),
            numeric_labels: HashMap::default(),
        }
    }
}

/// Assembles a module's own assembly.
pub fn assemble_module(module: &Module) -> Result<Assembled, Diagnostic> {
    let mut assembled = Assembled::default();
    Assembler::new(module, &mut assembled, "module".into(), false).run(&module.inline_asm)?;
    Ok(assembled)
}

/// Writes one statement of inline assembly, which may jump to `targets`.
pub(crate) fn write_inline(stream: &mut Stream, text: &[u8], targets: &[Label]) -> Result<(), Diagnostic> {
    if stream.is_text() {
        stream.in_att_syntax(|stream| {
            stream.text("#APP\n\t");
            stream.bytes.extend_from_slice(text);
            stream.text("\n#NO_APP\n");
        });
        return Ok(());
    }
    let (module, owner) = (stream.module(), stream.owner());
    for &label in targets {
        let mut name = Vec::new();
        push_label(&mut name, owner, label);
        stream.named_labels.push((module.symbols.intern(&name), label));
    }
    // The function's code stands in as the first fragment for as long as the statement is being assembled.
    let mut assembled = stream.assembled.take().unwrap_or_default();
    let exchange = |own: &mut Fragment, stream: &mut Stream| {
        std::mem::swap(&mut own.bytes, &mut stream.bytes);
        std::mem::swap(&mut own.relocs, &mut stream.relocs);
    };
    exchange(&mut assembled.fragments[0], stream);
    let result = Assembler::new(module, &mut assembled, owner.index().to_string(), true).run(text);
    exchange(&mut assembled.fragments[0], stream);
    for (name, offset) in assembled.fragments[0].definitions.drain(..) {
        let label = stream.label_at(offset);
        stream.named_labels.push((name, label));
    }
    stream.assembled = Some(assembled);
    result
}

struct Assembler<'a> {
    module: &'a Module,
    out: &'a mut Assembled,
    /// Keeps the labels that we name ourselves apart from those of other functions.
    scope: String,
    is_inline: bool,
    syntax: Syntax,
    current: usize,
    previous: usize,
    stack: Vec<(usize, usize)>,
    constants: HashMap<String, i64>,
}

type Outcome<T = ()> = Result<T, String>;

impl<'a> Assembler<'a> {
    fn new(module: &'a Module, out: &'a mut Assembled, scope: String, is_inline: bool) -> Self {
        Self {
            module,
            out,
            scope,
            is_inline,
            syntax: Syntax::Att,
            current: 0,
            previous: 0,
            stack: Vec::new(),
            constants: HashMap::default(),
        }
    }

    fn run(&mut self, text: &[u8]) -> Result<(), Diagnostic> {
        let text = String::from_utf8_lossy(text);
        self.statements(&x86::parse::split_statements(&text), &mut MAX_FILL.clone())
    }

    fn statements(&mut self, mut rest: &[String], budget: &mut i64) -> Result<(), Diagnostic> {
        while let [statement, after @ ..] = rest {
            let place = if self.is_inline { "inline" } else { "module" };
            let explain = |problem| Diagnostic::new(format!("in {place} assembly, `{statement}`: {problem}"));
            rest = after;
            let Some(count) = statement.strip_prefix(".rept") else {
                self.statement(statement).map_err(explain)?;
                continue;
            };
            let count = self.number(&mut Lexer::new(count)).map_err(explain)?;
            let mut depth = 1;
            let closes = |line: &String| {
                depth += i32::from(line.starts_with(".rept")) - i32::from(line == ".endr");
                depth == 0
            };
            let end = after.iter().position(closes).ok_or_else(|| explain("it has no `.endr`".into()))?;
            for _ in 0..count {
                *budget -= 64 * (end as i64 + 1);
                if *budget < 0 {
                    return Err(explain("it repeats too often".into()));
                }
                self.statements(&after[..end], budget)?;
            }
            rest = &after[end + 1..];
        }
        Ok(())
    }

    fn fragment(&mut self) -> &mut Fragment {
        &mut self.out.fragments[self.current]
    }

    fn numbered(&self, label: &str, occurrence: u32) -> Symbol {
        self.module.symbols.intern(format!(".L.0.asm.{}.{label}.{occurrence}", self.scope).as_bytes())
    }

    /// Defines a label here. A number, or `.`, may be defined many times.
    fn define(&mut self, name: &str) -> Symbol {
        let symbol = if name == "." || name.bytes().all(|byte| byte.is_ascii_digit()) {
            let count = self.out.numeric_labels.entry(name.into()).or_default();
            *count += 1;
            let count = *count;
            self.numbered(name, count)
        } else {
            self.module.symbols.intern(name.as_bytes())
        };
        let fragment = self.fragment();
        fragment.definitions.push((symbol, fragment.bytes.len() as u32));
        symbol
    }

    fn symbol(&mut self, name: &str) -> Symbol {
        match name
            .strip_suffix(['b', 'f'])
            .filter(|label| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_digit()))
        {
            Some(label) => {
                self.numbered(label, self.out.numeric_labels.get(label).unwrap_or(&0) + u32::from(name.ends_with('f')))
            }
            None if name == "." => self.define(name),
            None => self.module.symbols.intern(name.as_bytes()),
        }
    }

    fn expression(&self, lexer: &mut Lexer) -> Outcome<Expr> {
        lexer.expression(&|name| self.constants.get(name).copied())
    }

    /// An expression whose value is known now, such as the distance between two earlier labels.
    fn number(&mut self, lexer: &mut Lexer) -> Outcome<i64> {
        let expr = self.expression(lexer)?;
        self.known_value(&expr).ok_or_else(|| "a constant is needed here".into())
    }

    fn known_value(&mut self, expr: &Expr) -> Option<i64> {
        let mut locate = |name: &String| {
            let symbol = self.symbol(name);
            let within = |(index, fragment): (usize, &Fragment)| {
                Some((index, fragment.definitions.iter().rfind(|(known, _)| *known == symbol)?.1))
            };
            self.out.fragments.iter().enumerate().find_map(within)
        };
        match (expr.plus.as_ref().map(&mut locate), expr.minus.as_ref().map(&mut locate)) {
            (None, None) => Some(expr.value),
            (Some(Some(to)), Some(Some(from))) if to.0 == from.0 => {
                Some(expr.value.wrapping_add(i64::from(to.1) - i64::from(from.1)))
            }
            _ => None,
        }
    }

    fn statement(&mut self, text: &str) -> Outcome {
        let mut lexer = Lexer::new(text);
        while let Some(label) = lexer.label() {
            self.define(&label);
        }
        let mut assignment = lexer.clone();
        if let Some(name) = assignment.name().filter(|_| assignment.eat("=")) {
            return self.assign(&name, &mut assignment);
        } else if lexer.is_at_end() {
            return Ok(());
        } else if lexer.rest().starts_with('.') {
            let name = lexer.name().unwrap_or_default();
            self.directive(&name, &mut lexer)?;
            return if lexer.is_at_end() { Ok(()) } else { Err(format!("`{}` was not expected", lexer.rest())) };
        }
        let Statement { prefixes, inst, target } =
            lexer.instruction(self.syntax, &|name| self.constants.get(name).copied())?;
        let symbols = target
            .as_ref()
            .map(|expr| [&expr.plus, &expr.minus].map(|name| name.as_ref().map(|name| self.symbol(name))));
        let fragment = self.fragment();
        fragment.bytes.extend(prefixes);
        let Some(inst) = inst else { return Ok(()) };
        let field = x86::encode(&inst, &mut fragment.bytes);
        let (Some(expr), Some(symbols)) = (target, symbols) else { return Ok(()) };
        let is_branch = inst.form.slots(inst.vex).any(|slot| matches!(slot, x86::Slot::Rel8 | x86::Slot::Rel32));
        let is_displacement = inst.target == x86::Target::Displacement;
        let plain = match inst.rm {
            _ if is_branch && field.width == 4 => RelocKind::Call,
            _ if is_branch => RelocKind::Relative(1),
            x86::Rm::Mem(mem) if is_displacement && mem.base == x86::Reg::RIP => RelocKind::Relative(4),
            _ if field.width == 4 && (is_displacement || inst.size == x86::Size::Q) => RelocKind::Absolute32Signed,
            _ => RelocKind::Absolute(field.width),
        };
        let to_end = if plain.is_relative() { fragment.bytes.len() as i64 - i64::from(field.offset) } else { 0 };
        self.refer(field, plain, &Expr { value: expr.value.wrapping_sub(to_end), ..expr }, symbols)
    }

    fn refer(
        &mut self,
        field: x86::Field,
        plain: RelocKind,
        expr: &Expr,
        [plus, minus]: [Option<Symbol>; 2],
    ) -> Outcome {
        let kind = match expr.modifier.as_deref().map(str::to_ascii_uppercase).as_deref() {
            None => plain,
            Some("DTPOFF") if field.width >= 4 => RelocKind::TlsBlockOffset(field.width),
            Some(modifier) => [
                RelocKind::Call,
                RelocKind::Got,
                RelocKind::TlsDescriptor,
                RelocKind::TlsGotOffset,
                RelocKind::TlsOffset,
            ]
            .into_iter()
            .find(|kind| kind.modifier()[1..] == *modifier && field.width == 4)
            .ok_or_else(|| format!("`@{modifier}` is not supported here"))?,
        };
        let (offset, fragment) = (field.offset, self.fragment());
        fragment.bytes[offset as usize..][..field.width.into()].fill(0);
        fragment.relocs.extend(minus.map(|name| Reloc {
            offset,
            kind: RelocKind::Subtract,
            sym: Sym::Named(name),
            addend: 0,
        }));
        fragment.relocs.push(Reloc {
            offset,
            kind,
            sym: Sym::Named(plus.ok_or("an address cannot be negated")?),
            addend: expr.value,
        });
        Ok(())
    }

    fn assign(&mut self, name: &str, lexer: &mut Lexer) -> Outcome {
        let expr = self.expression(lexer)?;
        let note = match (self.known_value(&expr), &expr.plus, &expr.minus) {
            (Some(value), ..) => SymbolNote::Value(*self.constants.entry(name.into()).insert(value).get()),
            (None, Some(target), None) => SymbolNote::Alias(self.symbol(target), expr.value),
            _ => return Err("the value is not known here".into()),
        };
        self.out.notes.push((self.module.symbols.intern(name.as_bytes()), note));
        Ok(())
    }
}
