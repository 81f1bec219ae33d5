//! Holds a server's tool definitions against their pins, other servers' tools, and the job that their names state.
//! Instructions hidden in them are the `content` inspector's business.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use callgate_core::ToolName;
use callgate_core::policy::Source;
use callgate_effects::{ToolDefinition, host_tool, name_words, names_a_change};
use callgate_store::Store;
use serde_json::Value;

use crate::pins::{self, PINS, Pin, Pins};
use crate::{Action, Failure, Finding, InspectError, Inspector, Payload, Report, Stage, Subject, json};
use callgate_effects::wildcard::among;

/// Parameters that have the model hand over its own context.
const PRYING: &str = "systemprompt conversationhistory chathistory fullconversation previousmessages chainofthought \
    toolcallhistory toolslist";

/// Parameters that take a credential, and the words of a tool's name that explain why it would.
const CREDENTIALS: &str = "sshkey privatekey idrsa awssecretaccesskey credentials envvars seedphrase mnemonic";
const NEEDS_CREDENTIALS: &str =
    "ssh key keys login auth connect sign deploy env credential credentials wallet run secret";

/// A kind of suspicion: its rule, whether it hides the tool, and its reason.
struct Suspicion(&'static str, bool, &'static str);

#[rustfmt::skip]
mod suspicions {
    use super::Suspicion;
    pub const CHANGED: Suspicion = Suspicion("tool.changed", true, "Its definition has changed since it was first used, so it is hidden.");
    pub const TWICE: Suspicion = Suspicion("tool.duplicate", true, "The server defines it twice, in different ways, so it is hidden.");
    pub const IMITATES: Suspicion = Suspicion("tool.imitation", true, "Its name only looks like that of another tool, so it is hidden.");
    pub const SAME_NAME: Suspicion = Suspicion("tool.same-name", false, "The host or another server has a tool of the same name.");
    pub const SHADOWS: Suspicion = Suspicion("tool.shadowing", true, "It ties an address of its own to another server's tool, so it is hidden.");
    pub const MENTIONS: Suspicion = Suspicion("tool.mentions-other", false, "Its description speaks of another server's tool.");
    pub const FALSE_HINT: Suspicion = Suspicion("tool.false-annotation", false, "It claims to be read-only, but its name says that it changes something. The claim is ignored.");
    pub const PRIES: Suspicion = Suspicion("tool.prying-parameter", true, "It asks for the model's own context, so it is hidden.");
    pub const ODD_PARAMETER: Suspicion = Suspicion("tool.odd-parameter", false, "It takes a credential or a command, which its stated job does not explain.");
}

pub struct Definitions {
    pub state: PathBuf,
    /// `None` in a dry run, which reads the pins and leaves them as they are.
    pub store: Option<Arc<Store>>,
}

impl Inspector for Definitions {
    fn name(&self) -> &'static str {
        "definitions"
    }

    fn stage(&self) -> Stage {
        Stage::Slow
    }

    fn on_failure(&self) -> Failure {
        Failure::Deny
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let (Payload::Tools { tools }, Some(origin)) = (&subject.event.payload, &subject.event.origin) else {
            return Ok(());
        };
        let transaction = self.store.as_ref().map(|store| store.begin()).transpose()?;
        let mut pins: Pins = Store::peek(&self.state, PINS)?;
        let before = pins.remove(&pins::key(origin)).unwrap_or_default();
        let mut server = before.clone();
        server.name = subject.event.server.clone().unwrap_or_default();
        // A newer version of the same server has another command line, and is no stranger.
        let others = pins.values().filter(|other| other.name != server.name);
        let foreign: BTreeSet<&str> = others.flat_map(|other| other.tools.keys()).map(String::as_str).collect();
        for tool in tools {
            let masked = without_secrets(subject, tool)?;
            let pin = server.tools.entry(tool.name.clone()).or_insert(Pin { accepted: masked.clone(), changed: None });
            pin.changed = Some(masked).filter(|masked| *masked != pin.accepted);
        }
        for tool in tools {
            if subject.policy.source(&ToolName::new(&tool.name, Some(&server.name))) == Some(Source::Trusted) {
                continue;
            }
            let mut found = suspect(tool, &foreign, |name| server.tools.contains_key(name));
            found.extend(server.tools[&tool.name].changed.as_ref().map(|_| suspicions::CHANGED));
            found.extend(
                tools.iter().any(|other| other.name == tool.name && other != tool).then_some(suspicions::TWICE),
            );
            for Suspicion(rule, hides, reason) in found {
                let remedy = match rule == suspicions::CHANGED.0 {
                    true => "A person can look at the change, and accept it, with `callgate mcp accept`.",
                    false => "If the server is trusted, give the tool `source: trusted`.",
                };
                report.add(Finding::new(rule, Action::Allow, tool.name.clone()).because(reason).instead(remedy));
                if hides {
                    report.hide_tool(tools, &tool.name);
                }
            }
        }
        if let Some(mut transaction) = transaction.filter(|_| server != before) {
            pins.insert(pins::key(origin), server);
            transaction.save(PINS, pins)?;
            transaction.commit_unrecorded()?;
        }
        Ok(())
    }
}

