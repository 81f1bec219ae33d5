//! `callgate approvals`, `approve`, `deny`, `grants` and `revoke`

use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::Result;
use callgate::Controls;
use callgate::approvals::{Approval, Scope};
use jiff::Timestamp;

use crate::arguments::Answer;
use crate::terminal::{self, BAD, FAINT, GOOD, STRONG, one_line, paint, plain};

const KEYS: &str = "[y] once  [s] this session  [a] always  [n] no  [N] never  [enter] skip  [q] quit";

pub fn pending(controls: &Controls, only_list: bool, as_json: bool) -> Result<()> {
    let approvals = controls.pending()?;
    let mut out = terminal::stdout();
    let is_interactive = !only_list && !as_json && stdin().is_terminal() && stdout().is_terminal();
    for approval in &approvals {
        if as_json {
            writeln!(out, "{}", approval.shown())?;
            continue;
        }
        write!(out, "{}", describe(approval))?;
        if is_interactive {
            writeln!(out, "  {}", paint(FAINT, KEYS))?;
            out.flush()?;
            let (allows, scope) = match read_key()? {
                'y' => (true, Scope::Once),
                's' => (true, Scope::Session),
                'a' => (true, Scope::Always),
                'n' => (false, Scope::Once),
                'N' => (false, Scope::Always),
                'q' => break,
                _ => continue,
            };
            writeln!(
                out,
                "  {}",
                give(controls, &approval.id, allows, scope).unwrap_or_else(|error| error.to_string())
            )?;
        }
        writeln!(out)?;
    }
    match approvals.is_empty() {
        _ if as_json => {}
        true => writeln!(out, "Nothing is waiting.")?,
        false if !is_interactive => {
            writeln!(out, "Answer with `callgate approve ID [--session | --always]` or `callgate deny ID`.")?
        }
        false => {}
    }
    Ok(out.flush()?)
}

fn read_key() -> Result<char> {
    loop {
        match console::Term::stdout().read_key()? {
            console::Key::Char(key @ ('y' | 's' | 'a' | 'n' | 'N' | 'q')) => return Ok(key),
            console::Key::Escape | console::Key::CtrlC => return Ok('q'),
            console::Key::Enter => return Ok('\n'),
            _ => {}
        }
    }
}

fn describe(approval: &Approval) -> String {
    let minutes = (approval.expires - Timestamp::now().as_millisecond()) / 60_000 + 1;
    let place = approval.project.as_deref().map(|project| format!(" in {project}")).unwrap_or_default();
    let agent = approval.owner.as_deref().map(|agent| format!("{agent}, ")).unwrap_or_default();
    let context = one_line(&format!("{agent}session {}{place}, expires in {minutes} min", approval.session));
    let mut text =
        format!("{}  {}  {}\n", paint(STRONG, &approval.id), one_line(&approval.tool), paint(FAINT, context));
    text.extend(plain(&terminal::call(&approval.arguments)).lines().map(|line| format!("  │ {line}\n")));
    text.extend(approval.effects.iter().map(|effect| format!("  {} {}\n", paint(FAINT, "does:"), one_line(effect))));
    text + &approval.asks.iter().map(|(finding, _)| terminal::finding(finding)).collect::<String>()
}

pub fn answer(controls: &Controls, answer: &Answer, allows: bool) -> Result<()> {
    let scope = match answer {
        Answer { always: true, .. } => Scope::Always,
        Answer { session: true, .. } => Scope::Session,
        _ => Scope::Once,
    };
    anstream::println!("{}", give(controls, &answer.id, allows, scope)?);
    Ok(())
}

fn give(controls: &Controls, id: &str, allows: bool, scope: Scope) -> Result<String> {
    let approval = controls.answer(id, allows, scope)?;
    let what: Vec<String> =
        approval.asks.iter().map(|(finding, _)| one_line(&format!("{} {}", finding.rule, finding.target))).collect();
    let (word, next) = if allows {
        (paint(GOOD, "Approved"), " Tell the agent to try again.")
    } else {
        (paint(BAD, "Denied"), " `callgate revoke` takes that back.")
    };
    let reach = if !allows && scope == Scope::Once { "for now, with its repeats" } else { reach(scope) };
    Ok(format!("{word} {reach}: {}.{next}", what.join("; ")))
}

fn reach(scope: Scope) -> &'static str {
    match scope {
        Scope::Once => "once",
        Scope::Session => "for the session",
        Scope::Always => "for good",
    }
}

pub fn grants(controls: &Controls, as_json: bool) -> Result<()> {
    let grants = controls.grants()?;
    let mut out = terminal::stdout();
    for grant in &grants {
        let place = if grant.scope == Scope::Always {
            grant.project.as_deref().unwrap_or("outside any project")
        } else {
            &grant.session
        };
        if as_json {
            writeln!(out, "{}", grant.shown())?;
        } else {
            let word = if grant.allows { paint(GOOD, "allow") } else { paint(BAD, "deny ") };
            let what = one_line(&format!("{} {}", grant.rule, grant.target));
            writeln!(
                out,
                "{}  {word} {:15}  {what}  {}",
                paint(STRONG, &grant.id),
                reach(grant.scope),
                paint(FAINT, one_line(place))
            )?;
        }
    }
    if !as_json {
        writeln!(
            out,
            "{}",
            if grants.is_empty() { "No answers stand." } else { "Take one back with `callgate revoke ID`." }
        )?;
    }
    Ok(out.flush()?)
}

pub fn revoke(controls: &Controls, id: &str) -> Result<()> {
    controls.revoke(id)?;
    anstream::println!("Revoked {}.", one_line(id));
    Ok(())
}
