//! `callgate run`

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use callgate::audit::Record;
use callgate::{Action, ConfinedDisk, Controls, Finding, Gate, Outcome, Policy};
use callgate_sandbox::{Draft, Ending, Launch, Overseer, Places};
use serde_json::json;

use crate::arguments::Run;
use crate::hook::Outside;
use crate::network::random_id;
use crate::terminal::{DOUBT, paint, plain};

/// The status when nothing was run, as `env` and `timeout` have it.
const NOT_RUN: u8 = 125;

struct Watch {
    controls: Controls,
    policy: Arc<Policy>,
    session: String,
    hooks: Outside,
}

pub fn run(options: Run) -> ExitCode {
    match confine(options) {
        Ok(Ending::Exited(status)) => status.into(),
        Ok(Ending::Signalled(signal)) => crate::system::end_by(signal),
        Ok(Ending::Cut { status, why }) => {
            tell(&why);
            status.into()
        }
        Err(error) => {
            tell(&error.to_string());
            NOT_RUN.into()
        }
    }
}

fn confine(Run { command, explain, allowed, policy: options }: Run) -> Result<Ending> {
    ensure!(
        callgate_sandbox::gate_outside().is_none(),
        "this is a sandbox already, and a second cannot be nested in it"
    );
    let gate = allowed.section()?.into_iter().fold(options.builder(), callgate::Builder::sandbox).open()?;
    ensure!(!gate.controls().halts()?.all, "the kill switch is on, so nothing was run; `callgate resume` lifts it");
    let (places, policy) = (places(&gate), gate.policy_in(".")?);
    let words = Vec::from_iter(command.iter().map(|word| word.to_string_lossy()));
    let line = shlex::try_join(words.iter().map(AsRef::as_ref))?;
    let draft = Draft::new(&policy, places, command, explain)?;
    let mut launch = Launch::start(&draft)?;
    let plan = draft.complete(&policy)?;
    let wrapper = launch.furnish(&plan)?;
    if !plan.shows_cwd() {
        tell(&format!("{} is no place for a project, so the command starts in /.", gate.surroundings().cwd));
    }
    // Without a project, no path lies below this one.
    let disk = ConfinedDisk { project: gate.project_at(".").unwrap_or("/dev/null".to_owned()), wrapper };
    let (session, hooks) = (format!("run-{}", random_id()?), Outside::new(options, disk));
    let watch = Arc::new(Watch { controls: gate.controls(), policy, session, hooks });
    let arguments = json!({ "command": callgate::json::shortened(&gate.masked(&line), 8 << 10) });
    let cwd = Some(gate.masked(&gate.surroundings().cwd).into());
    let start = Record {
        tool: Some("run".into()),
        arguments: Some(std::borrow::Cow::Owned(arguments)),
        cwd,
        ..watch.record_of("run", Action::Allow)
    };
    watch.controls.record(start)?;
    let ending = launch.run(plan, Arc::clone(&watch) as Arc<dyn Overseer>)?;
    if let Ending::Cut { why, .. } = &ending {
        watch.record(Finding::new("sandbox.ended", Action::Deny, "the command").because(why.clone()));
    }
    Ok(ending)
}

fn places(gate: &Gate) -> Places {
    let around = gate.surroundings();
    let cache =
        around.variables.iter().find(|(name, _)| *name == "XDG_CACHE_HOME").map(|(_, folder)| PathBuf::from(folder));
    Places {
        home: PathBuf::from(&around.home),
        cwd: PathBuf::from(&around.cwd),
        project: gate.project_at(".").map(PathBuf::from),
        state: PathBuf::from(&around.state),
        own: around.own_files.iter().map(PathBuf::from).chain(std::env::current_exe()).collect(),
        caches: caches(Path::new(&around.home), cache),
    }
}

/// Where the sandbox keeps its caches.
pub fn caches(home: &Path, xdg_cache_home: Option<PathBuf>) -> PathBuf {
    xdg_cache_home.filter(|folder| folder.is_absolute()).unwrap_or_else(|| home.join(".cache")).join("callgate")
}

fn tell(text: &str) {
    anstream::eprintln!("{} {}", paint(DOUBT, "callgate:"), plain(text));
}

impl Watch {
    fn record_of(&self, kind: &'static str, action: Action) -> Record<'_> {
        Record {
            time: jiff::Timestamp::now(),
            r#type: kind.into(),
            door: "sandbox".into(),
            session: self.session.as_str().into(),
            action: Some(action),
            outcome: Some(if action == Action::Allow { Outcome::Passed } else { Outcome::Refused }),
            policy: self.policy.hash().into(),
            ..Record::default()
        }
    }
}

impl Overseer for Watch {
    fn record(&self, mut finding: Finding) -> bool {
        finding.inspector = if finding.rule.starts_with("egress.") { "egress" } else { "sandbox" }.into();
        self.policy.label(&mut finding);
        finding.remedy = self.policy.scanner().for_log("", &finding.remedy).into_owned().into();
        let record = Record { note: Some(finding.target.clone()), ..self.record_of("sandbox", finding.action) };
        self.controls.record(Record { findings: vec![finding].into(), ..record }).is_ok()
    }

    fn tell(&self, text: &str) {
        tell(&self.policy.scanner().for_log("", text));
    }

    /// A switch that cannot be read may be on.
    fn is_stopped(&self) -> bool {
        self.controls.halts().map_or(true, |halts| halts.covers(&self.session))
    }

    fn answer_hook(&self, hook: UnixStream) {
        // The hook refuses its call if it gets no answer.
        let _ = self.hooks.answer(hook);
    }
}
