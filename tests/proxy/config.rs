//! Both kinds of file, as `--check` reads them.

use serde_json::json;

use crate::support::{Client, Home, SHOP};

async fn check(home: &Home) -> Result<String, String> {
    home.run(&["proxy", "--check", "proxy.toml"]).await
}

#[tokio::test]
async fn each_tool_is_listed_with_its_effect_and_the_options_in_force() {
    let home = Home::with(
        "[tools.get_price]\nretry = 5\nbreaker = false\n[tools.'get_*']\nretry = 1\nhedge = '1s'\n\
         [defaults]\ntimeout = '9s'\nstale = '1h'",
    );
    let tools = home.json(&["proxy", "--check", "proxy.toml"]).await;
    let line = |name: &str| {
        let tool = tools.as_array().unwrap().iter().find(|tool| tool["tool"] == name).unwrap();
        format!("{} {}", tool["effect"], tool["policy"]).replace(['"', '[', ']'], "")
    };
    assert_eq!(line("get_price"), "read hedge = 1s,retry = 5,timeout = 9s,stale = 1h");
    assert_eq!(line("get_old_price"), "read retry = 1,hedge = 1s,breaker,timeout = 9s,stale = 1h");
    assert_eq!(line("echo"), "read retry = 2,breaker,timeout = 9s,stale = 1h");
    assert_eq!(line("charge"), "write hold = same order,breaker,timeout = 9s");
    assert_eq!(line("note"), "write hold = call,breaker,timeout = 9s");
    let trusting =
        home.run(&["proxy", "--check", "--trust-annotations", "proxy.toml"]).await.unwrap();
    assert!(trusting.lines().any(|line| line.starts_with("note ") && line.contains("idempotent")));
    assert!(home.calls("get_price").is_empty() && !home.path(".local").exists());
}

#[tokio::test]
async fn the_options_that_adapt_or_split_are_taken_too() {
    let home = Home::with(
        "[tools.get_price]\ntimeout = { min = '5s' }\nhedge = 'auto'\nconcurrency = { max = 4 }\n\
         fallback = 'get_old_price'\nroute = 'latency'\n\
         [tools.get_old_price]\ntimeout = 'auto'\nconcurrency = 'auto'\n\
         [tools.echo]\nbreaker = { failures = 1, percent = 50, by = 'result' }\nretry = 0\n\
         classify = { transient = 'busy' }",
    );
    let mut client = home.connect().await;
    client.call("get_price", json!({"item": "tea", "count": 1})).await.unwrap();
    let answer = |is_error| json!({"result": {"content": [{"type": "text", "text": "Busy."}], "isError": is_error}});
    for _ in 0..2 {
        client.call("echo", answer(true)).await.unwrap_err();
    }
    client.call("echo", answer(false)).await.unwrap();
    assert_eq!(home.calls("echo").len(), 2);
}

/// Each piece of a file has one mistake, on its last line.
async fn names_each_line(cases: &[(&str, &str)]) {
    let home = Home::with(&cases.iter().map(|(toml, _)| format!("{toml}\n")).collect::<String>());
    let (errors, mut line) = (check(&home).await.unwrap_err(), 3);
    assert_eq!(errors.lines().count(), cases.len(), "{errors}");
    for ((toml, cure), error) in cases.iter().zip(errors.lines()) {
        line += toml.lines().count();
        assert!(error.starts_with(&format!("error: proxy.toml:{line}: ")), "{toml}: {error}");
        assert!(error.contains(cure), "{toml}: {error}");
    }
}

#[tokio::test]
async fn a_mistake_in_the_file_names_its_line_and_its_cure() {
    names_each_line(&[
        ("comand = 'a'", "did you mean `command`?"),
        ("env = { A = '${NOT_SET_ANYWHERE}' }", "set `NOT_SET_ANYWHERE`"),
        ("[tools.charge]\nretries = 3", "did you mean `retry`?"),
        ("timeout = 5", r#"a duration such as "5s""#),
        ("effect = 'Write'", "did you mean `write`?"),
        ("rate_limit = 10", r#""10/s""#),
        ("backoff = { max = '1s' }", "`start`, `cap`, `jitter`"),
        ("before = 'f'", "a Rust function"),
        ("[defaults]\neffect = 'read'", "[tools.NAME]"),
        ("[tool.note]", "did you mean `tools`?"),
        ("[servers.empty]", "needs a `command`"),
    ])
    .await;
    for (toml, cure) in
        [("key = order", "quote"), ("key\u{a0}= 'a'", "U+00A0"), (r#"cwd = "C:\Users""#, "twice")]
    {
        names_each_line(&[(toml, cure)]).await;
    }
}

#[tokio::test]
async fn the_rules_of_the_macro_and_the_servers_tools_are_checked() {
    names_each_line(&[
        ("[tools.charge]\nretry = 3", "add a `verify`"),
        ("[tools.note]\nhedge = '1s'", "state `effect = read`"),
        ("[tools.refund]\nkey = 'reciept'", "did you mean `receipt`?"),
        ("[tools.chrage]", "did you mean `charge`?"),
        ("[tools.build]\nverify = 'list_charges'", "needs `order`"),
        ("[tools.grow]\nverify = 'refund'", "writes"),
        ("[tools.interview]\ncompensate = { tool = 'refund', arguments = { receipt = '{reslt.id}' } }", "did you mean `result`?"),
        ("[tools.get_price]\nfallback = 'get_price'", "itself"),
        ("[tools.get_variable]\nbreaker = { by_host = 'url' }", "not a parameter"),
        ("[tools.get_old_price]\nroute = 'latency'", "`fallback`"),
        ("[tools.echo]\ntimeout = '5s'\ndeadline = '1s'", "raise `deadline`"),
    ])
    .await;
}

#[tokio::test]
async fn a_clients_json_is_read_as_editors_save_it() {
    let home = Home::new();
    home.write(".env", "REGION=north\nSIZE=small\n");
    let shop = format!(
        r#""shop": {{ // Ours.
            "type": "stdio", "command": "python3", "args": [{SHOP:?}, "${{workspaceFolder}}"],
            "envFile": "${{workspaceFolder}}/.env", "env": {{"SIZE": 1.10}}, "autoApprove": [],
        }},
        "off": {{"command": "${{NOT_SET_ANYWHERE}}", "disabled": true}},
        "itself": {{"command": "/bin/resilience", "args": ["proxy", "mcp.json"]}},"#
    );
    let utf16 = |text: String| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let files: [(_, Vec<u8>); 3] = [
        ("claude_desktop_config.json", utf16(format!(r#"{{"mcpServers": {{{shop}}}}}"#))),
        (".vscode/mcp.json", format!("\u{feff}{{\"servers\": {{{shop}}}, \"inputs\": []}}").into()),
        (".vscode/settings.json", format!(r#"{{"mcp": {{"servers": {{{shop}}}}}}}"#).into()),
    ];
    for (file, content) in files {
        home.write(file, content);
        let mut client = Client::of(home.command(&["proxy", file]), json!({})).await;
        for (name, value) in [("REGION", "north"), ("SIZE", "1.10")] {
            assert_eq!(client.call("get_variable", json!({"name": name})).await.unwrap(), value);
        }
    }
    assert_eq!(home.calls("get_variable").len(), 6);
}
