//! Joins the streamed pieces of a call's arguments. Some servers send, in place of the next piece,
//! all that they have so far.

use serde::de::IgnoredAny;

/// Where the last piece that restated the ones before it begins.
#[derive(Clone, Copy, Default)]
pub(super) struct Restart(usize);

impl Restart {
    /// Appends `piece` to `joined`, and notes whether it starts the arguments over.
    pub(super) fn append(&mut self, joined: &mut String, piece: &str) {
        if piece.starts_with('{') {
            // A server that parses as it goes closes what is still open in each snapshot.
            let so_far = joined[self.0..].trim_end_matches(['"', '}', ']']);
            if piece.starts_with(so_far) {
                self.0 = joined.len();
            }
        }
        joined.push_str(piece);
    }

    /// Drops what was restated. Pieces that make JSON together were no snapshots, however they look.
    pub(super) fn settle(self, joined: &mut String) {
        if self.0 > 0 && serde_json::from_str::<IgnoredAny>(joined).is_err() {
            joined.drain(..self.0);
        }
    }
}
