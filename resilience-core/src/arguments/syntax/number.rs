//! JSON numbers, read without losing a digit of an integer.

use std::borrow::Cow;

/// The digits of `u128::MAX`.
const LONGEST_INTEGER: usize = 39;
/// A number with this many digits fits an `f64` exactly, so one division rounds it correctly.
const EXACT_DIGITS: usize = 15;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::arguments) enum Number {
    Unsigned(u64),
    Negative(i64),
    /// An integer past 64 bits, to the nearest `f64`. Only its text has every digit.
    Wide(f64),
    /// Written with a point or an exponent.
    Float(f64),
}

/// Reads the strict number at `start`. Also gives the position after it.
#[inline(always)]
pub(in crate::arguments) fn scan(text: &str, start: usize) -> Option<(Number, usize)> {
    let bytes = text.as_bytes();
    let negative = bytes.get(start) == Some(&b'-');
    let first = start + usize::from(negative);
    let (value, point) = digits(bytes, first, 0)?;
    if bytes[first] == b'0' && point > first + 1 {
        return None;
    }
    let (value, end) = if bytes.get(point) == Some(&b'.') {
        digits(bytes, point + 1, value)?
    } else {
        (value, point)
    };
    if end - first > EXACT_DIGITS || matches!(bytes.get(end), Some(b'e' | b'E')) {
        return scan_long(text, start, point, end);
    }
    let number = match (end - point, negative) {
        (0, false) => Number::Unsigned(value),
        (0, true) if value > 0 => Number::Negative(-value.cast_signed()),
        (fraction, _) => {
            let magnitude = value.cast_signed() as f64 / POWERS_OF_TEN[fraction.saturating_sub(1)];
            Number::Float(if negative { -magnitude } else { magnitude })
        }
    };
    Some((number, end))
}

#[inline(never)]
fn scan_long(text: &str, start: usize, point: usize, mut end: usize) -> Option<(Number, usize)> {
    let bytes = text.as_bytes();
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        (_, end) = digits(
            bytes,
            end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))),
            0,
        )?;
    }
    let text = &text[start..end];
    let number = if end > point {
        text.parse().map(Number::Float)
    } else {
        let narrow =
            text.parse().map(Number::Unsigned).or_else(|_| text.parse().map(Number::Negative));
        narrow.or_else(|_| text.parse().map(Number::Wide))
    };
    Some((number.ok()?, end))
}

/// Appends one or more digits to `value`, which is meaningless once it wraps.
#[inline]
fn digits(bytes: &[u8], start: usize, mut value: u64) -> Option<(u64, usize)> {
    let mut at = start;
    while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        at += 1;
    }
    (at > start).then_some((value, at))
}

/// The number that is the whole of `text`.
pub(in crate::arguments) fn parse(text: &str) -> Option<Number> {
    scan(text, 0).filter(|&(_, end)| end == text.len()).map(|(number, _)| number)
}

/// The one form of the number that `text` gives as `value`: `5.0` is `5`, and `1.50` is `1.5`.
#[inline]
pub(in crate::arguments) fn one_spelling(text: &str, value: Number) -> Cow<'_, str> {
    /// Smaller floats are written with an exponent.
    const SMALLEST_PLAIN: f64 = 1e-4;
    let Number::Float(value) = value else { return text.into() };
    let is_exact = text.len() <= EXACT_DIGITS + 1 && text.bytes().all(|byte| byte <= b'9');
    if is_exact && value.abs() >= SMALLEST_PLAIN {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else if value.is_finite() {
        whole(text).unwrap_or_else(|| format!("{value:?}")).into()
    } else {
        text.into()
    }
}

/// The digits of a strict number that is exactly an integer: `1.50e2` gives `150`.
///
/// This moves the point in the text, since a float would round `9007199254740993.0`.
pub(in crate::arguments) fn whole(text: &str) -> Option<String> {
    let (sign, text) = text.split_at(usize::from(text.starts_with('-')));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some("0".to_owned());
    }
    let up_to_last_significant = i64::try_from(digits.trim_end_matches('0').len()).ok()?;
    let point = i64::from(exponent.parse::<i32>().ok()?) + i64::try_from(integer.len()).ok()?;
    let zeros = usize::try_from(point - up_to_last_significant).ok()?;
    (significant.len() + zeros <= LONGEST_INTEGER)
        .then(|| [sign, significant, &"0".repeat(zeros)].concat())
}

/// Whether the float `text`, whose value is the integer `whole`, looks like a long integer that
/// lost digits in a conversion to a float, such as `7.310458829174631e18`.
pub(in crate::arguments) fn looks_rounded(text: &str, whole: &str) -> bool {
    let digits = whole.trim_start_matches('-');
    let written = text.split(['e', 'E']).next().unwrap_or(text).bytes().filter(u8::is_ascii_digit);
    digits.trim_end_matches('0').len() >= EXACT_DIGITS && written.count() < digits.len()
}

/// The strict spelling of `+5`, `.5`, `5.` or `05`.
///
/// With more leading zeros it returns `None`, since the text may be a code or an octal number.
pub(in crate::arguments) fn strict_spelling(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let sign = if text.starts_with('-') { "-" } else { "" };
    let spelling = match unsigned.as_bytes() {
        [b'.', ..] => [sign, "0", unsigned].concat(),
        [b'0', b'0'..=b'9'] => [sign, &unsigned[1..]].concat(),
        [b'0'..=b'9', .., b'.'] => [sign, unsigned, "0"].concat(),
        [b'0'..=b'9', ..] => [sign, unsigned].concat(),
        _ => return None,
    };
    parse(&spelling).map(|_| spelling)
}
