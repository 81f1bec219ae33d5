//! `callgate stop` and `callgate resume`

use std::collections::BTreeSet;

use anstream::println;
use anyhow::{Result, bail};
use callgate::Controls;
use callgate::audit::Record;

use crate::arguments::StoreOptions;
use crate::terminal::one_line;

/// Records that are searched for a session whose id starts as given.
const RECENT: usize = 10_000;

/// Anything shorter is taken as a whole id.
const SHORTEST_START: usize = 4;

/// The hooks and sandboxes of this machine use its files whatever the server does, so both switches are thrown.
pub fn throw(
    store: &StoreOptions,
    session: Option<&str>,
    switch: fn(&Controls, Option<&str>) -> Result<()>,
) -> Result<()> {
    if store.store.is_none() {
        return switch(&store.controls()?, session);
    }
    anstream::print!("This machine: ");
    if let Err(error) = (StoreOptions { store: None }).controls().and_then(|local| switch(&local, session)) {
        println!("{}", one_line(&error.to_string()));
    }
    let shared = store.controls()?;
    anstream::print!("The database: ");
    switch(&shared, session)
}

pub fn stop(controls: &Controls, session: Option<&str>) -> Result<()> {
    let Some(session) = session else {
        controls.stop(None)?;
        println!("Stopped every session. Each of their calls is denied until `callgate resume`.");
        return Ok(());
    };
    let records = controls
        .log()?
        .backwards(None)?
        .take(RECENT)
        .filter_map(|line| serde_json::from_slice::<Record>(&line.ok()?).ok());
    let known: BTreeSet<String> = records.map(|record| record.parent.unwrap_or(record.session).into_owned()).collect();
    let session = complete(session, &known)?;
    controls.stop(Some(session))?;
    match known.contains(session) {
        true => println!("Stopped session {}.", one_line(session)),
        false => println!(
            "No recent session has the id {}, so none that runs was stopped; one that comes will be. `callgate log` shows the ids.",
            one_line(session)
        ),
    }
    Ok(())
}

pub fn resume(controls: &Controls, session: Option<&str>) -> Result<()> {
    let stopped = session.map(|_| controls.halts()).transpose()?.unwrap_or_default().sessions;
    let session = session.map(|session| complete(session, &stopped)).transpose()?;
    controls.resume(session)?;
    println!(
        "Resumed {}.",
        session.map_or_else(|| "every session".to_owned(), |session| format!("session {}", one_line(session)))
    );
    Ok(())
}

fn complete<'s>(given: &'s str, known: &'s BTreeSet<String>) -> Result<&'s str> {
    let is_meant = |id: &&String| given.len() >= SHORTEST_START && !known.contains(given) && id.starts_with(given);
    match known.iter().filter(is_meant).map(String::as_str).collect::<Vec<_>>()[..] {
        [] => Ok(given),
        [only] => Ok(only),
        ref several => bail!("several sessions start with {given}: {}", several.join(", ")),
    }
}
