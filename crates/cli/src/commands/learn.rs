//! `callgate learn`

use std::io::Write;

use anyhow::Result;
use callgate::Controls;
use callgate::policy::Period;

use crate::terminal::{counted, one_line};

pub fn run(controls: &Controls, agent: Option<&str>, since: Option<Period>) -> Result<()> {
    let learned =
        controls.learn(agent, since.map_or(i64::MIN, |age| jiff::Timestamp::now().as_millisecond() - age.0))?;
    for (agent, baseline) in &learned.agents {
        let seen = [
            (baseline.calls, "call"),
            (baseline.tools.len() as u64, "tool"),
            (baseline.destinations.len() as u64, "destination"),
            (baseline.prompts, "prompt"),
        ];
        anstream::eprintln!(
            "Learned {}: {}.",
            one_line(agent),
            seen.map(|(count, noun)| counted(count, noun)).join(", ")
        );
    }
    anstream::eprintln!("A policy under which that work passes; it is not in force until you save it:");
    Ok(std::io::stdout().write_all(learned.policy().as_bytes())?)
}
