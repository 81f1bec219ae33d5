//! Everywhere but on Linux.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;

use crate::{Draft, Ending, Overseer, Plan, SandboxError};

/// Says that there is no sandbox here.
pub fn support() -> Result<String, SandboxError> {
    Err(unavailable())
}

/// There is never one.
pub enum Launch {}

impl Launch {
    /// Refuses.
    pub fn start(_: &Draft) -> Result<Self, SandboxError> {
        Err(unavailable())
    }

    /// Cannot be called.
    pub fn furnish(&mut self, _: &Plan) -> Result<Vec<OsString>, SandboxError> {
        match *self {}
    }

    /// Cannot be called.
    pub fn run(self, _: Plan, _: Arc<dyn Overseer>) -> Result<Ending, SandboxError> {
        match self {}
    }
}

/// Fails.
pub fn enter(_: &[OsString]) -> ExitCode {
    ExitCode::FAILURE
}

/// There is never one.
pub fn gate_outside() -> Option<std::io::Result<UnixStream>> {
    None
}

fn unavailable() -> SandboxError {
    SandboxError::Unavailable("the sandbox needs Linux; run callgate in a Linux virtual machine".to_owned())
}
