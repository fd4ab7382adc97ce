//! The candidates of a chain among which `route` picks.

use std::sync::Arc;

use resilience_rules::Effect;

use super::candidate::{Candidate, Chain};
use crate::policy::Router;

#[derive(Clone)]
pub(crate) struct Routes {
    pub(crate) router: Arc<Router>,
    /// The position in the chain of each of the router's seats.
    pub(crate) positions: Vec<usize>,
}

impl Chain {
    /// Its positions in the order to try for a call that began at `seat`: the seats by their rank,
    /// then the fallbacks without one, and each with its own fallbacks right behind it.
    pub(crate) fn order(&self, seat: usize) -> Vec<usize> {
        let last = self.fallbacks.len();
        let Some(Routes { router, positions }) = &self.routes else { return (0..=last).collect() };
        let seated = router.ranking(seat).into_iter().map(|seat| positions[seat]);
        let is_head = |position: &usize| self.parent_of(*position) == 0;
        let unseated = (1..=last).filter(is_head).filter(|head| !positions.contains(head));
        let with_its_own =
            |head| [head].into_iter().chain((head + 1..=last).take_while(|next| !is_head(next)));
        seated.chain(unseated).flat_map(with_its_own).collect()
    }

    /// Seats the tool and its own fallbacks, if it states `route`.
    pub(super) fn seat_candidates(&mut self) {
        let Some(routing) = self.first.options.route else { return };
        let Self { first, fallbacks, routes } = self;
        let (mut positions, mut peers) = (vec![0], Vec::new());
        for (position, fallback) in (1..).zip(fallbacks) {
            if fallback.parent == 0 && fallback.candidate.is_peer_of(first) {
                fallback.candidate.answer_to(first);
                positions.push(position);
                peers.push(&mut fallback.candidate);
            }
        }
        peers.insert(0, first);
        let learners = peers.iter().map(|peer| peer.policies.learner_for_router()).collect();
        let router = Arc::new(Router::new(routing, learners));
        for (seat, peer) in peers.into_iter().enumerate() {
            peer.seat = Some((Arc::clone(&router), seat));
        }
        *routes = Some(Routes { router, positions });
    }
}

impl Candidate {
    /// Whether a call loses nothing by coming here first. A read would skip a write, and a write
    /// without the other's hooks would leave a doubt or a rollback unsettled.
    fn is_peer_of(&self, called: &Self) -> bool {
        let (own, its) = (&self.options, &called.options);
        let settles_doubts = !self.is_harmless && (own.verify || self.effect == Effect::Idempotent);
        called.is_harmless || settles_doubts && (own.compensate || !its.compensate)
    }

    /// Puts it under the `check` and the policies of the tool whose calls it may get first.
    fn answer_to(&mut self, called: &Self) {
        let (own, called) = (Arc::make_mut(&mut self.tool.0), called.spec());
        if own.hooks.check.is_none() {
            own.hooks.check.clone_from(&called.hooks.check);
        }
        for policy in &called.policies {
            if !own.policies.iter().any(|known| Arc::ptr_eq(known, policy)) {
                own.policies.push(Arc::clone(policy));
            }
        }
    }
}
