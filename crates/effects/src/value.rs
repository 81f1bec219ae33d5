//! What is known about a piece of text inside a call: an argument, a variable, a stream or a file's content.

use std::rc::Rc;

/// Stands for text that cannot be worked out. No argument can hold a real NUL.
pub const UNKNOWN: char = '\0';

/// Stands for the unchanged output of an installed program or a file already on disk. It is as unknown as
/// [`UNKNOWN`], but running it is no worse than running that program or file: `eval "$(tool init)"`.
pub const LOCAL_OUTPUT: char = '\u{1}';

pub const HOLES: [char; 2] = [UNKNOWN, LOCAL_OUTPUT];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Value {
    pub text: String,
    /// The text is a pattern that stands for the file names it matches.
    pub pattern: bool,
    pub taint: Taint,
}

/// Where a value came from, as far as that makes it dangerous to run or to send.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Taint {
    pub source: Option<Source>,
    pub secret: Option<Secret>,
    /// The file on disk that a [`LOCAL_OUTPUT`] stands for. It is opened only if it turns out to be run.
    pub file: Option<Rc<str>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// A list of processes or containers that no specific name has narrowed.
    ManyProcesses,
    /// What an interactive shell prints.
    ShellSession,
    Decoded,
    Downloaded,
    /// A raw connection, whose other end can answer.
    Socket,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Secret {
    pub kind: SecretKind,
    pub name: Rc<str>,
}

/// Ordered by how sure it is that a credential is in there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SecretKind {
    /// A folder read whole, which may hold credential files.
    Folder,
    /// Every environment variable.
    Environment,
    /// One token, from a variable or from a program that prints it.
    Token,
    File,
}

impl Value {
    pub fn unknown() -> Self {
        UNKNOWN.to_string().into()
    }

    pub fn local_output() -> Self {
        LOCAL_OUTPUT.to_string().into()
    }

    pub fn from_source(source: Source) -> Self {
        Self { taint: Taint { source: Some(source), ..Taint::default() }, ..Self::unknown() }
    }

    pub fn secret(kind: SecretKind, name: &str) -> Self {
        let secret = Some(Secret { kind, name: name.into() });
        Self { taint: Taint { secret, ..Taint::default() }, ..Self::unknown() }
    }

    pub fn pattern(text: String) -> Self {
        Self { text, pattern: true, taint: Taint::default() }
    }

    pub fn is_known(&self) -> bool {
        memchr::memchr2(UNKNOWN as u8, LOCAL_OUTPUT as u8, self.text.as_bytes()).is_none()
    }

    pub fn known(&self) -> Option<&str> {
        self.is_known().then_some(&self.text)
    }

    /// Other text with the same history.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), pattern: self.pattern, taint: self.taint.clone() }
    }

    /// Unknown text made from this one.
    pub fn transformed(&self) -> Self {
        Self { taint: self.taint.clone(), ..Self::unknown() }
    }

    pub fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.pattern |= other.pattern;
        self.taint.merge(&other.taint);
    }

    pub fn join<'a>(values: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, value) in values.into_iter().enumerate() {
            if index > 0 {
                joined.text.push_str(separator);
            }
            joined.push(value);
        }
        joined
    }

    /// Each value on a line of its own.
    pub fn lines_of<'a>(values: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut lines = Self::join(values, "\n");
        lines.text.push('\n');
        lines
    }

    pub fn lines(&self) -> impl Iterator<Item = Self> {
        self.text.lines().filter(|line| !line.is_empty()).map(|line| self.with_text(line))
    }

    /// The text as a person reads it.
    pub fn shown(&self) -> String {
        shown(&self.text)
    }
}

impl<T: Into<String>> From<T> for Value {
    fn from(text: T) -> Self {
        Self { text: text.into(), pattern: false, taint: Taint::default() }
    }
}

impl Taint {
    pub fn merge(&mut self, other: &Self) {
        self.source = self.source.max(other.source);
        self.file = self.file.take().or_else(|| other.file.clone());
        if other.secret_kind() > self.secret_kind() {
            self.secret.clone_from(&other.secret);
        }
    }

    pub fn secret_kind(&self) -> Option<SecretKind> {
        self.secret.as_ref().map(|secret| secret.kind)
    }
}

/// Makes `text` short enough for a message, with holes as `…`.
pub fn shown(text: &str) -> String {
    const LIMIT: usize = 300;
    let mut characters = text.chars();
    let mut short: String = characters.by_ref().take(LIMIT).map(|c| if HOLES.contains(&c) { '…' } else { c }).collect();
    short.extend(characters.next().map(|_| '…'));
    short
}
