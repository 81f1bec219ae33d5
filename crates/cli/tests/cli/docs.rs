//! The docs and examples say what the program does.

use std::fs;
use std::path::{Path, PathBuf};

use crate::home::Home;

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = [repository().to_owned(), repository().join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages =
        files.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|kind| kind == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_heading = |line: &str| {
                line.starts_with('#') && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
            };
            assert!(target.exists(), "{page:?}: {link}");
            assert!(
                anchor.is_empty() || fs::read_to_string(target).unwrap().lines().any(is_heading),
                "{page:?}: {link}"
            );
        }
    }
}

#[test]
fn each_test_that_the_threat_model_names_exists() {
    let files = ["crates", "tests"].into_iter().flat_map(|folder| walkdir::WalkDir::new(repository().join(folder)));
    let code: String = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect();
    let page = fs::read_to_string(repository().join("docs/threat-model.md")).unwrap();
    let names = Vec::from_iter(page.split('`').skip(1).step_by(2).filter(|name| name.contains('_')));
    assert!(names.len() > 30);
    names.iter().for_each(|name| assert!(code.contains(&format!(" {name}(")), "{name}"));
}

#[test]
fn the_readmes_refusal_and_the_example_events_are_real() {
    let block = |page: &str, kind: &str| {
        let text = fs::read_to_string(repository().join(page)).unwrap();
        text.split(&format!("```{kind}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
    };
    let (home, session) = (Home::new(), block("README.md", "console"));
    let (command, output) = session.split_once('\n').unwrap();
    let words = shlex::split(command).unwrap();
    assert_eq!(home.run(&Vec::from_iter(words[2..].iter().map(String::as_str))).stdout, output);
    assert_eq!(home.feed(&["replay", "--json"], block("docs/library.md", "json")).gives(0, "allow").lines().len(), 5);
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
    let texts = Vec::from_iter(pages().into_iter().map(|(_, text)| text));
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