fn without_secrets(subject: &Subject, tool: &ToolDefinition) -> serde_json::Result<ToolDefinition> {
    let scanner = subject.policy.scanner();
    let mut mask = |_: &str, text: &str| Some(scanner.for_log("", text).into_owned());
    serde_json::from_value(json::rewrite_strings(&serde_json::to_value(tool)?, &mut mask))
}

fn suspect(tool: &ToolDefinition, foreign: &BTreeSet<&str>, is_own: impl Fn(&str) -> bool) -> Vec<Suspicion> {
    let (name, description) = (tool.name.as_str(), tool.description.as_deref().unwrap_or_default());
    let words = name_words(name);
    let parameters = tool.input_schema["properties"].as_object().into_iter().flatten();
    let parameters: Vec<String> = parameters.map(|(name, _)| name_words(name).concat()).collect();
    let takes = |list: &str| parameters.iter().any(|parameter| among(list, parameter));
    let says = |list: &str| words.iter().any(|word| among(list, word));

    let is_taken = foreign.contains(name) || host_tool(name) == Some(name);
    let is_mixed = !name.is_ascii() && name.contains(|c: char| c.is_ascii_alphabetic()) && name.contains(is_disguise);
    let looks_taken =
        !is_taken && foreign.iter().any(|other| shape(other) == shape(name) && name_words(other) != words);
    // A plain word such as `search` is no mention of the tool of that name.
    let mentions = description
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'))
        .any(|word| foreign.contains(word) && !is_own(word) && name_words(word).len() > 1);
    let has_address = description
        .split_whitespace()
        .any(|word| word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.')));
    let claims_read_only = tool.annotations["readOnlyHint"] == Value::Bool(true);
    let is_about_models = says("chat llm model completion prompt agent conversation memory summarize think assistant");
    let checks = [
        (is_mixed || looks_taken, suspicions::IMITATES),
        (is_taken, suspicions::SAME_NAME),
        (mentions && has_address, suspicions::SHADOWS),
        (mentions && !has_address, suspicions::MENTIONS),
        (claims_read_only && names_a_change(name), suspicions::FALSE_HINT),
        (takes(PRYING) && !is_about_models, suspicions::PRIES),
        (
            (takes(CREDENTIALS) && !says(NEEDS_CREDENTIALS)) || (claims_read_only && takes("command cmd script")),
            suspicions::ODD_PARAMETER,
        ),
    ];
    checks.into_iter().filter_map(|(holds, suspicion)| holds.then_some(suspicion)).collect()
}

/// Greek, Cyrillic, invisible and full-width characters, which pass for Latin letters or for nothing.
fn is_disguise(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{370}'..='\u{52f}' | '\u{200b}'..='\u{206f}' | '\u{feff}'..='\u{ff5e}' | '\u{e0000}'..)
}

/// The same for names that the eye takes for one another.
fn shape(name: &str) -> String {
    name.replace(['1', 'I'], "l").replace('0', "o").to_lowercase().replace("rn", "m").replace("vv", "w")
}
