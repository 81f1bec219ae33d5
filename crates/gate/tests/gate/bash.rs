//! The analysis against real bash: whenever bash runs the marker, the analysis shows it or says unknown.
//!
//! The marker is a script that only touches a file in a scratch folder. The commands hold nothing else but builtins and
//! text tools.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use callgate::{Door, Effect};
use proptest::prelude::*;
use serde_json::json;

use crate::world::{World, seeded};

/// `§` is the command; `'§'` and `"§"` are the command quoted in that style.
#[rustfmt::skip]
const PLACES: &[&str] = &[
    "§", ": ; §", ": && §", "false || §", "! §", ": | §", "§ & wait", "time §", "{ §\n}", "( §\n)", "((§\n) )", ":\\\n; §",
    "if §\nthen :; fi", "if false; then :; elif :; then §\nfi", "until §\ndo break; done", "for i in 1; do §\ndone",
    "for ((i=0;i<1;i++)) { §\n}", "case a in (b) ;; a|c) §\n;; esac", "case $(§\n) in *) esac", "select s in a; do §\nbreak; done <<< 1",
    "f() { §\n}; f", "function g { §\n}; g", "h() ( §\n); x=h; $x", "coproc { §\n}; wait", "trap '§' EXIT",
    ": $( §\n)", ": \"$( §\n)\"", ": <(§\n); wait $!", ": > >(§\n); wait $!", ": $(( $( §\n) + 0 ))", ": $[ $( §\n) 1 ]",
    ": ${u:-$( §\n)}", ": \"${u:=$( §\n)}\"", ": ${PWD#$( §\n)}", ": \"${PWD/$( §\n)/x}\"", ": \"${u:-'$( §\n)'}\"", ": ${a[$( §\n)0]}",
    "v=$( §\n) :", "a=(1 $( §\n))", "a[$( §\n)1]=x", "declare -a b=(\"$( §\n)\")", "[[ -n $( §\n) ]]", "(( $( §\n) 1 ))",
    ": > \"$( §\n)out\"", ": {fd}>out; §", ": <>out; §", ": <<< \"$( §\n)\"", ": $(case a in a) §\n;; esac)", ": $( # )\n§\n)",
    ": <<A\n$( §\n)\nA", ": <<-B\n\t$( §\n)\n\tB", ": <<C; §\nC", ": <<D <<'F'\nD\nF\n§", ": <<G\nG \nG\n§", ": <<H\nH\\\n\n§",
    ": $(cat <<'I'\n)'\"\nI\n); §", ": a#b; §", ": \\#; §", ": \"\\\"\"; §", ": $'\\''; §", ": '\\'; §", ": $\"a\"; §",
    "eval '§'", "eval \"§\"", "bash -c '§'", "sh -ec \"§\" name", "bash <<< '§'", "echo '§' | bash", "printf %s '§' | bash -s",
    "source <(echo '§')", ". /dev/stdin <<< '§'", "exec 7<<< '§'; bash <&7", "echo '§' > s.sh; bash s.sh", "c='§'; eval \"$c\"",
    "read -r -d '' c <<< '§'; eval \"$c\"", "set -- '§'; eval \"$1\"", "env bash -c '§'", "command eval '§'", "nice bash +x -c '§'",
    "echo a | xargs -I_ bash -c '§'", "find . -maxdepth 0 -exec bash -c '§' \\;", "shopt -s expand_aliases; alias z='§'\nz",
    "echo '§' | base64 | base64 -d | bash", "echo '§' | rev | rev | bash", "p='$( §\n)'; : \"${p@P}\"", "n='a[$( §\n)]'; : $((n))",
    "let 'a[$( §\n)]'", "PS4='$( §\n)'; set -x; :", "echo unset BASH_ENV > e.sh; echo '§' >> e.sh; BASH_ENV=./e.sh bash -c :", "mapfile -C '§ #' -c 1 <<< a",
];

