//! `callgate log`

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use callgate::audit::{Checkpoint, Record};
use callgate::effects::wildcard;
use callgate::{Action, Controls, Outcome};
use jiff::Timestamp;
use memchr::memmem::Finder;

use crate::arguments::{ActionName, LogCommand, LogView};
use crate::terminal::{self, BAD, FAINT, GOOD, STRONG, clipped, counted, paint};

const TABLE_ROWS: usize = 50;
const SHORT_ID: usize = 8;
const POLL: Duration = Duration::from_millis(200);

/// The width of the columns before the last.
const FIXED_WIDTH: usize = 60;

pub fn show(controls: &Controls, view: &LogView) -> Result<()> {
    let log = controls.log()?;
    let mut follower = view.follow.then(|| log.follow()).transpose()?;
    let since = view.since.map(|age| Timestamp::now().as_millisecond() - age.0);
    let clues = clues(view);
    let may_be_wanted = |line: &[u8]| clues.iter().all(|clue| clue.find(line).is_some());
    let mut out = terminal::stdout();
    let mut shown = 0;
    if !view.json {
        writeln!(
            out,
            "{}",
            paint(FAINT, format_args!("{:>6} {:14} {:8} {:13} {:14} WHAT", "#", "TIME", "SESSION", "VERDICT", "TOOL"))
        )?;
    }
    let mut print = |out: &mut terminal::Out, line: &[u8]| {
        match serde_json::from_slice::<Record>(line) {
            Ok(record) if !is_wanted(&record, view, since) => return Ok(()),
            Ok(_) if view.json => out.write_all(line).and_then(|()| writeln!(out))?,
            Ok(record) => writeln!(out, "{}", row(&record))?,
            Err(_) => anstream::eprintln!(
                "{} a line of the log is not a record; `callgate log verify` says more",
                paint(BAD, "callgate:")
            ),
        }
        shown += 1;
        anyhow::Ok(())
    };
    match view.limit.or((!view.json || view.follow).then_some(TABLE_ROWS)) {
        Some(limit) => {
            let lines =
                log.backwards(None)?.filter(|line| since.is_some() || line.as_deref().map_or(true, may_be_wanted));
            let parsed = lines.map(|line| line.map(|line| (serde_json::from_slice::<Record>(&line).ok(), line)));
            let recent = parsed.take_while(|line| !matches!((line, since), (Ok((Some(record), _)), Some(since)) if record.time.as_millisecond() < since));
            let wanted =
                recent.filter(|line| !matches!(line, Ok((Some(record), _)) if !is_wanted(record, view, since)));
            wanted
                .take(limit)
                .collect::<Result<Vec<_>, _>>()?
                .iter()
                .rev()
                .try_for_each(|(_, line)| print(&mut out, line))?;
        }
        None => log
            .forwards()?
            .filter(|line| line.as_deref().map_or(true, may_be_wanted))
            .try_for_each(|line| print(&mut out, &line?))?,
    }
    while let Some(follower) = &mut follower {
        out.flush()?;
        std::thread::sleep(POLL);
        follower()?.iter().try_for_each(|line| print(&mut out, line))?;
    }
    if shown == 0 && !view.json {
        writeln!(out, "No records.")?;
    }
    Ok(out.flush()?)
}

/// Text that every wanted line holds, which is far quicker to look for than a record is to parse.
fn clues(view: &LogView) -> Vec<Finder<'_>> {
    let is_literal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let patterns = [&view.session, &view.tool, &view.rule].into_iter().flatten();
    let words =
        patterns.filter(|pattern| !pattern.contains('[')).flat_map(|pattern| pattern.split(move |c| !is_literal(c)));
    words.map(Finder::new).collect()
}

