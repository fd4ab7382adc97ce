//! Runs the calls of one reply, and puts their results into the transcript.

use std::collections::HashMap;
use std::sync::Arc;

use super::caps::within_cap;
use super::driver::{Driver, Slot};
use super::meter::Meter;
use super::repeats::Sighting;
use super::sub_agent::Assignment;
use super::transcript::failure;
use super::waiting::SET_ASIDE;
use crate::call::{Outcome, pager};
use crate::error::Signal;
use crate::model::{DOUBT, Reply, ToolCall, ToolResult, showable};
use crate::run::{Host, Limit, Run, Stop, ToolStep};
use crate::toolbox::Toolbox;

/// How many reads of one turn run at once.
const PARALLEL_READS: usize = 64;

impl<T, H: Host> Driver<'_, T, H> {
    /// Runs neighbouring reads together, and each write alone in the model's order.
    pub(super) async fn run_calls(&mut self, mut reply: Reply, replayed: bool) -> Result<(), Stop> {
        self.transcript.name_calls(&mut reply.calls);
        let slots = reply.calls.iter().map(|_| Slot::Waiting).collect();
        self.originals = duplicates(self.tools, &reply.calls);
        let (reply, slots) = self.open.insert((reply, slots));
        // The last call of a reply that was cut short may look whole and still lack its end.
        let whole = reply.calls.len() - usize::from(reply.cut_off);
        if let Some(slot) = slots.get_mut(whole) {
            let text = "The token limit cut this call off, so it was not run. Send a shorter one.";
            *slot = Slot::Ended(ToolStep {
                outcome: Outcome::refusal(Signal::InvalidInput, text.to_owned()),
                replayed: false,
            });
        }
        let pager = self.cuts.offer_pager(self.tools).then(|| pager::name(self.tools));
        let is_paging = |call: &ToolCall| pager.as_ref() == Some(&call.name);
        let mut next = 0;
        while next < whole {
            let allowed = self.meter.calls_left();
            if allowed == 0 {
                return Err(Stop::Limit(Limit::ToolCalls));
            }
            if is_paging(&reply.calls[next]) {
                let outcome = self.cuts.answer(&mut reply.calls[next], self.tools.limits());
                slots[next] = Slot::Ended(ToolStep { outcome, replayed });
                if !replayed {
                    self.meter.add_call();
                }
                next += 1;
                continue;
            }
            let is_asked =
                |call: &ToolCall| self.run.request_of(&call.name, &call.arguments).is_some();
            let joins = |call: &&ToolCall| {
                self.tools.only_reads(&call.name) && !is_paging(call) && !is_asked(call)
            };
            let waiting = reply.calls[next..whole].iter().take(allowed.min(PARALLEL_READS));
            let batch = next..next + waiting.take_while(joins).count().max(1);
            next = batch.end;
            // A write runs alone, so a duplicate is all of its batch.
            let is_duplicate = self.originals.contains_key(&batch.start);
            let (calls, slots) = (&reply.calls[batch.clone()], &mut slots[batch]);
            let mut futures = Vec::with_capacity(calls.len());
            for (call, slot) in calls.iter().zip(slots.iter_mut()) {
                self.meter.add_call();
                let way = if is_duplicate {
                    Way::Duplicate
                } else if is_asked(call) {
                    Way::Asked
                } else if let Some(why) = self.awaited.object_to(self.tools, call) {
                    Way::Refused(why)
                } else {
                    let assignment = self.settings.assignment(self.tools, call, &self.awaited);
                    assignment.map_or(Way::Tool, Way::Assigned)
                };
                futures.push(Box::pin(fill(self.run, &self.meter, call, way, slot)));
            }
            self.run.host.join(futures).await;

            if let Some(stop) = calls.iter().zip(slots).find_map(|(call, slot)| slot.stop(call)) {
                if matches!(stop, Stop::Approval(_)) {
                    Box::pin(self.ask_about_the_rest(next, whole)).await;
                }
                return Err(stop);
            }
        }
        if self.close_turn() { Err(Stop::Limit(Limit::Repeats)) } else { Ok(()) }
    }

    /// Moves the open turn into the transcript. Returns whether the model is stuck in a loop.
    pub(super) fn close_turn(&mut self) -> bool {
        let Some((mut reply, slots)) = self.open.take() else { return false };
        let (signed_calls, mut sightings, mut is_new) = (reply.signed_calls, Vec::new(), false);
        let has_failed =
            |slot: &Slot| !matches!(slot, Slot::Ended(step) if step.outcome.is_success());
        let failures: Vec<_> = if self.originals.is_empty() {
            Vec::new()
        } else {
            slots.iter().map(has_failed).collect()
        };
        let mut result_of = |(index, (call, slot)): (usize, (&mut ToolCall, Slot))| {
            let wrote = !self.tools.is_harmless(&call.name);
            let ToolStep { outcome, replayed } = match slot {
                Slot::Ended(step) => step,
                Slot::Started | Slot::Stopped(_)
                    if wrote && self.settings.sub_agent(self.tools, &call.name).is_some() =>
                {
                    return failure(&format!(
                        "The run stopped before this task ended. It {DOUBT} in part, so do not repeat it."
                    ));
                }
                Slot::SetAside => return failure(SET_ASIDE),
                Slot::Stopped(Stop::Approval(_)) => {
                    return failure("This call awaits approval, and has not been run.");
                }
                Slot::Started | Slot::Stopped(Stop::Journal(_)) if wrote => {
                    return failure(&format!(
                        "The run stopped during this call. It {DOUBT}, so do not repeat it."
                    ));
                }
                _ => {
                    return failure(
                        "The run stopped, so this call has no result. It changed nothing.",
                    );
                }
            };
            if let Some(details) = outcome.details().filter(|_| index >= signed_calls) {
                details.name.iter().for_each(|name| call.name.clone_from(name));
                details.arguments.iter().for_each(|arguments| call.arguments.clone_from(arguments));
            }
            if let Some(&original) = self.originals.get(&index) {
                // An error would invite the model to send again what has just succeeded.
                return ToolResult { is_error: failures[original], ..failure(outcome.text()) };
            }
            sightings.push(Sighting::new(index, call, &outcome, self.tools));
            is_new |= !replayed;
            let is_error = !outcome.is_success();
            let mut notes = String::new();
            let images = showable(outcome.images(), &mut notes);
            if let Some(limit) = outcome.cut_to() {
                notes += &self.cuts.keep(&outcome, limit, &pager::name(self.tools));
            }
            let text = outcome.into_text() + &notes;
            ToolResult { text, is_error, images, ..ToolResult::default() }
        };
        let mut results: Vec<_> =
            reply.calls.iter_mut().zip(slots).enumerate().map(&mut result_of).collect();
        let is_stuck = self.repeats.count(&self.meter, &sightings, &mut results) && is_new;
        self.transcript.push_turn(reply, results);
        is_stuck
    }
}

