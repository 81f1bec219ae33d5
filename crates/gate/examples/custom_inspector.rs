//! A check of your own beside the built-in ones: `cargo run --example custom_inspector`.

use callgate::{Action, Effect, Event, Finding, Gate, InspectError, Inspector, Report, Subject};
use serde_json::json;

/// Goes by effects, so it covers the shell, the file tools and inline code alike.
struct FrozenMigrations;

impl Inspector for FrozenMigrations {
    fn name(&self) -> &'static str {
        "migrations"
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        for effect in subject.effects {
            if let Effect::Write { place, .. } | Effect::Delete { place, .. } = effect
                && place.path.contains("/migrations/")
            {
                let finding = Finding::new("migrations.frozen", Action::Ask, place.to_string());
                report.add(finding.because("Migrations are frozen until the release."));
            }
        }
        Ok(())
    }
}

fn main() -> Result<(), callgate::Error> {
    let gate = Gate::builder().inspector(FrozenMigrations).dry_run().open()?;
    for command in ["cat db/migrations/1.sql", "sed -i s/a/b/ db/migrations/1.sql"] {
        println!("{:5} {command}", gate.inspect(&Event::call("example", "Bash", json!({ "command": command }))).action);
    }
    Ok(())
}
