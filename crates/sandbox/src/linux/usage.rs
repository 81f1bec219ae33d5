//! Holds the whole process tree to its limits. Resource limits are for one process at a time, and control groups need
//! privileges, so the first process adds up what the namespace's `/proc` shows.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use callgate_core::policy::{Limits, Size};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Ending;

const TASKS: u64 = 8192;

/// How far the kernel's own limit lies above ours, which has the better message.
const TASK_MARGIN: u64 = 64;

/// Those of `timeout`, and of a process that was killed.
const TIMED_OUT: u8 = 124;
pub const KILLED: u8 = 137;

/// Checks at which something may be seen running while all should be stopped. `fg` wakes it before the supervisor says so.
const WAKING_LIMIT: u32 = 8;

#[derive(Default)]
pub struct Meter {
    /// Each process's CPU time at the last check, and all that any has been seen to gain.
    seen: HashMap<u32, u64>,
    ticks: u64,
    wakings: u32,
}

struct Process {
    id: u32,
    folder: PathBuf,
    is_awake: bool,
    ticks: u64,
    ticks_of_children: u64,
    tasks: u64,
    resident: u64,
}

/// Three quarters of the machine's, unless the policy says.
pub fn memory_limit(limits: &Limits) -> u64 {
    let machine = rustix::system::sysinfo();
    limits.memory.map_or(machine.totalram * u64::from(machine.mem_unit) / 4 * 3, |size| size.0)
}

pub fn set_resource_limits(limits: &Limits) -> rustix::io::Result<()> {
    let tasks = Some(limits.processes.unwrap_or(TASKS).saturating_add(TASK_MARGIN));
    for (resource, limit) in [(Resource::Nproc, tasks), (Resource::Fsize, limits.file_size.map(|size| size.0))] {
        let lower = |old: Option<u64>| old.into_iter().chain(limit).min();
        let old = getrlimit(resource);
        setrlimit(resource, Rlimit { current: lower(old.current), maximum: lower(old.maximum) })?;
    }
    Ok(())
}

/// How long to wait between two checks.
pub fn interval(limits: &Limits) -> Duration {
    Duration::from_millis(if limits.memory.is_some() || limits.processes.is_some() { 20 } else { 100 })
}

pub fn cut(what: &str, key: &str, limit: impl std::fmt::Display) -> Ending {
    let why = format!(
        "The command was ended: it passed its limit of {limit} {what}. `sandbox: {{ limits: {{ {key}: … }} }}` sets that."
    );
    Ending::Cut { status: if key == "timeout" { TIMED_OUT } else { KILLED }, why }
}

impl Meter {
    /// `scratch` are the folders whose files take up memory. While `is_stopped`, nobody outside is watching.
    pub fn check(&mut self, limits: &Limits, elapsed: Duration, scratch: &[&Path], is_stopped: bool) -> Option<Ending> {
        if let Some(limit) = limits.timeout.filter(|limit| elapsed.as_millis() as i64 > limit.0) {
            return Some(cut("of wall time", "timeout", limit));
        }
        let processes = Vec::from_iter(
            fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| Process::read(entry.path())),
        );
        let (others, sum) = (
            || processes.iter().filter(|process| process.id != 1),
            |pick: fn(&Process) -> u64| processes.iter().map(pick).sum::<u64>(),
        );
        // A child that nobody waits for is added to no parent's time, so what each was last seen with counts too.
        let gained: u64 = others()
            .map(|process| process.ticks.saturating_sub(self.seen.get(&process.id).copied().unwrap_or_default()))
            .sum();
        (self.ticks, self.seen) = (self.ticks + gained, others().map(|process| (process.id, process.ticks)).collect());
        let ticks = self.ticks.max(sum(|process| process.ticks + process.ticks_of_children));
        let is_awake = gained > 0 || others().any(|process| process.is_awake);
        self.wakings = if is_stopped { self.wakings + u32::from(is_awake) } else { 0 };

        let (most_tasks, most_memory) = (limits.processes.unwrap_or(TASKS), memory_limit(limits));
        let disks = scratch.iter().filter_map(|folder| rustix::fs::statvfs(*folder).ok());
        let in_files = disks.map(|disk| (disk.f_blocks - disk.f_bfree) * disk.f_frsize).sum::<u64>();
        // Pages that processes share are counted once only by the slow way.
        let exact = || {
            let (own, shared) =
                processes.iter().map(Process::memory).fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1));
            own + in_files.max(shared)
        };
        match limits.cpu_time.filter(|limit| (ticks * 1000 / rustix::param::clock_ticks_per_second()) as i64 > limit.0)
        {
            Some(limit) => Some(cut("of CPU time", "cpu_time", limit)),
            None if self.wakings > WAKING_LIMIT => Some(Ending::Cut {
                status: KILLED,
                why: "The command was ended: it ran on while it was suspended.".to_owned(),
            }),
            None if sum(|process| process.tasks) > most_tasks + 1 => {
                Some(cut("processes and threads", "processes", most_tasks))
            }
            None => (sum(|process| process.resident) + in_files > most_memory && exact() > most_memory)
                .then(|| cut("of memory", "memory", Size(most_memory))),
        }
    }
}

impl Process {
    fn read(folder: PathBuf) -> Option<Self> {
        let (id, stat) = (folder.file_name()?.to_str()?.parse().ok()?, fs::read(folder.join("stat")).ok()?);
        // The name comes second, in brackets, and may hold anything.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields =
            Vec::from_iter(after_name.split_ascii_whitespace().map(|field| field.parse::<u64>().unwrap_or_default()));
        Some(Self {
            is_awake: after_name.trim_start().starts_with(['R', 'S']),
            ticks: fields.get(11..13)?.iter().sum(),
            ticks_of_children: fields.get(13..15)?.iter().sum(),
            tasks: *fields.get(17)?,
            resident: fields.get(21)? * rustix::param::page_size() as u64,
            id,
            folder,
        })
    }

    /// Its own memory, and its part of shared memory, without files that are on disk.
    fn memory(&self) -> (u64, u64) {
        let Ok(text) = fs::read_to_string(self.folder.join("smaps_rollup")) else { return (self.resident, 0) };
        let bytes = |name: &str| {
            text.lines()
                .find_map(|line| line.strip_prefix(name)?.split_ascii_whitespace().next()?.parse::<u64>().ok())
                .unwrap_or_default()
                << 10
        };
        (bytes("Pss_Anon:") + bytes("SwapPss:"), bytes("Pss_Shmem:"))
    }
}
