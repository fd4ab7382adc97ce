//! What the proxy does not change.

use serde_json::{Value, json};

use crate::support::{Client, Home, SHOP, text, until};

fn accepted() -> Value {
    json!({"action": "accept", "content": {"name": "Ada"}})
}

#[tokio::test]
async fn results_and_progress_arrive_as_they_were_sent() {
    let home = Home::new();
    let mut client = home.connect().await;
    let content = json!([
        {"type": "text", "text": "2 items", "annotations": {"audience": ["user"], "priority": 0.5}},
        {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "shop://a", "name": "a"},
    ]);
    for is_error in [false, true] {
        let data = json!({"result": ["red", 9007199254740993_u64]});
        let mut result = json!({"content": content, "structuredContent": data, "isError": is_error, "_meta": {"a": 1}});
        let call =
            json!({"name": "echo", "arguments": {"result": result}, "_meta": {"traceparent": "t"}});
        let mut answer = client.request("tools/call", call).await;
        if is_error {
            assert!(text(&answer).contains("2 items"));
            (answer["content"][0], result["content"][0]) = Default::default();
        }
        assert_eq!(answer, result);
    }
    assert_eq!(home.calls("echo")[0]["_meta"]["traceparent"], "t");

    let build = json!({"name": "build", "arguments": {"steps": 50, "seconds": 0}, "_meta": {"progressToken": "mine"}});
    client.request("tools/call", build).await;
    let reports: Vec<_> = client.notices.iter().map(|notice| notice["params"].clone()).collect();
    let sent = (0..50).map(
        |step| json!({"progressToken": "mine", "progress": f64::from(step), "message": "Going."}),
    );
    assert_eq!(reports, sent.collect::<Vec<_>>());
}

#[tokio::test]
async fn a_question_reaches_a_client_of_either_revision_and_the_tool_runs_once() {
    let (home, can) = (Home::new(), json!({"elicitation": {"form": {}}}));
    let mut call = json!({"name": "interview", "arguments": {}});
    let mut client = Client::of(home.proxy(), can.clone()).await;
    client.begin("tools/call", call.clone()).await;
    let question = client.next().await;
    assert_eq!(question["params"]["message"], "Who?");
    client.send(json!({"id": question["id"], "result": accepted()})).await;
    assert!(text(&client.answer().await).contains("Ada"));

    let mut client = Client::without_session(home.proxy(), can);
    let asked = client.request("tools/call", call.clone()).await;
    let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(question["params"]["message"], "Who?");
    (call["requestState"], call["inputResponses"]) =
        (asked["requestState"].clone(), json!({key: accepted()}));
    assert!(text(&client.request("tools/call", call.clone()).await).contains("Ada"));
    assert_eq!(client.request("tools/call", call).await["code"], -32602);
    assert_eq!(home.calls("interview").len(), 2);
}

#[tokio::test]
async fn a_tool_that_comes_later_is_announced_and_gets_its_patterns_options() {
    let home = Home::with("[tools.'delete_*']\napproval = true");
    let mut client = home.connect().await;
    client.call("grow", json!({})).await.unwrap();
    until(async || client.tools().await.contains(&"delete_all".to_owned())).await;
    assert!(client.call("delete_all", json!({})).await.unwrap_err().contains("approval"));
    assert_eq!(client.notices[0]["method"], "notifications/tools/list_changed");
}

#[tokio::test]
async fn several_servers_are_told_apart_and_one_that_is_down_stops_no_other() {
    let home = Home::new();
    let shop = |folder| json!({"command": "python3", "args": [SHOP, folder]});
    let servers = json!({"east": shop("east"), "far west": shop("west"), "gone": {"command": "no-such-program"}});
    home.write("mcp.json", json!({"mcpServers": servers}).to_string());
    ["east/calls", "west/calls"].iter().for_each(|books| home.write(books, ""));
    home.write("proxy.toml", "import = 'mcp.json'\n[servers.east.tools.note]\napproval = true");
    let mut client = home.connect().await;
    client.call("east_note", json!({"text": "A"})).await.unwrap_err();
    client.call("far_west_note", json!({"text": "A"})).await.unwrap();
    for (name, folder) in [("east", "east"), ("far_west", "west")] {
        let read =
            client.request("resources/read", json!({"uri": format!("shop://{folder}")})).await;
        assert_eq!(read["contents"][0]["text"], format!("{folder} "));
        let prompt = client.request("prompts/get", json!({"name": format!("{name}_greet")})).await;
        assert_eq!(prompt["messages"][0]["content"]["text"], folder);
    }
    let prompts = client.request("prompts/list", json!({})).await;
    assert_eq!(prompts["prompts"], json!([{"name": "east_greet"}, {"name": "far_west_greet"}]));
}