/// The writes that are identical to an earlier one among `calls`, each with that one's position.
fn duplicates(tools: &Toolbox, calls: &[ToolCall]) -> HashMap<usize, usize> {
    let mut first = HashMap::new();
    let writes = calls
        .iter()
        .enumerate()
        .filter(|(_, call)| calls.len() > 1 && !tools.is_harmless(&call.name));
    let original_of = |(index, call): (usize, &ToolCall)| {
        let asked = tools.fingerprint(&call.name, &call.arguments)?;
        let original = *first.entry(asked).or_insert(index);
        (original != index).then_some((index, original))
    };
    writes.filter_map(original_of).collect()
}

/// How a call gets its outcome.
enum Way<'a> {
    Tool,
    /// The same write stands earlier in its reply.
    Duplicate,
    /// It has a request for approval, and runs alone.
    Asked,
    Refused(String),
    Assigned(Assignment<'a>),
}

async fn fill<H: Host>(
    run: &Run<H>,
    meter: &Arc<Meter>,
    call: &ToolCall,
    way: Way<'_>,
    slot: &mut Slot,
) {
    *slot = Slot::Started;
    let is_assignment = matches!(way, Way::Assigned(_));
    let is_capped = !matches!(way, Way::Duplicate | Way::Refused(_));
    let make = async {
        let step =
            |is_duplicate| run.tool_step(&call.id, &call.name, &call.arguments, is_duplicate);
        match way {
            Way::Tool => step(false).await,
            Way::Duplicate => step(true).await,
            // A later message may have withheld a tool whose call was approved.
            Way::Asked => Box::pin(run.in_own_role(step(false))).await,
            Way::Refused(why) => Box::pin(run.refuse(call, why)).await,
            Way::Assigned(assignment) => Box::pin(assignment.carry_out(run, meter, call)).await,
        }
    };
    let step = if is_capped { within_cap(run, meter, call, make).await } else { make.await };
    if let Ok(ToolStep { outcome, replayed: true }) = &step {
        meter.take_back_call();
        if let Some(task) = outcome.delegated() {
            meter.add_usage(task.usage, true);
            task.calls_of
                .iter()
                .for_each(|(tool, calls)| meter.add_calls_of(tool, calls.cast_signed()));
        }
    }
    if matches!(step, Err(Stop::Approval(_))) && !is_assignment {
        // It counts once it runs. Otherwise each replay of a long wait would use up the limit.
        meter.take_back_call();
    }
    *slot = step.map_or_else(Slot::Stopped, Slot::Ended);
}
