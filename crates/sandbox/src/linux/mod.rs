//! Carries a plan out on Linux.

mod bubblewrap;
mod channel;
mod init;
mod launch;
mod output;
mod remount;
mod restrict;
mod supervisor;
mod system;
mod usage;

use std::error::Error;
use std::ffi::OsString;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

pub use bubblewrap::support;
pub use launch::Launch;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::plan::OWN_FOLDER;

/// Does the job that the sandbox has started this program again for. `arguments` are those after [`crate::INSIDE`].
pub fn enter(arguments: &[OsString]) -> ExitCode {
    let done: Result<(), Box<dyn Error>> = match arguments {
        [role, source, path] if role == remount::ROLE => remount::run(source, path).map_err(Into::into),
        // Anywhere else, its signals to everyone would reach the user's other processes.
        [descriptor] if rustix::process::getpid().is_init() => {
            descriptor.to_string_lossy().parse().map_err(Into::into).and_then(init::run)
        }
        _ => Err("this is only for the sandbox's own use".into()),
    };
    done.map_err(|error| eprintln!("callgate: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// In a sandbox, a connection to the gate outside. A host may clear its hooks' environment, so a folder tells.
pub fn gate_outside() -> Option<io::Result<UnixStream>> {
    Path::new(OWN_FOLDER).join("cache").exists().then(|| UnixStream::connect_addr(&hook_address()?))
}

/// It belongs to the network namespace, and cannot be removed or replaced as a file could.
fn hook_address() -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name("callgate-hooks")
}

/// Waits until one of these can be read, and says which.
fn readable<const N: usize>(descriptors: [BorrowedFd; N], patience: Duration) -> io::Result<[bool; N]> {
    let mut polled = descriptors.map(|descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN));
    rustix::io::retry_on_intr(|| poll(&mut polled, Timespec::try_from(patience).ok().as_ref()))?;
    Ok(polled.map(|one| !one.revents().is_empty()))
}
