//! Reads requests' bodies within limits of size and time, and of the memory that they use together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

pub struct Intake {
    /// The bytes of memory that are left.
    pub room: Arc<Semaphore>,
    pub size_limit: usize,
    /// Bytes of memory for each byte of a body.
    pub byte_cost: usize,
    /// The time that a body may take, by how much of it has come.
    pub patience: fn(usize) -> Duration,
}

#[derive(Clone, Copy)]
pub enum Fault {
    TooLarge,
    TooSlow,
    CutShort,
    NoRoom,
}

impl Intake {
    /// The body, with its share of the memory.
    pub async fn read(&self, mut body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit), Fault> {
        if body.size_hint().lower() > self.size_limit as u64 {
            return Err(Fault::TooLarge);
        }
        let (start, mut bytes, mut share) = (Instant::now(), Vec::new(), self.share(0)?);
        while !body.is_end_stream() {
            let frame = timeout_at(start + (self.patience)(bytes.len()), body.frame()).await;
            let Some(frame) = frame.map_err(|_| Fault::TooSlow)? else { break };
            let data = frame.map_err(|_| Fault::CutShort)?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > self.size_limit {
                return Err(Fault::TooLarge);
            }
            share.merge(self.share(data.len() * self.byte_cost)?);
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, share))
    }

    pub fn share(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Fault> {
        Arc::clone(&self.room).try_acquire_many_owned(bytes as u32).map_err(|_| Fault::NoRoom)
    }
}

impl Fault {
    pub fn status(self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::CutShort => StatusCode::BAD_REQUEST,
            Self::NoRoom => StatusCode::TOO_MANY_REQUESTS,
        }
    }
}
