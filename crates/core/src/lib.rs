//! The decision core of callgate: events in, verdicts out.
//!
//! It does no I/O of its own. The file system comes in through [`callgate_effects::Disk`], and stored state as plain
//! values that the `callgate` crate loads and saves.

#![forbid(unsafe_code)]

pub mod approvals;
pub mod baseline;
mod chain;
mod event;
mod hasher;
mod inspector;
pub mod inspectors;
pub mod json;
pub mod ledger;
pub mod marks;
pub mod policy;
pub mod rules;
pub mod session;
mod surroundings;
mod tool_name;
mod verdict;

pub use chain::Chain;
pub use event::{Event, EventError, Payload, Relay};
pub use hasher::Hasher;
pub use inspector::{Failure, InspectError, Inspector, Report, Stage, Subject};
pub use policy::Policy;
pub use surroundings::{Surroundings, Zone};
pub use tool_name::ToolName;
pub use verdict::{Action, Finding, Pending, Verdict};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;
