//! The queue of a throttle: one lane for each tenant, and the least served goes first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use foldhash::HashMap;
use resilience_rules::Rate;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::capacity::{Capacity, Change, Ticket};
use crate::policy::{Sample, Tenant};
use crate::time::later;

/// For this long after two scopes have called, a part of each limit is kept from any one tenant.
const SHARING: Duration = Duration::from_secs(600);

/// For this long after two scopes have called, failures that only one has say nothing of the load.
const COMPANY: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Lanes {
    bound: u32,
    capacity: Option<Capacity>,
    rate: Option<Rate>,
    queue_length: usize,

    /// Those with a call that runs, waits or counts against the rate limit.
    lanes: HashMap<Tenant, Lane>,
    /// The lane that fell idle last. It is kept, since its tenant is likely to call next.
    idle: Option<Tenant>,
    running: u32,
    /// Whose attempts started in the latest period, and when.
    starts: VecDeque<(Tenant, Instant)>,
    /// The tenant with the most running attempts, as of its last change.
    heaviest: (Tenant, u32),

    waiting: usize,
    joined: u64,
    /// The lanes with waiting calls, by their load and then by the number of their first call.
    order: BTreeSet<(usize, u64, Tenant)>,
    /// The same lanes, by how many calls wait.
    lengths: BTreeSet<(usize, Tenant)>,

    last_scope: Option<Tenant>,
    /// When a call last came or started after one of another scope.
    mingled: Option<Instant>,
    last_failed: Option<Tenant>,
}

#[derive(Debug, Default)]
struct Lane {
    running: u32,
    starts: VecDeque<Instant>,
    waiting: BTreeMap<u64, oneshot::Sender<Ticket>>,
    has_timed_out: bool,
}

impl Lane {
    fn is_idle(&self) -> bool {
        self.running == 0 && self.starts.is_empty() && self.waiting.is_empty()
    }

    /// Its load, the number of its first waiting call, and how many wait.
    fn rank(&self) -> Option<(usize, u64, usize)> {
        let (first, _) = self.waiting.first_key_value()?;
        Some((self.running as usize + self.starts.len(), *first, self.waiting.len()))
    }
}

/// What one tenant may take of a `limit` that is shared: about three quarters.
fn portion(limit: u32) -> u32 {
    limit - limit.saturating_add(2) / 4
}

impl Lanes {
    pub(super) fn new(
        bound: u32,
        capacity: Option<Capacity>,
        rate: Option<Rate>,
        queue_length: usize,
    ) -> Self {
        Self { bound, capacity, rate, queue_length, ..Self::default() }
    }

    pub(super) fn try_start(&mut self, tenant: Tenant) -> Option<Ticket> {
        self.notice(tenant);
        self.dispatch();
        let may_start = |lane: &Lane| lane.waiting.is_empty() && self.is_within_portion(lane);
        (self.has_room() && self.lanes.get(&tenant).is_none_or(may_start))
            .then(|| self.start(tenant))
    }

    /// Queues a call under a number. If the queue is full, the longest lane loses its last call,
    /// whose channel closes.
    pub(super) fn join(&mut self, tenant: Tenant) -> (u64, oneshot::Receiver<Ticket>) {
        let (sender, turn) = oneshot::channel();
        self.joined += 1;
        let number = self.joined;
        let length = self.change(tenant, |lane| {
            lane.waiting.insert(number, sender);
            lane.waiting.len()
        });
        self.dispatch();
        if self.waiting > self.queue_length {
            let longer = self.lengths.last().filter(|(longest, _)| *longest > length);
            self.change(longer.map_or(tenant, |(_, other)| *other), |lane| lane.waiting.pop_last());
        }
        (number, turn)
    }

    pub(super) fn leave(&mut self, tenant: Tenant, number: u64) {
        self.change(tenant, |lane| lane.waiting.remove(&number));
    }

    /// Learns from the end of an attempt, and returns the new limit if that changes.
    pub(super) fn learn(
        &mut self,
        tenant: Tenant,
        ticket: Ticket,
        mut sample: Option<Sample>,
    ) -> Option<Change> {
        self.capacity.as_ref()?;
        if let Some(Sample::Failed | Sample::TimedOut(_)) = sample {
            let scope = Some(tenant.scope());
            let has_company = self.last_scope != scope || self.has_mingled_within(COMPANY);
            if std::mem::replace(&mut self.last_failed, scope) == scope && has_company {
                sample = None;
            }
        }
        let is_binding = self.waiting > 0 && self.limit() < self.bound;
        let (limit, reason) =
            self.capacity.as_mut()?.end(ticket, sample, self.running, is_binding)?;
        let bound = Some(self.bound).filter(|bound| *bound < u32::MAX);
        Some((limit.into_iter().chain(bound).min(), reason))
    }

    /// Frees the place of an attempt.
    pub(super) fn release(&mut self, tenant: Tenant, has_timed_out: bool) {
        self.running -= 1;
        self.change(tenant, |lane| {
            lane.running -= 1;
            lane.has_timed_out = has_timed_out;
        });
        if self.waiting > 0 {
            self.dispatch();
        }
    }

    /// Starts the calls whose time has come, and says when to look again.
    pub(super) fn tick(&mut self) -> Option<Instant> {
        let per = self.rate?.per;
        self.dispatch();
        Some(later(self.starts.front().map_or_else(Instant::now, |(_, oldest)| *oldest), per))
    }

