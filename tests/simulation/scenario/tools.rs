//! Builds the tools of a plan, with hooks and a policy that misbehave now and then.

use std::sync::Arc;

use resilience::{
    Attempt, Backoff, Before, Context, Defaults, Effect, Hold, Output, Policy, Timestamp, Tool,
    ToolBuilder, ToolError, Toolbox,
};
use tokio::time::{sleep, timeout};

use super::books::{Ending, receipt, receipt_in};
use super::plan::{Item, TIMEOUT};
use super::service::{Route, http};
use super::world::{Sabotage, World};

pub(crate) fn toolbox(world: &Arc<World>) -> Toolbox {
    let tools =
        (0..world.plan.tools.len()).map(|called| tool(world, Route { called, tool: called }));
    // Without jitter, a seed decides everything.
    let backoff = Some(Backoff { jitter: false, ..Backoff::default() });
    let defaults = Defaults { backoff, ..Defaults::default() };
    Toolbox::new(tools).unwrap().with_defaults(defaults).unwrap()
}

/// A closure whose future has a clone of the world.
macro_rules! with {
    ($world:ident, |$($argument:tt $(: $type:ty)?),*| $body:expr) => {{
        let $world = Arc::clone($world);
        move |$($argument $(: $type)?),*| {
            let $world = Arc::clone(&$world);
            async move { $body }
        }
    }};
}

fn tool(world: &Arc<World>, route: Route) -> Tool {
    let spec = &world.plan.tools[route.tool];
    let function = with!(world, |item, context| world.perform(route, item, context).await);
    let mut builder = Tool::builder(&spec.name, "Writes.", function).timeout(TIMEOUT);
    if let Some(effect) = spec.effect {
        builder = builder.effect(effect);
    }
    let hold = match world.sabotage.filter(|_| spec.effect == Some(Effect::Write)) {
        Some(Sabotage::HoldsAreWider) => Some(Hold::Tool),
        Some(Sabotage::HoldsAreNarrower) => Some(Hold::Call),
        _ => spec.stated_hold,
    };
    if let Some(hold) = hold {
        builder = builder.hold(hold);
    }
    if spec.is_keyed {
        builder = builder.key(["work"]);
    }
    if spec.retries > 0 {
        builder = builder.retry(spec.retries);
    }
    for (index, other) in world.plan.tools.iter().enumerate() {
        if other.parent == Some(route.tool) {
            builder = builder.fallback(tool(world, Route { tool: index, ..route }));
        }
    }
    add_hooks(builder, world, route).build().unwrap()
}

fn add_hooks(mut tool: ToolBuilder, world: &Arc<World>, route: Route) -> ToolBuilder {
    let spec = &world.plan.tools[route.tool];
    if spec.lookup.is_some() {
        tool = tool.verify(with!(world, |item, cx| world.look_up(route.tool, item, cx).await));
    }
    if spec.compensates {
        tool = tool.compensate(with!(world, |_: Item, cx, undo| world.undo(cx, undo).await));
    }
    if spec.verifies_compensation {
        tool = tool.verify_compensation(with!(world, |_: Item, cx| world.look_up_undo(cx).await));
    }
    if spec.corrects {
        tool = tool.correct(|item: Item, _, _| async move {
            Ok((!item.is_corrected).then_some(Item { is_corrected: true, ..item }))
        });
    }
    if spec.has_before {
        tool = tool.before(with!(world, |item, cx| before(&world, route, item, cx).await));
    }
    if spec.has_check {
        tool = tool.check(with!(world, |result| check(&world, result).await));
    }
    if spec.has_policy {
        tool = tool.policy(Meddler(Arc::clone(world), route));
    }
    tool
}

async fn before(
    world: &World,
    route: Route,
    item: Item,
    context: Context,
) -> Result<Before<String>, ToolError> {
    world.note_run(route, &item, &context);
    sleep(TIMEOUT / 20).await;
    let done = world.write(|books| {
        let (found, _) = books.effect_of(context.idempotency_key())?;
        books.attempts[found].was_found = true;
        books.stands(found, Timestamp::now()).then_some(found)
    });
    let (feature, decision) = match (done, world.fault().map(|mut dice| dice.u8(..4))) {
        (Some(found), _) => ("`before` answers", Ok(Before::Done(receipt(found)))),
        (_, Some(0)) => ("`before` refuses", Ok(Before::Refuse("not now".to_owned()))),
        (_, Some(1)) => ("`before` fails", Err(http(502))),
        _ => return Ok(Before::Go),
    };
    world.mark(feature);
    decision
}

async fn check(world: &World, result: String) -> Result<(), ToolError> {
    sleep(TIMEOUT / 20).await;
    if world.fault().is_none_or(|mut dice| dice.bool()) {
        return Ok(());
    }
    world.mark("`check` objects");
    spoil(world, &result);
    Err("that does not look right".into())
}

/// A result that the tool's own code turns down leaves its write unclear.
fn spoil(world: &World, result: &str) {
    world.write(|books| {
        if let Some(effect) = receipt_in(result).and_then(|at| books.attempts.get_mut(at)) {
            (effect.transit.ending, effect.was_found) = (Ending::Unclear, true);
        }
    });
}

/// A policy that hides what the function did, in each way that a policy can.
struct Meddler(Arc<World>, Route);

impl Policy for Meddler {
    async fn around(&self, attempt: Attempt<'_>) -> Result<Output, ToolError> {
        let Self(world, route) = self;
        let item = serde_json::from_str(attempt.arguments()).unwrap();
        world.note_run(*route, &item, attempt.context());
        match world.fault().map(|mut dice| dice.u8(..6)) {
            Some(0) => {
                world.mark("policy does not run it");
                Err(http(502))
            }
            Some(1) => timeout(TIMEOUT / 5, attempt.run()).await.unwrap_or_else(|_| {
                world.mark("policy gives up and claims success");
                Output::new("made up")
            }),
            Some(2) => {
                world.mark("policy claims a refusal");
                if let Ok(result) = attempt.run().await {
                    spoil(world, result.text());
                }
                Err(http(429))
            }
            _ => attempt.run().await,
        }
    }
}
