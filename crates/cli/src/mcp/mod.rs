//! The MCP door: a proxy that forwards byte for byte whatever the gate does not change.
//!
//! A client's transport (`stdio`, `listen`) hands messages to a `proxy`, which has `calls` and `answers` judged and
//! talks to the server through an `upstream` (`child`, `remote`).

mod answers;
mod calls;
mod child;
mod flight;
mod headers;
mod listen;
mod listing;
mod message;
mod proxy;
mod remote;
mod stdio;
mod tasks;
mod upstream;
mod watch;

use std::sync::Arc;

use anyhow::Result;
use callgate::{Controls, Door, Gate, locked};
pub use listing::list_tools;

use crate::arguments::{McpProxy, McpServer, PolicyOptions};
use crate::network::{TOKEN_VARIABLE, random_id};

pub const DOOR: Door = Door { name: "mcp", asks: false, rewrites: true };

/// What the sessions of one proxy share.
pub struct Guard {
    gate: Gate,
    controls: Controls,
    server: McpServer,
    options: PolicyOptions,
    name: String,
    origin: String,
    role: Option<String>,
}

pub fn run(McpProxy { listen, role, server, policy, .. }: McpProxy) -> Result<()> {
    crate::system::keep_freed_memory();
    let gate = policy.builder().open()?;
    let controls = gate.controls();
    let guard = Arc::new(Guard {
        name: gate.masked(&server.name()),
        origin: server.origin(),
        gate,
        controls,
        server,
        options: policy,
        role,
    });
    match listen {
        Some(address) => listen::serve(guard, &address),
        None => stdio::serve(guard),
    }
}
