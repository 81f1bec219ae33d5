//! Follows the data: a call whose target came from a stranger's text is suspect, however politely that was worded.
//!
//! `remember` marks what the user said, what came in structured fields and what came in free text; `judge` looks a
//! call's arguments up among those marks. Both hash words the same way, so nothing readable is stored.

mod case;
mod classes;
mod dates;
mod fold;
mod judge;
mod keys;
mod lexicon;
mod memory;
mod prose;
mod remember;
mod request;
mod sensitive;
mod structure;
mod wishes;
mod words;

pub use case::is_requested_deletion;

use crate::inspector::Study;
use crate::{InspectError, Inspector, Payload, Report, Subject};

pub struct Provenance;

impl Inspector for Provenance {
    fn name(&self) -> &'static str {
        "provenance"
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        match &subject.event.payload {
            // A subagent's prompt is written by a model, which may be passing on a stranger's words.
            Payload::Prompt { text } if !subject.from_subagent => {
                remember::prompt(subject, text.as_str().unwrap_or_default(), report)
            }
            Payload::Result { content, .. } => remember::result(subject, content, report),
            Payload::Call { arguments, .. } => {
                judge::call(subject, arguments, report);
                sensitive::call(subject, arguments, report);
            }
            Payload::Prompt { .. } | Payload::Tools { .. } | Payload::Reply { .. } => {}
        }
        Ok(())
    }

    fn study<'s>(&self, subject: &Subject<'s>) -> Option<Study<'s>> {
        let Payload::Result { content, .. } = &subject.event.payload else { return None };
        remember::study(subject, content)
    }
}

/// Which result a mark's note points to, in words.
fn source(subject: &Subject, note: u16) -> String {
    let tool =
        subject.session.sources.iter().rfind(|(number, _)| (number - 1) % u32::from(u16::MAX) + 1 == u32::from(note));
    tool.map_or_else(
        || format!("result {note} of this session"),
        |(number, tool)| format!("result {number} of this session, from {tool}"),
    )
}
