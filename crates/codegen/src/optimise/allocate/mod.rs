//! Register allocation, in three steps.
//!
//! 1. [`webs`] finds where each value is live, and joins those that should share a register.
//! 2. [`homes`] gives the webs that gain most a register of their own, by how often each block runs. One that gets
//!    none may still get one within a loop.
//! 3. [`rewrite`] walks the code knowing what each register holds, and moves, saves and reloads on demand. Values
//!    need be in their homes only where paths join, so any choice of homes is correct.
//!
//! Its input and output are regalloc2's, whose checker proves each allocation in builds with assertions.
//!
//! Each instruction has four points in time. Moves before it read at the first, it reads at the second and writes at
//! the third, and moves after it write at the fourth.

mod homes;
mod occupancy;
mod rewrite;
mod room;
mod webs;

use regalloc2::Output;
use x86::{Reg, RegSet};

use super::machine::{self, Code};

type Point = u32;

const POINTS: Point = 4;
const READS: Point = 1;
const WRITES: Point = 2;
const AFTER: Point = 3;

/// The points from the first up to the second.
type Segment = (Point, Point);

/// The allocator's memory, reused from one function to the next.
#[derive(Default)]
pub(super) struct Allocator {
    webs: webs::Webs,
    homes: homes::Homes,
    rewriter: rewrite::Rewriter,
}

fn block_points(code: &Code, block: usize) -> Segment {
    let insts = code.blocks[block].insts;
    (POINTS * insts.start, POINTS * (insts.start + insts.len))
}

impl Allocator {
    pub fn run(&mut self, code: &Code, has_frame_pointer: bool) -> &Output {
        let usable = RegSet::GPRS.union(RegSet::XMMS).without(Reg::RSP);
        let usable = if has_frame_pointer { usable.without(Reg::RBP) } else { usable };
        self.webs.find(code);
        self.homes.choose(code, &self.webs, usable);
        let output = self.rewriter.run(code, &self.webs, &self.homes, usable);
        if cfg!(debug_assertions) {
            let environment = machine::environment(usable);
            let mut checker = regalloc2::checker::Checker::new(code, &environment);
            checker.prepare(output);
            checker.run().expect("the allocation keeps every value");
        }
        output
    }
}
