//! Walks the metadata that can be reached, checking each node once, and remembers facts about nodes.
//!
//! Threads share the marks without locking. If two meet a node at once, both check it, which does no harm.

use crate::{Check, Context, lock};
use ir_core::di::{lexical_block, lexical_block_file, location};
use ir_core::{GlobalId, Md, NodeKind, parallel};
use std::sync::atomic::Ordering::Relaxed;

/// A check that a node has passed.
#[derive(Clone, Copy)]
pub enum Mark {
    /// It has been reached, so its own rules are someone's task.
    Reached = 1,
    Tbaa = 2,
    ScopeList = 4,
    Ranges = 8,
}

/// Whether a `DILocation` may be an operand of what is reached from here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Locations {
    Allowed,
    Refused,
}

type Pending = smallvec::SmallVec<[Md; 32]>;

impl Context<'_> {
    #[inline]
    pub fn has_mark(self, node: Md, mark: Mark) -> bool {
        node.node_index()
            .is_some_and(|index| self.verifier.node_marks.get(index as u32).load(Relaxed) & mark as u8 != 0)
    }

    pub fn set_mark(self, node: Md, mark: Mark) {
        if let Some(index) = node.node_index() {
            self.verifier.node_marks.get(index as u32).fetch_or(mark as u8, Relaxed);
        }
    }

    /// Marks `md` as reached, and says whether it is a node that was not.
    #[inline]
    fn reach(self, md: Md) -> bool {
        let Some(marks) = md.node_index().map(|index| self.verifier.node_marks.get(index as u32)) else { return false };
        let before = marks.load(Relaxed);
        let is_new = before & Mark::Reached as u8 == 0;
        if is_new {
            marks.store(before | Mark::Reached as u8, Relaxed);
        }
        is_new
    }

    /// Checks `root` and all that can be reached from it.
    #[inline]
    pub fn node(self, root: Md, locations: Locations) -> Check {
        if self.reach(root) { self.walk(&mut smallvec::smallvec![root], locations, usize::MAX) } else { Ok(()) }
    }

    /// The same for roots from which much of the module may be reached.
    pub fn nodes_in_parallel(self, roots: Vec<Md>, locations: Locations) -> Check {
        const ENOUGH_TO_SHARE: usize = 256;
        let mut pending: Pending = roots.into_iter().filter(|&root| self.reach(root)).collect();
        self.walk(&mut pending, locations, ENOUGH_TO_SHARE)?;
        let walk = |(): &mut (), &node: &Md| self.walk(&mut smallvec::smallvec![node], locations, usize::MAX);
        parallel::map(&pending, self.module.metadata.node_limit() * 16, || (), walk).into_iter().collect()
    }

    /// Checks nodes until none is pending, or `limit` are.
    fn walk(self, pending: &mut Pending, locations: Locations, limit: usize) -> Check {
        let metadata = &self.module.metadata;
        while let Some((md, node)) =
            (pending.len() < limit).then(|| pending.pop()).flatten().and_then(|md| Some((md, metadata.get(md)?)))
        {
            let check = || {
                let has_location =
                    || node.operands().iter().any(|&operand| metadata.get_as(operand, NodeKind::Location).is_some());
                match node.kind() {
                    NodeKind::Tuple => ensure_debug!(
                        locations == Locations::Allowed || !has_location(),
                        "a `!DILocation` cannot be within this node"
                    ),
                    NodeKind::CompileUnit => lock(&self.verifier.units).push(md),
                    _ => {}
                }
                self.debug_node(node)
            };
            check().map_err(|fault| fault.locate(|problem| problem.at_node(md)))?;
            pending.extend(node.operands().iter().copied().filter(|&operand| self.reach(operand)));
        }
        Ok(())
    }

    pub fn units_are_listed(self) -> Check {
        let listed: ir_core::HashSet<Md> = self.module.named_nodes("llvm.dbg.cu").iter().copied().collect();
        let unlisted = lock(&self.verifier.units).iter().copied().find(|unit| !listed.contains(unit));
        unlisted.map_or(Ok(()), |unit| {
            Err(crate::broken_debug_info("this compile unit is not listed in `!llvm.dbg.cu`")
                .locate(|problem| problem.at_node(unit)))
        })
    }

    /// Records that `function` uses `node`, and says whether no other function does.
    pub fn claim(self, node: Md, function: GlobalId) -> bool {
        let own = function.index() as u32 + 1;
        node.node_index()
            .is_none_or(|index| [0, own].contains(&self.verifier.users.get(index as u32).swap(own, Relaxed)))
    }

    /// The subprogram that a local scope lies in, or that a location was inlined into; null if the chain is broken.
    #[inline]
    pub fn subprogram_of(self, md: Md) -> Md {
        let known = |md: Md| {
            md.node_index()
                .map_or(Md::NULL, |index| bytemuck::cast(self.verifier.subprograms.get(index as u32).load(Relaxed)))
        };
        let (mut path, mut current) = (Pending::new(), md);
        let subprogram = loop {
            let Some(node) = self.module.metadata.get(current) else { break Md::NULL };
            let next = match node.kind() {
                NodeKind::Subprogram => break current,
                NodeKind::Location if node.get(location::INLINED_AT).is_null() => node.get(location::SCOPE),
                NodeKind::Location => node.get(location::INLINED_AT),
                NodeKind::LexicalBlock => node.get(lexical_block::SCOPE),
                NodeKind::LexicalBlockFile => node.get(lexical_block_file::SCOPE),
                _ => break Md::NULL,
            };
            // Most locations are met once, so only what they lead to is worth remembering.
            if current != md || node.kind() != NodeKind::Location {
                if !known(current).is_null() || path.len() > self.module.metadata.node_limit() {
                    break known(current);
                }
                path.push(current);
            }
            current = next;
            if current == md {
                break Md::NULL;
            }
        };
        for index in path.iter().filter_map(|step| step.node_index()) {
            self.verifier.subprograms.get(index as u32).store(bytemuck::cast(subprogram), Relaxed);
        }
        subprogram
    }
}
