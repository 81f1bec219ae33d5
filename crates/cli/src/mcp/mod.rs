//! The MCP door: a proxy that forwards byte for byte whatever the gate does not change.
//!
//! A client's transport (`stdio`, `listen`) hands messages to a `proxy`, which has `calls` and `answers` judged and
//! talks to the server through an `upstream` (`child`, `remote`).

mod answers;
mod calls;
mod child;
mod headers;
mod listen;
mod listing;
mod message;
mod proxy;
mod remote;
mod stdio;
mod upstream;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use callgate::{Controls, Door, Folders, Gate};
pub use listing::list_tools;

use crate::arguments::{McpProxy, McpServer};

pub const DOOR: Door = Door { name: "mcp", asks: false, rewrites: true };

const TOKEN_VARIABLE: &str = "CALLGATE_AGENT_TOKEN";

/// What the sessions of one proxy share.
pub struct Guard {
    gate: Gate,
    controls: Controls,
    server: McpServer,
    name: String,
    origin: String,
    role: Option<String>,
}

pub fn run(McpProxy { listen, role, server, policy, .. }: McpProxy) -> Result<()> {
    let (gate, controls) = (policy.builder().open()?, Controls::open(&Folders::from_environment()?)?);
    let guard =
        Arc::new(Guard { name: gate.masked(&server.name()), origin: server.origin(), gate, controls, server, role });
    match listen {
        Some(address) => listen::serve(guard, &address),
        None => stdio::serve(guard),
    }
}

fn random_id() -> Result<String> {
    let mut bytes = [0; 15];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// A thread that panics leaves the data whole: every change under these locks is a single step.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
