//! What the writer writes, the reader reads; and no damage makes the reader panic or loop.

use bitstream::{Abbrev, BLOCK_INFO, BlockInfo, Entry, Error, FIRST_ABBREV, Field, Reader, Record, Tail, Writer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const MIXED: Abbrev = Abbrev::new(7, &[Field::Fixed(3), Field::Vbr(4), Field::Literal(9)], Tail::Array(Field::Char6));
const BLOB: Abbrev = Abbrev::new(8, &[Field::Vbr(6)], Tail::Blob);

type Records = Vec<(u32, Vec<u64>, Vec<u8>)>;

/// A stream with `plain` written in two spliced halves, and every record that it holds.
fn sample(plain: &[Vec<u64>], blob: &[u8]) -> (Vec<u8>, Records) {
    let mut writer = Writer::default();
    writer.enter(BLOCK_INFO, 2);
    writer.describe(9);
    writer.define(&MIXED);
    writer.exit();
    writer.enter(9, 3);
    writer.define(&BLOB);
    writer.abbreviated(FIRST_ABBREV, &MIXED, &[5, u64::MAX, 9], b"a_Z.9");
    for half in plain.chunks(plain.len() / 2 + 1) {
        let mut part = Writer::inside_block(3);
        half.iter().for_each(|operands| part.record(40, operands));
        writer.splice(part);
    }
    writer.blob(FIRST_ABBREV + 1, &BLOB, &[77], vec![blob.to_vec()]);
    writer.exit();
    let mut expected = vec![(7, vec![5, u64::MAX, 9, 97, 95, 90, 46, 57], vec![])];
    expected.extend(plain.iter().map(|operands| (40, operands.clone(), vec![])));
    expected.push((8, vec![77], blob.to_vec()));
    (writer.finish().concat(), expected)
}

fn read(stream: &[u8]) -> Result<Records, Error> {
    let (mut top, mut info, mut records) = (Reader::top_level(stream, 0), BlockInfo::default(), Vec::new());
    while top.bytes_left() > 0 {
        match top.skip()? {
            Entry::Block(block) if block.id == BLOCK_INFO => info = BlockInfo::read(stream, block)?,
            Entry::Block(block) => {
                let (mut reader, mut record) = (Reader::open(stream, block, &info), Record::default());
                let mut skipper = reader.clone();
                while let Entry::Record(code) = reader.next(&mut record)? {
                    assert_eq!((skipper.skip(), skipper.position()), (Ok(Entry::Record(code)), reader.position()));
                    records.push((code, record.operands.clone(), record.blob.to_vec()));
                }
            }
            _ => break,
        }
    }
    Ok(records)
}

fn plain_records() -> impl Strategy<Value = Vec<Vec<u64>>> {
    let of_any_length = (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    prop::collection::vec(prop::collection::vec(of_any_length, 0..30), 0..10)
}

/// Fields of any kinds, each with a value that it holds; mostly short ones.
fn filled_fields() -> impl Strategy<Value = Vec<(Field, u64)>> {
    let value = |most: u32| (any::<u64>(), 0..=most).prop_map(|(bits, width)| bits.unbounded_shr(64 - width));
    let field = prop_oneof![
        8 => value(22).prop_map(|value| (Field::Vbr(6), value)),
        8 => (1..=32u8).prop_flat_map(move |width| (Just(Field::Fixed(width)), value(width.into()))),
        4 => (2..=32u8).prop_flat_map(move |width| (Just(Field::Vbr(width)), value(width.into()))),
        1 => value(64).prop_map(|value| (Field::Literal(value), value)),
        1 => (b'a'..=b'z').prop_map(|letter| (Field::Char6, letter.into())),
    ];
    prop::collection::vec(field, 0..10)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn records_survive(plain in plain_records(), blob: Vec<u8>) {
        let (stream, expected) = sample(&plain, &blob);
        prop_assert_eq!(read(&stream), Ok(expected));
    }

    #[test]
    fn records_of_any_layout_survive(filled in filled_fields()) {
        let (fields, values): (Vec<_>, Vec<_>) = filled.into_iter().unzip();
        let abbrev = Abbrev { code: Field::Literal(1), fields: fields.into(), tail: Tail::None };
        let mut writer = Writer::default();
        writer.enter(9, 3);
        writer.define(&abbrev);
        // Each starts at another offset within a byte, if its length is odd.
        (0..8).for_each(|_| writer.abbreviated(FIRST_ABBREV, &abbrev, &values, b""));
        writer.exit();
        prop_assert_eq!(read(&writer.finish().concat()), Ok(vec![(1, values, vec![]); 8]));
    }

    #[test]
    fn a_cut_stream_is_refused(plain in plain_records(), cut in 1..12usize) {
        let (stream, _) = sample(&plain, b"tail");
        prop_assert_eq!(read(&stream[..stream.len() - cut]), Err(Error::Truncated));
    }

    #[test]
    fn damage_cannot_inflate_a_stream(plain in plain_records(), at: prop::sample::Index, byte: u8) {
        let (mut stream, _) = sample(&plain, b"tail");
        *at.get_mut(&mut stream) = byte;
        let operands: usize = read(&stream).iter().flatten().map(|record| record.1.len()).sum();
        prop_assert!(operands <= stream.len() * 8);
    }
}

#[test]
fn a_large_blob_is_a_piece_of_its_own_inside_a_block_of_the_right_length() {
    let (stream, expected) = sample(&[], &[3; 100_001]);
    assert_eq!(read(&stream), Ok(expected));
}

#[test]
fn bits_are_laid_out_as_the_format_says() {
    let mut writer = Writer::default();
    writer.enter(8, 3);
    writer.record(1, &[32]);
    writer.exit();
    assert_eq!(writer.finish().concat(), [0x21, 0x0c, 0, 0, 1, 0, 0, 0, 0x0b, 0x02, 0x30, 0x00]);
}
