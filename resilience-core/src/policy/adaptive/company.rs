//! Tells one tenant's trouble from that of the service.

use std::time::Duration;

use tokio::time::Instant;

use crate::policy::Tenant;
use crate::policy::estimator::Sample;

/// For this long an answer shows that the service works.
const WITNESS: Duration = Duration::from_secs(60);

/// Who has called a service lately, and how that went.
#[derive(Debug, Default)]
pub(super) struct Company {
    /// The last two tenants whose attempts ended, the latest first, and when if with an answer.
    ended: [(Tenant, Option<Instant>); 2],
    last_begun: Tenant,
    last_failed: Option<Tenant>,
}

impl Company {
    /// Whether the attempt only follows another of its tenant, at a service that works for others.
    pub(super) fn begin(&mut self, tenant: Tenant, now: Instant) -> bool {
        std::mem::replace(&mut self.last_begun, tenant) == tenant && self.has_witness(tenant, now)
    }

    /// What an attempt that ended `now` says of the service. While that works for others, a
    /// tenant's failures in a row count as one, and its timeouts say nothing of the latency.
    pub(super) fn end(&mut self, tenant: Tenant, now: Instant, sample: Sample) -> Option<Sample> {
        let is_answered = match sample {
            Sample::Answered(_) => true,
            Sample::TimedOut(_) | Sample::Failed => false,
            Sample::Abandoned(_) => return Some(sample),
        };
        if self.ended[0].0 != tenant {
            self.ended[1] = self.ended[0];
        }
        self.ended[0] = (tenant, is_answered.then_some(now));
        if is_answered {
            self.last_failed.take_if(|failed| *failed == tenant);
            return Some(sample);
        }
        let is_repeated = self.last_failed.replace(tenant) == Some(tenant);
        match self.has_witness(tenant, now) {
            true => (!is_repeated).then_some(Sample::Failed),
            false => Some(sample),
        }
    }

    /// Whether the last attempt of any other tenant was answered, and not long ago.
    fn has_witness(&self, tenant: Tenant, now: Instant) -> bool {
        let (_, answered) = self.ended[usize::from(self.ended[0].0 == tenant)];
        answered.is_some_and(|at| now.saturating_duration_since(at) < WITNESS)
    }
}