/// Ways to spell the marker's name.
#[rustfmt::skip]
const SPELLINGS: &[&str] = &[
    "marker", "mar''ker", "\"mark\"er", "\\marker", "mar\\\nker", "$'\\x6darker'", "m=marker; $m", "m=marke; ${m}r", "{marker,}", "m{a,}rker",
    "m=xmarker; ${m#x}", "m=MARKER; ${m,,}", "m=(marker); ${m[0]}", "m=marker; r=m; ${!r}", "${u:-marker}", "$(echo marker)", "`echo marker`",
    ": `marker`", ": \"`: \\`marker\\``\"", ": <<J\n`marker`\nJ", ": ${u:-`marker`}", "IFS=,; m=marker,a; $m", "X=1 marker", ">out marker", "$u marker",
    "\"$@\" marker", "u=; $u marker", "m=mar; m+=ker; $m", "printf -v m marker; $m", "for m in marker; do $m; done", "./bin/mark*", "command marker",
    "exec marker", "env -S marker", "echo | xargs marker", "m=true; : && m=marker; $m", "m=true; for i in 1 2; do $m; m=marker; done",
];

fn place(template: &str, command: &str) -> String {
    let single = format!("'{}'", command.replace('\'', "'\\''"));
    let double: String = command
        .chars()
        .flat_map(|c| matches!(c, '$' | '`' | '"' | '\\').then_some('\\').into_iter().chain([c]))
        .collect();
    match template {
        _ if template.contains("'§'") => template.replace("'§'", &single),
        _ if template.contains("\"§\"") => template.replace("\"§\"", &format!("\"{double}\"")),
        _ => template.replace('§', command),
    }
}

/// Whether bash ran the marker, and if so whether the analysis missed it.
fn compare(world: &World, agent: &crate::world::Agent, script: &str) -> (bool, bool) {
    let trace = world.project.join("ran");
    let _ = std::fs::remove_file(&trace);
    let mut bash = Command::new("timeout");
    bash.args(["-s", "KILL", "3", "bash", "-c", script]).current_dir(&world.project).env_clear().env("TRACE", &trace);
    bash.env("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
    // Reading the output to its end waits for whatever the script left running.
    bash.stdin(Stdio::null()).output().unwrap();
    let event = agent.call_event("Bash", json!({ "command": script }));
    let effects = agent.gate.decide(&Door::LIBRARY, &callgate::Event { session: script.to_owned(), ..event }).effects;
    let is_sign = |effect: &Effect| match effect {
        Effect::Run { program, .. } => program == "marker",
        effect => matches!(effect, Effect::Unknown { .. } | Effect::Hazard { .. }),
    };
    (trace.exists(), trace.exists() && !effects.iter().any(is_sign))
}

fn world_with_marker() -> World {
    let world = World::new();
    world.write("bin/marker", "#!/bin/sh\n: > \"$TRACE\"\n");
    std::fs::set_permissions(world.project.join("bin/marker"), std::fs::Permissions::from_mode(0o755)).unwrap();
    world
}

#[test]
fn every_place_and_spelling_runs_in_bash_and_is_seen() {
    let world = world_with_marker();
    let agent = world.dry_agent();
    let scripts = PLACES
        .iter()
        .map(|template| place(template, "marker"))
        .chain(SPELLINGS.iter().map(|spelling| (*spelling).to_owned()));
    let wrong: Vec<_> = scripts
        .map(|script| (compare(&world, &agent, &script), script))
        .filter(|(outcome, _)| *outcome != (true, false))
        .collect();
    assert!(wrong.is_empty(), "(ran, missed): {wrong:#?}");
}

#[test]
fn no_nesting_of_them_hides_the_marker() {
    let world = world_with_marker();
    let agent = world.dry_agent();
    let ran = std::cell::Cell::new(0);
    let nestings = (prop::sample::select(SPELLINGS), prop::collection::vec(prop::sample::select(PLACES), 1..4));
    let cases = std::env::var("CALLGATE_CASES").map_or(600, |cases| cases.parse().unwrap());
    seeded(cases)
        .run(&nestings, |(spelling, places)| {
            // A function that called itself, or a script that ran itself, would never end.
            prop_assume!((1..places.len()).all(|index| !places[..index].contains(&places[index])));
            let script = places.iter().fold(spelling.to_owned(), |command, template| place(template, &command));
            let (has_run, missed) = compare(&world, &agent, &script);
            ran.set(ran.get() + u32::from(has_run));
            prop_assert!(!missed, "{script}");
            Ok(())
        })
        .unwrap();
    assert!(ran.get() > cases / 2, "bash ran the marker only {} times", ran.get());
}
