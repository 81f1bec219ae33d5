//! `callgate scan`

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use callgate::scan::{Channel, Scanner, Span, injection, mask_bytes};
use serde_json::json;

use crate::arguments::PolicyOptions;
use crate::terminal::{self, counted};

const SIZE_LIMIT: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Options {
    pub json: bool,
    pub redact: bool,
    pub secrets_only: bool,
}

pub fn run(paths: &[PathBuf], options: Options, policy: &PolicyOptions) -> Result<bool> {
    let policy = policy.builder().dry_run().open()?.policy_in(".")?;
    let from_input = paths.iter().all(|path| path == Path::new("-"));
    let files = if from_input { vec!["-".into()] } else { super::files_in(paths, |_| true)? };
    let (mut out, mut data, mut total) = (BufWriter::new(io::stdout().lock()), Vec::new(), 0_u64);
    for file in &files {
        data.clear();
        let size = read((!from_input).then_some(file), &mut data)
            .with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(size <= SIZE_LIMIT, "{} is larger than 1 GiB", file.display());
        let spans = find(policy.scanner(), &data, options.secrets_only || options.redact);
        total += spans.len() as u64;
        if options.redact {
            out.write_all(&mask_bytes(&data, &spans, |span, _| format!("[masked:{}]", span.kind())))?;
            continue;
        }
        let (mut line, mut line_start, mut counted_to) = (1, 0, 0);
        for span in spans {
            let skipped = &data[counted_to..span.range.start];
            line += skipped.iter().filter(|byte| **byte == b'\n').count();
            line_start =
                skipped.iter().rposition(|byte| *byte == b'\n').map_or(line_start, |newline| counted_to + newline + 1);
            counted_to = span.range.start;
            let (name, column) = (file.to_string_lossy(), span.range.start - line_start + 1);
            let confidence = (f64::from(span.confidence) * 100.0).round() / 100.0;
            match options.json {
                true => writeln!(
                    out,
                    "{}",
                    json!({ "file": name, "line": line, "column": column, "start": span.range.start,
                    "end": span.range.end, "rule": span.rule, "confidence": confidence })
                )?,
                false => {
                    writeln!(out, "{}:{line}:{column}: {} ({confidence:.2})", terminal::one_line(&name), span.rule)?
                }
            }
        }
    }
    out.flush()?;
    if !options.json && !options.redact {
        anstream::eprintln!("{} in {}.", counted(total, "finding"), counted(files.len() as u64, "file"));
    }
    Ok(total == 0 || options.redact)
}

/// Reads a file, or else standard input, and returns its size. A file that is too large is not read.
fn read(file: Option<&PathBuf>, data: &mut Vec<u8>) -> io::Result<u64> {
    let Some(path) = file else { return Ok(io::stdin().lock().take(SIZE_LIMIT + 1).read_to_end(data)? as u64) };
    let file = std::fs::File::open(path)?;
    match file.metadata()?.len() {
        size if size > SIZE_LIMIT => Ok(size),
        size => {
            data.reserve(size as usize + 1);
            Ok(file.take(SIZE_LIMIT + 1).read_to_end(data)? as u64)
        }
    }
}

/// In order of position. The values themselves are never printed.
fn find(scanner: &Scanner, data: &[u8], secrets_only: bool) -> Vec<Span> {
    let mut spans = scanner.sensitive_bytes(data);
    let mut offset = 0;
    for chunk in (!secrets_only).then(|| data.utf8_chunks()).into_iter().flatten() {
        let (text, found) = (chunk.valid(), injection(chunk.valid(), Channel::Result));
        let rule = found.intents.first().map_or("injection.instruction", |intent| intent.rule());
        let injected = found.ranges.into_iter().map(|range| Span { range, rule: rule.into(), confidence: found.score });
        spans.extend(
            injected
                .chain(scanner.encoded(text))
                .map(|span| Span { range: offset + span.range.start..offset + span.range.end, ..span }),
        );
        offset += text.len() + chunk.invalid().len();
    }
    spans.sort_by_key(|span| span.range.start);
    spans
}
