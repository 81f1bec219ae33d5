//! The real binary in a scratch home. Commands in these tests are classified, never run.

#![expect(clippy::unwrap_used, reason = "a failed set-up should fail the test")]

mod audit;
mod commands;
mod docs;
mod faults;
mod home;
mod hooks;
mod install;
#[cfg(target_os = "linux")]
mod limits;
