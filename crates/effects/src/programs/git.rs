//! The git commands whose danger depends on their arguments.

use super::remote::remote_path;
use super::row::Call;
use crate::address::Destination;
use crate::effect::{Change, Discarded, Effect, Flow};
use crate::hazard::Hazard;
use crate::machine::Machine;
use crate::value::{SecretKind, Value};
use crate::{path, wildcard};

/// Settings whose value git runs, or that say where it finds hooks.
const RUNNING_SETTINGS: &str = "core.hookspath|core.fsmonitor|core.sshcommand|core.pager|core.editor|sequence.editor|\
    diff.external|filter.*.clean|filter.*.smudge";

/// Of those, the ones that go on to run unasked, at every commit or status.
const HOOK_SETTINGS: &str = "core.hookspath|core.fsmonitor|core.sshcommand|init.templatedir";

/// Fuel for starting git, so that one call can do so only a few dozen times.
const GIT_COST: usize = 8 << 20;

pub fn prepare(machine: &mut Machine, call: &Call) {
    call.values("-C|--work-tree").for_each(|folder| machine.enter(folder, false));
    if let Some(store) = call.value("--git-dir").filter(|_| !call.has("--work-tree")) {
        machine.enter(&store.with_text(path::parent(&store.text)), false);
    }
    for (name, value) in call.values("-c").filter_map(|setting| setting.text.split_once('=')) {
        if wildcard::matches_any(RUNNING_SETTINGS, &name.to_ascii_lowercase()) {
            machine.run_shell(&value.into(), &[], &Value::default());
        }
    }
}

pub fn discard(machine: &mut Machine, what: Discarded, paths: &[Value]) {
    let Some(place) = machine.locate(&".".into(), true) else { return };
    // A path that cannot be worked out, or that is relative to a folder we were not told, could be any of them.
    let vague = machine.context.cwd_uncertain || !paths.iter().all(Value::is_known);
    let paths = match what {
        Discarded::Changes | Discarded::Untracked | Discarded::Ignored
            if vague && !paths.iter().all(Value::is_known) =>
        {
            Vec::new()
        }
        Discarded::Changes | Discarded::Untracked | Discarded::Ignored if vague => {
            paths.iter().map(|path| format!(":(top)*{}*", path.text.trim_start_matches(['.', '/', ':']))).collect()
        }
        _ => paths.iter().map(Value::shown).collect(),
    };
    machine.emit(Effect::Discard { place, what, paths });
}

pub fn checkout(machine: &mut Machine, call: &Call) -> Value {
    let (source, paths) = match (call.before_separator, call.operands.as_slice()) {
        _ if call.has("--ours|--theirs") => return Value::default(),
        (Some(count), operands) if count < operands.len() => operands.split_at(count),
        _ if call.has("--force|--pathspec-from-file") => return discard_changes(machine, &[]),
        _ if call.has("-b|-B|--orphan|--detach|-t|--track") => return Value::default(),
        (_, [first, ..]) if first.pattern || first.text.starts_with(':') || machine.exists(first) => {
            (&[][..], call.operands.as_slice())
        }
        (_, operands) => operands.split_at(operands.len().min(1)),
    };
    overwrite(machine, source.first().or(call.operands.first().filter(|_| call.before_separator.is_none())), paths)
}

pub fn restore(machine: &mut Machine, call: &Call) -> Value {
    let chosen = call.options.iter().any(|given| given.is("--staged|--worktree"));
    match () {
        () if (chosen && !call.has("--worktree")) || call.has("--ours|--theirs") => Value::default(),
        () if call.has("--pathspec-from-file") => discard_changes(machine, &[]),
        () => overwrite(machine, call.value("--source"), &call.operands),
    }
}

/// Bringing a file from another commit loses nothing where there is no such file yet.
fn overwrite(machine: &mut Machine, source: Option<&Value>, paths: &[Value]) -> Value {
    let is_head = source.is_none_or(|source| source.text == "HEAD");
    let at_stake =
        |path: &&Value| is_head || !path.is_known() || path.text.contains(['*', ':']) || machine.exists(path);
    let paths: Vec<Value> = paths.iter().filter(at_stake).cloned().collect();
    if paths.is_empty() { Value::default() } else { discard_changes(machine, &paths) }
}

pub fn discard_operands(machine: &mut Machine, call: &Call) -> Value {
    discard_changes(machine, &call.operands)
}

fn discard_changes(machine: &mut Machine, paths: &[Value]) -> Value {
    discard(machine, Discarded::Changes, paths);
    Value::default()
}

pub fn clean(machine: &mut Machine, call: &Call) -> Value {
    let here = [".".into()];
    let paths = if call.operands.is_empty() { &here[..] } else { &call.operands };
    if !call.has("-X") {
        discard(machine, Discarded::Untracked, paths);
    }
    if call.has("-x|-X") {
        discard(machine, Discarded::Ignored, paths);
    }
    Value::default()
}

pub fn delete_branches(machine: &mut Machine, call: &Call) -> Value {
    discard(machine, Discarded::Branch, &call.operands);
    Value::default()
}

pub fn remove_worktree(machine: &mut Machine, call: &Call) -> Value {
    for tree in &call.operands {
        machine.isolated(|machine| {
            machine.enter(tree, false);
            discard(machine, Discarded::Changes, &[]);
            discard(machine, Discarded::Untracked, &[]);
        });
    }
    Value::default()
}

