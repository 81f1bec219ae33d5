//! An event with all that is found out about it before the store is locked.

use std::sync::Arc;

use callgate_core::ToolName;
use callgate_core::ledger::{Halts, Ledger};
use callgate_core::marks::Mark;
use callgate_core::session::{Session, Toolbox};
use callgate_effects::{Analysis, Context, Disk, ToolCall, ToolDefinition, path};
use callgate_store::{SessionMarks, Store};
use jiff::Timestamp;

use crate::disk::UnseenDisk;
use crate::drafts::SessionHistory;
use crate::{Action, Door, Error, Event, Gate, Hasher, Payload, Policy, Report, Stage, Subject};

/// Arguments of the hosts' tools that a model rewords from one try to the next, and that change nothing.
const INCIDENTAL_ARGUMENTS: [&str; 5] = ["description", "timeout", "justification", "instruction", "yield_time_ms"];

/// The project of a remote agent that does not say where it works.
const WORKSPACE: &str = "/workspace";

static NO_LEDGER: Ledger = Ledger { halted: false, limits: Vec::new() };

/// The session that holds an event's state: its own, or for a subagent its oldest ancestor's.
pub struct Holder {
    pub id: String,
    pub document: String,
    /// The event's own session is not yet known to be a subagent's.
    pub is_new_child: bool,
}

pub struct Case<'c> {
    gate: &'c Gate,
    pub door: &'c Door,
    pub event: &'c Event,
    pub holder: Holder,
    session: Arc<Session>,
    disk: &'c dyn Disk,
    cwd: String,
    project: Option<String>,
    pub policy: Arc<Policy>,
    pub hasher: Hasher,
    pub marks: SessionMarks<'c>,
    tool: ToolName,
    toolbox: Option<Arc<Toolbox>>,
    pub analysis: Analysis,
    fingerprint: u64,
    pub time: Timestamp,
}

impl<'c> Case<'c> {
    /// Lowers an event to its effects.
    pub fn open(
        gate: &'c Gate,
        door: &'c Door,
        event: &'c Event,
        (holder, session): (Holder, Arc<Session>),
        disk: &'c dyn Disk,
    ) -> Result<Self, Error> {
        let Gate { store, surroundings, .. } = gate;
        let (disk, start): (&dyn Disk, &str) =
            if event.elsewhere { (&UnseenDisk, WORKSPACE) } else { (disk, &surroundings.cwd) };
        let locate = |folder: &str| path::resolve(|path| disk.entry(path), start, folder, true);
        let cwd = event.cwd.as_deref().map_or_else(|| start.to_owned(), locate);
        let found = || {
            let named = event.project.as_deref().map(locate).filter(|project| surroundings.can_be_project(project));
            named.or_else(|| surroundings.project_at(&cwd, disk))
        };
        let project = session.project.clone().or_else(found).filter(|project| !project.is_empty());
        let has_toolbox = session.has_tools && event.tool().is_some() && event.origin.is_none();
        let mut case = Self {
            time: event.time.filter(|_| gate.drafts.is_some()).unwrap_or_else(Timestamp::now),
            policy: gate.policies.for_project(project.as_deref().filter(|_| !event.elsewhere))?,
            hasher: store.hasher().scoped(&event.qualified(&holder.id)),
            marks: store.marks(holder.document.clone()),
            tool: event.tool().map(|tool| ToolName::new(tool, event.server.as_deref())).unwrap_or_default(),
            toolbox: has_toolbox.then(|| store.load(&holder.tools_document())).transpose()?,
            analysis: Analysis::default(),
            fingerprint: 0,
            gate,
            door,
            event,
            holder,
            session,
            disk,
            cwd,
            project,
        };
        case.analysis = case.analyse();
        let body = event.arguments().or(event.content().filter(|_| event.tool().is_none()));
        case.fingerprint =
            case.hash(case.hasher, body) ^ case.hasher.of(&[&event.session, case.tool.canonical(), &case.cwd]);
        Ok(case)
    }

    /// Runs the inspectors that need no lock.
    pub fn inspect(&self, halts: &Halts) -> Result<Report, Error> {
        let (subject, mut report) = (self.subject(), Report::default());
        self.gate.chain.run(Stage::Pure, &subject, &mut report);
        if report.action() < Action::Deny && !self.is_halted(halts) {
            self.gate.chain.run(Stage::Slow, &subject, &mut report);
        }
        if report.action() < Action::Deny {
            self.analysis
                .written
                .iter()
                .map(|file| Mark::for_file(&self.hasher, file))
                .for_each(|(key, mark)| report.remember(key, mark));
        }
        Ok(self.marks.check().map(|()| report)?)
    }

