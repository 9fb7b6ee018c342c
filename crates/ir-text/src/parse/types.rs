//! Types and type definitions. A typed pointer `T*` is read as `ptr`, and `T` is kept in [`Parser::pointee`].

use super::cursor::{Cursor, error_at};
use super::{Item, Names, Parser, Result, Stage, tokens};
use ir_core::{Module, Type};
use smallvec::SmallVec;

type TypeList = SmallVec<[Type; 8]>;

impl Cursor<'_> {
    /// Whether a struct's fields are next.
    fn at_struct(mut self) -> bool {
        self.eat(b'<');
        self.peek() == b'{'
    }
}

pub fn read_definitions(module: &Module, names: &mut Names<'_>, items: &[Item]) -> Result<()> {
    let mut definitions = Vec::with_capacity(items.len());
    // Structs may be used before their definitions. Other types only get a shorter name, from there on.
    for item in items {
        let mut cursor = Cursor::new(names.text, item.start);
        let name = cursor.name()?;
        cursor.expect(b'=')?;
        cursor.expect_word("type")?;
        let symbol = module.symbols.intern(name.text());
        let structure = (cursor.at_struct() || cursor.at_word("opaque")).then(|| module.types.new_struct(symbol));
        if structure.is_some_and(|ty| names.types.insert(name.clone(), ty).is_some()) {
            return Err(error_at(item.start, format!("the type `{}` is defined twice", name.shown('%'))));
        }
        definitions.push((Item { start: cursor.offset(), ..*item }, name, symbol, structure));
    }
    for (item, name, ..) in definitions.iter().filter(|definition| definition.3.is_none()) {
        let ty = Parser::new(module, names, Stage::Heads).item(item, Parser::ty)?;
        if names.types.insert(name.clone(), ty).is_some() {
            return Err(error_at(item.start, format!("the type `{}` is defined twice", name.shown('%'))));
        }
    }
    let mut parser = Parser::new(module, names, Stage::Heads);
    for (item, _, symbol, structure) in &definitions {
        let Some(ty) = *structure else { continue };
        if let Some((fields, packed)) =
            parser.item(item, |p| if p.eat_word("opaque") { Ok(None) } else { p.fields().map(Some) })?
        {
            module.types.define_struct(ty, *symbol, Some(&fields), packed);
        }
    }
    match module.types.too_deep() {
        None => Ok(()),
        Some(ty) => {
            let at = definitions
                .iter()
                .find(|definition| definition.3 == Some(ty))
                .map_or(0, |definition| definition.0.start);
            let message =
                format!("{} contains itself, or is nested more than {} deep", parser.shown(ty), ir_core::MAX_NESTING);
            Err(error_at(at, message).with_help("a struct can refer to itself only through a `ptr`"))
        }
    }
}

impl Parser<'_, '_> {
    /// Any type but `void`.
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Type> {
        // Most types in real code are one of these, followed by a value or a comma.
        if let Some((head, [b'%' | b'@' | b'0'..=b'9' | b'n' | b' ', ..])) = self.rest.split_first_chunk::<4>() {
            let ty = match head {
                b"ptr " | b"ptr," => Type::PTR,
                b"i32 " | b"i32," => Type::I32,
                b"i64 " | b"i64," => Type::I64,
                _ => return self.uncommon_type(),
            };
            if head[3] == b',' || self.rest[4] != b' ' {
                self.rest = &self.rest[3 + usize::from(head[3] == b' ')..];
                self.pointee = None;
                return Ok(ty);
            }
        }
        self.uncommon_type()
    }

    fn uncommon_type(&mut self) -> Result<Type> {
        let at = self.offset();
        match self.type_or_void()? {
            Type::VOID => Err(error_at(at, "`void` can only be the result of a function")),
            ty => Ok(ty),
        }
    }

    pub(super) fn type_or_void(&mut self) -> Result<Type> {
        let (at, is_opaque_pointer) = (self.offset(), self.peek() == b'p' && self.peek_second() == b't');
        let mut ty = self.base_type()?;
        self.pointee = None;
        for suffixes in 0..ir_core::MAX_NESTING {
            match self.peek() {
                b'(' => (ty, self.pointee) = (self.nested(|p| p.function_type(at, ty))?, None),
                b'*' if is_opaque_pointer && suffixes == 0 => {
                    return Err(self.error("`ptr` is already a pointer; remove the `*`"));
                }
                b'*' | b'a'
                    if self.peek() == b'*' || (self.at_word("addrspace") && !(is_opaque_pointer && suffixes == 0)) =>
                {
                    let space = self.address_space()?.unwrap_or(0);
                    if matches!(ty, Type::VOID | Type::LABEL | Type::METADATA | Type::TOKEN | Type::X86_AMX) {
                        return Err(
                            error_at(at, format!("there is no pointer to {}", self.shown(ty))).with_help("write `ptr`")
                        );
                    }
                    self.expect(b'*')?;
                    (ty, self.pointee) = (self.module.types.pointer(space), Some(ty));
                }
                _ => return Ok(ty),
            }
        }
        Err(error_at(at, format!("this type is nested more than {} deep", ir_core::MAX_NESTING)))
    }

