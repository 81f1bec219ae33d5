//! The shape of a parsed shell script. It keeps only what decides which commands run.

use std::cell::OnceCell;
use std::rc::Rc;

pub type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub struct Chain {
    pub first: Pipeline,
    pub rest: Vec<(Connector, Pipeline)>,
    pub background: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Connector {
    And,
    Or,
}

pub type Pipeline = Vec<Command>;

#[derive(Debug)]
pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub enum Kind {
    /// Assignments followed by a command and its arguments.
    Simple(Vec<Word>),
    Group(List),
    Subshell(List),
    /// Condition and body of each branch; `else` has an empty condition.
    If(Vec<(List, List)>),
    While {
        until: bool,
        condition: List,
        body: List,
    },
    For {
        name: String,
        words: Option<Vec<Word>>,
        body: List,
    },
    Case {
        words: Vec<Word>,
        arms: Vec<List>,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// `[[ … ]]` or `(( … ))`: words that are expanded but never run.
    Test(Vec<Word>),
    Coprocess(Box<Command>),
}

#[derive(Debug)]
pub struct Redirect {
    pub descriptor: Descriptor,
    pub operation: Operation,
}

#[derive(Debug)]
pub enum Descriptor {
    Number(u32),
    /// `{name}>file`: the shell picks a number and stores it in the variable.
    Variable(String),
}

#[derive(Debug)]
pub enum Operation {
    Read(Word),
    ReadWrite(Word),
    Write(Word),
    Append(Word),
    Duplicate(Word),
    HereString(Word),
    /// The body follows the end of the line, so it is filled in later.
    HereDocument(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Part>;

#[derive(Debug, Clone)]
pub enum Part {
    /// Unquoted text, subject to brace, tilde and file name expansion.
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Rc<Parameter>,
        quoted: bool,
    },
    Command {
        list: Rc<List>,
        quoted: bool,
    },
    Arithmetic(Word),
    Process {
        list: Rc<List>,
        writes: bool,
    },
    Array(Vec<Word>),
}

/// `$name` or `${name[index] operator operand}`.
#[derive(Debug, Default)]
pub struct Parameter {
    pub name: String,
    /// `#` for the length, `!` for indirection.
    pub prefix: Option<u8>,
    pub index: Option<Word>,
    pub operator: &'static str,
    pub operand: Word,
}

/// The length of the variable name that `text` starts with.
pub fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// The text of a word that holds no quoting or expansion.
pub fn bare(word: &Word) -> Option<&str> {
    match word.as_slice() {
        [Part::Bare(text)] => Some(text),
        _ => None,
    }
}
