//! The audit log under races, kills and tampering.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;

use crate::home::{Home, finish};

const LOG: &str = ".local/state/callgate/audit/current.jsonl";

/// Has 16 processes at a time make `each` calls, and returns how many were let through.
fn race(home: &Home, each: usize, call: impl Fn(usize, usize) -> serde_json::Value + Sync) -> usize {
    std::thread::scope(|scope| {
        let call = &call;
        let workers: Vec<_> = (0..16)
            .map(|worker| {
                scope.spawn(move || (0..each).filter(|n| home.hook("codex", &call(worker, *n)).status == 0).count())
            })
            .collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    })
}

fn with_records(count: usize) -> Home {
    let home = Home::new();
    (1..=count).for_each(|number| home.hook("codex", &home.shell_call("s", &format!("echo {number}"))).is_silent());
    home
}

#[test]
fn sixteen_processes_lose_no_record() {
    let home = Home::new();
    assert_eq!(race(&home, 25, |worker, n| home.shell_call("shared", &format!("echo {worker} {n}"))), 400);
    let commands: std::collections::HashSet<String> =
        home.records().iter().map(|record| record["arguments"].to_string()).collect();
    assert_eq!(commands.len(), 400);
    home.run(&["log", "verify"]).gives(0, "400 records verified");
    assert_eq!(home.path.join(".local/state/callgate").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn sixteen_processes_get_exactly_the_quota_and_one_of_them_a_once_grant() {
    let home = Home::new();
    home.write(".config/callgate/policy.yaml", "tools: { Bash: { quota: 100 } }");
    assert_eq!(race(&home, 10, |worker, n| home.shell_call(&format!("s{worker}"), &format!("echo {n}"))), 100);
    home.write(".config/callgate/policy.yaml", "");
    let push = home.shell_call("s", "git push -f");
    home.run(&["approve", home.hook("codex", &push).approval()]).gives(0, "once");
    assert_eq!(race(&home, 1, |_, _| push.clone()), 1);
}

#[test]
fn tampering_is_named_and_stays_visible_after_later_appends() {
    type Tamper = fn(&mut Vec<String>);
    let cases: [(Tamper, &str); 7] = [
        (|lines| lines[2] = lines[2].replace("echo 3", "echo three"), "current.jsonl:3: record 3 was edited"),
        (|lines| drop(lines.remove(2)), "record 3 is missing before record 4"),
        (|lines| lines.swap(1, 2), "record 2 is out of order"),
        (|lines| drop(lines.remove(0)), "record 1 is missing at the start"),
        (|lines| lines.truncate(3), "records 4 to 5 are missing"),
        (|lines| lines.clear(), "records 1 to 5 are missing"),
        (|lines| lines.insert(1, "{}\n".to_owned()), "current.jsonl:2: the line after record 1 is not a record"),
    ];
    for (tamper, message) in cases {
        let home = with_records(5);
        let mut lines = home.read(LOG).split_inclusive('\n').map(str::to_owned).collect();
        tamper(&mut lines);
        home.write(LOG, lines.concat());
        home.run(&["log", "verify"]).gives(1, message);
        home.hook("codex", &home.shell_call("s", "ls")).is_silent();
        home.run(&["log", "verify"]).gives(1, message);
    }
}

#[test]
fn a_torn_last_line_is_dropped_and_noted() {
    let home = with_records(2);
    home.write(LOG, home.read(LOG) + "{\"v\":1,\"seq\":3,\"time\":\"20");
    home.run(&["log", "verify"]).gives(0, "never acknowledged");
    home.hook("codex", &home.shell_call("s", "ls")).is_silent();
    home.run(&["log", "verify"]).gives(0, "4 records");
    assert_eq!(home.records()[2]["type"], "recovery");
}

#[test]
fn killed_writers_lose_nothing_that_they_acknowledged() {
    let home = Home::new();
    let started = std::time::Instant::now();
    home.hook("codex", &home.shell_call("s", "ls")).is_silent();
    let life = started.elapsed();
    let mut acknowledged = Vec::new();
    for number in 0..1000 {
        let mut hook = home.start(&["hook", "codex"]);
        let command = format!("touch file-{number};");
        write!(hook.stdin.take().unwrap(), "{}", home.shell_call("s", &command)).unwrap();
        std::thread::sleep(life * (number % 100) / 80);
        hook.kill().unwrap();
        let run = finish(hook);
        assert!(run.status <= 0, "{run:?}");
        acknowledged.extend((run.status == 0).then_some(command));
    }
    home.hook("codex", &home.shell_call("s", "ls")).is_silent();
    home.run(&["log", "verify"]).gives(0, "whole");
    let log = home.read(LOG);
    assert!(acknowledged.len() < 1000 && acknowledged.iter().all(|command| log.contains(command)));
}

#[test]
fn the_table_filters_and_keeps_an_agents_text_from_acting_on_the_terminal() {
    let home = with_records(3);
    let _ = home.hook("codex", &home.shell_call("other", "git push -f # \u{1b}[2J\u{202e}\nsecond line"));
    let record = home.records().remove(3);
    assert!(record["policy"].as_str().unwrap().len() == 16 && record["findings"].as_array().unwrap().len() == 2);
    for filter in [["--action", "ask,deny"], ["--session", "oth"], ["--rule", "git.*"], ["-n", "1"]] {
        let table = home
            .run(&["log", filter[0], filter[1]])
            .gives(
                0,
                "ask   held    Bash           git.force-push → git://origin git push -f # \\u{1b}[2J\\u{202e} ⏎ second",
            )
            .stdout;
        assert_eq!(table.lines().count(), 2);
    }
    home.run(&["log", "--tool", "Read", "--since", "1h"]).gives(0, "No records.");
}

#[test]
fn follow_prints_records_as_they_come() {
    let home = with_records(1);
    let mut follower = home.start(&["log", "--follow", "--json"]);
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("echo 1"));
    home.hook("codex", &home.shell_call("s", "echo later")).is_silent();
    assert!(lines.next().unwrap().contains("echo later"));
    follower.kill().unwrap();
    follower.wait().unwrap();
}
