//! Ready constraints on a call, for what people get wrong with patterns of their own.

use callgate_effects::{
    Certainty, Destination, Effect, Network, Place, SqlKind, SqlStatement, name_words, path, wildcard,
};
use mailparse::MailAddr;
use serde_json::Value;

use crate::policy::{Layer, SqlConstraint, ToolPolicy, covers_host};
use crate::{Report, Subject, json};

const RECIPIENT_WORDS: [&str; 11] = [
    "to",
    "cc",
    "bcc",
    "recipient",
    "recipients",
    "email",
    "emails",
    "address",
    "addresses",
    "attendees",
    "participants",
];

/// Arguments that hold prose, in which an address is only mentioned.
const PROSE_WORDS: [&str; 9] =
    ["body", "text", "html", "content", "message", "subject", "description", "from", "sender"];

/// The rule, the target and the reason.
type Breach = (&'static str, String, String);

pub fn check(subject: &Subject, arguments: &Value, report: &mut Report) {
    let policy = subject.policy;
    let mut add = |layer: &Layer, breaches: Vec<Breach>| {
        for (rule, target, reason) in breaches {
            report.add(layer.finding(rule, policy.on_broken_constraint(layer, subject.tool), target, reason));
        }
    };
    for (layer, tool) in policy.tools(subject.tool) {
        add(layer, breaches(subject, tool, arguments));
    }
    let everywhere = policy.layers().iter().map(|layer| (&**layer, &layer.file.domains));
    for (layer, domains) in everywhere.chain(policy.roles(subject.event).map(|(layer, role)| (layer, &role.domains))) {
        domains.iter().for_each(|domains| add(layer, foreign_hosts(subject, domains)));
    }
}

fn breaches(subject: &Subject, tool: &ToolPolicy, arguments: &Value) -> Vec<Breach> {
    let mut breaches = tool.domains.as_ref().map(|domains| foreign_hosts(subject, domains)).unwrap_or_default();
    let mut saw_sql = false;
    for effect in subject.effects {
        if let Some((place, scopes)) =
            effect.place().zip(tool.paths.as_ref()).filter(|(place, scopes)| !is_in_scope(subject, place, scopes))
        {
            breaches.push((
                "constraint.path",
                place.to_string(),
                format!("This tool may only touch {}.", scopes.join(", ")),
            ));
        }
        match (effect, &tool.methods) {
            (Effect::Connect { method, sends, .. }, Some(allowed)) => {
                let method = method.as_deref().unwrap_or(if *sends { "POST" } else { "GET" });
                if !allowed.iter().any(|one| one.eq_ignore_ascii_case(method)) {
                    breaches.push((
                        "constraint.method",
                        method.to_owned(),
                        format!("This tool may only use {}.", allowed.join(", ")),
                    ));
                }
            }
            (Effect::Sql(statement), _) => {
                saw_sql = true;
                breaches.extend(
                    sql_breach(tool, statement).map(|reason| ("constraint.sql", statement.to_string(), reason)),
                );
            }
            _ => {}
        }
    }
    if !saw_sql && !subject.tool.built_in && (!tool.sql.is_empty() || tool.max_rows.is_some()) {
        let reason = "The policy constrains this tool's SQL, and none that parses was found in the call.";
        breaches.push(("constraint.sql", subject.call_text(), reason.to_owned()));
    }
    if let Some(allowed) = &tool.recipients {
        let strangers = recipients(arguments).into_iter().filter(|address| !is_allowed_recipient(address, allowed));
        breaches.extend(strangers.map(|address| {
            ("constraint.recipient", address, format!("This tool may only send to {}.", allowed.join(", ")))
        }));
    }
    if let Some(most) = tool.max_bytes {
        let mut size = 0;
        json::each_text(arguments, "", &mut |_, text| size += text.len());
        if size > most {
            breaches.push((
                "constraint.size",
                format!("{size} bytes …"),
                format!("This tool's arguments may hold {most} bytes."),
            ));
        }
    }
    breaches
}

fn sql_breach(tool: &ToolPolicy, statement: &SqlStatement) -> Option<String> {
    let broken = tool.sql.iter().find_map(|constraint| match constraint {
        SqlConstraint::ReadOnly if !statement.is_read_only() => Some("This tool may only read."),
        SqlConstraint::SingleStatement if statement.position > 0 => Some("This tool may run one statement at a time."),
        SqlConstraint::NoCatalogue if statement.catalogue => Some("This tool may not read the database's catalogue."),
        _ => None,
    });
    let is_query = statement.statement == SqlKind::Read && !statement.objects.is_empty();
    let too_many = tool.max_rows.filter(|most| is_query && statement.limit.is_none_or(|limit| limit > *most));
    broken.map(str::to_owned).or_else(|| too_many.map(|most| format!("A query needs a LIMIT of {most} or less.")))
}

fn is_in_scope(subject: &Subject, place: &Place, scopes: &[String]) -> bool {
    let Subject { surroundings, disk, .. } = subject;
    place.remote.is_none()
        && matches!(place.certainty, Certainty::Exact | Certainty::Pattern)
        && scopes.iter().any(|scope| {
            let (folder, scope) = match scope.strip_prefix('~') {
                Some(rest) => (surroundings.home.as_str(), rest.trim_start_matches('/')),
                None => (subject.project.unwrap_or(&surroundings.cwd), scope.as_str()),
            };
            wildcard::matches_path(
                &path::join(&path::resolve(|path| disk.entry(path), folder, scope, true), "**"),
                &place.path,
            )
        })
}

fn foreign_hosts(subject: &Subject, allowed: &[String]) -> Vec<Breach> {
    let is_allowed = |destination: &Destination| {
        allowed.iter().any(|pattern| {
            let with_port = destination.port.map(|port| format!("{}:{port}", destination.host));
            destination.network != Network::Unknown
                && [Some(&destination.host), with_port.as_ref()]
                    .into_iter()
                    .flatten()
                    .any(|host| covers_host(pattern, host))
        })
    };
    let destinations = subject.effects.iter().filter_map(|effect| match effect {
        Effect::Connect { destination, .. } if !is_allowed(destination) => Some(destination),
        _ => None,
    });
    destinations
        .map(|destination| {
            ("constraint.domain", destination.to_string(), format!("Only {} may be reached.", allowed.join(", ")))
        })
        .collect()
}

/// Every address in the arguments that name recipients. Text there that is no address list is returned as it is.
fn recipients(arguments: &Value) -> Vec<String> {
    let mut found = Vec::new();
    json::each_text(arguments, "", &mut |key, text| {
        let words = name_words(key);
        let is = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
        let is_lone_address = text.contains('@') && !text.trim().contains(' ');
        if text.trim().is_empty() || is(&PROSE_WORDS) || !(is(&RECIPIENT_WORDS) || is_lone_address) {
            return;
        }
        // A line break would start another header.
        let parsed = mailparse::addrparse(&text.replace(';', ","))
            .ok()
            .filter(|list| !list.is_empty() && !text.contains(['\r', '\n']));
        let Some(list) = parsed else { return found.push(text.into_owned()) };
        for entry in list.iter() {
            let singles = match entry {
                MailAddr::Single(single) => std::slice::from_ref(single),
                MailAddr::Group(group) => group.addrs.as_slice(),
            };
            found.extend(singles.iter().map(|single| single.addr.clone()));
            // Mail software disagrees on whether an unquoted address in the display name is a recipient.
            let named = singles.iter().filter_map(|single| single.display_name.clone());
            found.extend(named.filter(|name| name.contains('@') && !text.contains(&format!("\"{name}\""))));
        }
    });
    found
}

/// The two halves match apart, so `*` can reach neither across the `@` nor into another domain.
fn is_allowed_recipient(address: &str, allowed: &[String]) -> bool {
    let address = address.trim().to_ascii_lowercase();
    let is_plain = |part: &str, extra: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
    };
    address.split_once('@').is_some_and(|(name, domain)| {
        is_plain(name, ".+-_'=")
            && is_plain(domain, ".-")
            && allowed.iter().any(|pattern| {
                let pattern = pattern.to_ascii_lowercase();
                let (names, domains) = pattern.split_once('@').unwrap_or(("", &pattern));
                (names.is_empty() || wildcard::matches(names, name)) && wildcard::matches(domains, domain)
            })
    })
}
