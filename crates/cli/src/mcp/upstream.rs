//! The way to a server, whichever transport it speaks.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use callgate::effects::ToolDefinition;
use callgate::effects::wildcard::among;
use serde_json::Value;

use super::child::Child;
use super::message::Message;
use super::remote::Remote;
use crate::arguments::{McpServer, PolicyOptions};

/// Words of a command line that start a server and do not name it.
const LAUNCHERS: &str =
    "npx bunx uvx uv pipx pnpm dlx npm exec node bun deno python python3 docker podman run env tool";

const SCRIPTS: [&str; 7] = [".js", ".mjs", ".ts", ".py", ".rb", ".sh", ".jar"];

/// What comes from a server.
pub enum Incoming {
    /// A line or an event, with the request on whose stream it came.
    Bytes(Vec<u8>, Option<Value>),
    /// This request, or else every one, will get no answer.
    Failure(Option<Value>, String),
    /// The server is gone, for this reason.
    End(String),
}

pub type Inbox = Arc<dyn Fn(Incoming) + Send + Sync>;

pub trait Upstream: Send + Sync {
    /// `version` is the session's, and `tool` the one that is called; HTTP repeats both in headers.
    fn send(&self, message: Message, version: Option<&str>, tool: Option<&ToolDefinition>);

    /// Says that a request needs no more answer: it has one, or it was given up.
    fn release(&self, _id: &Value) {}

    /// Ends the session, and with it a server that was started for it.
    fn close(&self);
}

impl McpServer {
    pub fn connect(&self, options: &PolicyOptions, inbox: Inbox) -> Result<Box<dyn Upstream>> {
        Ok(match &self.url {
            Some(url) => Box::new(Remote::new(url, &self.header, inbox)?),
            None if self.sandbox && callgate_sandbox::gate_outside().is_none() => {
                let own = [std::env::current_exe()?.to_string_lossy().into_owned(), "run".to_owned()];
                let words = [&own[..], &options.words()?, &["--".to_owned()], &self.command].concat();
                Box::new(Child::start(&words, self.patience(), inbox)?)
            }
            None => Box::new(Child::start(&self.command, self.patience(), inbox)?),
        })
    }

    pub fn patience(&self) -> Duration {
        Duration::from_millis(self.timeout.0.unsigned_abs())
    }

    /// What the policy and the log call it.
    pub fn name(&self) -> String {
        let host = || Some(self.url.as_ref()?.parse::<axum::http::Uri>().ok()?.host()?.to_owned());
        let stems =
            self.command.iter().filter(|word| !word.starts_with('-') && !word.contains('=')).filter_map(|word| {
                let last = word.rsplit('/').next()?.split(['@', ':']).next()?;
                Some(Path::new(last).file_stem()?.to_str()?.to_owned())
            });
        let program = || stems.into_iter().find(|stem| !among(LAUNCHERS, stem));
        self.name.clone().or_else(host).or_else(program).unwrap_or_else(|| "server".to_owned())
    }

    /// What tells it from every other server. `node server.js` is another one in each folder, and one command may
    /// serve two databases under two names.
    pub fn origin(&self) -> String {
        let is_code =
            |word: &str| SCRIPTS.iter().any(|end| word.ends_with(end)) || self.command[0] == word && word.contains('/');
        let locate = |word: &String| match std::path::absolute(word) {
            Ok(path) if is_code(word) => path.display().to_string(),
            _ => word.clone(),
        };
        let words = self.name.iter().chain(&self.url).cloned().chain(self.command.iter().map(locate));
        words.collect::<Vec<_>>().join("\0")
    }
}
