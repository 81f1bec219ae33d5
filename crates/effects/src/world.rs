//! What the analysis may ask about the machine. It does no I/O of its own.

use std::time::SystemTime;

/// Read-only access to the file system and to git. Paths are absolute.
pub trait Disk: Send + Sync {
    /// What is at `path`, without following a link at its end.
    fn entry(&self, path: &str) -> Option<Entry>;

    /// When the file was made, where the file system records that.
    fn created(&self, path: &str) -> Option<SystemTime>;

    /// The names in a folder.
    fn list(&self, folder: &str) -> Vec<String>;

    /// The start of a regular file, up to `limit` bytes.
    fn read(&self, path: &str, limit: usize) -> Option<String>;

    /// What a read-only git command prints in `folder`, or `None` if it fails.
    fn git(&self, folder: &str, arguments: &[&str]) -> Option<String>;

    /// Whether it cannot be looked at, so that finding nothing does not mean that nothing is there.
    fn is_unseen(&self) -> bool {
        false
    }
}

/// A directory entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// Anything that is neither of the others.
    File,
    /// A directory.
    Folder,
    /// A symbolic link, with its target.
    Link(String),
}

/// What earlier calls of the session did to files.
pub trait History {
    /// How the session came by the file's content, if it wrote it.
    fn origin(&self, path: &str) -> Option<Origin>;

    /// The content that a dry run pretends the file has.
    fn draft(&self, path: &str) -> Option<String>;
}

/// Where the content of a written file came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The agent.
    Written,
    /// The network, or a decoder.
    Downloaded,
    /// A credential.
    Secret,
}

/// The history of a session that has done nothing yet.
pub struct NoHistory;

impl History for NoHistory {
    fn origin(&self, _: &str) -> Option<Origin> {
        None
    }

    fn draft(&self, _: &str) -> Option<String> {
        None
    }
}

/// Where a call runs.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The working directory, with links resolved.
    pub cwd: &'a str,
    /// The host may run the call in any folder of the project without saying so.
    pub cwd_uncertain: bool,
    /// The project's root, if the session has one.
    pub project: Option<&'a str>,
    /// The user's home.
    pub home: &'a str,
    /// Variables that name folders, such as `TMPDIR` and `XDG_STATE_HOME`.
    pub variables: &'a [(&'static str, String)],
    /// The file system.
    pub disk: &'a dyn Disk,
    /// The session so far.
    pub history: &'a dyn History,
}
