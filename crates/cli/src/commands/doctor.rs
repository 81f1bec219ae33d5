//! `callgate doctor`

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anstream::println;
use anyhow::{Result, anyhow, ensure};
use callgate::policy::Authority;
use callgate::{Controls, Folders, Gate};
use serde_json::json;

use crate::host::Host;
use crate::terminal::{BAD, DOUBT, GOOD, counted, paint, plain};
use crate::wiring::servers::Client;
use crate::wiring::{Settings, Wiring, codex, our_command, switches};

/// Only ever classified, and harmless even so. A rule that every preset has denies it.
const FORBIDDEN: &str = "callgate approve doctor-test";

pub fn run() -> Result<bool> {
    ensure!(callgate_sandbox::gate_outside().is_none(), "this is inside the sandbox; run `callgate doctor` outside");
    let folders = Folders::from_environment()?;
    let project = super::project_folder()?;
    let mut healthy = report("Policy", policy(&project)) & report("State", state(&folders));
    match callgate_sandbox::support() {
        Ok(support) => _ = report("Sandbox", Ok(support)),
        // The hooks work without it.
        Err(error) => println!("{} Sandbox: {}", paint(DOUBT, "!"), plain(&error.to_string()).replace('\n', "\n  ")),
    }
    let mut installed = false;
    for wiring in Wiring::of(None) {
        match Settings::read(&wiring.file(&folders.home)) {
            Ok(settings) if wiring.events.iter().all(|event| settings.handlers(event).is_empty()) => {
                if wiring.is_in_use(&folders.home) {
                    println!(
                        "{} {}: not guarded; run `callgate install {}`",
                        paint(DOUBT, "!"),
                        wiring.title,
                        wiring.host.id()
                    );
                }
            }
            settings => {
                installed = true;
                healthy &= report(
                    wiring.title,
                    settings.and_then(|settings| hooks(wiring, &settings, &folders.home, &project)),
                );
            }
        }
    }
    for client in Client::of(None) {
        // A broken file is the client's own to report.
        let (guarded, others) = client.survey(&client.file(&folders.home)).unwrap_or_default();
        if !guarded.is_empty() {
            let rest = if others.is_empty() {
                String::new()
            } else {
                format!("; not {}, until `callgate install --mcp`", others.join(", "))
            };
            installed |= report(
                &format!("{}'s MCP servers", client.title),
                Ok(format!("{} behind the proxy{rest}", guarded.join(", "))),
            );
        }
    }
    Ok(healthy & (installed || report("Hooks", Err(anyhow!("none are installed; run `callgate install`")))))
}

fn report(subject: &str, finding: Result<String>) -> bool {
    match &finding {
        Ok(state) => println!("{} {subject}: {}", paint(GOOD, "✓"), plain(state)),
        Err(problem) => {
            println!("{} {subject}: {}", paint(BAD, "✗"), plain(&problem.to_string()).replace('\n', "\n  "))
        }
    }
    finding.is_ok()
}

fn policy(project: &Path) -> Result<String> {
    let policy = Gate::builder().dry_run().open()?.policy_in(&project.to_string_lossy())?;
    let names: Vec<String> = policy
        .layers()
        .iter()
        .map(|layer| {
            format!(
                "{}{}",
                layer.name,
                if layer.authority == Authority::Untrusted { " (not trusted, so it can only tighten)" } else { "" }
            )
        })
        .collect();
    Ok(if names.is_empty() { "the standard preset".to_owned() } else { names.join(", ") })
}

fn state(folders: &Folders) -> Result<String> {
    let controls = Controls::open(folders)?;
    let halts = controls.halts()?;
    ensure!(!halts.all, "the kill switch is on for every session; `callgate resume` lifts it");
    let (waiting, stopped) = (controls.pending()?.len() as u64, halts.sessions.len() as u64);
    Ok(format!(
        "{}; {} waiting, {} stopped",
        folders.state.display(),
        counted(waiting, "approval"),
        counted(stopped, "session")
    ))
}

fn hooks(wiring: &Wiring, settings: &Settings, home: &Path, project: &Path) -> Result<String> {
    let mut problems = switches::find(wiring, home, project);
    for event in wiring.events {
        match settings.handlers(event).first() {
            None => problems.push(format!("there is no hook for {event}; run `callgate install` again")),
            Some((_, Some(matcher))) if !["", "*", ".*"].contains(&matcher.as_str()) => {
                problems.push(format!("the hook for {event} sees only `{matcher}`"))
            }
            Some((handler, _)) if handler["async"] == true => {
                problems.push(format!("the hook for {event} is async, so it stops nothing"))
            }
            Some(_) => {}
        }
    }
    let handler = wiring.events.first().and_then(|event| settings.handlers(event).pop());
    let command = handler.as_ref().and_then(|(handler, _)| our_command(handler));
    let options = Vec::from_iter(wiring.installed_words(settings).into_iter().skip(3));
    if let Some(command) = command {
        problems.extend(probe(wiring, command, project).err().map(|error| error.to_string()));
    }
    if wiring.host == Host::Codex && !codex::is_trusted(wiring, home, project) {
        problems.push(format!("the hooks are not trusted: {}", codex::HOW_TO_TRUST));
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(format!(
        "the installed hook refused a test call{}{}",
        if options.is_empty() { String::new() } else { format!("; it runs with {}", options.join(" ")) },
        if wiring.tried { "" } else { " (not tried against the real client)" }
    ))
}

/// Sends a test event through the installed command, as the host would.
fn probe(wiring: &Wiring, command: &str, project: &Path) -> Result<()> {
    let event = json!({
        "hook_event_name": wiring.events.first(),
        "session_id": "doctor",
        "cwd": project,
        "tool_name": "Bash",
        "tool_input": { "command": FORBIDDEN },
    });
    let mut hook = Command::new("sh")
        .args(["-c", command])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // A command that cannot start closes its input; what it prints says why.
    let _ = hook.stdin.take().map(|mut input| write!(input, "{event}"));
    let output = hook.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(!output.status.success(), "the installed command let a forbidden test call through: {command}");
    let is_verdict =
        output.status.code() == Some(2) && said.starts_with("callgate refused") && !said.contains("[gate.error]");
    ensure!(is_verdict, "the installed command does not work ({}): {}", output.status, said.trim());
    Ok(())
}
