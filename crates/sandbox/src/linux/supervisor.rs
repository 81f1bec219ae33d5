//! The process outside: is the sandbox's way to the network and the gate, and passes signals on.

use std::fs::File;
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use callgate_core::{Action, Finding};
use nix::sys::signal::{SigSet, Signal, raise};
use nix::sys::signalfd::SignalFd;

use super::channel::{Channel, Inward, Orders, Outward};
use super::output::Output;
use super::remount::Protected;
use super::usage::{self, KILLED};
use super::{Launch, bubblewrap, readable};
use crate::layout::Mount;
use crate::proxy::Proxy;
use crate::{Ending, Overseer, Plan, SandboxError, explain};

/// How often the kill switch and the guarded files are looked at.
const TICK: Duration = Duration::from_millis(100);

/// Connections from inside that are served at once, by each listener.
const CONNECTION_LIMIT: usize = 256;

struct Supervisor {
    plan: Plan,
    overseer: Arc<dyn Overseer>,
    channel: Channel,
    output: Output,
    protected: Vec<Protected>,
}

/// Sees a sandbox through that has been told its mounts.
pub fn run(launch: Launch, plan: Plan, overseer: Arc<dyn Overseer>) -> Result<Ending, SandboxError> {
    let Launch { mut sandbox, channel, output, signals, protected, .. } = launch;
    let mut supervisor = Supervisor { plan, overseer, channel, output, protected };
    let ending = supervisor.start().map(|mounts| supervisor.attend(&mounts, &signals));
    // Nothing runs inside any more, but bubblewrap would hold the output open a while longer.
    sandbox.0.kill()?;
    if !matches!(ending, Ok(Ok(_))) {
        sandbox.0.wait()?;
    }
    let left = supervisor.sweep();
    let errors = supervisor.output.finish();
    let ending = match ending.map_err(|_| bubblewrap::failure())?? {
        _ if supervisor.output.is_past_limit() => supervisor.output_cut(),
        ending => left.unwrap_or(ending),
    };
    if let Ending::Exited(status) | Ending::Cut { status: status @ (126 | 127), .. } = ending {
        supervisor.explain(errors, status != 0);
    }
    if let Ending::Signalled(number) = ending {
        // For the caller, which ends by the same signal.
        Signal::try_from(number).and_then(|signal| SigSet::from(signal).thread_unblock()).ok();
    }
    Ok(ending)
}

impl Supervisor {
    /// Returns the sandbox's mount namespace.
    fn start(&mut self) -> io::Result<OwnedFd> {
        let Plan { layout, places, reach, .. } = &self.plan;
        let writable =
            layout.0.iter().filter(|(_, mount)| matches!(mount, Mount::Write | Mount::From(_) | Mount::Scratch));
        let local = reach.local_ports();
        let orders = Orders {
            command: self.plan.command.clone(),
            // Files that it wrote to a stand-in would be lost unnoticed, and nothing can be written in `/`.
            cwd: if self.plan.shows_cwd() { places.cwd.clone() } else { "/".into() },
            home: places.home.clone(),
            writable: writable.map(|(path, _)| path.clone()).chain(["/dev".into()]).collect(),
            copies: std::mem::take(&mut self.plan.copies),
            ports: local.iter().map(|(_, port)| *port).collect(),
            limits: self.plan.limits,
            has_terminal: File::open("/dev/tty").is_ok(),
        };
        self.channel.send(&orders, &[])?;
        let (_, passed): (Outward, _) = self.channel.receive()?;
        let mut passed = passed.into_iter();
        let mut next = || passed.next().ok_or(io::ErrorKind::InvalidData);
        let (mounts, hooks, clients) = (next()?, UnixListener::from(next()?), TcpListener::from(next()?));
        let overseer = Arc::clone(&self.overseer);
        let proxy = Arc::new(Proxy::new(std::mem::take(&mut self.plan.reach), Arc::clone(&overseer)));
        for (host, port) in local {
            let (listener, proxy) = (TcpListener::from(next()?), Arc::clone(&proxy));
            serve(move || listener.accept(), move |(client, _)| _ = proxy.forward(&client, &host, port));
        }
        serve(move || hooks.accept(), move |(hook, _)| overseer.answer_hook(hook));
        serve(move || clients.accept(), move |(client, _)| _ = proxy.serve(client));
        Ok(mounts)
    }

