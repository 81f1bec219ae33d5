//! What the policy says about the sandbox. The comments here are descriptions in the schema.

use std::cmp::Reverse;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{List, Period, or_empty};
use super::{Authority, Policy};

const UNITS: [(&str, u64); 4] = [("", 1), ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30)];

/// What `callgate run` allows beyond its defaults. Paths start with `/` or `~`, or else at the project.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Files and folders that can be read.
    pub read: List<String>,
    /// Those that can be changed.
    pub write: List<String>,
    /// Those that cannot be seen, though they are in the project or in one of the above.
    pub hide: List<String>,
    /// Globs for the variables that pass although they hold secrets.
    pub env: List<String>,
    /// Public hosts that can be reached, such as `*.example.com`, or `git.example.com:22` for another port than the web's.
    pub domains: List<String>,
    /// The same for hosts on this machine or in a private network, such as `localhost:5432`.
    pub private: List<String>,
    /// What the command may use up, with all that it starts.
    #[serde(deserialize_with = "or_empty")]
    pub limits: Limits,
}

/// What a confined command may use up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Wall time.
    pub timeout: Option<Period>,
    /// CPU time.
    pub cpu_time: Option<Period>,
    /// Memory, with temporary files; three quarters of the machine's unless given.
    pub memory: Option<Size>,
    /// Processes and threads at once; 8,192 unless given.
    pub processes: Option<u64>,
    /// The size of one file.
    pub file_size: Option<Size>,
    /// Standard output and standard error together.
    pub output: Option<Size>,
}

/// A number of bytes, such as `512MB` or `2GB`. Each unit is 1,024 of the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
pub struct Size(pub u64);

impl Policy {
    /// The sections that may loosen the sandbox. Where an administrator has written one, no other may.
    pub fn sandboxes(&self) -> impl Iterator<Item = &Sandbox> {
        let is_managed =
            self.trusted().any(|layer| layer.authority == Authority::Managed && layer.file.sandbox.is_some());
        self.trusted()
            .filter(move |layer| !is_managed || layer.authority == Authority::Managed)
            .filter_map(|layer| layer.file.sandbox.as_ref())
    }

    /// The sandbox's limits.
    pub fn sandbox_limits(&self) -> Limits {
        Limits {
            timeout: self.lowest(|file| file.sandbox.as_ref()?.limits.timeout),
            cpu_time: self.lowest(|file| file.sandbox.as_ref()?.limits.cpu_time),
            memory: self.lowest(|file| file.sandbox.as_ref()?.limits.memory),
            processes: self.lowest(|file| file.sandbox.as_ref()?.limits.processes),
            file_size: self.lowest(|file| file.sandbox.as_ref()?.limits.file_size),
            output: self.lowest(|file| file.sandbox.as_ref()?.limits.output),
        }
    }

    /// A limit that is none unless it is stated, and stricter the lower it is.
    pub(super) fn lowest<T: PartialOrd>(&self, stated: impl Fn(&super::PolicyFile) -> Option<T>) -> Option<T> {
        self.setting(None, |layer| stated(&layer.file).map(|limit| Some(Reverse(limit)))).map(|limit| limit.0)
    }
}

impl std::str::FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let (count, unit) = upper.split_at(upper.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(upper.len()));
        let unit = UNITS.iter().find(|(name, _)| *name == unit.trim_end_matches('B').trim_end_matches('I'));
        let size = count.trim().parse::<f64>().ok().zip(unit).map(|(count, (_, unit))| (count * *unit as f64) as u64);
        size.filter(|size| *size > 0)
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not a size; write it like `512MB` or `2GB`"))
    }
}

impl TryFrom<serde_json::Value> for Size {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, unit) =
            UNITS.iter().rfind(|(_, unit)| self.0.is_multiple_of(*unit) || self.0 > 100 * unit).unwrap_or(&UNITS[0]);
        write!(f, "{}{name}B", self.0 / unit)
    }
}
