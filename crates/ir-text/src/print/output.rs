//! A byte buffer with the appends that printing needs. Short pieces of varying length are copied at a fixed
//! length and then trimmed, which is a move or two instead of a call to `memcpy`.

use ir_core::spelling;

const SHORT: usize = 32;

/// Text that is printed many times.
pub struct Snippet {
    /// The text, padded to at least `SHORT` bytes.
    padded: Box<[u8]>,
    length: usize,
}

/// The digits of a number below 10⁸, the first in the lowest byte, and how many they are.
#[inline(always)]
pub fn decimal(value: u64) -> (u64, usize) {
    // Splits into halves, quarters and then digits, all at once in the lanes of one word.
    let halves = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((halves * 10_486) >> 20) & 0x7F_0000_007F;
    let quarters = hundreds | ((halves - hundreds * 100) << 16);
    let tens = ((quarters * 103) >> 10) & 0x000F_000F_000F_000F;
    let digits = tens | ((quarters - tens * 10) << 8);
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    ((digits | 0x3030_3030_3030_3030) >> (8 * leading_zeros), 8 - leading_zeros as usize)
}

#[derive(Default)]
pub struct Output(Vec<u8>);

impl Output {
    pub fn reusing(buffer: Vec<u8>) -> Self {
        Self(buffer)
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Takes away what has been printed since `start`.
    pub fn cut(&mut self, start: usize) -> Snippet {
        let length = self.len() - start;
        self.0.resize(start + length.max(SHORT), 0);
        let padded = self.0[start..].into();
        self.0.truncate(start);
        Snippet { padded, length }
    }

    pub fn with_vec(&mut self, append: impl FnOnce(&mut Vec<u8>)) {
        append(&mut self.0);
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.0.push(byte);
    }

    #[inline(always)]
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.0.extend_from_slice(text.as_ref());
    }

    /// `text`, if `condition` holds.
    #[inline(always)]
    pub fn text_if(&mut self, condition: bool, text: &str) {
        if condition {
            self.text(text);
        }
    }

    /// The first `length` bytes of `text`.
    #[inline(always)]
    pub fn padded<const N: usize>(&mut self, text: &[u8; N], length: usize) {
        self.0.reserve(N);
        self.0.spare_capacity_mut()[..N].write_copy_of_slice(text);
        // SAFETY: the next `N` bytes were just initialised.
        unsafe { self.0.set_len(self.0.len() + length.min(N)) };
    }

    #[inline(always)]
    pub fn snippet(&mut self, snippet: &Snippet) {
        match <&[u8; SHORT]>::try_from(&*snippet.padded) {
            Ok(short) => self.padded(short, snippet.length),
            Err(_) => self.text(&snippet.padded),
        }
    }

    /// A number in decimal.
    #[inline(always)]
    pub fn number(&mut self, value: impl Into<u64>) {
        let value = value.into();
        if value >= 100_000_000 {
            return self.long_number(value);
        }
        let (digits, length) = decimal(value);
        self.padded(&digits.to_le_bytes(), length);
    }

    fn long_number(&mut self, value: u64) {
        self.text(itoa::Buffer::new().format(value));
    }

    #[inline(always)]
    pub fn signed(&mut self, value: i64) {
        self.text_if(value < 0, "-");
        self.number(value.unsigned_abs());
    }

    /// Anything that is too rare to be worth more than `format!`.
    pub fn display(&mut self, value: impl std::fmt::Display) {
        self.text(value.to_string());
    }

    /// A name without its sigil.
    #[inline]
    pub fn name(&mut self, name: &[u8]) {
        spelling::push_name(&mut self.0, name);
    }

    #[inline]
    pub fn quoted(&mut self, text: &[u8]) {
        spelling::push_quoted(&mut self.0, text);
    }

    /// `!name`, which is escaped rather than quoted.
    pub fn metadata_name(&mut self, name: &[u8]) {
        self.byte(b'!');
        for (index, &byte) in name.iter().enumerate() {
            if spelling::is_name_byte(byte) && !(index == 0 && byte.is_ascii_digit()) {
                self.byte(byte);
            } else {
                spelling::push_escape(&mut self.0, byte);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_match_the_standard_library() {
        let near_powers = (0..20).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power), 10u64.pow(power) + 1]);
        for value in (0..100_000_000).step_by(9973).chain(0..20_000).chain(near_powers) {
            let mut out = super::Output::default();
            out.number(value);
            assert_eq!(out.finish(), value.to_string().into_bytes());
        }
    }
}
