//! `callgate policy`

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anstream::println;
use anyhow::{Context, Result, anyhow, bail, ensure};
use callgate::policy::{Authority, Layer, PROJECT_POLICY, PolicyError, PolicyFile, PolicyTest, lint};
use callgate::{Action, Event, Folders, Gate};
use serde::Deserialize;
use serde_json::json;

use crate::arguments::{PolicyCommand, PolicyOptions, PolicyTarget};
use crate::terminal::{BAD, DOUBT, GOOD, counted, one_line, paint};

const STARTER: &str = include_str!("starter.yaml");

pub fn run(command: PolicyCommand) -> Result<bool> {
    match command {
        PolicyCommand::Check(target) => return check(&open(target)),
        PolicyCommand::Test(target) => return test(&open(target)),
        PolicyCommand::Init { file, project } => init(file, project)?,
        PolicyCommand::Schema => writeln!(std::io::stdout(), "{:#}", schemars::schema_for!(PolicyFile).as_value())?,
        PolicyCommand::Trust { path, revoke } => trust(path, revoke)?,
        PolicyCommand::Import { file, .. } => import_goose(file)?,
    }
    Ok(true)
}

fn open(target: PolicyTarget) -> PolicyOptions {
    PolicyOptions { policy: target.file.or(target.options.policy.clone()), ..target.options }
}

fn init(file: Option<PathBuf>, in_project: bool) -> Result<()> {
    let path = match file {
        Some(file) => file,
        None if in_project => super::project_folder()?.join(PROJECT_POLICY),
        None => Folders::from_environment()?.user_policy(),
    };
    ensure!(!path.exists(), "{} exists already", path.display());
    path.parent()
        .map(fs::create_dir_all)
        .transpose()
        .and_then(|_| fs::write(&path, STARTER))
        .map_err(|error| anyhow!("cannot write {}: {error}", path.display()))?;
    println!("Wrote {}. Edit it, then run `callgate policy test`.", path.display());
    Ok(())
}

fn check(options: &PolicyOptions) -> Result<bool> {
    let gate = options.builder().dry_run().open().map_err(with_source)?;
    // A person reads this, so the project's file is quoted in errors even if it is not trusted.
    let project_file = super::project_folder()?.join(PROJECT_POLICY);
    if let Ok(text) = callgate::read_policy(&project_file) {
        Layer::parse(&project_file.to_string_lossy(), &text, Authority::User)
            .map_err(|error| with_source(error.into()))?;
    }
    let policy = gate.policy_in(".").map_err(with_source)?;
    let mut is_clean = true;
    for layer in policy.layers().iter().filter(|layer| Path::new(&layer.name).exists()) {
        let text = callgate::read_policy(Path::new(&layer.name))?;
        let problems = lint(&Layer::parse(&layer.name, &text, Authority::User)?, &text, &gate.inspectors());
        problems.iter().for_each(|problem| println!("{} {}", paint(DOUBT, "!"), quoted(problem)));
        is_clean &= problems.is_empty();
        if problems.is_empty() {
            let note = if layer.authority == Authority::Untrusted {
                "; it can only tighten until `callgate policy trust`"
            } else {
                ""
            };
            println!("{} {} is valid{note}", paint(GOOD, "✓"), layer.name);
        }
    }
    if policy.layers().is_empty() {
        println!("There is no policy file, so the standard preset applies. `callgate policy init` writes one.");
    }
    Ok(is_clean)
}

fn with_source(error: callgate::Error) -> anyhow::Error {
    match error {
        callgate::Error::Policy(error) => anyhow!("{}", quoted(&error)),
        other => other.into(),
    }
}

/// The error, with its line and a caret below the place.
fn quoted(error: &PolicyError) -> String {
    let text = callgate::read_policy(Path::new(&error.file)).unwrap_or_default();
    let source = error.position.and_then(|(line, column)| {
        Some((text.trim_start_matches('\u{feff}').lines().nth(line.checked_sub(1)?)?, column))
    });
    match source.filter(|(line, _)| line.len() < 200) {
        Some((line, column)) => format!(
            "{error}\n  │ {}\n  │ {:>column$}",
            one_line(&callgate::scan::Scanner::default().for_log("", line)),
            "^"
        ),
        None => error.to_string(),
    }
}

