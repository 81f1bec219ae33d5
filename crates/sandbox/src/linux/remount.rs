//! When a file is replaced from outside, as `git config` does, the kernel drops the mount that kept it read-only or
//! hidden inside. This notices that, and has a helper enter the namespace and mount it again.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, StatVfsMountFlags, openat2};
use rustix::mount::{MountFlags, mount_bind, mount_remount};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::system;
use crate::INSIDE;
use crate::layout::{Layout, Mount};

pub const ROLE: &str = "remount";

pub struct Protected {
    pub path: PathBuf,
    source: PathBuf,
    /// Held open, so that its inode's number is not used again.
    file: OwnedFd,
}

/// The files that are protected inside a mount that shows them.
pub fn protected(layout: &Layout) -> Vec<Protected> {
    let files = layout.0.iter().filter_map(|(path, mount)| match (mount, path.parent()?) {
        (Mount::Read, folder) if layout.is_writable(folder) => Some((path, path.clone())),
        (Mount::Hidden { is_folder: false }, _) => Some((path, "/dev/null".into())),
        _ => None,
    });
    files.filter_map(|(path, source)| Some(Protected { path: path.clone(), source, file: open(path).ok()? })).collect()
}

impl Protected {
    /// Mounts it again if it has been replaced.
    pub fn renew(&mut self, mounts: &OwnedFd) -> io::Result<()> {
        let Ok(now) = self.path.symlink_metadata() else { return Ok(()) };
        if now.ino() == rustix::fs::fstat(&self.file)?.st_ino {
            return Ok(());
        }
        self.file = open(&self.path)?;
        let mut helper = Command::new("/proc/self/exe");
        let status =
            helper.args([INSIDE, ROLE]).args([&self.source, &self.path]).stdin(mounts.try_clone()?).status()?;
        status.success().then_some(()).ok_or_else(|| io::Error::other("it could not be mounted again"))
    }
}

/// The helper, whose standard input is the namespace.
pub fn run(source: &OsString, path: &OsString) -> io::Result<()> {
    let mounts = io::stdin();
    move_into_link_name_space(system::owner(mounts.as_fd())?.as_fd(), Some(LinkNameSpaceType::User))?;
    move_into_link_name_space(mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
    // In a user namespace, a mount must keep the flags that it came with.
    let kept = rustix::fs::statvfs(source.as_os_str())?
        .f_flag
        .contains(StatVfsMountFlags::NOEXEC)
        .then_some(MountFlags::NOEXEC);
    let flags = MountFlags::BIND
        | MountFlags::RDONLY
        | MountFlags::NOSUID
        | MountFlags::NODEV
        | kept.unwrap_or(MountFlags::empty());
    mount_bind(source.as_os_str(), path.as_os_str())?;
    Ok(mount_remount(path.as_os_str(), flags, "")?)
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}
