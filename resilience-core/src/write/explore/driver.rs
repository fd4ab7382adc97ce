//! A caller's steps. They mirror `admit`, `Permit`, `Execution`, `roll_back` and `perform_step`.

use super::rules::{Change, Choice, Record, Reply, Rules, Weighed};
use super::scenario::{Ask, Mistake, TOOLS, Tools, Verify};
use super::state::{Caller, Held, Receipt, Sequel, Stage, State, Told};
use super::world::{Checked, Deed, Fate, Invariant, require};
use crate::write::{Purpose, Refusal, WriteState};

/// One caller, in a state that it is about to change.
pub(super) struct Driver<'a> {
    pub(super) state: &'a mut State,
    pub(super) rules: &'a mut Rules,
    pub(super) who: usize,
}

impl Driver<'_> {
    fn caller(&mut self) -> &mut Caller {
        &mut self.state.callers[self.who]
    }

    fn hold(&mut self, stage: Stage, record: Record) {
        self.state.callers[self.who].hold(stage, record, self.rules);
    }

    fn swap(&mut self, record: Record) -> bool {
        self.state.swap(self.who, record, self.rules)
    }

    fn change_held(&mut self, change: Change) -> Checked<Record> {
        let record = self.caller().held.unwrap().record;
        self.rules.change(record, change)
    }

    pub(super) fn call(&mut self) {
        let call = self.caller().ask.call + 1;
        self.caller().ask = Ask::new(&self.rules.scenario, self.who, call);
        self.caller().turn_to(Stage::Read);
    }

    /// Reads and decides. A caller that has to wait stays as it is.
    pub(super) fn read(&mut self) -> Checked<Choice> {
        let ask = *self.caller().asking();
        let sought = if ask.is_rollback() || ask.is_belated { 0 } else { self.rules.sought(ask) };
        let rules = &*self.rules;
        let concerns =
            |&it: &Record| ask.own == Some(rules[it].id) || rules[it].claims & sought != 0;
        let holders = self.state.ledger.iter().copied().filter(concerns).collect();
        let choice = self.rules.decide(ask, holders)?;
        match choice {
            Choice::Wait { .. } => {}
            Choice::Start(Some(read)) => self.hold(Stage::Swap(Sequel::Start), read),
            Choice::Start(None) => {
                let reusable = ask.id.filter(|&id| self.state.stored(id, self.rules).is_none());
                let id = reusable.unwrap_or_else(|| self.state.unused_id(self.who, self.rules));
                self.caller().stage = Stage::Swap(Sequel::Start);
                self.caller().held =
                    Some(Held { id, record: None, is_stale: false, is_superseded: false });
            }
            Choice::Verify { read, is_patient } => {
                self.hold(Stage::LookUp { is_patient }, read);
                if self.rules.scenario.verify == Verify::Absent && !ask.is_belated {
                    self.mark_verified();
                }
            }
            Choice::Store(record) => self.hold(Stage::Swap(Sequel::Read), record),
            Choice::EndDelivery(read) => {
                let ended = self.interrupt(read)?;
                self.hold(Stage::Swap(Sequel::Read), ended);
            }
            _ if ask.is_rollback() => self.end_chore(),
            Choice::Answer { read, taken, delivered } if read == taken => {
                self.hold(Stage::Read, taken);
                self.tell(Told::Success(self.rules[taken].source), delivered);
            }
            Choice::Answer { taken, delivered, .. } => {
                self.hold(Stage::Swap(Sequel::Answer { delivered }), taken);
            }
            Choice::Refuse { read, refusal, delivered } => {
                self.hold(Stage::Read, read);
                match refusal {
                    Refusal::InDoubt => self.tell(Told::InDoubt, None),
                    Refusal::KeyUsed => self.tell(Told::KeyUsed, None),
                    Refusal::Happened => self.tell(Told::Happened(self.rules[read].id), delivered),
                    Refusal::FallbackHeld => self.fall_back(),
                    Refusal::Undone => self.tell(Told::NotDone, None),
                }
            }
            Choice::Undo(read) => self.add_chore(Purpose::Undo, self.rules[read].id),
            Choice::Redirect(read) if self.rules[read].tool < ask.tool => {
                self.tell(Told::InDoubt, None);
            }
            Choice::Redirect(read) => self.try_alternative(self.rules[read].tool, true),
            Choice::Nothing => self.fall_back(),
        }
        Ok(choice)
    }

    fn tell(&mut self, told: Told, delivered: Option<Record>) {
        let caller = self.caller();
        caller.ask = Ask { id: None, own: None, verified: 0, can_wait: true, ..caller.ask };
        caller.ask.is_belated = false;
        (caller.ask.purpose, caller.ask.tool, caller.ask.is_redirected) = (Purpose::Call, 0, false);
        match delivered {
            Some(record) => {
                caller.stage = Stage::Record(told, Receipt::IfDelivered);
                caller.amend(record);
            }
            None => caller.turn_to(Stage::Record(told, Receipt::Empty)),
        }
    }

    fn fall_back(&mut self) {
        let ask = self.caller().ask;
        match ask.is_redirected || usize::from(ask.tool) + 1 == TOOLS.len() {
            true => self.tell(Told::NotDone, None),
            false => self.try_alternative(ask.tool + 1, false),
        }
    }

    fn try_alternative(&mut self, tool: u8, is_redirected: bool) {
        let (caller, purpose) = (self.caller(), Purpose::Alternative);
        caller.ask = Ask { purpose, tool, is_redirected, id: None, can_wait: true, ..caller.ask };
        caller.turn_to(Stage::Read);
    }

    /// Asks a `verify` that tells the truth. A patient caller that is too early stays as it is.
    pub(super) fn look_up(&mut self, is_patient: bool) -> Checked {
        let (record, is_belated) = (self.caller().record(), self.caller().asking().is_belated);
        let (rules, deeds) = (&*self.rules, &self.state.deeds);
        let (id, tool, write) = (rules[record].id, rules[record].tool, &rules[record].write);
        let found = deeds.iter().find(|deed| match write.state {
            WriteState::UndoInDoubt => deed.write == id && deed.compensation == Fate::Landed,
            _ if is_belated => deed.write == id,
            _ => deed.is_found(id, (tool, &write.arguments), &rules.scenario),
        });
        let is_kin = |&other: &Record| found.is_some() && !is_belated && rules[other].tool == tool;
        let family = self.state.ledger.iter().copied().filter(is_kin).collect();
        match self.rules.weigh(record, found.map(|deed| deed.write), family)? {
            Weighed::Store(record) => {
                self.caller().stage = Stage::Swap(Sequel::MarkVerified);
                self.caller().amend(record);
            }
            Weighed::TooEarly if is_patient => {}
            Weighed::TooEarly | Weighed::Nothing => self.mark_verified(),
        }
        Ok(())
    }

    pub(super) fn mark_verified(&mut self) {
        let held = self.caller().held.unwrap();
        if !held.is_superseded && !self.rules.scenario.makes(Mistake::ForgetsItsLookups) {
            self.caller().asking().verified |= 1 << held.id;
        }
        self.caller().turn_to(Stage::Read);
    }

    pub(super) fn compare_and_swap(&mut self, sequel: Sequel) -> Checked {
        let id = self.caller().held.unwrap().id;
        let started = Ask { id: Some(id), own: Some(id), verified: 0, ..*self.caller().asking() };
        let record = match sequel {
            Sequel::Start => self.change_held(Change::Start(started))?,
            _ => self.caller().record(),
        };
        match (self.swap(record), sequel) {
            (false, _) | (true, Sequel::Read) => self.caller().turn_to(Stage::Read),
            (true, Sequel::MarkVerified) => self.mark_verified(),
            (true, Sequel::Answer { delivered }) => {
                self.tell(Told::Success(self.rules[record].source), delivered);
            }
            (true, Sequel::Start) => {
                *self.caller().asking() = started;
                self.hold(Stage::Send, record);
                return self.check_permit(started, id);
            }
        }
        Ok(())
    }

    /// Any permit may lead to an effect, so it is judged as one, and so is the other caller's.
    fn check_permit(&mut self, ask: Ask, id: u8) -> Checked {
        let (scenario, other) = (self.rules.scenario, &mut self.state.callers[1 - self.who]);
        let rival = (other.stage == Stage::Send).then(|| *other.asking());
        if ask.is_rollback() {
            let is_due = |deed: &mut Deed| {
                deed.fate == Fate::Landed && deed.compensation == Fate::NoEffect && !deed.is_taken
            };
            let is_alone = rival.is_none_or(|rival| rival.own != ask.own);
            let is_safe = is_alone && self.state.deed(id).is_some_and(is_due);
            return require(is_safe, Invariant::CompensationIsSafe);
        }
        let rival = rival.filter(|rival| !rival.is_rollback());
        let imminent = rival.map(|rival| Deed::new(rival, rival.own.unwrap(), Fate::InFlight));
        let is_repeated = |deed: &Deed| {
            let stored = self.state.stored(deed.write, self.rules);
            let state = stored.map(|record| self.rules[record].write.state);
            let is_in_doubt = matches!(state, Some(WriteState::Running | WriteState::InDoubt));
            let is_harmless = scenario.tools == Tools::Idempotent;
            if deed.write == id { !is_harmless } else { deed.bars(ask, is_in_doubt, &scenario) }
        };
        let is_first = !self.state.deeds.iter().chain(&imminent).any(is_repeated);
        require(is_first, Invariant::AtMostOneEffect)
    }

    /// Runs the function, or the compensation.
    pub(super) fn send(&mut self, reply: Reply, fate: Fate) {
        let (ask, id) = (*self.caller().asking(), self.caller().held.unwrap().id);
        let invites_rewording = matches!(reply, Reply::Lost | Reply::Success);
        self.caller().stage = Stage::Store(reply);
        match self.state.deed(id) {
            Some(deed) if ask.is_rollback() => deed.compensation = fate,
            _ if fate == Fate::NoEffect => {}
            Some(deed) => (deed.fate, deed.calls) = (deed.fate.max(fate), deed.calls | ask.bit()),
            None => self.state.deeds.push(Deed { invites_rewording, ..Deed::new(ask, id, fate) }),
        }
    }

    /// Stores how the attempt ended. After a failure it tries again, or asks what is left behind.
    pub(super) fn store(&mut self, reply: Reply, retries: bool) -> Checked {
        let ended = self.change_held(Change::End(reply))?;
        let (id, is_stored) = (self.rules[ended].id, self.swap(ended));
        let ask = self.caller().asking();
        match (reply, ask.is_rollback()) {
            (Reply::Success, true) => self.end_chore(),
            (Reply::Success, false) if is_stored => {
                let told = Told::Success(Some(id));
                self.tell(told, Some(ended));
                self.caller().stage = Stage::Record(told, Receipt::Success);
            }
            (Reply::Success, false) => {
                (ask.purpose, ask.is_belated) = (Purpose::Review, true);
                self.caller().turn_to(Stage::Read);
            }
            (_, is_rollback) => {
                if !retries {
                    ask.purpose = if is_rollback { Purpose::Resolve } else { Purpose::Review };
                }
                self.caller().turn_to(Stage::Read);
            }
        }
        Ok(())
    }

    /// Records the step. From here on the run has its outcome, at the latest by a replay.
    pub(super) fn record(&mut self, told: Told, receipt: Receipt) -> Checked {
        let (who, scenario, call) = (self.who, self.rules.scenario, self.caller().ask.bit());
        let is_own = |deed: &Deed| deed.calls & call != 0 && deed.compensation != Fate::Landed;
        let is_true = match told {
            Told::Success(source) => {
                source.and_then(|id| self.state.deed(id)).is_some_and(|deed| {
                    deed.set_heard(who, &scenario);
                    deed.is_recorded |= receipt == Receipt::Success;
                    deed.is_taken |= !scenario.shares_run(0, who);
                    deed.stands() && scenario.shares_arguments(deed.who, who)
                })
            }
            Told::InDoubt => true,
            _ => !self.state.deeds.iter().any(is_own),
        };
        if let Told::Happened(id) = told {
            self.state.deed(id).ok_or(Invariant::CallersHearTheTruth)?.heard[who] = true;
        }
        match receipt {
            Receipt::Empty => self.caller().turn_to(Stage::Idle(Some(told))),
            _ => self.caller().stage = Stage::Deliver(told, receipt),
        }
        require(is_true, Invariant::CallersHearTheTruth)
    }

    pub(super) fn deliver(&mut self, told: Told, receipt: Receipt) -> Checked {
        let held = self.caller().record();
        let delivered = self.change_held(Change::Deliver)?;
        if receipt == Receipt::IfDelivered || delivered != held {
            self.swap(delivered);
        }
        self.caller().turn_to(Stage::Idle(Some(told)));
        Ok(())
    }

    /// The call's future is dropped, so its permit or its receipt has the last word.
    pub(super) fn drop_call(&mut self) -> Checked {
        if self.caller().stage.is_under_way() {
            let held = self.caller().record();
            let interrupted = self.change_held(Change::Interrupt)?;
            if interrupted != held {
                self.swap(interrupted);
            }
        }
        self.stop(Stage::Idle(Some(Told::Nothing)));
        Ok(())
    }

    /// Forgets all that is not in the journal. A step that is not recorded is left at `unfinished`.
    pub(super) fn stop(&mut self, unfinished: Stage) {
        let stage = match self.caller().stage {
            Stage::Deliver(told, _) => Stage::Idle(Some(told)),
            idle @ Stage::Idle(_) => idle,
            _ => unfinished,
        };
        let call = self.caller().ask.call;
        self.caller().ask = Ask::new(&self.rules.scenario, self.who, call);
        self.caller().chores.clear();
        self.caller().turn_to(stage);
    }

    /// Opens the run again, and performs its last step afresh.
    pub(super) fn resume(&mut self) -> Checked {
        let other = &self.state.callers[1 - self.who];
        let is_alive = other.stage.is_under_way() && self.rules.scenario.shares_run(0, 1);
        let spared = other.held.filter(|_| is_alive).map(|held| held.id);
        for record in self.writes_of_run() {
            if self.rules[record].write.is_under_way() && spared != Some(self.rules[record].id) {
                let changed = self.interrupt(record)?;
                self.state.put(changed, self.rules);
            }
        }
        if self.who == 0 && self.state.is_rolled_back {
            self.roll_back();
            return Ok(());
        }
        let call = self.caller().ask.call;
        let ask = Ask::new(&self.rules.scenario, self.who, call);
        let begun = self.writes_of_run().into_iter().map(|record| &self.rules[record]);
        let begun = begun.filter(|facts| facts.write.steps.contains(&ask.step()));
        let own = begun.max_by_key(|facts| facts.write.state != WriteState::NotDone);
        self.caller().ask = Ask { own: own.map(|facts| facts.id), ..ask };
        self.caller().turn_to(Stage::Read);
        Ok(())
    }

    /// Ends what was under way. A success whose step has been recorded counts as delivered.
    fn interrupt(&mut self, mut record: Record) -> Checked<Record> {
        if self.state.deed(self.rules[record].id).is_some_and(|deed| deed.is_recorded) {
            record = self.rules.change(Some(record), Change::Deliver)?;
        }
        self.rules.change(Some(record), Change::Interrupt)
    }

    fn writes_of_run(&self) -> Vec<Record> {
        let run = Some(self.rules.scenario.run(self.who));
        let is_of_run = |&record: &Record| self.rules[record].write.run.as_deref() == run;
        self.state.ledger.iter().copied().filter(is_of_run).collect()
    }

    /// Lists the run's writes once, to resolve the doubts and then undo all, the last one first.
    pub(super) fn roll_back(&mut self) {
        self.state.is_rolled_back = true;
        self.caller().turn_to(Stage::Idle(Some(Told::Nothing)));
        let writes = self.writes_of_run();
        for &record in &writes {
            self.add_chore(Purpose::Undo, self.rules[record].id);
        }
        for &record in writes.iter().rev() {
            if self.rules[record].write.is_in_doubt() {
                self.add_chore(Purpose::Resolve, self.rules[record].id);
            }
        }
    }

    fn add_chore(&mut self, purpose: Purpose, id: u8) {
        let verified = u16::from(purpose == Purpose::Undo) << id;
        let blank = Ask::new(&self.rules.scenario, self.who, 0);
        self.caller().chores.push(Ask { purpose, own: Some(id), verified, ..blank });
        self.caller().turn_to(Stage::Read);
    }

    fn end_chore(&mut self) {
        self.caller().chores.pop();
        let is_over = self.who == 0 && self.state.is_rolled_back && self.caller().chores.is_empty();
        self.caller().turn_to(if is_over { Stage::Idle(Some(Told::Nothing)) } else { Stage::Read });
    }
}
