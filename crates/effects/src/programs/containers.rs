//! Commands that run inside a container.

use super::row::Call;
use crate::effect::Change;
use crate::hazard::Hazard;
use crate::machine::{Machine, Mount, Site};
use crate::path::{self, Remote};
use crate::value::{Source, Value};

/// `docker run IMAGE COMMAND…`: only the mounts outlive it.
pub fn run(machine: &mut Machine, call: &Call) -> Value {
    let volumes = call.values("--volume").filter_map(|volume| {
        let mut parts = volume.text.split(':');
        Some((parts.next()?, parts.next()?))
    });
    let mounts = call.values("--mount").filter_map(|mount| {
        let field = |names: &[&str]| {
            mount.text.split(',').find_map(|field| field.split_once('=').filter(|(name, _)| names.contains(name)))
        };
        Some((field(&["source", "src"])?.1, field(&["target", "dst", "destination"])?.1))
    });
    let mounts = volumes.chain(mounts).map(|(source, inside)| {
        let located = source.starts_with(['.', '/', '~']).then(|| machine.locate(&source.into(), true)).flatten();
        let source = located.map_or_else(|| crate::value::shown(source), |place| place.path);
        Mount { source, inside: path::normalise("/", inside) }
    });
    let site = Site::Throwaway(mounts.collect());
    let command: Vec<Value> = call.value("--entrypoint").into_iter().chain(call.after(1)).cloned().collect();
    inside(machine, site, call, &command)
}

/// `docker exec NAME COMMAND…`, `docker compose run`, `kubectl exec NAME -- COMMAND…`
pub fn exec(machine: &mut Machine, call: &Call) -> Value {
    let name = call.operands.first().map_or_else(|| "a container".to_owned(), Value::shown);
    let start = call
        .before_separator
        .unwrap_or(1)
        .max(usize::from(call.operands.get(1).is_some_and(|word| word.text == "--")) * 2);
    let command: Vec<Value> = call.value("--entrypoint").into_iter().chain(call.after(start)).cloned().collect();
    inside(machine, Site::Remote(Remote { name, container: true }), call, &command)
}

/// `heroku run COMMAND…`
pub fn hosted(machine: &mut Machine, call: &Call) -> Value {
    let site = Site::Remote(Remote { name: call.name.to_owned(), container: true });
    machine.at_site(site, |machine| machine.run_shell(&Value::join(&call.operands, " "), &[], call.input))
}

fn inside(machine: &mut Machine, site: Site, call: &Call, command: &[Value]) -> Value {
    machine.at_site(site, |machine| {
        call.value("--workdir").inspect(|folder| machine.enter(folder, false));
        machine.run(command, call.input)
    })
}

/// `docker cp` and `kubectl cp`
pub fn copy(machine: &mut Machine, call: &Call) -> Value {
    if let [from, to] = call.operands.as_slice() {
        match (from.text.contains(':'), to.text.contains(':')) {
            (true, false) => machine.write(to, Change::Create, &Value::unknown()),
            (false, _) => machine.inspect(from),
            (true, true) => {}
        }
    }
    Value::default()
}

pub fn list(_: &mut Machine, call: &Call) -> Value {
    if call.has("--filter") { Value::local_output() } else { Value::from_source(Source::ManyProcesses) }
}

/// Removing a container by name is routine; removing all that there are is not.
pub fn remove(machine: &mut Machine, call: &Call) -> Value {
    if call.has("--all") || call.operands.iter().any(|name| name.taint.source == Some(Source::ManyProcesses)) {
        machine.hazard(Hazard::PruneContainers, &call.text());
    }
    Value::default()
}
