//! Strict JSON strings, scanned many bytes at a time.
//!
//! The loops over whole blocks have no early exit, which lets the compiler vectorise them.

const BLOCK: usize = 64;
const ONES: u64 = u64::from_le_bytes([1; 8]);

#[inline]
fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < 0x20)
}

/// The position of the first quote, backslash or control character from `at`, or else the end.
#[inline(always)]
pub(in crate::arguments) fn plain_end(bytes: &[u8], mut at: usize) -> usize {
    // Most strings are short, and end within a few words.
    for _ in 0..4 {
        let Some(word) = bytes[at..].first_chunk() else { break };
        let word = u64::from_le_bytes(*word);
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (below(word, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    long_plain_end(bytes, at)
}

#[inline(never)]
fn long_plain_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = bytes[at..].first_chunk::<BLOCK>() {
        if block.iter().fold(false, |found, &byte| found | is_special(byte)) {
            return at + specials(block).trailing_zeros() as usize;
        }
        at += BLOCK;
    }
    bytes[at..].iter().position(|&byte| is_special(byte)).map_or(bytes.len(), |found| at + found)
}

/// One bit for each special byte.
#[inline]
fn specials(block: &[u8; BLOCK]) -> u64 {
    /// Multiplying by this gathers the low bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(is_special(byte));
    }
    let words = flags.as_chunks().0.iter().rev();
    words.fold(0, |mask, word| mask << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56)
}

/// A position at or just past the closing quote, so that the string is allocated once.
fn end_bound(bytes: &[u8], mut at: usize) -> usize {
    let closes = |before: u8, byte: u8| (byte == b'"') & (before != b'\\');
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 1 }>() {
        if (0..BLOCK).fold(false, |found, index| found | closes(block[index], block[index + 1])) {
            break;
        }
        at += BLOCK;
    }
    bytes[at..]
        .windows(2)
        .position(|pair| closes(pair[0], pair[1]))
        .map_or(bytes.len(), |found| at + found + 1)
}

/// The position of the quote that closes the string whose contents begin at `at`. `None` if it has
/// an escape that serde_json may write in another way, or is not strict.
#[inline]
pub(in crate::arguments) fn verbatim_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = plain_end(bytes, at);
        match bytes[at..] {
            [b'"', ..] => return Some(at),
            [b'\\', b'"' | b'\\' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {
                at = after_short_escapes(bytes, at + 2);
            }
            _ => return None,
        }
    }
}

/// Passes over whole blocks with no closing quote, and no escape that needs a closer look.
#[inline(never)]
fn after_short_escapes(bytes: &[u8], mut at: usize) -> usize {
    let stands_out = |before: u8, byte: u8| {
        let is_unusual = (byte == b'u') | (byte == b'/') | (byte == b'\\');
        (before == b'\\') & is_unusual | (before != b'\\') & (byte == b'"')
    };
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 1 }>()
        && !(0..BLOCK)
            .fold(block[0] == b'"', |found, at| found | stands_out(block[at], block[at + 1]))
    {
        at += BLOCK + usize::from(block[BLOCK - 1] == b'\\');
    }
    at
}

/// Decodes the string whose contents begin at `start`. Also gives the position after its quote.
pub(in crate::arguments) fn unescape(text: &str, start: usize) -> Option<(String, usize)> {
    let bytes = text.as_bytes();
    let mut decoded = String::with_capacity(end_bound(bytes, start) - start);
    let mut copied = start;
    for block_start in (start..bytes.len()).step_by(BLOCK) {
        let rest = &bytes[block_start..];
        let mut mask = rest.first_chunk().map_or_else(|| specials(&padded(rest)), specials);
        while mask != 0 {
            let at = block_start + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            if at < copied {
                continue;
            }
            if at > copied {
                decoded.push_str(&text[copied..at]);
            }
            if bytes[at] != b'\\' {
                return (bytes[at] == b'"').then_some((decoded, at + 1));
            }
            let (character, length) = escape(&bytes[at..])?;
            decoded.push(character);
            copied = at + length;
        }
    }
    None
}

fn padded(tail: &[u8]) -> [u8; BLOCK] {
    let mut block = [b' '; BLOCK];
    block[..tail.len()].copy_from_slice(tail);
    block
}

/// The character that a leading escape stands for, and the escape's length.
#[inline(always)]
pub(super) fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    const SHORT: [u8; 256] = {
        let (mut table, pairs, mut at) = ([0; 256], b"\"\"\\\\//b\x08f\x0cn\nr\rt\t", 0);
        while at < pairs.len() {
            table[pairs[at] as usize] = pairs[at + 1];
            at += 2;
        }
        table
    };
    match SHORT[usize::from(*bytes.get(1)?)] {
        0 => unicode_escape(bytes),
        byte => Some((char::from(byte & 0x7f), 2)),
    }
}

fn unicode_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| hexadecimal(bytes.get(at..at + 6)?.strip_prefix(b"\\u")?);
    match unit(0)? {
        high @ 0xD800..0xDC00 => {
            let low = unit(6).filter(|low| (0xDC00..0xE000).contains(low))?;
            Some((char::from_u32(0x1_0000 + ((high - 0xD800) << 10) + (low - 0xDC00))?, 12))
        }
        code => Some((char::from_u32(code)?, 6)),
    }
}

#[inline]
pub(super) fn hexadecimal(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |code, &digit| Some(code << 4 | char::from(digit).to_digit(16)?))
}
