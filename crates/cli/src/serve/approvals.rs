//! Questions and answers: what waits, waiting for it, answering it, and the grants that stand.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use callgate::Token;
use callgate::approvals::Scope;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout_at};

use super::Service;
use super::access::{Anyone, Approver};
use super::body::Received;
use super::problem::{Answer, Problem, Shared, reply};

const LONGEST_WAIT: u64 = 3600;

/// The least time between two looks at the store for one waiting request.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// In seconds.
    wait: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Pending,
    Approved,
    Denied,
    /// The kill switch covers its session.
    Stopped,
    /// It has expired, made way for newer ones, or been used.
    Gone,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    allow: bool,
    scope: Option<Scope>,
}

impl Wait {
    pub fn deadline(&self) -> Option<Instant> {
        self.wait.map(|seconds| Instant::now() + Duration::from_secs(seconds.min(LONGEST_WAIT)))
    }
}

pub async fn list(service: Shared, _: Approver) -> Answer {
    service
        .off_thread(|service| reply(&service.controls.pending()?.iter().map(|open| open.shown()).collect::<Vec<_>>()))
        .await
}

pub async fn status(
    service: Shared,
    Anyone(token): Anyone,
    Path(id): Path<String>,
    wait: Result<Query<Wait>, QueryRejection>,
) -> Answer {
    match service.wait(&id, &token, wait?.deadline().unwrap_or_else(Instant::now)).await? {
        Standing::Gone => Err(Problem::new(StatusCode::NOT_FOUND, "no such approval is open; send the event again")),
        standing => reply(&json!({ "id": id, "status": standing })),
    }
}

pub async fn answer(service: Shared, Approver(token): Approver, Path(id): Path<String>, body: Received) -> Answer {
    let Given { allow, scope } = body.parse(&service)?;
    let give = move |service: &Service| {
        let approval = service.controls.used_by(&token.name).answer(&id, allow, scope.unwrap_or(Scope::Once))?;
        service.changes.send_replace(());
        reply(&json!({ "id": approval.id, "status": if allow { Standing::Approved } else { Standing::Denied } }))
    };
    service.off_thread(give).await
}

pub async fn grants(service: Shared, _: Approver) -> Answer {
    service
        .off_thread(|service| reply(&service.controls.grants()?.iter().map(|grant| grant.shown()).collect::<Vec<_>>()))
        .await
}

pub async fn revoke(service: Shared, Approver(token): Approver, Path(id): Path<String>) -> Answer {
    service
        .off_thread(move |service| {
            service
                .controls
                .used_by(&token.name)
                .revoke(&id)
                .map_or_else(|error| Err(error.into()), |()| reply(&json!({})))
        })
        .await
}

impl Service {
    /// Waits until a question is no longer open, or until `deadline`. To an agent, another's question does not exist.
    pub async fn wait(self: &Arc<Self>, id: &str, token: &Token, deadline: Instant) -> Result<Standing, Problem> {
        let mut changes = self.changes.subscribe();
        loop {
            let (id, token) = (id.to_owned(), token.clone());
            let (standing, left) = self.off_thread(move |service| service.standing(&id, &token)).await?;
            if standing != Standing::Pending || Instant::now() >= deadline || self.is_closing.load(Ordering::Relaxed) {
                return Ok(standing);
            }
            sleep(PAUSE).await;
            // Either way it is time for another look.
            let _ = timeout_at(deadline.min(Instant::now() + left), changes.changed()).await;
        }
    }

    /// With the time that a question has left.
    fn standing(&self, id: &str, token: &Token) -> Result<(Standing, Duration), Problem> {
        if !self.access.is_own(token) && self.controls.tokens()?.iter().all(|known| known.digest != token.digest) {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "this token has been revoked"));
        }
        let (approvals, now) = (self.controls.approvals()?, Timestamp::now().as_millisecond());
        let may_see = |owner: &Option<String>| token.approver || owner.as_ref() == Some(&token.name);
        if let Some(open) = approvals.open(now).find(|open| open.id == id && may_see(&open.owner)) {
            let halts = self.controls.halts()?;
            let is_stopped = open.subagent.iter().chain([&open.session]).any(|session| halts.covers(session));
            let standing = if is_stopped { Standing::Stopped } else { Standing::Pending };
            return Ok((standing, Duration::from_millis(open.expires.abs_diff(now))));
        }
        let grant = approvals.standing(now).find(|grant| grant.id == id && may_see(&grant.owner));
        let standing = grant.map(|grant| if grant.allows { Standing::Approved } else { Standing::Denied });
        Ok((standing.unwrap_or(Standing::Gone), Duration::ZERO))
    }
}
