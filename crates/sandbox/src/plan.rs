//! From a policy and a machine to what one command may see, change and reach.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use callgate_core::policy::{Limits, Sandbox};
use callgate_core::{Hasher, Policy};
use callgate_effects::{places, wildcard};

use crate::environment::Environment;
use crate::guard::{Watched, guard};
use crate::layout::{Layout, Mount};
use crate::network::Reach;
use crate::tables::{self, Agent, each};
use crate::{SandboxError, project, settings};

/// Inside, this folder shows that one is in the sandbox, and holds the project's caches.
pub const OWN_FOLDER: &str = "/run/callgate";

/// Where things are on the machine. The paths have no links in them.
pub struct Places {
    /// The user's home.
    pub home: PathBuf,
    /// Where the command starts.
    pub cwd: PathBuf,
    /// The project, if that is in one.
    pub project: Option<PathBuf>,
    /// The gate's state, which is hidden.
    pub state: PathBuf,
    /// The gate's policy and program, which are read-only.
    pub own: Vec<PathBuf>,
    /// Where the sandbox keeps each project's caches.
    pub caches: PathBuf,
}

/// Everything that is decided before a command starts.
pub struct Plan {
    pub(crate) places: Places,
    pub(crate) command: Vec<OsString>,
    pub(crate) layout: Layout,
    pub(crate) watched: Vec<Watched>,
    pub(crate) hidden: Vec<PathBuf>,
    /// Files to make in the home, with their content.
    pub(crate) copies: Vec<(PathBuf, String)>,
    pub(crate) environment: Environment,
    pub(crate) reach: Reach,
    pub(crate) limits: Limits,
    pub(crate) is_readonly: bool,
    /// Errors go through a pipe even if they are bound for a terminal.
    pub(crate) explains: bool,
}

/// A plan as far as it says which trees are writable, which is enough to choose a bubblewrap and to start loading it.
pub struct Draft {
    pub(crate) plan: Plan,
    agent: Option<&'static Agent>,
    /// In the writable trees.
    guarded: Vec<PathBuf>,
}

impl Draft {
    /// Plans to run `command`, which must not be empty, with this process's environment.
    pub fn new(policy: &Policy, places: Places, command: Vec<OsString>, explains: bool) -> Result<Self, SandboxError> {
        let program = command.first().map(Path::new).and_then(Path::file_name).unwrap_or_default();
        let agent = tables::AGENTS.iter().find(|agent| program == agent.program);
        let listed = |pick: fn(&Sandbox) -> &[String]| policy.sandboxes().flat_map(pick).map(String::as_str);
        let variables =
            Vec::from_iter(listed(|sandbox| &sandbox.env).chain(agent.iter().flat_map(|agent| each(agent.variables))));
        let stated = Vec::from_iter(policy.trusted().filter_map(|layer| layer.file.domains.as_deref()));
        let built_in = [
            if stated.is_empty() && !policy.is_strict() { tables::REGISTRIES } else { "" },
            agent.map_or("", |agent| agent.domains),
        ];
        let domains = listed(|sandbox| &sandbox.domains).chain(built_in.into_iter().flat_map(each)).map(str::to_owned);
        let mut plan = Plan {
            environment: Environment::new(std::env::vars_os(), &variables, policy),
            reach: Reach {
                domains: domains.chain(stated.into_iter().flatten().cloned()).collect(),
                private: listed(|sandbox| &sandbox.private).map(str::to_owned).collect(),
                fences: policy
                    .layers()
                    .iter()
                    .filter_map(|layer| Some(layer.file.domains.as_ref()?.to_vec()))
                    .collect(),
            },
            limits: policy.sandbox_limits(),
            is_readonly: policy.is_readonly(),
            layout: Layout::default(),
            watched: Vec::new(),
            hidden: Vec::new(),
            copies: Vec::new(),
            places,
            command,
            explains,
        };
        plan.add_base(agent.is_some())?;
        for path in listed(|sandbox| &sandbox.write) {
            plan.add_listed(path, if plan.is_readonly { Mount::Read } else { Mount::Write });
        }
        Ok(Self { guarded: plan.add_project(), plan, agent })
    }

    /// Adds all the rest.
    pub fn complete(self, policy: &Policy) -> Result<Plan, SandboxError> {
        let Self { mut plan, agent, guarded } = self;
        plan.furnish_project(guarded);
        agent.into_iter().try_for_each(|agent| plan.add_agent(agent))?;
        policy.sandboxes().flat_map(|sandbox| sandbox.read.iter()).for_each(|path| plan.add_listed(path, Mount::Read));
        plan.add_toolchains();
        let copies = settings::of_tools(&plan.places.home, policy.scanner());
        plan.copies.extend(copies.into_iter().filter(|(file, _)| !plan.layout.shows(file)));
        for pattern in policy
            .layers()
            .iter()
            .filter_map(|layer| layer.file.sandbox.as_ref())
            .flat_map(|sandbox| sandbox.hide.iter())
        {
            plan.hidden.extend(matching(&plan.locate(pattern))?);
        }
        plan.cover_up()?;
        Ok(plan)
    }
}

