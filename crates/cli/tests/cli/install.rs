//! `install`, `uninstall` and `doctor`.

use serde_json::Value;

use crate::home::Home;

const CLAUDE: &str = ".claude/settings.json";

const SETTINGS: &str = r#"{
    // Mine, with care.
    "model": "café",
    "hooks": {
        "PreToolUse": [
            { "matcher": "Edit", "hooks": [{ "type": "command", "command": "format hook" }] },
        ],
    },
}
"#;

#[test]
fn installing_twice_changes_nothing_and_uninstalling_restores_every_byte() {
    for original in [
        SETTINGS.to_owned(),
        format!("\u{feff}{}", SETTINGS.replace('\n', "\r\n")),
        "{\n  \"model\": \"a\"\n}\n".to_owned(),
    ] {
        let home = Home::new();
        home.write(CLAUDE, &original);
        home.run(&["install"]).gives(0, "Claude Code: hooks added");
        let installed = home.read(CLAUDE);
        assert_eq!(installed.matches("hook claude").count(), 4);
        home.run(&["install"]).gives(0, "hooks already in");
        assert_eq!(home.read(CLAUDE), installed);
        home.run(&["install", "claude", "--preset", "strict"]).gives(0, "hooks added");
        assert_eq!(home.read(CLAUDE).matches("hook claude --preset strict").count(), 4);
        home.run(&["uninstall"]).gives(0, "hooks removed");
        assert_eq!(home.read(CLAUDE), original);
    }
}

#[test]
fn each_host_gets_its_fail_closed_option_and_a_hook_that_works() {
    let home = Home::new();
    home.run(&["install"]).gives(2, "found no agent");
    for (host, file, option, value) in [
        ("claude", CLAUDE, "/hooks/PreToolUse/0/hooks/0/onFailure", "\"block\""),
        ("gemini", ".gemini/settings.json", "/hooks/BeforeTool/0/hooks/0/timeout", "30000"),
        ("cursor", ".cursor/hooks.json", "/hooks/preToolUse/0/failClosed", "true"),
        ("copilot", ".copilot/hooks/callgate.json", "/version", "1"),
        ("goose", ".agents/plugins/callgate/hooks/hooks.json", "/hooks/PreToolUse/0/hooks/0/on_failure", "\"block\""),
    ] {
        home.run(&["install", host]).gives(
            0,
            if matches!(host, "claude" | "gemini") { "hooks added" } else { "not tried against the real client" },
        );
        assert_eq!(
            serde_json::from_str::<Value>(&home.read(file)).unwrap().pointer(option).unwrap().to_string(),
            value
        );
    }
    assert_eq!(home.run(&["doctor"]).gives(0, "Policy").stdout.matches("refused a test call").count(), 5);
    home.run(&["uninstall"]).gives(0, "goose: hooks removed").gives(0, "/.cache/callgate are kept");
    assert!(!home.path.join(".agents/plugins/callgate").exists());
    home.run(&["doctor"]).gives(1, "none are installed");
}

#[test]
fn a_broken_file_is_left_alone_and_a_link_stays_a_link() {
    let home = Home::new();
    home.write(".gemini/settings.json", "{ \"theme\": ");
    home.write("dotfiles/claude.json", "{}");
    home.write(".claude/other", "");
    std::os::unix::fs::symlink("../dotfiles/claude.json", home.path.join(CLAUDE)).unwrap();
    home.run(&["install"]).gives(2, "is not valid JSON, so it was left as it is");
    assert_eq!(home.read(".gemini/settings.json"), "{ \"theme\": ");
    assert!(home.path.join(CLAUDE).is_symlink() && home.read("dotfiles/claude.json").contains("hook claude"));
}

#[test]
fn doctor_reports_whatever_turns_hooks_off() {
    for (host, file, text, problem) in [
        ("claude", "project/.claude/settings.json", r#"{"disableAllHooks": true}"#, "sets disableAllHooks to true"),
        (
            "gemini",
            "project/.gemini/settings.json",
            r#"{"hooksConfig": {"enabled": false}}"#,
            "sets hooksConfig.enabled to false",
        ),
        ("goose", "project/.config/goose/settings.json", r#"{"disabledPlugins": ["callgate"]}"#, "disabledPlugins"),
        ("goose", "project/.agents/plugins/callgate/plugin.json", "{}", "takes the place"),
        ("codex", ".codex/config.toml", "", "enter /hooks"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "sets features.hooks to false"),
        (
            "claude",
            ".config/callgate/policy.yaml",
            "inspectors: { effects: { enabled: false } }",
            "let a forbidden test call through",
        ),
        ("claude", ".config/callgate/policy.yaml", "mode: [", "policy.yaml:1"),
        (
            "claude",
            CLAUDE,
            r#"{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "/gone/callgate hook claude"}]}]}}"#,
            "does not work",
        ),
    ] {
        let home = Home::new();
        home.run(&["install", host]).gives(0, "hooks added");
        home.write(file, text);
        home.run(&["doctor"]).gives(1, problem);
    }
}

#[test]
fn a_hook_finds_moved_folders_though_its_host_passes_no_variables() {
    let home = Home::new();
    home.write("dots/callgate/policy.yaml", "mode: chat");
    let mut install = home.command(crate::home::BINARY);
    install.env("XDG_CONFIG_HOME", home.path.join("dots")).env("XDG_STATE_HOME", home.path.join("kept"));
    crate::home::finish(install.args(["install", "claude"]).spawn().unwrap()).gives(0, "hooks added");
    let settings: serde_json::Value = serde_json::from_str(&home.read(CLAUDE)).unwrap();
    let words = shlex::split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap()).unwrap();
    let words = Vec::from_iter(words[1..].iter().map(String::as_str));
    home.feed(&words, home.shell_call("s", "ls").to_string()).gives(2, "mode");
    assert!(home.read("kept/callgate/audit/current.jsonl").contains("deny"));
}

#[test]
fn doctor_says_which_mcp_servers_are_behind_the_proxy() {
    let home = Home::new();
    home.write(".claude.json", r#"{"mcpServers": {"old": {"command": "a"}}}"#);
    home.run(&["install", "--mcp"]).gives(0, "old behind the proxy");
    let edited = home.read(".claude.json").replacen(r#""old""#, r#""new": {"command": "b"}, "old""#, 1);
    home.write(".claude.json", &edited);
    home.run(&["doctor"]).gives(0, "old behind the proxy; not new");
    assert_eq!(home.read(".claude.json"), edited);
}
