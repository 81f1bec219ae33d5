//! Lowers an agent's tool call to typed [`Effect`]s: which paths it reads, changes or deletes, where it connects,
//! which SQL it runs, where credentials go.
//!
//! A shell command is followed by a small interpreter, and what programs do is looked up in tables. The crate does no
//! I/O of its own: the file system comes in through [`Disk`].

#![forbid(unsafe_code)]

mod address;
mod code;
mod effect;
mod hazard;
mod machine;
mod options;
mod patch;
pub mod path;
pub mod places;
mod programs;
mod shell;
mod sql;
mod tools;
mod value;
pub mod wildcard;
mod world;

pub use address::{Destination, Network};
pub use effect::{Change, Discarded, Effect, Flow, Nature, Unknown};
pub use hazard::Hazard;
pub use path::{Certainty, Place, Remote};
pub use programs::reference::{Entry as TableEntry, entries as table_entries, program_names};
pub use shell::escapes::unescape;
pub use sql::{SqlKind, SqlStatement};
pub use tools::{ArgumentRole, ToolCall, ToolDefinition, host_tool, name_words, names_a_change};
pub use world::{Context, Disk, Entry, History, NoHistory, Origin};

/// Everything that one call does.
#[derive(Debug, Default)]
pub struct Analysis {
    /// Each effect once, in the order in which they happen.
    pub effects: Vec<Effect>,
    /// The files and folders that the call leaves behind.
    pub written: Vec<Written>,
}

/// A file or folder that a call writes.
#[derive(Debug)]
pub struct Written {
    /// Absolute, with links resolved.
    pub path: String,
    /// It did not exist before.
    pub new: bool,
    /// Where its content comes from, unless it has none of its own.
    pub origin: Option<Origin>,
    /// What is known of that content.
    pub content: Option<String>,
}

/// Works out what `call` would do.
pub fn analyse(call: &ToolCall, context: Context) -> Analysis {
    let mut machine = machine::Machine::new(context);
    tools::lower(&mut machine, call);
    machine.finish()
}
