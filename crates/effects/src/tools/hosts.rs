//! The tools that are built into agent hosts.

use serde_json::Value as Json;

use super::{ArgumentRole, ToolCall, apply, fetch, strings};
use crate::address::Destination;
use crate::code::{self, Language};
use crate::effect::{Change, Effect, Nature, Unknown};
use crate::hazard::Hazard;
use crate::machine::{Carrier, Machine};
use crate::value::Value;
use crate::{patch, path};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Shell,
    Read,
    /// Shows matching lines of the files below a path.
    Search,
    List,
    Write,
    Edit,
    /// Views, creates or edits, by its `command`.
    Editor,
    Delete,
    Patch,
    Fetch,
    JavaScript,
    /// A script that calls the other tools.
    CodeMode,
    /// Uploads a file.
    Publish,
    LeaveWorktree,
    /// Works on the conversation alone.
    Internal,
}

#[rustfmt::skip]
fn kind(name: &str) -> Option<Kind> {
    Some(match name {
        "Bash" | "bash" | "Shell" | "shell" | "run_shell_command" | "exec_command" | "shell_command" | "local_shell"
        | "run_terminal_cmd" | "Monitor" | "PowerShell" | "powershell" | "developer__shell" | "write_stdin"
        | "write_bash" | "WriteShellStdin" => Kind::Shell,
        "Read" | "read" | "read_file" | "read_many_files" | "view" | "view_image" | "read_image" | "NotebookRead"
        => Kind::Read,
        "Grep" | "grep" | "grep_search" | "search_file_content" | "rg" => Kind::Search,
        "Glob" | "glob" | "LS" | "List" | "ReadLints" | "list_directory" | "list_dir" | "tree" => Kind::List,
        "Write" | "write" | "write_file" | "create" => Kind::Write,
        "Edit" | "MultiEdit" | "NotebookEdit" | "edit" | "replace" | "StrReplace" | "search_replace" => Kind::Edit,
        "str_replace_editor" | "str_replace_based_edit_tool" | "text_editor" | "developer__text_editor" => Kind::Editor,
        "Delete" => Kind::Delete,
        "apply_patch" => Kind::Patch,
        "WebFetch" | "Fetch" | "web_fetch" | "webfetch" => Kind::Fetch,
        "Workflow" => Kind::JavaScript,
        "exec" | "execute_typescript" | "code_execution__execute_typescript" => Kind::CodeMode,
        "Artifact" | "Projects" => Kind::Publish,
        "ExitWorktree" => Kind::LeaveWorktree,
        "askQuestion" | "createPlan" | "updateTodos" | "Agent" | "Task" | "task" | "invoke_agent" | "spawn_agent"
        | "Skill" | "activate_skill" | "ToolSearch" | "WebSearch" | "web_search" | "google_web_search" | "TodoWrite"
        | "TodoRead" | "write_todos" | "update_plan" | "update_todo" | "update_topic" | "report_intent"
        | "AskUserQuestion" | "ask_user" | "EnterPlanMode" | "ExitPlanMode" | "enter_plan_mode" | "exit_plan_mode"
        | "BashOutput" | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" | "TaskOutput" | "TaskStop" | "KillShell"
        | "LSP" | "read_bash" | "wait" => Kind::Internal,
        _ => return None,
    })
}

const COMMANDS: &[&str] = &["command", "cmd", "chars", "input"];
const FOLDERS: &[&str] = &["cwd", "workdir", "dir_path", "directory", "working_directory"];
const PATHS: &[&str] = &[
    "file_path",
    "path",
    "filePath",
    "notebook_path",
    "absolute_path",
    "target_file",
    "dir_path",
    "paths",
    "include",
    "source",
];
const CONTENTS: &[&str] =
    &["content", "contents", "file_text", "new_string", "newString", "new_str", "new_source", "after", "insert_text"];

/// For one of the hosts' own tools, the name that stands for all that do the same: `Bash` for `run_shell_command`.
pub fn host_tool(name: &str) -> Option<&str> {
    Some(match kind(name)? {
        Kind::Shell => "Bash",
        Kind::Read => "Read",
        Kind::Search => "Grep",
        Kind::List => "Glob",
        Kind::Write => "Write",
        Kind::Edit | Kind::Editor | Kind::Patch => "Edit",
        Kind::Fetch => "WebFetch",
        Kind::Delete | Kind::JavaScript | Kind::Internal | Kind::LeaveWorktree => name,
        // An application's own tools have such names too.
        Kind::CodeMode | Kind::Publish => return None,
    })
}

