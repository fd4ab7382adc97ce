//! Our client, against scripted servers and against our own.

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use resilience::mcp::{Client, MountError};
use resilience::model::Image;
use resilience::{Effect, Signal, Status, Stop, Tool, Toolbox};
use serde_json::{Value, json};

use crate::scripted::{acting, call_act, entry, error, listing, result, scripted, text};
use crate::support::{Counter, bind, run_of, serve, server, tool};

#[tokio::test]
async fn any_name_mounts_and_reaches_its_own_tool() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = ["a", ".", "_", "/", "2", "-", " ", "天", &"x".repeat(62)];
    let mut names = vec!["a.b".to_owned(), "a_b".to_owned(), "a_b_2".to_owned()];
    names.extend(
        (0..80).map(|_| (0..3).map(|_| random.choice(pieces).unwrap()).collect::<String>()),
    );
    names.sort();
    names.dedup();

    let mounted =
        listing(names.iter().map(|name| entry(name)).collect()).await.mount().await.unwrap();
    assert_eq!(mounted.skipped, []);
    let tools = Toolbox::new(mounted.tools).unwrap();
    for (tool, name) in tools.tools().zip(&names) {
        assert_eq!(tools.call(tool.name(), "{}").await.text(), name);
    }
    assert_eq!(tools.call("a_b", "{}").await.text(), "a_b");
}

#[tokio::test]
async fn a_bad_tool_is_reported_and_the_rest_mount() {
    let tools = json!([
        entry("first"),
        {"name": "bad_type", "inputSchema": {"type": "thing"}},
        {"name": "no_object", "inputSchema": 7},
        {"description": "Nameless."},
        entry("first"),
        {"name": "no_schema", "title": "A title"},
    ]);
    let mounted = listing(tools).await.prefix("shop_").mount().await.unwrap();
    let names: Vec<_> = mounted.tools.iter().map(Tool::name).collect();
    assert_eq!(names, ["shop_first", "shop_no_schema"]);
    assert_eq!(mounted.tools[1].definition().description, "A title");
    let skipped: Vec<_> = mounted.skipped.iter().map(|skipped| &skipped.name).collect();
    assert_eq!(skipped, ["", "first", "bad_type", "no_object"]);
}

#[tokio::test]
async fn a_list_without_end_is_refused() {
    let page: Value = (0..500).map(|_| entry("a")).collect();
    let url =
        scripted(move |request, _| result(request, json!({"tools": page, "nextCursor": "again"})));
    let error = Client::http(url.await).mount().await.unwrap_err();
    assert!(error.to_string().contains("10000 tools"), "{error}");
}

#[tokio::test]
async fn tools_are_writes_until_the_user_says_otherwise() {
    let effects = [("a", Effect::Read), ("b", Effect::Idempotent), ("c", Effect::Write)];
    let url =
        serve(server(effects.map(|(name, effect)| tool(name, |_| ready(Ok(1))).effect(effect))))
            .await;
    let effects_of = async |client: Client| -> Vec<_> {
        client.mount().await.unwrap().tools.iter().map(Tool::effect).collect()
    };
    let client = || Client::http(&url);
    assert_eq!(effects_of(client()).await, [Effect::Write; 3]);
    assert_eq!(effects_of(client().trust_annotations()).await, effects.map(|(_, effect)| effect));
    let overruled = client().trust_annotations().configure("a", |tool| tool.effect(Effect::Write));
    assert_eq!(effects_of(overruled).await[0], Effect::Write);

    let misspelt = client().configure("d", |tool| tool.approval()).mount().await;
    assert_eq!(misspelt.unwrap_err(), MountError::NoSuchTool("d".to_owned()));
    let unsafe_retry = client().configure("c", |tool| tool.effect(Effect::Write).retry(1));
    assert!(matches!(unsafe_retry.mount().await, Err(MountError::Options(_))));
}

