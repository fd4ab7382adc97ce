//! What a lost write holds back, and what counts as lost.

use std::io;

use anyhow::Result;
use resilience::{Run, Signal, ToolError, Toolbox, toolbox, tools};

use crate::shop::{EMAIL, shop};
use crate::support::{call, start};
use crate::world::{Fault, World, refusal};

const LIST: &str = r#"{"command": "ls"}"#;
const BUILD: &str = r#"{"command": "make"}"#;

struct Machine(World, Toolbox);

#[tools]
impl Machine {
    /// Run a command.
    #[tool(effect = write, timeout = "5s")]
    async fn hold_tool(&self, command: String) -> Result<String> {
        Ok(self.0.request(command).await?)
    }

    /// Run a command.
    #[tool(effect = write, timeout = "5s", hold = call)]
    async fn hold_call(&self, command: String) -> Result<String> {
        Ok(self.0.request(command).await?)
    }

    /// Run a command.
    #[tool(effect = write, timeout = "5s", hold = none)]
    async fn hold_none(&self, command: String) -> Result<String> {
        Ok(self.0.request(command).await?)
    }

    /// Tell the customer, then run a command.
    #[tool(effect = write)]
    async fn announce_and_run(&self, command: String) -> Result<String> {
        assert!(self.1.call("send_email", EMAIL).await.is_success());
        Ok(self.0.request(command).await?)
    }

    /// Run a command on a host that hangs up.
    #[tool(effect = write, classify = busy)]
    async fn run_remotely(&self, command: String) -> io::Result<String> {
        self.0.land(&command);
        Err(io::ErrorKind::ConnectionReset.into())
    }
}

fn busy(_: &io::Error) -> Option<ToolError> {
    Some(ToolError::new(Signal::Transient, "the host is busy"))
}

async fn machine(world: &World) -> Run {
    start(toolbox![Machine(world.clone(), shop(world))]).await
}

#[tokio::test(start_paused = true)]
async fn hold_says_which_calls_may_follow_a_lost_one() {
    let cases = [
        ("hold_tool", vec!["make"]),
        ("hold_call", vec!["make", "ls"]),
        ("hold_none", vec!["make", "ls", "make"]),
    ];
    for (tool, expected) in cases {
        let world = World::default();
        world.fail("make", [Fault::LostReply]);
        let run = machine(&world).await;
        let lost = call(&run, tool, BUILD).await;
        assert!(lost.text().contains("may have"), "{tool}: {}", lost.text());

        for arguments in [LIST, BUILD] {
            drop(call(&run, tool, arguments).await);
        }
        assert_eq!(world.effects(), expected, "{tool}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_after_a_nested_write_is_in_doubt() {
    let world = World::default();
    world.fail("make", [Fault::Fail(refusal())]);
    let run = machine(&world).await;
    let doubt = call(&run, "announce_and_run", BUILD).await.doubt().unwrap();

    assert_eq!(call(&run, "announce_and_run", BUILD).await.doubt(), Some(doubt));
    assert_eq!(world.effects(), ["email It has shipped."]);
}

#[tokio::test(start_paused = true)]
async fn a_reset_stays_lost_when_classify_gives_it_other_words() {
    let world = World::default();
    let run = machine(&world).await;
    let doubt = call(&run, "run_remotely", BUILD).await.doubt().unwrap();

    assert_eq!(call(&run, "run_remotely", LIST).await.doubt(), Some(doubt));
    assert_eq!(world.effects(), ["make"]);
}
