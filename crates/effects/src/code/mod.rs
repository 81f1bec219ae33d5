//! Inline and just-written code. One pass over the tokens follows strings through variables into the library calls
//! that `calls.rs` lists; control flow is ignored, and a string that reaches none of them is data.

mod actions;
mod calls;
mod lexer;
mod stores;
mod tool_calls;

use std::collections::HashMap;

pub use stores::wipes_data;

use self::lexer::Token;
use crate::machine::Machine;
use crate::value::Value;

/// Brackets inside one another. What lies deeper is still read, without its place in the expression.
const DEPTH_LIMIT: usize = 32;

/// Fuel for one byte of code.
const BYTE_COST: usize = 16;

/// Longest dotted name that is remembered.
const NAME_LIMIT: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    Ruby,
    Perl,
    Php,
    Awk,
}

impl Language {
    pub fn of(interpreter: &str) -> Option<Self> {
        Some(match interpreter.to_ascii_lowercase().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" | "pypy" | "ipython" | "py" | "uv" => Self::Python,
            "node" | "nodejs" | "bun" | "deno" | "tsx" | "ts-node" | "javascript" | "typescript" | "js" => {
                Self::JavaScript
            }
            "ruby" => Self::Ruby,
            "perl" => Self::Perl,
            "php" => Self::Php,
            "awk" | "gawk" | "mawk" | "nawk" => Self::Awk,
            _ => return None,
        })
    }
}

/// Follows `code` and returns what is known of its output; `arguments` start with the script's name.
pub fn run(machine: &mut Machine, language: Language, code: &Value, arguments: &[Value], input: &Value) -> Value {
    follow(machine, language, code, arguments, input, false)
}

/// The same for JavaScript that a host runs with the agent's tools as its functions.
pub fn run_with_tools(machine: &mut Machine, code: &Value) -> Value {
    follow(machine, Language::JavaScript, code, &[], &Value::default(), true)
}

fn follow(
    machine: &mut Machine,
    language: Language,
    code: &Value,
    arguments: &[Value],
    input: &Value,
    has_tools: bool,
) -> Value {
    let Some(source) = machine.code(code) else { return Value::local_output() };
    if stores::is_destructive_one_liner(language, &source) {
        machine.hazard(crate::Hazard::DropData, &source);
    }
    if !machine.spend(source.len() * BYTE_COST) || !(has_tools || calls::may_matter(&source)) {
        return input.transformed();
    }
    let Some(tokens) = lexer::tokens(language, &source) else {
        machine.give_up();
        return input.transformed();
    };
    machine.isolated(|machine| {
        machine.descend(|machine| {
            let mut script = Script {
                machine,
                language,
                source: &source,
                tokens: tokens.into_iter().peekable(),
                variables: HashMap::new(),
                arguments,
                input,
                output: input.transformed(),
                has_tools,
                connected: false,
                awaited: None,
                depth: 0,
            };
            while script.tokens.peek().is_some() {
                script.sequence(false);
            }
            script.output
        })
    })
}

struct Script<'s, 'm> {
    machine: &'s mut Machine<'m>,
    language: Language,
    source: &'s str,
    tokens: std::iter::Peekable<std::vec::IntoIter<Token<'s>>>,
    variables: HashMap<&'s str, Term>,
    arguments: &'s [Value],
    input: &'s Value,
    output: Value,
    has_tools: bool,
    /// It has opened a raw socket.
    connected: bool,
    /// The variable that the latest delete was given, and whether it takes trees. In a comprehension the `for` that
    /// sets it comes afterwards.
    awaited: Option<(String, bool)>,
    depth: usize,
}

/// What is known of an expression.
#[derive(Clone)]
struct Term {
    value: Value,
    /// The elements of a list, or the keys and values of a mapping.
    items: Vec<Value>,
    /// The dotted name that it was reached by, such as `os.path.join`.
    name: String,
    /// The keyword that it was passed by.
    label: String,
}

impl<T: Into<Value>> From<T> for Term {
    fn from(value: T) -> Self {
        Self { value: value.into(), items: Vec::new(), name: String::new(), label: String::new() }
    }
}

