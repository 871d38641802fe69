//! Decides the next move of a batch resource. Objects in, changes out: no I/O.

use std::time::Duration;

use k8s_openapi::{api::batch::v1::Job, apimachinery::pkg::apis::meta::v1::Time};
use kube::ResourceExt;

use super::{
    job::{self, RUN},
    observe::Observed,
    outcome::{self, JobState},
};
use crate::{
    api::{
        Batch, BatchStatus, Failure, Outcome, Output, Readiness, Reason, Run, State, Step, Task,
    },
    operator::{
        Config,
        child::{Changes, Child, Deletion},
        names,
        plan::Plan,
        pod,
    },
};

/// Setting this annotation to a new value starts a new run, which reuses what is sound in the store.
const RERUN: &str = "parapet.dev/rerun";
/// How often progress is read, and so the most often that it changes a status.
const POLL: Duration = Duration::from_secs(3);
/// The wait after a failure that may pass; it doubles with each one in a row.
const FIRST_RETRY: Duration = Duration::from_secs(20);
const LONGEST_RETRY: Duration = Duration::from_mins(10);

pub fn plan<K: Batch>(
    resource: &K,
    observed: &Observed,
    config: &Config,
) -> Plan<BatchStatus<K::Summary>> {
    let mut status = resource.status().cloned().unwrap_or_default();
    status.progress = None;
    let mut planner = Planner {
        resource,
        observed,
        config,
        status,
        active: None,
        create: None,
        recheck: None,
    };
    let readiness = planner.advance().unwrap_or_else(|blocked| blocked);
    let obsolete = observed.jobs.iter().filter(|job| !planner.keeps(job));
    let delete = obsolete.map(|job| Deletion::new(&**job)).collect();
    let changes = Changes {
        create: planner.create,
        delete,
        ..Changes::default()
    };
    Plan {
        changes,
        status: planner.status,
        readiness,
        recheck: planner.recheck,
    }
}

struct Planner<'a, K: Batch> {
    resource: &'a K,
    observed: &'a Observed,
    config: &'a Config,
    status: BatchStatus<K::Summary>,
    /// The one unfinished Job that may exist.
    active: Option<String>,
    create: Option<Child>,
    recheck: Option<Duration>,
}

/// What a run is to do, and as whom.
struct Order {
    task: Task,
    service_account: String,
}

