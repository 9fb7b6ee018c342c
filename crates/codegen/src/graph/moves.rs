//! Turns copies that happen at the same instant into a sequence.

use smallvec::SmallVec;

/// Calls `copy(to, from)` for each of `moves`, in an order that overwrites nothing before it has been read. To break a
/// cycle it copies to and later from `None`, a temporary. No two moves may have one destination, and none is to itself.
pub fn order_moves<T: Copy + Ord>(moves: &[(T, T)], mut copy: impl FnMut(Option<T>, Option<T>)) {
    let mut moves = SmallVec::<[(T, T); 16]>::from_slice(moves);
    moves.sort_unstable();
    // The move that overwrites each one's source, and how many have yet to read each one's destination.
    let overwriter = |&(_, from): &(T, T)| moves.binary_search_by_key(&from, |&(to, _)| to).ok();
    let overwriters: SmallVec<[Option<usize>; 16]> = moves.iter().map(overwriter).collect();
    let mut readers = SmallVec::<[Option<u32>; 16]>::from_elem(Some(0), moves.len());
    overwriters.iter().flatten().for_each(|&index| readers[index] = readers[index].map(|count| count + 1));
    for first in 0..moves.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| readers[index] == Some(0)) {
            copy(Some(moves[index].0), Some(moves[index].1));
            (readers[index], next) = (None, overwriters[index]);
            next.into_iter().for_each(|index| readers[index] = readers[index].map(|count| count - 1));
        }
    }
    // Only cycles are left.
    for first in 0..moves.len() {
        let mut next = readers[first].map(|_| first).inspect(|_| copy(None, Some(moves[first].0)));
        while let Some(index) = next {
            (readers[index], next) = (None, overwriters[index].filter(|&other| other != first));
            copy(Some(moves[index].0), next.map(|_| moves[index].1));
        }
    }
}
