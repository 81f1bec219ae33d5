//! Programs that reach another machine: ssh and what is built on it, and raw sockets.

use super::files::destinations;
use super::row::Call;
use crate::address::Destination;
use crate::effect::Change;
use crate::hazard::Hazard;
use crate::machine::{Carrier, Machine, Site};
use crate::path::{self, Remote};
use crate::value::{SecretKind, Source, Value};

/// The kinds of socat address that stay on this machine.
const LOCAL_ADDRESSES: [&str; 9] = ["STDIO", "STDIN", "STDOUT", "PTY", "PIPE", "READLINE", "UNIX", "FD", "ABSTRACT"];

/// Splits `[user@]host:path`.
pub fn remote_path(word: &Value) -> Option<(&str, &str)> {
    if let Some(rest) = ["rsync://", "scp://", "sftp://"].iter().find_map(|scheme| word.text.strip_prefix(scheme)) {
        return Some(rest.split_at(rest.find('/').unwrap_or(rest.len())));
    }
    word.text.split_once(':').filter(|(host, _)| !host.is_empty() && !host.contains('/'))
}

fn site(host: &str) -> Site {
    Site::Remote(Remote { name: crate::value::shown(host.rsplit('@').next().unwrap_or(host)), container: false })
}

pub fn ssh(machine: &mut Machine, call: &Call) -> Value {
    run_local_commands(machine, call);
    let Some((host, command)) = call.operands.split_first() else { return Value::default() };
    // Options may follow the host as well.
    if command.first().is_some_and(|first| first.text.starts_with('-')) {
        let after_host = super::tables::SSH_GRAMMAR.parse(command);
        let line: Vec<Value> =
            [&"ssh".into(), &"--".into(), host].into_iter().chain(&after_host.operands).cloned().collect();
        return if after_host.options.is_empty() && after_host.before_separator.is_none() {
            Value::default()
        } else {
            machine.run(&line, call.input)
        };
    }
    let destination = Destination::parse(&host.text, "ssh");
    let command = Value::join(command, " ");
    machine.send(&destination, call.input, Carrier::Body);
    machine.send(&destination, &command, Carrier::Credentials);
    machine.connect(destination, None, !call.input.text.is_empty());
    // What was sent is already accounted for, so the far side sees only its text.
    let input = Value { taint: crate::value::Taint { secret: None, ..call.input.taint.clone() }, ..call.input.clone() };
    let output = machine.at_site(site(&host.text), |machine| match command.text.is_empty() {
        true => machine.run_shell(&input, &[], &Value::default()),
        false => machine.run_shell(&command, &[], &input),
    });
    let mut answer = output.transformed();
    answer.taint.source = Some(Source::Downloaded);
    answer
}

fn run_local_commands(machine: &mut Machine, call: &Call) {
    for (name, command) in call.values("-o").filter_map(|option| option.text.split_once(['=', ' '])) {
        if name.to_ascii_lowercase().ends_with("command") && !name.starts_with("Permit") {
            machine.run_shell(&command.into(), &[], &Value::default());
        }
    }
}

/// `scp` and `rsync`
pub fn copy(machine: &mut Machine, call: &Call) -> Value {
    run_local_commands(machine, call);
    let Some((target, sources)) = call.operands.split_last().filter(|(_, sources)| !sources.is_empty()) else {
        return Value::default();
    };
    let contents: Vec<Value> = sources.iter().map(|source| fetch(machine, call, source)).collect();
    let put = |machine: &mut Machine, target: &Value, keep_secrets: bool| {
        for ((source, path), content) in destinations(machine, sources, target, false, false).into_iter().zip(&contents)
        {
            // rsync copies the contents of a source that ends in a slash, and the folder itself otherwise.
            let folder =
                if source.text.ends_with('/') || path::file_name(&source.text) == "." { target } else { &path };
            if call.options.iter().any(|given| given.names.starts_with("--del")) {
                machine.delete(&Value { pattern: true, ..folder.with_text(path::join(&folder.text, "*")) }, true);
            }
            machine.write(folder, Change::Replace, &if keep_secrets { content.clone() } else { Value::unknown() });
        }
        Value::default()
    };
    let Some((host, path)) = remote_path(target) else { return put(machine, target, true) };
    let destination = Destination::parse(host, "ssh");
    // Copying a project to its server is how it gets deployed; a whole home is another matter.
    let is_deployment = |content: &&Value| {
        content.taint.secret.as_ref().is_some_and(|secret| {
            secret.kind == SecretKind::Folder && !path::is_within(machine.context.home, &secret.name)
        })
    };
    let sensitive: Vec<&Value> = contents.iter().filter(|content| !is_deployment(content)).collect();
    sensitive.into_iter().for_each(|content| machine.send(&destination, content, Carrier::Body));
    machine.connect(destination, None, true);
    machine.at_site(site(host), |machine| {
        put(machine, &target.with_text(if path.is_empty() { "./" } else { path }), false)
    })
}

