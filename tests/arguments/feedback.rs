use serde_json::json;

use crate::support::Echo;
use crate::types::Drawing;

#[tokio::test]
async fn every_problem_is_named_and_no_value_is_echoed() {
    let call = r#"{
        "shapes": [{"kind": "circle", "radius": 999}, {"kind": "rounded_box"}, {"kind": "hexagon"}],
        "labels": ["twice", "twice"], "fill": "purple", "copys": 2
    }"#;
    let feedback = Echo::of::<Drawing>().refuses(call).await;
    for line in [
        "- shapes[0].radius: must be an integer from 0 to 255",
        "- shapes[1].side: is missing; give an integer from 0 to 255",
        r#"- shapes[2]: must be an object {kind: "circle", radius}, or "#,
        r#"- fill: must be "clear", or an object {gray}"#,
        "- copys (did you mean copies?): unknown key; allowed: by_number, copies,",
        "- labels: has non-unique elements",
    ] {
        assert!(feedback.contains(line), "{line}\n{feedback}");
    }
    assert!(
        ["999", "hexagon", "twice", "purple"].iter().all(|value| !feedback.contains(value)),
        "{feedback}"
    );
}

#[tokio::test]
async fn a_repeated_mistake_does_not_hide_another() {
    let mut shapes = vec![json!({"kind": "circle", "radius": -1}); 1000];
    shapes.push(json!({"kind": "rounded_box", "side": 1, "corner_radius": "wide"}));
    let feedback = Echo::of::<Drawing>().refuses(&json!({"shapes": shapes}).to_string()).await;
    assert!(
        feedback.contains("and 997 more") && feedback.contains("shapes[1000].corner_radius"),
        "{feedback}"
    );
}

#[tokio::test]
async fn a_long_list_of_choices_does_not_crowd_out_other_problems() {
    let choices: Vec<_> = (0..2000).map(|number| format!("选择{number}")).collect();
    let echo =
        Echo::with_schema(json!({"properties": {"a": {"enum": choices}}, "required": ["a", "z"]}));
    let feedback = echo.refuses(r#"{"a": "other"}"#).await;
    assert!(
        feedback.len() <= 2000 && feedback.contains("选择1") && feedback.contains("z: is missing"),
        "{feedback}"
    );
}

#[tokio::test]
async fn feedback_is_bounded_however_many_problems() {
    let properties: serde_json::Map<_, _> =
        (0..500).map(|n| (format!("field{n}"), json!({"const": n}))).collect();
    let mut call: serde_json::Map<_, _> =
        properties.keys().map(|key| (key.clone(), json!(-1))).collect();
    call.insert("a\n".repeat(10_000), json!(1));
    let echo = Echo::with_schema(json!({"properties": properties, "additionalProperties": false}));
    let feedback = echo.refuses(&json!(call).to_string()).await;
    assert!(feedback.len() <= 2000 && feedback.ends_with("and more problems"), "{feedback}");
    assert!(feedback.lines().skip(1).all(|line| line.starts_with("- ")), "{feedback}");
}

#[tokio::test]
async fn a_key_that_breaks_a_rule_for_names_is_named() {
    let echo = Echo::with_schema(json!({"propertyNames": {"maxLength": 3}}));
    assert!(echo.refuses(r#"{"a": 1, "colour": 2}"#).await.contains("the key colour is longer"));
}

#[tokio::test]
async fn a_date_or_time_is_asked_for_with_an_example_that_passes() {
    let echo = |format| {
        Echo::with_schema(
            json!({"type": "object", "properties": {"at": {"type": "string", "format": format}}}),
        )
    };
    for format in
        ["date", "time", "date-time", "partial-time", "partial-date-time", "zoned-date-time"]
    {
        let feedback = echo(format).refuses(r#"{"at": "noon"}"#).await;
        let example = feedback.split("such as ").nth(1).unwrap().split_whitespace().next().unwrap();
        echo(format).runs(&json!({"at": example}).to_string()).await;
    }
    let local = echo("partial-date-time");
    assert!(local.refuses(r#"{"at": "2027-03-25T09:30:00Z"}"#).await.contains("without an offset"));
    assert_eq!(local.runs(r#"{"at": "2027-03-25 9:30"}"#).await["at"], "2027-03-25T09:30:00");
}
