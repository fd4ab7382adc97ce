//! The pause between two looks at the journal.

use std::time::Duration;

use tokio::time::sleep;

use crate::policy::Shift;

/// Keeps the looks to a tenth of the time, however large the journal is.
pub(super) struct Pace {
    interval: Duration,
    /// How long the last looks took. The shortest counts, since a long one may have waited out an outage.
    looks: [Duration; 4],
}

impl Pace {
    pub(super) fn new(interval: Duration) -> Self {
        Self { interval, looks: Default::default() }
    }

    /// Waits after a look that took `look`. `false` says that there is to be no other.
    pub(super) async fn rest(&mut self, shift: &Shift, look: Duration) -> bool {
        self.looks.rotate_right(1);
        self.looks[0] = look;
        let shortest = self.looks.into_iter().min().unwrap_or_default();
        shift.during(sleep(self.interval.max(shortest.saturating_mul(9)))).await.is_some()
    }
}