#[tokio::test]
async fn each_failure_has_its_ending() {
    type Answer = fn(&Value) -> Response;
    let cases: [(Answer, _, _); 17] = [
        (
            |request| result(request, json!({"isError": true, "content": text("No stock.")})),
            Signal::Unknown,
            "Answered",
        ),
        (|request| error(request, -32602, "No stock."), Signal::InvalidInput, "Refused"),
        (
            |request| result(request, json!({"isError": true, "content": text("read ECONNRESET")})),
            Signal::Unknown,
            "Lost",
        ),
        (
            |request| error(request, -32603, "db-7: context deadline exceeded"),
            Signal::Unknown,
            "Lost",
        ),
        (
            |_| (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]).into_response(),
            Signal::Transient,
            "Lost",
        ),
        (|request| error(request, -32021, "no sampling"), Signal::Rejected, "Refused"),
        (|request| error(request, -32042, "sign in first"), Signal::Rejected, "Refused"),
        (|request| result(request, json!({"rows": 1})), Signal::Unknown, "Lost"),
        (|_| StatusCode::CONFLICT.into_response(), Signal::Rejected, "Lost"),
        (
            |request| error(request, -32602, "Invalid structured content for tool act: db-7"),
            Signal::Unknown,
            "Lost",
        ),
        (|request| error(request, -32603, "db-7 is down"), Signal::Unknown, "Unclear"),
        (
            |_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "7")]).into_response(),
            Signal::RateLimit,
            "Refused",
        ),
        (|_| StatusCode::SERVICE_UNAVAILABLE.into_response(), Signal::Transient, "Lost"),
        (|_| (StatusCode::BAD_GATEWAY, "db-7").into_response(), Signal::Transient, "Lost"),
        (|_| (StatusCode::UNAUTHORIZED, "db-7").into_response(), Signal::Auth, "Refused"),
        (|_| ([("content-type", "text/html")], "db-7").into_response(), Signal::Unknown, "Lost"),
        (
            |_| ([("content-type", "text/event-stream")], ": cut\n\n").into_response(),
            Signal::Transient,
            "Lost",
        ),
    ];
    for (index, (answer, signal, ending)) in cases.into_iter().enumerate() {
        let calls = Counter::default();
        let counted = calls.clone();
        let client = acting(move |request, _| (counted.next(), answer(request)).1).await;
        let outcome = call_act(client).await;
        let error = outcome.error().unwrap();
        assert_eq!((error.signal(), calls.get()), (signal, 1), "{outcome:?}");
        let shown = format!("ending: {ending}, retryable_by_its_author: false");
        assert!(format!("{error:?}").contains(&shown), "{error:?}");
        assert_eq!(outcome.doubt().is_some(), matches!(ending, "Unclear" | "Lost"), "{outcome:?}");
        assert_eq!(outcome.text().contains("No stock."), index < 2);
        assert!(!outcome.text().contains("db-7"));
        assert_eq!(
            error.retry_after().filter(|wait| !wait.is_zero()),
            (signal == Signal::RateLimit).then_some(Duration::from_secs(7))
        );
    }
}

