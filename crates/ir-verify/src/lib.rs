//! The rules of well-formed IR.

use ir_core::{Body, Diagnostic, GlobalId, Module};

/// A broken rule.
#[derive(Clone, Debug)]
pub enum Fault {
    /// The module must not be used.
    Invalid(Diagnostic),
    /// The module may be used once its debug info is stripped.
    DebugInfo(Diagnostic),
}

/// Verifies one module.
#[derive(Default)]
pub struct Verifier {}

impl Verifier {
    /// Checks everything but the function bodies.
    pub fn check_module(&self, _module: &Module) -> Result<(), Fault> {
        Ok(())
    }
    /// Checks one body.
    pub fn check_body(&self, _module: &Module, _function: GlobalId, _body: &Body) -> Result<(), Fault> {
        Ok(())
    }
    /// Checks the rules that span functions.
    pub fn finish(&self, _module: &Module) -> Result<(), Fault> {
        Ok(())
    }
}
