//! One turn's dealings with the gate: its reply and its calls are judged, and the kill switch can end it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use callgate::effects::ToolDefinition;
use callgate::{Action, Decision, Event, Link, Payload, json};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::DOOR;
use super::api::{CALL_LIMIT, Call, TOO_MANY_CALLS, Texts, Turn};
use super::request::{Facts, clue};
use super::upstream::fault;
use crate::serve::Service;
use crate::serve::approvals::Standing;
use crate::serve::problem::Problem;

/// Bytes of one answer, as the provider sends it.
const ANSWER_LIMIT: usize = 64 << 20;

pub struct Context {
    service: Arc<Service>,
    request: Facts,
    changes: Mutex<watch::Receiver<()>>,
}

impl Context {
    pub fn new(service: Arc<Service>, request: Facts) -> Self {
        Self { changes: Mutex::new(service.changes.subscribe()), service, request }
    }

    /// Does something unless the kill switch comes first.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Problem> {
        let (mut work, mut changes) = (pin!(work), self.changes.lock().await);
        loop {
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                done = &mut work => return Ok(done),
            }
            if self
                .service
                .off_thread(|service| Ok(service.controls.halts()?))
                .await?
                .covers(&self.request.base.session)
            {
                return Err(Problem::new(StatusCode::FORBIDDEN, "callgate: a person has stopped this agent"));
            }
        }
    }

    /// `size` is how much has come already.
    pub async fn next(
        &self,
        answer: &mut reqwest::Response,
        size: usize,
    ) -> Result<Option<axum::body::Bytes>, Problem> {
        if size > ANSWER_LIMIT {
            return Err(fault("sent more than 64 MiB"));
        }
        self.unless_stopped(answer.chunk()).await?.map_err(|_| fault("broke its answer off"))
    }

    /// Returns the refusal for each call that has one.
    pub async fn conclude(&self, turn: Turn, texts: &Texts) -> Result<Vec<Option<String>>, Problem> {
        let reply = self.record(&turn, texts).await?;
        if reply.verdict.action > Action::Allow {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("callgate withheld the model's answer.\n{}", reply.verdict.explanation()),
            ));
        }
        if turn.calls.len() > CALL_LIMIT {
            return Err(fault(&format!("sent {TOO_MANY_CALLS}")));
        }
        let deadline =
            Instant::now() + Duration::from_millis(self.service.gate().policy().approval_wait().unsigned_abs());
        // Every question is put before any is waited for.
        let mut decided = Vec::new();
        for call in &turn.calls {
            decided.push(self.decide(call).await?);
        }
        let mut refusals = Vec::new();
        for (call, mut decision) in turn.calls.iter().zip(decided) {
            if let Some(approval) = &decision.verdict.approval
                && self.service.wait(&approval.id, &self.request.token, deadline).await? != Standing::Pending
            {
                decision = self.decide(call).await?;
            }
            refusals.push((decision.verdict.action > Action::Allow).then(|| {
                format!("[The call of {} was not made.]\n{}", json::shortened(&call.name, 100), decision.message())
            }));
        }
        self.link(turn, texts, &refusals).await?;
        Ok(refusals)
    }

    pub async fn record(&self, turn: &Turn, texts: &Texts) -> Result<Decision, Problem> {
        let request = &self.request;
        let schema = request.schema.as_ref().filter(|_| turn.is_whole && turn.calls.is_empty());
        let text = if schema.is_some() { texts.last_original().to_owned() } else { texts.original() };
        let format =
            schema.and_then(|schema| ToolDefinition::deserialize(json!({ "name": "", "outputSchema": schema })).ok());
        let mut usage = turn.usage.as_object().cloned().unwrap_or_default();
        usage.insert("model".to_owned(), request.model.as_str().into());
        let (size, offered) = (text.len(), format.map(|format| (Arc::new(format), false)));
        let (payload, reasoning) =
            (Payload::Reply { text: text.into() }, Some(turn.reasoning.clone()).filter(|text| !text.is_empty()));
        self.service
            .decide(
                &DOOR,
                &Arc::new(Event { payload, usage: Some(usage.into()), offered, reasoning, ..request.base.clone() }),
                size,
            )
            .await
    }

    async fn decide(&self, call: &Call) -> Result<Decision, Problem> {
        let arguments = call.arguments.clone().unwrap_or_default();
        let (size, payload) = (json::size(&arguments), Payload::Call { tool: call.name.clone(), arguments });
        let event = Arc::new(Event { payload, id: Some(call.id.clone()), ..self.request.base.clone() });
        match call.arguments {
            Some(_) => self.service.decide(&DOOR, &event, size).await,
            None => {
                self.service
                    .off_thread(move |service| {
                        Ok(service.gate().refuse(&DOOR, Some(&event), "its arguments are not a JSON object"))
                    })
                    .await
            }
        }
    }

    /// Leaves what the next request is recognised by, and what a provider that keeps the turn must then be told.
    async fn link(&self, turn: Turn, texts: &Texts, refusals: &[Option<String>]) -> Result<(), Problem> {
        let judged = || turn.calls.iter().zip(refusals);
        let last_call = judged().rfind(|(_, refusal)| refusal.is_none()).map(|(call, _)| call.id.as_str());
        let said =
            last_call.or(refusals.iter().flatten().next_back().map(String::as_str)).unwrap_or(texts.last_shown());
        let owed = judged().filter_map(|(call, refusal)| refusal.as_ref().and(call.unmade.clone()));
        let plain = Link { session: self.request.base.session.clone(), ..Link::default() };
        let stored = Link {
            owed: owed.collect(),
            called: turn.calls.iter().map(|call| (call.id.clone(), call.name.clone())).collect(),
            ..plain.clone()
        };
        let mut links = Vec::from_iter(turn.stored_as.into_iter().map(|id| (id, stored.clone())));
        links.extend((!self.request.is_named).then(|| (clue(&self.request.asked, said), plain)));
        let owner = self.request.token.name.clone();
        match links.is_empty() {
            true => Ok(()),
            false => self.service.off_thread(move |service| Ok(service.controls.add_links(&owner, links)?)).await,
        }
    }
}
