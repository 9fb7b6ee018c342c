//! Concurrent interning of byte strings. Symbols, types, constants, attributes and metadata all live in one of
//! these, encoded as 32-bit words.
//!
//! Invariants: an entry is a word holding its length in bytes, then its bytes, padded to a word. Entries are
//! written once, before their address is published, and stay in place until the interner is dropped.

use crate::{Table, parallel};
use hashbrown::HashTable;
use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

const SHARDS: usize = 16;
const RECENT: usize = 2048;
const LARGEST_CHUNK_WORDS: usize = 1 << 14;

#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<ShardContents>);

#[derive(Default)]
struct ShardContents {
    /// Pairs of hash and id.
    index: HashTable<(u32, u32)>,
    /// The chunk being filled. It never grows past its capacity, so it never moves.
    open: Vec<u32>,
    full: Vec<Vec<u32>>,
}

impl ShardContents {
    /// Makes room for this shard's part of `count` more entries.
    fn reserve(&mut self, count: usize) {
        self.index.reserve(count / SHARDS * 9 / 8, |&(hash, _)| widen(hash));
    }

    /// Copies `bytes` to a new entry and returns its address.
    fn store(&mut self, bytes: &[u8]) -> *mut u32 {
        let words = bytes.len().div_ceil(4);
        if self.open.capacity() - self.open.len() <= words {
            let capacity = (self.open.capacity() * 2).clamp(64, LARGEST_CHUNK_WORDS).max(words + 1);
            self.full.push(std::mem::replace(&mut self.open, Vec::with_capacity(capacity)));
        }
        let start = self.open.len();
        // SAFETY: the chunk has room for the length and `words` more words, all initialised here. Only raw
        // pointers are used, because other threads hold references to the chunk's earlier entries.
        unsafe {
            let entry = self.open.as_mut_ptr().add(start);
            entry.add(words).write(0);
            entry.write(u32::try_from(bytes.len()).expect("readers refuse inputs of 4 GiB"));
            entry.add(1).cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.open.set_len(start + 1 + words);
            entry
        }
    }
}

#[repr(align(64))]
struct Counter(AtomicU32);

pub(crate) struct Interner {
    entries: Table<AtomicPtr<u32>>,
    next_id: Counter,
    shards: Box<[Shard; SHARDS]>,
    /// The hash and id of entries that were asked for twice: popular ones are found here without a lock.
    recent: Box<[AtomicU64; RECENT]>,
    hasher: foldhash::fast::RandomState,
}

/// Spreads a stored hash over the 64 bits that hashbrown uses.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32) ^ (u64::from(hash) << 36)
}

fn shard_of(hash: u32) -> usize {
    (hash >> 28) as usize % SHARDS
}

/// A shard per thread keeps the lock uncontended and one function's entries together.
fn own_shard() -> usize {
    parallel::thread_number() % SHARDS
}

impl Interner {
    /// An interner whose ids below `reserved`, which is at least 1, are the caller's and read as empty.
    pub fn new(reserved: u32) -> Self {
        Self {
            entries: Table::default(),
            next_id: Counter(AtomicU32::new(reserved)),
            shards: Box::default(),
            // Made in place: on the stack it would cost page faults.
            recent: std::iter::repeat_with(AtomicU64::default)
                .take(RECENT)
                .collect::<Box<_>>()
                .try_into()
                .expect("it has that length"),
            hasher: Default::default(),
        }
    }

    /// One more than the largest id so far.
    pub fn id_limit(&self) -> u32 {
        self.next_id.0.load(Ordering::Relaxed)
    }

    /// The first of `count` fresh ids.
    pub fn reserve(&self, count: u32) -> u32 {
        self.next_id.0.fetch_add(count, Ordering::Relaxed)
    }

    #[inline]
    fn entry(&self, id: u32) -> *const u32 {
        static EMPTY: u32 = 0;
        let entry = self.entries.get(id).load(Ordering::Acquire);
        if entry.is_null() { &EMPTY } else { entry }
    }