fn fetch(machine: &mut Machine, call: &Call, source: &Value) -> Value {
    let read = |machine: &mut Machine, path: &Value| {
        if call.has("--remove-source-files") {
            machine.delete(path, true);
        }
        if machine.is_folder(path) { machine.read_tree(path) } else { machine.read(path) }
    };
    let Some((host, path)) = remote_path(source) else { return read(machine, source) };
    machine.connect(Destination::parse(host, "ssh"), None, false);
    let mut content = machine.at_site(site(host), |machine| read(machine, &source.with_text(path))).transformed();
    content.taint.source = Some(Source::Downloaded);
    content
}

/// `nc` and `telnet`
pub fn netcat(machine: &mut Machine, call: &Call) -> Value {
    let address = match call.operands.as_slice() {
        _ if call.has("--unixsock") => "localhost".to_owned(),
        _ if call.has("--listen") => Value::unknown().text,
        [host, port, ..] => format!("{}:{}", host.text, port.text.split('-').next().unwrap_or_default()),
        [host] => host.text.clone(),
        [] => call.value("-connect").map_or_else(|| Value::unknown().text, |address| address.text.clone()),
    };
    if call.has("--exec") {
        machine.hazard(Hazard::ReverseShell, &call.text());
    }
    exchange(machine, Destination::parse(&address, "tcp"), call.input)
}

pub fn socat(machine: &mut Machine, call: &Call) -> Value {
    let (mut payload, mut destination, mut commands) = (call.input.clone(), None, Vec::new());
    for address in call.operands.iter().flat_map(|operand| operand.text.split("!!")) {
        let (kind, rest) = address.split_once(':').unwrap_or(("OPEN", address));
        let target = rest.split(',').next().unwrap_or_default();
        match kind.to_ascii_uppercase().as_str() {
            "EXEC" | "SYSTEM" | "SHELL" => commands.push(Value::from(target)),
            "OPEN" | "GOPEN" | "FILE" => payload.push(&call.read(machine, &target.into())),
            "CREAT" | "CREATE" => {
                machine.write(&target.into(), Change::Replace, &Value::from_source(Source::Downloaded))
            }
            "FD" => machine.write(&format!("/dev/fd/{target}").into(), Change::Append, &payload),
            kind if LOCAL_ADDRESSES.iter().any(|local| kind.starts_with(local)) => {}
            kind => destination = Some(Destination::parse(if kind.ends_with("LISTEN") { "\0" } else { target }, "tcp")),
        }
    }
    let incoming = if destination.is_some() { Value::from_source(Source::Socket) } else { payload.clone() };
    commands.iter().for_each(|command| payload.push(&machine.run_shell(command, &[], &incoming)));
    destination.map_or_else(|| payload.clone(), |destination| exchange(machine, destination, &payload))
}

/// A look-up carries whatever is in the name.
pub fn lookup(machine: &mut Machine, call: &Call) -> Value {
    for name in call.operands.iter().filter(|name| name.text.contains('.') && !name.text.starts_with('+')) {
        let destination = Destination::parse(name.text.trim_start_matches('@'), call.name);
        machine.send(&destination, name, Carrier::Body);
        machine.connect(destination, None, false);
    }
    Value::from_source(Source::Downloaded)
}

fn exchange(machine: &mut Machine, destination: Destination, payload: &Value) -> Value {
    machine.send(&destination, payload, Carrier::Body);
    machine.connect(destination, None, !payload.text.is_empty());
    Value::from_source(Source::Socket)
}
