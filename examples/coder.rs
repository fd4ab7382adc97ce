//! A coding agent in a temporary folder, with anyhow and plain functions: `cargo run --example coder`
//!
//! Its scripted model meets a command that hangs, a log of 10 MB and a `.env` full of secrets.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use resilience::model::{Message, Reply, Request, ScriptedModel};
use resilience::serde_json::json;
use resilience::{Agent, toolbox, tools};
use tokio::process::Command;

struct Project {
    root: PathBuf,
}

#[tools]
impl Project {
    /// Read a file.
    #[tool(effect = read)]
    fn read(&self, path: &str) -> Result<String> {
        fs::read_to_string(self.locate(path)?).with_context(|| format!("reading {path}"))
    }

    /// Write a whole file.
    #[tool(effect = idempotent)]
    fn write(&self, path: &str, text: &str) -> Result<&'static str> {
        fs::write(self.locate(path)?, text).with_context(|| format!("writing {path}"))?;
        Ok("written")
    }

    /// Replace a text that occurs once in a file.
    #[tool(effect = write)]
    fn edit(&self, path: &str, old: &str, new: &str) -> Result<&'static str> {
        let text = self.read(path)?;
        let count = text.matches(old).count();
        ensure!(count == 1, "the old text occurs {count} times in {path}");
        self.write(path, &text.replace(old, new))
    }

    /// List the lines that hold a text, in all files.
    #[tool(effect = read)]
    fn grep(&self, text: &str) -> Result<String> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.root)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let Ok(file) = self.read(&name) else { continue };
            let lines = (1..).zip(file.lines()).filter(|(_, line)| line.contains(text));
            found.extend(lines.map(|(number, line)| format!("{name}:{number}: {line}")));
        }
        Ok(found.join("\n"))
    }

    /// Run a shell command.
    // It is async so that its timeout kills the shell. `hold = none` lets the model go on after one.
    #[tool(effect = write, hold = none, timeout = "2s")]
    async fn shell(&self, command: &str) -> Result<String> {
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(&self.root).kill_on_drop(true);
        let output = shell.output().await.context("starting sh")?;
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if !output.status.success() {
            bail!("{}\n{printed}", output.status);
        }
        Ok(printed)
    }

    fn locate(&self, path: &str) -> Result<PathBuf> {
        let is_inside =
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "{path} is outside the project");
        Ok(self.root.join(path))
    }
}

const PASSWORD: &str = "x7Kq2mVt9RwB4nZp";

const TEST: &str = r#". ./math.sh
yes 'test parser::reads_a_line ... ok' | head -n 150000
[ "$(add 2 3)" = 5 ] || { failed=1; echo "assertion failed: add 2 3 gave $(add 2 3)"; }
yes 'test parser::reads_a_file ... ok' | head -n 150000
[ -z "$failed" ] || { echo 'test result: FAILED'; exit 1; }
echo 'test result: ok'
"#;

fn results(messages: &[Message]) -> impl Iterator<Item = &str> {
    messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.text.as_str()),
        _ => None,
    })
}

fn script(request: Request<'_>) -> Reply {
    let results: Vec<_> = results(request.messages).collect();
    let edit = |path, old, new| Reply::call("edit", json!({"path": path, "old": old, "new": new}));
    match results.len() {
        0 => Reply::call("shell", json!({"command": "exec sleep 600"})),
        1 => Reply::call("shell", json!({"command": "sh test.sh"})),
        2 => Reply::call("read_more", json!({"result": 1, "search": "assertion"})),
        3 => Reply::call("read", json!({"path": "add.sh"})),
        4 => Reply::call("grep", json!({"text": "add()"})),
        5 => edit("math.sh", "$1 - $2", "$1 + $2"),
        6 => Reply::call("shell", json!({"command": "sh test.sh | tail -n 1"})),
        7 => Reply::call("read", json!({"path": ".env"})),
        // This would put a placeholder in place of the password, so it is refused.
        8 => Reply::call(
            "write",
            json!({"path": ".env", "text": results[7].replace("=debug", "=info")}),
        ),
        9 => edit(".env", "LOG=debug", "LOG=info"),
        _ => Reply::text("The test passes, and the log level is info."),
    }
}

/// The start and the end of a long text, on one line.
fn glimpse(text: &str) -> String {
    let (start, end) =
        (text.floor_char_boundary(90), text.ceil_char_boundary(text.len().saturating_sub(90)));
    let shown = if start < end {
        format!("{} … {}", &text[..start], &text[end..])
    } else {
        text.to_owned()
    };
    shown.trim_end().replace('\n', " ⏎ ")
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let env = format!("DATABASE_URL=postgres://app:{PASSWORD}@db/app\nLOG=debug\n");
    for (name, text) in
        [("math.sh", "add() { echo $(($1 - $2)); }\n"), ("test.sh", TEST), (".env", &env)]
    {
        fs::write(folder.path().join(name), text)?;
    }

    let agent = Agent::builder(ScriptedModel::from_fn(|request| Ok(script(request))))
        .tools(toolbox![Project { root: folder.path().to_owned() }])
        .build()?;
    let answer = agent.run("Fix the failing test, and set the log level to info.").await?;

    let messages = &answer.conversation.messages;
    for message in messages {
        match message {
            Message::Assistant(reply) => {
                reply.calls.iter().for_each(|call| println!("> {} {}", call.name, call.arguments));
            }
            Message::Tool(result) => println!("  {}", glimpse(&result.text)),
            Message::User { .. } => {}
        }
    }
    ensure!(results(messages).any(|text| text == "test result: ok\n"), "the test still fails");
    let edited = fs::read_to_string(folder.path().join(".env"))?;
    ensure!(edited == env.replace("=debug", "=info"), "the .env was damaged");
    let has_seen = results(messages).any(|text| text.contains(PASSWORD));
    println!("{}", answer.output);
    println!(
        "The .env kept its password, which the model {}.",
        if has_seen { "saw" } else { "never saw" }
    );
    Ok(())
}