impl<'s> Script<'s, '_> {
    /// Reads expressions up to a closing bracket. In `arguments`, `name=value` passes a value and assigns nothing.
    fn sequence(&mut self, arguments: bool) -> Vec<Term> {
        let mut terms: Vec<Term> = Vec::new();
        let mut reads_next = false;
        while let Some(token) = self.tokens.next() {
            match token {
                Token::Mark(')' | ']' | '}') => break,
                Token::Mark(mark @ ('<' | '|' | '>')) if self.language == Language::Awk => {
                    self.awk_redirection(mark, terms.last(), reads_next);
                }
                Token::Mark(mark) if !matches!(mark, '(' | '[' | '{') => {}
                Token::Name("def" | "function" | "sub" | "class") => drop(self.name()),
                Token::Name("as") => {
                    let alias = self.name().zip(terms.last().cloned());
                    self.variables.extend(alias);
                }
                Token::Name("for") => {
                    let name = self.name().filter(|_| self.tokens.next_if_eq(&Token::Name("in")).is_some());
                    let items = name.and_then(|name| Some((name, self.next_expression()?)));
                    if let Some((name, items)) = &items {
                        self.delete_awaited(name, items);
                    }
                    self.variables.extend(items);
                }
                Token::Name(name) if self.tokens.next_if_eq(&Token::Mark('=')).is_some() => {
                    let Some(term) = self.next_expression() else { continue };
                    match arguments {
                        true => terms.push(Term { label: name.to_owned(), ..term }),
                        false => drop(self.variables.insert(name, term)),
                    }
                }
                token => {
                    reads_next |= token == Token::Name("getline");
                    if self.depth == 0 {
                        terms.clear();
                    }
                    terms.push(self.expression(token));
                }
            }
        }
        terms
    }

    fn name(&mut self) -> Option<&'s str> {
        match self.tokens.next_if(|token| matches!(token, Token::Name(_)))? {
            Token::Name(name) => Some(name),
            _ => None,
        }
    }

    fn next_expression(&mut self) -> Option<Term> {
        while self.tokens.next_if(|token| matches!(token, Token::Name("await" | "new"))).is_some() {}
        let token = self.tokens.next_if(starts_operand)?;
        Some(self.expression(token))
    }

    /// Operands joined by `+`, by `/` as paths are, or by `%` as a format is.
    fn expression(&mut self, first: Token<'s>) -> Term {
        let mut term = self.operand(first);
        loop {
            let adjacent = matches!(self.tokens.peek(), Some(Token::Text(_))) && term.name.is_empty();
            let operator = self.tokens.next_if(|token| matches!(token, Token::Mark('+' | '/' | '%')));
            let Some(token) = self.tokens.next_if(|token| (operator.is_some() || adjacent) && starts_operand(token))
            else {
                return term;
            };
            let next = self.operand(token);
            match operator {
                Some(Token::Mark('%')) => {
                    term.value = term.value.with_text(term.value.text.replacen("%s", &next.value.text, 1))
                }
                Some(Token::Mark('/')) => term.value = actions::join_paths([&term.value, &next.value]),
                _ => term.value.push(&next.value),
            }
            term.items.extend(next.items);
            term.name.clear();
        }
    }

    fn operand(&mut self, token: Token<'s>) -> Term {
        let mut term = match token {
            Token::Text(text) => text.into(),
            Token::Name(name) => match self.variables.get(name) {
                Some(term) => {
                    let size =
                        term.value.text.len() + term.items.iter().map(|item| item.text.len() + 32).sum::<usize>();
                    if self.machine.spend(size) { term.clone() } else { Value::unknown().into() }
                }
                None => self.member(None, name),
            },
            Token::Mark(open) => {
                let mut terms = self.bracketed(false);
                match terms.pop_if(|_| open == '(') {
                    Some(only) if terms.is_empty() => only,
                    last => list(terms.into_iter().chain(last)),
                }
            }
            Token::Opaque => Value::unknown().into(),
        };
        loop {
            let indexes = if self.language == Language::Perl && term.name == "$ENV" { '{' } else { '[' };
            term = match self
                .tokens
                .next_if(|token| matches!(token, Token::Mark(mark) if matches!(mark, '.' | '(') || *mark == indexes))
            {
                Some(Token::Mark('.')) => match self.name() {
                    Some(name) => self.member(Some(term), name),
                    None => return term,
                },
                Some(Token::Mark('(')) if self.has_tools && tool_calls::tool_name(&term.name).is_some() => {
                    self.call_tool(&term.name)
                }
                Some(Token::Mark('(')) => {
                    let arguments = self.bracketed(true);
                    self.call(term, arguments)
                }
                Some(_) => {
                    let index = self.bracketed(false);
                    self.index(term, index.first())
                }
                None if self.takes_bare_arguments(&term) => {
                    self.depth += 1;
                    let mut arguments = Vec::from_iter(self.next_expression());
                    while self.tokens.next_if_eq(&Token::Mark(',')).is_some() {
                        arguments.extend(self.next_expression());
                    }
                    self.depth -= 1;
                    return self.call(term, arguments);
                }
                None => return term,
            };
        }
    }

    /// Ruby and Perl call a function without brackets.
    fn takes_bare_arguments(&mut self, term: &Term) -> bool {
        matches!(self.language, Language::Ruby | Language::Perl | Language::Php)
            && self.depth < DEPTH_LIMIT
            && matches!(self.tokens.peek(), Some(Token::Text(_) | Token::Name(_)))
            && calls::find(self.language, &term.name).is_some()
    }

    fn bracketed(&mut self, arguments: bool) -> Vec<Term> {
        if self.depth >= DEPTH_LIMIT {
            self.machine.give_up();
            return Vec::new();
        }
        self.depth += 1;
        let terms = self.sequence(arguments);
        self.depth -= 1;
        terms
    }

    /// `getline < "file"`, `"command" | getline`, `print | "command"` and `print > "file"`.
    fn awk_redirection(&mut self, mark: char, before: Option<&Term>, reads: bool) {
        let after = match self.tokens.peek() {
            Some(Token::Text(text)) => Some(Value::from(text)),
            Some(Token::Name("getline")) if mark == '|' => before.map(|term| term.value.clone()),
            _ => None,
        };
        match (mark, after) {
            ('<', Some(file)) if reads => drop(self.read(&file)),
            ('|', Some(command)) => drop(self.shell(&[command.into()])),
            ('>', Some(file)) if file.text.contains('/') => {
                self.write(&file, crate::Change::Replace, &Value::unknown())
            }
            _ => {}
        }
    }
}

fn starts_operand(token: &Token) -> bool {
    !matches!(token, Token::Mark(mark) if !matches!(mark, '(' | '[' | '{'))
}

/// A list of `terms`. A bare name among them counts as its own text, which is how `{recursive: true}` is seen.
fn list(terms: impl Iterator<Item = Term>) -> Term {
    let mut list = Term::from(Value::unknown());
    for term in terms {
        list.value.taint.merge(&term.value.taint);
        list.label.push_str(if list.label.len() < NAME_LIMIT { &term.name } else { "" });
        list.items.push(term.value);
    }
    list
}
