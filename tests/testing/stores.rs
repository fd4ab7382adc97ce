//! The conformance suite, and a journal over a store that fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::journal::WriteState;
use resilience::model::{Price, Reply, ScriptedModel, Usage};
use resilience::store::{self, Change, Error, Options, Record, Scan, Store};
use resilience::testing::{check_journal, check_store};
use resilience::{Agent, Effect, Journal, Run, Runner, Stop, Toolbox, sqlite};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::map::Map;
use crate::{Shop, order};

#[tokio::test(start_paused = true)]
async fn memory_conforms() {
    let journal = Journal::default();
    check_journal([journal.clone(), journal]).await.unwrap();
}

#[tokio::test]
async fn sqlite_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || sqlite::open(folder.path().join("journal.db")).await.unwrap();
    check_journal([open().await, open().await]).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_users_store_conforms() {
    let map = Map::default();
    check_store(async || map.clone()).await.unwrap();
}

/// A map with one mistake, named after the check that has to find it.
struct Mistaken(Map, &'static str);

impl Store for Mistaken {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        let mut found = Vec::new();
        for scans in scans.chunks(if self.1 == "one_moment" { 1 } else { usize::MAX }) {
            found.extend(self.0.read(scans).await?);
        }
        for records in &mut found {
            match self.1 {
                "order_of_bytes" => records.sort_by_key(|record| record.key.to_lowercase()),
                "values" => {
                    records.iter_mut().for_each(|record| record.value.retain(|c| c != '\\'))
                }
                "age" => records.iter_mut().for_each(|record| record.age = Duration::ZERO),
                _ => {}
            }
        }
        Ok(found)
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        let mut changes = changes.to_vec();
        if self.1 == "race" {
            let holds = |change: &Change| {
                self.0.0.lock().unwrap().get(&change.key).map(|row| row.0) == change.expected
            };
            if !changes.iter().all(holds) {
                return Ok(false);
            }
            return self.0.commit(version, &changes).await.map(|_| true);
        }
        if self.1 == "is_fenced" {
            changes.retain(|change| change.value.is_some() || !change.key.starts_with("driver/"));
        }
        for changes in changes.chunks(if self.1 == "whole" { 1000 } else { usize::MAX }) {
            if !self.0.commit(version, changes).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[tokio::test(start_paused = true)]
async fn the_suite_finds_each_mistake() {
    for mistake in ["whole", "order_of_bytes", "values", "age", "race", "one_moment", "is_fenced"] {
        let map = Map::default();
        let found = check_store(async || Mistaken(map.clone(), mistake)).await.expect_err(mistake);
        assert!(found.to_string().split('`').nth(1).unwrap().contains(mistake), "{found}");
    }
}

/// The way to a map, on which each call takes a millisecond.
#[derive(Clone, Default)]
struct Network {
    /// How much longer than a millisecond a call takes.
    distance: Duration,
    map: Map,
    state: Arc<Mutex<Weather>>,
}

#[derive(Default)]
struct Weather {
    is_down: bool,
    /// Loses, delays and hangs one call in three.
    storm: Option<fastrand::Rng>,
    /// Reads and commits.
    calls: (u32, u32),
}

impl Network {
    fn to(map: &Map) -> Self {
        Self { map: map.clone(), ..Self::default() }
    }

    async fn travel(&self) -> Result<u32, Error> {
        sleep(Duration::from_millis(1) + self.distance).await;
        let mut weather = self.state.lock().unwrap();
        let fate = weather.storm.as_mut().map_or(u32::MAX, |storm| storm.u32(0..12));
        if weather.is_down || fate == 0 { Err("connection refused".into()) } else { Ok(fate) }
    }

    fn take_calls(&self) -> (u32, u32) {
        std::mem::take(&mut self.state.lock().unwrap().calls)
    }
}

impl Store for Network {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        self.state.lock().unwrap().calls.0 += 1;
        self.travel().await?;
        self.map.read(scans).await
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        self.state.lock().unwrap().calls.1 += 1;
        if changes.iter().any(|change| change.value.as_ref().is_some_and(|v| v.len() > 100_000)) {
            return Err("the value is too large".into());
        }
        match self.travel().await? {
            1 => self.map.commit(version, changes).await.and(Err("connection reset".into())),
            2 => {
                let (map, changes) = (self.map.clone(), changes.to_vec());
                tokio::spawn(async move {
                    sleep(Duration::from_millis(version.unsigned_abs() % 16)).await;
                    map.commit(version, &changes).await
                });
                Err("timed out".into())
            }
            _ => self.map.commit(version, changes).await,
        }
    }
}

async fn runner(shop: &Shop, network: &Network) -> Runner {
    let tools = [
        shop.tool("look", Effect::Read),
        shop.tool("mail", Effect::Write),
        shop.tool("charge", Effect::Write).key(["order"]),
    ];
    let tools = Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap();
    Runner::new(tools).with_journal(store::open(network.clone()).await.unwrap())
}

async fn call(run: &Run, tool: &str, number: u32) {
    let outcome = run.call(tool, &order(number)).await.unwrap();
    assert!(outcome.is_success(), "{outcome:?}");
}

#[tokio::test(start_paused = true)]
async fn a_step_takes_one_round_trip_and_a_write_three() {
    let network = Network { distance: Duration::from_millis(20), ..Network::default() };
    let shop = Shop::default();
    let runner = runner(&shop, &network).await;
    let run = runner.start().await.unwrap();
    for (tool, calls) in [("look", (0, 100)), ("charge", (100, 200)), ("mail", (100, 200))] {
        network.take_calls();
        for number in 0..100 {
            call(&run, tool, number).await;
        }
        assert_eq!(network.take_calls(), calls, "{tool}");
    }

    let work = |number| {
        let start = runner.start();
        async move { call(&start.await.unwrap(), "charge", number).await }
    };
    (0..100).map(work).collect::<JoinSet<_>>().join_all().await;
    let (reads, commits) = network.take_calls();
    assert!(reads + commits < 20, "100 runs took {reads} reads and {commits} commits");
}

#[tokio::test(start_paused = true)]
async fn commits_that_are_lost_or_land_late_double_and_lose_nothing() {
    let mut stopped = 0;
    for seed in 0..40 {
        let (shop, map, mut runs) = (Shop::default(), Map::default(), JoinSet::new());
        for replica in 0..3 {
            let network = Network::to(&map);
            let runner = runner(&shop, &network).await;
            network.state.lock().unwrap().storm =
                Some(fastrand::Rng::with_seed(seed * 3 + replica));
            for _ in 0..3 {
                let start = runner.start().scope("shared");
                runs.spawn(async move {
                    let run = start.await?;
                    for number in 0..5 {
                        assert!(run.call("charge", &order(number)).await?.is_success());
                    }
                    let id = run.id().to_owned();
                    run.finish().await.map(|_| id)
                });
            }
        }
        let ends = runs.join_all().await;
        let journal = store::open(map).await.unwrap();
        for id in ends.iter().flatten() {
            assert_eq!(journal.history(id).await.unwrap().steps.len(), 5, "seed {seed}");
        }
        stopped += ends.iter().filter(|end| end.is_err()).count();
        let mut ran = shop.ran();
        ran.sort_unstable();
        assert_eq!(ran, [0, 1, 2, 3, 4], "seed {seed}");
    }
    assert_eq!(stopped, 0);
}

#[tokio::test(start_paused = true)]
async fn a_run_waits_out_a_short_outage_and_stops_in_a_long_one() {
    let (shop, network) = (Shop::default(), Network::default());
    let runner = runner(&shop, &network).await;
    let run = runner.start().id("run").await.unwrap();
    let set_down = |is_down| network.state.lock().unwrap().is_down = is_down;
    set_down(true);
    tokio::join!(call(&run, "charge", 1), async {
        sleep(Duration::from_secs(25)).await;
        set_down(false);
    });

    set_down(true);
    let started = Instant::now();
    let stop = run.call("charge", &order(2)).await.unwrap_err();
    assert_eq!(stop.to_string(), "the journal failed: connection refused");
    assert_eq!(started.elapsed().as_secs(), 30);
    drop(run);
    sleep(Duration::from_secs(600)).await;
    set_down(false);

    let run = runner.start().id("run").await.unwrap();
    call(&run, "charge", 1).await;
    call(&run, "charge", 2).await;
    assert_eq!(shop.ran(), [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_was_cut_off_in_a_write_cannot_record_its_end() {
    let (shop, network) = (Shop::default(), Network::default());
    let cut = network.clone();
    let tool = shop.tool("charge", Effect::Write).check(move |_: String| {
        cut.state.lock().unwrap().is_down = true;
        async { Ok(()) }
    });
    let tools = Toolbox::new([tool.key(["order"]).build().unwrap()]).unwrap();
    let first = Runner::new(tools).with_journal(store::open(network.clone()).await.unwrap());
    let second = runner(&shop, &Network::to(&network.map)).await;
    let (old, arguments) = (first.start().id("run").await.unwrap(), order(1));
    let (stopped, new) = tokio::join!(old.call("charge", &arguments), async {
        sleep(Duration::from_secs(16)).await;
        let new = second.start().id("run").await.unwrap();
        network.state.lock().unwrap().is_down = false;
        new
    });
    assert!(matches!(stopped, Err(Stop::Journal(_))), "{stopped:?}");
    let history = first.journal().history("run").await.unwrap();
    assert_eq!((history.steps.len(), history.writes[0].state), (0, WriteState::InDoubt));
    assert!(new.call("charge", &arguments).await.unwrap().doubt().is_some());
    assert_eq!(shop.ran(), [1]);
    first.start().await.unwrap().finish().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_value_that_the_store_refuses_stops_only_its_own_run() {
    let runner = runner(&Shop::default(), &Network::default()).await;
    let work = |number| {
        let start = runner.start();
        async move {
            let text = async { Ok::<_, String>("x".repeat(if number == 7 { 200_000 } else { 1 })) };
            start.await.unwrap().step("text", text).await.err().map(|why| (number, why.to_string()))
        }
    };
    let failures = (0..50).map(work).collect::<JoinSet<_>>().join_all().await;
    let failures = Vec::from_iter(failures.into_iter().flatten());
    assert_eq!(failures, [(7, "the journal failed: the value is too large".to_owned())]);
}

#[tokio::test(start_paused = true)]
async fn damage_is_never_taken_for_absence() {
    for (prefix, is_deleted) in
        [("step/", false), ("step/", true), ("head/", false), ("write/", false), ("write/", true)]
    {
        let (shop, network) = (Shop::default(), Network::default());
        let resume = async |number| {
            let run = runner(&shop, &network).await.start().id("run").await?;
            _ = run.call("charge", &order(1)).await?;
            run.call("charge", &order(number)).await
        };
        assert!(resume(2).await.unwrap().is_success());
        sleep(Duration::from_secs(1)).await;
        network.map.0.lock().unwrap().retain(|key, (_, value, _)| {
            if key.starts_with(prefix) {
                *value = value.replace("order 1", "order 7").replace(":2", ":1");
            }
            !(is_deleted && key.starts_with(prefix))
        });
        let stop = resume(1).await.expect_err(prefix);
        assert!(stop.to_string().contains("is damaged"), "{stop}");
        assert_eq!(shop.ran(), [1, 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn pruning_leaves_only_the_format_and_the_live_driver() {
    let (shop, network) = (Shop::default(), Network::default());
    let runner = runner(&shop, &network).await;
    let work = |number| {
        let start = runner.start();
        async move {
            let run = start.await.unwrap();
            call(&run, "charge", number).await;
            call(&run, "mail", number).await;
            run.finish().await.unwrap();
        }
    };
    (0..600).map(work).collect::<JoinSet<_>>().join_all().await;
    let agent = Agent::builder(ScriptedModel::from_fn(|_| Ok(Reply::text("done"))));
    let agent = agent.journal(runner.journal().clone()).build().unwrap();
    let mut chat = resilience::Conversation::default();
    for _ in 0..5 {
        chat = agent.run("x".repeat(3000)).continuing(chat).await.unwrap().conversation;
    }
    assert_eq!(runner.journal().prune(Duration::ZERO).await, Ok(605));
    let rows = network.map.0.lock().unwrap();
    assert_eq!(Vec::from_iter(rows.keys().map(|key| &key[..6])), ["driver", "format"]);
}

#[tokio::test(start_paused = true)]
async fn spending_is_counted_by_the_minute() {
    let journal = store::open(Map::default()).await.unwrap();
    let reply = Reply { usage: Usage::new(1_000_000, 0), ..Reply::text("done") };
    let agent = Agent::builder(ScriptedModel::from_fn(move |_| Ok(reply.clone())));
    let agent = agent.price("scripted", Price::per_million(1.0, 0.0)).journal(journal.clone());
    let agent = agent.build().unwrap();
    for _ in 0..4 {
        agent.run("Go.").scope("a").await.unwrap();
        sleep(Duration::from_secs(600)).await;
    }
    for (minutes, spent) in [(9, 0.0), (10, 1.0), (19, 1.0), (20, 2.0), (39, 3.0), (99, 4.0)] {
        assert_eq!(journal.spent("a", Duration::from_secs(60 * minutes)).await, Ok(spent));
    }
}

#[tokio::test]
async fn a_lease_of_no_length_is_refused() {
    let error = Options::new().lease(Duration::ZERO).open(Map::default()).await.unwrap_err();
    assert_eq!(error.to_string(), "a lease has to last between 100 ms and a day");
}

#[tokio::test(start_paused = true)]
async fn a_crash_before_the_step_of_a_write_is_stored_repeats_nothing() {
    for tool in ["charge", "mail"] {
        let (shop, network) = (Shop::default(), Network::default());
        let run = runner(&shop, &network).await.start().id("run").await.unwrap();
        let first = run.call(tool, &order(1)).await.unwrap();
        network.state.lock().unwrap().is_down = true;
        sleep(Duration::from_secs(16)).await;

        let next = runner(&shop, &Network::to(&network.map)).await;
        assert_eq!(next.journal().history("run").await.unwrap().steps, []);
        let run = next.start().id("run").await.unwrap();
        assert_eq!(run.call(tool, &order(1)).await.unwrap().text(), first.text());
        assert_eq!((shop.ran(), run.finish().await.unwrap().doubts), (vec![1], vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_beyond_the_lease_gives_away_only_the_runs_of_a_dead_replica() {
    let (shop, map) = (Shop::default(), Map::default());
    let networks = [(); 3].map(|()| Network::to(&map));
    let set_down = |index: usize, is_down| networks[index].state.lock().unwrap().is_down = is_down;
    let alive = runner(&shop, &networks[0]).await.start().id("alive").await.unwrap();
    let _dead = runner(&shop, &networks[1]).await.start().id("dead").await.unwrap();
    let rival = runner(&shop, &networks[2]).await;

    (0..3).for_each(|index| set_down(index, true));
    let weather = async {
        sleep(Duration::from_secs(20)).await;
        set_down(2, false);
        sleep(Duration::from_secs(5)).await;
        set_down(0, false);
    };
    let (_, taken, _) = tokio::join!(call(&alive, "mail", 1), rival.start().id("alive"), weather);
    assert_eq!(taken.unwrap_err(), Stop::Busy);
    sleep(Duration::from_secs(11)).await;
    rival.start().id("dead").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn recovery_goes_on_at_once_after_an_outage() -> anyhow::Result<()> {
    let (shop, network) = (Shop::default(), Network::default());
    let agent = shop.desk(&store::open(network.clone()).await?);
    agent.run("refund 1").id("run").await.unwrap_err();
    agent.recover().start()?;
    for (is_down, seconds) in [(false, 5), (true, 25), (false, 2), (true, 25), (false, 2)] {
        network.state.lock().unwrap().is_down = is_down;
        sleep(Duration::from_secs(seconds)).await;
    }
    let call = agent.journal().history("run").await?.approvals().remove(0);
    agent.journal().decide(&call, resilience::Decision::Approve).await?;
    sleep(Duration::from_secs(2)).await;
    assert_eq!(shop.ran(), [1]);
    Ok(())
}
