//! Finds the identified structs that the text must define, in the order in which LLVM meets them.

use super::numbering::{Numbering, Seen};
use ir_core::{AttrList, AttrShape, Const, Constant, ExprOp, HashMap, Md, Module, Type};

/// Something that may lead to a struct type.
#[derive(Clone, Copy)]
pub enum TypeUse {
    Type(Type),
    Const(Const),
    Attributes(AttrList),
    Node(Md),
}

/// Collects identified structs.
#[derive(Default)]
struct TypeFinder {
    structs: Vec<Type>,
    types: Seen,
    constants: Seen,
    nodes: Seen,
    /// Whether any node holds a constant that could involve a struct.
    search_nodes: bool,
}

impl TypeFinder {
    fn visit(&mut self, module: &Module, start: TypeUse) {
        let mut pending = smallvec::SmallVec::<[TypeUse; 16]>::from_slice(&[start]);
        while let Some(next) = pending.pop() {
            match next {
                TypeUse::Type(ty) => self.ty(module, ty),
                TypeUse::Const(constant)
                    if constant.interned_index().is_some_and(|index| self.constants.insert(index)) =>
                {
                    self.ty(module, module.const_type(constant));
                    if let Constant::Expr(ir_core::Expr { op: ExprOp::Gep { source, .. }, .. }) =
                        module.constant(constant)
                    {
                        self.ty(module, source);
                    }
                    let operands =
                        module.const_operands(constant).iter().filter(|operand| operand.interned_index().is_some());
                    pending.extend(operands.rev().map(|&operand| TypeUse::Const(operand)));
                }
                TypeUse::Attributes(list) => {
                    let attributes = module.attrs.sets(list).iter().flat_map(|&set| module.attrs.iter(set));
                    attributes.filter(|a| a.kind().shape() == AttrShape::Type).for_each(|a| self.ty(module, a.ty()));
                }
                TypeUse::Node(md)
                    if self.search_nodes && md.node_index().is_some_and(|index| self.nodes.insert(index)) =>
                {
                    let operands = module.metadata.get(md).map_or(&[][..], |node| node.operands());
                    pending.extend(
                        operands.iter().rev().map(|&md| md.as_const().map_or(TypeUse::Node(md), TypeUse::Const)),
                    );
                }
                _ => {}
            }
        }
    }

    fn ty(&mut self, module: &Module, ty: Type) {
        let mut pending = smallvec::SmallVec::<[Type; 16]>::new();
        pending.extend(self.types.insert(ty.index()).then_some(ty));
        while let Some(ty) = pending.pop() {
            self.structs.extend(module.types.as_struct(ty).and_then(|structure| structure.name).map(|_| ty));
            pending.extend(module.types.parts(ty).rev().filter(|part| self.types.insert(part.index())));
        }
    }
}

pub struct Structs {
    /// Those without names, then the others.
    pub all: Vec<Type>,
    /// The number of each that has no name.
    pub numbers: HashMap<Type, usize>,
}

impl Numbering {
    pub(super) fn find_structs(&self, module: &Module) -> Structs {
        let mut finder = TypeFinder { search_nodes: self.nodes.hold_types, ..TypeFinder::default() };
        let mut mentions = self.mentions.iter();
        for global in module.in_numbering_order().map(|id| &module[id]) {
            finder.ty(module, global.value_type);
            let function = global.as_function();
            let in_body = function.and_then(|_| mentions.next()).map_or(&[][..], |found| &found.types);
            let own = function
                .map(|function| TypeUse::Attributes(function.attrs))
                .into_iter()
                .chain(global.constants().map(TypeUse::Const));
            own.chain(in_body.iter().copied()).for_each(|found| finder.visit(module, found));
        }
        // LLVM looks only at named metadata here. The rest adds any struct that the text would otherwise lack.
        let named = module.named_metadata.iter().flat_map(|named| &named.nodes);
        named
            .chain(self.nodes.all.iter().filter(|_| self.nodes.hold_types))
            .for_each(|&node| finder.visit(module, TypeUse::Node(node)));
        let is_unnamed = |ty: &Type| {
            module.types.as_struct(*ty).and_then(|structure| structure.name).is_some_and(|name| name.is_empty())
        };
        let (unnamed, named): (Vec<Type>, Vec<Type>) = finder.structs.into_iter().partition(is_unnamed);
        Structs { numbers: unnamed.iter().copied().zip(0..).collect(), all: [unnamed, named].concat() }
    }
}
