//! Checks an AI agent's tool calls before they run, and their results before the model reads them.
//!
//! A [`Gate`] joins the policy, the inspectors and the store. Every door of the `callgate` program is a thin layer
//! over [`Gate::decide`], and a program with an agent loop of its own can call it directly:
//!
//! ```
//! use callgate::{Action, Event, Gate};
//!
//! let gate = Gate::builder().dry_run().open()?;
//! let call = Event::call("session-1", "Bash", serde_json::json!({ "command": "git push --force origin main" }));
//! let verdict = gate.inspect(&call);
//! assert_eq!(verdict.action, Action::Ask);
//! assert!(verdict.explanation().contains("--force-with-lease"));
//! # Ok::<(), callgate::Error>(())
//! ```

#![forbid(unsafe_code)]

mod builder;
mod case;
mod conclusion;
mod controls;
mod decision;
mod disk;
mod door;
mod drafts;
mod folders;
mod history;
mod inspectors;
mod learn;
mod pins;
mod policies;
mod private;
mod questions;
mod record;
mod relay;
mod tokens;

pub use builder::Builder;
use callgate_core::Chain;
pub use callgate_core::inspectors::ReplyFilter;
pub use callgate_core::{
    Action, Event, Failure, Finding, Hasher, InspectError, Inspector, Payload, Pending, Policy, Relay, Report, Stage,
    Subject, Surroundings, Verdict, approvals, json, ledger, policy, rules,
};
pub use callgate_effects::{self as effects, Effect};
pub use callgate_scan as scan;
use callgate_store::Store;
pub use callgate_store::StoreError;
pub use callgate_store::audit::{self, Outcome};
#[doc(hidden)]
pub use callgate_store::locked;
pub use controls::Controls;
pub use disk::ConfinedDisk;
pub use door::{Decision, Door};
pub use folders::Folders;
pub use history::{Filtered, Link};
pub use inspectors::Resolver;
pub use learn::Learned;
pub use pins::{Pin, PinnedServer};
pub use policies::read as read_policy;
pub use private::PrivateSession;
pub use tokens::Token;

/// The engine behind every door. It can be shared between threads.
pub struct Gate {
    store: std::sync::Arc<Store>,
    chain: Chain,
    policies: policies::Policies,
    labels: record::CleanLabels,
    surroundings: Surroundings,
    disk: Box<dyn effects::Disk>,
    /// What a dry run pretends that its calls wrote. `None` where calls really run.
    drafts: Option<drafts::Drafts>,
    /// The state folder could not be made for lack of space, so the store is a stand-in.
    disk_full: bool,
}

/// Why a gate cannot be opened or cannot decide.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A policy file is broken.
    #[error(transparent)]
    Policy(#[from] policy::PolicyError),
    /// The state folder cannot be used.
    #[error(transparent)]
    Store(#[from] callgate_store::StoreError),
    /// There is no telling where the user's files are.
    #[error("the home folder is unknown; set HOME")]
    NoHome,
    /// An approval or grant does not exist.
    #[error("{0}")]
    NotFound(String),
}

impl Gate {
    /// A gate on the user's own policy and state.
    pub fn open() -> Result<Self, Error> {
        Self::builder().open()
    }

    /// Starts to set up a gate.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Judges an event for a caller that can use changed text, and that leaves asks to `callgate approve`.
    pub fn inspect(&self, event: &Event) -> Verdict {
        self.decide(&Door::LIBRARY, event).verdict
    }

    /// A person's controls over this gate's store.
    pub fn controls(&self) -> Controls {
        Controls { store: std::sync::Arc::clone(&self.store), person: None }
    }

    /// The policy without any project's file.
    pub fn policy(&self) -> &Policy {
        self.policies.without_project()
    }

    /// Has each project's policy file read again when it is next needed.
    pub fn forget_projects(&self) {
        self.policies.forget_projects();
    }

    /// The policy for a session that starts in `folder`.
    pub fn policy_in(&self, folder: &str) -> Result<std::sync::Arc<Policy>, Error> {
        self.policies.for_project(self.project_at(folder).as_deref())
    }

    /// The project of a session that starts in `folder`.
    pub fn project_at(&self, folder: &str) -> Option<String> {
        self.surroundings.project_at(&disk::resolve(&self.surroundings.cwd, folder), &*self.disk)
    }

    /// Where the home and the gate's own files are.
    pub fn surroundings(&self) -> &Surroundings {
        &self.surroundings
    }

    /// `text` as it may be printed or logged, with its secrets masked.
    pub fn masked(&self, text: &str) -> String {
        self.policies.without_project().scanner().for_log("", text).into_owned()
    }

    /// Whether judging `event` may wait for the network, which a door that serves many calls should not do in line.
    pub fn may_wait(&self, event: &Event) -> bool {
        let mut has_address = false;
        event.arguments().into_iter().for_each(|arguments| {
            json::each_text(arguments, "", &mut |key, text| has_address |= key == "url" || text.contains("://"));
        });
        has_address || self.has_endpoints()
    }

    /// Whether the policy has a reviewer or a classifier, which any event may wait for.
    pub fn has_endpoints(&self) -> bool {
        self.policy().trusted().any(|layer| layer.file.reviewer.is_some() || layer.file.content.classifier.is_some())
    }

    /// The names of its inspectors.
    pub fn inspectors(&self) -> Vec<&'static str> {
        self.chain.names().collect()
    }
}
