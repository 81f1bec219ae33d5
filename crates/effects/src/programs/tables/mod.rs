//! Everything that callgate knows about programs. The language of the rows is described in `row.rs`.
//!
//! The tables are laid out by hand, so that a row reads as one thought.

mod agents;
mod cloud;
mod clusters;
mod containers;
mod credentials;
mod databases;
mod files;
mod forges;
mod git;
mod infrastructure;
mod launchers;
mod migrations;
mod network;
mod packages;
mod platforms;
mod shell;
mod system;
mod text;

pub use network::SSH_GRAMMAR;

use super::row::Program;

pub const TABLES: &[(&str, &[Program])] = &[
    ("Shells and interpreters", shell::PROGRAMS),
    ("Wrappers and launchers", launchers::PROGRAMS),
    ("Text tools", text::PROGRAMS),
    ("Files and disks", files::PROGRAMS),
    ("Version control", git::PROGRAMS),
    ("Code hosting", forges::PROGRAMS),
    ("Containers", containers::PROGRAMS),
    ("Clusters", clusters::PROGRAMS),
    ("Infrastructure as code", infrastructure::PROGRAMS),
    ("Clouds", cloud::PROGRAMS),
    ("Hosting platforms", platforms::PROGRAMS),
    ("Databases", databases::PROGRAMS),
    ("Migration tools", migrations::PROGRAMS),
    ("Packages and builds", packages::PROGRAMS),
    ("Network", network::PROGRAMS),
    ("Processes and the system", system::PROGRAMS),
    ("Credential stores", credentials::PROGRAMS),
    ("Agents and the gate", agents::PROGRAMS),
];

/// What every table uses.
mod prelude {
    pub use super::super::row::Does::*;
    pub use super::super::row::{Program, Row, always, on, program, risk, secret, wrapper};
    pub use crate::hazard::Hazard::*;

    /// Subcommands that only look, in most tools that have subcommands.
    pub const LOOKS: Row = on(
        ".. list|ls|get|show|describe|status|view|info|inspect|logs|log|version|help|search|diff|history|whoami|\
         list-*|get-*|describe-*|show-*",
        Reports,
    );
}
