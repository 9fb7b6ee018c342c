//! Pictures of control flow: a box of instructions for each block, and an arrow for each way out of it.

mod svg;

use ir_core::{Block, Body, GlobalId, Inst, Module, Op, OpenBody};
use ir_text::{Lister, Listing};
use std::fmt::Write;

struct Node {
    title: String,
    lines: Vec<String>,
    /// Blocks are drawn downward in this order, which puts those that cannot be reached first.
    place: usize,
}

struct Edge {
    from: usize,
    to: usize,
    label: String,
    /// Whether it goes round a loop.
    is_backward: bool,
}

/// The control flow of one function.
pub struct Graph {
    name: String,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

/// Each destination of a terminator, with the condition under which it is taken.
fn ways_out(module: &Module, body: &Body, block: Block) -> Vec<(Block, String)> {
    match body.op(body.terminator(block)) {
        Op::CondBr { if_true, if_false, .. } => vec![(if_true, "true".into()), (if_false, "false".into())],
        Op::Invoke { normal, unwind, .. } => vec![(normal, "normal".into()), (unwind, "unwind".into())],
        Op::Switch { default, cases, .. } => {
            let case = |case: &ir_core::Case| {
                (case.target, module.const_as_big_int(case.value, true).unwrap_or_default().to_string())
            };
            cases.iter().map(case).chain([(default, "default".into())]).collect()
        }
        _ => body.successors(block).map(|to| (to, String::new())).collect(),
    }
}

impl Graph {
    fn new(module: &Module, id: GlobalId, body: &Body, listing: &Listing) -> Self {
        let flow = ir_analysis::Flow::new(&OpenBody::from(body.clone()));
        let mut graph = Self { name: module.global_text(id), nodes: Vec::new(), edges: Vec::new() };
        for block in body.blocks() {
            let lines = body.block_insts(block).map(|inst: Inst| listing.line(inst).to_owned()).collect();
            let place =
                if flow.is_reachable(block) { body.block_count() + flow.place(block) as usize } else { block.index() };
            graph.nodes.push(Node { title: listing.name(block.into()).into(), lines, place });
            let mut ways = ways_out(module, body, block);
            ways.sort_by_key(|&(to, _)| to);
            for same in ways.chunk_by(|a, b| a.0 == b.0) {
                let (to, labels) =
                    (same[0].0, same.iter().map(|(_, label)| label.as_str()).filter(|label| !label.is_empty()));
                let is_backward = flow.is_reachable(block) && flow.place(to) <= flow.place(block);
                graph.edges.push(Edge {
                    from: block.index(),
                    to: to.index(),
                    label: labels.collect::<Vec<_>>().join(", "),
                    is_backward,
                });
            }
        }
        graph
    }

    /// The graphs of those of `functions` that have a loaded body.
    pub fn of(module: &Module, functions: &[GlobalId]) -> Vec<Self> {
        let lister = Lister::new(module);
        functions
            .iter()
            .filter_map(|&id| module[id].body().map(|body| Self::new(module, id, body, &lister.list(body))))
            .collect()
    }
}

/// The graphs in Graphviz's language, each as a cluster.
pub fn dot(graphs: &[Graph]) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut text = String::from("digraph {\n  node [shape=box, fontname=monospace]\n");
    for (number, graph) in graphs.iter().enumerate() {
        let _ = writeln!(text, "  subgraph cluster_{number} {{\n    label=\"{}\"", escaped(&graph.name));
        for (index, Node { title, lines, .. }) in graph.nodes.iter().enumerate() {
            let lines: String = lines.iter().map(|line| format!("  {}\\l", escaped(line))).collect();
            let _ = writeln!(text, "    f{number}b{index} [label=\"{}:\\l{lines}\"]", escaped(title));
        }
        for Edge { from, to, label, is_backward } in &graph.edges {
            let style = if *is_backward { ", style=dashed" } else { "" };
            let _ = writeln!(text, "    f{number}b{from} -> f{number}b{to} [label=\"{label}\"{style}]");
        }
        text += "  }\n";
    }
    text + "}\n"
}

pub use svg::{MAX_BLOCKS, svg};