fn is_wanted(record: &Record, view: &LogView, since: Option<i64>) -> bool {
    let action = record.action.map(|action| match action {
        Action::Allow => ActionName::Allow,
        Action::Ask => ActionName::Ask,
        Action::Deny => ActionName::Deny,
    });
    let is_routine = matches!(&*record.r#type, "prompt" | "result" | "reply" | "tools") && record.findings.is_empty();
    (view.json || view.all || !is_routine)
        && (view.action.is_empty() || action.is_some_and(|action| view.action.contains(&action)))
        && view.session.as_ref().is_none_or(|session| record.session.starts_with(session.as_str()))
        && view.tool.as_ref().is_none_or(|tool| record.tool.as_ref().is_some_and(|name| wildcard::matches(tool, name)))
        && view
            .rule
            .as_ref()
            .is_none_or(|rule| record.findings.iter().any(|finding| wildcard::matches(rule, &finding.rule)))
        && since.is_none_or(|since| record.time.as_millisecond() >= since)
}

fn row(record: &Record) -> String {
    let outcome = match record.outcome {
        Some(Outcome::Sanitised) => "changed",
        Some(Outcome::Held) => "held",
        Some(Outcome::Exposed) => "exposed",
        _ if record.findings.iter().any(|finding| finding.grant.is_some()) => "granted",
        _ => "",
    };
    let verdict = record.action.map_or_else(
        || format!("{:13}", clipped(&record.r#type, 13)),
        |action| format!("{} {outcome:7}", terminal::action(action)),
    );
    let telling =
        record.findings.iter().filter(|finding| finding.inspector != "egress").max_by_key(|finding| finding.action);
    let rule = telling.map(|finding| format!("{} ", clipped(&finding.rule, 40))).unwrap_or_default();
    let what = match (&record.arguments, &record.note) {
        (Some(arguments), _) => terminal::call(arguments),
        (_, Some(note)) => note.clone(),
        _ => record.size.map_or_else(
            || telling.map(|finding| finding.reason.to_string()).unwrap_or_default(),
            |size| format!("{} of {size} bytes", record.r#type),
        ),
    };
    let sent_to = record
        .findings
        .iter()
        .filter(|finding| finding.inspector == "egress")
        .map(|finding| format!("→ {} ", finding.target));
    let what = sent_to.take(3).collect::<String>() + &what;
    let session: String = terminal::one_line(&record.session).chars().take(SHORT_ID).collect();
    let what = clipped(&what, terminal::width().saturating_sub(FIXED_WIDTH + rule.len()).max(20));
    let tool = clipped(record.tool.as_deref().unwrap_or_default(), 14);
    format!(
        "{:>6} {} {session:8} {verdict} {tool:14} {}{what}",
        record.seq,
        terminal::time(record.time),
        paint(STRONG, rule)
    )
}

pub fn maintain(controls: &Controls, command: LogCommand) -> Result<bool> {
    let log = controls.log()?;
    let mut out = terminal::stdout();
    let mut is_whole = true;
    match command {
        LogCommand::Checkpoint => writeln!(out, "{}", serde_json::to_string(&log.checkpoint()?)?)?,
        LogCommand::Prune { keep } => {
            let before = SystemTime::now()
                .checked_sub(Duration::from_millis(keep.0.unsigned_abs()))
                .unwrap_or(SystemTime::UNIX_EPOCH);
            match log.prune(before)? {
                Some(last) => writeln!(out, "Deleted the records up to {last}.")?,
                None => writeln!(out, "Nothing is old enough to delete.")?,
            }
        }
        LogCommand::Verify { checkpoints } => {
            let text = checkpoints
                .as_ref()
                .map(|file| std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display())));
            let text = text.transpose()?.unwrap_or_default();
            let kept = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'))
                .into_iter()
                .collect::<Result<Vec<Checkpoint>, _>>();
            let kept = kept.map_err(|error| anyhow::anyhow!("the file does not hold checkpoints: {error}"))?;
            let bar = terminal::progress(0);
            let found = log.verify(&kept, &mut |done, total| {
                bar.set_length(total);
                bar.set_position(done);
            })?;
            bar.finish_and_clear();
            found.damage.iter().try_for_each(|damage| {
                writeln!(out, "{} {}", paint(BAD, "✗"), terminal::one_line(&damage.to_string()))
            })?;
            is_whole = found.damage.is_empty();
            if is_whole {
                writeln!(
                    out,
                    "{} {} verified; the chain is whole.",
                    paint(GOOD, "✓"),
                    counted(found.records, "record")
                )?;
            }
            if is_whole && found.unfinished {
                writeln!(
                    out,
                    "The log ends in part of a record that was never acknowledged; the next event drops it."
                )?;
            }
        }
    }
    out.flush()?;
    Ok(is_whole)
}
