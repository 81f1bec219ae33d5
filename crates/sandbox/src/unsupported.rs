//! Everywhere but on Linux.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;

use crate::{Ending, Overseer, Plan, SandboxError};

/// Says that there is no sandbox here.
pub fn support() -> Result<String, SandboxError> {
    Err(SandboxError::Unavailable("the sandbox needs Linux; run callgate in a Linux virtual machine".to_owned()))
}

/// Refuses.
pub fn run(_: Plan, _: Arc<dyn Overseer>) -> Result<Ending, SandboxError> {
    support().map(|why| Ending::Cut { status: 125, why })
}

/// Refuses.
pub fn wrapper(_: &Plan) -> Result<Vec<OsString>, SandboxError> {
    support().map(|_| Vec::new())
}

/// Fails.
pub fn enter(_: &[OsString]) -> ExitCode {
    ExitCode::FAILURE
}

/// There is never one.
pub fn gate_outside() -> Option<std::io::Result<UnixStream>> {
    None
}