    /// About how long the rate limit would keep one more call of `tenant` waiting.
    pub(super) fn expected_wait(&self, tenant: Tenant) -> Option<Duration> {
        let (rate, lane) = (self.rate?, self.lanes.get(&tenant));
        let own = lane.map_or(0, |lane| lane.waiting.len());
        // Each lane gets about as many turns as this one needs.
        let ahead = self.waiting.min(self.order.len().saturating_mul(own + 1));
        let common = wait_behind(rate, self.starts.iter().map(|(_, start)| *start), ahead);
        let lane = lane.filter(|_| self.has_mingled_within(SHARING));
        let portion = Rate { calls: portion(rate.calls), ..rate };
        let own = lane.map(|lane| wait_behind(portion, lane.starts.iter().copied(), own));
        Some(common.max(own.unwrap_or_default()))
    }

    fn limit(&self) -> u32 {
        self.capacity.as_ref().and_then(Capacity::limit).unwrap_or(u32::MAX).min(self.bound)
    }

    fn notice(&mut self, tenant: Tenant) {
        if self.last_scope.replace(tenant.scope()).is_some_and(|last| last != tenant.scope()) {
            self.mingled = Some(Instant::now());
        }
    }

    fn has_mingled_within(&self, time: Duration) -> bool {
        self.mingled.is_some_and(|mingled| mingled.elapsed() < time)
    }

    fn has_room(&self) -> bool {
        let limit = self.limit();
        // When the limit is lowered, what one tenant holds beyond its portion delays nobody else.
        let excess = || self.heaviest.1.saturating_sub(portion(limit));
        let has_slot = self.running < limit
            || self.running < self.bound.min(limit.saturating_add(excess()))
                && self.has_mingled_within(SHARING);
        has_slot && self.rate.is_none_or(|rate| self.starts.len() < rate.calls as usize)
    }

    fn is_within_portion(&self, lane: &Lane) -> bool {
        let limit = self.limit();
        let slots = if lane.has_timed_out { limit.div_ceil(2) } else { portion(limit) };
        let starts = self.rate.map_or(usize::MAX, |rate| portion(rate.calls) as usize);
        lane.running < slots && lane.starts.len() < starts || !self.has_mingled_within(SHARING)
    }

    fn start(&mut self, tenant: Tenant) -> Ticket {
        let now = self.rate.map(|_| Instant::now());
        self.starts.extend(now.map(|now| (tenant, now)));
        self.running += 1;
        self.change(tenant, |lane| {
            lane.running += 1;
            lane.starts.extend(now);
        });
        let level = self.running;
        self.capacity.as_mut().map(|capacity| capacity.begin(level)).unwrap_or_default()
    }

    /// Starts every waiting call that may start.
    fn dispatch(&mut self) {
        if let Some(Rate { per, .. }) = self.rate {
            let now = Instant::now();
            while let Some((tenant, _)) = self.starts.pop_front_if(|(_, at)| later(*at, per) <= now)
            {
                self.change(tenant, |lane| lane.starts.pop_front());
            }
        }
        while self.waiting > 0
            && self.has_room()
            && let Some(tenant) = (self.order.iter().map(|(.., tenant)| *tenant))
                .find(|tenant| self.is_within_portion(&self.lanes[tenant]))
        {
            self.notice(tenant);
            let ticket = self.start(tenant);
            if let Some((_, turn)) = self.change(tenant, |lane| lane.waiting.pop_first()) {
                // A waiter leaves its lane before it drops its end of the channel.
                _ = turn.send(ticket);
            }
        }
    }

    /// The only way to change a lane, since the indexes have to follow.
    fn change<T>(&mut self, tenant: Tenant, change: impl FnOnce(&mut Lane) -> T) -> T {
        let lane = self.lanes.entry(tenant).or_default();
        if let Some((load, first, length)) = lane.rank() {
            self.order.remove(&(load, first, tenant));
            self.lengths.remove(&(length, tenant));
            self.waiting -= length;
        }
        let result = change(lane);
        if tenant == self.heaviest.0 || lane.running > self.heaviest.1 {
            self.heaviest = (tenant, lane.running);
        }
        if let Some((load, first, length)) = lane.rank() {
            self.order.insert((load, first, tenant));
            self.lengths.insert((length, tenant));
            self.waiting += length;
        } else if lane.is_idle()
            && let Some(earlier) = self.idle.replace(tenant).filter(|earlier| *earlier != tenant)
            && self.lanes.get(&earlier).is_some_and(Lane::is_idle)
        {
            self.lanes.remove(&earlier);
        }
        result
    }
}

/// How long a call waits under `rate`, after these `starts` and with `ahead` others before it.
fn wait_behind(
    rate: Rate,
    mut starts: impl ExactSizeIterator<Item = Instant>,
    ahead: usize,
) -> Duration {
    let (calls, position) = ((rate.calls as usize).max(1), starts.len() + ahead);
    let periods = rate.per.saturating_mul((position / calls).try_into().unwrap_or(u32::MAX));
    periods.saturating_sub(starts.nth(position % calls).map_or(Duration::ZERO, |at| at.elapsed()))
}
