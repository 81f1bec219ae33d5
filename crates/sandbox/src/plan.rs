//! From a policy and a machine to what one command may see, change and reach.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use callgate_core::policy::{Limits, Sandbox};
use callgate_core::{Hasher, Policy};
use callgate_effects::places;

use crate::SandboxError;
use crate::environment::Environment;
use crate::layout::{Layout, Mount};
use crate::network::Reach;
use crate::project::{self, Watched};
use crate::tables::{self, Agent, each};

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

impl Plan {
    /// Plans to run `command`, which must not be empty, with this process's environment.
    pub fn new(policy: &Policy, places: Places, command: Vec<OsString>, explains: bool) -> Result<Self, SandboxError> {
        let program = command.first().map(Path::new).and_then(Path::file_name).unwrap_or_default();
        let agent = tables::AGENTS.iter().find(|agent| program == agent.program);
        let listed = |pick: fn(&Sandbox) -> &[String]| {
            policy.sandboxes().flat_map(move |sandbox| pick(sandbox)).map(String::as_str)
        };
        let variables =
            Vec::from_iter(listed(|sandbox| &sandbox.env).chain(agent.iter().flat_map(|agent| each(agent.variables))));
        let stated = Vec::from_iter(policy.trusted().filter_map(|layer| layer.file.domains.as_deref()));
        let built_in = [
            if stated.is_empty() && !policy.is_strict() { tables::REGISTRIES } else { "" },
            agent.map_or("", |agent| agent.domains),
        ];
        let domains = listed(|sandbox| &sandbox.domains).chain(built_in.into_iter().flat_map(each)).map(str::to_owned);
        let mut plan = Self {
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
        plan.add_project();
        agent.into_iter().for_each(|agent| plan.add_agent(agent));
        listed(|sandbox| &sandbox.read).for_each(|path| plan.add_listed(path, Mount::Read));
        plan.add_toolchains(policy);
        plan.hidden = policy
            .layers()
            .iter()
            .flat_map(|layer| layer.file.sandbox.iter().flat_map(|sandbox| sandbox.hide.iter()))
            .map(|path| plan.locate(path))
            .collect();
        plan.cover_up()?;
        Ok(plan)
    }

    fn add_base(&mut self, is_agent: bool) -> Result<(), SandboxError> {
        let Places { home, project, caches, .. } = &self.places;
        for path in each(tables::SYSTEM).map(Path::new) {
            self.layout.share(path, Mount::Read);
        }
        self.layout.put("/tmp", Mount::Scratch);
        self.layout.put("/var/tmp", Mount::Link("/tmp".into()));
        if home != Path::new("/") {
            self.layout.put(home, if is_agent { Mount::Scratch } else { Mount::Home });
        }
        let name = Hasher::new(&[0; 16]).of(&[&project.as_deref().unwrap_or(Path::new("")).to_string_lossy()]);
        let own = caches.join(format!("{name:016x}"));
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&own)
            .map_err(|error| SandboxError::Path(own.clone(), error.to_string()))?;
        self.layout.put(Path::new(OWN_FOLDER).join("cache"), Mount::From(own));
        Ok(())
    }

    fn add_project(&mut self) {
        let Some(root) = &self.places.project else { return };
        match self.is_readonly {
            true => self.layout.put(root, Mount::Read),
            false => self.watched = project::add(&mut self.layout, root),
        }
        for (cache, signs) in tables::CACHES {
            let cache = self.places.home.join(cache);
            let is_plain = || cache.canonicalize().is_ok_and(|real| real == cache) && !self.layout.is_writable(&cache);
            if each(signs).any(|sign| root.join(sign).exists() || self.places.cwd.join(sign).exists()) && is_plain() {
                self.layout.put(cache, Mount::Overlay);
            }
        }
    }

    fn add_agent(&mut self, agent: &Agent) {
        let folder = self.places.home.join(agent.folder);
        self.layout.put(&folder, Mount::Scratch);
        for (names, mount) in [(agent.writable, Mount::Write), (agent.readable, Mount::Read)] {
            each(names).for_each(|name| drop(self.layout.share(&folder.join(name), mount.clone())));
        }
        let files = each(agent.copied).map(|name| self.places.home.join(name));
        self.copies.extend(files.filter_map(|file| Some((file.clone(), fs::read_to_string(file).ok()?))));
    }

    fn add_toolchains(&mut self, policy: &Policy) {
        let home = self.places.home.clone();
        each(tables::TOOLCHAINS).for_each(|name| drop(self.layout.share(&home.join(name), Mount::Read)));
        let named = each(tables::TOOLCHAIN_VARIABLES).filter_map(std::env::var_os).map(PathBuf::from);
        let searched = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let holds_work = |folder: &Path| {
            home.starts_with(folder) || self.places.cwd.starts_with(folder) || folder.parent() == Some(Path::new("/"))
        };
        let mut wanted = Vec::new();
        for folder in named.chain(searched).filter(|folder| !self.layout.shows(folder) && !holds_work(folder)) {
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
        wanted.extend(
            self.command.first().map(PathBuf::from).filter(|program| program.is_absolute() && program.is_file()),
        );
        wanted.iter().for_each(|path| self.add_tree(path, Mount::Read));

        for file in each(tables::SETTINGS).map(|name| home.join(name)).filter(|file| !self.layout.shows(file)) {
            let Ok(text) = fs::read_to_string(&file) else { continue };
            let is_plain = |line: &&str| {
                let is_secret = policy.scanner().sensitive(line).iter().any(|span| span.rule.starts_with("secret."));
                !is_secret
                    && !["_auth", "_password", "extraheader"]
                        .iter()
                        .any(|sign| line.to_ascii_lowercase().contains(sign))
            };
            self.copies.push((file, text.split_inclusive('\n').filter(is_plain).collect()));
        }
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
        let Some(tree) = self.layout.share(path, mount).filter(|tree| !is_credential(tree) && !tree.ends_with("bin"))
        else {
            return;
        };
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
            .chain(each(tables::SYSTEM_SECRETS).filter(|_| is_root).map(PathBuf::from));
        for path in secrets.chain([state.clone(), caches.clone()]).chain(self.hidden.iter().cloned()) {
            self.layout.hide(&path);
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
