//! Functions and variables.

use super::{Builder, Operand, Result};
use crate::{
    AttrList, AttrPlaces, Attribute, Diagnostic, Function, Global, GlobalId, GlobalKind, Inst, Linkage, Type,
    UnnamedAddr, Variable,
};

impl Builder {
    fn add_global(&mut self, name: &str, ty: Type, kind: GlobalKind) -> Result<GlobalId> {
        ensure!(self.module.find_global(name).is_none(), "there is a global called @{name} already");
        ensure!(!name.contains('\0'), "a global's name cannot hold a zero byte");
        Ok(self.module.add_global(Global::new(self.module.symbols.intern(name), ty, kind)))
    }

    /// Declares an external function. Giving it a [block](Self::add_block) makes it a definition.
    pub fn add_function(&mut self, name: &str, result: Type, params: &[Type], variadic: bool) -> Result<GlobalId> {
        let signature = self.function_type(result, params, variadic)?;
        self.add_global(name, signature, GlobalKind::Function(Function::default()))
    }

    /// Declares an external variable. Giving it an [initialiser](Self::set_initializer) makes it a definition.
    pub fn add_variable(&mut self, name: &str, ty: Type) -> Result<GlobalId> {
        self.layout_of(ty)?;
        self.add_global(name, ty, GlobalKind::Variable(Variable::default()))
    }

    /// The address of a new private constant that holds `text` and a zero byte.
    pub fn c_string(&mut self, text: impl AsRef<[u8]>) -> Operand {
        let contents = self.bytes(&[text.as_ref(), &[0]].concat());
        let variable = Variable { initializer: contents.as_const(), is_constant: true, ..Variable::default() };
        let global = Global::new(crate::Symbol::EMPTY, contents.ty, GlobalKind::Variable(variable));
        let id =
            self.module.add_global(Global { linkage: Linkage::Private, unnamed_addr: UnnamedAddr::Global, ..global });
        self.address(id)
    }

    /// The global called `name`.
    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        self.module.find_global(name)
    }

    /// A global's linkage, alignment, section and other options, to be changed.
    pub fn global_mut(&mut self, global: GlobalId) -> &mut Global {
        &mut self.module[global]
    }

    /// What a variable holds when the program starts; none for a declaration or a function.
    pub fn initializer(&self, variable: GlobalId) -> Option<Operand> {
        Some(self.constant(self.module[variable].as_variable()?.initializer?))
    }

    /// Sets what a variable holds when the program starts.
    pub fn set_initializer(&mut self, variable: GlobalId, value: Operand) -> Result<()> {
        let constant = Self::expect_constant(value)?;
        ensure!(
            self.module[variable].as_variable().is_some(),
            "{} is not a variable",
            self.module.global_text(variable)
        );
        self.expect_type("the initialiser", value.ty, self.module[variable].value_type)?;
        self.module[variable].as_variable_mut().into_iter().for_each(|variable| variable.initializer = Some(constant));
        Ok(())
    }

    pub(super) fn signature_of(&self, function: GlobalId) -> Result<Type> {
        ensure!(
            self.module[function].as_function().is_some(),
            "{} is not a function",
            self.module.global_text(function)
        );
        Ok(self.module[function].value_type)
    }

    /// The arguments of a function, for use within it.
    pub fn parameters(&self, function: GlobalId) -> Vec<Operand> {
        let params = self
            .module
            .types
            .as_function(self.module[function].value_type)
            .map_or(&[][..], |signature| signature.params);
        params
            .iter()
            .enumerate()
            .map(|(index, &ty)| Operand { value: Inst::new(index).into(), ty, function: Some(function) })
            .collect()
    }

    /// Adds an attribute to a function, such as `Attribute::flag(AttrKind::NoInline)`.
    pub fn add_function_attribute(&mut self, function: GlobalId, attribute: Attribute) -> Result<()> {
        self.add_attribute(function, 0, AttrPlaces::FUNCTION, attribute)
    }

    /// Adds an attribute to a function's result. Calls that are built afterwards have it too.
    pub fn add_result_attribute(&mut self, function: GlobalId, attribute: Attribute) -> Result<()> {
        self.add_attribute(function, 1, AttrPlaces::RESULT, attribute)
    }

    /// Adds an attribute to one parameter of a function. Calls that are built afterwards have it too.
    pub fn add_parameter_attribute(&mut self, function: GlobalId, index: usize, attribute: Attribute) -> Result<()> {
        self.add_attribute(function, index.saturating_add(2), AttrPlaces::PARAM, attribute)
    }

    /// `slot` counts the function, its result and then its parameters.
    fn add_attribute(
        &mut self,
        function: GlobalId,
        slot: usize,
        place: AttrPlaces,
        attribute: Attribute,
    ) -> Result<()> {
        let (module, signature) = (&self.module, self.signature_of(function)?);
        let ty = slot
            .checked_sub(1)
            .map(|at| {
                module
                    .types
                    .parts(signature)
                    .nth(at)
                    .ok_or_else(|| Diagnostic::new("the function has no such parameter"))
            })
            .transpose()?;
        let fits =
            attribute.kind().places().contains(place) && ty.is_none_or(|ty| module.attribute_fits(attribute, ty));
        ensure!(fits, "the attribute `{}` cannot stand here", attribute.kind().keyword());
        let mut sets = module.attrs.sets(self.attrs_of(function)).to_vec();
        sets.resize(sets.len().max(slot + 2), Default::default());
        sets[slot] = module.extend_attrs(sets[slot], &[attribute]);
        let attrs = module.attrs.list(sets[0], sets[1], &sets[2..]);
        self.set_attrs(function, attrs);
        Ok(())
    }

    pub(super) fn attrs_of(&self, function: GlobalId) -> AttrList {
        self.module[function].as_function().map_or(AttrList::EMPTY, |function| function.attrs)
    }

    pub(super) fn set_attrs(&mut self, function: GlobalId, attrs: AttrList) {
        self.module[function].as_function_mut().into_iter().for_each(|function| function.attrs = attrs);
    }

    /// Sets the routine that unwinds through a function, which one with a landing pad needs.
    pub fn set_personality(&mut self, function: GlobalId, personality: GlobalId) -> Result<()> {
        self.signature_of(function).and(self.signature_of(personality))?;
        if let Some(function) = self.module[function].as_function_mut() {
            function.personality = Some(personality.into());
        }
        Ok(())
    }
}
