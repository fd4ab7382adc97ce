//! Keeps retries from multiplying the load in an outage.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use super::Tenant;
use crate::sync::lock;

/// Time gives tokens back from this long after the first was spent, one in each `REFILL`.
const FIRST_REFILL: Duration = Duration::from_secs(60);
const REFILL: Duration = Duration::from_secs(3);

/// A retry spends a token. Successes and time give them back, the oldest first.
#[derive(Debug)]
pub(crate) struct Budget {
    capacity: usize,
    /// Mirrors "nothing is spent", so that healthy calls take no lock.
    is_full: AtomicBool,
    spent: Mutex<Spent>,
}

#[derive(Debug, Default)]
struct Spent {
    by: VecDeque<Tenant>,
    next_refill: Option<Instant>,
}

impl Budget {
    pub(crate) fn new(retries: u32) -> Self {
        let capacity = (retries.max(100) as usize).saturating_mul(2);
        Self { capacity, is_full: AtomicBool::new(true), spent: Mutex::default() }
    }

    /// The success of a retry gives back a token of its own tenant, the `retrier`.
    pub(crate) fn earn(&self, retrier: Option<Tenant>) {
        if !self.is_full.load(Relaxed) {
            let mut spent = lock(&self.spent);
            let own = retrier.and_then(|own| spent.by.iter().rposition(|spender| *spender == own));
            spent.by.remove(own.unwrap_or(0));
            self.is_full.store(spent.by.is_empty(), Relaxed);
        }
    }

    /// A tenant gets a token while it has spent fewer than are left, so it leaves half to others.
    pub(crate) fn spend(&self, tenant: Tenant) -> bool {
        let (now, Spent { by, next_refill }) = (Instant::now(), &mut *lock(&self.spent));
        let due = next_refill.get_or_insert(now);
        while *due <= now && by.pop_front().is_some() {
            *due += REFILL;
        }
        if by.is_empty() {
            *due = now + FIRST_REFILL;
        }
        let own = by.iter().filter(|spender| **spender == tenant).count();
        let is_granted = own < self.capacity - by.len();
        if is_granted {
            by.push_back(tenant);
            self.is_full.store(false, Relaxed);
        }
        is_granted
    }
}
