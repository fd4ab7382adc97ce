//! Finding tools: by words, by meaning, after an unknown name, and in an agent.

mod agent;
mod meaning;
mod words;

use resilience::{Tool, ToolError, Toolbox};
use serde_json::{Value, json};

/// A tool that answers with its name and its arguments.
fn tool(name: &str, description: &str) -> Tool {
    with_schema(name, description, json!({"type": "object"}))
}

fn with_schema(name: &str, description: &str, schema: Value) -> Tool {
    let own = name.to_owned();
    let echo =
        move |arguments| std::future::ready(Ok::<_, ToolError>(format!("{own} {arguments}")));
    Tool::from_schema(name, description, schema, echo).unwrap()
}

/// Some everyday tools, and then `more` that nobody looks for.
fn office(more: usize) -> Toolbox {
    let everyday = [
        ("get_weather", "The weather in a city."),
        ("list_images", "List the images in an album."),
        ("edit_image", "Crop, resize or rotate an image."),
        ("send_email", "Send a message to an address."),
        ("delete_file", "Delete a file."),
        ("list_directory", "List the files in a directory."),
        ("searchIssues", "Search the issues of a GitHub repository."),
    ];
    let others = (0..more).map(|number| tool(&format!("get_ledger_{number}"), "Read a ledger."));
    Toolbox::new(everyday.map(|(name, about)| tool(name, about)).into_iter().chain(others)).unwrap()
}

fn names(found: Vec<&Tool>) -> Vec<&str> {
    found.into_iter().map(Tool::name).collect()
}
