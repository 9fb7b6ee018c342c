//! Adds nodes that refer to each other in any order, as both readers must.
//!
//! A reader pushes drafts whose operands may be placeholders: [`Md::forward`] for anything that it knows by
//! number, or the result of an earlier push. Committing resolves them and uniques the nodes through them. As in
//! LLVM, a uniqued node that refers to itself turns distinct, while longer cycles stay as they are.

use super::{DISTINCT, IN_BATCH, INDEX_MASK, Md, Metadata, Node, NodeDraft};
use crate::parallel;
use smallvec::{SmallVec, smallvec};

/// Nodes waiting to be committed.
#[derive(Clone, Debug, Default)]
pub struct NodeBatch {
    /// For each node, its length in bytes and then its words, which is how the interner stores them.
    words: Vec<u32>,
    count: u32,
}

/// What a reader's number stands for.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// Metadata that exists already.
    Known(Md),
    /// A node of the commit.
    Pushed {
        /// Which of its batches.
        batch: u32,
        /// What [`NodeBatch::push`] returned.
        node: Md,
    },
}

impl NodeBatch {
    /// Adds a node. The result is a placeholder that later nodes of this batch may use.
    #[inline]
    pub fn push(&mut self, draft: &NodeDraft) -> Md {
        self.words.push(4 * draft.words.len() as u32);
        self.words.extend_from_slice(&draft.words);
        self.count += 1;
        Md(IN_BATCH | (self.count - 1))
    }

    /// Makes room for nodes of about `bytes` in all.
    pub fn reserve(&mut self, bytes: usize) {
        self.words.reserve(bytes / 4);
    }

    /// Removes every node.
    pub fn clear(&mut self) {
        self.words.clear();
        self.count = 0;
    }

    /// Whether it has no nodes.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Replaces placeholders by ids, given the id of each batch's first node.
    fn link(&mut self, own: usize, firsts: &[u32], resolve: &impl Fn(u32) -> Option<Target>) -> Result<(), u32> {
        let (mut at, mut id) = (0, firsts[own]);
        while at < self.words.len() {
            let end = at + 1 + self.words[at] as usize / 4;
            let words = &mut self.words[at + 1..end];
            let start = Node { words }.operands_start();
            let mut refers_to_itself = false;
            for word in &mut words[start..] {
                if let Some(number) = Md(*word).as_forward() {
                    *word = match resolve(number).ok_or(number)? {
                        Target::Known(md) => md.0,
                        Target::Pushed { batch, node } => firsts[batch as usize] + (node.0 & INDEX_MASK),
                    };
                    refers_to_itself |= *word == id;
                } else if *word & !INDEX_MASK == IN_BATCH {
                    *word = firsts[own] + (*word & INDEX_MASK);
                }
            }
            words[0] |= if refers_to_itself { DISTINCT } else { 0 };
            (at, id) = (end, id + 1);
        }
        Ok(())
    }
}

/// What became of the nodes of a commit.
#[derive(Clone, Debug)]
pub struct Committed {
    firsts: SmallVec<[u32; 2]>,
    /// The final id of each node; empty if every node kept its own.
    merged: Vec<u32>,
}

impl Committed {
    /// The metadata that `target` now stands for.
    #[inline]
    pub fn get(&self, target: Target) -> Md {
        match target {
            Target::Known(md) => md,
            Target::Pushed { batch, node } => {
                let id = self.firsts[batch as usize] + (node.0 & INDEX_MASK);
                Md(self.merged.get((id - self.firsts[0]) as usize).copied().unwrap_or(id))
            }
        }
    }
}

impl Metadata {
    /// Commits one batch, from any thread. The error is a number for which `resolve` gave nothing.
    pub fn commit(&self, mut batch: NodeBatch, resolve: impl Fn(u32) -> Option<Target>) -> Result<Committed, u32> {
        let firsts: SmallVec<[u32; 2]> = smallvec![self.0.reserve(batch.count)];
        batch.link(0, &firsts, &resolve)?;
        let mut nodes = Vec::with_capacity(batch.count as usize);
        let mut rest = &batch.words[..];
        while let Some((&bytes, tail)) = rest.split_first() {
            let words;
            (words, rest) = tail.split_at(bytes as usize / 4);
            nodes.push(words);
        }
        Ok(Committed { merged: self.unique(firsts[0], &nodes), firsts })
    }

