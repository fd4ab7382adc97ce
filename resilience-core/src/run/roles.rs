//! Gives a run's own agent the settings of its task, and of each later message that joins the run.

use std::sync::Arc;

use super::actor::{Actor, Role};
use super::host::Host;
use super::logic::Run;
use super::stop::Stop;
use super::worker::Worker;
use crate::journal::Posted;
use crate::sync::lock;

impl<H: Host> Run<H> {
    /// The same run, for its own agent in `role`.
    pub(crate) fn in_role(&self, role: Role) -> Result<Self, Stop> {
        let actor = self.actor_in(role)?;
        actor.worker.agent_name().into_iter().for_each(|agent| actor.span.name_model(agent.model));
        Ok(self.fork(actor))
    }

    /// Puts the settings of the task that brought `message` over the run's own, until the next message.
    /// Returns whether that changes the chain of models.
    pub(crate) fn take_role_of(&self, message: &Posted) -> Result<bool, Stop> {
        let stated = message.role.as_deref().map(serde_json::from_str).transpose();
        let stated = stated.map_err(|error| {
            Stop::Diverged(format!("the settings of a message cannot be read: {error}"))
        })?;
        let mut role = self.host.actor.role.clone();
        role.amend(stated.unwrap_or_default());
        let actor = Arc::new(self.actor_in(role)?);
        let earlier = lock(&self.host.stand_in).replace(Arc::clone(&actor));
        Ok(earlier.as_deref().unwrap_or(&self.host.actor).role.model != actor.role.model)
    }

    /// Awaits `work` with the run's own settings, whatever the latest message has set.
    pub(crate) async fn in_own_role<T>(&self, work: impl Future<Output = T>) -> T {
        let stand_in = lock(&self.host.stand_in).take();
        let output = work.await;
        *lock(&self.host.stand_in) = stand_in;
        output
    }

    /// What does the work of this run's actor.
    pub(crate) fn worker(&self) -> &Arc<Worker> {
        &self.host.actor.worker
    }

    fn actor_in(&self, role: Role) -> Result<Actor, Stop> {
        let worker = self.worker.in_role(&role)?;
        Ok(Actor { role, worker, ..self.host.actor.clone() })
    }
}
