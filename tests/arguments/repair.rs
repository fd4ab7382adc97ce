use resilience::RepairKind;
use serde_json::{Value, json};

use crate::support::Echo;
use crate::types::{Command, Drawing, One};

fn with_property(schema: Value) -> Echo {
    Echo::with_schema(json!({"type": "object", "properties": {"it": schema}, "required": ["it"]}))
}

/// Each text is read as its value, or refused if there is none.
async fn assert_readings(schema: Value, readings: &[(&str, Option<Value>)]) {
    let echo = with_property(schema);
    for (text, expected) in readings {
        let arguments = format!(r#"{{"it": {text}}}"#);
        match expected {
            Some(value) => assert_eq!(echo.runs(&arguments).await["it"], *value, "{text}"),
            None => drop(echo.refuses(&arguments).await),
        }
    }
}

#[tokio::test]
async fn repair_reaches_every_shape() {
    let sloppy = r#"{
        "shapes": [{"Kind": "RoundedBox", "side": "2", "cornerRadius": "0.5"}, {"kind": "group", "zIndex": 1.0, "is_visible": "true"}],
        "origin": ["-4", 7], "size": "[1, 2]", "layers": {"Top": "{'z_index': '3', 'isVisible': False}"},
        "by_number": {"7": "true"}, "labels": "one", "width": {"from": "1", "to": 2},
        "tree": {"value": 1, "children": {"value": "2", "children": [{"value": 3.0, "children": null}]}},
        "fill": {"RGB": ["1", 2, 3]}, "step": {"op": "move", "with": "-1"}, "copies": null
    }"#;
    let meant = json!({
        "shapes": [{"kind": "rounded_box", "side": 2, "corner_radius": 0.5}, {"kind": "group", "z_index": 1, "is_visible": true}],
        "origin": [-4, "7"], "size": [1, 2], "layers": {"Top": {"z_index": 3, "is_visible": false}},
        "by_number": {"7": true}, "labels": ["one"], "width": {"from": 1, "to": 2},
        "tree": {"value": 1, "children": [{"value": 2, "children": [{"value": 3, "children": []}]}]},
        "fill": {"rgb": [1, 2, 3]}, "step": {"op": "Move", "with": -1}, "copies": 10
    });
    let echo = Echo::of::<Drawing>();
    assert_eq!(echo.runs(sloppy).await, meant);
    assert_eq!(echo.call(&meant.to_string()).await.repairs(), []);
}

