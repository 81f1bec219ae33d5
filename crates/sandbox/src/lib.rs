//! Confines a process to what the policy allows, with no root, daemon or image.
//!
//! A [`Plan`] says what is visible, writable and reachable. On Linux, bubblewrap builds the namespaces from it, and
//! this same program then runs inside as their first process: it adds Landlock and seccomp, starts the command and
//! holds it to its limits. The program outside is the only way to the network and to the gate.

#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux can carry a plan out"))]

mod environment;
mod explain;
mod guard;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod plan;
mod project;
mod proxy;
mod settings;
mod tables;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use callgate_core::Finding;
#[cfg(target_os = "linux")]
pub use linux::{Launch, enter, gate_outside, support};
pub use plan::{Draft, Places, Plan};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{Launch, enter, gate_outside, support};

/// The first argument with which the sandbox starts this program again, which must then call [`enter`].
pub const INSIDE: &str = "sandbox-helper";

/// The gate, as a running sandbox needs it.
pub trait Overseer: Send + Sync + 'static {
    /// Records what the sandbox allowed or refused, and returns whether that worked.
    fn record(&self, finding: Finding) -> bool;

    /// Tells the user something.
    fn tell(&self, text: &str);

    /// Whether the kill switch covers this run.
    fn is_stopped(&self) -> bool;

    /// Answers a hook that runs inside.
    fn answer_hook(&self, hook: UnixStream);
}

/// How a command ended.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Ending {
    /// With this status.
    Exited(u8),
    /// By this signal.
    Signalled(i32),
    /// The sandbox ended it, or could not start it.
    Cut {
        /// The status to pass on.
        status: u8,
        /// What to tell the user.
        why: String,
    },
}

/// Why nothing was run.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// This machine cannot confine a process. The message has the fix.
    #[error("{0}")]
    Unavailable(String),
    /// A path cannot be given to the sandbox.
    #[error("cannot give {} to the sandbox: {}", .0.display(), .1)]
    Path(PathBuf, String),
    /// A system call failed.
    #[error("cannot set the sandbox up: {0}")]
    Io(#[from] std::io::Error),
}
