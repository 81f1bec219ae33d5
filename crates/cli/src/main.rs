//! The `callgate` program.

mod arguments;
mod commands;
mod history;
mod hook;
mod host;
mod intake;
mod listener;
mod mcp;
mod network;
mod serve;
mod sse;
mod system;
mod terminal;
mod wiring;

use std::io;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use self::arguments::{Arguments, PolicyOptions};
use self::host::Host;

/// Any command's exit status when it could not do its job.
const FAILED: u8 = 2;

fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    if let [command, rest @ ..] = &words[..]
        && command == callgate_sandbox::INSIDE
    {
        return callgate_sandbox::enter(rest);
    }
    if words.first().is_some_and(|command| command == "hook") {
        system::load_in_large_pieces();
    }
    system::skip_fast_bins();
    system::use_built_in_resolver();
    // The plain hook is what hosts run for every tool call, and needs none of the argument parser.
    if let [command, host] = &words[..]
        && command == "hook"
        && let Ok(host) = Host::from_str(&host.to_string_lossy(), false)
    {
        return hook::run(host, &PolicyOptions::default());
    }
    commands::run(Arguments::parse().command).unwrap_or_else(|error| {
        // Whoever closed the pipe, such as `head`, has all that it wanted.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let (message, cause) = (error.to_string(), error.root_cause().to_string());
        let message = if message.contains(&cause) { message } else { format!("{message}: {cause}") };
        anstream::eprintln!("{} {}", terminal::paint(terminal::BAD, "callgate:"), terminal::plain(&message));
        ExitCode::from(FAILED)
    })
}
