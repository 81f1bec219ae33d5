//! The chain only ever escalates, and fails closed.

use callgate::{Action, Failure, Finding, InspectError, Inspector, Report, Stage, Subject};
use proptest::prelude::*;

use crate::world::{World, allowed, asked, denied, seeded};

#[derive(Debug, Clone, Copy)]
enum Conduct {
    Finds(Action),
    Errs(Failure),
    Panics(Failure),
    /// Tries to lower the verdict by replacing the whole report.
    Erases,
}

#[derive(Debug, Clone, Copy)]
struct Scripted(Stage, Conduct);

impl Inspector for Scripted {
    fn name(&self) -> &'static str {
        "scripted"
    }

    fn stage(&self) -> Stage {
        self.0
    }

    fn on_failure(&self) -> Failure {
        if let Conduct::Errs(failure) | Conduct::Panics(failure) = self.1 { failure } else { Failure::Ask }
    }

    fn inspect(&self, _: &Subject, report: &mut Report) -> Result<(), InspectError> {
        match self.1 {
            Conduct::Finds(action) => report.add(Finding::new("test.rule", action, "target")),
            Conduct::Errs(_) => return Err("it broke".into()),
            Conduct::Panics(_) => std::panic::resume_unwind(Box::new(())),
            Conduct::Erases => *report = Report::default(),
        }
        Ok(())
    }
}

#[test]
fn no_order_or_addition_of_inspectors_lowers_a_verdict() {
    let world = World::new();
    let failure = || prop::sample::select(&[Failure::Advisory, Failure::Ask, Failure::Deny][..]);
    let conduct = prop_oneof![
        prop::sample::select(&[Action::Allow, Action::Ask, Action::Deny][..]).prop_map(Conduct::Finds),
        failure().prop_map(Conduct::Errs),
        failure().prop_map(Conduct::Panics),
        Just(Conduct::Erases),
    ];
    let inspector = (prop::sample::select(&[Stage::Pure, Stage::Slow, Stage::Ledger][..]), conduct)
        .prop_map(|(stage, conduct)| Scripted(stage, conduct));
    let orders =
        prop::collection::vec(inspector, 0..6).prop_flat_map(|some| (Just(some.clone()), Just(some).prop_shuffle()));
    let command = prop::sample::select(&["ls", "git push -f", "rm -rf /"][..]);
    let judge = |inspectors: &[Scripted], command: &str| {
        world
            .agent_at(inspectors.iter().fold(world.builder().dry_run(), |builder, one| builder.inspector(*one)))
            .bash(command)
            .action
    };
    seeded(300)
        .run(&(orders, command), |((inspectors, shuffled), command)| {
            let whole = judge(&inspectors, command);
            prop_assert_eq!(whole, judge(&shuffled, command));
            for count in 0..inspectors.len() {
                prop_assert!(judge(&inspectors[..count], command) <= whole);
            }
            Ok(())
        })
        .unwrap();
}

#[test]
fn a_failing_inspector_follows_its_mode_and_is_recorded() {
    let world = World::new();
    let judge = |conduct| world.agent_at(world.builder().inspector(Scripted(Stage::Pure, conduct))).alone("ls");
    asked(&judge(Conduct::Errs(Failure::Ask)), "inspector.failed");
    denied(&judge(Conduct::Panics(Failure::Deny)), "inspector.failed");
    allowed(&judge(Conduct::Errs(Failure::Advisory)));
    assert_eq!(
        world.state().lines().filter(|line| line.contains("\"outcome\"") && line.contains("inspector.failed")).count(),
        3
    );
}

#[test]
fn the_policy_switches_inspectors_and_sets_their_failure_mode() {
    let world = World::new().with_policy("inspectors: { effects: { enabled: false }, scripted: { on_failure: deny } }");
    allowed(&world.dry_agent().bash("git push -f"));
    denied(
        &world.agent_at(world.builder().inspector(Scripted(Stage::Pure, Conduct::Errs(Failure::Advisory)))).bash("ls"),
        "inspector.failed",
    );
}
