//! Puts the proxy in front of the MCP servers in clients' settings, and takes it away again. The wrapped command line
//! holds the original whole, so nothing else need be remembered.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use jsonc_parser::cst::{CstNode, CstObject};
use toml_edit::{Array, DocumentMut};

use super::settings::{self, BOM, Settings, input};
use super::{Wiring, is_our_program};
use crate::host::Host;

const MARK: &str = "--installed";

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
    /// Each with the reason.
    pub skipped: Vec<(String, &'static str)>,
    /// The file stays as it is.
    is_survey: bool,
}

/// Only the start of the arguments changes, so that comments among the rest stay.
struct Edit {
    program: String,
    dropped: usize,
    added: Vec<String>,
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
        self.visit(file, wrapper, Rewired::default())
    }

    /// The servers that are behind the proxy, and the others that the client starts itself.
    pub fn survey(&self, file: &Path) -> Result<(Vec<String>, Vec<String>)> {
        let found = self.visit(file, None, Rewired { is_survey: true, ..Rewired::default() })?;
        Ok((found.changed, found.unchanged))
    }

    fn visit(&self, file: &Path, wrapper: Wrapper, mut rewired: Rewired) -> Result<Rewired> {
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
            let Some(edit) = rewired.next(name, value.get("command").is_some(), words, wrapper) else { continue };
            server
                .get("command")
                .into_iter()
                .for_each(|command| command.set_value(input(&edit.program.as_str().into())));
            let Some(arguments) = server.array_value_or_create("args") else { continue };
            arguments.elements().into_iter().take(edit.dropped).for_each(CstNode::remove);
            // Taking them out of a list on one line leaves a space after its bracket.
            let gap = arguments.children().into_iter().skip(1).take(2).collect::<Vec<_>>();
            if let [space, next] = &gap[..]
                && edit.dropped > 0
                && space.is_whitespace()
                && !next.is_trivia()
            {
                space.clone().remove();
            }
            for word in edit.added.iter().rev() {
                arguments.insert(0, input(&word.as_str().into()));
            }
            server.get("args").filter(|_| arguments.elements().is_empty()).into_iter().for_each(|empty| empty.remove());
        }
        if settings.is_changed() { settings.save() } else { Ok(()) }
    }

    fn rewire_toml(&self, file: &Path, wrapper: Wrapper, rewired: &mut Rewired) -> Result<()> {
        let invalid =
            |problem: &str| anyhow!("{} is not valid TOML, so it was left as it is: {problem}", file.display());
        let text = fs::read_to_string(file)?;
        let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| invalid(error.message()))?;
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
            let Some(edit) = rewired.next(name.get().to_owned(), server.contains_key("command"), words, wrapper) else {
                continue;
            };
            if let Some(command) = server.get_mut("command").and_then(|command| command.as_value_mut()) {
                let decor = command.decor().clone();
                *command = edit.program.into();
                *command.decor_mut() = decor;
            }
            let Some(arguments) = server.entry("args").or_insert(toml_edit::value(Array::new())).as_array_mut() else {
                continue;
            };
            (0..edit.dropped).for_each(|_| drop(arguments.remove(0)));
            edit.added.iter().rev().for_each(|word| arguments.insert(0, word));
            if arguments.is_empty() {
                server.remove("args");
            }
        }
        // The editor writes neither a byte order mark nor carriage returns.
        let mut edited = document.to_string();
        if text.contains("\r\n") {
            edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        let mark = if text.starts_with(BOM) { BOM } else { "" };
        if rewired.changed.is_empty() || rewired.is_survey {
            Ok(())
        } else {
            settings::replace(file, &format!("{mark}{edited}"))
        }
    }
}

impl Rewired {
    /// What to change in a server's entry, if anything. It has `words` if they are all strings.
    fn next(&mut self, name: String, has_command: bool, words: Option<Vec<String>>, wrapper: Wrapper) -> Option<Edit> {
        // Some clients split a command with spaces themselves.
        let is_one_word =
            |words: &Vec<String>| !words[0].contains(' ') || Path::new(&words[0]).exists() || is_our_program(&words[0]);
        let Some(words) = words.filter(is_one_word) else {
            let why = match has_command {
                true => "its command is not one program with a list of strings as arguments",
                false => "the client logs in there itself; see `callgate mcp --url`",
            };
            self.skipped.push((name, why));
            return None;
        };
        let is_proxy = is_our_program(&words[0]) && words.get(1).is_some_and(|word| word == "mcp");
        let is_installed = is_proxy && words.get(2).is_some_and(|word| word == MARK);
        // The place of the server's own program, which is also the number of arguments that are ours.
        let dropped = words.iter().position(|word| word == "--").filter(|_| is_installed).map_or(0, |split| split + 1);
        let own = words.get(dropped)?.clone();
        let edit = match wrapper {
            // One that the user has wrapped in their own way stays so.
            Some((program, options)) if is_installed || !is_proxy => {
                let added =
                    [&["mcp", MARK, "--name", &name].map(str::to_owned), options, &["--".to_owned(), own]].concat();
                Edit { program: program.to_owned(), dropped, added }
            }
            _ => Edit { program: own, dropped, added: Vec::new() },
        };
        let is_changed = edit.program != words[0] || edit.added != words[1..=dropped] || (self.is_survey && is_proxy);
        if is_changed { &mut self.changed } else { &mut self.unchanged }.push(name);
        (is_changed && !self.is_survey).then_some(edit)
    }
}
