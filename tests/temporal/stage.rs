//! One run on any host, as an agent or as a workflow, behind one interface.

use std::future::pending;

use resilience::journal::Write;
use resilience::temporal::Handle;
use resilience::{Approval, CallError, Decision, Journal, Report, Runner, Stop, Verdict};

use crate::pool::Pool;
use crate::service::Service;
use crate::shop::{Shop, follow};

pub(crate) enum Host<'a> {
    Local(Journal, Service),
    Temporal(&'a Pool),
}

pub(crate) struct Stage<'a> {
    host: Host<'a>,
    pub(crate) is_agent: bool,
    id: String,
    plan: String,
}

impl<'a> Stage<'a> {
    pub(crate) fn new(host: Host<'a>, is_agent: bool) -> Self {
        Self { host, is_agent, id: format!("run-{:x}", fastrand::u64(..)), plan: String::new() }
    }

    pub(crate) fn service(&self) -> &Service {
        match &self.host {
            Host::Local(_, service) => service,
            Host::Temporal(pool) => &pool.service,
        }
    }

    pub(crate) fn applied(&self) -> Vec<String> {
        self.service().applied(&self.id)
    }

    pub(crate) async fn run(&mut self, plan: &str) -> Result<String, Stop> {
        self.run_until(plan, pending()).await
    }

    /// Cancels the run when `cancel` completes.
    pub(crate) async fn run_until(
        &mut self,
        plan: &str,
        cancel: impl Future<Output = ()> + Send + 'static,
    ) -> Result<String, Stop> {
        plan.clone_into(&mut self.plan);
        let pool = match &self.host {
            Host::Local(journal, _) => return self.drive(journal, cancel).await,
            Host::Temporal(pool) => pool,
        };
        let name = if self.is_agent { "agent" } else { "workflow" };
        let run = pool.client.start(name, plan).id(&self.id).await?;
        tokio::select! {
            ended = ending(&run, self.is_agent) => return ended,
            () = cancel => run.cancel().await?,
        }
        ending(&run, self.is_agent).await
    }

    fn runner(&self, journal: &Journal) -> Runner {
        Runner::new(Shop { service: self.service().address }.tools()).with_journal(journal.clone())
    }

    fn agent(&self, journal: &Journal) -> resilience::Agent {
        Shop { service: self.service().address }.agent().journal(journal.clone()).build().unwrap()
    }

    async fn drive(
        &self,
        journal: &Journal,
        cancel: impl Future<Output = ()> + Send + 'static,
    ) -> Result<String, Stop> {
        if self.is_agent {
            let task = self.agent(journal).run(&self.plan).id(&self.id).cancel_on(cancel);
            return task
                .await
                .map(|answer| answer.output)
                .map_err(|stopped| stopped.reason.clone());
        }
        let run = self.runner(journal).start().id(&self.id).await?;
        let output = tokio::select! {
            output = follow(&run, self.plan.clone()) => output?,
            () = cancel => return Err(Stop::Cancelled),
        };
        run.finish().await.map(|_| output)
    }

    pub(crate) async fn resume(&self) -> Result<String, Stop> {
        match &self.host {
            Host::Local(journal, _) => self.drive(journal, pending()).await,
            Host::Temporal(pool) => {
                pool.client.run(&self.id).resume().await?;
                ending(&pool.client.run(&self.id), self.is_agent).await
            }
        }
    }

    /// Decides, and lets the run go on.
    pub(crate) async fn decide(
        &self,
        approval: &Approval,
        decision: Decision,
    ) -> Result<String, Stop> {
        match &self.host {
            Host::Local(journal, _) => {
                journal.decide(approval, decision).await?;
                self.resume().await
            }
            Host::Temporal(pool) => {
                pool.client.run(&self.id).decide(approval, decision).await?;
                ending(&pool.client.run(&self.id), self.is_agent).await
            }
        }
    }

    pub(crate) async fn doubts(&self) -> Vec<Write> {
        match &self.host {
            Host::Local(journal, _) => journal.doubts().await.unwrap(),
            Host::Temporal(pool) => pool.client.run(&self.id).report().await.unwrap().doubts,
        }
    }

    pub(crate) async fn settle(&self, write: &Write, verdict: Verdict<String>) -> Result<(), Stop> {
        match &self.host {
            Host::Local(journal, _) => Ok(journal.settle(write.id, verdict).await?),
            Host::Temporal(pool) => pool.client.run(&self.id).settle(write.id, verdict).await,
        }
    }

    pub(crate) async fn rollback(&self) -> Result<Report, Stop> {
        match &self.host {
            Host::Local(journal, _) if self.is_agent => {
                self.agent(journal).rollback(&self.id).await
            }
            Host::Local(journal, _) => {
                self.runner(journal).start().id(&self.id).await?.rollback().await
            }
            Host::Temporal(pool) => pool.client.run(&self.id).rollback().await,
        }
    }
}

pub(crate) async fn ending(run: &Handle, is_agent: bool) -> Result<String, Stop> {
    if is_agent {
        return run
            .answer()
            .await
            .map(|answer| answer.output)
            .map_err(|stopped| stopped.reason.clone());
    }
    run.output().await.map_err(|error| match error {
        CallError::Stopped(stop) => stop,
        other => panic!("{other}"),
    })
}