fn test(options: &PolicyOptions) -> Result<bool> {
    let open = || options.builder().dry_run().open().map_err(with_source);
    let policy = open()?.policy_in(".").map_err(with_source)?;
    let (mut passed, mut failed) = (0_u64, 0_u64);
    for (index, case) in policy.layers().iter().flat_map(|layer| &layer.file.tests).enumerate() {
        // A gate of its own, so that no case uses up another's quota.
        let (name, problem) =
            run_case(&open()?, case).with_context(|| format!("test {} needs a `command` or a `tool`", index + 1))?;
        match problem {
            None => (passed += 1, println!("{} {} {}", paint(GOOD, "✓"), case.expect, one_line(&name))),
            Some(problem) => (failed += 1, println!("{} {}: {}", paint(BAD, "✗"), one_line(&name), one_line(&problem))),
        };
    }
    if passed + failed == 0 {
        bail!("the policy has no `tests`");
    }
    println!("{passed} passed, {failed} failed");
    Ok(failed == 0)
}

/// The case's name, and what is wrong.
fn run_case(gate: &Gate, case: &PolicyTest) -> Option<(String, Option<String>)> {
    let (tool, arguments) = match &case.command {
        Some(command) => ("Bash", json!({ "command": command })),
        None => (case.tool.as_deref()?, case.arguments.clone().unwrap_or_else(|| json!({}))),
    };
    let name = case.name.clone().or_else(|| case.command.clone()).unwrap_or_else(|| format!("{tool} {arguments}"));
    let judge = |tool: &str, arguments| {
        gate.inspect(&Event { role: case.role.clone(), ..Event::call("test", tool, arguments) })
    };
    if let Some(earlier) = case.after.iter().find(|earlier| judge(earlier, json!({})).action != Action::Allow) {
        return Some((name, Some(format!("the earlier call of {earlier} was not allowed"))));
    }
    let verdict = judge(tool, arguments);
    let rules: Vec<&str> = verdict.findings.iter().map(|finding| &*finding.rule).collect();
    let holds = verdict.action == case.expect && case.rule.as_deref().is_none_or(|rule| rules.contains(&rule));
    let wanted =
        case.rule.as_ref().map_or_else(|| case.expect.to_string(), |rule| format!("{} by {rule}", case.expect));
    Some((name, (!holds).then(|| format!("expected {wanted}, got {} {rules:?}", verdict.action))))
}

fn trust(path: Option<PathBuf>, revoke: bool) -> Result<()> {
    let path = path.map_or_else(super::project_folder, Ok)?;
    let folder = if path.is_dir() {
        &path
    } else {
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    };
    let file =
        fs::canonicalize(folder).with_context(|| format!("cannot find {}", folder.display()))?.join(PROJECT_POLICY);
    if revoke {
        super::controls()?.distrust(&file)?;
        println!("{} can only tighten the policy again.", file.display());
    } else {
        let PolicyFile { overrides, tools, rules, extends, mode, .. } =
            super::controls()?.trust(&file).map_err(with_source)?.file;
        let [overrides, tools, rules] = [(overrides.len(), "override"), (tools.len(), "tool"), (rules.len(), "rule")]
            .map(|(count, noun)| counted(count as u64, noun));
        println!("Trusted {} ({overrides}, {tools}, {rules}) until its content changes.", file.display());
        if !extends.is_empty() || mode.is_some() {
            println!("{} Its `extends` or `mode` now takes the place of yours there.", paint(DOUBT, "!"));
        }
    }
    Ok(())
}

fn import_goose(file: Option<PathBuf>) -> Result<()> {
    #[derive(Deserialize)]
    struct Permissions {
        user: Lists,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Lists {
        always_allow: Vec<String>,
        ask_before: Vec<String>,
        never_allow: Vec<String>,
    }
    let path = file.map_or_else(
        || Folders::from_environment().map(|folders| folders.config.with_file_name("goose/permission.yaml")),
        Ok,
    )?;
    let text = fs::read_to_string(&path).map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
    let Permissions { user } = serde_saphyr::from_str(&text)
        .map_err(|error| anyhow!("{} is not goose's permission.yaml: {}", path.display(), error.without_snippet()))?;
    let mut policy = "version: 1\nextends: standard\n# goose's modes are `auto`, `smart`, `approve` and `chat` here.\nmode: auto\npermissions:\n".to_owned();
    for (key, tools) in [("allow", user.always_allow), ("ask", user.ask_before), ("deny", user.never_allow)] {
        policy += &format!("  {key}: {}\n", json!(tools));
    }
    Ok(std::io::stdout().write_all(policy.as_bytes())?)
}