    /// Commits nodes that the caller knows to differ from each other and from all others, and empties `batch`. This
    /// looks nothing up, and so is several times quicker; in return [`Self::add`] will not find these nodes.
    pub fn commit_as_new(
        &self,
        batch: &mut NodeBatch,
        resolve: impl Fn(u32) -> Option<Target>,
    ) -> Result<Committed, u32> {
        let firsts: SmallVec<[u32; 2]> = smallvec![self.0.reserve(batch.count)];
        batch.link(0, &firsts, &resolve)?;
        self.0.adopt(firsts[0], batch.words.clone(), |_| false);
        batch.clear();
        Ok(Committed { firsts, merged: Vec::new() })
    }

    /// Commits a module's worth of batches, in parallel and without copying them.
    pub fn commit_all(
        &mut self,
        batches: Vec<NodeBatch>,
        resolve: impl Fn(u32) -> Option<Target> + Sync,
    ) -> Result<Committed, u32> {
        let first = self.0.id_limit();
        let firsts: SmallVec<[u32; 2]> = batches.iter().map(|batch| self.0.reserve(batch.count)).collect();
        let weight = batches.iter().map(|batch| batch.words.len() * 2).sum();
        let keys = parallel::map_owned(batches, weight, |index, mut batch| {
            batch.link(index, &firsts, &resolve)?;
            Ok(self.0.adopt(firsts[index], batch.words, |words| words[0] & DISTINCT == 0))
        });
        let keys = keys.into_iter().collect::<Result<Vec<_>, u32>>()?;
        // If no two nodes are equal as they stand, none can become so; that is the usual case.
        if self.0.index_all(first, &keys) {
            return Ok(Committed { firsts, merged: Vec::new() });
        }
        let nodes: Vec<&[u32]> = (first..self.0.id_limit()).map(|id| self.0.words(id)).collect();
        Ok(Committed { merged: self.unique(first, &nodes), firsts })
    }

    /// Interns linked nodes, whose ids start at `first`, operands before their users. Returns their final ids.
    fn unique(&self, first: u32, nodes: &[&[u32]]) -> Vec<u32> {
        let is_distinct = |index: usize| nodes[index][0] & DISTINCT != 0;
        let mut ids: Vec<u32> = (first..).take(nodes.len()).collect();
        let mut seen: Vec<bool> = (0..nodes.len()).map(is_distinct).collect();
        let mut scratch = Vec::new();
        let with_final_operands = |scratch: &mut Vec<u32>, words: &[u32], ids: &[u32]| {
            scratch.clear();
            scratch.extend_from_slice(words);
            for word in &mut scratch[Node { words }.operands_start()..] {
                *word = ids.get(word.wrapping_sub(first) as usize).copied().unwrap_or(*word);
            }
        };
        let mut stack = Vec::new();
        for root in 0..nodes.len() {
            if !std::mem::replace(&mut seen[root], true) {
                stack.push((root, Node { words: nodes[root] }.operands().iter()));
            }
            while let Some((index, operands)) = stack.last_mut() {
                let mut pending = operands.map(|operand| operand.0.wrapping_sub(first) as usize);
                if let Some(next) = pending.find(|&operand| seen.get(operand) == Some(&false)) {
                    seen[next] = true;
                    stack.push((next, Node { words: nodes[next] }.operands().iter()));
                } else {
                    with_final_operands(&mut scratch, nodes[*index], &ids);
                    ids[*index] = self.0.intern_as(ids[*index], &scratch);
                    stack.pop();
                }
            }
        }
        for index in (0..nodes.len()).filter(|&index| is_distinct(index)) {
            with_final_operands(&mut scratch, nodes[index], &ids);
            self.0.define(ids[index], &scratch);
        }
        ids
    }
}
