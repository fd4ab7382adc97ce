//! Writes over real sockets, where a failed response does not mean that nothing was done.

// `hotel_booking` has `retry` and no `effect` on purpose.
#![allow(deprecated)]

use std::time::Duration;

use anyhow::Result;
use resilience::{ResponseExt, Run, toolbox, tools};

use crate::gateway::{Answer, Gateway};
use crate::support::{call, start};

const CHARGE: &str = r#"{"order_id": "A-17", "amount_cents": 1200}"#;

/// After the first pause between attempts, and within the settling time of one more timeout.
const LAG: Duration = Duration::from_millis(400);

const ERROR_PAGE: Answer = Answer::page(
    503,
    "<html><head><title>503 Service Temporarily Unavailable</title></head>\
     <body><h1>503 Service Temporarily Unavailable</h1><hr>nginx</body></html>",
);
const UPSTREAM_RESET: Answer = Answer::page(
    503,
    "upstream connect error or disconnect/reset before headers. reset reason: connection termination",
);
const STILL_RUNNING: Answer =
    Answer::json(409, r#"{"error": {"message": "A request for this order is still running."}}"#);

struct Payments(Gateway);

#[tools]
impl Payments {
    /// Charge the customer for an order, as in the README.
    #[tool(effect = write, key = order_id, retry = 3, timeout = "500ms", verify = Self::find_charge)]
    async fn charge(&self, order_id: String, amount_cents: u64) -> Result<String> {
        let request = self.0.post("/charges").json(&(order_id, amount_cents));
        Ok(request.send().await?.checked().await?.text().await?)
    }

    /// The same with `error_for_status`.
    #[tool(effect = write, key = order_id, retry = 3, timeout = "500ms", verify = Self::find_charge)]
    async fn charge_by_status(&self, order_id: String, amount_cents: u64) -> Result<String> {
        let request = self.0.post("/charges").json(&(order_id, amount_cents));
        Ok(request.send().await?.error_for_status()?.text().await?)
    }

    /// The same for a shop that is known to be slow.
    #[tool(effect = write, key = order_id, retry = 3, timeout = "500ms", settle = "1500ms", verify = Self::find_charge)]
    async fn charge_slowly(&self, order_id: String, amount_cents: u64) -> Result<String> {
        self.charge(order_id, amount_cents).await
    }

    /// The same with `error_for_status`, for a shop where nothing can be looked up.
    #[tool(effect = write, key = order_id)]
    async fn charge_blindly(&self, order_id: String, amount_cents: u64) -> Result<String> {
        self.charge_by_status(order_id, amount_cents).await
    }

    /// Charge the customer, and fetch the invoice.
    #[tool(effect = write)]
    async fn charge_and_invoice(&self, order_id: String, amount_cents: u64) -> Result<String> {
        self.charge(order_id, amount_cents).await?;
        Ok(self.0.get("/invoice").send().await?.checked().await?.text().await?)
    }

    /// Pay for a room, and fetch the invoice.
    #[tool(retry = 3, timeout = "5s", on_error = recover)]
    async fn hotel_booking(&self, order_id: String, amount_cents: u64) -> Result<String> {
        self.charge_and_invoice(order_id, amount_cents).await
    }

    async fn find_charge(&self, order_id: &str, _cents: u64) -> Result<Option<String>> {
        let request = self.0.get("/charges").query(&[("order_id", order_id)]);
        Ok(request.send().await?.checked().await?.json().await?)
    }
}

async fn behind(answer: Answer, lag: Duration) -> (Gateway, Run) {
    let gateway = Gateway::start(answer, lag).await;
    (gateway.clone(), start(toolbox![Payments(gateway)]).await)
}

async fn assert_charged_once(tool: &str, answer: Answer, lag: Duration) {
    let (gateway, run) = behind(answer, lag).await;
    let outcome = call(&run, tool, CHARGE).await;
    assert_eq!(gateway.charges(), 1, "the model read: {}", outcome.text());
    assert_eq!(outcome.value::<String>().unwrap(), "receipt 1");
}

/// The model makes the call twice.
async fn assert_repeat_is_held_back(tool: &str, answer: Answer) {
    let (gateway, run) = behind(answer, Duration::ZERO).await;
    let (first, repeat) = (call(&run, tool, CHARGE).await, call(&run, tool, CHARGE).await);
    assert_eq!(gateway.charges(), 1);
    assert!(first.doubt().is_some(), "{}", first.text());
    assert_eq!(repeat.doubt(), first.doubt());
}

macro_rules! late_landings {
    ($($test:ident: $tool:literal after $answer:expr;)*) => {$(
        #[tokio::test]
        async fn $test() {
            assert_charged_once($tool, $answer, LAG).await;
        }
    )*};
}

late_landings! {
    checked_charges_once_after_a_bare_503: "charge" after Answer::bare(503);
    checked_charges_once_after_an_error_page: "charge" after ERROR_PAGE;
    checked_charges_once_after_a_502: "charge" after Answer::bare(502);
    checked_charges_once_after_a_500: "charge" after Answer::bare(500);
    checked_charges_once_after_a_reset: "charge" after Answer::Reset;
    checked_charges_once_after_a_409_that_says_still_running: "charge" after STILL_RUNNING;
    error_for_status_charges_once_after_a_bare_503: "charge_by_status" after Answer::bare(503);
    error_for_status_charges_once_after_an_error_page: "charge_by_status" after ERROR_PAGE;
    error_for_status_charges_once_after_a_502: "charge_by_status" after Answer::bare(502);
    error_for_status_charges_once_after_a_500: "charge_by_status" after Answer::bare(500);
    error_for_status_charges_once_after_a_reset: "charge_by_status" after Answer::Reset;
}

#[tokio::test]
async fn a_stated_settling_time_is_kept_after_a_502() {
    assert_charged_once("charge_slowly", Answer::bare(502), Duration::from_millis(1200)).await;
}

#[tokio::test]
async fn a_503_whose_body_was_discarded_is_no_refusal() {
    assert_repeat_is_held_back("charge_blindly", UPSTREAM_RESET).await;
}

#[tokio::test]
async fn a_429_after_a_successful_post_holds_the_models_repeat_back() {
    assert_repeat_is_held_back("charge_and_invoice", Answer::bare(201)).await;
}

#[tokio::test]
async fn a_429_after_a_successful_post_is_not_retried() {
    assert_repeat_is_held_back("hotel_booking", Answer::bare(201)).await;
}
