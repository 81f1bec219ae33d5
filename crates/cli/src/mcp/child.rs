//! A server that runs as a child process and speaks on its standard input and output.

use std::io::{BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use callgate::effects::ToolDefinition;

use super::message::{self, Message, TOO_LARGE};
use super::upstream::{Inbox, Incoming, Upstream};
use super::{TOKEN_VARIABLE, locked};

/// Leads the server's process group, and ends the group when its own input closes. That happens however the proxy
/// dies, SIGKILL included, and reaches the server's own children too. A line of input says that the server has ended.
const KEEPER: &str = "trap '' TERM; read ended || { kill -s TERM 0; sleep 1; }; kill -s KILL 0";

/// How long a server may take to end by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

pub struct Child {
    input: Mutex<Option<ChildStdin>>,
    writing_since: Arc<Mutex<Option<Instant>>>,
    processes: Arc<Mutex<Processes>>,
}

struct Processes {
    server: process::Child,
    keeper: process::Child,
}

impl Child {
    pub fn start(words: &[String], patience: Duration, inbox: Inbox) -> Result<Self> {
        let (program, arguments) =
            words.split_first().context("name the server's command after `--`, or give `--url`")?;
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let keeper = keeper.spawn().context("cannot start /bin/sh")?;
        let mut server = Command::new(program);
        server.args(arguments).env_remove(TOKEN_VARIABLE).process_group(keeper.id().cast_signed());
        let server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut server = server.map_err(|error| anyhow!("cannot start {program}: {error}"))?;
        let (input, output) = (server.stdin.take(), server.stdout.take().context("the server has no output")?);
        let processes = Arc::new(Mutex::new(Processes { server, keeper }));
        let (watched, ended) = (Arc::clone(&processes), Arc::clone(&processes));
        thread::spawn(move || {
            let mut output = BufReader::with_capacity(1 << 16, output);
            while let Ok(Some(line)) = message::read_line(&mut output) {
                inbox(line.map_or_else(
                    |()| Incoming::Failure(None, format!("the server sent {TOO_LARGE}")),
                    |line| Incoming::Bytes(line, None),
                ));
            }
            let status = locked(&ended).end();
            inbox(Incoming::End(format!("the server has ended ({status})")));
        });
        // A child of a dead server may still hold its output open, so the end of that cannot be waited for.
        // One that has stopped reading would hold up the proxy for good.
        let writing_since = Arc::<Mutex<Option<Instant>>>::default();
        let write = Arc::clone(&writing_since);
        thread::spawn(move || {
            let is_stuck = || locked(&write).is_some_and(|since| since.elapsed() > patience);
            while matches!(locked(&watched).server.try_wait(), Ok(None)) && !is_stuck() {
                thread::sleep(Duration::from_millis(500));
            }
            locked(&watched).end();
        });
        Ok(Self { input: Mutex::new(input), writing_since, processes })
    }
}

impl Upstream for Child {
    fn send(&self, message: Message, _: Option<&str>, _: Option<&ToolDefinition>) {
        if let Some(input) = &mut *locked(&self.input) {
            *locked(&self.writing_since) = Some(Instant::now());
            // If the server is gone, the reader says so to whoever waits.
            let _ = input.write_all(&message.bytes);
            *locked(&self.writing_since) = None;
        }
    }

    fn close(&self) {
        // A writer that holds the input is stuck on a server that does not read, and is freed by its end.
        drop(self.input.try_lock().map(|mut input| input.take()));
        locked(&self.processes).end();
    }
}

impl Processes {
    /// Returns how the server ended.
    fn end(&mut self) -> String {
        let start = Instant::now();
        while matches!(self.server.try_wait(), Ok(None)) && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
        }
        if let (Some(mut keeper), Ok(Some(_))) = (self.keeper.stdin.take(), self.server.try_wait()) {
            let _ = keeper.write_all(b"\n");
        }
        let _ = self.keeper.wait();
        // It may have left the group.
        let _ = self.server.kill();
        self.server.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}
