//! `GET /metrics`. No label names an agent, a session or a target, so any token may read them.

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use callgate::{Decision, Event, locked};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::access::Anyone;
use super::problem::{Answer, Problem, Shared};

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    registry: Registry,
    decisions: Family<Labels<2>, Counter>,
    objections: Family<[(&'static str, String); 1], Counter>,
    seconds: Histogram,
    errors: Counter,
    pub unauthorised: Counter,
    pub notices: Family<Labels<2>, Counter>,
    pending: Gauge,
    store_up: Gauge,
    policy_valid: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("callgate");
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let buckets = Histogram::new(exponential_buckets(25e-6, 4.0, 10));
        Self {
            decisions: add(&mut registry, "decisions", "Events that this server has judged", Family::default()),
            objections: add(&mut registry, "objections", "Findings that asked or denied, by rule", Family::default()),
            seconds: add(&mut registry, "decision_seconds", "Time to judge and record an event", buckets),
            errors: add(&mut registry, "errors", "Events refused because they could not be judged", Counter::default()),
            unauthorised: add(&mut registry, "unauthorised", "Requests without a valid token", Counter::default()),
            notices: add(&mut registry, "notices", "Notices that were sent or dropped", Family::default()),
            pending: add(&mut registry, "approvals_pending", "Questions that wait for a person", Gauge::default()),
            store_up: add(&mut registry, "store_up", "Whether the store answers", Gauge::default()),
            policy_valid: add(
                &mut registry,
                "policy_valid",
                "Whether the policy on disk is in force",
                Gauge::default(),
            ),
            registry,
        }
    }

    pub fn count(&self, event: &Event, decision: &Decision, took: Duration) {
        self.decisions.get_or_create(&[("type", event.kind()), ("action", decision.verdict.action.name())]).inc();
        self.seconds.observe(took.as_secs_f64());
        self.errors.inc_by(decision.error().is_some().into());
        for finding in decision.verdict.objections() {
            self.objections.get_or_create(&[("rule", finding.rule.replace(['"', '\\', '\n'], "_"))]).inc();
        }
    }
}

pub async fn export(service: Shared, _: Anyone) -> Answer {
    let (metrics, mut text) = (&service.metrics, String::new());
    let pending = service.off_thread(|service| Ok(service.controls.pending()?.len())).await;
    metrics.store_up.set((pending.is_ok() && !service.is_failing.load(Ordering::Relaxed)).into());
    metrics.pending.set(pending.unwrap_or_default() as i64);
    metrics.policy_valid.set(locked(&service.policy_error).is_none().into());
    prometheus_client::encoding::text::encode(&mut text, &metrics.registry)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}
