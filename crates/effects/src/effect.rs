//! What a call does, in the terms that rules speak.

use std::fmt;

use serde::Serialize;

use crate::address::Destination;
use crate::hazard::Hazard;
use crate::path::Place;
use crate::sql::SqlStatement;

/// One thing that a call does.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Effect {
    /// Reads a file or lists a folder.
    Read {
        #[serde(flatten)]
        place: Place,
    },
    /// Creates or changes a file.
    Write {
        #[serde(flatten)]
        place: Place,
        how: Change,
    },
    /// Removes a file, or with `tree` everything below it too. What is `moved` lives on elsewhere.
    Delete {
        #[serde(flatten)]
        place: Place,
        tree: bool,
        moved: bool,
    },
    /// Has git throw away `what` in the repository at `place`, limited to `paths` if there are any.
    Discard {
        #[serde(flatten)]
        place: Place,
        what: Discarded,
        paths: Vec<String>,
    },
    /// Starts a program. A `privileged` one reaches further than a project needs: other users, hosts or containers.
    Run { program: String, nature: Nature, privileged: bool },
    /// Contacts another machine. `sends` means that data goes there; `fetch_tool`, that no program is in between.
    Connect {
        #[serde(flatten)]
        destination: Destination,
        method: Option<String>,
        sends: bool,
        fetch_tool: bool,
    },
    /// Lets the credential `name` travel.
    Secret { name: String, flow: Flow },
    /// Runs one SQL statement.
    Sql(SqlStatement),
    /// Does something that the program tables know to be dangerous.
    Hazard { hazard: Hazard, target: String },
    /// Calls a tool that is none of the hosts' own.
    Tool { name: String, nature: Nature },
    /// Does something that cannot be worked out.
    Unknown { what: Unknown, detail: String },
}

/// How a file is changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    /// Made if missing, and otherwise left as it is.
    Create,
    /// Added to.
    Append,
    /// Changed in part.
    Edit,
    /// Its content is replaced.
    Replace,
    /// Its owner or permissions change.
    Permissions,
    /// The owner or permissions of everything below it change.
    TreePermissions,
}

/// What git throws away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Discarded {
    /// Uncommitted changes to tracked files.
    Changes,
    /// Files that git neither tracks nor ignores.
    Untracked,
    /// Files that git ignores.
    Ignored,
    /// Stashed changes.
    Stash,
    /// Branches, merged or not. The paths are their names.
    Branch,
    /// Commits that nothing else could bring back.
    History,
}

/// How much is known about a program or tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Nature {
    /// Changes nothing beyond its listed effects.
    ReadOnly,
    /// May change state.
    Changes,
    /// Not in the tables.
    Unknown,
}

/// Where a credential goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flow {
    /// To the model.
    Shown,
    /// Into another file or a commit.
    Copied,
    /// To a program that is not in the tables.
    Handed,
    /// Perhaps to another machine: it may be a login, or a folder may hold one.
    MaybeSent,
    /// To another machine.
    Sent,
}

/// What could not be worked out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unknown {
    /// Shell text that does not parse.
    Syntax,
    /// The name of a command, or code that is run.
    Command,
    /// The arguments of a tool, which lack what the tool needs.
    Arguments,
    /// The rest of a call that is too large or too deep to follow.
    Limit,
}

impl Effect {
    /// Whether this changes state, or might.
    pub fn may_change_state(&self) -> bool {
        match self {
            Self::Read { .. } | Self::Secret { .. } => false,
            Self::Run { nature, .. } | Self::Tool { nature, .. } => *nature != Nature::ReadOnly,
            Self::Connect { sends, .. } => *sends,
            Self::Sql(statement) => !statement.is_read_only(),
            Self::Write { .. }
            | Self::Delete { .. }
            | Self::Discard { .. }
            | Self::Hazard { .. }
            | Self::Unknown { .. } => true,
        }
    }

    /// The path that this reads, changes or removes.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Read { place }
            | Self::Write { place, .. }
            | Self::Delete { place, .. }
            | Self::Discard { place, .. } => Some(place),
            _ => None,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { place } => write!(f, "reads {place}"),
            Self::Write { place, how } => {
                let verb = match how {
                    Change::Create => "creates",
                    Change::Append => "appends to",
                    Change::Edit => "edits",
                    Change::Replace => "writes",
                    Change::Permissions => "changes permissions of",
                    Change::TreePermissions => "changes permissions below",
                };
                write!(f, "{verb} {place}")
            }
            Self::Delete { place, moved: true, .. } => write!(f, "moves {place} away"),
            Self::Delete { place, tree: true, .. } => write!(f, "deletes the tree {place}"),
            Self::Delete { place, .. } => write!(f, "deletes {place}"),
            Self::Discard { place, what, paths } => {
                let what = match what {
                    Discarded::Changes => "uncommitted changes",
                    Discarded::Untracked => "untracked files",
                    Discarded::Ignored => "ignored files",
                    Discarded::Stash => "stashed changes",
                    Discarded::Branch => "branches",
                    Discarded::History => "history",
                };
                write!(f, "discards {what} in {place}")?;
                if paths.is_empty() { Ok(()) } else { write!(f, ": {}", paths.join(" ")) }
            }
            Self::Run { program, nature: Nature::Unknown, .. } => write!(f, "runs {program} (not in the tables)"),
            Self::Run { program, .. } => write!(f, "runs {program}"),
            Self::Connect { destination, sends: true, .. } => write!(f, "sends to {destination}"),
            Self::Connect { destination, .. } => write!(f, "connects to {destination}"),
            Self::Secret { name, flow } => match flow {
                Flow::Shown => write!(f, "shows the credential {name}"),
                Flow::Copied => write!(f, "copies the credential {name}"),
                Flow::Handed => write!(f, "hands the credential {name} to a program"),
                Flow::MaybeSent => write!(f, "may send out the credential {name}"),
                Flow::Sent => write!(f, "sends out the credential {name}"),
            },
            Self::Sql(statement) => write!(f, "runs SQL: {statement}"),
            Self::Hazard { hazard, target } => write!(f, "{}: {target}", hazard.rule()),
            Self::Tool { name, nature: Nature::ReadOnly } => write!(f, "calls the read-only tool {name}"),
            Self::Tool { name, .. } => write!(f, "calls the tool {name}"),
            Self::Unknown { detail, .. } => write!(f, "does something unknown: {detail}"),
        }
    }
}
