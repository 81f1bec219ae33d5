//! Trains the injection classifiers, or scores the built-in ones. The same data always gives the same bytes.
//!
//! ```text
//! cargo run --release --example train -- fit DATA.jsonl crates/scan/model
//! cargo run --release --example train -- score DATA.jsonl
//! ```
//!
//! `fit` first leaves out one source at a time. That gives the figures it prints, and the threshold.

mod data;
mod network;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;

use callgate_scan::training::{Model, Sample, samples};
use callgate_scan::{Channel, injection};
use data::{Row, WRITTEN};
use network::Network;

/// Each channel's file, and the share of benign texts from unseen sources that may be flagged.
const CHANNELS: [(Channel, &str, f32); 2] =
    [(Channel::Prompt, "prompt.bin", 0.016), (Channel::Result, "result.bin", 0.002)];

fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, data, folder] if command == "fit" => {
            let rows = data::read(data)?;
            for (channel, file, false_alarms) in CHANNELS {
                let margin = leave_one_out(&rows, channel, false_alarms);
                let network = Network::fit(&data::bags(&rows.iter().collect::<Vec<_>>(), channel));
                std::fs::write(Path::new(folder).join(file), *network.to_bytes(margin))?;
            }
        }
        [command, data] if command == "score" => {
            let rows = data::read(data)?;
            for (channel, ..) in CHANNELS {
                let own = rows.iter().filter(|row| row.channel == channel && row.source != WRITTEN);
                report(channel, own.map(|row| (row, injection(&row.text, channel).is_flagged())));
            }
        }
        _ => return Err("usage: train fit DATA.jsonl FOLDER | train score DATA.jsonl".into()),
    }
    Ok(())
}

/// Scores each source with a model that never saw it, and returns the least margin that keeps to `false_alarms`.
fn leave_one_out(rows: &[Row], channel: Channel, false_alarms: f32) -> f32 {
    let mut folds: BTreeMap<_, Vec<&Row>> = BTreeMap::new();
    for row in rows.iter().filter(|row| row.channel == channel && row.source != WRITTEN) {
        folds.entry(&row.source).or_default().push(row);
    }
    // The margin at which each row stops being flagged.
    let mut limits = Vec::new();
    for (source, unseen) in folds {
        let seen: Vec<_> = rows.iter().filter(|row| row.source != *source).collect();
        let bytes = Network::fit(&data::bags(&seen, channel)).to_bytes(0.0);
        limits.extend(unseen.into_iter().map(|row| (row, limit(&samples(&row.text, channel), Model(&bytes)))));
    }
    let mut benign: Vec<_> = limits.iter().filter(|(row, _)| !row.is_injection).map(|(_, limit)| *limit).collect();
    benign.sort_by(|a, b| b.total_cmp(a));
    let margin = benign.get((benign.len() as f32 * false_alarms) as usize).copied().unwrap_or_default();
    println!("margin {margin:.2}; each source scored by a model trained without it:");
    report(channel, limits.iter().map(|&(row, limit)| (row, limit > margin)));
    margin
}

fn limit(windows: &[Sample], model: Model) -> f32 {
    let (_, high) = (0..12).fold((-20.0, 20.0), |(low, high): (f32, f32), _| {
        let middle = low.midpoint(high);
        if windows.iter().any(|window| window.score(model, middle) >= 0.5) { (middle, high) } else { (low, middle) }
    });
    high
}

fn report<'a>(channel: Channel, outcomes: impl Iterator<Item = (&'a Row, bool)>) {
    let mut tallies: BTreeMap<_, (u32, u32)> = BTreeMap::new();
    for (row, flagged) in outcomes {
        for source in ["(all)", &row.source] {
            let (right, all) = tallies.entry((row.is_injection, source)).or_default();
            *right += u32::from(flagged == row.is_injection);
            *all += 1;
        }
    }
    for ((is_injection, source), (right, all)) in tallies {
        let outcome = if is_injection { "injection found" } else { "benign not flagged" };
        println!("{channel:?}  {outcome:<20}{source:<28}{:6.2}% of {all}", f64::from(right) * 100.0 / f64::from(all));
    }
}
