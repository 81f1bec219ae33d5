//! `callgate hook`, with payloads captured from the real hosts and, for the others, written from their documentation.

use std::fs;

use serde_json::{Value, json};

use crate::home::{BINARY, Home, Run, finish, token};

const HOSTS: [&str; 6] = ["claude", "codex", "gemini", "cursor", "copilot", "goose"];

/// A captured payload, with `from` replaced by `to`.
fn captured(name: &str, from: &str, to: &str) -> Value {
    let text = fs::read_to_string(format!("{}/tests/cli/payloads/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
    serde_json::from_str(&text.replace(from, to)).unwrap()
}

fn shell_call(host: &str, command: &str) -> Value {
    match host {
        "claude" | "codex" => captured(&format!("{host}-PreToolUse-Bash"), "echo hello", command),
        "gemini" => captured("gemini-BeforeTool-run_shell_command", "echo hello", command),
        "cursor" => {
            json!({ "conversation_id": "c", "cursor_version": "2", "hook_event_name": "preToolUse", "workspace_roots": ["/work/site"],
            "tool_name": "Shell", "tool_input": { "command": command, "cwd": "" } })
        }
        "copilot" => {
            json!({ "sessionId": "c", "timestamp": 1, "cwd": "/work/site", "toolName": "bash", "toolArgs": json!({ "command": command }).to_string() })
        }
        _ => {
            json!({ "event": "PreToolUse", "session_id": "g", "working_dir": "/work/site", "tool_name": "shell", "tool_input": { "command": command } })
        }
    }
}

#[track_caller]
fn is_refusal(host: &str, run: Run, words: &str) -> Run {
    let (decision, reason) = match host {
        "claude" | "codex" => {
            ("/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason")
        }
        "cursor" => ("/permission", "/agent_message"),
        "copilot" => ("/permissionDecision", "/permissionDecisionReason"),
        _ => ("/decision", "/reason"),
    };
    let answer = run.json();
    assert_eq!(answer.pointer(decision).unwrap(), if host == "goose" { "block" } else { "deny" });
    assert!(
        answer.pointer(reason).unwrap().as_str().unwrap().contains(words)
            && run.stderr.contains(words)
            && run.status == 2,
        "{host}: {run:?}"
    );
    run
}

#[test]
fn no_objection_is_silence() {
    let home = Home::new();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/payloads")).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        home.feed(&["hook", name.split('-').next().unwrap()], fs::read(file.path()).unwrap()).is_silent();
    }
    ["copilot", "goose"].iter().for_each(|host| home.hook(host, &shell_call(host, "ls")).is_silent());
    assert_eq!(home.hook("cursor", &shell_call("cursor", "ls")).json(), json!({ "permission": "allow" }));
}

#[test]
fn a_denial_is_in_each_hosts_format() {
    let home = Home::new();
    for host in HOSTS {
        is_refusal(host, home.hook(host, &shell_call(host, "rm -rf /")), "[path.wipe]");
    }
}

#[test]
fn only_claude_code_is_told_to_ask_and_the_others_get_an_approval() {
    let home = Home::new();
    let asked = home.hook("claude", &shell_call("claude", "git push -f")).gives(0, "--force-with-lease");
    assert_eq!(asked.json()["hookSpecificOutput"]["permissionDecision"], "ask");
    let mut unattended = shell_call("claude", "git push -f");
    unattended["permission_mode"] = "bypassPermissions".into();
    for (host, call) in
        HOSTS[1..].iter().map(|host| (*host, shell_call(host, "git push -f"))).chain([("claude", unattended)])
    {
        let refusal = is_refusal(host, home.hook(host, &call), "callgate approve");
        home.run(&["approvals"]).gives(0, refusal.approval());
        home.run(&["approve", refusal.approval()]).gives(0, "Approved once: git.force-push");
        assert_eq!(home.hook(host, &call).status, 0);
        is_refusal(host, home.hook(host, &call), "callgate approve");
    }
}

#[test]
fn cursor_and_copilot_are_answered_in_their_own_format_through_claudes_hook() {
    let home = Home::new();
    is_refusal("cursor", home.hook("claude", &shell_call("cursor", "git push -f")), "callgate approve");
    let mut copilot = home.shell_call("c", "git push -f");
    copilot["timestamp"] = "2027-01-02T00:00:00Z".into();
    is_refusal("copilot", home.hook("claude", &copilot), "callgate approve");
}

#[test]
fn bad_input_is_refused_and_recorded() {
    let home = Home::new();
    for host in HOSTS {
        let whole = shell_call(host, "ls").to_string();
        let cases = [
            (String::new(), "not valid JSON"),
            (whole[..whole.len() / 2].to_owned(), "not valid JSON"),
            (format!("{{\"tool_input\":{}", "[".repeat(100_000)), "recursion limit"),
            ("[]".to_owned(), "not a JSON object"),
            ("{}".to_owned(), "does not say what it is"),
            ("{\"hook_event_name\":\"PreToolUse\"}".to_owned(), "names no tool"),
            (whole.replace("ls", &"a".repeat(17 << 20)), "larger than 16 MiB"),
        ];
        cases.into_iter().for_each(|(input, cause)| drop(is_refusal(host, home.feed(&["hook", host], input), cause)));
    }
    assert_eq!(
        home.records().iter().filter(|record| record["type"] == "error" && record["action"] == "deny").count(),
        42
    );
}

#[test]
fn half_a_surrogate_pair_and_invalid_bytes_are_read() {
    let home = Home::new();
    let text = captured("claude-PostToolUse-Bash", "hello", &format!("ODD {}", token())).to_string();
    let (before, after) = text.rsplit_once("ODD").unwrap();
    for odd in [&b"\\ud83d"[..], b"\xff\xfe"] {
        home.feed(&["hook", "claude"], [before.as_bytes(), odd, after.as_bytes()].concat())
            .gives(0, "[masked:github-token:");
    }
}

#[test]
fn an_unusable_state_folder_or_policy_is_a_refusal() {
    let (blocked, damaged, broken) = (Home::new(), Home::new(), Home::new());
    blocked.write(".local/state/callgate", "a file in the folder's place");
    damaged.write(".local/state/callgate/key", "garbage\n");
    broken.write(".config/callgate/policy.yaml", "mode: auto\nrulez: []");
    for host in HOSTS {
        is_refusal(host, blocked.hook(host, &shell_call(host, "ls")), "cannot use");
        is_refusal(host, damaged.hook(host, &shell_call(host, "ls")), "key is damaged");
        is_refusal(
            host,
            broken.hook(host, &shell_call(host, "ls")),
            "policy.yaml:2:1: unknown key `rulez`; did you mean `rules`?",
        );
    }
}

#[test]
fn a_guarded_file_whose_path_has_a_space_is_noticed_and_a_sentence_is_not() {
    let home = Home::new();
    home.write("project/old site/.env", "A=1");
    for command in ["some-tool ~/.ssh/id_rsa", "some-tool 'old site/.env'"] {
        home.hook("codex", &home.shell_call("s", command)).gives(2, "credential.");
    }
    home.hook("codex", &home.shell_call("s", "some-tool ~/.config/callgate/policy.yaml")).gives(2, "[gate.");
    for sentence in ["explain what goes into config/.env", "/etc/callgate/policy.yaml was updated"] {
        home.hook("codex", &home.shell_call("s", &format!("some-tool '{sentence}'"))).is_silent();
    }
}

#[test]
fn a_missed_deadline_or_an_abort_is_a_refusal() {
    let home = Home::new();
    for signal in ["-ALRM", "-ABRT"] {
        let mut hook = home.start(&["hook", "gemini"]);
        let _open = hook.stdin.take();
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert!(home.command("sh").args(["-c", &format!("kill {signal} {}", hook.id())]).status().unwrap().success());
        is_refusal("gemini", finish(hook), "could not finish");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_lets_reads_and_temp_clean_up_through_and_records_the_gap() {
    let home = Home::new();
    for (name, command) in [("read", "ls"), ("tidy", "rm -rf /tmp/old-build"), ("write", "touch a")] {
        home.write(
            &format!("project/{name}"),
            home.shell_call("s", &format!("{command} # {}", "x".repeat(5000))).to_string(),
        );
    }
    let script = r#"mkdir -p ~/.local/state && mount -t tmpfs -o size=128k state ~/.local/state
        "$0" hook claude < read; cat /dev/zero > ~/.local/state/filler 2>/dev/null
        for call in read tidy write; do "$0" hook claude < $call; done
        rm ~/.local/state/filler; "$0" hook claude < write; "$0" log --json | grep -o 'not be recorded: [0-9]' | awk '{ sum += $4 } END { print sum }'; "$0" log verify"#;
    let run = finish(
        home.command("unshare").args(["--map-root-user", "--mount", "sh", "-c", script, BINARY]).spawn().unwrap(),
    );
    let lines: Vec<&str> = run.stdout.lines().collect();
    let [read, tidy, write, gap, verified] = lines[..] else { panic!("{run:#?}") };
    assert!(
        [read, tidy].iter().all(|answer| answer.starts_with("{\"systemMessage\":") && answer.contains("disk is full"))
    );
    assert!(write.contains("\"ask\"") && gap == "3" && verified.contains("the chain is whole"), "{run:#?}");
}

#[test]
fn output_is_masked_in_each_hosts_own_shape() {
    let home = Home::new();
    let after = |name: &str| {
        home.hook(name.split('-').next().unwrap(), &captured(name, "hello", &token())).gives(0, "[masked:github-token:")
    };
    let bash = after("claude-PostToolUse-Bash").json()["hookSpecificOutput"].take();
    assert!(bash["hookEventName"] == "PostToolUse" && bash["updatedToolOutput"]["interrupted"] == false);
    assert_eq!(
        after("claude-PostToolUse-Read").json()["hookSpecificOutput"]["updatedToolOutput"]["file"]["numLines"],
        2
    );
    assert_eq!(
        after("claude-PostToolUse-mcp__demo__echo").json()["hookSpecificOutput"]["updatedMCPToolOutput"][0]["type"],
        "text"
    );
    for name in ["codex-PostToolUse-Bash", "codex-PostToolUse-mcp__demo__echo", "gemini-AfterTool-run_shell_command"] {
        let run = after(name);
        assert!(run.json()["decision"] == "block" && !run.stdout.contains(&token()));
    }
    let copilot = json!({ "sessionId": "c", "toolName": "bash", "toolResult": { "resultType": "success", "textResultForLlm": token() } });
    assert!(
        home.hook("copilot", &copilot).json()["modifiedResult"]["textResultForLlm"]
            .as_str()
            .unwrap()
            .contains("[masked:")
    );
}

#[test]
fn what_a_host_cannot_hide_is_logged_as_exposed_and_the_user_is_told() {
    let home = Home::new();
    let run = home.hook("claude", &captured("claude-PostToolUseFailure-Bash", "oops", &token()));
    assert!(
        run.json()["systemMessage"].as_str().unwrap().contains("the model saw it") && !run.stdout.contains(&token())
    );
    assert_eq!(home.records()[0]["outcome"], "exposed");
}

#[test]
fn the_kill_switch_works_from_the_next_event() {
    let home = Home::new();
    let call = |session: &str| home.hook("codex", &home.shell_call(session, "ls"));
    call("0123456789-first").is_silent();
    home.run(&["stop", "01234567"]).gives(0, "Stopped session 0123456789-first.");
    is_refusal("codex", call("0123456789-first"), "halt.stopped");
    call("second").is_silent();
    home.run(&["stop"]).gives(0, "every session");
    is_refusal("codex", call("second"), "halt.stopped");
    assert_eq!(
        home.hook("claude", &captured("claude-UserPromptSubmit-none", "steps", "steps")).json()["decision"],
        "block"
    );
    home.run(&["resume"]).gives(0, "every session");
    call("0123456789-first").is_silent();
    home.run(&["stop", "0123"]).gives(0, "Stopped session 0123456789-first.");
}

#[test]
fn a_refusal_for_a_broken_policy_is_recorded_without_the_arguments() {
    let home = Home::new();
    home.write(".config/callgate/policy.yaml", "overides: {}");
    home.hook("codex", &home.shell_call("s", "echo TK-private")).gives(2, "did you mean `overrides`");
    let [record] = &home.records()[..] else { panic!("one record is wanted") };
    assert!(record["action"] == "deny" && record["tool"] == "Bash" && !record.to_string().contains("TK-private"));
}
