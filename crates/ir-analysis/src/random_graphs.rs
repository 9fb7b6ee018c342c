//! Control flow of any shape, for the property tests.

use ir_core::{Block, Body, Const, Op, Type};
use proptest::prelude::*;

/// For each of fewer than `blocks` blocks, fewer than `successors` successors, none of them the entry.
pub fn random_edges(blocks: usize, successors: usize) -> impl Strategy<Value = Vec<Vec<usize>>> {
    use prop::collection::vec;
    (2..blocks).prop_flat_map(move |count| vec(vec(1..count, 1..successors), count))
}

/// A body that has only these edges.
pub fn body_with(edges: &[Vec<usize>]) -> Body {
    let mut body = Body::default();
    for targets in edges {
        let targets: Vec<_> = targets.iter().copied().map(Block::new).collect();
        body.push(Type::VOID, Op::IndirectBr { address: Const::NULL.into(), targets: &targets });
    }
    body
}