#[tokio::test]
async fn unknown_keys_are_refused_at_every_depth() {
    let echo = Echo::of::<Drawing>();
    for part in [
        r#""shapes": [{"kind": "dot", "stray": 1}]"#,
        r#""shapes": [{"kind": "group", "z_index": 1, "is_visible": true, "stray": 1}]"#,
        r#""shapes": [], "layers": {"a": {"z_index": 1, "is_visible": true, "stray": null}}"#,
        r#""shapes": [], "tree": {"value": 1, "children": [{"value": 1, "stray": 1}]}"#,
        r#""shapes": [], "width": {"from": 1, "to": 2, "stray": 1}"#,
        r#""shapes": [], "fill": {"image": {"file_name": "a", "stray": 1}}"#,
        r#""shapes": [], "step": {"op": "Stop", "stray": 1}"#,
    ] {
        assert!(
            echo.refuses(&format!("{{{part}}}")).await.contains("stray: unknown key"),
            "{part}"
        );
    }
    let flattened = Echo::of::<Command>();
    flattened.runs(r#"{"id": 1, "kind": "circle", "radius": 2}"#).await;
    assert!(
        flattened
            .refuses(r#"{"id": 1, "kind": "circle", "radius": 2, "side": 1}"#)
            .await
            .contains("side")
    );
}

#[tokio::test]
async fn each_repair_is_recorded_with_its_path() {
    let outcome =
        Echo::of::<Drawing>().call(r#"{"shapes": [{"kind": "circle", "radius": "3"}],}"#).await;
    let repairs: Vec<_> =
        outcome.repairs().iter().map(|repair| (repair.path.as_str(), repair.kind)).collect();
    assert_eq!(repairs, [("", RepairKind::TrailingComma), ("shapes[0].radius", RepairKind::Type)]);
}

#[tokio::test]
async fn repair_can_be_turned_off() {
    let echo = Echo::of::<Drawing>().without_repair();
    for text in [
        r#"{"shapes": [],}"#,
        r#"{"Shapes": []}"#,
        r#"{"shapes": "[]"}"#,
        r#"{"input": {"shapes": []}}"#,
    ] {
        echo.refuses(text).await;
    }
    assert_eq!(echo.runs(r#"{"shapes": [], "copies": 2.0}"#).await["copies"], 2);
    assert_eq!(echo.runs(r#"{"shapes": [], "copies": null}"#).await["copies"], 10);
}

#[tokio::test]
async fn dates_need_one_reading() {
    let christmas = [
        "12/25/2027",
        "25.12.2027",
        "2027/12/25",
        "Dec 25th, 2027",
        "25 December 2027",
        "2027年12月25日",
    ];
    let echo = with_property(json!({"type": "string", "format": "date"}));
    for text in christmas {
        assert_eq!(echo.runs(&json!({"it": text}).to_string()).await["it"], "2027-12-25");
    }
    for text in
        ["03/04/2027", "12/25/27", "02/30/2027", "2027-13-01", "tomorrow", "2027-12-25 10:00"]
    {
        echo.refuses(&json!({"it": text}).to_string()).await;
    }
    let readings = [
        (r#""2027-12-25 10:30+0100""#, Some(json!("2027-12-25T10:30:00+01:00"))),
        (r#""2027-12-25T10:30:00""#, None),
    ];
    assert_readings(json!({"type": "string", "format": "date-time"}), &readings).await;
}

#[tokio::test]
async fn integers_keep_every_digit() {
    let readings = [
        ("9007199254740993.0", Some(json!(9_007_199_254_740_993_u64))),
        (r#""-9223372036854775808""#, Some(json!(i64::MIN))),
        ("1.5e3", Some(json!(1500))),
        ("5.0000000000000000001", None),
        ("18446744073709551617", None),
        (r#""1,000""#, None),
        (r#""007""#, None),
        ("true", None),
    ];
    assert_readings(json!({"type": "integer"}), &readings).await;
    let wide = Echo::of::<One<u128>>().call(&format!(r#"{{"it": "{}"}}"#, u128::MAX)).await;
    assert_eq!(wide.text(), format!(r#"{{"it":{}}}"#, u128::MAX));
    assert!(Echo::of::<One<i32>>().refuses(r#"{"it": 2147483648}"#).await.contains("2147483647"));
    Echo::of::<One<f32>>().refuses(r#"{"it": 1e300}"#).await;
}

#[tokio::test]
async fn backslashes_and_quotes_need_one_reading() {
    let readings = [
        (r#""say \"\d\"""#, Some(json!(r#"say "\d""#))),
        (r#""It\'s""#, Some(json!("It's"))),
        (r"'\x41'", Some(json!("A"))),
        (r#""C:\users""#, Some(json!(r"C:\users"))),
        (r#""C:\\a\d""#, None),
        (r#""\ud83d""#, None),
        (r#"“a", "b": "c”"#, None),
        ("1.10", None),
        ("bare", None),
    ];
    assert_readings(json!({"type": "string"}), &readings).await;
}

#[tokio::test]
async fn a_choice_keeps_the_marks_that_mean_something() {
    let readings = [
        (r#""In Progress""#, Some(json!("in_progress"))),
        (r#""None""#, Some(json!("none"))),
        (r#""A""#, None),
        (r#""12""#, None),
        (r#""MB""#, None),
    ];
    assert_readings(
        json!({"enum": ["in_progress", "none", "A-", "1-2", "mb", "Mb", null]}),
        &readings,
    )
    .await;
}

#[tokio::test]
async fn a_union_takes_its_one_nearest_reading() {
    let small = json!({"type": "integer", "maximum": 9});
    let list = json!({"type": "array", "items": small});
    assert_readings(json!({"anyOf": [list, small]}), &[(r#""5""#, Some(json!(5)))]).await;
    assert_readings(
        json!({"anyOf": [small, {"type": "string"}]}),
        &[(r#""5""#, Some(json!("5"))), ("10", None)],
    )
    .await;
    let holding = |schema| json!({"type": "object", "properties": {"x": schema}});
    let either = json!({"anyOf": [holding(small), holding(json!({"enum": ["5 "]}))]});
    assert_readings(either, &[(r#"{"x": "5"}"#, None)]).await;
}

#[tokio::test]
async fn a_comment_is_dropped_unless_it_stands_for_content() {
    let readings =
        [("[1, /* two */ 2] // done\n", Some(json!([1, 2]))), ("[1, // ... 40 more\n]", None)];
    assert_readings(json!({"type": "array"}), &readings).await;
}

#[tokio::test]
async fn a_number_for_a_string_keeps_its_sign_and_zeros() {
    let readings = [("+15551234567", Some(json!("+15551234567"))), ("-05", Some(json!("-05")))];
    assert_readings(json!({"type": "string"}), &readings).await;
}

#[tokio::test]
async fn an_integer_that_may_be_another_is_refused() {
    let readings = [
        ("7.310458829174631e18", None),
        (r#""2.000""#, None),
        ("1e18", Some(json!(10_u64.pow(18)))),
        (r#""2.00""#, Some(json!(2))),
        ("+5", Some(json!(5))),
    ];
    assert_readings(json!({"type": "integer"}), &readings).await;
}

#[tokio::test]
async fn an_escape_that_may_belong_to_pasted_code_is_refused() {
    let readings = [
        (r#""echo 'It\'s';""#, None),
        ("\"{\n puts(\\\"a\\n\\\");\n}\"", None),
        (r"'\033[31m'", None),
        ("\"{\n puts(\\\"a\\\\n\\\");\n}\"", Some(json!("{\n puts(\"a\\n\");\n}"))),
        ("\"a\\nb\nc\"", Some(json!("a\nb\nc"))),
    ];
    assert_readings(json!({"type": "string"}), &readings).await;
}

#[tokio::test]
async fn what_may_hold_several_items_is_not_taken_for_one() {
    let readings = [
        (r#""<item>a</item><item>b</item>""#, None),
        (r#""(2024)""#, None),
        (r#""('a',)""#, Some(json!(["a"]))),
    ];
    assert_readings(json!({"type": "array", "items": {"type": "string"}}), &readings).await;
    let readings = [
        (r#"{"item": [{"a": 1}, {"a": 2}]}"#, None),
        (r#"{"0": {"a": 1}, "1": {"a": 2}}"#, None),
        (r#"{"a": [1]}"#, Some(json!([{"a": [1]}]))),
    ];
    let item = json!({"type": "object", "properties": {"a": {}}});
    assert_readings(json!({"type": "array", "items": item}), &readings).await;
}

#[tokio::test]
async fn a_span_of_time_is_not_an_offset() {
    let readings = [
        (r#""2027-12-25 09:00-10:00""#, None),
        (r#""2027-12-25 14:00-05:00""#, Some(json!("2027-12-25T14:00:00-05:00"))),
        (r#""25th of December 2027 09:00:00+01""#, Some(json!("2027-12-25T09:00:00+01:00"))),
    ];
    assert_readings(json!({"type": "string", "format": "date-time"}), &readings).await;
}

#[tokio::test]
async fn the_debris_of_chat_templates_is_removed() {
    let schema = json!({"properties": {"to_city": {"type": "string"}}, "required": ["to_city"]});
    let echo = Echo::with_schema(schema);
    for text in [
        r#"{to_city:<|"|>Oslo<|"|>}"#,
        r#"[ARGS]{"to_city": "Oslo"}"#,
        r#"<|constrain|>json<|message|>{"to_city": "Oslo"}"#,
        r#"```Json {"to\_city": "Oslo"}"#,
        r#"{\"to_city\": \"Oslo\"}"#,
    ] {
        assert_eq!(echo.runs(text).await, json!({"to_city": "Oslo"}));
        for (end, _) in text.char_indices() {
            echo.refuses(&text[..end]).await;
        }
    }
}

#[tokio::test]
async fn no_arguments_have_several_spellings() {
    let echo = Echo::with_schema(json!({"type": "object", "additionalProperties": false}));
    for text in ["[]", r#"{"arguments": null}"#, r#"{"name": "echo", "arguments": ""}"#] {
        assert_eq!(echo.runs(text).await, json!({}));
    }
    echo.refuses(r#"{"input": ""}"#).await;
}