    /// A hash of the event that is the same in every session.
    pub fn lasting_fingerprint(&self) -> u64 {
        let hasher = self.gate.store.hasher();
        self.hash(hasher, self.event.arguments().or(self.event.content()))
            ^ hasher.of(&[self.tool.canonical(), &self.cwd])
    }

    fn hash(&self, hasher: Hasher, body: Option<&serde_json::Value>) -> u64 {
        body.map_or(0, |body| hasher.of_json(body, if self.tool.built_in { &INCIDENTAL_ARGUMENTS } else { &[] }))
    }

    pub fn is_halted(&self, halts: &Halts) -> bool {
        [&self.event.session, &self.holder.id]
            .into_iter()
            .chain(&self.event.parent)
            .any(|session| halts.covers(session))
    }

    pub fn subject(&self) -> Subject<'_> {
        let definition = self.definition();
        let subject = Subject {
            event: self.event,
            door: self.door.name,
            tool: &self.tool,
            definition: definition.map(|(tool, _)| tool),
            hidden: definition.is_some_and(|(_, hidden)| hidden),
            effects: &self.analysis.effects,
            fingerprint: self.fingerprint,
            call: None,
            policy: &self.policy,
            session: &self.session,
            session_id: &self.holder.id,
            from_subagent: self.holder.id != self.event.session,
            project: self.project.as_deref(),
            marks: &self.marks,
            hasher: self.hasher,
            ledger: &NO_LEDGER,
            surroundings: &self.gate.surroundings,
            disk: self.disk,
            now: self.time.as_millisecond(),
        };
        let id = matches!(self.event.payload, Payload::Result { .. }).then(|| Session::call_id(&subject));
        Subject { call: self.session.open.iter().find(|open| Some(open.id) == id), ..subject }
    }

    /// With whether the tool was hidden from the agent.
    fn definition(&self) -> Option<(&ToolDefinition, bool)> {
        let stored =
            self.toolbox.as_ref().and_then(|toolbox| toolbox.find(self.event.server.as_deref(), self.tool.as_called()));
        stored.or(self.event.offered.as_ref().map(|(tool, hidden)| (&**tool, *hidden)))
    }

    fn analyse(&self) -> Analysis {
        let Some(arguments) = self.event.arguments() else { return Analysis::default() };
        let (declared, definition) =
            (self.policy.declared_effects(&self.tool), self.definition().map(|(tool, _)| tool));
        let context = Context {
            cwd: &self.cwd,
            cwd_uncertain: self.event.cwd_uncertain,
            project: self.project.as_deref(),
            home: &self.gate.surroundings.home,
            variables: &self.gate.surroundings.variables,
            disk: self.disk,
            history: &SessionHistory { hasher: self.hasher, marks: &self.marks, drafts: self.gate.drafts.as_ref() },
        };
        callgate_effects::analyse(
            &ToolCall { tool: self.tool.as_called(), arguments, definition, declared: &declared },
            context,
        )
    }
}

impl Holder {
    pub fn of(store: &Store, event: &Event) -> Result<(Holder, Arc<Session>), Error> {
        let mut holder = Holder {
            id: event.session.clone(),
            document: session_document(store, &event.qualified(&event.session)),
            is_new_child: false,
        };
        let own = store.load::<Session>(&holder.document)?;
        holder.id = match (&own.root, event.parent.as_ref().filter(|parent| **parent != event.session)) {
            (None, None) => return Ok((holder, own)),
            (Some(root), _) => root.clone(),
            (None, Some(parent)) => store
                .load::<Session>(&session_document(store, &event.qualified(parent)))?
                .root
                .clone()
                .unwrap_or_else(|| parent.clone()),
        };
        holder.is_new_child = own.root.is_none() && holder.id != event.session;
        holder.document = session_document(store, &event.qualified(&holder.id));
        let session = store.load(&holder.document)?;
        Ok((holder, session))
    }

    pub fn tools_document(&self) -> String {
        format!("{}.tools", self.document)
    }
}

/// `session` is qualified by its owner.
pub(crate) fn session_document(store: &Store, session: &str) -> String {
    format!("sessions/{:016x}", store.hasher().of(&["session", session]))
}
