//! A hook in the sandbox hands its event to the gate outside: the host's name on a line, then the event.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow};
use callgate::{Builder, ConfinedDisk, Folders, locked};
use clap::{Parser, ValueEnum};

use super::answer::Answer;
use super::{DEADLINE_SECONDS, INPUT_LIMIT, guarded, respond};
use crate::arguments::{Arguments, Command, PolicyOptions};
use crate::host::Host;
use crate::wiring::{Settings, Wiring};

/// Keeps the sessions of whatever runs inside apart from those outside, which it could otherwise speak for.
const OWNER: &str = "(sandbox)";

pub struct Outside {
    options: PolicyOptions,
    disk: ConfinedDisk,
    /// The options of each host's installed hook. Those that the hook inside was started with could be anyone's.
    installed: Mutex<HashMap<&'static str, Arc<PolicyOptions>>>,
}

pub fn ask(mut gate: UnixStream, host: Host, input: impl Read) -> Result<Answer> {
    writeln!(gate, "{}", host.id())?;
    io::copy(&mut input.take(INPUT_LIMIT + 1), &mut gate)?;
    gate.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_reader(BufReader::new(gate))?)
}

impl Outside {
    pub fn new(options: PolicyOptions, disk: ConfinedDisk) -> Self {
        Self { options, disk, installed: Mutex::default() }
    }

    pub fn answer(&self, hook: UnixStream) -> Result<()> {
        hook.set_read_timeout(Some(Duration::from_secs(DEADLINE_SECONDS.into())))?;
        let (mut input, mut name) = (BufReader::new(&hook), String::new());
        input.by_ref().take(64).read_line(&mut name)?;
        let host = Host::from_str(name.trim_end(), false).map_err(|error| anyhow!(error))?;
        let answer = guarded(host, || respond(host, input, Some(OWNER), self.builder(host)));
        Ok((&hook).write_all(&serde_json::to_vec(&answer)?)?)
    }

    fn builder(&self, host: Host) -> Builder {
        let installed = Arc::clone(
            locked(&self.installed).entry(host.id()).or_insert_with(|| installed(host).unwrap_or_default().into()),
        );
        self.options.applied_to(installed.builder()).disk(self.disk.clone())
    }
}

fn installed(host: Host) -> Option<PolicyOptions> {
    let wiring = Wiring::of(Some(host)).next()?;
    let settings = Settings::read(&wiring.file(&Folders::from_environment().ok()?.home)).ok()?;
    match Arguments::try_parse_from(wiring.installed_words(&settings)).ok()?.command {
        Command::Hook { policy, .. } => Some(policy),
        _ => None,
    }
}
