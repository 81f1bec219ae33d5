//! A recursive-descent parser for bash commands. Words are read in `words.rs`.
//!
//! It reads each byte a bounded number of times and refuses nesting past [`DEPTH_LIMIT`].

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::{Chain, Command, Connector, Kind, List, Part, Pipeline, Word, bare};

/// Nesting of compound commands, substitutions and quotes.
pub const DEPTH_LIMIT: usize = 48;

/// Words in one script, here-documents aside. Each takes a few hundred bytes as a tree.
const WORD_LIMIT: usize = 100_000;

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub type Parsed<T> = Result<T, SyntaxError>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SyntaxError(pub &'static str);

/// Parses a script. Bash runs the lines before a syntax error, so those are returned with it.
pub fn parse(source: &str) -> (List, Option<SyntaxError>) {
    let mut list = List::new();
    let error = Parser::new(source).script(&mut list).err();
    (list, error)
}

pub struct Parser<'a> {
    pub(super) source: &'a str,
    pub(super) position: usize,
    depth: usize,
    words: usize,
    pub(super) here_documents: Vec<HereDocument>,
    pub(super) in_substitution: bool,
}

pub(super) struct HereDocument {
    pub delimiter: String,
    pub quoted: bool,
    pub strip_tabs: bool,
    pub body: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, position: 0, depth: 0, words: 0, here_documents: Vec::new(), in_substitution: false }
    }

    /// Reads other text as a part of this one, under the same limits.
    pub(super) fn within<'t, T>(
        &mut self,
        text: &'t str,
        read: impl FnOnce(&mut Parser<'t>) -> Parsed<T>,
    ) -> Parsed<T> {
        self.nested(|outer| {
            let mut inner = Parser { depth: outer.depth, words: outer.words, ..Parser::new(text) };
            let parsed = read(&mut inner);
            outer.words = inner.words;
            parsed
        })
    }

    pub(super) fn count_word(&mut self) -> Parsed<()> {
        self.words += 1;
        if self.words > WORD_LIMIT { Err(SyntaxError("too many words")) } else { Ok(()) }
    }

    pub(super) fn script(&mut self, list: &mut List) -> Parsed<()> {
        self.chains(list)?;
        if self.peek().is_some() { Err(SyntaxError("unexpected closing word or bracket")) } else { Ok(()) }
    }

    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = List::new();
        self.nested(|parser| parser.chains(&mut list))?;
        Ok(list)
    }

    fn chains(&mut self, list: &mut List) -> Parsed<()> {
        loop {
            self.skip_lines()?;
            if matches!(self.peek(), None | Some(b')')) || self.at_case_end() || CLOSERS.contains(&self.keyword()) {
                return Ok(());
            }
            let mut chain = self.chain()?;
            chain.background = self.eat("&");
            list.push(chain);
            if !self.at_case_end() {
                self.eat(";");
            }
        }
    }

    fn chain(&mut self) -> Parsed<Chain> {
        let mut chain = Chain { first: self.pipeline()?, rest: Vec::new(), background: false };
        loop {
            let connector = match () {
                () if self.eat("&&") => Connector::And,
                () if self.eat("||") => Connector::Or,
                () => return Ok(chain),
            };
            self.skip_lines()?;
            chain.rest.push((connector, self.pipeline()?));
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        while self.eat_keyword("!") || self.eat_timing() {}
        let mut commands = vec![self.command()?];
        while !self.rest().starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            commands.push(self.command()?);
        }
        Ok(commands)
    }

    /// Takes the keyword `time`, but leaves `time -v …` to the program of that name.
    fn eat_timing(&mut self) -> bool {
        let start = self.position;
        if !self.eat_keyword("time") {
            return false;
        }
        self.eat_keyword("-p");
        if matches!(self.peek(), None | Some(b'-' | b';' | b'\n')) {
            self.position = start;
        }
        self.position != start
    }

    fn command(&mut self) -> Parsed<Command> {
        self.skip_blanks();
        let Some(kind) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        self.skip_blanks();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
            self.skip_blanks();
        }
        Ok(Command { kind, redirects })
    }

    fn compound(&mut self) -> Parsed<Option<Kind>> {
        if let Some(expression) = self.arithmetic()? {
            return Ok(Some(Kind::Test(vec![vec![Part::Arithmetic(expression)]])));
        }
        if self.eat("(") {
            let list = self.list()?;
            self.expect(")")?;
            return Ok(Some(Kind::Subshell(list)));
        }
        let keyword = self.keyword();
        let parse: fn(&mut Self) -> Parsed<Kind> = match keyword {
            "{" => |parser| Ok(Kind::Group(parser.list_until("}")?)),
            "if" => Self::conditional,
            "while" => |parser| parser.repeat(false),
            "until" => |parser| parser.repeat(true),
            "for" | "select" => Self::iterate,
            "case" => Self::case,
            "[[" => Self::test,
            "function" => |parser| parser.word().and_then(|name| parser.function(&name)),
            "coproc" => Self::coprocess,
            _ => return Ok(None),
        };
        self.eat_keyword(keyword);
        parse(self).map(Some)
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut words, mut redirects) = (Vec::new(), Vec::new());
        loop {
            self.skip_blanks();
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if let (Some(b'('), [name]) = (self.peek(), words.as_slice()) {
                return Ok(Command { kind: self.function(name)?, redirects });
            } else if self.at_word() {
                words.push(self.word()?);
            } else if self.peek() == Some(b'(') {
                return Err(SyntaxError("unexpected opening bracket"));
            } else if words.is_empty() && redirects.is_empty() {
                return Err(SyntaxError("a command is missing"));
            } else {
                return Ok(Command { kind: Kind::Simple(words), redirects });
            }
        }
    }

    fn conditional(&mut self) -> Parsed<Kind> {
        let mut branches = vec![(self.list_until("then")?, self.list()?)];
        while self.eat_keyword("elif") {
            branches.push((self.list_until("then")?, self.list()?));
        }
        if self.eat_keyword("else") {
            branches.push((List::new(), self.list()?));
        }
        self.expect_keyword("fi")?;
        Ok(Kind::If(branches))
    }

    fn repeat(&mut self, until: bool) -> Parsed<Kind> {
        Ok(Kind::While { until, condition: self.list()?, body: self.loop_body()? })
    }

    fn iterate(&mut self) -> Parsed<Kind> {
        if let Some(header) = self.arithmetic()? {
            // A header with no test is `while` with an empty condition: an endless loop.
            let endless = matches!(header.as_slice(), [Part::Quoted(text)]
                if text.split(';').nth(1).is_some_and(|test| test.trim().is_empty()));
            let test = Command { kind: Kind::Test(vec![vec![Part::Arithmetic(header)]]), redirects: Vec::new() };
            let test = Chain { first: vec![test], rest: Vec::new(), background: false };
            let condition = if endless { List::new() } else { vec![test] };
            return Ok(Kind::While { until: false, condition, body: self.loop_body()? });
        }
        let name = bare(&self.word()?).ok_or(SyntaxError("a loop needs a variable name"))?.to_owned();
        self.skip_lines()?;
        let mut words = None;
        if self.eat_keyword("in") {
            let words = words.insert(Vec::new());
            while self.at_word() {
                words.push(self.word()?);
                self.skip_blanks();
            }
        }
        Ok(Kind::For { name, words, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_keyword("{") {
            return self.list_until("}");
        }
        self.expect_keyword("do")?;
        self.list_until("done")
    }

    fn case(&mut self) -> Parsed<Kind> {
        let (mut words, mut arms) = (vec![self.word()?], Vec::new());
        self.skip_lines()?;
        self.expect_keyword("in")?;
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Kind::Case { words, arms });
            }
            self.eat("(");
            loop {
                self.skip_blanks();
                words.push(self.word()?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            arms.push(self.list()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    fn test(&mut self) -> Parsed<Kind> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(Kind::Test(words));
            } else if self.at_word() {
                words.push(self.word()?);
            } else if matches!(self.peek(), Some(b'(' | b')' | b'<' | b'>' | b'&' | b'|')) {
                self.position += 1;
            } else {
                return Err(SyntaxError("`[[` is not closed"));
            }
        }
    }

    fn function(&mut self, name: &Word) -> Parsed<Kind> {
        let name = bare(name).ok_or(SyntaxError("a function needs a plain name"))?.to_owned();
        self.skip_blanks();
        let start = self.position;
        if self.eat("(") {
            self.skip_blanks();
            if !self.eat(")") {
                self.position = start;
            }
        }
        self.skip_lines()?;
        match self.nested(Self::command)? {
            Command { kind: Kind::Simple(_), .. } => Err(SyntaxError("unexpected opening bracket")),
            body => Ok(Kind::Function { name, body: Rc::new(body) }),
        }
    }

    fn coprocess(&mut self) -> Parsed<Kind> {
        // The first word is the coprocess's name only when a compound command follows it.
        let start = self.position;
        self.position += super::syntax::name_length(self.rest());
        self.skip_blanks();
        if self.peek() != Some(b'(') && !["{", "while", "until", "for", "if", "case"].contains(&self.keyword()) {
            self.position = start;
        }
        Ok(Kind::Coprocess(Box::new(self.nested(Self::command)?)))
    }

    fn list_until(&mut self, closer: &str) -> Parsed<List> {
        let list = self.list()?;
        self.expect_keyword(closer)?;
        Ok(list)
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= DEPTH_LIMIT {
            return Err(SyntaxError("nested too deeply"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// The plain word at the cursor, if it is short enough to be a reserved one.
    fn keyword(&self) -> &'a str {
        let rest = self.rest();
        let length = rest.bytes().take(9).take_while(|byte| !is_delimiter(*byte)).count();
        rest.get(..length).unwrap_or_default()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let found = self.keyword() == keyword && self.eat(keyword);
        self.skip_blanks();
        found
    }

    pub(super) fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.keyword() == keyword && self.eat(keyword) {
            Ok(())
        } else {
            Err(SyntaxError("a compound command is not closed"))
        }
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(SyntaxError("a bracket or quote is not closed")) }
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.position += token.len();
        }
        found
    }

    fn at_case_end(&self) -> bool {
        self.rest().starts_with(";;") || self.rest().starts_with(";&")
    }

    pub(super) fn at_word(&self) -> bool {
        self.peek().is_some_and(|byte| !is_delimiter(byte)) || self.at_process()
    }

    pub(super) fn at_process(&self) -> bool {
        self.rest().starts_with("<(") || self.rest().starts_with(">(")
    }

    pub(super) fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some(b'#') {
            self.position += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.here_document_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.source.as_bytes().get(self.position).copied()
    }

    pub(super) fn rest(&self) -> &'a str {
        self.source.get(self.position..).unwrap_or_default()
    }
}

pub(super) fn is_delimiter(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}
