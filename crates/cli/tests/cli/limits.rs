//! Input past each limit is refused for that reason, with little memory and processor time.

use std::fs::File;

use serde_json::json;

use crate::home::{BINARY, Home, Run, finish};

const PROCESSOR_SECONDS: u32 = 12;

/// Runs the binary with the project's file `input` as its input, and asserts its peak memory.
#[track_caller]
fn capped(home: &Home, megabytes: u64, arguments: &str) -> Run {
    let script = format!(r#"ulimit -t {PROCESSOR_SECONDS}; exec time -qf %M -o ../peak "$0" {arguments} < input"#);
    let run = finish(home.command("sh").args(["-c", &script, BINARY]).spawn().unwrap());
    let peak = home.read("peak").trim().parse::<u64>().unwrap() / 1000;
    assert!(peak < megabytes, "{arguments} took {peak} MB");
    run
}

#[test]
fn input_without_end() {
    let home = Home::new();
    File::create(home.path.join("project/input")).unwrap().set_len(8 << 30).unwrap();
    capped(&home, 150, "hook claude").gives(2, "larger than 16 MiB");
    capped(&home, 700, "replay --json").gives(2, "longer than 256 MiB");
    capped(&home, 100, "scan input").gives(2, "larger than 1 GiB");
    capped(&home, 100, "policy check input").gives(2, "1 MiB at most");
}

#[test]
fn policies() {
    let home = Home::new();
    let rule = |when: String| json!({ "rules": [{ "id": "a", "when": when, "action": "deny" }] }).to_string();
    let aliases = (1..30).map(|n| format!("      a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
    for (policy, cause) in [
        ("extends: ./input".to_owned(), "in a circle"),
        (rule("(".repeat(100_000)), "does not parse"),
        (rule("args.a + ".repeat(50_000) + "1"), "500 operators"),
        (rule(format!(r#"r"\" + {} "a""#, "1 + ".repeat(50_000))), "500 operators"),
        (rule("1 in ".repeat(50_000) + "args"), "500 operators"),
        (format!("tools: {{ a: {{ schema: {{ a: {} }} }} }}", "[".repeat(100_000)), "recursion limit"),
        (format!("tools:\n  a:\n    schema:\n      a0: &a0 [0]\n{aliases}"), "too complex"),
    ] {
        home.write("project/input", policy);
        capped(&home, 400, "check --policy input ls").gives(2, cause);
    }
    home.write("project/input", rule(format!("args.command in [{}'ls']", "'https://a.b-c.example', ".repeat(1000))));
    capped(&home, 200, "check --policy input ls").gives(1, "deny");
}

#[test]
fn calls() {
    let home = Home::new();
    let many = |count: usize, each: &str| (0..count).map(|n| each.replace('N', &n.to_string())).collect::<String>();
    for (command, rule) in [
        ("$(".repeat(100_000), "nested too deeply"),
        ("sudo ".repeat(90_000), "call.too-complex"),
        ("cd a; ".repeat(40_000), "call.too-complex"),
        ("a `b`;".repeat(1_000_000), "too many words"),
        (many(30_000, "touch fN; "), "call.too-complex"),
        (format!("echo {}", "{a,b}".repeat(500)), "call.too-complex"),
        (format!("{} rm -r $x", many(1000, "test -e N && x=N; ")), "[path."),
        (format!("psql -c 'DELETE FROM t WHERE {}1=1; DROP TABLE t'", "a=1 OR ".repeat(50_000)), "database.drop"),
    ] {
        home.write("project/input", home.shell_call("s", &command).to_string());
        capped(&home, 200, "hook codex").gives(2, rule);
    }
    home.hook("codex", &home.shell_call("s", "echo ls > own.sh")).is_silent();
    home.write("project/own.sh", "ls\n".repeat(2 << 20));
    home.write("project/input", home.shell_call("s", "sh own.sh").to_string());
    capped(&home, 200, "hook codex").gives(2, "call.too-complex");
}
