//! Asks a server for its tools, as a client of its own.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use callgate::effects::ToolDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::message::Message;
use super::upstream::{Incoming, Upstream};
use crate::arguments::{McpServer, PolicyOptions};

const PAGE_LIMIT: usize = 1000;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

struct Client {
    upstream: Box<dyn Upstream>,
    incoming: mpsc::Receiver<Incoming>,
    patience: Duration,
    version: Option<String>,
    requests: u64,
}

pub fn list_tools(server: &McpServer, options: &PolicyOptions) -> Result<Vec<ToolDefinition>> {
    let (sender, incoming) = mpsc::channel();
    let upstream = server.connect(options, Arc::new(move |incoming| _ = sender.send(incoming)))?;
    let mut client =
        Client { upstream, incoming, patience: server.patience().min(LONGEST_WAIT), version: None, requests: 0 };
    let tools = client.list();
    client.upstream.close();
    tools
}

impl Client {
    fn list(&mut self) -> Result<Vec<ToolDefinition>> {
        let me = json!({ "name": "callgate", "version": env!("CARGO_PKG_VERSION") });
        let hello = self
            .request("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me }))?;
        self.version = hello["result"]["protocolVersion"].as_str().map(str::to_owned);
        let mut params = json!({});
        match self.version.as_deref() {
            None => {
                params["_meta"] = json!({
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientCapabilities": {},
                    "io.modelcontextprotocol/clientInfo": me,
                });
            }
            version => self.upstream.send(Message::notification("notifications/initialized", json!({})), version, None),
        }
        let mut tools = Vec::new();
        for _ in 0..PAGE_LIMIT {
            let answer = self.request("tools/list", params.clone())?;
            tools.extend(
                Vec::<ToolDefinition>::deserialize(&answer["result"]["tools"])
                    .ok()
                    .context("the server gave no list of tools")?,
            );
            let Some(cursor) = answer["result"]["nextCursor"].as_str() else { return Ok(tools) };
            params["cursor"] = cursor.into();
        }
        bail!("the server's list of tools has more than {PAGE_LIMIT} pages")
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        self.requests += 1;
        let id = Value::from(self.requests);
        self.upstream.send(Message::request(&id, method, params), self.version.as_deref(), None);
        loop {
            match self.incoming.recv_timeout(self.patience).ok().context("the server did not answer in time")? {
                Incoming::Bytes(bytes, _) => match Message::parse(bytes) {
                    Ok(answer) if answer.method().is_none() && answer.id().is_none_or(|answered| *answered == id) => {
                        self.upstream.release(&id);
                        return Ok(answer.value);
                    }
                    _ => {}
                },
                Incoming::Failure(failed, _) if failed.as_ref().is_some_and(|failed| *failed != id) => {}
                Incoming::Failure(_, problem) | Incoming::End(problem) => bail!("{problem}"),
            }
        }
    }
}
