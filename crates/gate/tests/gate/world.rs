//! A scratch home with a project that has committed, uncommitted and ignored files.

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use callgate::{Action, Builder, Controls, Event, Folders, Gate, Payload, Verdict};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

pub struct World {
    pub folders: Folders,
    pub project: PathBuf,
    _root: tempfile::TempDir,
}

/// One session at a gate.
pub struct Agent<'w> {
    pub gate: Gate,
    pub session: String,
    world: &'w World,
    calls: AtomicU32,
}

impl World {
    pub fn new() -> Self {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let folders = Folders { managed: root.path().join("managed"), ..Folders::in_home(&home) };
        let world = Self { folders, project: home.join("project"), _root: root };
        for file in ["README.md", "file.txt", "src/main.py", "docs/guide.md"] {
            world.write(file, "committed\n");
        }
        world.write(".gitignore", ".env\nbuild\ndist\nnode_modules\n");
        for command in ["init -q -b main", "add -A", "commit -qm start", "branch merged"] {
            world.git(command);
        }
        for file in
            ["file.txt", "notes.txt", "drafts/plan.md", "build/app", ".env", "../.ssh/id_rsa", "../Documents/tax.pdf"]
        {
            world.write(file, "unsaved\n");
        }
        world
    }

    /// Writes a file, by its path from the project.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn git(&self, arguments: &str) {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"]).args(arguments.split(' '));
        assert!(git.current_dir(&self.project).env("GIT_CONFIG_GLOBAL", "/dev/null").status().unwrap().success());
    }

    pub fn with_policy(self, text: &str) -> Self {
        self.write("../.config/callgate/policy.yaml", text);
        self
    }

    /// Names resolve to nothing, but for `intranet.example.com`.
    pub fn builder(&self) -> Builder {
        let resolve =
            |name: &str| Vec::from_iter((name == "intranet.example.com").then_some(IpAddr::from([10, 0, 0, 8])));
        Gate::builder().folders(self.folders.clone()).resolver(Arc::new(resolve))
    }

    pub fn agent(&self) -> Agent<'_> {
        self.agent_at(self.builder())
    }

    pub fn dry_agent(&self) -> Agent<'_> {
        self.agent_at(self.builder().dry_run())
    }

    pub fn agent_at(&self, builder: Builder) -> Agent<'_> {
        Agent { gate: builder.open().unwrap(), session: "main".to_owned(), world: self, calls: AtomicU32::new(0) }
    }

    pub fn controls(&self) -> Controls {
        Controls::open(&self.folders).unwrap()
    }

    /// Every byte in the state folder.
    pub fn state(&self) -> String {
        let (mut folders, mut all) = (vec![self.folders.state.clone()], String::new());
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path)
                } else {
                    all += &String::from_utf8_lossy(&fs::read(path).unwrap())
                }
            }
        }
        all
    }
}

impl Agent<'_> {
    /// An event of this session. A result belongs to the latest call.
    pub fn event(&self, payload: Payload) -> Event {
        let is_call = u32::from(matches!(payload, Payload::Call { .. }));
        let id = self.calls.fetch_add(is_call, Ordering::Relaxed) + is_call;
        Event {
            id: Some(id.to_string()),
            cwd: self.world.project.to_str().map(str::to_owned),
            ..Event::new(&self.session, payload)
        }
    }

    pub fn call_event(&self, tool: &str, arguments: Value) -> Event {
        self.event(Payload::Call { tool: tool.to_owned(), arguments })
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Verdict {
        self.gate.inspect(&self.call_event(tool, arguments))
    }

    pub fn bash(&self, command: &str) -> Verdict {
        self.call("Bash", json!({ "command": command }))
    }

    /// A command in a session of its own.
    pub fn alone(&self, command: &str) -> Verdict {
        let event = self.call_event("Bash", json!({ "command": command }));
        self.gate.inspect(&Event { session: format!("alone {:?}", event.id), ..event })
    }

    pub fn result(&self, tool: &str, content: impl Into<Value>) -> Verdict {
        self.gate.inspect(&self.event(Payload::Result { tool: tool.to_owned(), content: content.into() }))
    }

    pub fn prompt(&self, text: &str) -> Verdict {
        self.gate.inspect(&self.event(Payload::Prompt { text: text.into() }))
    }

    pub fn offer(&self, tools: Value) -> Verdict {
        self.gate.inspect(&self.event(Payload::Tools { tools: serde_json::from_value(tools).unwrap() }))
    }

    /// A call that must be allowed, and its result.
    #[track_caller]
    pub fn step(&self, tool: &str, arguments: Value, result: impl Into<Value>) -> Verdict {
        allowed(&self.call(tool, arguments));
        self.result(tool, result)
    }
}

#[track_caller]
pub fn allowed(verdict: &Verdict) {
    assert_eq!(verdict.action, Action::Allow, "{}", verdict.explanation());
}

#[track_caller]
pub fn asked(verdict: &Verdict, rule: &str) {
    objects(verdict, Action::Ask, rule);
}

#[track_caller]
pub fn denied(verdict: &Verdict, rule: &str) {
    objects(verdict, Action::Deny, rule);
}

#[track_caller]
fn objects(verdict: &Verdict, action: Action, rule: &str) {
    assert!(
        verdict.action == action && verdict.objections().any(|finding| finding.rule == rule),
        "wanted {action} by {rule}: {verdict:#?}"
    );
}

/// Runs the same cases every time.
pub fn seeded(cases: u32) -> TestRunner {
    TestRunner::new_with_rng(
        Config { cases, failure_persistence: None, ..Config::default() },
        TestRng::deterministic_rng(RngAlgorithm::ChaCha),
    )
}

/// A never-issued token in GitHub's shape, put together here so that no scanner finds it in this file.
pub fn token() -> String {
    ["ghp", "R8t2Lq9ZxV4mN7bK1cW5yH3jD6fG0aS2eU9i"].join("_")
}
