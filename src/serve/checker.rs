//! The one way from a request to its verdict, whichever route it came by.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::budget::Budget;
use super::decision::{Action, Decision, Finding};
use super::evidence::{Evidence, last_address, request_id};
use super::input::{CheckInput, WORKING_BYTES};
use super::isolation::{surviving, work_on};
use super::metrics::{Metrics, Route};
use super::sampler::Sampler;
use super::shadow::{Judged, Shadow};
use super::switch::MonitorSwitch;
use super::upload::{Interruption, LIGHT_BYTES};
use super::{Server, log};
use crate::detect::{Detector, Overloaded, Selection, Verdict};
use crate::events::{EventWriter, Facts};
use crate::model::Prepared;
use crate::request::{Body, Parsed, Request, Unread};
use crate::settings::{Mode, Policy, ProxySettings};

/// Memory for the proxies' requests, and apart from it for the API's calls.
const CHECK_BUDGET: usize = 64 << 20;
const API_BUDGET: usize = 48 << 20;
/// Compression gives ordinary text a ratio of up to about 20.
const COSTLY_RATIO: usize = 32;

pub struct Checker {
    pub detector: Detector,
    pub policy: Arc<Policy>,
    pub proxies: Arc<ProxySettings>,
    pub check_budget: Arc<Budget>,
    pub api_budget: Arc<Budget>,
    pub metrics: Metrics,
    mode: Mode,
    switch: MonitorSwitch,
    shadow: Option<Shadow>,
    sampler: Option<Sampler>,
    events: Option<Arc<EventWriter>>,
    stores_addresses: bool,
}

impl Checker {
    pub async fn new(server: Server) -> Result<Self> {
        let Server {
            detector,
            shadow,
            mode,
            monitor_file,
            policy,
            proxies,
            sampling,
            events,
            ..
        } = server;
        let metrics = Metrics::new(&detector, mode);
        let sampler = match sampling {
            Some(sampling) => Some(Sampler::start(&sampling, metrics.samples.clone()).await?),
            None => None,
        };
        let stores_addresses = events.as_ref().is_some_and(|events| events.with_address);
        let outcomes = metrics.events.clone();
        let count = move |outcome, count| outcomes.add(outcome, count);
        let events = match events {
            Some(events) => Some(Arc::new(
                EventWriter::start(&events.url, policy.limits, count).await?,
            )),
            None => None,
        };
        Ok(Self {
            shadow: shadow
                .map(|shadow| Shadow::start(shadow, metrics.shadow.clone(), events.clone())),
            switch: monitor_file.map_or_default(MonitorSwitch::watch),
            check_budget: Budget::new(CHECK_BUDGET),
            api_budget: Budget::new(API_BUDGET),
            policy: Arc::new(policy),
            sampler,
            events,
            stores_addresses,
            detector,
            proxies: Arc::new(proxies),
            metrics,
            mode,
        })
    }

    /// Stores the last events and samples.
    pub async fn finish(&self) {
        let events = async {
            if let Some(shadow) = &self.shadow {
                shadow.finish().await;
            }
            if let Some(events) = &self.events {
                events.finish().await;
            }
        };
        let samples = async {
            if let Some(sampler) = &self.sampler {
                sampler.finish().await;
            }
        };
        tokio::join!(events, samples);
    }

    /// The verdicts for a caller of the API, who decides what to do about them. What is sent there
    /// is not traffic, and is never stored.
    pub async fn judge(&self, route: Route, requests: Vec<Request>) -> Result<Vec<Verdict>> {
        let (policy, detector) = (self.policy.clone(), self.detector.clone());
        let is_light = requests.iter().map(Request::size).sum::<usize>() <= LIGHT_BYTES;
        let (selection, prepared, requests) = work_on(is_light, move || {
            let (selection, parsed) = Selection::of(&requests, &policy);
            let prepared = parsed
                .into_iter()
                .map(|parsed| Arc::new(detector.prepare(parsed)));
            (selection, prepared.collect::<Vec<_>>(), requests)
        })
        .await?;
        let verdicts = self.detector.detect(prepared.clone()).await?;
        for (request, verdict) in prepared.into_iter().zip(&verdicts) {
            self.metrics.scores.observe(verdict.score.into());
            self.follow_up(request, Some(verdict), None);
        }
        let verdicts = selection.complete(verdicts, &self.detector);
        for (request, verdict) in requests.iter().zip(&verdicts) {
            let decision = Decision {
                score: Some(verdict.score),
                reason: verdict.reason.clone(),
                ..self.decision(Finding::of(verdict), Mode::Monitor, Some(request))
            };
            self.metrics.count(route, decision.finding);
            if decision.finding.is_noteworthy() {
                log::flagged(request, &decision, Some(verdict), self.detector.digest());
            }
        }
        Ok(verdicts)
    }

