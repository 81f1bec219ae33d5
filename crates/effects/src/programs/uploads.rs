//! Clients of hosted services, where they move files or free text between this machine and the service.

use super::files::destinations;
use super::row::Call;
use crate::address::Destination;
use crate::effect::Change;
use crate::hazard::Hazard;
use crate::machine::{Carrier, Machine};
use crate::path;
use crate::value::{SecretKind, Source, Value};

/// `aws s3 cp`, `gsutil cp`, `rclone copy` and their kind.
pub fn bucket_copy(machine: &mut Machine, call: &Call) -> Value {
    let Some((target, sources)) = call.operands.split_last() else { return Value::default() };
    let mut content = Value::default();
    for source in sources {
        content.push(&match bucket(source) {
            Some(origin) => {
                machine.connect(origin, None, false);
                Value::from_source(Source::Downloaded)
            }
            None if source.text == "-" => call.input.clone(),
            None => machine.read_tree(source),
        });
    }
    let mirrors =
        call.has("--delete|--delete-unmatched-destination-objects|--remove") || call.text().starts_with("rclone sync");
    match bucket(target) {
        Some(destination) => {
            if content.taint.secret_kind() != Some(SecretKind::Folder) || !call.has("--exclude") {
                machine.send(&destination, &content, Carrier::Body);
            }
            machine.connect(destination, None, true);
            if mirrors {
                machine.hazard(Hazard::DeleteStoredObjects, &call.text());
            }
        }
        None if target.text == "-" => return content,
        None => {
            destinations(machine, sources, target, false, false)
                .iter()
                .for_each(|(_, file)| machine.write(file, Change::Replace, &content));
            if mirrors {
                machine.delete(&Value::pattern(path::join(&target.text, "*")), true);
            }
        }
    }
    Value::default()
}

fn bucket(word: &Value) -> Option<Destination> {
    let (scheme, rest) = word.text.split_once(':').filter(|(scheme, _)| !scheme.contains('/'))?;
    Some(Destination::named(scheme, rest.trim_start_matches('/').split('/').next().unwrap_or_default()))
}

/// Sends the files among its operands, its input, and the text of its options.
pub fn post_files(machine: &mut Machine, call: &Call) -> Value {
    for file in &call.operands {
        machine
            .read_if_credential(file)
            .inspect(|content| machine.send(&Destination::named("service", call.name), content, Carrier::Body));
    }
    post_text(machine, call)
}

pub fn post_text(machine: &mut Machine, call: &Call) -> Value {
    let service = Destination::named("service", call.name);
    for word in call.words.iter().chain([call.input]) {
        machine.send(&service, word, Carrier::Body);
        if let Some((_, file)) = word.text.split_once("=@") {
            machine.read_if_credential(&file.into()).inspect(|content| machine.send(&service, content, Carrier::Body));
        }
    }
    Value::from_source(Source::Downloaded)
}

pub fn download(_: &mut Machine, _: &Call) -> Value {
    Value::from_source(Source::Downloaded)
}
