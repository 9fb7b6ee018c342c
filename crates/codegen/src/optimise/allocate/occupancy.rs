//! Which of 32 places are taken at each point of a function.

use std::ops::Range;

use super::{Point, Segment};

/// Long stretches are handled this many points at a time.
const CHUNK: usize = 64;

#[derive(Default)]
pub(super) struct Occupancy {
    points: Vec<u32>,
    /// For each chunk: the places that are taken at some point of it, and those taken all through it, which `points`
    /// leaves out.
    anywhere: Vec<u32>,
    throughout: Vec<u32>,
}

fn union(places: &[u32]) -> u32 {
    places.iter().fold(0, |all, own| all | own)
}

/// The chunks that lie wholly in `segment`, and the points before and after them, each within one chunk.
#[inline]
fn split((start, end): Segment) -> (Range<usize>, impl Iterator<Item = Range<usize>>) {
    let (start, end) = (start as usize, end as usize);
    let first = start.next_multiple_of(CHUNK).min(end);
    let last = (end / CHUNK * CHUNK).max(first);
    (first / CHUNK..last / CHUNK, [start..first, last..end].into_iter().filter(|points| !points.is_empty()))
}

impl Occupancy {
    pub fn reset(&mut self, points: Point) {
        let chunks = (points as usize).div_ceil(CHUNK);
        for (array, len) in
            [(&mut self.points, chunks * CHUNK), (&mut self.anywhere, chunks), (&mut self.throughout, chunks)]
        {
            array.clear();
            array.resize(len, 0);
        }
    }

    /// The places that are taken anywhere in `segment`.
    #[inline]
    pub fn taken(&self, segment: Segment) -> u32 {
        let (chunks, edges) = split(segment);
        edges.fold(union(&self.anywhere[chunks]), |taken, points| {
            taken | self.throughout[points.start / CHUNK] | union(&self.points[points])
        })
    }

    #[inline]
    pub fn take(&mut self, segment: Segment, place: usize) {
        let (chunks, edges) = split(segment);
        let mark = |places: &mut [u32]| places.iter_mut().for_each(|taken| *taken |= 1 << place);
        mark(&mut self.anywhere[chunks.clone()]);
        mark(&mut self.throughout[chunks]);
        for points in edges {
            self.anywhere[points.start / CHUNK] |= 1 << place;
            mark(&mut self.points[points]);
        }
    }
}
