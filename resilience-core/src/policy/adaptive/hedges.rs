//! Keeps adaptive hedges to a tenth of the requests.

const REQUESTS_PER_HEDGE: u32 = 10;

/// How many hedges can be saved up, for the moment at which a service stops answering.
const MOST_SAVED: u32 = 30;

#[derive(Debug, Default)]
pub(super) struct HedgeBudget {
    requests: u32,
}

impl HedgeBudget {
    pub(super) fn earn(&mut self) {
        self.requests = (self.requests + 1).min(MOST_SAVED * REQUESTS_PER_HEDGE);
    }

    pub(super) fn spend(&mut self) -> bool {
        self.requests.checked_sub(REQUESTS_PER_HEDGE).map(|left| self.requests = left).is_some()
    }
}
