//! Images in a tool's result.

use resilience::model::{Capabilities, Image, Message, Reply, ScriptedModel, ToolResult};
use resilience::{Agent, Signal, ToolError, tool, toolbox};

fn picture() -> Image {
    Image::new("image/png", vec![7; 200_000])
}

/// Takes a screenshot.
#[tool(effect = read)]
async fn screenshot() -> (String, Vec<Image>) {
    ("the page".to_owned(), vec![picture(), Image::new("image/svg+xml", "<svg/>")])
}

fn last_result(model: &ScriptedModel) -> ToolResult {
    let Some(Message::Tool(result)) = model.requests().pop().unwrap().pop() else { panic!() };
    result
}

fn script(failure: Option<Signal>) -> ScriptedModel {
    let failure = failure.map(|signal| Err(ToolError::new(signal, "no")));
    let turns = [Ok(Reply::call("screenshot", "{}"))].into_iter().chain(failure);
    ScriptedModel::with_failures(turns.chain([Ok(Reply::text("done"))]))
}

fn agent(model: &ScriptedModel) -> Agent {
    Agent::builder(model.clone()).tools(toolbox![screenshot]).build().unwrap()
}

#[tokio::test]
async fn images_travel_beside_the_text_and_return_to_a_typed_caller() {
    let outcome = toolbox![screenshot].call("screenshot", "{}").await;
    let stored: resilience::Outcome = serde_json::from_value(serde_json::json!(outcome)).unwrap();
    assert_eq!(stored.text(), r#"["the page",["[image 1]","[image 2]"]]"#);
    assert!(stored.images()[0] == picture());
    assert!(stored.value::<(String, Vec<Image>)>().unwrap() == screenshot().await);
}

#[tokio::test]
async fn the_model_sees_those_that_can_be_sent_also_after_a_resume() {
    let model = script(Some(Signal::Auth));
    let agent = agent(&model);
    agent.run("look").id("a").await.unwrap_err();
    agent.run("look").id("a").await.unwrap();
    let result = last_result(&model);
    assert!(result.images == [picture()]);
    assert!(result.text.contains("Image 2 is not shown"));
}

#[tokio::test]
async fn a_model_that_cannot_read_images_gets_a_note() {
    let model =
        script(None).with_capabilities(Capabilities { images: false, ..Capabilities::default() });
    agent(&model).run("look").await.unwrap();
    let result = last_result(&model);
    assert!(result.images.is_empty() && result.text.contains("cannot read images"));
}

#[tokio::test]
async fn images_give_way_when_the_context_overflows() {
    let model = script(Some(Signal::ContextOverflow));
    agent(&model).run("look").await.unwrap();
    let result = last_result(&model);
    assert!(result.images.is_empty() && result.text.contains("left out"));
}

#[tokio::test]
async fn a_registered_secret_leaves_in_no_url() {
    /// Links to a map.
    #[tool(effect = read)]
    async fn get_map() -> Image {
        Image::Url("https://maps.example/m4p-k3y-0123456789/a.png".to_owned())
    }
    resilience::register_secret("m4p-k3y-0123456789");
    let outcome = toolbox![get_map].call("get_map", "{}").await;
    assert!(!format!("{:?}", outcome.images()).contains("m4p-k3y"));
}
