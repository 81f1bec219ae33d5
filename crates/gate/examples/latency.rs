//! Times decisions in process: `cargo run --release --example latency -- EVENTS.jsonl [POLICY]`.
//!
//! It prints the median, the 90th and the 99th percentile in microseconds, for the first time that each event is seen.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use callgate::{Event, Gate};

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args().skip(1);
    let lines = std::fs::read_to_string(paths.next().ok_or("name a file of events")?)?;
    let events: Vec<Event> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let gate = paths.fold(Gate::builder(), callgate::Builder::policy).dry_run().open()?;
    let time = |event| {
        let start = Instant::now();
        let _ = black_box(gate.inspect(event));
        start.elapsed()
    };
    let mut times: Vec<_> = events.iter().map(time).collect();
    times.sort();
    for percentile in [50, 90, 99] {
        let time = times.get(times.len() * percentile / 100).ok_or("the file holds no event")?;
        println!("{:.1}", time.as_secs_f64() * 1e6);
    }
    Ok(())
}
