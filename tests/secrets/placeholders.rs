//! A file is never rewritten without its secret.

use std::future::ready;

use resilience::model::{Reply, ScriptedModel};
use resilience::{
    Agent, Effect, Runner, Secrets, Signal, Tool, ToolError, Toolbox, register_secret, tool,
};
use serde_json::{Value, json};

use crate::support::{File, Text, assemble, first_placeholder, text, toolbox};

const ENV: &str = "PORT=80\nDB_PASSWORD=sw\\ord\"fish7\n";

async fn read(tools: &Toolbox) -> String {
    tools.call("read", "{}").await.into_text()
}

#[tokio::test]
async fn a_placeholder_that_comes_back_is_refused_with_advice() {
    let file = File::new(ENV);
    let tools = file.tools(Secrets::Hide);
    let shown = read(&tools).await;
    let pattern = shown.replace('[', "\\[").replace(']', "\\]");
    for arguments in [text(&shown), text(&pattern), text(&shown).replace("red", "\\u0072ed")] {
        let refused = tools.call("write", &arguments).await;
        assert!(refused.text().contains("edit around"), "{}", refused.text());
    }
    assert_eq!(file.get(), ENV);

    let honest = "The name was redacted: see [redacted], [REDACTED] and [redacted: name].";
    assert!(tools.call("write", &text(honest)).await.is_success());
    assert_eq!(read(&tools).await, honest);
}

#[tokio::test]
async fn one_from_an_error_is_refused_too() {
    let sources = [
        ENV,
        "const API_KEY: &str = \"q7Vx2LpR9sKd4TzB\";",
        "<password>q7Vx2LpR9sKd4TzB</password>",
        "mysql -u root -pq7Vx2LpR9sKd4TzB shop",
    ];
    for source in sources {
        let fail = move |_: Text, _| ready(Err::<(), _>(ToolError::new(Signal::Rejected, source)));
        let file = File::new(source);
        let writer = file.writer().secrets(Secrets::Restore);
        let tools = toolbox([Tool::builder("read", "Fails.", fail), writer]);
        assert!(!tools.call("write", &text(&read(&tools).await)).await.is_success(), "{source}");
        assert_eq!(file.get(), source);
    }
}

#[tokio::test]
async fn a_cut_file_is_not_written_back_without_its_middle() {
    let long = "let x = 1;\n".repeat(20_000);
    for secrets in [Secrets::Hide, Secrets::Restore] {
        let file = File::new(&long);
        let tools = file.tools(secrets);
        let refused = tools.call("write", &text(&read(&tools).await)).await;
        assert!(refused.text().contains("text which you have not seen"), "{}", refused.text());
        assert_eq!(file.get(), long);

        let source = r#"let note = "a\n[Cut: 1 of 9 bytes are left out, from offset 6.]\nb";"#;
        assert!(tools.call("write", &text(source)).await.is_success());
    }
}

#[tokio::test]
async fn restoring_gives_back_every_byte() {
    register_secret("restored-\"é\"-4471");
    let mut rng = fastrand::Rng::with_seed(5);
    let pem =
        "  -----BEGIN ‹u0›PRIVATE KEY-----\r\n  ‹b64›\r\n  ‹b22›==\r\n  -----END PRIVATE KEY-----";
    for template in [
        ENV,
        pem,
        "A=restored-\"é\"-4471\nDB_PASSWORD=7restored-\"é\"-4471",
        r#"{"password": 123456, "secret": "\"‹a20›\u00e9", "url": "redis://:‹a9›@db"}"#,
    ] {
        let content = assemble(template, &mut rng).0;
        let file = File::new(&content);
        let source = file.clone();
        let wrap = move |_: Text, _| ready(Ok(json!({ "content": source.get() })));
        let wrapper = Tool::builder("get_json", "Reads.", wrap);
        let tools = toolbox([file.reader(), wrapper, file.writer().secrets(Secrets::Restore)]);
        let wrapped: Value =
            serde_json::from_str(tools.call("get_json", "{}").await.text()).unwrap();
        for shown in [&read(&tools).await, wrapped["content"].as_str().unwrap()] {
            first_placeholder(shown);
            assert!(tools.call("write", &text(&format!("{shown}\nNEW=1"))).await.is_success());
            assert_eq!(file.get(), format!("{content}\nNEW=1"));
        }
    }
}

