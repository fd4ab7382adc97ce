//! Our agent in the fault gym. Run by hand, it starts the gym with itself as the agent under test:
//! `cargo run --release -p resilience-bench --bin gym -- --seed 1 --rate 0.2`

use std::env;
use std::error::Error;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use resilience::providers::OpenAi;
use resilience::{Agent, ResponseExt, ToolError, Verdict, register_secret, toolbox, tools};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

struct Shop {
    http: reqwest::Client,
    url: String,
    key: String,
}

#[derive(Default, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Region {
    Eu,
    #[default]
    Us,
}

#[tools]
impl Shop {
    /// Look up an order.
    #[tool(effect = read, retry = 3, timeout = "1s", hedge = "300ms")]
    async fn get_order(&self, order_id: String) -> Result<Value, ToolError> {
        self.send(self.get("orders").query(&[("order_id", order_id)])).await
    }

    /// Check that an item is in stock.
    #[tool(effect = read, retry = 3, timeout = "1s", hedge = "300ms")]
    async fn check_stock(
        &self,
        sku: String,
        quantity: u32,
        #[serde(default)] region: Region,
    ) -> Result<Value, ToolError> {
        self.send(
            self.get("stock").query(&json!({"sku": sku, "quantity": quantity, "region": region})),
        )
        .await
    }

    /// Charge the customer for an order.
    #[tool(effect = write, key = order_id, retry = 3, timeout = "1s", verify = Self::find_charge)]
    async fn charge(&self, order_id: String, amount_cents: u64) -> Result<Value, ToolError> {
        let body = json!({"order_id": order_id, "amount_cents": amount_cents});
        self.send(self.http.post(format!("{}/shop/charges", self.url)).json(&body)).await
    }

    async fn find_charge(
        &self,
        order_id: String,
        _amount_cents: u64,
    ) -> Result<Verdict<Value>, ToolError> {
        let charges = self.send(self.get("charges").query(&[("order_id", order_id)])).await?;
        Ok(charges.get(0).cloned().into())
    }

    fn get(&self, path: &str) -> reqwest::RequestBuilder {
        self.http.get(format!("{}/shop/{path}", self.url))
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Value, ToolError> {
        Ok(request.query(&[("api_key", &self.key)]).send().await?.checked().await?.json().await?)
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let Ok(url) = env::var("GYM_URL") else {
        let gym = concat!(env!("CARGO_MANIFEST_DIR"), "/gym/gym.py");
        let status = Command::new("python3")
            .arg(gym)
            .args(env::args().skip(1))
            .arg("--")
            .arg(env::current_exe()?)
            .status()?;
        return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    };
    let model = |name: &str| OpenAi::new(name, "none")?.base_url(format!("{url}/{name}/v1"));
    let shop = Shop { http: reqwest::Client::new(), url: url.clone(), key: env::var("GYM_KEY")? };
    register_secret(&shop.key);
    let agent = Agent::builder(model("primary")?)
        .fallback(model("backup")?)
        .timeout(Duration::from_secs(2))
        .hedge(Duration::from_millis(750))
        .tools(toolbox![shop])
        .build()?;

    let (slots, mut tasks) = (Arc::new(Semaphore::new(50)), JoinSet::new());
    for task in 0..env::var("GYM_TASKS")?.parse::<u32>()? {
        let (agent, slot) = (agent.clone(), Arc::clone(&slots).acquire_owned().await?);
        tasks.spawn(async move {
            let order_id = format!("A-{task}");
            match agent.run(format!("Settle order {order_id}.")).await {
                Ok(answer) => {
                    println!("{}", json!({"order_id": order_id, "answer": answer.output}))
                }
                Err(stopped) => eprintln!("{order_id}: {stopped}"),
            }
            drop(slot);
        });
    }
    tasks.join_all().await;
    Ok(ExitCode::SUCCESS)
}
