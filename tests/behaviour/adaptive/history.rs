use resilience::{Journal, Runner, Timestamp};
use tokio::time::sleep;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

async fn record(tool: ToolBuilder, journal: &Journal, calls: usize) {
    let run = Runner::new(toolbox([tool])).with_journal(journal.clone()).start().await.unwrap();
    for _ in 0..calls {
        _ = run.call("get", A).await.unwrap();
    }
}

async fn next_hour() {
    let into_hour = Timestamp::now().as_micros() as u64 % HOUR.as_micros() as u64;
    sleep(HOUR - Duration::from_micros(into_hour) + secs(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_loaded_for_each_hour_of_the_week_that_has_enough_history() {
    let journal = Journal::default();
    next_hour().await;
    for (millis, calls) in [(500, 100), (10_000, 30), (500, 100), (600, 5)] {
        record(taking(millis).read("get"), &journal, calls).await;
        next_hour().await;
    }
    sleep(HOUR * (7 * 24 - 4)).await;

    let service = Service::always(Act::Hang);
    let tools = toolbox([service.read("get").auto_timeout(..)]);
    tools.learn(&journal).await.unwrap();
    let mut limits = Vec::new();
    for _ in 0..3 {
        limits.push(timed(&tools).await.1);
        next_hour().await;
    }
    assert_eq!(limits, [ms(1800), secs(30), ms(1800)]);
}

#[tokio::test(start_paused = true)]
async fn a_route_is_loaded_and_an_empty_journal_changes_nothing() {
    let (near, far, journal) = (taking(900), taking(100), Journal::default());
    let tools = toolbox([pair(&near, &far, Routing::Latency)]);
    tools.learn(&journal).await.unwrap();
    assert_eq!(tools.call("get", A).await.answered_by(), None);

    record(pair(&near, &far, Routing::Latency), &journal, 40).await;
    tools.learn(&journal).await.unwrap();
    assert_eq!(tools.call("get", A).await.answered_by(), Some("far"));
}
