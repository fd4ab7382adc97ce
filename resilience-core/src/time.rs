//! Wall-clock time that follows tokio's clock when a test pauses it.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// A moment, in microseconds since the Unix epoch. It means the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(i64);

/// The last microsecond of the year 9999, beyond which RFC 3339 has no spelling.
const LAST: i64 = 253_402_300_799_999_999;

const HOUR: i64 = 3_600_000_000;

impl Timestamp {
    /// The present.
    pub fn now() -> Self {
        static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
        static ORIGIN_ON_WALL: AtomicI64 = AtomicI64::new(0);
        static LAST_COMPARED: AtomicI64 = AtomicI64::new(i64::MIN);

        let (origin, now) = (*ORIGIN, Instant::now().into_std());
        let elapsed = match now.checked_duration_since(origin) {
            Some(elapsed) => micros(elapsed),
            None => -micros(origin.saturating_duration_since(now)),
        };
        // Comparing the monotonic clock with the wall clock takes two more readings, so do it at
        // most once a millisecond.
        if elapsed.abs_diff(LAST_COMPARED.load(Ordering::Acquire)) >= 1_000 {
            // Update the offset only if the wall clock jumped by over a second, so that time stands
            // exactly still while tokio's clock is paused.
            let measured = Self::from(SystemTime::now()).0 - micros(origin.elapsed());
            if measured.abs_diff(ORIGIN_ON_WALL.load(Ordering::Relaxed)) > 1_000_000 {
                ORIGIN_ON_WALL.store(measured, Ordering::Relaxed);
            }
            LAST_COMPARED.store(elapsed, Ordering::Release);
        }
        Self(ORIGIN_ON_WALL.load(Ordering::Relaxed) + elapsed)
    }

    /// The moment that lies `duration` later.
    #[must_use]
    pub fn after(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)).min(LAST))
    }

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// The time until this moment, or zero if it has passed.
    pub fn remaining(self) -> Duration {
        self.since(Self::now())
    }

    /// Which of a week's 168 hours it is in, by UTC.
    pub(crate) fn hour_of_week(self) -> u8 {
        self.0.div_euclid(HOUR).rem_euclid(7 * 24) as u8
    }

    /// The start of the hour after its own.
    pub(crate) fn next_hour(self) -> Self {
        Self((self.0 - self.0.rem_euclid(HOUR)).saturating_add(HOUR).min(LAST))
    }

    /// Microseconds since the Unix epoch.
    pub fn as_micros(self) -> i64 {
        self.0
    }
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(LAST).min(LAST)
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(micros(time.duration_since(UNIX_EPOCH).unwrap_or_default()))
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + Timestamp(time.0.min(LAST)).since(Timestamp(0))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis((*self).into()).fmt(f)
    }
}

/// `start + duration`, where a duration too long for the clock means "never".
pub(crate) fn later(start: Instant, duration: Duration) -> Instant {
    start + duration.min(Duration::from_secs(30 * 365 * 24 * 3600))
}

/// The two ends of `range`, where it has them.
pub(crate) fn ends(range: &impl RangeBounds<Duration>) -> [Option<Duration>; 2] {
    [range.start_bound(), range.end_bound()].map(|bound| match bound {
        Bound::Included(end) | Bound::Excluded(end) => Some(*end),
        Bound::Unbounded => None,
    })
}

/// Formats a duration for people: to the millisecond below a minute, and to the second above.
pub(crate) fn spell(duration: Duration) -> impl fmt::Display {
    let whole = Duration::from_secs(duration.as_secs());
    let millis = if duration.as_secs() < 60 { duration.subsec_millis() } else { 0 };
    humantime::format_duration(whole + Duration::from_millis(millis.into()))
}
