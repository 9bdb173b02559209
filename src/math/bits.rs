//! Bits by the cache line. Under `dispatch!` the compiler turns a line into one to four vectors.

use std::ops::{BitAnd, BitOr, BitXor, Deref, DerefMut, Not};

use bytemuck::{Pod, Zeroable};
use rand::RngExt;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Rng;

pub const LINE_BITS: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [u64; 8]);

macro_rules! operators {
    ($($operator:ident $method:ident),+) => {$(
        impl $operator for Line {
            type Output = Self;

            #[inline(always)]
            #[allow(clippy::needless_range_loop)]
            fn $method(mut self, other: Self) -> Self {
                for word in 0..8 {
                    self.0[word] = self.0[word].$method(other.0[word]);
                }
                self
            }
        }
    )+};
}

operators!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for Line {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::ONES
    }
}

impl Line {
    pub const ZEROS: Self = Self([0; 8]);
    pub const ONES: Self = Self([!0; 8]);

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        let [a, b, c, d, e, f, g, h] = self.0;
        a | b | c | d | e | f | g | h == 0
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        let mut count = 0;
        for word in self.0 {
            count += word.count_ones();
        }
        count
    }
}

#[inline(always)]
pub fn words(lines: &[Line]) -> &[u64] {
    bytemuck::cast_slice(lines)
}

#[inline(always)]
pub fn words_mut(lines: &mut [Line]) -> &mut [u64] {
    bytemuck::cast_slice_mut(lines)
}

/// The positions of a word's set bits, ascending.
pub struct Ones(pub u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.0 == 0 {
            return None;
        }
        let position = self.0.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(position)
    }
}

pub fn ones(lines: &[Line]) -> impl Iterator<Item = usize> {
    words(lines).iter().enumerate().flat_map(|(index, &word)| Ones(word).map(move |bit| 64 * index + bit))
}

/// A word whose bits are each set with a chance, which is rounded to 4,096ths. Each binary digit of
/// the chance either halves the share of set bits, or halves the share of clear ones.
#[inline(always)]
pub fn random_word(chance: f32, rng: &mut Rng) -> u64 {
    const DIGITS: u32 = 12;
    let parts = (chance * (1 << DIGITS) as f32 + 0.5) as u32;
    if parts >= 1 << DIGITS {
        return !0;
    }
    let mut word = 0;
    for digit in parts.trailing_zeros()..DIGITS {
        let coins: u64 = rng.random();
        word = if parts >> digit & 1 == 1 { word | coins } else { word & coins };
    }
    word
}

/// Transposes eight 64 × 64 squares of bits at once, one in each word of the lines.
#[inline(always)]
pub fn transpose(squares: &mut [Line; 64]) {
    let (mut span, mut mask) = (32, u64::from(u32::MAX));
    while span > 0 {
        for low in 0..64 {
            if low & span == 0 {
                let (mut a, mut b) = (squares[low], squares[low | span]);
                for word in 0..8 {
                    let swapped = (a.0[word] >> span ^ b.0[word]) & mask;
                    a.0[word] ^= swapped << span;
                    b.0[word] ^= swapped;
                }
                (squares[low], squares[low | span]) = (a, b);
            }
        }
        span /= 2;
        mask ^= mask << span;
    }
}

/// Lines that are stored as little-endian bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lines(pub Vec<Line>);

impl Deref for Lines {
    type Target = Vec<Line>;

    #[inline(always)]
    fn deref(&self) -> &Vec<Line> {
        &self.0
    }
}

impl DerefMut for Lines {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Vec<Line> {
        &mut self.0
    }
}

impl Serialize for Lines {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&words(self).iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
    }
}

impl<'de> Deserialize<'de> for Lines {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: &serde_bytes::Bytes = Deserialize::deserialize(deserializer)?;
        let mut lines = vec![Line::ZEROS; bytes.len() / 64];
        words_mut(&mut lines)
            .iter_mut()
            .zip(bytes.as_chunks().0)
            .for_each(|(word, &own)| *word = u64::from_le_bytes(own));
        Ok(Self(lines))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::seeded;

    #[test]
    fn transposing_swaps_rows_and_columns() {
        let mut rng = seeded(0, 0);
        let before: [Line; 64] = std::array::from_fn(|_| Line(rng.random()));
        let mut after = before;
        transpose(&mut after);
        for (square, row, column) in (0..8 * 64 * 64).map(|at| (at % 8, at / 8 % 64, at / 512)) {
            assert_eq!(before[row].0[square] >> column & 1, after[column].0[square] >> row & 1);
        }
    }

    #[test]
    fn random_words_have_their_chance() {
        for chance in [0.0, 0.02, 0.1, 0.5, 0.9, 1.0] {
            let mut rng = seeded(0, 0);
            let set: u32 = (0..4000).map(|_| random_word(chance, &mut rng).count_ones()).sum();
            assert!((set as f32 / 256_000.0 - chance).abs() < 0.003, "{chance}: {set}");
        }
    }
}