    /// The answer for a proxy. A request that could not be received is answered too.
    #[tracing::instrument(level = "debug", name = "check", skip_all)]
    pub async fn decide(
        &self,
        route: Route,
        input: impl Future<Output = Result<CheckInput>>,
    ) -> Decision {
        let mut start = Instant::now();
        let is_monitored = route == Route::Mirror || self.switch.is_on();
        let mut mode = if is_monitored {
            Mode::Monitor
        } else {
            self.mode
        };
        let examined = surviving(async {
            let input = input.await?;
            if mode == Mode::Enforce {
                mode = self
                    .policy
                    .mode_for(input.request.path(), input.host.as_deref());
            }
            self.examine(input, mode, &mut start).await
        });
        let decision = examined.await.unwrap_or_else(|error| {
            let finding = Self::failure(&error);
            Decision {
                reason: (finding == Finding::Unread).then(|| error.to_string()),
                ..self.decision(finding, mode, None)
            }
        });
        self.metrics.count(route, decision.finding);
        self.metrics
            .blocked
            .inc_by((decision.action == Action::Block).into());
        self.metrics.time(start);
        decision
    }

    /// Overload is only counted, since logging it would add to it.
    pub fn failure(error: &anyhow::Error) -> Finding {
        let finding = Finding::of_error(error);
        if finding == Finding::Failed {
            tracing::warn!("a request was not judged: {error}");
        }
        finding
    }

    fn decision(&self, finding: Finding, mode: Mode, request: Option<&Request>) -> Decision {
        Decision {
            finding,
            action: finding.action(mode, &self.proxies),
            request_id: if finding.is_noteworthy() {
                request_id(request)
            } else {
                String::new()
            },
            score: None,
            reason: None,
            skipped: 0,
            is_received: false,
        }
    }

    /// Sets `start` to the end of the body.
    async fn examine(
        &self,
        mut input: CheckInput,
        mode: Mode,
        start: &mut Instant,
    ) -> Result<Decision> {
        *start = Instant::now();
        let was_here = input.upload.has_ended();
        let client = match &self.proxies.address_header {
            Some(header) => last_address(&input.request, header),
            None => input.peer,
        };
        let mut read = None;
        if !self.policy.exempts(client) {
            (read, input) = self.read(input).await?;
        }
        input.upload.finish().await;
        if !was_here {
            *start = Instant::now();
        }
        let is_received = input.upload.interruption.is_none();
        let Some((prepared, body)) = read else {
            return Ok(Decision {
                is_received,
                ..self.decision(Finding::Excluded, mode, None)
            });
        };
        // Its text waits for the model as a body, as parameters and as pieces.
        input.upload.share.shrink_to(5 * prepared.parsed.size);

        let sent = input.request.size() + input.upload.received;
        let (verdict, unread) = self.detect(&prepared, sent).await?;
        let finding = verdict.as_ref().map_or(Finding::Unread, Finding::of);
        let decision = Decision {
            score: verdict.as_ref().map(|verdict| verdict.score),
            reason: unread.map(|unread| unread.to_string()),
            skipped: prepared.parsed.skipped.iter().map(|file| file.bytes).sum(),
            is_received,
            ..self.decision(finding, mode, Some(&input.request))
        };
        if finding.is_noteworthy() {
            log::flagged(
                &input.request,
                &decision,
                verdict.as_ref(),
                self.detector.digest(),
            );
        }
        if let Some(sampler) = &self.sampler
            && unread.is_none()
            && sampler.wants_next()
        {
            let body = body.clone().into_text(&input.request);
            sampler.keep(
                Request {
                    body,
                    ..input.request.clone()
                },
                finding == Finding::Malicious,
            );
        }
        let evidence = self.evidence(input.request, body, client, &decision);
        self.follow_up(prepared, verdict.as_ref(), evidence);
        Ok(decision)
    }