    #[inline]
    pub fn bytes(&self, id: u32) -> &[u8] {
        let entry = self.entry(id);
        // SAFETY: by the module's invariants, that many immutable bytes follow and live as long as `self`.
        unsafe { std::slice::from_raw_parts(entry.add(1).cast(), *entry as usize) }
    }

    #[inline]
    pub fn words(&self, id: u32) -> &[u32] {
        let entry = self.entry(id);
        // SAFETY: as in `bytes`; entries are aligned to a word.
        unsafe { std::slice::from_raw_parts(entry.add(1), *entry as usize / 4) }
    }

    #[inline]
    fn hash(&self, bytes: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(bytes);
        hasher.finish() as u32
    }

    fn lock(&self, shard: usize) -> MutexGuard<'_, ShardContents> {
        self.shards[shard].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find_in(&self, shard: &ShardContents, hash: u32, bytes: &[u8]) -> Option<u32> {
        shard.index.find(widen(hash), |&(other, id)| other == hash && self.bytes(id) == bytes).map(|&(_, id)| id)
    }

    /// The id of `bytes`, if they were interned.
    pub fn find(&self, bytes: &[u8]) -> Option<u32> {
        let hash = self.hash(bytes);
        self.find_in(&self.lock(shard_of(hash)), hash, bytes)
    }

    /// The id of `bytes`, which are not empty.
    #[inline]
    pub fn intern(&self, bytes: &[u8]) -> u32 {
        let hash = self.hash(bytes);
        let recent = self.recent[hash as usize % RECENT].load(Ordering::Acquire);
        if (recent >> 32) as u32 == hash && self.bytes(recent as u32) == bytes {
            return recent as u32;
        }
        self.intern_locked(hash, bytes, None)
    }

    #[inline]
    pub fn intern_words(&self, words: &[u32]) -> u32 {
        self.intern(bytemuck::cast_slice(words))
    }

    /// Like `intern_words`, but a new entry gets the reserved id `id`, which reads as these words either way.
    pub fn intern_as(&self, id: u32, words: &[u32]) -> u32 {
        let bytes = bytemuck::cast_slice(words);
        let found = self.intern_locked(self.hash(bytes), bytes, Some(id));
        if found != id {
            self.entries.get(id).store(self.entry(found).cast_mut(), Ordering::Release);
        }
        found
    }

    fn intern_locked(&self, hash: u32, bytes: &[u8], id: Option<u32>) -> u32 {
        let mut shard = self.lock(shard_of(hash));
        if let Some(found) = self.find_in(&shard, hash, bytes) {
            self.recent[hash as usize % RECENT].store(u64::from(hash) << 32 | u64::from(found), Ordering::Release);
            return found;
        }
        let id = id.unwrap_or_else(|| self.reserve(1));
        self.entries.get(id).store(shard.store(bytes), Ordering::Release);
        shard.index.insert_unique(widen(hash), (hash, id), |&(hash, _)| widen(hash));
        id
    }

    /// Makes room to find `count` more entries.
    fn reserve_index(&self, count: usize) {
        (0..SHARDS).for_each(|shard| self.lock(shard).reserve(count));
    }

    /// Makes `id` read as `words` from now on, without making them findable.
    pub fn define(&self, id: u32, words: &[u32]) {
        self.entries.get(id).store(self.lock(own_shard()).store(bytemuck::cast_slice(words)), Ordering::Release);
    }

