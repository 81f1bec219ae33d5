//! A scratch home with a project, and the binary run inside it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_callgate");

pub struct Home {
    pub path: PathBuf,
    _root: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let home = Self { path: root.path().canonicalize().unwrap().join("a home"), _root: root };
        home.write("project/.git/HEAD", "");
        home
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.path).env("PATH", "/usr/bin:/bin").current_dir(self.path.join("project"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Child {
        self.command(BINARY).args(arguments).spawn().unwrap()
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.feed(arguments, "")
    }

    pub fn feed(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut child = self.start(arguments);
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The program may rightly stop reading.
        std::thread::spawn(move || stdin.write_all(&input));
        finish(child)
    }

    pub fn hook(&self, host: &str, payload: &Value) -> Run {
        self.feed(&["hook", host], payload.to_string())
    }

    /// A shell call in Claude Code's and Codex's shape.
    pub fn shell_call(&self, session: &str, command: &str) -> Value {
        json!({ "hook_event_name": "PreToolUse", "session_id": session, "cwd": self.path.join("project"), "tool_name": "Bash",
            "tool_input": { "command": command } })
    }

    pub fn records(&self) -> Vec<Value> {
        self.run(&["log", "--json"]).lines()
    }
}

pub fn finish(child: Child) -> Run {
    let output = child.wait_with_output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts the exit status, and that the output holds `words`.
    #[track_caller]
    pub fn gives(self, status: i32, words: &str) -> Self {
        assert!(
            self.status == status && (self.stdout.contains(words) || self.stderr.contains(words)),
            "wanted {status} and {words:?}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn is_silent(&self) {
        assert_eq!((self.status, self.stdout.as_str(), self.stderr.as_str()), (0, "", ""));
    }

    /// The id in "run `callgate approve ID`".
    pub fn approval(&self) -> &str {
        &self.stderr.split_once("callgate approve ").unwrap().1[..8]
    }
}

/// A never-issued token in GitHub's shape, put together here so that no scanner finds it in this file.
pub fn token() -> String {
    ["ghp", "K4w9Tn2Xq7Lb5Vd8Rm1Zc6Yh3Jf0Gs4Pa7Eu"].join("_")
}
