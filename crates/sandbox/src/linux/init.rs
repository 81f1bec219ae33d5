//! The first process inside. Nothing in there can signal or trace it, and when it ends the kernel ends everything else.

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use rustix::process::{DumpableBehavior, WaitOptions, set_dumpable_behavior, wait};

use super::channel::{Channel, Inward, Orders, Outward};
use super::{hook_address, readable, restrict, system, usage};
use crate::Ending;
use crate::plan::OWN_FOLDER;
use crate::tables::{CACHES, SCRATCH, each};

const EVERYONE: Pid = Pid::from_raw(-1);

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const LOOPBACK: &str = "localhost,127.0.0.1,::1";

pub fn run(descriptor: RawFd) -> Result<(), Box<dyn Error>> {
    let channel = Channel(system::only_descriptor(descriptor)?.into());
    let (mut orders, _): (Orders, _) = channel.receive()?;
    furnish_home(&mut orders);
    let hooks = UnixListener::bind_addr(&hook_address()?)?;
    let bind = |port: &u16| {
        TcpListener::bind(("127.0.0.1", *port)).map_err(|error| format!("cannot open port {port} inside: {error}"))
    };
    let ports = orders.ports.iter().map(bind).collect::<Result<Vec<_>, _>>()?;
    let (proxy, mounts) = (bind(&0)?, File::open("/proc/self/ns/mnt")?);
    let address = format!("http://{}", proxy.local_addr()?);
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    restrict::apply(&orders.writable)?;
    usage::set_resource_limits(&orders.limits)?;
    let passed = [mounts.as_fd(), hooks.as_fd(), proxy.as_fd()].into_iter().chain(ports.iter().map(AsFd::as_fd));
    channel.send(&Outward::Ready, &Vec::from_iter(passed))?;

    let children =
        SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    SigSet::from(Signal::SIGCHLD).thread_block()?;
    let (program, arguments) = orders.command.split_first().ok_or("there is no command")?;
    let mut command = Command::new(program);
    command.args(arguments).envs(PROXY_VARIABLES.map(|name| (name, &address)));
    command.envs([("NO_PROXY", LOOPBACK), ("no_proxy", LOOPBACK), ("NODE_USE_ENV_PROXY", "1")]);
    if !Path::new(&std::env::var_os("PWD").unwrap_or_default()).canonicalize().is_ok_and(|real| real == orders.cwd) {
        command.env("PWD", &orders.cwd);
    }
    // A terminal's signals go to one group. Without one, a signal to the supervisor's group would arrive twice.
    if !orders.has_terminal {
        command.process_group(0);
    }
    system::unblock_signals(command.current_dir(&orders.cwd));
    let ending = match command.spawn() {
        Ok(child) => attend(&channel, &children, Pid::from_raw(child.id().cast_signed()), &orders)?,
        Err(error) => Ending::Cut {
            status: if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 },
            why: format!("Cannot start {} in the sandbox: {error}.", program.display()),
        },
    };
    // Nothing may still be at work once the supervisor has had its last look.
    while kill(EVERYONE, Signal::SIGKILL).is_ok() && wait(WaitOptions::empty()).is_ok() {}
    // Whoever reads the output need not wait for the kernel to take the namespaces down.
    let null = File::open("/dev/null")?;
    rustix::stdio::dup2_stdout(&null).and_then(|()| rustix::stdio::dup2_stderr(&null))?;
    Ok(channel.send(&Outward::Ended(ending), &[])?)
}

/// Something that is mounted, or read-only, may be in the way of any of this, and then has the last word.
fn furnish_home(orders: &mut Orders) {
    for folder in each(SCRATCH).map(|name| orders.home.join(name)) {
        if fs::create_dir_all(&folder).is_ok() {
            orders.writable.push(folder);
        }
    }
    for (name, _) in CACHES {
        let (inside, lasting) =
            (orders.home.join(name), Path::new(OWN_FOLDER).join("cache").join(name.replace('/', "_")));
        match std::os::unix::fs::symlink(&lasting, &inside) {
            Ok(()) => _ = fs::create_dir(lasting),
            Err(_) => orders.writable.push(inside),
        }
    }
    for (file, content) in &orders.copies {
        let made = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(file));
        let _ = made.and_then(|mut file| io::Write::write_all(&mut file, content.as_bytes()));
    }
}

fn attend(channel: &Channel, children: &SignalFd, command: Pid, orders: &Orders) -> Result<Ending, Box<dyn Error>> {
    let (start, interval, mut is_stopped) = (Instant::now(), usage::interval(&orders.limits), false);
    let (mut next_check, mut meter) = (start + interval, usage::Meter::default());
    let in_memory = [Path::new("/tmp"), Path::new("/dev/shm"), &orders.home].into_iter();
    let in_memory = Vec::from_iter(
        in_memory.filter(|folder| rustix::fs::statfs(*folder).is_ok_and(|disk| disk.f_type == libc::TMPFS_MAGIC)),
    );
    loop {
        let [has_message, _] =
            readable([channel.0.as_fd(), children.as_fd()], next_check.saturating_duration_since(Instant::now()))?;
        match has_message.then(|| channel.receive()).transpose()? {
            Some((Inward::Signal(number), _)) => _ = kill(command, Signal::try_from(number)?),
            Some((Inward::Continue, _)) => is_stopped = kill(EVERYONE, Signal::SIGCONT).is_err(),
            Some((Inward::End, _)) => return Ok(Ending::Signalled(libc::SIGKILL)),
            None => {}
        }
        children.read_signal()?;
        while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            match (status.exit_status(), status.terminating_signal(), orders.limits.file_size) {
                _ if child.as_raw_pid() != command.as_raw() => {}
                (Some(code), _, Some(limit)) if code == 128 + libc::SIGXFSZ => {
                    return Ok(usage::cut("for a file", "file_size", limit));
                }
                (_, Some(libc::SIGXFSZ), Some(limit)) => return Ok(usage::cut("for a file", "file_size", limit)),
                (Some(code), ..) => return Ok(Ending::Exited(code as u8)),
                (_, Some(signal), _) => return Ok(Ending::Signalled(signal)),
                _ if orders.has_terminal && !std::mem::replace(&mut is_stopped, true) => {
                    // The supervisor is about to stop too, and nothing may run unwatched.
                    kill(EVERYONE, Signal::SIGSTOP)?;
                    channel.send(&Outward::Stopped, &[])?;
                }
                _ => {}
            }
        }
        if Instant::now() >= next_check {
            let checked = Instant::now();
            if let Some(ending) = meter.check(&orders.limits, start.elapsed(), &in_memory, is_stopped) {
                return Ok(ending);
            }
            // With thousands of processes, checking must still leave them the machine.
            next_check = Instant::now() + interval.max(checked.elapsed() * 4).min(Duration::from_secs(1));
        }
    }
}
