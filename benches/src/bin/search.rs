//! How often a search finds the tool that was wanted, and how long it takes among 1,000 tools.
//!
//! `cargo run --release -p resilience-bench --bin search -- CASES [EMBEDDINGS_URL MODEL]`
//!
//! `CASES` is JSON: `tools` as MCP lists them, and `queries` as pairs of a query and a tool's name.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use resilience::providers::OpenAi;
use resilience::{Defaults, Tool, ToolError, Toolbox};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Cases {
    tools: Vec<Listed>,
    queries: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    description: Option<String>,
    input_schema: Value,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let path = arguments.first().context("usage: search CASES [EMBEDDINGS_URL MODEL]")?;
    let cases: Cases = serde_json::from_slice(&std::fs::read(path).context(path.clone())?)?;
    let tools = cases.toolbox(cases.tools.len())?;
    cases.report_hits("By words", &tools).await;
    if let [_, url, model] = &arguments[..] {
        let key = std::env::var("OPENAI_API_KEY").unwrap_or_else(|_| "none".to_owned());
        let patient = Defaults { embedder_timeout: Duration::from_secs(60), ..Defaults::default() };
        let tools = tools.with_embedder(OpenAi::new(model, key)?.base_url(url)?);
        tools.embed_tools().await?;
        cases.report_hits("By meaning too", &tools.with_defaults(patient)?).await;
    }
    cases.report_times(&cases.toolbox(1000)?).await
}

impl Cases {
    /// Repeats the tools as needed. Underscores, which are no words, set namesakes apart.
    fn toolbox(&self, size: usize) -> Result<Toolbox> {
        let mut tools: Vec<Tool> = Vec::new();
        for Listed { name, description, input_schema } in self.tools.iter().cycle().take(size) {
            let namesakes = tools.iter().filter(|tool| listed_name(tool) == name).count();
            let about =
                description.as_ref().filter(|about| !about.trim().is_empty()).unwrap_or(name);
            let name = name.clone() + &"_".repeat(namesakes);
            let nothing = async |_| Ok::<_, ToolError>(());
            tools.push(Tool::from_schema(name, about, input_schema.clone(), nothing)?);
        }
        Ok(Toolbox::new(tools)?)
    }

    async fn report_hits(&self, label: &str, tools: &Toolbox) {
        let mut ranks = Vec::new();
        for (query, wanted) in &self.queries {
            let found = tools.search_by_meaning(query, 10).await;
            ranks.extend(found.into_iter().position(|tool| listed_name(tool) == wanted));
        }
        let all = self.queries.len();
        for first in [1, 5, 10] {
            let hits = ranks.iter().filter(|rank| **rank < first).count();
            let percent = 100.0 * hits as f64 / all as f64;
            println!("{label}, among the first {first}: {hits} of {all} ({percent:.1}%)");
        }
    }

    /// A query's first three words stand for a name that a model has invented.
    async fn report_times(&self, tools: &Toolbox) -> Result<()> {
        let began = Instant::now();
        tools.search("anything", 5);
        println!("The first search among 1,000 tools: {:.1?}", began.elapsed());
        let (mut searches, mut refusals) = (Vec::new(), Vec::new());
        for (query, _) in &self.queries {
            searches.push(median(async || _ = black_box(tools.search(query, 5))).await);
            let name = Vec::from_iter(query.split(' ').take(3)).join("_") + "_now";
            ensure!(tools.call(&name, "{}").await.text().starts_with("There is no tool"), "{name}");
            refusals.push(median(async || _ = black_box(tools.call(&name, "{}").await)).await);
        }
        for (label, mut times) in [("A search", searches), ("An unknown name", refusals)] {
            times.sort();
            let slowest = times.last().context("there are no queries")?;
            println!(
                "{label}: {:.1?} at the median, {slowest:.1?} at most",
                times[times.len() / 2]
            );
        }
        Ok(())
    }
}

fn listed_name(tool: &Tool) -> &str {
    tool.name().trim_end_matches('_')
}

async fn median(work: impl AsyncFn()) -> Duration {
    let mut times = [Duration::ZERO; 101];
    for time in &mut times {
        let began = Instant::now();
        work().await;
        *time = began.elapsed();
    }
    times.sort();
    times[times.len() / 2]
}
