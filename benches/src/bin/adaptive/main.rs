//! One adaptive setting against the best fixed ones, and against LiteLLM's and Polly's rules.
//!
//! `cargo run --release -p resilience-bench --bin adaptive -- [tuning] [alike] [ours]`
//!
//! `tuning` takes the shapes that the library's constants were chosen with, `alike` gives every
//! service the same healthy latency, and `ours` leaves the others out. The clock is paused, so the
//! figures depend on neither the machine nor its load.

mod search;
mod simulation;

use resilience_bench::table;

use self::search::{Aim, Search};
use self::simulation::{Contender, Figures, Fixed, Scenario, Set, Shape, Tally, simulate};

const SHAPES_PER_SCENARIO: u64 = 8;

fn main() {
    let has = |word: &str| std::env::args().skip(1).any(|argument| argument == word);
    let set = if has("tuning") { Set::Tuning } else { Set::HeldOut };
    let shapes_of = |scenario: Scenario| {
        let alike = |shape: Shape| if has("alike") { shape.with_median(0.3) } else { shape };
        Vec::from_iter(scenario.shapes(set, SHAPES_PER_SCENARIO).into_iter().map(alike))
    };
    let scenarios = Scenario::TROUBLED.map(shapes_of);
    let mut contenders = vec![("adaptive".to_owned(), Contender::Adaptive)];
    if !has("ours") {
        contenders.extend(rivals(&scenarios.concat()));
    }

    let tallies = Vec::from_iter(contenders.iter().map(|(name, contender)| {
        (name, scenarios.each_ref().map(|shapes| simulate(*contender, shapes)))
    }));
    header("All six");
    for (name, tallies) in &tallies {
        row(name, tallies.iter().cloned().fold(Tally::default(), Tally::and).figures());
    }
    for (index, scenario) in Scenario::TROUBLED.iter().enumerate() {
        header(&format!("{scenario:?}"));
        tallies.iter().for_each(|(name, tallies)| row(name, tallies[index].figures()));
    }
    header("Healthy");
    let healthy = shapes_of(Scenario::Healthy);
    contenders.push(("no options".to_owned(), Contender::Fixed(Fixed::PLAIN)));
    for (name, contender) in contenders {
        row(&name, simulate(contender, &healthy).figures());
    }
}

fn rivals(shapes: &[Shape]) -> Vec<(String, Contender)> {
    let aims: [(&str, Aim); 3] = [
        ("p99", |figures| figures.p99),
        ("p99 in seconds", |figures| figures.p99_seconds),
        ("failures", |figures| figures.failures),
    ];
    let mut rivals = Vec::new();
    for (kind, mut search) in
        [("fixed", Search::of_fixed(shapes)), ("LiteLLM", Search::of_litellm(shapes))]
    {
        for (name, aim) in aims {
            let (name, best) = (format!("{kind}, best {name}"), search.best(aim));
            println!("{name}, of {} tried so far: {best:?}", search.tried.len());
            rivals.push((name, best));
        }
    }
    rivals.push(("Polly, standard".to_owned(), Contender::PollyStandard));
    rivals.push(("Polly, hedging".to_owned(), Contender::PollyHedging));
    rivals
}

fn header(title: &str) {
    table::header(&[title, "p50", "p99", "p99 in seconds", "Failures", "Unanswered", "Requests"]);
}

fn row(name: &str, Figures { p50, p99, p99_seconds, failures, unanswered, requests }: Figures) {
    let [failures, unanswered] =
        [failures, unanswered].map(|share| format!("{:.2}%", 100.0 * share));
    let [p50, p99] = [p50, p99].map(|times| format!("{times:.2}x"));
    table::row(
        name,
        [p50, p99, format!("{p99_seconds:.2}"), failures, unanswered, format!("{requests:.3}")],
    );
}
