//! An agent whose model does what each message says.

use std::time::Duration;

use resilience::model::{Message, Model, Reply, Request};
use resilience::{Agent, Context, Effect, Journal, Signal, ToolError, Toolbox, Undo};
use tokio::time::sleep;

use crate::{Order, Shop, order};

/// Takes a second for each reply. `charge 3` and `refund 3` make that call, `refunds 3` one after
/// another for the orders below 3, and `down` fails while `is_down` is set.
pub(crate) struct Obedient {
    pub(crate) is_down: bool,
}

impl Model for Obedient {
    fn name(&self) -> &str {
        "obedient"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        sleep(Duration::from_secs(1)).await;
        let is_user = |message: &Message| matches!(message, Message::User { .. });
        let turn = &request.messages[request.messages.iter().rposition(is_user).unwrap()..];
        let (Message::User { text, .. }, calls) = (&turn[0], turn.len() as u32 / 2) else {
            panic!()
        };
        let mut words = text.split(' ');
        Ok(match (words.next().unwrap(), words.next().and_then(|word| word.parse().ok())) {
            ("down", _) if self.is_down => return Err(ToolError::new(Signal::Transient, "down")),
            ("refunds", Some(count)) if calls < count => Reply::call("refund", order(calls)),
            (tool @ ("charge" | "refund"), Some(number)) if calls == 0 => {
                Reply::call(tool, order(number))
            }
            _ => Reply::text(format!("re {text}")),
        })
    }
}

impl Shop {
    pub(crate) fn desk(&self, journal: &Journal) -> Agent {
        self.desk_on(Obedient { is_down: false }, journal)
    }

    pub(crate) fn desk_on(&self, model: Obedient, journal: &Journal) -> Agent {
        let undo = |_: Order, _: Context, _: Undo<String>| async { Ok(()) };
        let tools = [
            self.tool("charge", Effect::Write).key(["order"]).compensate(undo),
            self.tool("refund", Effect::Write).approval(),
        ];
        let tools = Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap();
        Agent::builder(model).name("desk").tools(tools).journal(journal.clone()).build().unwrap()
    }
}
