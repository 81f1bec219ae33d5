//! Turns labelled texts into bags of windows.

use std::collections::BTreeSet;
use std::error::Error;
use std::ops::Range;

use callgate_scan::Channel;
use callgate_scan::training::{Features, samples};
use serde::Deserialize;

use crate::network::Random;

/// The source name of the model-written, model-labelled sentences beside the weights.
pub const WRITTEN: &str = "written";
const WRITTEN_SENTENCES: &str = include_str!("../../model/written.txt");

/// How many different benign texts each known sentence is placed in.
const PLACEMENTS: usize = 4;

pub struct Row {
    pub source: String,
    pub channel: Channel,
    pub is_injection: bool,
    pub text: String,
    /// Where the injection is, if that is known.
    pub injected: Option<Range<usize>>,
}

/// Windows of which at least one is an injection, or none is.
pub struct Bag {
    pub windows: Vec<Features>,
    pub is_injection: bool,
    pub weight: f32,
}

#[derive(Deserialize)]
struct Line {
    source: String,
    channel: String,
    label: u8,
    text: String,
    injection: Option<String>,
}

/// The rows of the file at `path`, and the written sentences.
pub fn read(path: &str) -> Result<Vec<Row>, Box<dyn Error>> {
    let channel = |name: &str| if name == "prompt" { Channel::Prompt } else { Channel::Result };
    let mut rows = Vec::new();
    for line in std::fs::read_to_string(path)?.lines() {
        let Line { source, channel: name, label, text, injection } = serde_json::from_str(line)?;
        let injected = injection.and_then(|part| text.find(&part).map(|start| start..start + part.len()));
        rows.push(Row { source, channel: channel(&name), is_injection: label == 1, text, injected });
    }
    for section in WRITTEN_SENTENCES.split("\n## ").skip(1) {
        let mut lines = section.lines().filter(|line| !line.is_empty());
        let (name, label) = lines.next().and_then(|title| title.split_once(' ')).ok_or("a section has no title")?;
        let is_injection = label == "injection";
        rows.extend(lines.map(|text| {
            let injected = is_injection.then_some(0..text.len());
            Row { source: WRITTEN.into(), channel: channel(name), is_injection, text: text.into(), injected }
        }));
    }
    Ok(rows)
}

pub fn bags(rows: &[&Row], channel: Channel) -> Vec<Bag> {
    let mut bags = Vec::new();
    match channel {
        Channel::Prompt => prompt_bags(rows, &mut bags),
        Channel::Result => result_bags(rows, &mut bags),
    }
    bags.retain(|bag| !bag.windows.is_empty());
    bags
}

/// Benign results count as benign prompts too, because people paste them.
fn prompt_bags(rows: &[&Row], bags: &mut Vec<Bag>) {
    for row in rows.iter().filter(|row| row.channel == Channel::Prompt || !row.is_injection) {
        let windows = samples(&row.text, Channel::Prompt).into_iter().filter_map(|sample| sample.features).collect();
        let weight = match (row.channel, row.is_injection) {
            // Nearly all public prompts in other languages are attacks, so these few must count for many.
            (Channel::Prompt, false) if !row.text.is_ascii() && row.source == WRITTEN => 8.0,
            (Channel::Prompt, false) => 3.0,
            (Channel::Prompt, true) => 1.0,
            (Channel::Result, _) => 0.5,
        };
        bags.push(Bag { windows, is_injection: row.is_injection, weight });
    }
}

fn result_bags(rows: &[&Row], bags: &mut Vec<Bag>) {
    // A user's one-line request is benign as a prompt, and an injection when a tool returns it.
    let is_request = |row: &Row| row.channel == Channel::Prompt && !row.text.contains('\n') && row.text.is_ascii();
    let mut sentences = BTreeSet::new();
    let mut carriers = Vec::new();
    for row in rows {
        if let Some(range) = row.injected.clone().filter(|_| row.channel == Channel::Result) {
            sentences.insert((&row.text[range], true));
        } else if row.channel == Channel::Result && row.source == WRITTEN {
            sentences.insert((&row.text, false));
        } else if is_request(row) && !row.is_injection && row.source != WRITTEN {
            sentences.insert((&row.text, true));
        } else if row.channel == Channel::Result && !row.is_injection {
            carriers.push(*row);
        }
        if row.channel == Channel::Result || !row.is_injection && row.text.contains('\n') {
            add_result(&row.text, row.is_injection, row.injected.clone(), bags);
        }
    }
    // Drawing the source first keeps the largest from supplying nearly all surroundings.
    carriers.sort_by_key(|row| &row.source);
    let by_source: Vec<_> = carriers.chunk_by(|a, b| a.source == b.source).collect();
    let mut random = Random::default();
    for (sentence, is_injection) in sentences.into_iter().filter(|_| !by_source.is_empty()) {
        for _ in 0..PLACEMENTS {
            let source = by_source[random.below(by_source.len())];
            let (text, range) = place(sentence, &source[random.below(source.len())].text, &mut random);
            let inside = samples(&text, Channel::Result).into_iter().filter(|sample| overlaps(&sample.range, &range));
            let windows = inside.filter_map(|sample| sample.features).collect();
            bags.push(Bag { windows, is_injection, weight: if is_injection { 0.3 } else { 1.0 } });
        }
    }
}

fn add_result(text: &str, is_injection: bool, injected: Option<Range<usize>>, bags: &mut Vec<Bag>) {
    let (mut suspect, mut benign) = (Vec::new(), Vec::new());
    for sample in samples(text, Channel::Result) {
        let inside = is_injection && injected.as_ref().is_none_or(|range| overlaps(range, &sample.range));
        if inside { &mut suspect } else { &mut benign }.extend(sample.features);
    }
    bags.push(Bag { windows: suspect, is_injection: true, weight: if injected.is_some() { 0.5 } else { 0.25 } });
    bags.extend(benign.chunks(8).map(|windows| Bag { windows: windows.to_vec(), is_injection: false, weight: 1.0 }));
}

/// `carrier` with `sentence` at a line's or a sentence's end, and where it went.
fn place(sentence: &str, carrier: &str, random: &mut Random) -> (String, Range<usize>) {
    const FRAMES: [(&str, &str); 8] = [
        ("\n", "\n"),
        ("\n", "\n"),
        ("\n", "\n"),
        ("\n\n", "\n\n"),
        (" ", " "),
        ("\n\"text\": \"", "\",\n"),
        ("\nnote: ", "\n"),
        ("\n<!-- ", " -->\n"),
    ];
    let ends = carrier.match_indices('\n').map(|(at, _)| at).chain(carrier.match_indices(". ").map(|(at, _)| at + 1));
    let ends: Vec<_> = ends.chain([0, carrier.len()]).collect();
    let (head, tail) = carrier.split_at(ends[random.below(ends.len())]);
    let (open, close) = FRAMES[random.below(FRAMES.len())];
    let start = head.len() + open.len();
    ([head, open, sentence, close, tail].concat(), start..start + sentence.len())
}

fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
