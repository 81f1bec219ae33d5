//! Redirections: where a command's input comes from and where its output goes.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Carrier, Machine};
use crate::address::Destination;
use crate::effect::Change;
use crate::shell::syntax::{Command, Descriptor, Kind, List, Operation, Redirect, bare};
use crate::value::{Source, Value};

/// What a file descriptor is connected to.
#[derive(Clone)]
pub enum Channel {
    /// The command's own standard output.
    Output,
    /// Standard error, which the model reads even from inside a pipeline or a substitution.
    Errors,
    Text(Value),
    File(Value),
    Socket(Destination),
    /// The input of `>(…)`.
    Process(Rc<List>),
}

impl Machine<'_> {
    pub(super) fn redirected(&mut self, command: &Command, input: &Value) -> Value {
        if command.redirects.is_empty() {
            return self.unredirected(&command.kind, input);
        }
        let mut opened = BTreeMap::new();
        command.redirects.iter().for_each(|redirect| self.connect_descriptor(redirect, &mut opened));
        let (source, sink) = (opened.get(&0).cloned(), opened.get(&1).cloned());
        let source = source.map(|channel| self.receive(&channel));
        let words = if let Kind::Simple(words) = &command.kind { Some(words.as_slice()) } else { None };
        // Other descriptors stay open for the rest of the call, as they do after `exec`.
        let is_exec = matches!(words, Some([only]) if bare(only) == Some("exec"));
        opened.retain(|number, _| is_exec || *number > 2);
        if !opened.is_empty() {
            self.spend(self.scope.descriptors.len() * 64);
            Rc::make_mut(&mut self.scope.descriptors).extend(opened);
        }
        let output = match (words, source) {
            // `$(<file)` is the file's content.
            (Some([]), Some(source)) => source,
            (_, source) => self.unredirected(&command.kind, source.as_ref().unwrap_or(input)),
        };
        match sink {
            Some(channel) => self.deliver(&channel, output),
            None => output,
        }
    }

    fn connect_descriptor(&mut self, redirect: &Redirect, opened: &mut BTreeMap<u32, Channel>) {
        let channel = match &redirect.operation {
            Operation::HereDocument(body) => Channel::Text(body.get().map(|body| self.text(body)).unwrap_or_default()),
            Operation::HereString(word) => Channel::Text(Value::lines_of([&self.text(word)])),
            Operation::Read(word) => self.open_path(word, None),
            Operation::ReadWrite(word) => self.open_path(word, Some(Change::Edit)),
            Operation::Write(word) => self.open_path(word, Some(Change::Replace)),
            Operation::Append(word) => self.open_path(word, Some(Change::Append)),
            Operation::Duplicate(word) => {
                let target = self.text(word);
                match target.text.trim_end_matches('-').parse::<u32>() {
                    Ok(number) => opened.get(&number).cloned().unwrap_or_else(|| self.descriptor(number)),
                    Err(_) if target.text == "-" => Channel::Text(Value::default()),
                    Err(_) if !target.is_known() => Channel::Errors,
                    Err(_) => self.open_path(word, Some(Change::Replace)),
                }
            }
        };
        match &redirect.descriptor {
            Descriptor::Number(number) => drop(opened.insert(*number, channel)),
            Descriptor::Variable(name) => {
                let number = self.open(channel);
                self.assign(name, number.to_string().into());
            }
        }
    }

    fn open_path(&mut self, word: &crate::shell::syntax::Word, change: Option<Change>) -> Channel {
        let path = self.fields(std::slice::from_ref(word)).pop().unwrap_or_default();
        if let Some(channel) = self.special_file(&path.text) {
            return channel;
        }
        if let Some(change) = change {
            self.write(&path, change, &Value::default());
        }
        Channel::File(path)
    }

    /// Gives a channel a descriptor of its own.
    pub(super) fn open(&mut self, channel: Channel) -> u32 {
        let number = self.next_serial();
        self.spend(self.scope.descriptors.len() * 64);
        Rc::make_mut(&mut self.scope.descriptors).insert(number, channel);
        number
    }

    fn descriptor(&self, number: u32) -> Channel {
        let standard = if number == 1 { Channel::Output } else { Channel::Errors };
        self.scope.descriptors.get(&number).cloned().unwrap_or(standard)
    }

    /// The channel behind a path that is no file: `/dev/null`, `/dev/fd/3`, `/dev/tcp/host/port`.
    pub(super) fn special_file(&mut self, path: &str) -> Option<Channel> {
        if let Some((_, number)) = path.strip_prefix("/proc/").and_then(|rest| rest.split_once("/fd/")) {
            return Some(self.descriptor(number.parse().ok()?));
        }
        let device = path.strip_prefix("/dev/")?;
        match device.split_once('/').unwrap_or((device, "")) {
            ("null" | "zero" | "full" | "random" | "urandom", "") => Some(Channel::Text(Value::default())),
            ("stdout", "") => Some(Channel::Output),
            ("stderr" | "stdin" | "tty" | "pts", _) => Some(Channel::Errors),
            ("fd", number) => Some(self.descriptor(number.parse().ok()?)),
            (protocol @ ("tcp" | "udp"), address) => {
                let destination = Destination::parse(&address.replacen('/', ":", 1), protocol);
                self.connect(destination.clone(), None, false);
                Some(Channel::Socket(destination))
            }
            _ => None,
        }
    }

    pub(super) fn receive(&mut self, channel: &Channel) -> Value {
        match channel {
            Channel::Text(text) => text.clone(),
            Channel::File(path) => self.read(path),
            Channel::Socket(_) => Value::from_source(Source::Socket),
            Channel::Output | Channel::Errors | Channel::Process(_) => Value::unknown(),
        }
    }

    /// Sends `value` down a channel and returns what of it reaches standard output.
    pub(super) fn deliver(&mut self, channel: &Channel, value: Value) -> Value {
        match channel {
            Channel::Output => return value,
            Channel::Errors => self.show(&value),
            Channel::Text(_) => {}
            Channel::File(path) => self.fill(path, &value),
            Channel::Socket(destination) => self.send(destination, &value, Carrier::Body),
            Channel::Process(list) => return self.isolated(|machine| machine.list(list, &value)),
        }
        Value::default()
    }

    /// The input of a command that has no pipe or redirection of its own, which `exec <…` may have set.
    pub(super) fn standing_input(&mut self) -> Option<Value> {
        let channel = self.scope.descriptors.get(&0).cloned()?;
        Some(self.receive(&channel))
    }

    /// Sends the output of a whole script to where `exec >…` pointed it, if that is a socket.
    pub(super) fn standing_output(&mut self, output: &Value) {
        if let Some(Channel::Socket(destination)) = self.scope.descriptors.get(&1).cloned() {
            self.send(&destination, output, Carrier::Body);
        }
    }
}
