//! Three tools that change nothing, whatever their names say, and arguments for them in four sizes.
//!
//! Each is declared twice with the same constraints: as a `#[tool]`, and as the struct that the
//! alternatives take. Both run the same body.

use std::hint::black_box;

use resilience::{Effect, Tool, Toolbox, tool, toolbox};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The arguments of a tool, and its body.
pub trait Workload: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The tool's name.
    const NAME: &'static str;

    /// A short answer that shows that the arguments arrived.
    fn run(self) -> std::io::Result<String>;
}

/// Our side of the comparison, with each tool a read.
pub fn toolbox() -> Toolbox {
    toolbox![get_weather, create_order, write_file]
}

/// The same tools as idempotent writes, which pass the gate.
pub fn writes() -> anyhow::Result<Toolbox> {
    let tools = [Tool::of(get_weather), Tool::of(create_order), Tool::of(write_file)];
    let writes = tools.map(|tool| tool.configure().effect(Effect::Idempotent).build());
    Ok(Toolbox::new(writes.into_iter().collect::<Result<Vec<_>, _>>()?)?)
}

/// A toolbox of `get_weather` alone.
pub fn weather_toolbox() -> Toolbox {
    toolbox![get_weather]
}

/// The one city for which `get_weather` fails.
pub const UNKNOWN_CITY: &str = "Atlantis";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Celsius,
    Fahrenheit,
}

/// The arguments of `get_weather`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Weather {
    #[schemars(length(min = 1))]
    city: String,
    #[schemars(range(min = 1, max = 14))]
    days: Option<u8>,
    unit: Option<Unit>,
}

impl Workload for Weather {
    const NAME: &'static str = "get_weather";

    fn run(self) -> std::io::Result<String> {
        black_box((self.days, self.unit));
        if self.city == UNKNOWN_CITY {
            let message = format!("no city is named {}", self.city);
            return Err(std::io::Error::new(std::io::ErrorKind::NotFound, message));
        }
        Ok(self.city)
    }
}

/// Forecast for a city.
#[tool(retry = 3, timeout = "5s", breaker)]
async fn get_weather(
    #[schemars(length(min = 1))] city: String,
    #[schemars(range(min = 1, max = 14))] days: Option<u8>,
    unit: Option<Unit>,
) -> std::io::Result<String> {
    Weather { city, days, unit }.run()
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Item {
    #[schemars(length(min = 1))]
    sku: String,
    #[schemars(range(min = 1, max = 1000))]
    quantity: u32,
    #[schemars(range(min = 0))]
    unit_price: f64,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Address {
    street: String,
    #[schemars(length(min = 3, max = 10))]
    postal_code: String,
}

/// The arguments of `create_order`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Order {
    customer_id: String,
    #[schemars(length(min = 1))]
    items: Vec<Item>,
    shipping: Option<Address>,
}

impl Workload for Order {
    const NAME: &'static str = "create_order";

    fn run(self) -> std::io::Result<String> {
        black_box((self.customer_id, self.shipping.map(|to| (to.street, to.postal_code))));
        black_box(self.items.last().map(|item| (&item.sku, item.unit_price)));
        Ok(self.items.iter().map(|item| item.quantity).sum::<u32>().to_string())
    }
}

/// Place an order.
#[tool(effect = read, retry = 3, timeout = "5s", breaker)]
async fn create_order(
    customer_id: String,
    #[schemars(length(min = 1))] items: Vec<Item>,
    shipping: Option<Address>,
) -> std::io::Result<String> {
    Order { customer_id, items, shipping }.run()
}

/// The arguments of `write_file`.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct File {
    #[schemars(length(min = 1, max = 255))]
    path: String,
    content: String,
}

impl Workload for File {
    const NAME: &'static str = "write_file";

    fn run(self) -> std::io::Result<String> {
        black_box((&self.path, &self.content));
        Ok(self.content.len().to_string())
    }
}

/// Write a file.
#[tool(effect = read, retry = 3, timeout = "5s", breaker)]
async fn write_file(
    #[schemars(length(min = 1, max = 255))] path: String,
    content: String,
) -> std::io::Result<String> {
    File { path, content }.run()
}

/// A call, and what it answers.
#[derive(Debug)]
pub struct Input {
    /// The tool's name.
    pub tool: &'static str,
    /// Valid arguments.
    pub arguments: String,
    /// What the tool makes of them.
    pub answer: String,
    /// The same arguments with one value that has the right type, but is out of range.
    pub out_of_range: String,
    /// The name of that value.
    pub faulty_field: &'static str,
}

impl Input {
    /// Three fields in 58 bytes.
    pub fn small() -> Self {
        let city = "San Francisco, CA";
        let arguments =
            |days| json!({"city": city, "days": days, "unit": "fahrenheit"}).to_string();
        Self {
            tool: Weather::NAME,
            arguments: arguments(10),
            answer: city.to_owned(),
            out_of_range: arguments(99),
            faulty_field: "days",
        }
    }

    /// An order of about 1 KB, with a list and an address.
    pub fn nested() -> Self {
        Self::order(17)
    }

    /// An order of 1,000 items.
    pub fn many_structs() -> Self {
        Self::order(1000)
    }

    /// 100 KB of source code, with its newlines, tabs and quotes.
    pub fn long_string() -> Self {
        let lines = "\tlet total = prices.iter().map(|price| price * rate).sum::<f64>();\n\
                     \tprintln!(\"The café's total is {total:.2}, with tax included\");\n";
        let content = lines.repeat(100_000 / lines.len());
        let arguments = |path| json!({"path": path, "content": content}).to_string();
        Self {
            tool: File::NAME,
            arguments: arguments("src/total.rs"),
            answer: content.len().to_string(),
            out_of_range: arguments(""),
            faulty_field: "path",
        }
    }

    /// An order of this many items, which take 53 bytes each.
    pub fn order(count: u32) -> Self {
        let quantity = |index| index % 9 + 1;
        let item = |index: u32| {
            let (sku, price) = (format!("SKU-{index:05}"), f64::from(index % 90) + 9.25);
            json!({"sku": sku, "quantity": quantity(index), "unit_price": price})
        };
        let mut order = json!({
            "customer_id": "customer-4711",
            "items": (0..count).map(item).collect::<Value>(),
            "shipping": {"street": "221B Baker Street, London", "postal_code": "NW1 6XE"},
        });
        let arguments = order.to_string();
        order["items"][count as usize - 1]["quantity"] = 1001.into();
        Self {
            tool: Order::NAME,
            arguments,
            answer: (0..count).map(quantity).sum::<u32>().to_string(),
            out_of_range: order.to_string(),
            faulty_field: "quantity",
        }
    }
}
