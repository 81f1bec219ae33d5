//! The machine that the gate guards, and where on it a path lies.

use callgate_effects::path::{self, is_within};
use callgate_effects::{Disk, places};

/// The name of a project's policy file.
pub const PROJECT_POLICY: &str = ".callgate.yaml";

/// Facts about the machine. All paths are absolute, with links resolved.
#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    /// The user's home.
    pub home: String,
    /// The gate's own working directory, for events that name none.
    pub cwd: String,
    /// `TMPDIR` and the XDG variables, where they are set.
    pub variables: Vec<(&'static str, String)>,
    /// The gate's state folder.
    pub state: String,
    /// Its policy folders and files, and its binary.
    pub own_files: Vec<String>,
}

/// Where a path lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The session's project, or something in it.
    Project,
    /// Something in a temporary folder.
    Temporary,
    /// Anywhere else.
    Outside,
}

impl Surroundings {
    /// The project of a session that starts in `cwd`: its repository, else the folder itself. A home, what holds it
    /// and the system's trees are never one.
    pub fn project_at(&self, cwd: &str, disk: &dyn Disk) -> Option<String> {
        let folders = std::iter::successors(Some(cwd), |folder| (*folder != "/").then(|| path::parent(folder)));
        let mut candidates = folders.take_while(|folder| self.can_be_project(folder));
        let repository = candidates.find(|folder| disk.entry(&path::join(folder, ".git")).is_some());
        repository.or(Some(cwd).filter(|cwd| self.can_be_project(cwd))).map(str::to_owned)
    }

    /// Whether a folder may be a project.
    pub fn can_be_project(&self, folder: &str) -> bool {
        match self.temporary_folder(folder) {
            Some(temporary) if !is_within(&self.home, folder) => folder != temporary,
            _ => !places::is_vital(folder, &self.home) && (is_within(folder, &self.home) || !places::is_system(folder)),
        }
    }

    /// The zone of `path`. A home or project that lies in a temporary folder is no less valuable for it.
    pub fn zone(&self, path: &str, project: Option<&str>) -> Zone {
        if project.is_some_and(|project| is_within(path, project)) {
            return Zone::Project;
        }
        let holds_work = is_within(&self.home, path) || project.is_some_and(|project| is_within(project, path));
        let in_home = |temporary: &str| is_within(path, &self.home) && is_within(&self.home, temporary);
        match self.temporary_folder(path) {
            Some(temporary) if path != temporary && !holds_work && !in_home(temporary) => Zone::Temporary,
            _ => Zone::Outside,
        }
    }

    /// The temporary folder that is or holds `path`.
    pub fn temporary_folder(&self, path: &str) -> Option<&str> {
        let own = self.variables.iter().find(|(name, folder)| *name == "TMPDIR" && !is_within(&self.home, folder));
        own.map(|(_, folder)| folder.as_str()).filter(|folder| is_within(path, folder)).or(places::temp_folder(path))
    }

    /// Whether `path` is the gate's policy, state or binary.
    pub fn is_own(&self, path: &str) -> bool {
        let is_below = |own: &String| {
            path.get(..own.len()).is_some_and(|start| start.eq_ignore_ascii_case(own) && is_within(path, start))
        };
        path::file_name(path).eq_ignore_ascii_case(PROJECT_POLICY) || self.own_paths().any(is_below)
    }

    /// The gate's state, policy and binary.
    pub fn own_paths(&self) -> impl Iterator<Item = &String> {
        self.own_files.iter().chain([&self.state])
    }
}
