//! Where the gate's files are.

use std::env;
use std::path::{Path, PathBuf};

use callgate_core::Surroundings;

use crate::{Error, disk};

const VARIABLES: [&str; 5] = ["TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];

/// The folders that a gate works with.
#[derive(Debug, Clone)]
pub struct Folders {
    /// The user's home.
    pub home: PathBuf,
    /// Holds the user's `policy.yaml`.
    pub config: PathBuf,
    /// Holds the audit log and the sessions.
    pub state: PathBuf,
    /// Holds an administrator's policy files.
    pub managed: PathBuf,
}

impl Folders {
    /// As `HOME` and the XDG variables say.
    pub fn from_environment() -> Result<Self, Error> {
        let standard = Self::in_home(&env::home_dir().filter(|home| home.is_absolute()).ok_or(Error::NoHome)?);
        let own = |name: &str| folder_in(name).map(|folder| folder.join("callgate"));
        Ok(Self {
            config: own("XDG_CONFIG_HOME").unwrap_or(standard.config),
            state: own("XDG_STATE_HOME").unwrap_or(standard.state),
            ..standard
        })
    }

    /// The usual places in a home.
    pub fn in_home(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            config: home.join(".config/callgate"),
            state: home.join(".local/state/callgate"),
            managed: "/etc/callgate".into(),
        }
    }

    /// The user's policy file, which need not exist.
    pub fn user_policy(&self) -> PathBuf {
        let others = ["policy.yaml", "policy.yml", "policy.json"].map(|name| self.config.join(name));
        others
            .into_iter()
            .find(|path| path.symlink_metadata().is_ok())
            .unwrap_or_else(|| self.config.join("policy.yaml"))
    }

    pub(crate) fn surroundings<'p>(&self, policy_files: impl Iterator<Item = &'p str>) -> Surroundings {
        let cwd = env::current_dir().unwrap_or_else(|_| "/".into()).to_string_lossy().into_owned();
        let home = disk::resolve(&cwd, &self.home.to_string_lossy());
        // Starting from the home saves looking its own components up again.
        let resolve = |path: &Path| match path.strip_prefix(&self.home) {
            Ok(inside) => disk::resolve(&home, &inside.to_string_lossy()),
            Err(_) => disk::resolve(&cwd, &path.to_string_lossy()),
        };
        let mut own_files = vec![resolve(&self.config), resolve(&self.managed)];
        own_files.extend(policy_files.map(|file| resolve(Path::new(file))));
        own_files.extend(
            env::current_exe()
                .ok()
                .filter(|program| program.ends_with("callgate"))
                .map(|program| program.to_string_lossy().into_owned()),
        );
        let variables = VARIABLES.into_iter().filter_map(|name| Some((name, resolve(&folder_in(name)?)))).collect();
        Surroundings { state: resolve(&self.state), own_files, variables, home, cwd }
    }
}

/// The XDG specification has an empty or relative value ignored.
fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
}
