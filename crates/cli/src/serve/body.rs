//! A request's body: what it may cost, and its JSON.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Service;
use super::problem::Problem;
use crate::intake::{Fault, Intake};

const SIZE_LIMIT: usize = 16 << 20;

/// A parsed value takes many times the two bytes that `0,` does.
const VALUE_LIMIT: usize = 250_000;
const VALUE_COST: usize = 160;

/// A body is held as bytes, as parsed text, and as the copies that inspectors work on.
const BYTE_COST: usize = 4;

const MEMORY_LIMIT: usize = 192 << 20;

/// Time for a body to start, and then the least rate in bytes a second.
const PATIENCE: Duration = Duration::from_secs(5);
const SLOWEST: u32 = 256 << 10;

pub struct Budget(Intake);

/// A body, with its share of the budget.
pub struct Received {
    pub bytes: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Intake {
            room: Arc::new(Semaphore::new(MEMORY_LIMIT)),
            size_limit: SIZE_LIMIT,
            byte_cost: BYTE_COST,
            patience: |size| PATIENCE + Duration::from_secs(size as u64) / SLOWEST,
        })
    }
}

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Received, Problem> {
        let (bytes, mut share) = self.0.read(body).await.map_err(problem)?;
        match values_in(&bytes) {
            values @ ..=VALUE_LIMIT => share.merge(self.0.share(values * VALUE_COST).map_err(problem)?),
            _ => {
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "a body may hold 250,000 JSON values at most"));
            }
        }
        Ok(Received { bytes, _share: share })
    }
}

fn problem(fault: Fault) -> Problem {
    let cause = match fault {
        Fault::TooLarge => "a body may hold 16 MiB at most",
        Fault::TooSlow => "the body came too slowly",
        Fault::CutShort => "the body was cut short",
        Fault::NoRoom => "too many large requests are open",
    };
    Problem::new(fault.status(), cause)
}

impl Received {
    /// The parser's message may quote a value, so it is masked.
    pub fn parse<T: DeserializeOwned>(&self, service: &Service) -> Result<T, Problem> {
        let bytes = if self.bytes.is_empty() { b"{}" } else { &self.bytes[..] };
        callgate::json::parse(bytes).map_err(|error| {
            let cause = service.gate().masked(&callgate::json::shortened(&error.to_string(), 2000));
            Problem::invalid(format!("the body is not valid: {}", callgate::json::shortened(&cause, 300)))
        })
    }
}

impl FromRequest<Arc<Service>> for Received {
    type Rejection = Problem;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Problem> {
        service.budget.read(request.into_body()).await
    }
}

/// At least as many as there are. Strings are left out of the count only where that decides.
fn values_in(json: &[u8]) -> usize {
    let all = memchr::memchr3_iter(b',', b'[', b'{', json).count();
    if all < VALUE_LIMIT / 16 {
        return all;
    }
    let (mut in_string, mut escaped) = (false, false);
    let is_structure = |byte: &&u8| {
        in_string ^= **byte == b'"' && !escaped;
        escaped = **byte == b'\\' && !escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    };
    json.iter().filter(is_structure).count()
}
