//! The built-in inspectors that need no I/O, a file each.

mod constraints;
mod content;
mod effects;
mod egress;
mod halt;
mod limits;
mod permission;
mod provenance;
mod repetition;
mod schema;
mod user_rules;

pub use content::{ReplyFilter, filter_again, flag_injection};
pub use effects::judge_destination;
pub use limits::over_budget;
pub use permission::awaits_read_only_judgement;

use crate::Inspector;

/// In the order in which they run. Permission comes late, so that it sees what a high-risk tool was doubted for.
pub(crate) fn built_in() -> Vec<Box<dyn Inspector>> {
    vec![
        Box::new(schema::Schema::default()),
        Box::new(effects::Effects),
        Box::new(user_rules::UserRules),
        Box::new(content::Content),
        Box::new(provenance::Provenance),
        Box::new(egress::Egress),
        Box::new(permission::Permission),
        Box::new(halt::Halt),
        Box::new(limits::Limits),
        Box::new(repetition::Repetition),
    ]
}
