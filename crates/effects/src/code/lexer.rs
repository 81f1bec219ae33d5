//! One tokeniser for the scripting languages. It tells code from strings and comments, which is all that we need.

use super::Language;
use crate::shell::escapes::unescape;
use crate::value::HOLES;

/// Interpolations inside one another.
const NESTING_LIMIT: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    Text(String),
    Mark(char),
    /// A number, a regular expression, or a hole left by the shell.
    Opaque,
}

/// A string with interpolations comes out as `( "text" + ( expression ) + "text" )`. `None` if they nest too deeply.
pub fn tokens(language: Language, source: &str) -> Option<Vec<Token<'_>>> {
    let mut lexer = Lexer { language, rest: source, tokens: Vec::new(), is_too_deep: false };
    lexer.run(0);
    (!lexer.is_too_deep).then_some(lexer.tokens)
}

struct Lexer<'a> {
    language: Language,
    rest: &'a str,
    tokens: Vec<Token<'a>>,
    is_too_deep: bool,
}

impl<'a> Lexer<'a> {
    /// Reads to the end or, inside an interpolation, to its closing brace.
    fn run(&mut self, depth: usize) {
        if depth > NESTING_LIMIT {
            (self.is_too_deep, self.rest) = (true, "");
        }
        let mut braces = 0_usize;
        let slashes = matches!(self.language, Language::JavaScript | Language::Php);
        while let Some(first) = self.rest.chars().next() {
            match first {
                '}' if depth > 0 && braces == 0 => return self.skip(1),
                '\n' if depth > 0 && self.language == Language::Python => return,
                ' ' | '\t' | '\r' => self.skip(1),
                '\\' => self.skip(if self.rest.starts_with("\\\n") { 2 } else { 1 }),
                '#' if self.language != Language::JavaScript && depth == 0 => self.skip_to("\n", false),
                '/' if slashes && self.rest.starts_with("//") => self.skip_to("\n", false),
                '/' if slashes && self.rest.starts_with("/*") => self.skip_to("*/", true),
                '/' if self.language != Language::Python && self.regular_expression() => {}
                '"' | '\'' | '`' => self.string(first, "", depth),
                _ if first.is_alphabetic() || first == '_' || first == '$' => self.name(depth),
                _ if first.is_ascii_digit() || HOLES.contains(&first) => {
                    self.skip(1);
                    self.tokens.push(Token::Opaque);
                }
                _ => {
                    braces = (braces + usize::from(first == '{')).saturating_sub(usize::from(first == '}'));
                    let member = self.rest.starts_with("::")
                        || (self.rest.starts_with("->") && self.language != Language::Python);
                    self.skip(if member { 2 } else { first.len_utf8() });
                    let joins = first == '.' && matches!(self.language, Language::Perl | Language::Php);
                    self.tokens.push(Token::Mark(if member {
                        '.'
                    } else if joins {
                        '+'
                    } else {
                        first
                    }));
                }
            }
        }
    }

    fn name(&mut self, depth: usize) {
        let length = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '$').unwrap_or(self.rest.len());
        let name = &self.rest[..length];
        self.skip(length);
        let prefix = self.language == Language::Python && length <= 2 && name.bytes().all(|b| b"rRbBfFuU".contains(&b));
        match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) if prefix => self.string(quote, name, depth),
            _ => self.tokens.push(Token::Name(name)),
        }
    }

    fn string(&mut self, quote: char, prefix: &str, depth: usize) {
        let triple = self.language == Language::Python && self.rest.chars().take(3).eq([quote; 3]);
        let closer = &self.rest[..if triple { 3 } else { 1 }];
        self.skip(closer.len());
        let opener = match (self.language, quote) {
            (Language::Python, _) if prefix.contains(['f', 'F']) => Some("{"),
            (Language::JavaScript, '`') => Some("${"),
            (Language::Ruby, '"' | '`') => Some("#{"),
            (Language::Perl | Language::Php, '"' | '`') => Some("$"),
            _ => None,
        };
        let one_line = !triple && quote != '`' && matches!(self.language, Language::Python | Language::JavaScript);
        if quote == '`' && self.language != Language::JavaScript {
            self.tokens.push(Token::Name("system"));
        }
        let bracketed = opener.is_some() || quote == '`';
        self.tokens.extend(bracketed.then_some(Token::Mark('(')));
        loop {
            let (bytes, mut length) = (self.rest.as_bytes(), 0);
            let at = |length: usize, text: &str| bytes[length..].starts_with(text.as_bytes());
            while length < bytes.len() && !at(length, closer) && !(one_line && bytes[length] == b'\n') {
                let doubled = opener == Some("{") && at(length, "{{");
                if !doubled && opener.is_some_and(|opener| at(length, opener)) {
                    break;
                }
                length = (length + 1 + usize::from(doubled || bytes[length] == b'\\')).min(bytes.len());
            }
            let text = &self.rest[..length];
            self.tokens.push(Token::Text(if prefix.contains(['r', 'R']) { text.to_owned() } else { unescape(text) }));
            self.skip(length);
            let Some(opener) = opener.filter(|opener| self.rest.starts_with(opener)) else { break };
            self.tokens.extend([Token::Mark('+'), Token::Mark('(')]);
            if opener == "$" {
                self.name(depth);
                if let Some(key) = self.rest.strip_prefix('{').filter(|_| self.language == Language::Perl) {
                    self.rest = key;
                    self.tokens.push(Token::Mark('{'));
                    self.run(depth + 1);
                    self.tokens.push(Token::Mark('}'));
                }
            } else {
                self.skip(opener.len());
                self.run(depth + 1);
            }
            self.tokens.extend([Token::Mark(')'), Token::Mark('+')]);
        }
        self.rest = self.rest.strip_prefix(closer).unwrap_or(self.rest);
        self.tokens.extend(bracketed.then_some(Token::Mark(')')));
    }

    /// Skips `/…/` where no value comes before it, so that a quote inside does not start a string.
    fn regular_expression(&mut self) -> bool {
        if !matches!(
            self.tokens.last(),
            None | Some(Token::Mark('(' | ',' | '=' | ':' | '!' | '&' | '|' | '~' | '\n' | ';' | '{'))
        ) {
            return false;
        }
        let mut escaped = false;
        let end = self.rest.bytes().skip(1).take(512).take_while(|byte| *byte != b'\n').position(|byte| {
            let closes = byte == b'/' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        end.inspect(|end| {
            self.skip(end + 2);
            self.tokens.push(Token::Opaque);
        })
        .is_some()
    }

    fn skip(&mut self, length: usize) {
        self.rest = self.rest.get(length..).unwrap_or_default();
    }

    fn skip_to(&mut self, end: &str, inclusive: bool) {
        self.skip(self.rest.find(end).map_or(self.rest.len(), |at| at + if inclusive { end.len() } else { 0 }));
    }
}
