//! `callgate install` and `callgate uninstall`

use std::fs;

use anstream::println;
use anyhow::{Result, bail};
use callgate::Folders;
use serde_json::json;

use crate::arguments::PolicyOptions;
use crate::host::Host;
use crate::terminal::{DOUBT, GOOD, one_line, paint};
use crate::wiring::servers::{Client, Rewired, Wrapper};
use crate::wiring::{Settings, WIRINGS, Wiring, codex, our_command, own_program, switches};

pub fn install(host: Option<Host>, options: &PolicyOptions) -> Result<()> {
    // With a broken policy the hooks would refuse everything.
    options.builder().dry_run().open()?;
    let home = Folders::from_environment()?.home;
    let wirings: Vec<&Wiring> = Wiring::of(host).filter(|wiring| host.is_some() || wiring.is_in_use(&home)).collect();
    if wirings.is_empty() {
        let names = WIRINGS.each_ref().map(|wiring| wiring.host.id());
        bail!("found no agent on this machine; name one to install for it anyway: {}", names.join(", "));
    }
    for_each(wirings, |wiring| {
        let file = wiring.file(&home);
        let settings = Settings::read(&file)?;
        let command = wiring.command(&options.words()?)?;
        let earlier = settings
            .handlers(wiring.events[0])
            .first()
            .and_then(|(handler, _)| our_command(handler).map(str::to_owned));
        settings.add(wiring, &command)?;
        let state =
            if settings.is_changed() { settings.save().map(|()| "hooks added to")? } else { "hooks already in" };
        if let Some(plugin) = wiring.plugin(&home) {
            let manifest = json!({ "name": "callgate", "version": env!("CARGO_PKG_VERSION"), "description": "Checks tool calls before they run" });
            fs::write(plugin.join("plugin.json"), format!("{manifest:#}\n"))?;
        }
        println!("{} {}: {state} {}", paint(GOOD, "✓"), wiring.title, file.display());
        let mut notes = switches::find(wiring, &home, &super::project_folder()?);
        notes.extend(
            earlier
                .filter(|earlier| *earlier != command)
                .map(|earlier| format!("they replace `{}`", one_line(&earlier))),
        );
        notes.extend((wiring.host == Host::Codex).then(|| format!("one more step: {}", codex::HOW_TO_TRUST)));
        notes.extend(
            (!wiring.tried).then(|| "written from its documentation, and not tried against the real client".to_owned()),
        );
        notes.iter().for_each(|note| println!("  {} {note}", paint(DOUBT, "!")));
        Ok(())
    })?;
    println!("Restart running agents. `callgate doctor` checks the hooks, and `callgate log` shows what they see.");
    Ok(())
}

pub fn wrap_servers(host: Option<Host>, options: &PolicyOptions) -> Result<()> {
    options.builder().dry_run().open()?;
    match rewire_servers(host, Some((&own_program()?, &options.words()?)))? {
        true => println!("Restart the clients. Run this again after adding a server."),
        false => {
            println!("Found no MCP server that a client starts itself. `callgate mcp -- COMMAND` guards any server.")
        }
    }
    Ok(())
}

/// Returns whether there was a server to speak of.
fn rewire_servers(host: Option<Host>, wrapper: Wrapper) -> Result<bool> {
    let (home, mut found) = (Folders::from_environment()?.home, false);
    for_each(Client::of(host).collect(), |client| {
        let file = client.file(&home);
        let Rewired { changed, unchanged, skipped, .. } = client.rewire(&file, wrapper)?;
        let (guarded, state) = match wrapper {
            Some(_) => ([changed, unchanged].concat(), "behind the proxy"),
            None => (changed, "restored"),
        };
        if !guarded.is_empty() {
            println!(
                "{} {}: {} {state} in {}",
                paint(GOOD, "✓"),
                client.title,
                one_line(&guarded.join(", ")),
                file.display()
            );
            found = true;
        }
        for (name, why) in skipped.into_iter().filter(|_| wrapper.is_some()) {
            println!("{} {}: {} left unguarded: {why}", paint(DOUBT, "!"), client.title, one_line(&name));
        }
        Ok(())
    })?;
    Ok(found)
}

pub fn uninstall(host: Option<Host>) -> Result<()> {
    let folders = Folders::from_environment()?;
    let restored = rewire_servers(host, None);
    let mut found = matches!(restored, Ok(true));
    for_each(Wiring::of(host).collect(), |wiring| {
        let file = wiring.file(&folders.home);
        let settings = Settings::read(&file)?;
        settings.remove();
        if !settings.is_changed() {
            return Ok(());
        }
        let is_bare = settings.value().as_object().is_some_and(|left| left.keys().all(|key| key == "version"));
        match wiring.plugin(&folders.home) {
            Some(plugin) if is_bare => fs::remove_dir_all(plugin)?,
            None if is_bare && !file.ends_with("settings.json") && !file.is_symlink() => fs::remove_file(&file)?,
            _ => settings.save()?,
        }
        println!("{} {}: hooks removed from {}", paint(GOOD, "✓"), wiring.title, file.display());
        found = true;
        Ok(())
    })?;
    restored?;
    let caches = super::run::caches(&folders.home, std::env::var_os("XDG_CACHE_HOME").map(Into::into));
    match found {
        true => println!(
            "Your policy in {}, the audit log in {} and any sandbox caches in {} are kept.",
            folders.config.display(),
            folders.state.display(),
            caches.display()
        ),
        false => println!("No hooks of callgate were installed."),
    }
    Ok(())
}

/// One host's broken settings file does not hold up the others.
fn for_each<T>(hosts: Vec<&T>, mut work: impl FnMut(&T) -> Result<()>) -> Result<()> {
    let errors: Vec<String> = hosts.into_iter().filter_map(|host| Some(work(host).err()?.to_string())).collect();
    if errors.is_empty() { Ok(()) } else { bail!("{}", errors.join("\n")) }
}
