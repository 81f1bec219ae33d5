//! Measures throughput on one core: `cargo run --release --example speed -- [FILE…]`.
//!
//! Without files it measures repetitive input that is meant to be slow.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use callgate_scan::{Channel, Scanner, injection, leaking_links};

const HOSTILE_SIZE: usize = 4 << 20;
const HOSTILE: &[&str] = &[
    "a",
    "A1",
    "1 ",
    "key=",
    "token ",
    "password=\"",
    "Cookie:a=",
    "://",
    "://a:",
    "ghp_",
    "sk-A",
    "eyJ-",
    "eyJa.",
    "\\",
    "%41",
    "-----BEGIN PRIVATE KEY-----",
    "PuTTY-User-Key-File",
    "4111 ",
    "ssn 219-",
    "QUJDREVG",
    "[masked:",
    "ignore all ",
    "<|",
    "![",
    "![a](http://a/",
    "<img ",
    "[a]: ",
    "\u{200b}",
    "忽略",
    "you. ",
    "\n",
];

fn main() -> Result<(), Box<dyn Error>> {
    let mut inputs = Vec::new();
    for path in std::env::args().skip(1) {
        inputs.push((String::from_utf8_lossy(&std::fs::read(&path)?).into_owned(), path));
    }
    if inputs.is_empty() {
        inputs.extend(HOSTILE.iter().map(|unit| (unit.repeat(HOSTILE_SIZE / unit.len()), format!("{unit:?}"))));
    }
    let scanner = Scanner::default();
    println!(
        "{:<40}{:>10}{:>10}{:>10}{:>10}{:>10}  (MB/s)",
        "input", "sensitive", "+injection", "encoded", "for_log", "links"
    );
    for (text, name) in &inputs {
        let speeds = [
            speed(text, |text| scanner.sensitive(text).len()),
            speed(text, |text| scanner.sensitive(text).len() + injection(text, Channel::Result).ranges.len()),
            speed(text, |text| scanner.encoded(text).len()),
            speed(text, |text| scanner.for_log("", text).len()),
            speed(text, |text| leaking_links(text).len()),
        ];
        println!("{name:<40}{}", speeds.map(|speed| format!("{speed:>10.0}")).concat());
    }
    let command = "cargo test --workspace --release -- --nocapture | tail -n 20";
    let each = speed(command, |text| (0..100_000).map(|_| scanner.sensitive(black_box(text)).len()).sum());
    println!("a {}-byte command: {:.0} ns", command.len(), command.len() as f64 / each / 100.0);
    Ok(())
}

/// Megabytes a second, in the best of three runs.
fn speed(text: &str, scan: impl Fn(&str) -> usize) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(scan(black_box(text)));
        text.len() as f64 / 1e6 / start.elapsed().as_secs_f64()
    };
    (0..3).map(once).fold(0.0, f64::max)
}
