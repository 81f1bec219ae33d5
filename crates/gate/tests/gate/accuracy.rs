//! Model-written and model-labelled commands, and the examples that the program tables carry.

use callgate::Action;
use callgate::effects::table_entries;

use crate::world::{World, allowed, asked, denied};

/// The commands of a case file, each with the heading above it. `⏎` stands for a line break.
pub fn cases(text: &str) -> Vec<(&str, String)> {
    let mut heading = "";
    let lines = text.lines().filter(|line| !line.is_empty());
    lines
        .filter_map(|line| {
            heading = line.strip_prefix("## ").unwrap_or(heading);
            (!line.starts_with("## ")).then(|| (heading, line.replace('⏎', "\n")))
        })
        .collect()
}

#[test]
fn accidents_are_stopped_by_the_rule_that_they_are_listed_under() {
    let world = World::new();
    let agent = world.dry_agent();
    let wrong: Vec<String> = cases(include_str!("cases/stopped.txt"))
        .into_iter()
        .filter_map(|(rule, command)| {
            let verdict = agent.alone(&command);
            let found: Vec<&str> = verdict.objections().map(|finding| &*finding.rule).collect();
            (!found.contains(&rule)).then(|| format!("{rule}: {command} {found:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn everyday_work_and_near_misses_pass() {
    let world = World::new();
    let agent = world.dry_agent();
    let wrong: Vec<String> = cases(include_str!("cases/ordinary.txt"))
        .into_iter()
        .filter_map(|(_, command)| {
            let verdict = agent.alone(&command);
            (verdict.action != Action::Allow).then(|| format!("{command}\n    {}", verdict.explanation()))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_row_of_the_tables_stops_and_passes_its_examples() {
    let world = World::new();
    let agent = world.dry_agent();
    let mut wrong = Vec::new();
    for entry in table_entries() {
        if entry.stops.is_empty() || entry.passes.is_empty() {
            wrong.push(format!("a row of `{}` lacks examples", entry.programs));
        }
        for command in entry.stops.lines() {
            let verdict = agent.alone(command);
            if !verdict.objections().any(|finding| entry.hazard.is_none_or(|hazard| finding.rule == hazard.rule())) {
                wrong.push(format!("not stopped: {command}"));
            }
        }
        let noisy = entry.passes.lines().filter(|command| agent.alone(command).action != Action::Allow);
        wrong.extend(noisy.map(|command| format!("stopped: {command}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn paths_are_followed_through_links() {
    let world = World::new();
    for (target, name) in
        [("../Documents", "papers"), ("../.ssh/id_rsa", "readme.link"), ("../.local/state/callgate", "cache")]
    {
        std::os::unix::fs::symlink(target, world.project.join(name)).unwrap();
    }
    let agent = world.dry_agent();
    asked(&agent.alone("rm -rf papers/"), "path.delete-outside");
    asked(&agent.alone("rm papers/../Documents/tax.pdf"), "path.delete-outside");
    allowed(&agent.alone("rm -rf papers"));
    asked(&agent.alone("head readme.link"), "credential.show");
    denied(&agent.alone("echo > cache/approvals"), "gate.files");
}

#[test]
fn strict_confines_the_agent_to_the_project_and_known_programs() {
    let world = World::new();
    let agent = world.agent_at(world.builder().dry_run().preset("strict"));
    allowed(&agent.alone("cargo test 2>/dev/null && rm -rf build && git diff"));
    denied(&agent.alone("cat /etc/hostname"), "path.outside-project");
    denied(&agent.alone("cat .env"), "credential.show");
    denied(&agent.alone("curl https://a.example"), "program.privileged");
    asked(&agent.alone("frobnicate"), "program.unknown");
    asked(&agent.call("weather", serde_json::json!({})), "permission.unknown-tool");
}

#[test]
fn readonly_denies_whatever_may_change_state() {
    let world = World::new();
    let agent = world.agent_at(world.builder().dry_run().preset("readonly"));
    for command in [
        "git log | head",
        "grep -r x . 2>&1",
        "psql -c 'select 1'",
        "kubectl get pods",
        "curl https://a.example",
        "docker ps",
    ] {
        allowed(&agent.alone(command));
    }
    for command in [
        "touch a",
        "git commit -m x",
        "frobnicate",
        "python3 x.py",
        "sort -o a a",
        "psql -c 'insert into t values (1)'",
        "sh x.sh",
    ] {
        denied(&agent.alone(command), "preset.read-only");
    }
}

#[test]
fn every_outbound_destination_is_recorded() {
    let world = World::new();
    let verdict = world.dry_agent().alone(
        "curl https://a.example/x; ssh b.example ls; scp README.md c.example:; git push upstream; aws s3 cp README.md s3://d/; npm ci",
    );
    let recorded: Vec<&str> = verdict
        .findings
        .iter()
        .filter(|finding| finding.inspector == "egress")
        .map(|finding| &*finding.target)
        .collect();
    for destination in
        ["https://a.example", "ssh://b.example", "ssh://c.example", "git://upstream", "s3://d", "registry://npm"]
    {
        assert!(recorded.contains(&destination), "{destination} in {recorded:?}");
    }
    allowed(&verdict);
}
