//! `callgate install` and `callgate uninstall`

use std::fs;

use anstream::println;
use anyhow::{Result, bail};
use callgate::Folders;
use serde_json::json;

use crate::arguments::PolicyOptions;
use crate::host::Host;
use crate::terminal::{DOUBT, GOOD, paint};
use crate::wiring::{Settings, WIRINGS, Wiring, codex, switches};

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
        settings.add(wiring, &wiring.command(&options.words()?)?)?;
        let state =
            if settings.is_changed() { settings.save().map(|()| "hooks added to")? } else { "hooks already in" };
        if let Some(plugin) = wiring.plugin(&home) {
            let manifest = json!({ "name": "callgate", "version": env!("CARGO_PKG_VERSION"), "description": "Checks tool calls before they run" });
            fs::write(plugin.join("plugin.json"), format!("{manifest:#}\n"))?;
        }
        println!("{} {}: {state} {}", paint(GOOD, "✓"), wiring.title, file.display());
        let mut notes = switches::find(wiring, &home, &super::project_folder()?);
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

pub fn uninstall(host: Option<Host>) -> Result<()> {
    let folders = Folders::from_environment()?;
    let mut found = false;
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
            None if is_bare && file.ends_with("callgate.json") => fs::remove_file(&file)?,
            _ => settings.save()?,
        }
        println!("{} {}: hooks removed from {}", paint(GOOD, "✓"), wiring.title, file.display());
        found = true;
        Ok(())
    })?;
    match found {
        true => println!(
            "Your policy in {} and the audit log in {} are kept.",
            folders.config.display(),
            folders.state.display()
        ),
        false => println!("No hooks of callgate were installed."),
    }
    Ok(())
}

/// One host's broken settings file does not hold up the others.
fn for_each(wirings: Vec<&Wiring>, mut work: impl FnMut(&Wiring) -> Result<()>) -> Result<()> {
    let errors: Vec<String> =
        wirings.into_iter().filter_map(|wiring| Some(format!("{}: {}", wiring.title, work(wiring).err()?))).collect();
    if errors.is_empty() { Ok(()) } else { bail!("{}", errors.join("\n")) }
}