    /// Nothing for a request that is excluded.
    async fn read(
        &self,
        mut input: CheckInput,
    ) -> Result<(Option<(Arc<Prepared>, Body)>, CheckInput)> {
        let is_light = input.is_light();
        if !is_light
            && !input.upload.reserve(WORKING_BYTES)
            && input.upload.interruption == Some(Interruption::Overloaded)
        {
            return Err(Overloaded.into());
        }
        let (policy, detector) = (self.policy.clone(), self.detector.clone());
        let read = move || {
            let read = input.parse(&policy)?;
            Ok((
                read.map(|(parsed, body)| (Arc::new(detector.prepare(parsed)), body)),
                input,
            ))
        };
        work_on(is_light, read).await?
    }

    /// The verdict on a request for which the client `sent` so many bytes, and why any of it is unread.
    async fn detect(
        &self,
        request: &Arc<Prepared>,
        sent: usize,
    ) -> Result<(Option<Verdict>, Option<Unread>)> {
        let Parsed { unread, size, .. } = request.parsed;
        // Where unread text settles the matter, the model is spared its heaviest work.
        if unread.is_some() && !self.proxies.allow_unread {
            return Ok((None, unread));
        }
        let is_costly = size > LIGHT_BYTES.max(COSTLY_RATIO * sent);
        let verdict = match self.detector.check(request, is_costly).await {
            // A proxy would let it pass.
            Err(error) if is_costly && error.is::<Overloaded>() => {
                return Ok((None, Some(Unread::TooCostly)));
            }
            verdict => verdict?,
        };
        self.metrics.scores.observe(verdict.score.into());
        Ok((Some(verdict), unread))
    }

    /// Nothing unless the request may become an event.
    fn evidence(
        &self,
        mut request: Request,
        body: Body,
        client: Option<IpAddr>,
        decision: &Decision,
    ) -> Option<Evidence> {
        let is_noteworthy = decision.finding.is_noteworthy();
        self.events
            .as_ref()
            .filter(|_| is_noteworthy || self.shadow.is_some())?;
        if let (Some(header), Some(_)) = (&self.proxies.address_header, client) {
            let is_address = |value: &str| value.parse::<IpAddr>().is_ok();
            request
                .headers
                .retain(|(name, value)| !(name.eq_ignore_ascii_case(header) && is_address(value)));
        }
        let facts = Facts {
            request_id: if is_noteworthy {
                decision.request_id.clone()
            } else {
                request_id(Some(&request))
            },
            verdict: decision.finding.name().into(),
            action: if decision.action == Action::Block {
                "blocked"
            } else {
                "allowed"
            }
            .into(),
            score: decision.score,
            threshold: self.detector.bundle().threshold.probability(),
            model: self.detector.digest().into(),
            reason: decision.reason.clone(),
            client_address: client.filter(|_| self.stores_addresses),
            ..Facts::default()
        };
        Some(Evidence {
            request,
            body,
            facts,
        })
    }

    /// Shows the request to the shadow. That stores its event, so that one event holds both verdicts.
    fn follow_up(
        &self,
        request: Arc<Prepared>,
        verdict: Option<&Verdict>,
        evidence: Option<Evidence>,
    ) {
        let shadow = self.shadow.as_ref().filter(|_| verdict.is_some());
        if shadow.is_none() && evidence.is_none() {
            return;
        }
        let judged = Judged {
            parsed: Arc::try_unwrap(request)
                .map_or_else(|shared| shared.parsed.clone(), |own| own.parsed),
            guilty_part: verdict
                .filter(|verdict| verdict.malicious)
                .map(|verdict| verdict.guilty_part),
            evidence,
        };
        let unshadowed = match shadow {
            Some(shadow) => shadow.compare(judged),
            None => Some(judged),
        };
        if let Some(judged) = unshadowed {
            judged.store(None, self.events.as_deref());
        }
    }
}
