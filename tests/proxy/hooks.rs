//! The options that name another tool, or wait for a person.

use serde_json::{Value, json};

use crate::support::Home;

const CHARGE: &str = "[tools.charge]\nkey = 'order'\ntimeout = '2s'\nsettle = '10ms'\n";

fn order(id: &str) -> Value {
    json!({"order": id, "cents": 900})
}

#[tokio::test]
async fn verify_finds_a_lost_charge_and_lets_a_dropped_one_be_sent_again() {
    let lookup = "verify = { tool = 'list_charges', found = 'charges' }";
    let home = Home::with(&format!("{CHARGE}{lookup}\n[tools.list_charges]\noffer = false"));
    let mut client = home.connect().await;
    home.write("faults", "charge crash\ncharge drop");
    assert!(client.call("charge", order("A-1")).await.unwrap().contains("R-1"));
    assert!(client.call("charge", order("A-2")).await.unwrap().contains("R-2"));
    assert!(!client.tools().await.contains(&"list_charges".to_owned()));
    client.call("list_charges", json!({"order": "A-1"})).await.unwrap_err();
    client.leave().await;

    let mut client = home.connect().await;
    assert!(client.call("charge", order("A-2")).await.unwrap().contains("R-2"));
    client.call("charge", json!({"order": "A-2", "cents": 1})).await.unwrap_err();
    let charges = home.calls("charge");
    assert_eq!(charges.len(), 2);
    assert!(charges[0]["_meta"]["resilience/idempotencyKey"].is_string());
}

#[tokio::test]
async fn an_answer_is_read_as_stated_and_any_other_leaves_the_doubt() {
    let says = |text: &str| json!({"content": [{"type": "text", "text": text}]});
    let fails = |text: &str| json!({"content": [{"type": "text", "text": text}], "isError": true});
    let wrapped = |value: Value| json!({"content": [], "structuredContent": {"result": value}});
    let (happened, did_not, unknown) = ((true, 1), (true, 2), (false, 1));
    let matching = ", matching = { order = '{order}', cents = '{cents}' }";
    let cases = [
        ("", wrapped(json!([])), did_not),
        ("", wrapped(json!(r#"[{"id": 7}]"#)), happened),
        ("", says("No charges found."), unknown),
        ("", says(r#"{"charges": []}"#), unknown),
        (", found = 'payments'", says(r#"{"charges": []}"#), unknown),
        (matching, says(r#"[{"order": "A-17", "cents": 900}]"#), did_not),
        (matching, says(r#"[{"order": "A-1", "cents": "900.00"}]"#), happened),
        (matching, says(r#"[{"order_id": "A-1"}]"#), unknown),
        (", present = 'paid {order}'", says("Paid A-17."), did_not),
        (", present = 'paid {order}'", says("Paid A-1."), happened),
        (", absent = 'not found'", fails("Order not found"), did_not),
        (", present = 'paid', absent = 'open'", says("Try later."), unknown),
    ];
    for (reading, answer, expected) in cases {
        let home = Home::with(&format!("{CHARGE}verify = {{ tool = 'list_charges'{reading} }}"));
        let lost = fails("The request timed out.");
        home.write(
            "faults",
            format!("charge {lost}\n{}", format!("list_charges {answer}\n").repeat(9)),
        );
        let mut client = home.connect().await;
        let mut result = client.call("charge", order("A-1")).await;
        if result.is_err() {
            result = client.call("charge", order("A-1")).await;
        }
        assert_eq!(
            (result.is_ok(), home.calls("charge").len()),
            expected,
            "{reading} {answer} {result:?}"
        );
    }
}

#[tokio::test]
async fn a_fatal_failure_compensates_the_writes_before_it() {
    let undo = "compensate = { tool = 'refund', arguments = { receipt = '{result.receipt}' } }";
    let home = Home::with(&format!("{CHARGE}{undo}\n[tools.note]\non_error = 'fail'"));
    let mut client = home.connect().await;
    for id in ["A-1", "A-2"] {
        client.call("charge", order(id)).await.unwrap();
    }
    home.write(
        "faults",
        r#"note {"content": [{"type": "text", "text": "Full."}], "isError": true}"#,
    );
    let failure = client.call("note", json!({"text": "Ship."})).await.unwrap_err();
    assert!(failure.contains("2 undone"), "{failure}");
    let receipts: Vec<_> =
        home.calls("refund").iter().map(|call| call["arguments"]["receipt"].clone()).collect();
    assert_eq!(receipts, ["R-2", "R-1"]);
    assert!(client.call("charge", order("A-1")).await.unwrap().contains("R-3"));
}

#[tokio::test]
async fn a_large_charge_waits_for_approve_across_a_restart() {
    let home = Home::with("[tools.'ch*']\napproval = { argument = 'cents', above = 900 }");
    let large = json!({"order": "A-2", "cents": 901});
    let mut client = home.connect().await;
    client.call("charge", order("A-1")).await.unwrap();
    assert!(client.call("charge", large.clone()).await.unwrap_err().contains("approval"));
    client.leave().await;

    let waiting = &home.json(&["approvals", "proxy.toml"]).await[0];
    let (run, step) = (waiting["run"].as_str().unwrap(), waiting["step"].to_string());
    home.run(&["approve", "proxy.toml", run, &step]).await.unwrap();
    assert_eq!(home.calls("charge").len(), 1);
    let mut client = home.connect().await;
    client.call("charge", large.clone()).await.unwrap();
    assert!(client.call("charge", large).await.unwrap_err().contains("approval"));
    assert_eq!(home.calls("charge").len(), 2);
}

#[tokio::test]
async fn classified_errors_are_retried_for_a_read_only_and_then_fall_back() {
    let classify = "[defaults]\nclassify = { transient = ['busy'] }\nbackoff = { start = '1ms' }";
    let home = Home::with(&format!("{classify}\n[tools.get_price]\nfallback = 'get_old_price'"));
    let busy = json!({"content": [{"type": "text", "text": "Busy."}], "isError": true});
    home.write("faults", format!("{}note {busy}", format!("get_price {busy}\n").repeat(3)));
    let mut client = home.connect().await;
    let price = client.call("get_price", json!({"item": "tea", "count": 1})).await.unwrap();
    assert!(price.contains("fallback") && price.ends_with("get_old_price: 450"), "{price}");
    client.call("note", json!({"text": "Once."})).await.unwrap_err();
    assert_eq!((home.calls("get_price").len(), home.calls("note").len()), (3, 1));
}
