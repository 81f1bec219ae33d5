//! `POST /v1/events`

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::http::StatusCode;
use callgate::{Action, Decision, Door, Event, Token};

use super::Service;
use super::access::Agent;
use super::approvals::{Standing, Wait};
use super::body::Received;
use super::problem::{Answer, Problem, Shared, reply};

const DOOR: Door = Door { name: "http", asks: false, rewrites: true };

const BATCH_LIMIT: usize = 1000;
const ID_LIMIT: usize = 256;

/// A larger body is judged on another thread, where it holds up no other request.
const SMALL: usize = 16 << 10;

pub async fn decide(
    service: Shared,
    Agent(token): Agent,
    wait: Result<Query<Wait>, QueryRejection>,
    body: Received,
) -> Answer {
    let deadline = wait?.deadline();
    if body.bytes.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'[') {
        if deadline.is_some() {
            return Err(Problem::invalid("`wait` is for one event at a time"));
        }
        return service.off_thread(move |service| batch(service, &token, &body)).await;
    }
    let event = Arc::new(service.owned(&token, body.parse(&service)?)?);
    let mut decision = service.decide(&DOOR, &event, body.bytes.len()).await?;
    if let Some((approval, deadline)) = decision.verdict.approval.as_ref().zip(deadline)
        && service.wait(&approval.id, &token, deadline).await? != Standing::Pending
    {
        decision = service.decide(&DOOR, &event, body.bytes.len()).await?;
    }
    reply(&decision.verdict)
}

/// Nothing is judged unless every event is valid.
fn batch(service: &Service, token: &Token, body: &Received) -> Answer {
    let events: Vec<Event> = body.parse(service)?;
    if events.len() > BATCH_LIMIT {
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "a batch may hold 1,000 events at most"));
    }
    let events = events.into_iter().map(|event| service.owned(token, event)).collect::<Result<Vec<_>, _>>()?;
    let decisions = service.decide_here(&DOOR, &Vec::from_iter(&events));
    reply(&Vec::from_iter(decisions.iter().map(|decision| &decision.verdict)))
}

impl Service {
    /// The event with the identity of its token, whatever it says of itself.
    pub fn owned(&self, token: &Token, event: Event) -> Result<Event, Problem> {
        if [Some(&event.session), event.parent.as_ref()].into_iter().flatten().any(|id| id.len() > ID_LIMIT) {
            return Err(Problem::invalid("a session's id may have 256 bytes at most"));
        }
        let (owner, role, user) = (Some(token.name.clone()), token.role.clone(), token.user.clone());
        Ok(Event { agent: owner.clone(), owner, role, user, elsewhere: self.agents_elsewhere, ..event })
    }

    /// `size` is about how many bytes the event has.
    pub async fn decide(
        self: &Arc<Self>,
        door: &'static Door,
        event: &Arc<Event>,
        size: usize,
    ) -> Result<Decision, Problem> {
        let decision = match size <= SMALL && !self.controls.is_remote() && !self.gate().may_wait(event) {
            true => self.rounds.decide(door, event).await,
            false => {
                let event = Arc::clone(event);
                self.off_thread(move |service| Ok(service.decide_here(door, &[&event]).pop())).await?
            }
        };
        decision.ok_or_else(Problem::internal)
    }

    pub fn decide_here(&self, door: &Door, events: &[&Event]) -> Vec<Decision> {
        let start = Instant::now();
        let decisions = self.gate().decide_all(door, events);
        let took = start.elapsed();
        for (event, decision) in events.iter().zip(&decisions) {
            self.metrics.count(event, decision, took);
            let agent = event.agent.as_deref();
            if let Some(error) = decision.error() {
                // A long wait was for the files' lock. The watcher clears this once that answers again.
                if !self.is_failing.fetch_or(took.as_secs() > 0 && !self.controls.is_remote(), Ordering::Relaxed) {
                    tracing::error!(agent, error, "an event could not be judged");
                }
            } else if let Some(finding) = decision.verdict.objections().next() {
                let message = if decision.verdict.action == Action::Ask { "asked" } else { "denied" };
                tracing::info!(agent, door = door.name, rule = &*finding.rule, "{message}");
            }
        }
        decisions
    }
}
