//! One file for each command or family of commands.

mod approvals;
mod check;
mod doctor;
mod install;
mod kill_switch;
mod learn;
mod log;
mod mcp;
mod policy;
mod replay;
mod rules;
mod run;
mod scan;
mod token;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use callgate::{Controls, Folders};
use clap::CommandFactory;

use crate::arguments::{Arguments, Command, McpCommand, StoreOptions};

pub fn run(command: Command) -> Result<ExitCode> {
    let is_clean = match command {
        Command::Hook { host, policy } => return Ok(crate::hook::run(host, &policy)),
        Command::Run(options) => return Ok(run::run(*options)),
        Command::Mcp { command: None, proxy } => crate::mcp::run(*proxy).map(|()| true),
        Command::Mcp { command: Some(McpCommand::Vet { json, server, policy }), .. } => {
            mcp::vet(&server, json, &policy)
        }
        Command::Mcp { command: Some(McpCommand::Accept { name, yes }), .. } => {
            mcp::accept(&controls()?, name.as_deref(), yes).map(|()| true)
        }
        Command::Install { host, mcp: true, policy } => install::wrap_servers(host, &policy).map(|()| true),
        Command::Install { host, mcp: false, policy } => install::install(host, &policy).map(|()| true),
        Command::Uninstall { host } => install::uninstall(host).map(|()| true),
        Command::Serve(options) => crate::serve::run(*options).map(|()| true),
        Command::Token { command, store } => token::run(&store.controls()?, command).map(|()| true),
        Command::Doctor => doctor::run(),
        Command::Check { command, json, policy } => check::run(&command, json, &policy),
        Command::Replay { files, history, json, policy } => replay::run(files, history, json, &policy).map(|()| true),
        Command::Scan { files, json, redact, secrets_only, policy } => {
            scan::run(&files, scan::Options { json, redact, secrets_only }, &policy)
        }
        Command::Log { command: Some(command), store, .. } => log::maintain(&store.controls()?, command),
        Command::Log { command: None, view, store } => log::show(&store.controls()?, &view).map(|()| true),
        Command::Approvals { list, json, store } => approvals::pending(&store.controls()?, list, json).map(|()| true),
        Command::Approve(answer) => approvals::answer(&answer.store.controls()?, &answer, true).map(|()| true),
        Command::Deny(answer) => approvals::answer(&answer.store.controls()?, &answer, false).map(|()| true),
        Command::Grants { json, store } => approvals::grants(&store.controls()?, json).map(|()| true),
        Command::Revoke { id, store } => approvals::revoke(&store.controls()?, &id).map(|()| true),
        Command::Stop { session, store } => {
            kill_switch::throw(&store, session.as_deref(), kill_switch::stop).map(|()| true)
        }
        Command::Resume { session, store } => {
            kill_switch::throw(&store, session.as_deref(), kill_switch::resume).map(|()| true)
        }
        Command::Learn { agent, since, store } => {
            learn::run(&store.controls()?, agent.as_deref(), since).map(|()| true)
        }
        Command::Policy(command) => policy::run(command),
        Command::Rules { markdown } => rules::run(markdown).map(|()| true),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "callgate", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script).map(|()| true).map_err(Into::into)
        }
    };
    Ok(if is_clean? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn controls() -> Result<Controls> {
    StoreOptions { store: None }.controls()
}

/// The repository around the working directory, or else that directory.
fn project_folder() -> Result<PathBuf> {
    let cwd = std::env::current_dir()?;
    let home = Folders::from_environment()?.home;
    Ok(cwd
        .ancestors()
        .take_while(|folder| *folder != home)
        .find(|folder| folder.join(".git").exists())
        .unwrap_or(&cwd)
        .to_owned())
}

/// The files at or below `paths`, in order, outside any `.git`. In a folder only those count that `wanted` accepts.
fn files_in(paths: &[PathBuf], wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let walk = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git") {
            let entry = entry.map_err(|error| {
                anyhow!(
                    "cannot read {}: {}",
                    error.path().unwrap_or(path).display(),
                    error.io_error().map_or_else(String::new, ToString::to_string)
                )
            })?;
            if (entry.depth() == 0 && !path.is_dir()) || (entry.file_type().is_file() && wanted(entry.path())) {
                files.push(entry.into_path());
            }
        }
    }
    Ok(files)
}
