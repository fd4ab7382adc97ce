//! A tool's images on the wire.

use resilience::model::{Image, Message, Model, Reply, ToolResult};
use serde_json::json;

use crate::fixtures::{Api, anthropic, asking, gemini, openai};
use crate::server::Server;

#[tokio::test]
async fn each_provider_gets_them_where_it_takes_them() {
    let mut reply = Reply::call("look", "{}");
    reply.calls[0].id = "a".into();
    let images = vec![Image::new("image/png", "png")];
    let result =
        ToolResult { id: "a".into(), text: "seen".into(), images, ..ToolResult::default() };
    let messages = [Message::user("Hi"), Message::Assistant(reply), Message::Tool(result)];
    let server = Server::start(Api::ALL.map(Api::whole)).await;

    openai(&server).complete(asking(&messages)).await.unwrap();
    let sent = &server.last().body["messages"];
    assert_eq!((&sent[2]["content"], &sent[3]["role"]), (&json!("seen"), &json!("user")));
    assert_eq!(sent[3]["content"][1]["image_url"]["url"], "data:image/png;base64,cG5n");

    openai(&server).responses().complete(asking(&messages)).await.unwrap();
    let sent = &server.last().body["input"][2]["output"];
    assert_eq!((&sent[0]["text"], &sent[1]["type"]), (&json!("seen"), &json!("input_image")));
    assert_eq!(sent[1]["image_url"], "data:image/png;base64,cG5n");

    anthropic(&server).complete(asking(&messages)).await.unwrap();
    let sent = &server.last().body["messages"][2]["content"][0]["content"];
    assert_eq!((&sent[0]["text"], &sent[1]["source"]["data"]), (&json!("seen"), &json!("cG5n")));

    gemini(&server).complete(asking(&messages)).await.unwrap();
    let sent = &server.last().body["contents"][2]["parts"][0]["functionResponse"];
    assert_eq!(sent["parts"][0]["inlineData"]["data"], "cG5n");
}
