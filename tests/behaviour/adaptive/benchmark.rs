//! A short form of the benchmark in `benches/`.

#[path = "../../../benches/src/bin/adaptive/simulation/mod.rs"]
#[allow(dead_code, reason = "the benchmark has more contenders and figures")]
mod simulation;

use self::simulation::{Contender, Fixed, Scenario, Set, simulate};
use crate::service::{ms, secs};

#[test]
fn one_adaptive_setting_beats_a_good_fixed_one() {
    let shapes = Scenario::TROUBLED.map(|scenario| scenario.shapes(Set::Tuning, 2)).concat();
    let fixed =
        Fixed { timeout: secs(5), hedge: Some(ms(700)), breaker: Some(secs(10)), ..Fixed::PLAIN };
    let [ours, theirs] = [Contender::Adaptive, Contender::Fixed(fixed)]
        .map(|contender| simulate(contender, &shapes).figures());
    let is_better = ours.p99 <= theirs.p99 / 2.0 && ours.failures <= theirs.failures / 2.0;
    assert!(is_better && ours.requests <= theirs.requests * 1.1, "{ours:?}\n{theirs:?}");
}

#[test]
fn it_costs_a_healthy_service_little() {
    let shapes = Scenario::Healthy.shapes(Set::Tuning, 4);
    let [ours, plain] = [Contender::Adaptive, Contender::Fixed(Fixed::PLAIN)]
        .map(|contender| simulate(contender, &shapes).figures());
    let ratios = [ours.p50 / plain.p50, ours.p99 / plain.p99, ours.requests / plain.requests];
    assert!(ratios.iter().all(|ratio| *ratio <= 1.05) && ours.failures == 0.0, "{ratios:?}");
}