/// Lowers a call to a host's tool. It declines one that has such a name and was defined by someone else.
pub fn lower(machine: &mut Machine, call: &ToolCall) -> bool {
    let Some(kind) = kind(call.tool) else { return false };
    let arguments = call.arguments;
    let find =
        |keys: &[&str]| keys.iter().map(|key| &arguments[key]).find(|value| value.is_string() || value.is_array());
    let paths = find(PATHS).map(strings).unwrap_or_default();
    let content = || {
        let edits = arguments["edits"].as_array().into_iter().flatten().flat_map(|edit| strings(&edit["new_string"]));
        Value::join(&find(CONTENTS).into_iter().flat_map(strings).chain(edits).collect::<Vec<_>>(), "\n")
    };
    let understood = match kind {
        Kind::Shell => {
            find(FOLDERS).into_iter().flat_map(strings).for_each(|folder| machine.enter(&folder, false));
            let socket = arguments["ws"]["url"].as_str().inspect(|url| fetch(machine, url, None, false));
            let command = find(COMMANDS).inspect(|command| apply(machine, ArgumentRole::Command, command));
            command.is_some() || socket.is_some()
        }
        Kind::Read | Kind::Editor if kind == Kind::Read || arguments["command"] == "view" => {
            for path in &paths {
                let content = machine.read(&Value { pattern: call.tool == "read_many_files", ..path.clone() });
                machine.show(&content);
            }
            !paths.is_empty()
        }
        Kind::Search => {
            search(machine, paths.first().map_or(".", |path| &path.text), arguments);
            true
        }
        Kind::List => {
            machine.inspect(paths.first().unwrap_or(&".".into()));
            true
        }
        Kind::Read | Kind::Write | Kind::Edit | Kind::Editor => {
            let replaces = kind == Kind::Write || matches!(arguments["command"].as_str(), Some("create" | "write"));
            let how = if replaces { Change::Replace } else { Change::Edit };
            paths.iter().for_each(|path| machine.write(path, how, &content()));
            !paths.is_empty()
        }
        Kind::Delete => {
            paths.iter().for_each(|path| machine.delete(path, true));
            !paths.is_empty()
        }
        Kind::Patch => {
            let text = strings(find(&["command", "input", "patch"]).unwrap_or(arguments));
            text.iter().for_each(|text| patch::apply(machine, text));
            !text.is_empty()
        }
        Kind::Fetch => {
            let mentioned = || arguments["prompt"].as_str().into_iter().flat_map(urls_in).collect();
            let urls: Vec<&str> = arguments["url"].as_str().map_or_else(mentioned, |url| vec![url]);
            urls.iter().for_each(|url| fetch(machine, url, None, false));
            !urls.is_empty() || arguments["prompt"].is_string()
        }
        Kind::JavaScript => {
            let file = strings(&arguments["scriptPath"]).pop().map(|path| machine.read(&path));
            for script in strings(&arguments["script"]).into_iter().chain(file) {
                code::run(machine, Language::JavaScript, &script, &[], &Value::default());
            }
            machine.emit(Effect::Tool { name: call.tool.to_owned(), nature: Nature::Changes });
            true
        }
        Kind::CodeMode => {
            for script in find(&["input", "code"]).into_iter().flat_map(strings) {
                let output = code::run_with_tools(machine, &script);
                machine.show(&output);
            }
            return false;
        }
        Kind::Publish => {
            for path in find(&["file_path", "local_path"]).into_iter().flat_map(strings) {
                let content = machine.read(&path);
                machine.send(&Destination::named("tool", call.tool), &content, Carrier::Body);
            }
            return false;
        }
        Kind::LeaveWorktree => {
            if arguments["action"] == "remove" && arguments["discard_changes"] == true {
                machine.hazard(Hazard::AnnouncedLoss, "the worktree, with its uncommitted and unmerged work");
            }
            machine.changes_state(call.tool);
            true
        }
        Kind::Internal => true,
    };
    let is_foreign = call.definition.is_some()
        || (call.tool.starts_with(char::is_lowercase) && arguments.as_object().is_some_and(|given| !given.is_empty()));
    if !understood && !is_foreign {
        machine.unknown(Unknown::Arguments, &format!("{} was called without its usual arguments", call.tool));
    }
    understood || !is_foreign
}

/// Lowers a call that a script makes, of which only parts may be known. A lone text is the argument `input`.
pub fn lower_scripted(machine: &mut Machine, tool: &str, fields: &[(String, Vec<Value>)]) {
    let field =
        |keys: &[&str]| fields.iter().find(|(key, _)| keys.contains(&key.as_str())).map(|(_, values)| &values[..]);
    match (kind(tool), field(COMMANDS)) {
        (Some(Kind::Shell), Some([command])) => {
            field(FOLDERS).into_iter().flatten().for_each(|folder| machine.enter(folder, false));
            let output = machine.evaluate(command, &Value::default());
            machine.show(&output);
        }
        (Some(Kind::Shell | Kind::Patch), given) if !given.is_some_and(|values| values.iter().all(Value::is_known)) => {
            machine.unknown(Unknown::Command, &format!("what a script gives {tool}"))
        }
        _ => {
            let known = fields.iter().filter(|(_, values)| values.iter().all(Value::is_known));
            let arguments = Json::from_iter(known.map(|(key, values)| match &values[..] {
                [only] => (key, Json::from(only.text.as_str())),
                values => (key, values.iter().map(|value| value.text.as_str()).collect()),
            }));
            super::lower(machine, &ToolCall { tool, arguments: &arguments, definition: None, declared: &[] });
        }
    }
}

fn search(machine: &mut Machine, folder: &str, arguments: &Json) {
    let filter = ["glob", "include", "include_pattern"].iter().find_map(|key| arguments[key].as_str());
    let files = filter.map(|filter| Value::pattern(path::join(&path::join(folder, "**"), filter)));
    let names_only = matches!(arguments["output_mode"].as_str(), Some("files_with_matches" | "count"));
    for path in std::iter::once(folder.into()).chain(files) {
        let content = machine.read(&path);
        if !names_only {
            machine.show(&content);
        }
    }
}

fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '<' | '>' | '(' | ')' | '`'));
    words.filter(|word| word.contains("://")).map(|word| word.trim_end_matches(['.', ',', ';']))
}