    /// Takes over `chunk`, a run of whole entries, as the reserved ids from `first` on, without copying it.
    /// Returns the hash and id of the entries for which `findable` holds, for [`Self::index_all`].
    pub fn adopt(&self, first: u32, chunk: Vec<u32>, findable: impl Fn(&[u32]) -> bool) -> Vec<(u32, u32)> {
        let (mut keys, mut at, mut id) = (Vec::new(), 0, first);
        let (base, length) = (chunk.as_ptr(), chunk.len());
        self.lock(own_shard()).full.push(chunk);
        // SAFETY: the chunk now lives as long as `self`, and moving a vector leaves its contents in place.
        let chunk = unsafe { std::slice::from_raw_parts(base, length) };
        while at < length {
            let entry = &chunk[at..=at + chunk[at].div_ceil(4) as usize];
            self.entries.get(id).store(entry.as_ptr().cast_mut(), Ordering::Release);
            if findable(&entry[1..]) {
                keys.push((self.hash(bytemuck::cast_slice(&entry[1..])), id));
            }
            (at, id) = (at + entry.len(), id + 1);
        }
        keys
    }

    /// Makes adopted entries, whose ids start at `first`, findable. If one equals another entry, none is made
    /// findable and the result is false.
    pub fn index_all(&mut self, first: u32, keys: &[Vec<(u32, u32)>]) -> bool {
        let count: usize = keys.iter().map(Vec::len).sum();
        let unique = parallel::map_range(
            SHARDS,
            count * 16,
            || (),
            |(), shard_index| {
                let mut shard = self.lock(shard_index);
                shard.reserve(count);
                for chunk in keys {
                    // Gathering first keeps the unpredictable test out of the loop that misses the cache.
                    for block in chunk.chunks(1024) {
                        let (mut mine, mut length) = ([(0, 0); 1025], 0);
                        for &key in block {
                            mine[length] = key;
                            length += usize::from(shard_of(key.0) == shard_index);
                        }
                        for &(hash, id) in &mine[..length] {
                            let same =
                                |&(other, known): &(u32, u32)| other == hash && self.bytes(known) == self.bytes(id);
                            match shard.index.entry(widen(hash), same, |&(hash, _)| widen(hash)) {
                                hashbrown::hash_table::Entry::Occupied(_) => return false,
                                hashbrown::hash_table::Entry::Vacant(vacant) => vacant.insert((hash, id)),
                            };
                        }
                    }
                }
                true
            },
        );
        let unique = !unique.contains(&false);
        if !unique {
            (0..SHARDS).for_each(|shard| self.lock(shard).index.retain(|&mut (_, id)| id < first));
        }
        unique
    }
}

handle! {
    /// An interned string of bytes: a name, a section, a metadata string.
    #[derive(Default)]
    Symbol
}

impl Symbol {
    /// The empty string, which also stands for "none".
    pub const EMPTY: Self = Self(0);

    /// Whether this is the empty string.
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// A small number for side tables, below [`Symbols::id_limit`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A module's strings.
pub struct Symbols(Interner);

impl Default for Symbols {
    fn default() -> Self {
        Self(Interner::new(1))
    }
}

impl Symbols {
    /// The symbol for `text`.
    #[inline]
    pub fn intern(&self, text: impl AsRef<[u8]>) -> Symbol {
        let text = text.as_ref();
        if text.is_empty() { Symbol::EMPTY } else { Symbol(self.0.intern(text)) }
    }

    /// The symbols for `texts`, of which there may be many.
    pub fn intern_all(&self, texts: &[&[u8]]) -> Vec<Symbol> {
        self.0.reserve_index(texts.len());
        parallel::map(texts, 128 * texts.len(), || (), |(), text| self.intern(text))
    }

    /// The symbol for `text`, if there is one already.
    pub fn find(&self, text: impl AsRef<[u8]>) -> Option<Symbol> {
        let text = text.as_ref();
        if text.is_empty() { Some(Symbol::EMPTY) } else { self.0.find(text).map(Symbol) }
    }

    /// The symbol's bytes for a message.
    pub fn lossy(&self, symbol: Symbol) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self[symbol])
    }

    /// One more than the largest [`Symbol::index`] so far.
    pub fn id_limit(&self) -> usize {
        self.0.id_limit() as usize
    }
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = [u8];

    #[inline]
    fn index(&self, symbol: Symbol) -> &[u8] {
        self.0.bytes(symbol.0)
    }
}
