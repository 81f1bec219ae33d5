//! Reads a request's body within limits of size and time, and of the memory that all requests use together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::Service;
use super::problem::Problem;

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

pub struct Budget(Arc<Semaphore>);

/// A body, with its share of the budget.
pub struct Received {
    pub bytes: Vec<u8>,
    _shares: Vec<OwnedSemaphorePermit>,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MEMORY_LIMIT)))
    }
}

impl Budget {
    pub async fn read(&self, mut body: Body) -> Result<Received, Problem> {
        let too_large =
            |limit: &str| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may hold {limit} at most"));
        if body.size_hint().lower() > SIZE_LIMIT as u64 {
            return Err(too_large("16 MiB"));
        }
        let (start, mut bytes, mut shares) = (Instant::now(), Vec::new(), Vec::new());
        while !body.is_end_stream() {
            let deadline = start + PATIENCE + Duration::from_secs(bytes.len() as u64) / SLOWEST;
            let frame = timeout_at(deadline, body.frame()).await;
            let frame = frame.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?;
            let Some(frame) = frame.transpose().map_err(|_| Problem::invalid("the body was cut short"))? else { break };
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > SIZE_LIMIT {
                return Err(too_large("16 MiB"));
            }
            self.charge(&mut shares, data.len() * BYTE_COST)?;
            bytes.extend_from_slice(&data);
        }
        match values_in(&bytes) {
            values @ ..=VALUE_LIMIT => self.charge(&mut shares, values * VALUE_COST)?,
            _ => return Err(too_large("250,000 JSON values")),
        }
        Ok(Received { bytes, _shares: shares })
    }

    fn charge(&self, shares: &mut Vec<OwnedSemaphorePermit>, cost: usize) -> Result<(), Problem> {
        let share = Arc::clone(&self.0).try_acquire_many_owned(cost as u32);
        let share =
            share.map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "too many large requests are open"))?;
        match shares.first_mut() {
            Some(held) => held.merge(share),
            None => shares.push(share),
        }
        Ok(())
    }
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
