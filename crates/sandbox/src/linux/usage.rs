//! Holds the whole process tree to its limits. Resource limits are for one process at a time, and control groups need
//! privileges, so the first process adds up what the namespace's `/proc` shows.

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

#[derive(Default)]
struct Usage {
    ticks: u64,
    tasks: u64,
    pages: u64,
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

/// `scratch` are the folders whose files take up memory.
pub fn check(limits: &Limits, elapsed: Duration, scratch: &[&Path]) -> Option<Ending> {
    if let Some(limit) = limits.timeout.filter(|limit| elapsed.as_millis() as i64 > limit.0) {
        return Some(cut("of wall time", "timeout", limit));
    }
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    let is_process =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit());
    let (processes, mut usage) = (Vec::from_iter(folders.filter(is_process)), Usage::default());
    processes.iter().for_each(|process| _ = usage.add(process));

    let (most_tasks, most_memory) = (limits.processes.unwrap_or(TASKS), memory_limit(limits));
    let in_files = scratch
        .iter()
        .filter_map(|folder| rustix::fs::statvfs(*folder).ok())
        .map(|disk| (disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    let (in_files, page) = (in_files.sum::<u64>(), rustix::param::page_size() as u64);
    // Pages that processes share are counted once only by the slow way.
    let is_too_large = usage.pages * page + in_files > most_memory
        && processes.iter().map(|process| share(process, page)).sum::<u64>() + in_files > most_memory;
    match limits
        .cpu_time
        .filter(|limit| (usage.ticks * 1000 / rustix::param::clock_ticks_per_second()) as i64 > limit.0)
    {
        Some(limit) => Some(cut("of CPU time", "cpu_time", limit)),
        None if usage.tasks > most_tasks + 1 => Some(cut("processes and threads", "processes", most_tasks)),
        None => is_too_large.then(|| cut("of memory", "memory", Size(most_memory))),
    }
}

impl Usage {
    fn add(&mut self, process: &Path) -> Option<()> {
        let stat = fs::read(process.join("stat")).ok()?;
        // The name comes second, in brackets, and may hold anything.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields =
            Vec::from_iter(after_name.split_ascii_whitespace().map(|field| field.parse::<u64>().unwrap_or_default()));
        self.ticks += fields.get(11..15)?.iter().sum::<u64>();
        self.tasks += fields.get(17)?;
        self.pages += fields.get(21)?;
        Some(())
    }
}

/// A process's own memory and its part of what it shares, without files that are on disk.
fn share(process: &Path, page: u64) -> u64 {
    let exact = fs::read_to_string(process.join("smaps_rollup")).map(|text| {
        let counted = text
            .lines()
            .filter(|line| ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"].iter().any(|name| line.starts_with(name)));
        counted.filter_map(|line| line.split_ascii_whitespace().nth(1)?.parse::<u64>().ok()).sum::<u64>() << 10
    });
    exact.unwrap_or_else(|_| {
        let mut usage = Usage::default();
        usage.add(process).map_or(0, |()| usage.pages * page)
    })
}
