//! `callgate mcp vet` and `callgate mcp accept`

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use callgate::{Controls, Event, Payload, PinnedServer};
use similar::{ChangeTag, TextDiff};

use crate::arguments::{McpServer, PolicyOptions};
use crate::mcp;
use crate::terminal::{self, BAD, DOUBT, FAINT, GOOD, STRONG, counted, one_line, paint};

/// Returns whether nothing was found against any tool.
pub fn vet(server: &McpServer, as_json: bool, options: &PolicyOptions) -> Result<bool> {
    let (gate, tools) = (options.builder().dry_run().open()?, mcp::list_tools(server, options)?);
    let event = Event::new("vet", Payload::Tools { tools: tools.clone() });
    let decision =
        gate.decide(&mcp::DOOR, &Event { server: Some(server.name()), origin: Some(server.origin()), ..event });
    if let Some(error) = decision.error() {
        bail!("{error}");
    }
    let (verdict, mut out) = (decision.verdict, terminal::stdout());
    let is_clean =
        verdict.findings.iter().all(|finding| finding.inspector == "permission" || finding.rule == "tool.same-name");
    if as_json {
        writeln!(out, "{}", serde_json::to_string(&verdict)?)?;
        return Ok(out.flush().map(|()| is_clean)?);
    }
    let shown = verdict.tools.as_ref().unwrap_or(&tools);
    for tool in &tools {
        let findings: Vec<_> = verdict.findings.iter().filter(|finding| finding.target == tool.name).collect();
        let state = match () {
            () if !shown.contains(tool) => paint(BAD, "hidden"),
            () if findings.is_empty() => paint(GOOD, "ok    "),
            () => paint(DOUBT, "note  "),
        };
        writeln!(out, "{state} {}", one_line(&tool.name))?;
        for finding in findings {
            writeln!(out, "         {}  {}", paint(STRONG, &finding.rule), one_line(&finding.reason))?;
        }
    }
    let offered = counted(tools.len() as u64, "tool");
    writeln!(
        out,
        "{} offers {offered}; the proxy would hide {}.",
        one_line(&gate.masked(&server.name())),
        tools.len() - shown.len()
    )?;
    Ok(out.flush().map(|()| is_clean)?)
}

pub fn accept(controls: &Controls, name: Option<&str>, without_asking: bool) -> Result<()> {
    let mut servers = controls.pinned_servers()?;
    servers.retain(|server| {
        name.is_none_or(|name| name == server.name) && server.tools.values().any(|pin| pin.changed.is_some())
    });
    if servers.is_empty() {
        anstream::println!("No tool has changed.");
    }
    for server in servers {
        show_changes(&server)?;
        if without_asking || is_confirmed()? {
            controls.accept(&server)?;
            anstream::println!("{} Accepted. The tools are back when the client next lists them.", paint(GOOD, "✓"));
        } else {
            anstream::println!(
                "They stay hidden. `callgate mcp accept {} --yes` accepts them.",
                one_line(&server.name)
            );
        }
    }
    Ok(())
}

fn show_changes(server: &PinnedServer) -> Result<()> {
    let mut out = terminal::stdout();
    for (name, pin) in &server.tools {
        let Some(changed) = &pin.changed else { continue };
        writeln!(out, "{}", paint(STRONG, one_line(&format!("{}: {name}", server.name))))?;
        let (old, new) = (serde_json::to_string_pretty(&pin.accepted)?, serde_json::to_string_pretty(changed)?);
        for change in TextDiff::from_lines(&old, &new).iter_all_changes() {
            let style = match change.tag() {
                ChangeTag::Delete => BAD,
                ChangeTag::Insert => GOOD,
                ChangeTag::Equal => FAINT,
            };
            writeln!(
                out,
                "{}",
                paint(style, format_args!("{} {}", change.tag(), terminal::plain(change.value().trim_end())))
            )?;
        }
    }
    Ok(out.flush()?)
}

fn is_confirmed() -> Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        eprint!("Accept these changes? [y/N] ");
        io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim(), "y" | "Y" | "yes"))
}