    fn base_type(&mut self) -> Result<Type> {
        let (at, types) = (self.offset(), &self.module.types);
        match self.peek() {
            b'%' => {
                let name = self.name()?;
                let undefined = || {
                    let (written, known) = (name.shown('%'), self.names.types.keys().map(|known| known.shown('%')));
                    let help = format!("if it is a value, put its type before it, as in `i32 {written}`");
                    error_at(at, format!("the type `{written}` is not defined"))
                        .with_help(help)
                        .suggesting(&written, known)
                };
                return self.names.types.get(&name).copied().ok_or_else(undefined);
            }
            b'{' | b'<' if self.at_struct() => {
                let (fields, packed) = self.nested(Self::fields)?;
                return Ok(types.literal_struct(&fields, packed));
            }
            b'[' | b'<' => return self.nested(Self::sequence_type),
            b'i' if let Ok((rest, bits)) = tokens::unsigned(&self.rest[1..]) => {
                if !(1..=Type::MAX_INT_BITS.into()).contains(&bits) {
                    return Err(self.error(format!("an integer type has between 1 and {} bits", Type::MAX_INT_BITS)));
                }
                self.resume(rest);
                return Ok(types.int(bits as u32));
            }
            _ => {}
        }
        match self.keyword(Type::from_keyword) {
            Some(Type::PTR) => Ok(types.pointer(self.address_space()?.unwrap_or(0))),
            Some(ty) => Ok(ty),
            None if self.eat_word("target") => self.nested(|p| p.target_type(at)),
            None if self.eat_word("x86_mmx") => Ok(types.vector(Type::I64, 1, false)),
            None => Err(self.expected("a type")),
        }
    }

    /// `addrspace(N)`, if that is next.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.parenthesized(|p| {
            if p.peek() != b'"' {
                return Ok(Some(p.unsigned((1 << 24) - 1)? as u32));
            }
            let (at, layout) = (p.offset(), p.module.data_layout());
            match &*p.string()? {
                b"A" => Ok(Some(layout.alloca_address_space)),
                b"G" => Ok(Some(layout.globals_address_space)),
                b"P" => Ok(Some(layout.program_address_space)),
                _ => Err(error_at(at, "the named address spaces are \"A\", \"G\" and \"P\"")),
            }
        })
    }

    /// A type that `is_valid` as the `role` of another.
    fn part(&mut self, role: &str, is_valid: impl Fn(&Module, Type) -> bool) -> Result<Type> {
        let (at, ty) = (self.offset(), self.ty()?);
        if is_valid(self.module, ty) {
            Ok(ty)
        } else {
            Err(error_at(at, format!("{} cannot be {role}", self.shown(ty))))
        }
    }

    /// A parameter's type.
    pub(super) fn parameter_type(&mut self) -> Result<Type> {
        self.part("a parameter", |module, ty| module.types.is_valid_parameter(ty))
    }

    /// Checks a function's result type, which starts at `at`.
    pub(super) fn check_result_type(&self, at: u32, ty: Type) -> Result<()> {
        let valid = self.module.types.is_valid_result(ty);
        if valid { Ok(()) } else { Err(error_at(at, format!("a function cannot return {}", self.shown(ty)))) }
    }

    /// A struct's fields, and whether it is packed.
    fn fields(&mut self) -> Result<(TypeList, bool)> {
        let (packed, mut fields) = (self.eat(b'<'), TypeList::new());
        self.expect(b'{')?;
        self.list(b'}', |p| p.part("a field", |module, ty| module.types.is_valid_field(ty)).map(|ty| fields.push(ty)))?;
        if packed {
            self.expect(b'>')?;
        }
        Ok((fields, packed))
    }

    fn sequence_type(&mut self) -> Result<Type> {
        if self.eat(b'[') {
            let len = self.unsigned(u64::MAX)?;
            self.expect_word("x")?;
            let element = self.part("an array's element", |module, ty| module.types.is_valid_array_element(ty))?;
            self.expect(b']')?;
            return Ok(self.module.types.array(element, len));
        }
        self.expect(b'<')?;
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let (at, len) = (self.offset(), self.u32()?);
        if len == 0 {
            return Err(error_at(at, "a vector has at least one element"));
        }
        self.expect_word("x")?;
        let element = self.part("a vector's element", Module::is_valid_vector_element)?;
        self.expect(b'>')?;
        Ok(self.module.types.vector(element, len, scalable))
    }

    fn function_type(&mut self, at: u32, result: Type) -> Result<Type> {
        self.check_result_type(at, result)?;
        self.expect(b'(')?;
        let (mut params, mut variadic) = (TypeList::new(), false);
        self.list(b')', |p| {
            variadic = p.eat_variadic()?;
            if variadic { Ok(()) } else { p.parameter_type().map(|ty| params.push(ty)) }
        })?;
        Ok(self.module.types.function(result, &params, variadic))
    }

    /// Takes `...`, which must end its list.
    #[inline]
    pub(super) fn eat_variadic(&mut self) -> Result<bool> {
        let found = self.peek() == b'.' && self.eat_ellipsis();
        if found && self.peek() != b')' { Err(self.expected("`)` after `...`")) } else { Ok(found) }
    }

    fn target_type(&mut self, at: u32) -> Result<Type> {
        self.expect(b'(')?;
        let (name, mut types, mut ints) = (self.symbol()?, Vec::new(), Vec::new());
        while self.eat(b',') {
            if self.peek().is_ascii_digit() || !ints.is_empty() {
                ints.push(self.u32()?);
            } else {
                types.push(self.type_or_void()?);
            }
        }
        self.expect(b')')?;
        let ty = self.module.types.target(name, &types, &ints);
        self.module.target_type_problem(ty).map_or(Ok(ty), |problem| Err(error_at(at, problem)))
    }
}