    fn attend(&mut self, mounts: &OwnedFd, signals: &SignalFd) -> io::Result<Ending> {
        let (mut next_look, mut cut) = (Instant::now() + TICK, None);
        loop {
            let [has_message, _] = readable(
                [self.channel.0.as_fd(), signals.as_fd()],
                next_look.saturating_duration_since(Instant::now()),
            )?;
            // The terminal has sent its own signals to the command as well, but for a hang-up.
            let signal = signals
                .read_signal()?
                .filter(|signal| signal.ssi_code != libc::SI_KERNEL || signal.ssi_signo == libc::SIGHUP as u32);
            let mut order = signal.map(|signal| Inward::Signal(signal.ssi_signo.cast_signed()));
            match has_message.then(|| self.channel.receive()).transpose()? {
                Some((Outward::Ended(ending), _)) => return Ok(cut.unwrap_or(ending)),
                Some((Outward::Stopped, _)) => {
                    cut = cut.or_else(|| self.sweep());
                    cut.is_none().then(|| raise(Signal::SIGSTOP)).transpose()?;
                    order = Some(Inward::Continue);
                }
                _ => {}
            }
            if Instant::now() >= next_look {
                cut = cut.or_else(|| self.look(mounts));
                next_look = Instant::now() + TICK;
            }
            // If the inside has just ended, its last message says so.
            order
                .into_iter()
                .chain(cut.as_ref().map(|_| Inward::End))
                .for_each(|order| _ = self.channel.send(&order, &[]));
        }
    }

    /// A reason to end the command, if there is one.
    fn look(&mut self, mounts: &OwnedFd) -> Option<Ending> {
        let cut = |why: String| Some(Ending::Cut { status: KILLED, why: format!("The command was ended: {why}.") });
        for file in &mut self.protected {
            if let Err(error) = file.renew(mounts) {
                return cut(format!("{} was replaced from outside, and {error}", file.path.display()));
            }
        }
        let stopped = || self.overseer.is_stopped().then(|| cut("the kill switch is on".to_owned()))?;
        self.sweep().or_else(stopped).or_else(|| self.output.is_past_limit().then(|| self.output_cut()))
    }

    fn output_cut(&self) -> Ending {
        usage::cut("of output", "output", self.plan.limits.output.unwrap_or_default())
    }

    /// Takes away the guarded files that have appeared. If one cannot be, that ends the command.
    fn sweep(&self) -> Option<Ending> {
        let (keep, mut ending) = (self.plan.places.state.join("refused"), None);
        for watched in &self.plan.watched {
            match watched.restore(&keep) {
                Ok(None) => {}
                Ok(Some(found)) => {
                    let reason = "It would take effect outside the sandbox, so it was taken away.";
                    let back = "If it came from a branch, `git restore` it outside.";
                    self.overseer.tell(&format!(
                        "{} appeared. {reason} It is kept in {}. {back}",
                        found.display(),
                        keep.display()
                    ));
                    self.overseer.record(
                        Finding::new("sandbox.guarded-file", Action::Deny, found.to_string_lossy()).because(reason),
                    );
                }
                Err(error) => {
                    let why = format!(
                        "Look at {}: it may have appeared, and cannot be taken away ({error}).",
                        watched.path.display()
                    );
                    ending = Some(Ending::Cut { status: KILLED, why });
                }
            }
        }
        ending
    }

    fn explain(&self, errors: Option<String>, has_failed: bool) {
        let hints = explain::refusals(&self.plan, errors.as_deref().unwrap_or_default(), has_failed);
        hints.iter().for_each(|hint| self.overseer.tell(hint));
        if has_failed && hints.is_empty() && errors.is_none() {
            self.overseer.tell("If the sandbox is why this failed, `callgate run --explain` says what it refused.");
        }
    }
}

/// Gives each connection a thread.
fn serve<C: Send + 'static>(
    accept: impl Fn() -> io::Result<C> + Send + 'static,
    handle: impl Fn(C) + Send + Sync + 'static,
) {
    let handle = Arc::new(handle);
    thread::spawn(move || {
        loop {
            let handle = Arc::clone(&handle);
            let accepted = (Arc::strong_count(&handle) < CONNECTION_LIMIT).then(|| accept().ok()).flatten();
            if accepted.and_then(|connection| thread::Builder::new().spawn(move || handle(connection)).ok()).is_none() {
                thread::sleep(TICK / 10);
            }
        }
    });
}
