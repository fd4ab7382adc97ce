use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::model::{Embedder, Reply, ScriptedModel};
use resilience::{Agent, Signal, ToolError, Toolbox};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{names, office, tool};

#[derive(Clone, Copy, Debug, Default)]
enum Mood {
    #[default]
    Well,
    Slow(Duration),
    Down,
    Panics,
    TooFew,
    NotFinite,
    Ragged,
}

/// Knows that umbrellas have to do with the weather.
#[derive(Default)]
struct Sage {
    mood: Mutex<Mood>,
    batches: Mutex<Vec<Vec<String>>>,
}

impl Embedder for Sage {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ToolError> {
        self.batches.lock().unwrap().push(texts.to_vec());
        let vector = |text: &String| {
            let is_wet = text.contains("weather") || text.contains("umbrella");
            if is_wet { vec![3.0, 0.0] } else { vec![0.0, 50.0] }
        };
        let mut vectors: Vec<_> = texts.iter().map(vector).collect();
        let mood = *self.mood.lock().unwrap();
        match mood {
            Mood::Well => {}
            Mood::Slow(delay) => sleep(delay).await,
            Mood::Down => return Err(ToolError::new(Signal::Transient, "down")),
            Mood::Panics => panic!("the embedder has a bug"),
            Mood::TooFew => _ = vectors.pop(),
            Mood::NotFinite => vectors[0][0] = f32::NAN,
            Mood::Ragged => vectors[0].push(1.0),
        }
        Ok(vectors)
    }
}

fn wise(more: usize, mood: Mood) -> (Toolbox, Arc<Sage>) {
    let sage = Arc::new(Sage { mood: mood.into(), ..Sage::default() });
    (office(more).with_embedder(Arc::clone(&sage)), sage)
}

impl Sage {
    fn sizes(&self) -> Vec<usize> {
        self.batches.lock().unwrap().drain(..).map(|batch| batch.len()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn tools_are_embedded_once_in_batches_and_found_by_meaning() -> anyhow::Result<()> {
    let (tools, sage) = wise(63, Mood::Slow(Duration::from_millis(100)));
    assert!(tools.search("umbrella", 1).is_empty() && sage.sizes().is_empty());
    let search = || tools.search_by_meaning("need an umbrella?", 1);
    let (first, second) = tokio::join!(search(), search());
    assert_eq!([names(first), names(second)], [["get_weather"]; 2]);
    assert_eq!(sage.sizes(), [32, 32, 6, 1, 1]);
    // Words decide among tools that mean the same.
    assert_eq!(names(tools.search_by_meaning("ledger 9", 1).await), ["get_ledger_9"]);
    assert!(tools.call("umbrella", "{}").await.text().contains("Did you mean get_weather?"));
    sage.sizes();

    let tools = tools.with([tool("knit", "Knits.")])?;
    tools.embed_tools().await?;
    assert_eq!(*sage.batches.lock().unwrap(), [["knit: Knits."]]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn narrowed_tasks_share_the_vectors() -> anyhow::Result<()> {
    let (tools, sage) = wise(0, Mood::Well);
    let turn = [
        Reply::call("search_tools", json!({"query": "umbrella", "limit": 1})),
        Reply::text("Yes."),
    ];
    let model = ScriptedModel::new([turn.clone(), turn].concat());
    let agent = Agent::builder(model.clone()).tools(tools).tool_search().build()?;
    for other in ["send_email", "delete_file"] {
        agent.run("Rain?").only_tools([other, "get_weather"]).await?;
        assert!(format!("{:?}", model.requests().last()).contains("The weather in a city."));
    }
    assert_eq!(sage.sizes(), [7, 1, 1]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_bad_embedder_leaves_the_plain_ranking_until_it_is_well() {
    let hung = Mood::Slow(Duration::MAX);
    for mood in [hung, Mood::Down, Mood::Panics, Mood::TooFew, Mood::NotFinite, Mood::Ragged] {
        for is_embedded in [false, true] {
            let (tools, sage) = wise(0, Mood::Well);
            if is_embedded {
                tools.embed_tools().await.unwrap();
            }
            *sage.mood.lock().unwrap() = mood;
            let (began, query) = (Instant::now(), "umbrella image");
            for _ in 0..20 {
                let found = tools.search_by_meaning(query, 9).await;
                assert_eq!(names(found), names(tools.search(query, 9)), "{mood:?}");
            }
            assert!(began.elapsed() < Duration::from_secs(10), "{mood:?}");

            *sage.mood.lock().unwrap() = Mood::Well;
            sleep(Duration::from_secs(120)).await;
            assert_eq!(names(tools.search_by_meaning(query, 1).await), ["get_weather"], "{mood:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn embedding_goes_on_when_a_search_stops_waiting() {
    let (tools, sage) = wise(121, Mood::Slow(Duration::from_secs(2)));
    let began = Instant::now();
    assert!(tools.search_by_meaning("umbrella", 1).await.is_empty());
    assert_eq!(began.elapsed(), Duration::from_secs(3));
    sleep(Duration::from_secs(6)).await;
    assert_eq!(names(tools.search_by_meaning("umbrella", 1).await), ["get_weather"]);
    assert_eq!(sage.sizes(), [32, 32, 32, 32, 1]);
}

#[tokio::test(start_paused = true)]
async fn the_embedder_reads_no_secret_and_its_faults_are_named() {
    let (tools, sage) = wise(0, Mood::TooFew);
    let error = tools.embed_tools().await.unwrap_err().to_string();
    assert!(error.contains("6 vectors for 7 texts"), "{error}");

    *sage.mood.lock().unwrap() = Mood::Well;
    sage.sizes();
    let secret = "hunter-91731-bluefin";
    resilience::register_secret(secret);
    let tools = tools.with([tool("log_in", &format!("Log in with {secret}."))]).unwrap();
    tools.search_by_meaning(&format!("use {secret}"), 1).await;
    assert!(!tools.call(secret, "{}").await.is_success());
    let batches = sage.batches.lock().unwrap();
    assert!(batches.len() == 3 && !format!("{batches:?}").contains("bluefin"), "{batches:?}");
}
