//! `callgate check`

use std::io::Write;

use anyhow::{Result, bail};
use callgate::{Action, Door, Event};
use serde_json::json;

use crate::arguments::PolicyOptions;
use crate::terminal::{self, FAINT, one_line, paint};

pub fn run(command: &str, as_json: bool, options: &PolicyOptions) -> Result<bool> {
    let gate = options.builder().dry_run().open()?;
    let decision = gate.decide(&Door::LIBRARY, &Event::call("check", "Bash", json!({ "command": command })));
    if let Some(cause) = decision.error() {
        bail!("{cause}");
    }
    let (verdict, policy) = (&decision.verdict, gate.policy_in(".")?);
    let masked = |text: &str| one_line(&policy.scanner().for_log("", text));
    let mut out = terminal::stdout();
    if as_json {
        let effects = serde_json::to_value(&decision.effects)?;
        let effects = callgate::json::for_log(&effects, policy.scanner(), 4096);
        writeln!(out, "{}", json!({ "action": verdict.action, "findings": verdict.findings, "effects": effects }))?;
    } else {
        writeln!(
            out,
            "{} {}",
            terminal::action(verdict.action),
            terminal::clipped(&masked(command), terminal::width() - 6)
        )?;
        for (index, effect) in decision.effects.iter().enumerate() {
            writeln!(
                out,
                "  {} {}",
                paint(FAINT, if index == 0 { "does:" } else { "     " }),
                masked(&effect.to_string())
            )?;
        }
        for finding in verdict.findings.iter().filter(|finding| finding.inspector != "egress") {
            write!(out, "{}", terminal::finding(finding))?;
        }
    }
    out.flush()?;
    Ok(verdict.action == Action::Allow)
}