/// What a push goes to. Where that depends on the current branch, an approval must too: it names the branch, and its
/// `…` ties it to the exact call, which may itself switch branches.
fn pushed(machine: &mut Machine, call: &Call) -> String {
    let given = Value::join(&call.operands, " ").text;
    let is_current = |reference: &Value| matches!(reference.text.trim_start_matches('+'), "HEAD" | "@");
    if call.operands.len() > 1 && !call.after(1).iter().any(is_current) {
        return given;
    }
    let here = machine.locate(&".".into(), true).filter(|place| place.remote.is_none() && machine.spend(GIT_COST));
    let branch = here.and_then(|place| machine.context.disk.git(&place.path, &["symbolic-ref", "--short", "HEAD"]));
    let branch = branch.as_deref().map_or("the current branch", str::trim);
    format!("{} from {branch} …", if given.is_empty() { "the upstream" } else { &given })
}

pub fn push(machine: &mut Machine, call: &Call) -> Value {
    contact(machine, call, true);
    let mut references = call.after(1).iter().map(|reference| reference.text.as_str());
    if call.has("--force|--mirror")
        || references.clone().any(|reference| reference.starts_with('+') || reference.contains(":+"))
    {
        let target = pushed(machine, call);
        machine.hazard(Hazard::ForcePush, &target);
    }
    if call.has("--delete|--prune") || references.any(|reference| reference.starts_with(':') && reference.len() > 1) {
        let target = pushed(machine, call);
        machine.hazard(Hazard::DeleteRemoteRef, &target);
    }
    Value::local_output()
}

pub fn fetch(machine: &mut Machine, call: &Call) -> Value {
    contact(machine, call, false);
    Value::local_output()
}

pub fn clone(machine: &mut Machine, call: &Call) -> Value {
    contact(machine, call, false);
    let named =
        call.operands.first().map(|source| source.with_text(path::file_name(&source.text).trim_end_matches(".git")));
    call.operands.get(1).cloned().or(named).inspect(|folder| machine.make_folder(folder));
    Value::local_output()
}

fn contact(machine: &mut Machine, call: &Call, sends: bool) {
    let destination = match call.operands.first() {
        Some(url) if url.text.starts_with(['.', '/']) || url.text.starts_with("file:") => return,
        Some(url) if url.text.contains("://") => Destination::parse(&url.text, "git"),
        Some(url) => remote_path(url)
            .map_or_else(|| Destination::named("git", &url.text), |(host, _)| Destination::parse(host, "ssh")),
        None => Destination::named("git", "origin"),
    };
    machine.connect(destination, None, sends);
}

pub fn add(machine: &mut Machine, call: &Call) -> Value {
    for file in &call.operands {
        machine
            .read_if_credential(file)
            .inspect(|content| machine.secret_flows(content, SecretKind::File, Flow::Copied));
    }
    Value::default()
}

/// `show`, `diff` and the like print the files that they are given, also as `REVISION:PATH`.
pub fn show(machine: &mut Machine, call: &Call) -> Value {
    let mut output = Value::local_output();
    if !call.has("--stat|--name-only|--name-status|--numstat|--quiet") {
        for operand in
            call.operands.iter().filter(|operand| !operand.text.starts_with(":!") && !operand.text.starts_with(":("))
        {
            let file = operand.with_text(operand.text.rsplit(':').next().unwrap_or_default());
            machine.read_if_credential(&file).inspect(|content| output.taint.merge(&content.taint));
        }
    }
    output
}

pub fn top_level(machine: &mut Machine, _: &Call) -> Value {
    let folder = machine.scope.folder.clone();
    let project = machine.context.project.filter(|project| path::is_within(&folder, project));
    Value::lines_of([&project.map_or_else(Value::unknown, Value::from)])
}

pub fn config(machine: &mut Machine, call: &Call) -> Value {
    if let [.., name, value] = call.operands.as_slice()
        && (wildcard::matches_any(HOOK_SETTINGS, &name.text.to_ascii_lowercase()) || value.text.starts_with('!'))
        && name.text != "get"
        && !call.has("--get")
    {
        let file = if call.has("--global") { "~/.gitconfig" } else { ".git/config" };
        machine.write(&file.into(), Change::Edit, &Value::default());
    }
    Value::local_output()
}

/// A subcommand that is not in the table may be an alias, from the command line, the environment or the repository.
pub fn alias(machine: &mut Machine, call: &Call) -> Value {
    let (Some(name), Some((position, _))) = (call.operands.first(), call.positions.first()) else {
        return Value::default();
    };
    let key = format!("alias.{}", name.text);
    let mut settings: Vec<String> = call.values("-c").map(|setting| setting.text.clone()).collect();
    settings.extend(
        machine.environment("GIT_CONFIG_PARAMETERS").text.split("' '").map(|setting| setting.replace('\'', "")),
    );
    for number in 0..8 {
        let [name, value] =
            ["KEY", "VALUE"].map(|part| machine.environment(&format!("GIT_CONFIG_{part}_{number}")).text);
        settings.push(format!("{name}={value}"));
    }
    let given = settings.iter().find_map(|setting| Some(setting.strip_prefix(&key)?.strip_prefix('=')?.to_owned()));
    let stored = || machine.context.disk.git(&machine.scope.folder, &["config", "--get", &key]);
    let Some(text) = given.or_else(stored) else { return Value::local_output() };
    let text = text.trim().strip_prefix('!').map_or_else(|| format!("git {}", text.trim()), str::to_owned);
    machine.run_shell(&format!("{text} \"$@\"").into(), &call.words[*position..], call.input)
}
