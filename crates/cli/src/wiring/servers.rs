//! Puts the proxy in front of the MCP servers in clients' settings, and takes it away again. The wrapped command line
//! holds the original whole, so nothing else need be remembered.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use jsonc_parser::cst::CstObject;
use serde_json::Value;
use toml_edit::DocumentMut;

use super::settings::{self, Settings, input};
use super::{Wiring, is_our_program};
use crate::host::Host;

pub struct Client {
    pub title: &'static str,
    /// The host that moves its folder, if any, and its file from there or else from the home.
    host: Option<Host>,
    file: &'static str,
    /// The key of its servers.
    key: &'static str,
}

#[rustfmt::skip]
const CLIENTS: [Client; 8] = [
    Client { title: "Claude Code", host: Some(Host::Claude), file: ".claude.json", key: "mcpServers" },
    Client { title: "Codex", host: Some(Host::Codex), file: "config.toml", key: "mcp_servers" },
    Client { title: "Gemini CLI", host: Some(Host::Gemini), file: "settings.json", key: "mcpServers" },
    Client { title: "Cursor", host: Some(Host::Cursor), file: "mcp.json", key: "mcpServers" },
    Client { title: "Claude Desktop", host: None, file: ".config/Claude/claude_desktop_config.json", key: "mcpServers" },
    Client { title: "Claude Desktop", host: None, file: "Library/Application Support/Claude/claude_desktop_config.json", key: "mcpServers" },
    Client { title: "VS Code", host: None, file: ".config/Code/User/mcp.json", key: "servers" },
    Client { title: "VS Code", host: None, file: "Library/Application Support/Code/User/mcp.json", key: "servers" },
];

/// The names of a client's servers, by what became of them.
#[derive(Default)]
pub struct Rewired {
    pub changed: Vec<String>,
    pub unchanged: Vec<String>,
    /// Reached by address. The client may log in there, which the proxy cannot do for it.
    pub remote: Vec<String>,
}

/// The proxy's program and its options, or `None` to take it away.
pub type Wrapper<'a> = Option<(&'a str, &'a [String])>;

impl Client {
    pub fn of(host: Option<Host>) -> impl Iterator<Item = &'static Self> {
        CLIENTS.iter().filter(move |client| host.is_none() || client.host == host)
    }

    pub fn file(&self, home: &Path) -> PathBuf {
        let folder = self.host.and_then(|host| Wiring::of(Some(host)).next()).map(|wiring| wiring.folder(home));
        // Claude Code keeps this file beside its folder, unless that has been moved.
        folder.filter(|folder| *folder != home.join(".claude")).unwrap_or_else(|| home.to_owned()).join(self.file)
    }

    pub fn rewire(&self, file: &Path, wrapper: Wrapper) -> Result<Rewired> {
        let mut rewired = Rewired::default();
        match file.extension() {
            _ if !file.exists() => {}
            Some(extension) if extension == "toml" => self.rewire_toml(file, wrapper, &mut rewired)?,
            _ => self.rewire_json(file, wrapper, &mut rewired)?,
        }
        Ok(rewired)
    }

    fn rewire_json(&self, file: &Path, wrapper: Wrapper, rewired: &mut Rewired) -> Result<()> {
        let settings = Settings::read(file)?;
        let Some(root) = settings.root() else { return Ok(()) };
        let projects = root
            .object_value("projects")
            .iter()
            .flat_map(CstObject::properties)
            .filter_map(|project| project.object_value())
            .collect::<Vec<_>>();
        let lists = projects.iter().chain([&root]).filter_map(|holder| holder.object_value(self.key));
        for entry in lists.flat_map(|servers| servers.properties()) {
            let (Some(name), Some(server)) =
                (entry.name().and_then(|name| name.decoded_value().ok()), entry.object_value())
            else {
                continue;
            };
            let value = server.to_serde_value().unwrap_or_default();
            let arguments = value["args"].as_array().into_iter().flatten();
            let words =
                [&value["command"]].into_iter().chain(arguments).map(|word| word.as_str().map(str::to_owned)).collect();
            let Some((program, arguments)) = rewired.next(name, words, wrapper) else { continue };
            server.get("command").into_iter().for_each(|command| command.set_value(input(&program.as_str().into())));
            match (server.get("args"), input(&Value::from(arguments.clone()))) {
                (Some(old), _) if arguments.is_empty() => old.remove(),
                (Some(old), new) => old.set_value(new),
                (None, new) => drop(server.append("args", new)),
            }
        }
        if settings.is_changed() { settings.save() } else { Ok(()) }
    }

    fn rewire_toml(&self, file: &Path, wrapper: Wrapper, rewired: &mut Rewired) -> Result<()> {
        let invalid =
            |problem: &str| anyhow!("{} is not valid TOML, so it was left as it is: {problem}", file.display());
        let mut document: DocumentMut =
            fs::read_to_string(file)?.parse().map_err(|error: toml_edit::TomlError| invalid(error.message()))?;
        for (name, server) in document
            .get_mut(self.key)
            .and_then(|servers| servers.as_table_like_mut())
            .into_iter()
            .flat_map(|servers| servers.iter_mut())
        {
            let Some(server) = server.as_table_like_mut() else { continue };
            let arguments = server.get("args").and_then(|arguments| arguments.as_array()).into_iter().flatten();
            let words = [server.get("command").and_then(|command| command.as_str())]
                .into_iter()
                .chain(arguments.map(|word| word.as_str()));
            let words = words.map(|word| word.map(str::to_owned)).collect();
            let Some((program, arguments)) = rewired.next(name.get().to_owned(), words, wrapper) else { continue };
            for (key, mut new) in [("command", toml_edit::Value::from(program)), ("args", arguments.iter().collect())] {
                match server.get_mut(key).and_then(|old| old.as_value_mut()) {
                    Some(old) => {
                        *new.decor_mut() = old.decor().clone();
                        *old = new;
                    }
                    None => drop(server.insert(key, new.into())),
                }
            }
            if arguments.is_empty() {
                server.remove("args");
            }
        }
        if rewired.changed.is_empty() { Ok(()) } else { settings::replace(file, &document.to_string()) }
    }
}

impl Rewired {
    /// The program and arguments that a server is to have, unless it has them. It has no `words` if it is remote.
    fn next(&mut self, name: String, words: Option<Vec<String>>, wrapper: Wrapper) -> Option<(String, Vec<String>)> {
        let Some(words) = words else {
            self.remote.push(name);
            return None;
        };
        let (is_proxy, split) = (
            is_our_program(&words[0]) && words.get(1).is_some_and(|word| word == "mcp"),
            words.iter().position(|word| word == "--"),
        );
        let original = match split.filter(|_| is_proxy && words[2] == "--name") {
            Some(split) => &words[split + 1..],
            None => &words[..],
        };
        let mut wanted = match wrapper {
            // One that the user has wrapped in their own way stays so.
            Some(_) if is_proxy && original.len() == words.len() => words.clone(),
            Some((program, options)) => {
                [&[program, "mcp", "--name", &name].map(str::to_owned), options, &["--".to_owned()], original].concat()
            }
            None => original.to_vec(),
        };
        let is_changed = wanted != words && !wanted.is_empty();
        if is_changed { &mut self.changed } else { &mut self.unchanged }.push(name);
        is_changed.then(|| (wanted.remove(0), wanted))
    }
}