impl<K: Batch> Planner<'_, K> {
    /// Moves the run on. `Err` says what keeps it from moving.
    fn advance(&mut self) -> Result<Readiness, Readiness> {
        let order = self.order()?;
        let id = names::fingerprint(&(&order.task, self.resource.annotations().get(RERUN)));
        let mut run = match self.status.run.clone().filter(|run| run.id == id) {
            Some(run) => self.resume(run, &order),
            None => self.may_start().map(|()| first_pass(id, &order.task))?,
        };
        let readiness = match run.finished_at {
            None => self.work(&mut run, &order),
            Some(_) => self.input_is_ready().map(|()| self.conclusion(&run)),
        };
        if let (Some(_), None, Some(artifact)) =
            (&run.finished_at, &run.failure, &mut self.status.artifact)
        {
            artifact.service_account_name = order.service_account;
        }
        let is_refresh = run.repeats > 0 && run.failures == 0;
        self.status.run = Some(run);
        match readiness? {
            // A refresh seldom finds news, and must not make everything downstream wait.
            Readiness {
                reason: Reason::Pending | Reason::Running,
                ..
            } if is_refresh => Ok(self.success()),
            readiness => Ok(readiness),
        }
    }

    fn order(&self) -> Result<Order, Readiness> {
        let input = self
            .observed
            .input
            .as_ref()
            .and_then(|input| input.artifact.as_ref());
        let inherited = input.map(|input| input.service_account_name.as_str());
        let settings = &self.resource.job_settings().pod;
        let service_account = pod::service_account(settings, inherited, self.config)?;
        let task = self
            .resource
            .task(input)
            .ok_or_else(|| self.waiting_for_input())?;
        Ok(Order {
            task,
            service_account,
        })
    }

    /// The recorded run, or its next pass if it has ended and one is due.
    fn resume(&mut self, run: Run, order: &Order) -> Run {
        let Some(Time(finished_at)) = run.finished_at else {
            return run;
        };
        if self.may_start().is_err() {
            return run;
        }
        let failed = run.failure.is_some();
        // More memory, another image or a longer deadline may be the cure.
        let settings_changed = failed && self.job(&run, order).name() != run.job;
        let is_corrupt = self
            .observed
            .found_corrupt_at
            .is_some_and(|found| found > finished_at);
        let retry = retry_delay(&run).and_then(|delay| finished_at.checked_add(delay).ok());
        let due = retry
            .into_iter()
            .chain(self.resource.next_refresh(finished_at))
            .min();
        let wait = due.map(|due| {
            due.duration_since(self.observed.now)
                .try_into()
                .unwrap_or_default()
        });
        if settings_changed || is_corrupt || wait == Some(Duration::ZERO) {
            let failures = run.failures.max(is_corrupt.into());
            return Run {
                repeats: run.repeats + 1,
                failures,
                ..first_pass(run.id, &order.task)
            };
        }
        self.recheck = wait;
        run
    }

    /// Follows the Job of the current step, or makes it.
    fn work(&mut self, run: &mut Run, order: &Order) -> Result<Readiness, Readiness> {
        let wanted = self.job(run, order);
        wanted.name().clone_into(&mut run.job);
        let Some(job) = self
            .observed
            .jobs
            .iter()
            .find(|job| job.name_any() == run.job)
        else {
            return self.start(wanted);
        };
        match outcome::standing(job, self.observed) {
            JobState::UnderWay(readiness) => {
                self.is_not_suspended()?;
                self.active = Some(run.job.clone());
                if readiness.reason == Reason::Running {
                    let before = || self.resource.status()?.progress.clone();
                    self.status.progress = self.observed.progress.clone().or_else(before);
                    self.recheck = Some(POLL);
                }
                Ok(readiness)
            }
            JobState::Ended(outcome) => Ok(self.end_step(run, order, outcome)),
            // Whatever the step made is in the store, so another pass is short.
            JobState::Lost => {
                let (repeats, failures) = (run.repeats + 1, run.failures.max(1));
                *run = Run {
                    repeats,
                    failures,
                    ..first_pass(run.id.clone(), &order.task)
                };
                Ok(self.announce_job(run, order))
            }
        }
    }

    fn start(&mut self, job: Child) -> Result<Readiness, Readiness> {
        self.may_start()?;
        // The earlier worker may be writing the checkpoint that the next one resumes from.
        let Observed {
            jobs, pods, now, ..
        } = self.observed;
        if jobs.iter().any(|job| outcome::ending(job).is_none())
            || pods.iter().any(|pod| outcome::is_live(pod, *now))
        {
            self.recheck = Some(POLL);
            return Ok(State::Reconciling.because(Reason::Pending, "an earlier Job is stopping"));
        }
        let readiness = outcome::pending(job.name());
        self.create = Some(job);
        Ok(readiness)
    }

    fn end_step(&mut self, run: &mut Run, order: &Order, mut outcome: Outcome) -> Readiness {
        if outcome.artifact.is_none() && outcome.failure.is_none() {
            let mut later = order
                .task
                .work
                .steps()
                .iter()
                .skip_while(|&&step| step != run.step);
            // Of a stored result, only the last step is left to do.
            let next = if outcome.reused {
                later.skip(1).last()
            } else {
                later.nth(1)
            };
            if let Some(&next) = next {
                run.reused = outcome.reused;
                // Its Job is made once this is in the status, so that no restart can go back.
                run.step = next;
                return self.announce_job(run, order);
            }
            outcome.failure = Some(Failure::new(
                Reason::WorkerFailed,
                "the worker left no result",
            ));
        }
        // A summary means that the stage ran to its end, even if a gate then refused the result.
        if let Some(summary) = outcome.summary {
            self.status.summary = serde_json::from_value(summary).ok();
            self.status.artifact = outcome.artifact.map(|reference| Output {
                reference,
                storage: order.task.storage.clone(),
                service_account_name: order.service_account.clone(),
            });
        }
        run.finished_at = Some(Time(self.observed.now));
        if run.step != Step::Gate {
            run.reused = outcome.reused;
        }
        run.failures = if outcome.failure.is_some() {
            run.failures + 1
        } else {
            0
        };
        run.failure = outcome.failure;
        self.conclusion(run)
    }

    fn announce_job(&self, run: &mut Run, order: &Order) -> Readiness {
        self.job(run, order).name().clone_into(&mut run.job);
        outcome::pending(&run.job)
    }

    fn conclusion(&self, run: &Run) -> Readiness {
        let Some(Failure { reason, message }) = &run.failure else {
            return self.success();
        };
        let state = match reason {
            Reason::StorageUnavailable => State::Reconciling,
            _ => State::Stalled,
        };
        match retry_delay(run) {
            Some(delay) => state.because(*reason, format!("{message} (next try after {delay:?})")),
            None => state.because(*reason, message),
        }
    }

    fn success(&self) -> Readiness {
        let url = self
            .status
            .artifact
            .as_ref()
            .map_or("", |artifact| &artifact.reference.url);
        let mut lines = vec![format!("stored at {url}")];
        let warnings = self.status.summary.iter().flat_map(K::warnings);
        lines.extend(warnings.map(|warning| format!("warning: {warning}")));
        State::Ready.because(Reason::Succeeded, lines.join("; "))
    }

    fn may_start(&self) -> Result<(), Readiness> {
        self.is_not_suspended().and_then(|()| self.input_is_ready())
    }

    fn is_not_suspended(&self) -> Result<(), Readiness> {
        if self.resource.job_settings().suspend {
            return Err(State::Suspended.because(Reason::Suspended, "spec.suspend is set"));
        }
        Ok(())
    }

    /// An input that is about to change is not worth a run, and could put a stale model in service.
    fn input_is_ready(&self) -> Result<(), Readiness> {
        match &self.observed.input {
            Some(input) if !input.is_ready => Err(self.waiting_for_input()),
            _ => Ok(()),
        }
    }

    fn waiting_for_input(&self) -> Readiness {
        let title = self
            .resource
            .input()
            .map_or_default(|input| input.to_string());
        let (reason, message) = match self.observed.input.as_ref().map(|input| &input.stalled_by) {
            None => (Reason::ReferenceNotFound, format!("{title} does not exist")),
            Some(None) => (Reason::WaitingForInput, format!("{title} is not ready")),
            Some(Some(cause)) => (
                Reason::WaitingForInput,
                format!("{title} is stalled: {cause}"),
            ),
        };
        State::Reconciling.because(reason, message)
    }

    fn job(&self, run: &Run, order: &Order) -> Child {
        job::job(
            self.resource,
            &order.task,
            run,
            &order.service_account,
            self.config,
        )
    }

    /// The ended Jobs of the latest pass stay for their logs.
    fn keeps(&self, job: &Job) -> bool {
        match outcome::ending(job) {
            None => job.metadata.name == self.active,
            Some(_) => {
                job.labels().get(RUN) == self.status.run.as_ref().map(job::run_label).as_ref()
            }
        }
    }
}

fn first_pass(id: String, task: &Task) -> Run {
    Run {
        id,
        repeats: 0,
        failures: 0,
        step: task.work.steps()[0],
        job: String::new(),
        reused: false,
        finished_at: None,
        failure: None,
    }
}

fn retry_delay(run: &Run) -> Option<Duration> {
    run.failure
        .as_ref()
        .filter(|failure| failure.reason.may_pass())?;
    let doublings = 2_u32.saturating_pow(run.failures.saturating_sub(1));
    Some(FIRST_RETRY.saturating_mul(doublings).min(LONGEST_RETRY))
}
