//! Sets up a gate.

use std::path::PathBuf;
use std::sync::Arc;

use callgate_core::Chain;
use callgate_core::policy::{Authority, Cap, Layer, List, PRESETS, PolicyError, PolicyFile, Sandbox, nearest};
use callgate_effects::Disk;
use callgate_store::Store;

use crate::disk::RealDisk;
use crate::inspectors::{Anomaly, Classifier, Definitions, Dns, Reviewer, system_resolver};
use crate::policies::Policies;
use crate::{Controls, Decision, Door, Error, Event, Folders, Gate, Inspector, Payload, Resolver};

/// The options of a [`Gate`]. Those that touch the policy come after the user's file, and cannot undercut an
/// administrator's.
#[derive(Default)]
#[must_use]
pub struct Builder {
    folders: Option<Folders>,
    policy: Option<PathBuf>,
    options: PolicyFile,
    dry_run: bool,
    store: Option<Arc<Store>>,
    resolver: Option<Resolver>,
    disk: Option<Box<dyn Disk>>,
    inspectors: Vec<Box<dyn Inspector>>,
}

impl Builder {
    /// Uses this file in place of the user's policy.
    pub fn policy(self, file: impl Into<PathBuf>) -> Self {
        Self { policy: Some(file.into()), ..self }
    }

    /// Starts from `standard`, `strict` or `readonly`.
    pub fn preset(mut self, name: &str) -> Self {
        self.options.extends = List(vec![name.to_owned()]);
        self
    }

    /// Denies every tool that matches none of these globs.
    pub fn only_tools(mut self, tools: Vec<String>) -> Self {
        self.options.permissions.only = Some(List(tools));
        self
    }

    /// Asks whether to go on after this many rounds of calls for one prompt.
    pub fn max_turns(mut self, cap: Cap) -> Self {
        self.options.max_turns = Some(cap);
        self
    }

    /// Asks whether to go on after this many calls.
    pub fn max_tool_calls(mut self, cap: Cap) -> Self {
        self.options.max_tool_calls = Some(cap);
        self
    }

    /// Keeps sessions in memory, stores nothing, uses no network, and goes by the times that events carry.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// Uses these folders in place of the environment's.
    pub fn folders(self, folders: Folders) -> Self {
        Self { folders: Some(folders), ..self }
    }

    /// Uses the store of these controls in place of the state folder.
    pub fn store(self, controls: &Controls) -> Self {
        Self { store: Some(Arc::clone(&controls.store)), ..self }
    }

    /// Looks at files through this in place of the machine's own file system.
    pub fn disk(self, disk: impl Disk + 'static) -> Self {
        Self { disk: Some(Box::new(disk)), ..self }
    }

    /// Adds to what the sandbox allows, and sets its limits.
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.options.sandbox = Some(sandbox);
        self
    }

    /// Looks names up with this in place of the system's resolver.
    pub fn resolver(self, resolver: Resolver) -> Self {
        Self { resolver: Some(resolver), ..self }
    }

    /// Adds an inspector after the built-in ones of its stage.
    pub fn inspector(mut self, inspector: impl Inspector + 'static) -> Self {
        self.inspectors.push(Box::new(inspector));
        self
    }

    /// Reads the policy and opens the store.
    pub fn open(self) -> Result<Gate, Error> {
        let folders = self.folders.clone().map_or_else(Folders::from_environment, Ok)?;
        let layers = Policies::read_layers(&folders, self.policy.as_deref())?;
        self.open_with(&folders, layers)
    }

    /// Opens the gate for one event. If that fails, the event is refused, and that is recorded where it can be.
    pub fn open_for(self, door: &Door, event: Option<&Event>) -> Result<Gate, Box<Decision>> {
        let bare =
            Self { folders: self.folders.clone(), store: self.store.clone(), dry_run: self.dry_run, ..Self::default() };
        self.open().map_err(|error| {
            let folders = bare.folders.clone().or_else(|| Folders::from_environment().ok());
            let folders = folders.filter(|_| matches!(error, Error::Policy(_)));
            let Some(gate) = folders.and_then(|folders| bare.open_with(&folders, Vec::new()).ok()) else {
                return Decision::failure(door, event, &error.to_string()).into();
            };
            // The policy's own patterns could not mask the arguments.
            let mut event = event.cloned();
            if let Some(Payload::Call { arguments, .. }) = event.as_mut().map(|event| &mut event.payload) {
                *arguments = serde_json::Value::Null;
            }
            gate.refuse(door, event.as_ref(), &error.to_string()).into()
        })
    }

    fn open_with(self, folders: &Folders, layers: Vec<Arc<Layer>>) -> Result<Gate, Error> {
        let surroundings = folders.surroundings(layers.iter().map(|layer| layer.name.as_str()));
        let policies =
            Policies::new(layers, options_layer(self.options)?, folders.state.clone(), surroundings.home.clone())?;
        let opened = (!self.dry_run).then(|| self.store.map_or_else(|| Store::open(&folders.state).map(Arc::new), Ok));
        let disk_full = opened.as_ref().is_some_and(|opened| opened.as_ref().is_err_and(|error| error.is_disk_full()));
        let store = opened.filter(|_| !disk_full).unwrap_or_else(|| Store::in_memory().map(Arc::new))?;
        let mut chain = Chain::default();
        chain.push(Box::new(Anomaly::new(folders.state.clone(), Arc::clone(&store))));
        chain.push(Box::new(Definitions {
            state: folders.state.clone(),
            store: (!self.dry_run).then(|| Arc::clone(&store)),
        }));
        chain.push(Box::new(Classifier { online: !self.dry_run }));
        self.inspectors.into_iter().for_each(|inspector| chain.push(inspector));
        chain.push(Box::new(Dns(self.resolver.or_else(|| (!self.dry_run).then(system_resolver)))));
        chain.push(Box::new(Reviewer { store: (!self.dry_run).then(|| Arc::clone(&store)) }));
        let disk = self.disk.unwrap_or_else(|| Box::new(RealDisk));
        let (labels, drafts) = (crate::record::CleanLabels::new(store.hasher()), self.dry_run.then(Default::default));
        Ok(Gate { store, disk, chain, policies, labels, surroundings, drafts, disk_full })
    }
}

fn options_layer(options: PolicyFile) -> Result<Option<Layer>, PolicyError> {
    if let Some(name) = options.extends.iter().find(|name| !PRESETS.contains(&name.as_str())) {
        return Err(PolicyError::new(
            "options",
            format!("no preset is called `{name}`{}", nearest(name, PRESETS.into_iter())),
        ));
    }
    let PolicyFile { extends, permissions, max_turns, max_tool_calls, sandbox, .. } = &options;
    let is_set = !extends.is_empty() || permissions.only.is_some() || max_turns.is_some() || max_tool_calls.is_some();
    let sandbox = sandbox.as_ref().map(|sandbox| format!(" {sandbox:?}")).unwrap_or_default();
    let text = (is_set || !sandbox.is_empty())
        .then(|| format!("{extends:?} {:?} {max_turns:?} {max_tool_calls:?}{sandbox}", permissions.only));
    Ok(text.map(|text| Layer::new("options", options, Authority::User, &text)))
}
