//! The definitions of MCP servers' tools as they were first seen, so that a later change is noticed.

use std::collections::BTreeMap;

use callgate_effects::ToolDefinition;
use serde::{Deserialize, Serialize};

use crate::{Controls, Error, Hasher};

pub const PINS: &str = "pins";

/// By [`key`].
pub type Pins = BTreeMap<String, PinnedServer>;

/// One server's tools.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PinnedServer {
    /// What it was last called.
    pub name: String,
    /// By their names.
    pub tools: BTreeMap<String, Pin>,
}

/// One tool, with any secret in its definition masked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// As it was first seen, or last accepted.
    pub accepted: ToolDefinition,
    /// As the server now offers it, if that differs.
    pub changed: Option<ToolDefinition>,
}

/// A server's command line may hold a secret, so only its hash is stored. A dry run has no key to hash it under.
pub fn key(origin: &str) -> String {
    format!("{:016x}", Hasher::new(&[0; 16]).of(&[origin]))
}

impl Controls {
    /// Every server whose tools are pinned.
    pub fn pinned_servers(&self) -> Result<Vec<PinnedServer>, Error> {
        Ok(self.store.load::<Pins>(PINS)?.values().cloned().collect())
    }

    /// The tools that the server at `origin` offered last.
    pub fn last_offered(&self, origin: &str) -> Result<Vec<ToolDefinition>, Error> {
        let pins = self.store.load::<Pins>(PINS)?;
        let tools = pins.get(&key(origin)).into_iter().flat_map(|server| server.tools.values());
        Ok(tools.map(|pin| pin.changed.as_ref().unwrap_or(&pin.accepted).clone()).collect())
    }

    /// Accepts the changes in `shown`, unless the server has changed again since.
    pub fn accept(&self, shown: &PinnedServer) -> Result<(), Error> {
        self.change(PINS, format!("accepted the changed tools of {}", shown.name), |pins: &mut Pins| {
            let moved_on = || Error::NotFound(format!("{} has changed again; look at it once more", shown.name));
            for pin in pins.values_mut().find(|server| *server == shown).ok_or_else(moved_on)?.tools.values_mut() {
                if let Some(changed) = pin.changed.take() {
                    pin.accepted = changed;
                }
            }
            Ok(())
        })
    }
}
