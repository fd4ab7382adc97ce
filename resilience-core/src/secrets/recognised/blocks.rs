//! The pass that finds what no keyword shows: long runs of a key's characters, and ports between colons.
//!
//! It turns each block of text into bit masks, in loops that the compiler vectorises.

use super::{pgpass, tokens};
use crate::secrets::span::Span;

const BYTES: usize = u64::BITS as usize;
/// A port that begins in a block may end this far beyond it.
const BEYOND: usize = 8;
/// In a text this short, every key covers the same byte.
const FEW_BYTES: usize = 2 * tokens::SHORTEST_BYTES - 1;

type Window = [u8; BYTES + BEYOND];

pub(super) fn read(text: &str, spans: &mut Vec<Span>) {
    if text.len() <= FEW_BYTES && is_plainly_clean(text.as_bytes()) {
        return;
    }
    // Where the run that reaches the block began, and how far runs have been read.
    let (mut open, mut done) = (0, 0);
    let mut read_run = |run: Span, spans: &mut Vec<Span>| {
        let run = run.start.max(done)..run.end;
        if run.len() >= tokens::SHORTEST_BYTES {
            done = tokens::read_run(text, run, spans);
        }
    };
    for base in (0..text.len()).step_by(BYTES) {
        let rest = &text.as_bytes()[base..];
        let mut padded;
        let window: &Window = match rest.first_chunk() {
            Some(window) => window,
            None => {
                padded = [0; BYTES + BEYOND];
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let keys = key_bits(window);
        if keys == u64::MAX {
            continue;
        }
        let (first, last) = (keys.trailing_ones() as usize, keys.leading_ones() as usize);
        read_run(open..base + first, spans);
        open = base + BYTES - last;
        let mut starts = long_run_starts(keys & u64::MAX << first & u64::MAX >> last);
        while starts != 0 {
            let start = starts.trailing_zeros() as usize;
            let end = start + (keys >> start).trailing_ones() as usize;
            read_run(base + start..base + end, spans);
            starts &= starts - 1;
        }
        if (0..BYTES).fold(false, |any, at| any | may_open_port(window, at)) {
            for colon in (0..BYTES).filter(|at| may_open_port(window, *at)).map(|at| base + at) {
                pgpass::read(text, colon..colon + 1, spans);
            }
        }
    }
    read_run(open..text.len(), spans);
}

/// Whether a text of [`FEW_BYTES`] has neither a key nor a port, which saves padding it.
#[inline]
fn is_plainly_clean(text: &[u8]) -> bool {
    let shared =
        text.get(text.len().saturating_sub(tokens::SHORTEST_BYTES)..tokens::SHORTEST_BYTES);
    // One of a port's four digits is at a multiple of four, and six more bytes of the line follow.
    let mut samples = text[..text.len().saturating_sub(6)].iter().step_by(4);
    !shared.is_some_and(|shared| shared.iter().all(|byte| is_key_byte(*byte)))
        && !samples.any(u8::is_ascii_digit)
}

/// A bit for each byte of the block that a key can have.
#[inline]
fn key_bits(window: &Window) -> u64 {
    let flags: [u8; BYTES] = std::array::from_fn(|at| u8::from(is_key_byte(window[at])));
    // The product gathers the lowest bit of each of eight bytes in its top byte.
    let gather =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
}

/// The first bit of each run of ones that is as long as the shortest key.
#[inline]
fn long_run_starts(mask: u64) -> u64 {
    let steps = [1, 2, 4, 8, tokens::SHORTEST_BYTES - 16];
    let long = steps.iter().fold(mask, |long, step| long & long >> step);
    long & !(long << 1)
}

/// Letters, digits and `+-./_~`.
#[inline]
fn is_key_byte(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    is_letter
        | (byte.wrapping_sub(b'-') <= b'9' - b'-')
        | (byte == b'+')
        | (byte == b'_')
        | (byte == b'~')
}

/// Whether four or five digits may stand between the colon `at` this place and another.
#[inline]
fn may_open_port(window: &Window, at: usize) -> bool {
    let is_colon = |offset: usize| window[at + offset] == b':';
    is_colon(0) & window[at + 4].is_ascii_digit() & (is_colon(5) | is_colon(6))
}
