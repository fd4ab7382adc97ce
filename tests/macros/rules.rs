//! The rules that take too many cases for the compiler, tried through the builder that shares them.

use std::time::Duration;

use resilience::{Effect, Hold, Rate, Tool, ToolBuilder, ToolError, tool, toolbox};
use serde_json::json;

fn named(name: &str) -> Result<Tool, resilience::BuildError> {
    Tool::from_schema(name, "d", json!({"type": "object"}), |_| async { Ok::<_, ToolError>(()) })
}

fn builder(name: &str) -> ToolBuilder {
    named(name).unwrap().configure()
}

/// Asserts what each name counts as with no `effect`, and whether it may have `retry`.
#[track_caller]
fn assert_unstated(names: &str, effect: Effect, may_retry: bool) {
    for name in names.split_whitespace() {
        assert_eq!(named(name).unwrap().effect(), effect, "{name}");
        let retried = builder(name).retry(1).build().ok();
        assert_eq!(retried.map(|tool| tool.effect()), may_retry.then_some(effect), "{name}");
    }
}

#[test]
fn a_name_that_clearly_reads_is_harmless_to_repeat() {
    let names = "
        get_weather getWeather GET_PARCEL_STATE get-36kr-trending fetchURL search search_posts
        list_books read_file web_search order_lookup book_search flights_search search_and_fetch
        get_order get_charge list_transfers get_commit get_email
        github_get_issue mcp__slack__list_channels";
    assert_unstated(names, Effect::Idempotent, true);
}

#[test]
fn a_name_that_sends_pays_creates_or_deletes_must_state_an_effect_to_retry() {
    let names = "
        send_email sendEmail SEND slack_post_message create_issue acme_create_issue todo_delete
        charge charge2 refund_order book_reservation cancel_reservation delete_file transfer_funds
        place-order email_customer create_list send_status get_or_create_user fetch_and_email";
    assert_unstated(names, Effect::Write, false);
}

#[test]
fn any_other_name_is_a_write_that_may_retry() {
    let names = "
        add cargo hotel_booking order_status generate_label refund_status book_details shell
        run_tests edit_file write_file sender_of postcode getaway github _";
    assert_unstated(names, Effect::Write, true);
}

#[test]
fn a_reading_word_is_not_enough() {
    let names = "
        find_replace list_append search_index_rebuild check_in checkout mark_as_read save_search
        email_list get_next_id get_lock list_item_for_sale query sql_query run_query read_query";
    assert_unstated(names, Effect::Write, true);
}

#[test]
fn a_verb_that_no_list_knows_does_not_read() {
    let names = "
        frobnicate persist_search frobnicate_search frobnicate_lookup frobnicate_web_search
        frobnicate_get_request web_frobnicate_search order_search_frobnicate github_frobnicate
        get_and_frobnicate getOrFrobnicate search_then_frobnicate frobnicate_and_get";
    assert_unstated(names, Effect::Write, true);
}

#[test]
fn an_option_for_writes_outweighs_a_name_that_reads() {
    fn find() -> Option<()> {
        None
    }

    #[tool(description = "d", key = id)]
    async fn get_keyed(id: u8) -> u8 {
        id
    }

    #[tool(description = "d", retry = 1, verify = find)]
    async fn get_verified() {}

    #[tool(description = "d", compensate = find)]
    async fn get_undone() {}

    #[tool(description = "d", hold = none)]
    async fn get_held() {}

    for tool in toolbox![get_keyed, get_verified, get_undone, get_held].tools() {
        assert_eq!(tool.effect(), Effect::Write, "{}", tool.name());
    }
}

#[test]
fn a_name_that_reads_does_not_stand_in_for_a_stated_read() {
    let second = Duration::from_secs(1);
    let get = || builder("get_weather");
    for refused in [get().hedge(second), get().stale(second), get().fallback(named("get").unwrap())]
    {
        assert!(refused.build().unwrap_err().to_string().contains("`effect = read`"));
    }
}

#[test]
fn hold_must_suit_the_effect() {
    for hold in [Hold::Tool, Hold::Call, Hold::None] {
        let held = || builder("shell").hold(hold);
        assert!(held().build().is_ok());
        assert!(held().effect(Effect::Write).build().is_ok());
        assert_eq!(held().effect(Effect::Idempotent).build().is_ok(), hold == Hold::Call);
        assert!(held().effect(Effect::Read).build().unwrap_err().to_string().contains("`hold`"));
    }
}

#[test]
fn a_name_must_suit_every_provider() {
    for name in ["a", "_a-1", &"a".repeat(64)] {
        assert!(named(name).is_ok(), "{name}");
    }
    for name in ["", "1a", "-a", "a.b", "a b", "météo", &"a".repeat(65)] {
        assert!(named(name).is_err(), "{name}");
    }
}

#[test]
fn a_rate_is_calls_per_period() {
    for (text, calls, seconds) in
        [("10/s", 10, 1), ("100/min", 100, 60), ("5 / 10s", 5, 10), ("2/hour", 2, 3600)]
    {
        assert_eq!(text.parse(), Ok(Rate { calls, per: Duration::from_secs(seconds) }));
    }
    for text in ["", "10", "/s", "10/", "-1/s", "1.5/s", "10/parsec", "10/5"] {
        assert!(text.parse::<Rate>().unwrap_err().to_string().contains("10/s"), "{text}");
    }
}