impl Plan {
    /// Whether the folder that the command is to start in is there.
    pub fn shows_cwd(&self) -> bool {
        self.layout.shows(&self.places.cwd)
    }

    fn add_base(&mut self, is_agent: bool) -> Result<(), SandboxError> {
        for path in each(tables::SYSTEM).map(Path::new) {
            self.layout.share(path, Mount::Read);
        }
        if self.places.home != Path::new("/") {
            self.layout.put(&self.places.home, if is_agent { Mount::Scratch } else { Mount::Home });
        }
        self.layout.put("/tmp", Mount::Scratch);
        self.add_lasting(Path::new(OWN_FOLDER).join("cache"), "")
    }

    /// Mounts a folder that belongs to this project's sandbox alone.
    fn add_lasting(&mut self, inside: PathBuf, suffix: &str) -> Result<(), SandboxError> {
        let name =
            Hasher::new(&[0; 16]).of(&[&self.places.project.as_deref().unwrap_or(Path::new("")).to_string_lossy()]);
        let own = self.places.caches.join(format!("{name:016x}{suffix}"));
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&own)
            .map_err(|error| SandboxError::Path(own.clone(), error.to_string()))?;
        self.layout.put(inside, Mount::From(own));
        Ok(())
    }

    /// Returns the paths to guard.
    fn add_project(&mut self) -> Vec<PathBuf> {
        self.places
            .project
            .iter()
            .for_each(|root| self.layout.put(root, if self.is_readonly { Mount::Read } else { Mount::Write }));
        let trees = Vec::from_iter(
            self.layout.0.iter().filter(|(_, mount)| **mount == Mount::Write).map(|(tree, _)| tree.clone()),
        );
        trees.iter().filter(|tree| tree.is_dir()).flat_map(|tree| project::guarded(&mut self.layout, tree)).collect()
    }

    fn furnish_project(&mut self, mut guarded: Vec<PathBuf>) {
        let Places { project, cwd, home, own, .. } = &self.places;
        // Hosts read settings where they start, and a `.git` on the way there would make the next run another project.
        for folder in cwd.ancestors().take_while(|folder| project.as_ref().is_some_and(|root| root != folder)) {
            guarded.extend(each(tables::GUARDED).chain([".git"]).map(|name| folder.join(name)));
        }
        guarded.extend(each(tables::GUARDED).chain(each(tables::GUARDED_IN_HOME)).map(|name| home.join(name)));
        self.watched = guarded.iter().chain(own).filter_map(|path| guard(&mut self.layout, path)).collect();
        let Some(root) = project else { return };
        // The shell may know the project under another name.
        if let Some(named) = std::env::var_os("PWD")
            .map(PathBuf::from)
            .filter(|named| named != cwd && named.canonicalize().is_ok_and(|real| real == *cwd))
        {
            self.layout.share(&named, Mount::Read);
        }
        for (cache, signs) in tables::CACHES {
            let cache = self.places.home.join(cache);
            let is_plain = || cache.canonicalize().is_ok_and(|real| real == cache) && !self.layout.is_writable(&cache);
            if each(signs).any(|sign| root.join(sign).exists() || self.places.cwd.join(sign).exists()) && is_plain() {
                self.layout.put(cache, Mount::Overlay);
            }
        }
    }

    fn add_agent(&mut self, agent: &Agent) -> Result<(), SandboxError> {
        let folder = self.places.home.join(agent.folder);
        self.layout.put(&folder, Mount::Scratch);
        for (names, mount) in [(agent.writable, Mount::Write), (agent.readable, Mount::Read)] {
            each(names).for_each(|name| drop(self.layout.share(&folder.join(name), mount.clone())));
        }
        let files = each(agent.copied).map(|name| self.places.home.join(name));
        self.copies.extend(
            files.filter_map(|file| Some((file.clone(), settings::of_agent(&file, self.places.project.as_deref())?))),
        );
        self.add_lasting(folder.join(agent.history), &format!("-{}", agent.program))
    }

    fn add_toolchains(&mut self) {
        let home = self.places.home.clone();
        each(tables::TOOLCHAINS).for_each(|name| drop(self.layout.share(&home.join(name), Mount::Read)));
        let named = each(tables::TOOLCHAIN_VARIABLES).filter_map(std::env::var_os).map(PathBuf::from);
        let searched = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let holds_work = |folder: &Path| {
            home.starts_with(folder) || self.places.cwd.starts_with(folder) || folder.parent() == Some(Path::new("/"))
        };
        let mut wanted = Vec::new();
        for folder in
            named.chain(searched.iter().cloned()).filter(|folder| !self.layout.shows(folder) && !holds_work(folder))
        {
            // Programs need the libraries beside their folder. In the home, only the table says that of a dot folder.
            let is_prefix = |prefix: &&Path| {
                let has_libraries = || prefix.ends_with("node_modules") || prefix.join("lib").is_dir();
                !holds_work(prefix) && !prefix.ends_with(".local") && has_libraries()
            };
            wanted.push(
                folder
                    .parent()
                    .filter(|_| folder.ends_with("bin") || folder.ends_with(".bin"))
                    .filter(is_prefix)
                    .unwrap_or(&folder)
                    .to_owned(),
            );
        }
        for path in wanted {
            // A folder of programs may have thousands of them, and nothing else.
            match path.ends_with("bin") || path.ends_with("shims") {
                true => drop(self.layout.share(&path, Mount::Read)),
                false => self.add_tree(&path, Mount::Read),
            }
        }
        // The program itself may be a link from there to anywhere.
        let program = self.command.first().map(PathBuf::from).unwrap_or_default();
        let found = searched
            .iter()
            .map(|folder| folder.join(&program))
            .chain([program.clone()])
            .find(|path| path.is_absolute() && path.is_file());
        found.into_iter().for_each(|program| drop(self.layout.share(&program, Mount::Read)));
    }

    /// A path from the policy. One that is missing is passed over, as a policy serves many machines.
    fn add_listed(&mut self, path: &str, mount: Mount) {
        let path = self.locate(path);
        if self.is_readonly || self.places.project.as_ref().is_none_or(|project| !path.starts_with(project)) {
            self.add_tree(&path, mount);
        }
    }

    /// Shares a tree without the credentials at its top or in their usual places, unless it is one itself.
    fn add_tree(&mut self, path: &Path, mount: Mount) {
        let is_credential = |path: &Path| places::is_credential(&path.to_string_lossy(), None);
        let Some(tree) = self.layout.share(path, mount).filter(|tree| !is_credential(tree)) else { return };
        let usual = places::credential_folders()
            .map(|folder| self.places.home.join(folder))
            .filter(|folder| folder.starts_with(&tree));
        for folder in [tree.clone()].into_iter().chain(usual) {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
            let found = Vec::from_iter([folder.clone()].into_iter().chain(entries).filter(|path| is_credential(path)));
            found.iter().filter(|path| !path.is_symlink()).for_each(|path| self.layout.hide(path));
        }
    }

    fn cover_up(&mut self) -> Result<(), SandboxError> {
        let Places { state, caches, own, .. } = &self.places;
        for path in own {
            self.layout.share(path, Mount::Read);
            if let Some(real) = path.canonicalize().ok().filter(|real| self.layout.is_writable(real)) {
                self.layout.protect(&real, Mount::Read);
            }
        }
        if let Some(inside) = self.layout.0.keys().find(|path| path.starts_with(state)) {
            return Err(SandboxError::Path(inside.clone(), "it is callgate's own state".to_owned()));
        }
        let is_root = fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
        let entries = is_root.then(|| fs::read_dir("/etc")).into_iter().flatten().flatten().flatten();
        let private =
            entries.filter(|entry| entry.metadata().is_ok_and(|file| file.mode() & 0o004 == 0 && file.len() > 0));
        let secrets = private
            .map(|entry| entry.path())
            .chain(each(tables::SYSTEM_SECRETS).map(PathBuf::from).filter(|path| is_root && !is_empty(path)));
        for path in secrets.chain([state.clone(), caches.clone()]).chain(self.hidden.iter().cloned()) {
            self.layout.hide(&path);
        }
        // A link costs less than a mount, but nothing can be mounted below it.
        let other = Path::new("/var/tmp");
        if self.layout.covering(other).is_none() {
            self.layout
                .put(other, if self.layout.is_bare(other) { Mount::Link("/tmp".into()) } else { Mount::Scratch });
        }
        Ok(())
    }

    fn locate(&self, path: &str) -> PathBuf {
        let Places { home, project, cwd, .. } = &self.places;
        let in_home = path.strip_prefix("~/").or((path == "~").then_some(""));
        let (folder, path) = in_home.map_or((project.as_ref().unwrap_or(cwd), path), |rest| (home, rest));
        callgate_effects::path::normalise(&folder.to_string_lossy(), path).into()
    }
}

/// Covering it up would only cost time.
fn is_empty(path: &Path) -> bool {
    fs::read_dir(path)
        .map_or_else(|_| fs::metadata(path).is_ok_and(|file| file.len() == 0), |mut entries| entries.next().is_none())
}

/// The paths that a pattern names. Its components may have `*` and `?` in them.
fn matching(pattern: &Path) -> Result<Vec<PathBuf>, SandboxError> {
    pattern.iter().try_fold(vec![PathBuf::new()], |found, part| match part.to_string_lossy() {
        part if part.contains("**") => {
            Err(SandboxError::Path(pattern.to_owned(), "`hide` takes `*`, but not `**`".to_owned()))
        }
        part if part.contains(['*', '?']) => {
            let entries = found.iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
            Ok(entries
                .filter(|entry| wildcard::matches(&part, &entry.file_name().to_string_lossy()))
                .map(|entry| entry.path())
                .collect())
        }
        _ => Ok(found.iter().map(|folder| folder.join(part)).collect()),
    })
}
