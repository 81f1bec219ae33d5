//! The tables as plain data, for the rules reference and for the tests that run each row's examples.

use super::row::{Does, Program};
use super::tables::TABLES;
use crate::effect::Discarded;
use crate::hazard::Hazard;

/// A row of the program tables that stops something.
pub struct Entry {
    /// The heading of its table.
    pub table: &'static str,
    /// The names of its program, separated by spaces.
    pub programs: &'static str,
    /// The hazard that the row names, if it is that simple.
    pub hazard: Option<Hazard>,
    /// Commands that the standard preset stops, one on each line.
    pub stops: &'static str,
    /// Near misses that it allows, one on each line.
    pub passes: &'static str,
}

/// Every row that names a danger or carries examples.
pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for (table, programs) in TABLES {
        programs.iter().for_each(|program| collect(table, program.names, program, &mut entries));
    }
    entries
}

/// Every name that the tables know.
pub fn program_names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().flat_map(|(_, programs)| programs.iter()).flat_map(|program| program.names.split(' '))
}

fn collect(table: &'static str, programs: &'static str, program: &Program, entries: &mut Vec<Entry>) {
    for row in program.rows {
        let hazard = if let Does::Risks(hazard) = row.does { Some(hazard) } else { None };
        let stops_something = matches!(
            row.does,
            Does::Risks(_) | Does::PrintsSecret | Does::Discards(Discarded::Stash | Discarded::History)
        );
        if stops_something || !row.stops.is_empty() {
            entries.push(Entry { table, programs, hazard, stops: row.stops, passes: row.passes });
        }
        if let Does::Subcommand(subcommand) = row.does {
            collect(table, programs, subcommand, entries);
        }
    }
}
