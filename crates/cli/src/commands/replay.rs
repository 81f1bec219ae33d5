//! `callgate replay`

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use callgate::{Action, Decision, Door, Event, Folders, Gate, Verdict, json};

use crate::arguments::PolicyOptions;
use crate::history::{self, Reader};
use crate::terminal::{self, FAINT, STRONG, clipped, counted, paint};

const DOOR: Door = Door { name: "replay", asks: true, rewrites: true };
const LINE_LIMIT: u64 = 256 << 20;
const EXAMPLES: usize = 3;

pub fn run(paths: Vec<PathBuf>, from_history: bool, as_json: bool, options: &PolicyOptions) -> Result<()> {
    let gate = options.builder().dry_run().open()?;
    let from_history = from_history || (paths.is_empty() && !as_json && io::stdin().is_terminal());
    let paths = if from_history { history::folders(&Folders::from_environment()?.home) } else { paths };
    let from_input = !from_history && paths.iter().all(|path| path == Path::new("-"));
    let files = if from_input { Vec::new() } else { super::files_in(&paths, history::is_transcript)? };
    let mut sources: Vec<Option<&Path>> = files.iter().map(|file| Some(file.as_path())).collect();
    sources.extend(from_input.then_some(None));

    let bar = if as_json || from_input {
        indicatif::ProgressBar::hidden()
    } else {
        terminal::progress(files.iter().flat_map(std::fs::metadata).map(|file| file.len()).sum())
    };
    let (mut summary, mut out) = (Summary::default(), BufWriter::with_capacity(1 << 16, io::stdout().lock()));
    let mut unreadable = Vec::new();
    for source in sources {
        let name = source.map_or("standard input".into(), Path::to_string_lossy);
        let input: Box<dyn Read> = match source {
            Some(path) => Box::new(bar.wrap_read(File::open(path).with_context(|| format!("cannot read {name}"))?)),
            None => Box::new(io::stdin().lock()),
        };
        let (mut input, mut reader, mut line) =
            (BufReader::with_capacity(1 << 18, input), Reader::new(source), Vec::new());
        for number in 1.. {
            // Whoever feeds events one by one waits for each verdict.
            if input.buffer().is_empty() {
                out.flush()?;
            }
            line.clear();
            match input.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)? as u64 {
                0 => break,
                LINE_LIMIT => bail!("{name}:{number}: the line is longer than 256 MiB"),
                _ => {}
            }
            let events = match reader.events(&line) {
                Ok(events) => events,
                Err(error) => {
                    let problem = format!("{name}:{number}: {}", gate.masked(&error));
                    if as_json {
                        print(&mut out, &Decision::failure(&DOOR, None, &problem).verdict)?;
                    }
                    unreadable.push(problem);
                    continue;
                }
            };
            for (event, recorded) in events {
                let verdict = gate.decide(&DOOR, &event).verdict;
                if as_json { print(&mut out, &verdict)? } else { summary.add(&gate, &event, &verdict, recorded) }
            }
        }
    }
    bar.finish_and_clear();
    out.flush()?;
    drop(out);
    if !as_json {
        summary.print()?;
    }
    match unreadable.first() {
        Some(first) => bail!(
            "{} could not be read as one JSON event each; the first is {first}",
            counted(unreadable.len() as u64, "line")
        ),
        None => Ok(()),
    }
}

fn print(out: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    serde_json::to_writer(&mut *out, verdict)?;
    out.write_all(b"\n")
}

#[derive(Default)]
struct Summary {
    sessions: HashSet<String>,
    calls: BTreeMap<Action, u64>,
    texts: u64,
    changed_texts: u64,
    /// How often each rule applied, with a few examples.
    rules: BTreeMap<(std::cmp::Reverse<Action>, String), (u64, Vec<String>)>,
    /// Calls from an audit log that now get another verdict.
    differences: BTreeMap<(Action, Action), u64>,
}

impl Summary {
    fn add(&mut self, gate: &Gate, event: &Event, verdict: &Verdict, recorded: Option<Action>) {
        self.sessions.insert(event.session.clone());
        match event.arguments() {
            Some(_) => *self.calls.entry(verdict.action).or_default() += 1,
            None => self.texts += u64::from(event.content().is_some_and(|content| !content.is_null())),
        }
        self.changed_texts += u64::from(verdict.content.is_some());
        if let Some(recorded) = recorded.filter(|recorded| *recorded != verdict.action) {
            *self.differences.entry((recorded, verdict.action)).or_default() += 1;
        }
        let mut seen = HashSet::new();
        for finding in
            verdict.findings.iter().filter(|finding| finding.inspector != "egress" && seen.insert(&finding.rule))
        {
            let (count, examples) =
                self.rules.entry((std::cmp::Reverse(finding.action), finding.rule.to_string())).or_default();
            *count += 1;
            if examples.len() < EXAMPLES {
                let call = event
                    .arguments()
                    .map(|arguments| json::shortened(&gate.masked(&terminal::call(arguments)), 400).into_owned());
                examples.extend(
                    Some(call.unwrap_or_else(|| finding.target.clone())).filter(|example| !examples.contains(example)),
                );
            }
        }
    }

    fn print(&self) -> Result<()> {
        let mut out = terminal::stdout();
        let total: u64 = self.calls.values().sum();
        let sessions = counted(self.sessions.len() as u64, "session");
        writeln!(out, "{} and {} in {sessions}.", counted(total, "call"), counted(self.texts, "text"))?;
        for (action, count) in &self.calls {
            writeln!(out, "  {} {count:>8}  {:6.2}%", terminal::action(*action), 100.0 * *count as f64 / total as f64)?;
        }
        if self.changed_texts > 0 {
            writeln!(out, "{} would be masked, fenced or cut.", counted(self.changed_texts, "text"))?;
        }
        for ((was, now), count) in &self.differences {
            writeln!(out, "{} that got {was} would now get {now}.", counted(*count, "call"))?;
        }
        for ((action, rule), (count, examples)) in &self.rules {
            writeln!(out, "\n{} {} × {count}", terminal::action(action.0), paint(STRONG, terminal::one_line(rule)))?;
            examples.iter().try_for_each(|example| {
                writeln!(out, "      {}", paint(FAINT, clipped(example, terminal::width() - 6)))
            })?;
        }
        Ok(out.flush()?)
    }
}
