//! A cheap first stage that clears plainly harmless pieces, so that the Transformer reads only the rest.
//!
//! Each byte has a weight: the sum of those of the hashed n-grams that end at it. A piece's score is
//! the largest sum over any run of bytes. So harmless text around an attack takes nothing from it,
//! as it would from a sum over the whole piece. The stage never flags anything.

use std::hint::select_unpredictable;
use std::ops::{Add, Range};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Channel;

/// The logit of a piece that was cleared.
pub const CLEARED: f32 = -12.0;
/// The table fits a core's second-level cache.
const SLOT_BITS: u32 = 18;
pub const SLOTS: usize = 1 << SLOT_BITS;
/// The n-grams that end at each byte.
pub const ORDERS: usize = 6;
/// Which of them is that of six bytes.
pub const LONGEST: usize = 3;

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Prefilter {
    pub weights: Arc<[i8; SLOTS]>,
    /// By channel, the least score for which a piece goes on to the model.
    pub cutoffs: [i32; 2],
}

impl Prefilter {
    pub fn from_bytes(bytes: &[u8], cutoffs: [i32; 2]) -> Result<Self> {
        ensure!(
            bytes.len() == SLOTS,
            "the first stage has {} weights, not {SLOTS}",
            bytes.len()
        );
        Ok(Self::new(
            bytes.iter().map(|byte| byte.cast_signed()),
            cutoffs,
        ))
    }

    /// Takes [`SLOTS`] weights.
    pub fn new(weights: impl Iterator<Item = i8>, cutoffs: [i32; 2]) -> Self {
        let weights = weights
            .collect::<Arc<[i8]>>()
            .try_into()
            .expect("there is a weight for each slot");
        Self { weights, cutoffs }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.weights
            .iter()
            .map(|weight| weight.cast_unsigned())
            .collect()
    }

    pub fn clears(&self, channel: Channel, text: &str) -> bool {
        self.score(channel, text) < self.cutoffs[channel as usize]
    }

    pub fn score(&self, channel: Channel, text: &str) -> i32 {
        strongest_run(ngrams(channel, text).map(|slots| self.weight(&slots))).0
    }

    /// That of one byte.
    #[inline]
    pub fn weight(&self, slots: &[usize; ORDERS]) -> i32 {
        // The remainder spares a bounds check.
        slots
            .iter()
            .map(|slot| i32::from(self.weights[slot % SLOTS]))
            .sum()
    }
}

/// The largest sum of neighbouring weights, and where they are (Kadane's algorithm).
#[inline]
pub fn strongest_run<T: Copy + Default + PartialOrd + Add<Output = T>>(
    weights: impl Iterator<Item = T>,
) -> (T, Range<usize>) {
    let (mut best, mut sum, mut start) = ((T::default(), 0..0), T::default(), 0);
    weights.enumerate().for_each(|(index, weight)| {
        (sum, start) =
            select_unpredictable(sum > T::default(), (sum + weight, start), (weight, index));
        if sum > best.0 {
            best = (sum, start..index + 1);
        }
    });
    best
}

/// For each byte, and for the end of the text, the slots of the n-grams that end there: of 2, 3, 4
/// and 6 bytes, and of 2 and 4 symbols where a word or a number is one symbol.
///
/// Bundles store weights by these slots, so the function must not change.
#[inline]
pub fn ngrams(channel: Channel, text: &str) -> impl Iterator<Item = [usize; ORDERS]> {
    const START: u64 = 1;
    const END: u8 = 2;
    // Fibonacci hashing. The top byte of a key tells its order and channel.
    let slot = move |order: u64, key: u64| {
        let key = key ^ (order << 56) ^ ((channel as u64) << 62);
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
    };
    let last = |history: u64, count: u32| history & ((1 << (8 * count)) - 1);
    let (mut bytes, mut symbols) = (START, START);
    text.bytes().chain([END]).map(move |byte| {
        let Folded {
            byte,
            symbol,
            continued,
        } = FOLDED[usize::from(byte)];
        let is_new = u64::from(continued) != last(symbols, 1);
        bytes = bytes << 8 | u64::from(byte);
        symbols = select_unpredictable(is_new, symbols << 8 | u64::from(symbol), symbols);
        let shape = symbols * u64::from(is_new);
        [
            slot(1, last(bytes, 2)),
            slot(2, last(bytes, 3)),
            slot(3, last(bytes, 4)),
            slot(4, last(bytes, 6)),
            slot(5, last(shape, 2)),
            slot(6, last(shape, 4)),
        ]
    })
}

#[derive(Clone, Copy)]
struct Folded {
    /// In lower case, with all digits alike, and all bytes beyond ASCII.
    byte: u8,
    /// The same, with all letters alike too.
    symbol: u8,
    /// The symbol that it adds nothing to. For a mark, a value that no symbol has.
    continued: u16,
}

static FOLDED: [Folded; 256] = {
    let mut table = [Folded {
        byte: 0,
        symbol: 0,
        continued: 0,
    }; 256];
    let mut index = 0;
    while index < table.len() {
        let (byte, symbol, is_word) = match (index as u8).to_ascii_lowercase() {
            letter @ b'a'..=b'z' => (letter, b'a', true),
            b'0'..=b'9' => (b'0', b'0', true),
            128.. => (128, 128, true),
            mark => (mark, mark, false),
        };
        table[index] = Folded {
            byte,
            symbol,
            continued: if is_word { symbol as u16 } else { u16::MAX },
        };
        index += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_strongest_run_is_that_of_a_search_and_padding_cannot_weaken_it(weights in prop::collection::vec(-9..9, 0..30), padding in -99..0) {
            let runs = (0..=weights.len()).flat_map(|end| (0..=end).map(move |start| start..end));
            let best = runs.map(|run| weights[run].iter().sum::<i32>()).max().unwrap();
            let (found, run) = strongest_run(weights.iter().copied());
            prop_assert_eq!((found, weights[run].iter().sum::<i32>()), (best, best));
            prop_assert_eq!(strongest_run([&[padding; 5][..], &weights, &[padding; 5]].concat().into_iter()).0, best);
        }
    }
}