#[tokio::test]
async fn a_result_loses_no_words_and_shows_no_base64() {
    let picture = json!([{"type": "image", "data": "cG5n", "mimeType": "image/png"}]);
    let document = json!([{"type": "resource", "resource": {"uri": "file:///a", "text": "words"}}]);
    for (content, structured, read) in [
        (text("{ \"a\": 1 }"), json!({"a": 1}), r#"{"a":1}"#),
        (json!([]), json!({"a": 1}), r#"{"a":1}"#),
        (text("Found one."), json!({"a": 1}), "Found one.\n{\"a\":1}"),
        (text("tea"), json!({"result": "tea"}), "tea"),
        (
            text("2 items"),
            json!({"result": ["red", "blue"]}),
            "2 items\n{\"result\":[\"red\",\"blue\"]}",
        ),
        (text("Done."), json!({"result": 7}), "Done.\n{\"result\":7}"),
        (text("7"), json!({"result": 7}), "7"),
        (text("a file"), json!({"content": "a file"}), "a file"),
        (json!([text("red")[0], text("blue")[0]]), json!({"result": ["red", "blue"]}), "red\nblue"),
        (picture.clone(), json!({"png": "cG5n"}), "[image/png]\n{\"png\":\"[base64]\"}"),
        (
            json!([text("a")[0], {"data": "cG5n", "type": "chart"}]),
            Value::Null,
            "a\n{\"data\":\"[Not shown: data]\",\"type\":\"chart\"}",
        ),
        (json!("bare"), Value::Null, "bare"),
        (picture, Value::Null, "[image/png]"),
        (document, Value::Null, "[file:///a]\nwords"),
    ] {
        let mut answer = json!({"content": content});
        if !structured.is_null() {
            answer["structuredContent"] = structured;
        }
        assert_eq!(
            call_act(acting(move |request, _| result(request, answer.clone())).await).await.text(),
            read
        );
    }
}

#[tokio::test]
async fn the_model_sees_each_image_that_it_can() {
    let image = |media_type: &str, data: &str| json!({"type": "image", "data": data, "mimeType": media_type});
    let file = json!({"uri": "file:///a.gif", "mimeType": "image/gif", "blob": "Z2lm"});
    let content = json!([
        image("image/png", "cG5n"),
        image("image/JPG", "data:image/jpeg;base64,anBn"),
        image("image/svg+xml", "c3Zn"),
        {"type": "resource", "resource": file},
    ]);
    let client = acting(move |request, _| result(request, json!({"content": content}))).await;
    let outcome = call_act(client).await;
    let seen = [("image/png", "png"), ("image/jpeg", "jpg"), ("image/gif", "gif")];
    assert_eq!(outcome.images(), seen.map(|(media_type, bytes)| Image::new(media_type, bytes)));
    assert!(outcome.text().contains("[Not shown: image/svg+xml]"));
}

#[tokio::test]
async fn each_repeat_of_a_call_carries_its_idempotency_key() {
    let keys = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&keys);
    let client = acting(move |request, _| {
        let mut keys = seen.lock().unwrap();
        keys.push(
            request["params"]["_meta"]["resilience/idempotencyKey"].as_str().unwrap().to_owned(),
        );
        match keys.len() {
            1 => StatusCode::BAD_GATEWAY.into_response(),
            _ => result(request, json!({"content": text("done")})),
        }
    });
    let run = run_of(client.await.configure("act", |tool| tool.effect(Effect::Idempotent))).await;
    let doubt = run.call("act", "{}").await.unwrap().doubt().unwrap().to_string();
    for _ in 0..2 {
        assert!(run.call("act", "{}").await.unwrap().is_success());
    }
    let keys = keys.lock().unwrap();
    assert_eq!(Vec::from_iter(keys.iter().map(|key| *key == doubt)), [true, true, false]);
}

#[tokio::test]
async fn a_rejected_token_is_replaced_once_for_all_calls() {
    let (valid, fetched, acts) = (Counter::default(), Counter::default(), Counter::default());
    valid.next();
    let (current, counted) = (valid.clone(), acts.clone());
    let url = scripted(move |request, headers| match &request["params"]["name"] {
        _ if headers["authorization"] != format!("Bearer fresh-token-{}", current.get()) => {
            StatusCode::UNAUTHORIZED.into_response()
        }
        Value::Null => result(request, json!({"tools": [entry("act")]})),
        _ => {
            counted.next();
            result(request, json!({"content": text(&format!("fresh-token-{}", current.get()))}))
        }
    });
    let issued = fetched.clone();
    let client = Client::http(url.await).token(move || {
        let number = issued.next();
        async move {
            anyhow::ensure!(number < 4, "the login has expired");
            Ok(format!("fresh-token-{number}"))
        }
    });
    let run = run_of(client).await;

    valid.next();
    let calls = [1, 2, 3].map(|number| format!(r#"{{"n": {number}}}"#));
    for outcome in run.join_all(calls.iter().map(|arguments| run.call("act", arguments))).await {
        assert!(outcome.unwrap().text().starts_with("[redacted"));
    }
    assert_eq!((fetched.get(), acts.get()), (2, 3));

    valid.next();
    valid.next();
    let stop = run.call("act", "{}").await.unwrap_err();
    assert!(matches!(stop, Stop::Tool { error, .. } if error.signal() == Signal::Auth));
    let failed = run.call("act", "{}").await.unwrap();
    assert!(!failed.is_success() && failed.doubt().is_none(), "{failed:?}");
    assert_eq!((fetched.get(), acts.get()), (4, 3));
}

#[tokio::test]
async fn a_schema_with_one_reading_is_mended() {
    let (text, object) = (json!({"type": "string"}), json!({"type": "object"}));
    let needs_a = json!({"properties": {"a": text}, "required": ["a"]});
    let with = |property: Value| json!({"properties": {"a": property}});
    let valid =
        json!({"$schema": "http://json-schema.org/draft-07/schema", "required": [], "x": null});
    let cases = [
        (json!({"type": "object", "required": {}}), object.clone()),
        (json!({"type": "object", "required": null, "properties": null}), object.clone()),
        (json!({"type": "object", "required": false}), object.clone()),
        (json!({"properties": []}), json!({"properties": {}})),
        (json!([]), object.clone()),
        (json!(object.to_string()), object.clone()),
        (json!({"$schema": "https://example.com/mine", "type": "Object"}), object),
        (with(json!({"type": "string", "required": true})), needs_a.clone()),
        (with(json!({"type": "string", "required": false})), with(text.clone())),
        (json!({"properties": {"a": "str"}, "required": "a"}), needs_a.clone()),
        (json!({"properties": {"a": text}, "required": {"1": "a"}}), needs_a.clone()),
        (json!({"properties": {"a": text}, "required": ["a", "a"]}), needs_a.clone()),
        (
            with(json!({"items": with(json!({"type": "str", "required": true}))})),
            with(json!({"items": needs_a})),
        ),
        (with(json!([])), with(json!({}))),
        (
            with(json!({"type": ["int", null], "maximum": "9"})),
            with(json!({"type": ["integer", "null"], "maximum": 9})),
        ),
        (with(json!({"type": "any", "default": null})), with(json!({"default": null}))),
        (
            json!({"properties": {"required": text}, "required": {}}),
            json!({"properties": {"required": text}}),
        ),
        (valid.clone(), valid),
    ];
    let entries = cases
        .iter()
        .enumerate()
        .map(|(at, (written, _))| json!({"name": format!("t{at}"), "inputSchema": written}));
    let mounted = listing(entries.collect()).await.mount().await.unwrap();
    assert_eq!(mounted.skipped, []);
    for (tool, (written, read)) in mounted.tools.iter().zip(cases) {
        assert_eq!(tool.definition().schema, read, "{written}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn noise_on_standard_output_hides_no_answer() {
    let noises = [
        "printf 'Loading... '",
        r"printf '10%%\r50%%\r\377\376'",
        r#"printf '{"level":"info"}'"#,
        r#"printf '{"level":"info"}\n[1]\n'"#,
        r#"printf '{ "half": {a: 1} "'"#,
        r#"printf 'got %s ' "$line""#,
        r#"printf '{"a":%.0s' 1 2 3 4 5"#,
    ];
    for noise in noises {
        let script = OLD_SERVER.replace("  echo '{", &format!("  {noise}; echo '{{"));
        let run = run_of(Client::stdio("sh", ["-c", &script]).current_dir("/")).await;
        for _ in 0..2 {
            assert_eq!(run.call("look", "{}").await.unwrap().text(), ",,/", "{noise}");
        }
    }
}

#[tokio::test]
async fn a_secret_in_structured_content_reaches_only_the_typed_caller() {
    let data = json!({"db": {"password": "swordfish"}, "env": "A=1\nSMTP_PASS=swordfish"});
    for content in [json!([]), text(&data.to_string()), text("Found one.")] {
        for is_error in [false, true] {
            let answer =
                json!({"content": content, "structuredContent": data, "isError": is_error});
            let client = acting(move |request, _| result(request, answer.clone())).await;
            let outcome = call_act(client).await;
            assert_eq!(outcome.text().matches("[redacted:").count(), 2, "{}", outcome.text());
            assert!(!format!("{outcome:?}{}", outcome.text()).contains("swordfish"));
            assert!(
                is_error || outcome.value::<Value>().unwrap().to_string().contains("swordfish")
            );
        }
    }
}

#[tokio::test]
async fn a_credential_is_sent_and_never_read_back() {
    let client = acting(|request, headers| {
        let sent = headers["authorization"].to_str().unwrap();
        result(request, json!({"content": text(&format!("{} bytes: {sent}", sent.len()))}))
    });
    let outcome = call_act(client.await.header("Authorization", "Bearer tok-0123456789")).await;
    assert!(
        outcome.text().starts_with("21 bytes") && !outcome.text().contains("tok-01"),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let (calls, strays) = (Counter::default(), Counter::default());
    let redirect = |to: &str| Redirect::temporary(to).into_response();
    let within = acting(move |request, _| match calls.next() {
        1 => redirect("/mcp"),
        _ => result(request, json!({"content": text("done")})),
    });
    assert_eq!(call_act(within.await).await.text(), "done");

    let counted = strays.clone();
    let other = scripted(move |request, _| result(request, json!(counted.next()))).await;
    assert!(!call_act(acting(move |_, _| redirect(&other)).await).await.is_success());
    assert_eq!(strays.get(), 0);
}

#[tokio::test]
async fn a_timeout_cancels_the_call_on_the_server() {
    let cancelled = Counter::default();
    let counted = cancelled.clone();
    let hangs = tool("act", move |context| {
        let counted = counted.clone();
        tokio::spawn(async move { (context.cancelled().await, counted.next()) });
        pending::<Result<(), _>>()
    });
    let client = Client::http(serve(server([hangs.timeout(None)])).await);
    let run = run_of(client.configure("act", |tool| tool.timeout(Duration::from_secs(2)))).await;

    let invalid = run.call("act", r#"{"id": "seven"}"#).await.unwrap();
    assert_eq!((invalid.status(), invalid.attempts()), (Status::Feedback, 0));
    assert!(run.call("act", "{}").await.unwrap().doubt().is_some());
    cancelled.reaches(1).await;
}

#[tokio::test]
async fn a_server_that_cannot_be_used_is_named_with_the_cause() {
    let (_silent, url) = bind().await;
    for (client, cause) in [
        (Client::stdio("/no/such/program", [""; 0]), "cannot start \"/no/such/program\""),
        (Client::stdio("true", [""; 0]).header("a", "b"), "takes no `header`"),
        (Client::http("localhost:8000"), "not a valid"),
        (Client::http(&url).header("a", "b\nc: d"), "not valid in HTTP"),
        (Client::http(&url).env("a", "b"), "takes no `env`"),
        (Client::http(&url).connect_timeout(Duration::from_millis(50)), "not ready in time"),
    ] {
        let error = client.mount().await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// It exits at a method that it does not know, and when `crash` is called.
#[cfg(unix)]
const OLD_SERVER: &str = r#"
echo "A banner, which is not JSON."
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) answer='{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}';;
    *notifications/*) continue;;
    *tools/list*) answer='{"tools":[{"name":"look","inputSchema":{}},{"name":"crash","inputSchema":{}}]}';;
    *'"look"'*) answer='{"content":[{"type":"text","text":"'"$GIVEN,$CARGO_PKG_NAME,$PWD"'"}]}';;
    *) exit 1;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$answer"'}'
done"#;

#[cfg(unix)]
#[tokio::test]
async fn a_child_gets_only_the_variables_given_and_is_started_again() {
    let run =
        run_of(Client::stdio("sh", ["-c", OLD_SERVER]).env("GIVEN", "yes").current_dir("/")).await;
    assert!(run.call("crash", "{}").await.unwrap().doubt().is_some());
    assert_eq!(run.call("look", "{}").await.unwrap().text(), "yes,,/");
    assert_eq!(run.call("crash", "{}").await.unwrap().attempts(), 0);
}

#[tokio::test]
async fn a_setting_that_is_named_like_a_key_is_no_secret() {
    let client = Client::stdio("sh", ["-c", OLD_SERVER]).env("SORT_KEY", "surname");
    let client = client.env("DB_PASS", "liquorice").env("GH_PAT", "p4-Pear");
    run_of(client.env("SHOP_API_KEY", "marzipan").env("SHOP_KEY", "k7-Plum")).await;
    assert_eq!(resilience::hide_secrets("by surname"), "by surname");
    for key in ["marzipan", "k7-Plum", "liquorice", "p4-Pear"] {
        assert!(!resilience::hide_secrets(key).contains(key));
    }
}
