//! The one way from a request to its verdict, whichever route it came by.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;

use super::Server;
use super::budget::Budget;
use super::decision::{Action, Decision, Finding};
use super::metrics::{Metrics, Route};
use super::question::{Question, WORKING_BYTES};
use super::sampler::Sampler;
use super::shadow::Shadow;
use super::upload::{Interruption, LIGHT_BYTES};
use crate::detect::{Detector, Overloaded, Selection, Verdict};
use crate::model::Prepared;
use crate::redact::{masked_name, masked_path};
use crate::request::{Request, Unread};
use crate::settings::{Mode, Policy, ProxySettings};

/// The most characters of any text from a request in a log line.
const LOGGED: usize = 200;
/// Memory for the proxies' requests, and apart from it for the API's calls.
const CHECK_BUDGET: usize = 64 << 20;
const API_BUDGET: usize = 48 << 20;
/// Compression gives ordinary text a ratio of up to about 20.
const COSTLY_RATIO: usize = 32;

pub struct Guard {
    pub detector: Detector,
    pub policy: Arc<Policy>,
    pub proxies: ProxySettings,
    pub check_budget: Arc<Budget>,
    pub api_budget: Arc<Budget>,
    pub metrics: Metrics,
    mode: Mode,
    shadow: Option<Shadow>,
    sampler: Option<Sampler>,
}

/// Does light work at once, and other work away from the threads that serve light requests.
pub async fn work_on<T: Send + 'static>(
    is_light: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if is_light {
        return Ok(work());
    }
    // The error would quote the panic, and that may quote the request.
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| anyhow!("reading the request panicked"))
}

/// Makes a panic the failure of one request.
pub async fn surviving<T, E: From<anyhow::Error>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let done = AssertUnwindSafe(work).catch_unwind().await;
    done.unwrap_or_else(|_| Err(anyhow!("judging the request panicked").into()))
}

impl Guard {
    pub async fn new(server: Server) -> Result<Self> {
        let Server {
            detector,
            shadow,
            mode,
            policy,
            proxies,
            sampling,
        } = server;
        let metrics = Metrics::new(&detector, mode);
        let sampler = match sampling {
            Some(sampling) => Some(Sampler::start(&sampling, metrics.samples.clone()).await?),
            None => None,
        };
        Ok(Self {
            shadow: shadow.map(|shadow| Shadow::start(shadow, metrics.shadow.clone())),
            sampler,
            check_budget: Budget::new(CHECK_BUDGET),
            api_budget: Budget::new(API_BUDGET),
            policy: Arc::new(policy),
            detector,
            proxies,
            metrics,
            mode,
        })
    }

    pub async fn finish(&self) {
        if let Some(sampler) = &self.sampler {
            sampler.finish().await;
        }
    }

    /// The verdicts for a caller of the API, who decides what to do about them. What is sent there
    /// is not traffic, and is never sampled.
    pub async fn judge(&self, route: Route, requests: Vec<Request>) -> Result<Vec<Verdict>> {
        let (policy, detector) = (self.policy.clone(), self.detector.clone());
        let is_light = requests.iter().map(Request::size).sum::<usize>() <= LIGHT_BYTES;
        let (selection, prepared, requests) = work_on(is_light, move || {
            let (selection, parsed) = Selection::of(&requests, &policy);
            let prepared = parsed.into_iter().map(|parsed| detector.prepare(parsed));
            (selection, prepared.collect(), requests)
        })
        .await?;
        let verdicts = selection.complete(self.detect(prepared, false).await?, &self.detector);
        for (request, verdict) in requests.iter().zip(&verdicts) {
            let finding = Finding::of(verdict);
            self.metrics.count(route, finding);
            self.log(
                request,
                finding,
                Some(verdict),
                verdict.reason.as_deref(),
                false,
            );
        }
        Ok(verdicts)
    }

