//! The hook door: one event from a host on standard input, the answer in that host's format.
//!
//! Hosts let a call through when its hook crashes, hangs or answers nonsense, so every way out of here that is not a
//! verdict is a refusal.

mod answer;
mod outside;
mod request;

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use callgate::{Builder, Door};
pub use outside::Outside;

use self::answer::Answer;
use self::request::Request;
use crate::arguments::PolicyOptions;
use crate::host::Host;
use crate::system;

/// Half of the timeout that `install` gives the hosts.
pub const DEADLINE_SECONDS: u32 = 15;

const INPUT_LIMIT: u64 = 16 << 20;

const CUT_SHORT: &str = "callgate refused this: it could not finish its check. Try again, or tell the user.";

pub fn run(host: Host, options: &PolicyOptions) -> ExitCode {
    system::set_deadline(DEADLINE_SECONDS, Answer::refusal(host, CUT_SHORT).stdout, CUT_SHORT);
    // The default report would quote whatever text the panic was about.
    std::panic::set_hook(Box::new(|_| ()));
    let answer = guarded(host, || match callgate_sandbox::gate_outside() {
        None => respond(host, io::stdin().lock(), None, options.builder()),
        Some(gate) => {
            let answer = gate.ok().and_then(|gate| outside::ask(gate, host, io::stdin().lock()).ok());
            answer.unwrap_or_else(|| Answer::refusal(host, CUT_SHORT))
        }
    });
    let printed = io::stdout().write_all(answer.stdout.as_bytes()).and_then(|()| io::stdout().flush());
    let explained = io::stderr().write_all(answer.stderr.as_bytes());
    if answer.blocks || printed.and(explained).is_err() { ExitCode::from(2) } else { ExitCode::SUCCESS }
}

fn guarded(host: Host, respond: impl FnOnce() -> Answer) -> Answer {
    catch_unwind(AssertUnwindSafe(respond)).unwrap_or_else(|_| Answer::refusal(host, CUT_SHORT))
}

fn respond(host: Host, input: impl Read, owner: Option<&str>, builder: Builder) -> Answer {
    let mut bytes = Vec::with_capacity(16 << 10);
    let mut request = match input.take(INPUT_LIMIT + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 > INPUT_LIMIT => Err("the event is larger than 16 MiB".to_owned()),
        Ok(_) => Request::parse(host, &bytes),
        Err(error) => Err(format!("the event could not be read: {error}")),
    };
    match &mut request {
        Ok(Request { event: None, host, .. }) => return Answer::no_objection(*host),
        Ok(Request { event: Some(event), .. }) => event.owner = owner.map(str::to_owned),
        Err(_) => {}
    }
    let door = request.as_ref().map_or(Door { name: host.id(), asks: false, rewrites: false }, |request| request.door);
    let event = request.as_ref().ok().and_then(|request| request.event.as_ref());
    let decision = match (builder.open_for(&door, event), event, &request) {
        (Ok(gate), Some(event), _) => gate.decide(&door, event),
        (Ok(gate), None, request) => gate.refuse(&door, None, request.as_ref().err().map_or("", String::as_str)),
        (Err(refusal), ..) => *refusal,
    };
    match request {
        Ok(request) => Answer::to(&request, &decision),
        Err(_) => Answer::refusal(host, &decision.message()),
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn a_panic_is_a_refusal_in_each_hosts_format() {
        for host in Host::value_variants() {
            let answer = guarded(*host, || panic!("a bug"));
            assert!(answer.blocks && answer.stderr.starts_with("callgate refused"));
            assert!(["\"deny\"", "\"block\""].iter().any(|word| answer.stdout.contains(word)), "{}", answer.stdout);
        }
    }
}
