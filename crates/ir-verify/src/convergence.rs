//! Rules for convergence control tokens.
//!
//! A token's *region* is where it is live: the code between its definition and its uses.

use crate::Check;
use crate::body::{BodyChecker, at};
use ir_core::{AttrKind, AttrList, Block, Call, HashSet, Inst, Value};

const ENTRY: &str = "llvm.experimental.convergence.entry";
const ANCHOR: &str = "llvm.experimental.convergence.anchor";
const LOOP: &str = "llvm.experimental.convergence.loop";

/// A reachable call that has a token.
#[derive(Clone, Copy)]
struct Use {
    block: Block,
    user: Inst,
    token: Inst,
}

/// Those of `uses`, which are in layout order, that are in `block`.
fn uses_in(uses: &[Use], block: Block) -> impl Iterator<Item = &Use> {
    uses[uses.partition_point(|one| one.block < block)..].iter().take_while(move |one| one.block == block)
}

impl BodyChecker<'_> {
    fn is_convergent(&self, list: AttrList) -> bool {
        self.module.attrs.has(self.module.attrs.function(list), AttrKind::Convergent)
    }

    /// Checks a body that uses convergence tokens.
    pub fn convergence(&mut self) -> Check {
        let (body, mut uses) = (self.body, Vec::new());
        for block in body.blocks() {
            let mut is_first = true;
            for (user, call) in body.block_insts(block).filter_map(|inst| Some((inst, body.op(inst).as_call()?))) {
                let is_convergent = self.is_convergent(call.attrs)
                    || self.direct_callee(&call).is_some_and(|callee| self.is_convergent(callee.attrs));
                let token = at(user, self.convergent_call(block, user, &call, is_convergent, is_first))?;
                uses.extend(token.filter(|_| self.dominators().is_reachable(block)).map(|token| Use {
                    block,
                    user,
                    token,
                }));
                is_first &= !is_convergent;
            }
        }
        let mut ranks = vec![0; body.block_count()];
        for (rank, block) in
            ir_analysis::postorder(body.block_count(), |block| body.successors(block)).iter().rev().enumerate()
        {
            ranks[block.index()] = rank;
        }
        let mut by_token = uses.clone();
        by_token.sort_by_key(|one| one.token);
        for own in by_token.chunk_by(|a, b| a.token == b.token) {
            let region = self.region(own);
            let mut order: Vec<Block> = region.iter().copied().collect();
            order.sort_unstable_by_key(|block| ranks[block.index()]);
            self.nesting(own, &uses, &order, &region)?;
            self.cycles(own, &order, region)?;
        }
        Ok(())
    }

    /// Checks one call, and gives its token.
    fn convergent_call(
        &self,
        block: Block,
        inst: Inst,
        call: &Call<'_>,
        is_convergent: bool,
        is_first: bool,
    ) -> Check<Option<Inst>> {
        let token = self.bundle(call, "convergencectrl").and_then(|operands| operands.first().copied());
        let comes_from = |value: Value| [ENTRY, ANCHOR, LOOP].map(|name| self.call_of(value, name).is_some());
        let [is_entry, is_anchor, is_loop] = comes_from(inst.into());
        ensure!(
            token.is_none_or(|token| comes_from(token).contains(&true)),
            "a convergence token must come from one of the convergence intrinsics"
        );
        ensure!(
            !is_entry || (block == Block::ENTRY && self.is_convergent(self.function.attrs)),
            "the entry intrinsic belongs in the entry block of a `convergent` function"
        );
        ensure!(
            !(is_entry || is_loop) || is_first,
            "this intrinsic must be the first convergent operation of its block"
        );
        let needs_token = is_convergent && !is_entry && !is_anchor;
        ensure!(
            token.is_none() || !(is_entry || is_anchor),
            "the entry and anchor intrinsics take no convergence token"
        );
        ensure!(
            token.is_some() || !needs_token,
            "in a function with convergence tokens, every convergent call needs one"
        );
        Ok(token.and_then(Value::as_inst))
    }

    /// The blocks at whose start the token with the uses `own` is live.
    fn region(&mut self, own: &[Use]) -> HashSet<Block> {
        let (home, mut region) = (self.body.block_of(own[0].token), HashSet::default());
        let mut pending: Vec<Block> = own.iter().map(|one| one.block).collect();
        while let Some(block) = pending.pop() {
            if block != home && self.dominators().is_reachable(block) && region.insert(block) {
                pending.extend(self.predecessors().of(block));
            }
        }
        region
    }

    /// A region that holds a use of another token holds its definition too.
    fn nesting(&mut self, own: &[Use], all: &[Use], order: &[Block], region: &HashSet<Block>) -> Check {
        let (body, token) = (self.body, own[0].token);
        let home = body.block_of(token);
        for &block in [home].iter().chain(order) {
            let start = if block == home { Inst::new(token.index() + 1) } else { body.first_inst(block) };
            let is_needed_later = body.successors(block).any(|next| region.contains(&next));
            let end = if is_needed_later {
                body.terminator(block)
            } else {
                uses_in(own, block).last().map_or(token, |last| last.user)
            };
            for other in uses_in(all, block).filter(|other| (start..=end).contains(&other.user)) {
                let other_home = body.block_of(other.token);
                if !self.dominators().dominates(home, other_home) || (home == other_home && other.token < token) {
                    let problem = format!(
                        "this uses an older convergence token while {} is still needed",
                        self.local_name(token.into())
                    );
                    return at(other.user, Err(crate::invalid(problem)));
                }
            }
        }
        Ok(())
    }

    /// A cycle that avoids a token's definition may use it only through the loop intrinsic, at its only entry.
    /// `order` has the blocks of the region in reverse postorder.
    fn cycles(&mut self, own: &[Use], order: &[Block], mut unplaced: HashSet<Block>) -> Check {
        for &first in order {
            // Of the blocks that are left, those that reach `first` share a cycle with it, as in Kosaraju's algorithm.
            let (mut cycle, mut pending) = (Vec::new(), vec![first]);
            while let Some(block) = pending.pop() {
                if unplaced.remove(&block) {
                    cycle.push(block);
                    pending.extend(self.predecessors().of(block));
                }
            }
            if cycle.len() == 1 && !self.predecessors().of(first).contains(&first) {
                continue;
            }
            for one in cycle.iter().flat_map(|&block| uses_in(own, block)) {
                let problem = if self.call_of(one.user.into(), LOOP).is_none() {
                    "within a cycle, only the loop intrinsic can use a convergence token from outside it"
                } else if !cycle.iter().all(|&block| self.dominators().dominates(one.block, block)) {
                    "the loop intrinsic must be in the only block through which its cycle is entered"
                } else {
                    continue;
                };
                return at(one.user, Err(crate::invalid(problem)));
            }
        }
        Ok(())
    }
}
