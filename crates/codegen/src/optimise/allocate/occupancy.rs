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
    /// For each chunk of chunks, the places that are taken at some point of it.
    regions: Vec<u32>,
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
        let arrays = [&mut self.points, &mut self.anywhere, &mut self.throughout, &mut self.regions];
        for (array, len) in arrays.into_iter().zip([chunks * CHUNK, chunks, chunks, chunks.div_ceil(CHUNK)]) {
            array.clear();
            array.resize(len, 0);
        }
    }

    /// The places that are taken anywhere in `segment`.
    #[inline]
    pub fn taken(&self, segment: Segment) -> u32 {
        let (chunks, edges) = split(segment);
        let within = if chunks.len() < CHUNK {
            union(&self.anywhere[chunks])
        } else {
            let (regions, edges) = split((chunks.start as Point, chunks.end as Point));
            edges.fold(union(&self.regions[regions]), |taken, chunks| taken | union(&self.anywhere[chunks]))
        };
        edges.fold(within, |taken, points| taken | self.throughout[points.start / CHUNK] | union(&self.points[points]))
    }

    #[inline]
    pub fn take(&mut self, segment: Segment, place: usize) {
        let (chunks, edges) = split(segment);
        let mark = |places: &mut [u32]| places.iter_mut().for_each(|taken| *taken |= 1 << place);
        let (start, end) = (segment.0 as usize, segment.1 as usize);
        if start < end {
            mark(&mut self.regions[start / (CHUNK * CHUNK)..end.div_ceil(CHUNK * CHUNK)]);
        }
        mark(&mut self.anywhere[chunks.clone()]);
        mark(&mut self.throughout[chunks]);
        for points in edges {
            self.anywhere[points.start / CHUNK] |= 1 << place;
            mark(&mut self.points[points]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_taken_in_every_segment_that_meets_one_of_its_own() {
        let ends = [0, 1, 63, 64, 65, 4095, 4096, 4097, 8191, 8192, 12_300, 20_000];
        let segments = || ends.iter().flat_map(|&a| ends.iter().filter(move |&&b| a < b).map(move |&b| (a, b)));
        let mut occupancy = Occupancy::default();
        for own in segments() {
            occupancy.reset(20_000);
            occupancy.take(own, 3);
            for asked in segments() {
                let meets = own.0 < asked.1 && asked.0 < own.1;
                assert_eq!(occupancy.taken(asked), u32::from(meets) << 3, "{own:?} and {asked:?}");
            }
        }
    }
}
