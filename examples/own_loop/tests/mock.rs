//! Runs the example against a scripted server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

/// Answers one request with `message`, and returns the request.
fn answer(listener: &TcpListener, message: Value) -> Value {
    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> =
        (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let request = serde_json::from_reader((&mut stream).take(length.parse().unwrap())).unwrap();
    let choices = json!([{"index": 0, "message": message}]);
    let body = json!({"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": choices});
    write!(stream.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}").unwrap();
    request
}

fn call(arguments: &str) -> Value {
    let function = json!({"name": "get_weather", "arguments": arguments});
    json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]})
}

#[test]
fn the_model_gets_the_schema_then_feedback_then_a_retried_result() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let last = json!({"role": "assistant", "content": "Sunny."});
    let script = [call("{}"), call(r#"{"city": "Paris"}"#), last];
    let server = std::thread::spawn(move || script.map(|message| answer(&listener, message)));

    let mut example = Command::new(env!("CARGO_BIN_EXE_own-loop"));
    example.env("MODEL", "any");
    let output =
        example.env("OPENAI_BASE_URL", url).env("OPENAI_API_KEY", "none").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("\nSunny.\n"), "{output:?}");

    let [first, _, last] = server.join().unwrap();
    assert_eq!(first["tools"][0]["function"]["parameters"]["required"], json!(["city"]));
    assert!(last["messages"][2]["content"].as_str().unwrap().contains("city"));
    assert_eq!(last["messages"][4]["content"], "It is 21 degrees and sunny in Paris.");
}
