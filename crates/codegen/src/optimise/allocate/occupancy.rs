//! Which of 32 places are taken at each point of a function.

use super::{Point, Segment};

/// Long stretches are handled this many points at a time.
const CHUNK: usize = 64;

#[derive(Default)]
pub(super) struct Occupancy {
    points: Vec<u32>,
    /// For each chunk: the places that are taken at some point of it, and those taken all through it, which `points`
    /// leaves out.
    chunks: Vec<(u32, u32)>,
}

impl Occupancy {
    pub fn reset(&mut self, points: Point) {
        let chunks = (points as usize).div_ceil(CHUNK);
        self.points.clear();
        self.points.resize(chunks * CHUNK, 0);
        self.chunks.clear();
        self.chunks.resize(chunks, (0, 0));
    }

    /// Each chunk that `segment` touches, with the points that it covers there unless that is all of them.
    #[inline]
    fn parts((start, end): Segment) -> impl Iterator<Item = (usize, Option<std::ops::Range<usize>>)> {
        let (start, end) = (start as usize, end as usize);
        (start / CHUNK..end.div_ceil(CHUNK)).map(move |chunk| {
            (chunk, Some(start.max(chunk * CHUNK)..end.min((chunk + 1) * CHUNK)).filter(|points| points.len() < CHUNK))
        })
    }

    /// The places that are taken anywhere in `segment`.
    #[inline]
    pub fn taken(&self, segment: Segment) -> u32 {
        Self::parts(segment).fold(0, |taken, (chunk, points)| match points {
            Some(points) => self.points[points].iter().fold(taken | self.chunks[chunk].1, |taken, own| taken | own),
            None => taken | self.chunks[chunk].0,
        })
    }

    #[inline]
    pub fn take(&mut self, segment: Segment, place: usize) {
        for (chunk, points) in Self::parts(segment) {
            self.chunks[chunk].0 |= 1 << place;
            match points {
                Some(points) => self.points[points].iter_mut().for_each(|taken| *taken |= 1 << place),
                None => self.chunks[chunk].1 |= 1 << place,
            }
        }
    }
}
