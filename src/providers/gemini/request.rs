use resilience_core::arguments::Dialect;
use resilience_core::model::{Image, Request};
use serde_json::{Value, json};

use super::kept::{Kept, Marks};
use super::{FOREIGN_SIGNATURE, Gemini};
use crate::providers::body::{non_empty, without_nulls};
use crate::providers::settings::{Reasoning, Settings, ToolChoice};
use crate::providers::transcript::{ModelTurn, Part, Source, Transcript, Turn, UserTurn};

pub(super) fn body(client: &Gemini, request: Request<'_>, continuation: Option<String>) -> Value {
    let settings = client.settings_for(request);
    // Only Gemini's own ids are sent. Other calls are paired by their order.
    let transcript = Transcript::new(request, &client.origin(), |_| true);
    let mut kept = Kept::default();
    let contents = transcript.turns.iter().map(|turn| match turn {
        Turn::Model(turn) => {
            kept = marks_of(turn);
            model(turn, &kept)
        }
        Turn::User(turn) => user(client, turn, &kept),
    });
    let contents = Value::from_iter(contents);
    let declarations = non_empty(request.tools.iter().map(|tool| tool.export(Dialect::Gemini)));
    without_nulls(json!({
        "systemInstruction": transcript.system.map(|text| json!({ "parts": [{ "text": text }] })),
        "contents": contents,
        "tools": declarations.map(|declarations| json!([{ "functionDeclarations": declarations }])),
        "toolConfig": settings.tool_choice.as_ref().map(tool_config),
        "generationConfig": generation_config(&settings, request),
        "continuationToken": continuation,
    }))
}

fn tool_config(choice: &ToolChoice) -> Value {
    let config = match choice {
        ToolChoice::Auto => json!({ "mode": "AUTO" }),
        ToolChoice::None => json!({ "mode": "NONE" }),
        ToolChoice::Required => json!({ "mode": "ANY" }),
        ToolChoice::Tool(name) => json!({ "mode": "ANY", "allowedFunctionNames": [name] }),
    };
    json!({ "functionCallingConfig": config })
}

fn generation_config(settings: &Settings, request: Request<'_>) -> Value {
    // Models before Gemini 3 refuse a JSON answer together with tools.
    let output = request.output.filter(|_| request.tools.is_empty());
    // The export has `parameters` only if the translation is lossless. A lossy one would rule out
    // valid answers.
    let schema =
        output.and_then(|output| output.export(Dialect::Gemini).get("parameters").cloned());
    let thinking = settings.reasoning.map(|reasoning| match reasoning {
        Reasoning::Off | Reasoning::Budget(_) => json!({ "thinkingBudget": reasoning.budget() }),
        Reasoning::Max => json!({ "thinkingLevel": Reasoning::XHigh.effort() }),
        level => json!({ "thinkingLevel": level.effort() }),
    });
    without_nulls(json!({
        "temperature": settings.temperature,
        "topP": settings.top_p,
        "maxOutputTokens": settings.max_tokens,
        "stopSequences": settings.stop,
        "seed": settings.seed,
        "thinkingConfig": thinking,
        "responseMimeType": output.map(|_| "application/json"),
        "responseSchema": schema,
    }))
}

/// The turn's own signatures and ids. For another model's turn, the first call gets the placeholder
/// signature that Gemini accepts.
fn marks_of(turn: &ModelTurn<'_>) -> Kept {
    turn.native::<Kept>().filter(|kept| kept.calls.len() == turn.calls.len()).unwrap_or_else(|| {
        let mut calls = vec![Marks::default(); turn.calls.len()];
        if let Some(first) = calls.first_mut() {
            first.signature = Some(FOREIGN_SIGNATURE.to_owned());
        }
        Kept { text_signature: None, calls }
    })
}

fn model(turn: &ModelTurn<'_>, kept: &Kept) -> Value {
    let text =
        turn.text.map(|text| json!({ "text": text, "thoughtSignature": kept.text_signature }));
    let calls = turn.calls.iter().zip(&kept.calls).map(|(call, marks)| {
        let call =
            without_nulls(json!({ "id": marks.id, "name": call.name, "args": call.arguments }));
        json!({ "functionCall": call, "thoughtSignature": marks.signature })
    });
    json!({ "role": "model", "parts": Value::from_iter(text.into_iter().chain(calls).map(without_nulls)) })
}

fn user(client: &Gemini, turn: &UserTurn<'_>, before: &Kept) -> Value {
    // A response can hold images from Gemini 3 on, and only as bytes. Others follow the responses.
    let is_nested = |image: &&Image| {
        !client.model.contains("gemini-2") && matches!((*image).into(), Source::Inline { .. })
    };
    let results = turn.results.iter().zip(&before.calls).map(|(result, marks)| {
        // The result is always sent as a string. In an object, Gemini would treat a `$ref` key as a
        // reference.
        let key = if result.is_error { "error" } else { "output" };
        let parts = non_empty(result.images.iter().filter(is_nested).map(image_part));
        let response = json!({ "id": marks.id, "name": result.name, "response": { key: result.text }, "parts": parts });
        json!({ "functionResponse": without_nulls(response) })
    });
    let parts = turn.parts.iter().map(|part| match *part {
        Part::Text(text) => json!({ "text": text }),
        Part::Image(image) => image_part(image),
    });
    let images = turn.results.iter().flat_map(|result| result.images);
    let following = images.filter(|image| !is_nested(image)).map(image_part);
    json!({ "role": "user", "parts": Value::from_iter(results.chain(following).chain(parts)) })
}

fn image_part(image: &Image) -> Value {
    match image.into() {
        Source::Remote(url) => {
            json!({ "fileData": { "mimeType": media_type_of(url), "fileUri": url } })
        }
        Source::Inline { media_type, data } => {
            json!({ "inlineData": { "mimeType": media_type, "data": data } })
        }
    }
}

/// Guesses an image's media type from its URL, among the types that Gemini supports. Gemini
/// requires one even if it fetches the image.
fn media_type_of(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or_default().to_ascii_lowercase();
    let extension = path
        .rsplit('.')
        .next()
        .filter(|extension| ["png", "webp", "heic", "heif"].contains(extension));
    format!("image/{}", extension.unwrap_or("jpeg"))
}
