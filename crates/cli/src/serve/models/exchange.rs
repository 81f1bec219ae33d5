//! A model's answer on its way to the client: its text is masked as it comes, and its calls wait for their verdicts.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use callgate::json;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_stream::wrappers::ReceiverStream;

use super::api::{Api, Stream, Texts, Turn};
use super::context::Context;
use super::request::Prepared;
use super::upstream::fault;
use crate::serve::Service;
use crate::serve::problem::Problem;
use crate::sse;

/// How often a stream that is being held shows that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// The same while the provider is sending what does not go on yet.
const ECHO: Duration = Duration::from_millis(500);

type Sender = mpsc::Sender<Result<Vec<u8>, Infallible>>;

pub struct Exchange {
    context: Context,
    api: &'static dyn Api,
    stream: Box<dyn Stream>,
    texts: Texts,
}

impl Exchange {
    pub fn new(service: Arc<Service>, api: &'static dyn Api, Prepared { facts, stream, filter, .. }: Prepared) -> Self {
        Self { context: Context::new(service, facts), api, stream, texts: Texts::new(filter) }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub async fn whole(mut self, mut answer: reqwest::Response) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.context.next(&mut answer, bytes.len()).await? {
            bytes.extend_from_slice(&chunk);
        }
        let mut answer =
            Value::Object(json::parse(&bytes).map_err(|_| fault("sent an answer that is no JSON object"))?);
        let turn = self.api.inspect(&mut answer, &mut self.texts).map_err(|what| fault(&format!("sent {what}")))?;
        let refusals = self.context.conclude(turn, &self.texts).await?;
        self.api.refuse(&mut answer, &refusals);
        Ok(answer.to_string().into())
    }

    pub fn stream(mut self, answer: reqwest::Response) -> Body {
        let (client, body) = mpsc::channel(16);
        tokio::spawn(async move {
            let last = match self.relay(answer, &client).await {
                Ok(last) => last,
                Err(problem) => sse::write(&[self.api.error(&problem.message)], self.stream.names_events()),
            };
            client.send(Ok(last)).await
        });
        Body::from_stream(ReceiverStream::new(body))
    }

    /// Returns the last bytes for the client.
    async fn relay(&mut self, answer: reqwest::Response, client: &Sender) -> Result<Vec<u8>, Problem> {
        let read = self.read(answer, client).await;
        let (turn, named) = (self.stream.turn(&mut self.texts), self.stream.names_events());
        if !matches!(read, Ok(None)) {
            // What it used counts all the same.
            let _ = self.context.record(&Turn { is_whole: false, ..turn }, &self.texts).await?;
            return read.map(|error| sse::write(error.as_slice(), named));
        }
        let refusals = {
            let mut concluding = pin!(self.context.conclude(turn, &self.texts));
            loop {
                match timeout(HEARTBEAT, &mut concluding).await {
                    Ok(refusals) => break refusals?,
                    Err(_) => {
                        client.send(Ok(b": waiting for a person\n\n".into())).await.map_err(|_| Problem::internal())?
                    }
                }
            }
        };
        let mut last = sse::write(&self.stream.finish(&mut self.texts, &refusals), named);
        last.extend_from_slice(if named { b"" } else { b"data: [DONE]\n\n" });
        Ok(last)
    }

    /// Reads to the end of the answer, or up to an error of the provider's, which it returns.
    async fn read(&mut self, mut answer: reqwest::Response, client: &Sender) -> Result<Option<Value>, Problem> {
        let (mut reader, mut size, mut is_closed) = (sse::Reader::default(), 0, false);
        let mut last_sent = Instant::now();
        while !self.stream.is_complete(is_closed) {
            let next = tokio::select! {
                next = self.context.next(&mut answer, size), if !is_closed => next?,
                () = client.closed(), if !is_closed => None,
                else => None,
            };
            if next.is_none() && std::mem::replace(&mut is_closed, true) {
                return Err(fault("broke its answer off"));
            }
            size += next.as_ref().map_or(0, |chunk| chunk.len());
            let (mut going_on, mut outcome) = (Vec::new(), None);
            for data in reader.push(&next.unwrap_or_default()) {
                match json::parse(&data).map(Value::Object) {
                    _ if outcome.is_some() || self.stream.is_complete(is_closed) => {}
                    Ok(event) if event["type"] == "error" || !event["error"].is_null() => {
                        outcome = Some(Ok(Some(only_error(event))))
                    }
                    Ok(event) => match self.stream.take(event, &mut self.texts) {
                        Ok(events) => going_on.extend(events),
                        Err(what) => outcome = Some(Err(fault(&format!("sent {what}")))),
                    },
                    Err(_) if data.trim_ascii() == b"[DONE]" => is_closed = true,
                    Err(_) => outcome = Some(Err(fault("sent an event that is no JSON object"))),
                }
            }
            if !going_on.is_empty() || last_sent.elapsed() > ECHO {
                let bytes = Some(sse::write(&going_on, self.stream.names_events())).filter(|bytes| !bytes.is_empty());
                is_closed |= client.send(Ok(bytes.unwrap_or_else(|| b":\n\n".into()))).await.is_err();
                last_sent = Instant::now();
            }
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
        // Reading the little that is left lets the connection be used again.
        tokio::spawn(timeout(HEARTBEAT, async move { answer.chunk().await }));
        Ok(None)
    }
}

/// An error goes on unchecked, so nothing that could hold a call may come with it.
fn only_error(mut event: Value) -> Value {
    if let Some(members) = event.as_object_mut() {
        members.retain(|key, member| key == "error" || !(member.is_object() || member.is_array()));
    }
    event
}
