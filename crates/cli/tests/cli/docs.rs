//! The docs and examples say what the program does.

use std::fs;
use std::path::Path;

use crate::home::Home;

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

#[test]
fn the_rules_reference_is_what_the_tables_say() {
    let generated = Home::new().run(&["rules", "--markdown"]).stdout;
    assert!(
        fs::read_to_string(repository().join("docs/rules.md")).unwrap() == generated,
        "run `callgate rules --markdown > docs/rules.md`"
    );
}

#[test]
fn each_example_policy_is_clean_and_passes_its_tests() {
    let home = Home::new();
    for name in ["coding-agent", "read-only-analyst", "support-agent"] {
        let file = repository().join(format!("examples/{name}.yaml"));
        home.run(&["policy", "check", file.to_str().unwrap()]).gives(0, "is valid");
        home.run(&["policy", "test", file.to_str().unwrap()]).gives(0, " 0 failed");
    }
}

#[test]
fn every_policy_in_the_docs_is_valid() {
    let home = Home::new();
    let pages = fs::read_dir(repository().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([repository().join("README.md")]);
    let texts: Vec<String> = pages.filter_map(|page| fs::read_to_string(page).ok()).collect();
    let policies: Vec<&str> = texts
        .iter()
        .flat_map(|text| text.split("```yaml\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(policies.len() > 5);
    for policy in policies {
        home.write("project/p.yaml", policy);
        home.run(&["policy", if policy.contains("\ntests:") { "test" } else { "check" }, "p.yaml"]).gives(0, "✓");
    }
}
