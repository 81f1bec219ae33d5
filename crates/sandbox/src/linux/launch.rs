//! Starts bubblewrap. It loads while the plan is completed, and then reads its options from a pipe.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::io::{FdFlags, fcntl_setfd};

use super::channel::Channel;
use super::output::Output;
use super::remount::{self, Protected};
use super::{bubblewrap, supervisor};
use crate::{Draft, Ending, INSIDE, Overseer, Plan, SandboxError};

#[rustfmt::skip]
const PASSED_ON: [Signal; 12] = [
    Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM,
    Signal::SIGWINCH, Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU, Signal::SIGCONT,
];

/// A sandbox that has not been told its command yet. Dropping it ends it.
pub struct Launch {
    pub(super) sandbox: Killed,
    pub(super) channel: Channel,
    pub(super) output: Output,
    pub(super) signals: SignalFd,
    pub(super) protected: Vec<Protected>,
    program: PathBuf,
    options: Option<PipeWriter>,
}

/// A process that is killed when this is dropped.
pub struct Killed(pub Child);

impl Launch {
    /// Call it before any thread is started: it takes over the process's signals.
    pub fn start(Draft { plan, .. }: &Draft) -> Result<Self, SandboxError> {
        let (program, blocked) = (bubblewrap::trusted_program(plan)?, SigSet::from_iter(PASSED_ON));
        // bubblewrap inherits this: it is in the terminal's process group too, and must outlive a Ctrl-C.
        blocked.thread_block().map_err(io::Error::from)?;
        let signals =
            SignalFd::with_flags(&blocked, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK).map_err(io::Error::from)?;
        let ((ours, theirs), (reader, writer)) = (UnixStream::pair()?, io::pipe()?);
        // No other program is started while these are open.
        for passed in [theirs.as_fd(), reader.as_fd()] {
            fcntl_setfd(passed, FdFlags::empty()).map_err(io::Error::from)?;
        }
        let mut command = Command::new(&program);
        command.args(["--args", &reader.as_raw_fd().to_string(), "--as-pid-1", "--chdir", "/", "--"]);
        command.arg(std::env::current_exe()?).args([INSIDE, &theirs.as_raw_fd().to_string()]);
        command.env_clear().envs(plan.environment.passed.iter().cloned()).env("HOME", &plan.places.home);
        let output = Output::attach(&mut command, plan.limits.output.map(|size| size.0), plan.explains)?;
        let (sandbox, channel) = (Killed(command.spawn()?), Channel(ours));
        Ok(Self { sandbox, channel, output, signals, protected: Vec::new(), program, options: Some(writer) })
    }

    /// Has the mounts made. Returns the words to put before a trusted program, so that it sees what the command sees
    /// and has no network.
    pub fn furnish(&mut self, plan: &Plan) -> Result<Vec<OsString>, SandboxError> {
        let options = bubblewrap::options(&self.program, plan);
        self.protected = remount::protected(&plan.layout);
        // A path from a policy could hold the byte that ends an option.
        if let Some(odd) = options.iter().find(|option| option.as_bytes().contains(&0)) {
            return Err(SandboxError::Path(odd.into(), "it has a zero byte in it".to_owned()));
        }
        let bytes = Vec::from_iter(options.iter().flat_map(|option| [option.as_bytes(), b"\0"])).concat();
        self.options
            .take()
            .into_iter()
            .try_for_each(|mut pipe| pipe.write_all(&bytes))
            .map_err(|_| bubblewrap::failure())?;
        Ok([vec![self.program.clone().into()], options, vec!["--new-session".into(), "--".into()]].concat())
    }

    /// Runs the command to its end.
    pub fn run(self, plan: Plan, overseer: Arc<dyn Overseer>) -> Result<Ending, SandboxError> {
        supervisor::run(self, plan, overseer)
    }
}

impl Drop for Killed {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
    }
}
