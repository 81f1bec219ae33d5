//! The system calls that have no safe interface.

#![expect(unsafe_code, reason = "inherited descriptors and a child's signal mask cannot be had otherwise")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::SigSet;

/// Takes the descriptor that the parent passed, and closes all others but pipes and the standard three: a shell may have
/// left one open on anything. Call it first thing, and once.
pub fn only_descriptor(passed: RawFd) -> io::Result<OwnedFd> {
    let open = std::fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let open: Vec<RawFd> = open.filter(|descriptor| *descriptor > 2).collect();
    let is_pipe = |descriptor| {
        std::fs::read_link(format!("/proc/self/fd/{descriptor}"))
            .is_ok_and(|link| link.to_string_lossy().starts_with("pipe:"))
    };
    if !open.contains(&passed) {
        return Err(io::ErrorKind::NotFound.into());
    }
    for descriptor in open.into_iter().filter(|descriptor| *descriptor != passed && !is_pipe(*descriptor)) {
        // SAFETY: nothing in this process owns it yet.
        unsafe { libc::close(descriptor) };
    }
    // SAFETY: it is open, and nothing else owns it.
    let passed = unsafe { OwnedFd::from_raw_fd(passed) };
    rustix::io::fcntl_setfd(&passed, rustix::io::FdFlags::CLOEXEC)?;
    Ok(passed)
}

/// Has a child start with no signal blocked.
pub fn unblock_signals(command: &mut Command) {
    // SAFETY: `pthread_sigmask` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
}

/// The user namespace that owns another namespace.
pub fn owner(namespace: BorrowedFd) -> io::Result<OwnedFd> {
    // SAFETY: this request takes no argument, and returns a new descriptor.
    match unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: it is new, so nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
    }
}