#[tokio::test]
async fn no_other_conversation_gets_it_restored() {
    let file = File::new(ENV);
    let runner = Runner::new(file.tools(Secrets::Restore));
    let (own, other) =
        (runner.start().scope("a").await.unwrap(), runner.start().scope("a").await.unwrap());
    let shown = own.call("read", "{}").await.unwrap().into_text();
    // Having read the placeholder somewhere does not make it one's own.
    file.set(shown.clone());
    _ = other.call("read", "{}").await.unwrap();
    let refused = other.call("write", &text(&shown)).await.unwrap();
    assert!(refused.text().contains("Read its source again"), "{}", refused.text());
    assert!(!runner.tools().call("write", &text(&shown)).await.is_success());
    assert!(own.call("write", &text(&shown)).await.unwrap().is_success());

    let shown = read(runner.tools()).await;
    assert!(!file.tools(Secrets::Restore).call("write", &text(&shown)).await.is_success());
}

#[tokio::test]
async fn the_next_turn_of_a_conversation_does() {
    let file = File::new(ENV);
    let tools = file.tools(Secrets::Restore);
    let agent = |call| {
        let model = ScriptedModel::new([call, Reply::text("Done.")]);
        Agent::builder(model).tools(tools.clone()).build().unwrap()
    };
    let conversation = agent(Reply::call("read", "{}")).run("Read.").await.unwrap().conversation;
    let saved = serde_json::to_string(&conversation).unwrap();
    let write = Reply::call("write", text(first_placeholder(&saved)));
    agent(write).run("Write.").continuing(conversation).await.unwrap();
    assert_eq!(file.get(), "sw\\ord\"fish7");
}

#[tokio::test]
async fn a_huge_value_is_not_kept() {
    let file = File::new(ENV);
    let tools = file.tools(Secrets::Restore);
    let shown = read(&tools).await;
    file.set(format!("DB_PASSWORD=a1{}", "b".repeat(300_000)));
    let large = read(&tools).await;
    assert!(!tools.call("write", &text(&large)).await.is_success());
    assert!(tools.call("write", &text(&shown)).await.is_success());
}

#[tokio::test]
async fn a_right_guess_gets_another_placeholder() {
    let file = File::new(ENV);
    let echo = Tool::builder("echo", "Echoes.", |Text { text }, _| ready(Ok(text)));
    let tools = toolbox([file.reader(), echo]);
    let shown = read(&tools).await;
    assert_eq!(shown, read(&tools).await);
    assert_ne!(shown, tools.call("echo", &text(ENV)).await.text());
    file.set(ENV.repeat(2));
    assert_eq!(read(&tools).await.matches(first_placeholder(&shown)).count(), 1);
}

#[tokio::test]
async fn a_fallback_has_to_opt_in_too() {
    let file = File::new(ENV);
    let spare = file.writer().name("spare").effect(Effect::Idempotent).build().unwrap();
    let tools = toolbox([
        file.reader(),
        file.writer().effect(Effect::Idempotent).secrets(Secrets::Restore).fallback(spare),
    ]);
    assert!(!tools.call("write", &text(&read(&tools).await)).await.is_success());
}

#[tokio::test]
async fn the_macro_takes_both_options() {
    /// Makes a password.
    #[tool(effect = read, secrets = show)]
    async fn generate() -> Result<String, String> {
        Ok("password=hunter22 shown-4471-not".to_owned())
    }
    /// Counts bytes.
    #[tool(effect = read, secrets = restore)]
    async fn count(text: String) -> Result<usize, String> {
        Ok(text.len())
    }
    register_secret("shown-4471-not");
    let tools = resilience::toolbox![generate, count];
    let shown = tools.call("generate", "{}").await.into_text();
    assert!(shown.starts_with("password=hunter22 [redacted:"), "{shown}");
    assert_eq!(tools.call("count", &text(first_placeholder(&shown))).await.text(), "14");
}

#[tokio::test]
async fn hiding_comes_before_the_cut() {
    let file = File::new("postgres://app:QQQQQQQQQQQQ@db/shop");
    for limit in 10..40 {
        let tools = toolbox([file.reader().max_output(limit)]);
        let outcome = tools.call("read", "{}").await;
        assert!(!format!("{outcome:?}").contains('Q'));
        assert_eq!(outcome.value::<String>().unwrap(), file.get());
    }
}
