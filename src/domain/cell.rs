//! The one coercion path: every route turns a cell's text into a [`Cell`] here.

use std::fmt;

/// The largest integer below which `f64` holds every integer.
const EXACT_INTEGERS: u64 = 1 << 53;

/// One value of a sample. A number is always finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Number(f64),
    Text(&'a str),
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn parse(text: &'a str) -> Self {
        match short_decimal(text.as_bytes()) {
            Some(number) => Self::Number(number),
            None => Self::parse_any(text),
        }
    }

    fn parse_any(text: &'a str) -> Self {
        match Self::verbatim(text) {
            Self::Text(text) => plain_number(text).map_or(Self::Text(text), Self::Number),
            other => other,
        }
    }

    /// Reads an id, which is never a number.
    pub fn verbatim(text: &'a str) -> Self {
        let text = text.trim();
        if is_any(text, &["", "null", "nan", "unavailable"]) { Self::Missing } else { Self::Text(text) }
    }

    /// Whether a column of numbers takes this as missing. Elsewhere `NA` is Namibia.
    pub fn is_missing_among_numbers(self) -> bool {
        const WORDS: &[&str] = &[
            "na", "n/a", "?", "unknown", "none", "#n/a", "-", "--", "—", ".", "\\n", "<na>", "nat", "#div/0!",
            "#value!", "#num!", "#ref!",
        ];
        match self {
            Self::Missing => true,
            Self::Number(_) => false,
            Self::Text(text) => is_any(text, WORDS),
        }
    }

    /// The cell's value in a column known to hold numbers, where `007`, `12%` and `$5` are numbers.
    pub fn as_number(self) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Number(number) => Some(number),
            Self::Text(text) => {
                let (negative, digits) = Self::undress(text);
                let number: f64 = digits.parse().ok().filter(|n: &f64| n.is_finite())?;
                Some(if negative { 0.0 - number } else { number })
            }
        }
    }

    /// Splits a formatted amount into its sign and its digits, without currency or percent signs.
    pub fn undress(text: &str) -> (bool, &str) {
        let unit = |c: char| c.is_whitespace() || "$€£¥₹%".contains(c);
        let text =
            ["°C", "°F"].into_iter().find_map(|degrees| text.strip_suffix(degrees)).unwrap_or(text).trim_matches(unit);
        let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        match bracketed.or_else(|| text.strip_prefix(['-', '−'])) {
            Some(rest) => (true, rest.trim_matches(unit)),
            None => (false, text.strip_prefix('+').unwrap_or(text)),
        }
    }
}

/// The canonical spelling, which [`Cell::parse`] reads back as the same cell.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Missing => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::Number(n) if n.fract() == 0.0 && n.abs() <= EXACT_INTEGERS as f64 => {
                f.write_str(itoa::Buffer::new().format(n as i64))
            }
            Self::Number(n) => f.write_str(zmij::Buffer::new().format_finite(n)),
        }
    }
}

fn is_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Reads the commonest cells, such as `12` and `-3.25`. Up to 15 digits and their power of ten
/// are both exact in `f64`, so the one division rounds correctly.
#[inline(always)]
fn short_decimal(text: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > 15 || !digits.first()?.is_ascii_digit() || is_zero_padded(digits) {
        return None;
    }
    let sign = if digits.len() < text.len() { -1 } else { 1 };
    if digits.len() <= 8 {
        return eight_bytes(digits).map(|(whole, decimals)| (sign * whole) as f64 / POWERS[decimals]);
    }
    let (mut whole, mut decimals) = (0_i64, None);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(digits.len() - index - 1),
            _ => return None,
        }
    }
    let whole = (sign * whole) as f64;
    Some(decimals.map_or(whole, |decimals| whole / POWERS[decimals]))
}

/// One to eight digits with at most one point, as a whole number and its decimals. They are read as one
/// word, since a loop would mispredict its end for every cell.
#[inline(always)]
fn eight_bytes(text: &[u8]) -> Option<(i64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let len = text.len();
    let word = match (text.first_chunk(), text.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))
        }
        _ => {
            u64::from(text[0]) | u64::from(text[len / 2]) << (len / 2 * 8) | u64::from(text[len - 1]) << (8 * (len - 1))
        }
    };
    // The last byte is now the top one, digits are their values, and what precedes the text is 0.
    let word = (word ^ (EACH * u64::from(b'0'))) << (8 * (8 - len));
    let unlike_point = word ^ (EACH * u64::from(b'.' ^ b'0'));
    let point = (unlike_point.wrapping_sub(EACH) & !unlike_point & (EACH << 7)).trailing_zeros() as usize / 8;
    let (before, after) =
        if point < 8 { (!(u64::MAX << (8 * point)), u64::MAX << 8 << (8 * point)) } else { (0, u64::MAX) };
    let digits = (word & before) << 8 | word & after;
    let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
    let whole = (fours & 0xffff) * 10_000 + (fours >> 32);
    ((digits | digits.wrapping_add(EACH * 0x76)) & (EACH << 7) == 0)
        .then_some((whole as i64, 7_usize.saturating_sub(point)))
}

#[inline]
fn is_zero_padded(digits: &[u8]) -> bool {
    matches!(digits, [b'0', b'0'..=b'9', ..])
}

/// A finite number, unless reading it as one would lose leading zeros or digits.
fn plain_number(text: &str) -> Option<f64> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let too_long =
        || digits.bytes().all(|byte| byte.is_ascii_digit()) && !digits.parse().is_ok_and(|n: u64| n <= EXACT_INTEGERS);
    let number: f64 = text.parse().ok()?;
    // Adding zero turns -0 into 0, so that equal cells have equal bits.
    (number.is_finite() && !is_zero_padded(digits.as_bytes()) && !too_long()).then_some(number + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn spellings_of_a_number_are_one_cell() {
        for text in ["3", "3.0", " 3 ", "+3", "3e0", "3."] {
            assert_eq!(Cell::parse(text), Cell::Number(3.0), "{text}");
        }
    }

    #[test]
    fn what_a_number_would_damage_stays_text() {
        for text in ["007", "9007199254740993", "-9007199254740993", "inf", "1e999", "NA"] {
            assert_eq!(Cell::parse(text), Cell::Text(text));
        }
        assert_eq!(Cell::parse("9007199254740992"), Cell::Number(9007199254740992.0));
    }

    #[test]
    fn amounts_are_numbers_among_numbers() {
        for (text, number) in [("007", 7.0), ("12%", 12.0), ("-$5.5", -5.5), ("(3)", -3.0), ("−2", -2.0)] {
            assert_eq!(Cell::parse(text).as_number(), Some(number), "{text}");
        }
        assert_eq!(Cell::parse("inf").as_number(), None);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(2000))]

        #[test]
        fn the_short_path_agrees_with_the_general_one(text in "-?[0-9]{0,9}\\.?[0-9]{0,9}") {
            prop_assert_eq!(Cell::parse(&text), Cell::parse_any(&text));
        }

        #[test]
        fn a_printed_number_reads_back(number in prop::num::f64::NORMAL) {
            let text = Cell::Number(number).to_string();
            prop_assert_eq!(Cell::parse(&text), Cell::Number(number));
        }
    }
}