    /// The answer for a proxy. A question that could not be received is answered too.
    pub async fn decide(
        &self,
        route: Route,
        question: impl Future<Output = Result<Question>>,
    ) -> Decision {
        let mut start = Instant::now();
        let examined =
            surviving(async { self.examine(route, question.await?, &mut start).await }).await;
        let decision = examined.unwrap_or_else(|error| {
            let finding = Self::failure(&error);
            Decision {
                reason: (finding == Finding::Unread).then(|| error.to_string()),
                ..self.decision(route, finding)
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

    fn decision(&self, route: Route, finding: Finding) -> Decision {
        let mode = if route == Route::Mirror {
            Mode::Monitor
        } else {
            self.mode
        };
        Decision {
            finding,
            action: finding.action(mode, self.proxies),
            score: None,
            reason: None,
            skipped: 0,
            is_received: false,
        }
    }

    /// Sets `start` to the end of the body.
    async fn examine(
        &self,
        route: Route,
        mut question: Question,
        start: &mut Instant,
    ) -> Result<Decision> {
        *start = Instant::now();
        let is_light = question.is_light();
        if !is_light
            && !question.upload.reserve(WORKING_BYTES)
            && question.upload.interruption == Some(Interruption::Overloaded)
        {
            return Err(Overloaded.into());
        }
        let was_here = question.upload.has_ended();
        let (policy, detector) = (self.policy.clone(), self.detector.clone());
        let sampler = self.sampler.as_ref().filter(|sampler| sampler.wants_next());
        let is_sampled = sampler.is_some();
        let (prepared, mut question) = work_on(is_light, move || {
            let parsed = question.parse(&policy, is_sampled);
            (
                parsed.map(|parsed| Some(detector.prepare(parsed?))),
                question,
            )
        })
        .await?;
        let prepared = prepared?;
        question.upload.finish().await;
        if !was_here {
            *start = Instant::now();
        }
        let is_received = question.upload.interruption.is_none();
        let Some(prepared) = prepared else {
            return Ok(Decision {
                is_received,
                ..self.decision(route, Finding::Excluded)
            });
        };
        // Its text waits for the model as parameters and as pieces.
        question.upload.share.shrink_to(4 * prepared.parsed.size);

        let mut unread = prepared.parsed.unread;
        let skipped = prepared.parsed.skipped.iter().map(|file| file.bytes).sum();
        let sent = question.request.size() + question.upload.received;
        let is_costly = prepared.parsed.size > LIGHT_BYTES.max(COSTLY_RATIO * sent);
        // Where unread text settles the matter, the model is spared its heaviest work.
        let verdict = if unread.is_some() && !self.proxies.allow_unread {
            None
        } else {
            match self.detect(vec![prepared], is_costly).await {
                // A proxy would let it pass.
                Err(error) if is_costly && error.is::<Overloaded>() => {
                    unread = Some(Unread::TooCostly);
                    None
                }
                verdicts => Some(verdicts?.pop().context("the model gave no verdict")?),
            }
        };
        let decision = self.decision(route, verdict.as_ref().map_or(Finding::Unread, Finding::of));
        let reason = unread.map(|unread| unread.to_string());
        let is_blocked = decision.action == Action::Block;
        self.log(
            &question.request,
            decision.finding,
            verdict.as_ref(),
            reason.as_deref(),
            is_blocked,
        );
        if let (Some(sampler), None) = (sampler, unread) {
            sampler.keep(question.request, decision.finding == Finding::Malicious);
        }
        Ok(Decision {
            score: verdict.map(|verdict| verdict.score),
            reason,
            skipped,
            is_received,
            ..decision
        })
    }

    async fn detect(&self, mut requests: Vec<Prepared>, is_costly: bool) -> Result<Vec<Verdict>> {
        let parsed = || {
            requests
                .iter()
                .map(|request| request.parsed.clone())
                .collect()
        };
        let shadowed = self.shadow.as_ref().map(|shadow| (shadow, parsed()));
        let verdicts = match requests.pop_if(|_| is_costly) {
            Some(costly) => self.detector.detect_apart(costly).await?,
            None => self.detector.detect(requests).await?,
        };
        if let Some((shadow, parsed)) = shadowed {
            shadow.compare(parsed, &verdicts);
        }
        for verdict in &verdicts {
            self.metrics.scores.observe(verdict.score.into());
        }
        Ok(verdicts)
    }

    /// Logs a flagged request, without any of its values.
    fn log(
        &self,
        request: &Request,
        finding: Finding,
        verdict: Option<&Verdict>,
        reason: Option<&str>,
        blocked: bool,
    ) {
        if matches!(finding, Finding::Malicious | Finding::Unread) {
            let guilty = verdict
                .filter(|verdict| verdict.malicious)
                .and_then(|verdict| verdict.parameters.first());
            let id = request.header("x-request-id").filter(|id| {
                id.bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            });
            let made_up = || format!("{:016x}", rand::random::<u64>());
            tracing::warn!(
                request_id = id.map_or_else(made_up, |id| clipped(id).into()),
                method = &*masked_name(clipped(&request.method)),
                path = clipped(&masked_path(
                    &request.path()[..request.path().floor_char_boundary(8 * LOGGED)]
                )),
                verdict = finding.name(),
                blocked,
                score = verdict.map(|verdict| verdict.score),
                "in" = guilty.map(|guilty| tracing::field::display(guilty.location)),
                parameter = guilty.map(|guilty| clipped(&guilty.name)),
                reason,
                model = self.detector.digest(),
                "flagged"
            );
        }
    }
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(LOGGED)]
}
