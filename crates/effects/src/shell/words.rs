//! Parses words: quoting, parameters and substitutions.

use std::rc::Rc;

use super::escapes::unescape;
use super::parser::{Parsed, Parser, SyntaxError, is_delimiter};
use super::syntax::{List, Parameter, Part, Word, name_length};

/// Longest first.
const PARAMETER_OPERATORS: [&str; 20] =
    [":-", ":=", ":+", ":?", "##", "%%", "//", "^^", ",,", "-", "=", "+", "?", "#", "%", "/", "^", ",", ":", "@"];

/// What surrounds the text being read, which decides what ends it and which quotes count.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Command,
    DoubleQuotes,
    HereDocument,
    Braces { quoted: bool },
    Index,
}

impl Within {
    fn quoted(self) -> bool {
        !matches!(self, Self::Command | Self::Braces { quoted: false })
    }

    fn closer(self) -> Option<u8> {
        match self {
            Self::Command | Self::HereDocument => None,
            Self::DoubleQuotes => Some(b'"'),
            Self::Braces { .. } => Some(b'}'),
            Self::Index => Some(b']'),
        }
    }
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Parsed<Word> {
        if !self.at_word() {
            return Err(SyntaxError("a word is missing"));
        }
        self.count_word()?;
        let mut word = Word::new();
        self.parts(&mut word, Within::Command)?;
        Ok(word)
    }

    /// Reads all that is left as the body of an unquoted here-document.
    pub fn expanding_text(&mut self) -> Parsed<Word> {
        let mut word = Word::new();
        self.parts(&mut word, Within::HereDocument)?;
        Ok(word)
    }

    fn parts(&mut self, word: &mut Word, within: Within) -> Parsed<()> {
        let quoted = within.quoted();
        // Open brackets of an extended pattern such as `@(a|b)`, inside which delimiters are text.
        let mut patterns = 0_usize;
        loop {
            let Some(byte) = self.peek() else {
                return match within.closer().is_some() || patterns > 0 {
                    true => Err(SyntaxError("a bracket or quote is not closed")),
                    false => Ok(()),
                };
            };
            match byte {
                _ if Some(byte) == within.closer() => {
                    self.position += 1;
                    return Ok(());
                }
                b'\\' => self.escape(word, within),
                b'$' => self.nested(|parser| parser.dollar(word, quoted))?,
                b'`' => word.push(Part::Command { list: self.backticks(within)?, quoted }),
                b'\'' if !quoted => {
                    self.position += 1;
                    let length = self.rest().find('\'').ok_or(SyntaxError("a single quote is not closed"))?;
                    push_text(word, &self.rest()[..length], true);
                    self.position += length + 1;
                }
                b'"' if within != Within::HereDocument => {
                    self.position += 1;
                    if self.peek() == Some(b'"') {
                        push_text(word, "", true);
                    }
                    self.nested(|parser| parser.parts(word, Within::DoubleQuotes))?;
                }
                b'<' | b'>' if !quoted && self.at_process() => {
                    self.position += 2;
                    word.push(Part::Process { list: self.substitution()?, writes: byte == b'>' });
                }
                b'(' if within == Within::Command && ends_with(word, &['=']) => self.array(word)?,
                _ if within == Within::Command && is_delimiter(byte) => {
                    match byte {
                        b'(' if patterns > 0 || ends_with(word, &['?', '*', '+', '@', '!']) => patterns += 1,
                        _ if patterns == 0 => return Ok(()),
                        b')' => patterns -= 1,
                        _ => {}
                    }
                    push_text(word, &self.rest()[..1], false);
                    self.position += 1;
                }
                _ => {
                    let plain = |byte: &u8| {
                        !matches!(byte, b'\\' | b'$' | b'`' | b'\'' | b'"')
                            && Some(*byte) != within.closer()
                            && (quoted || !is_delimiter(*byte))
                    };
                    let length = 1 + self.rest().as_bytes()[1..].iter().take_while(|byte| plain(byte)).count();
                    push_text(word, &self.rest()[..length], quoted);
                    self.position += length;
                }
            }
        }
    }

    fn escape(&mut self, word: &mut Word, within: Within) {
        self.position += 1;
        match self.rest().chars().next() {
            Some('\n') => self.position += 1,
            Some(next)
                if !within.quoted()
                    || matches!(next, '$' | '`' | '\\')
                    || (next == '"' && within != Within::HereDocument)
                    || within.closer().map(char::from) == Some(next) =>
            {
                push_text(word, &self.rest()[..next.len_utf8()], true);
                self.position += next.len_utf8();
            }
            _ => push_text(word, "\\", true),
        }
    }

    fn array(&mut self, word: &mut Word) -> Parsed<()> {
        self.position += 1;
        let mut items = Vec::new();
        self.skip_lines()?;
        while !self.eat(")") {
            items.push(self.nested(Self::word)?);
            self.skip_lines()?;
        }
        word.push(Part::Array(items));
        Ok(())
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) -> Parsed<()> {
        self.position += 1;
        while self.eat("\\\n") {}
        if let Some(expression) = self.arithmetic()? {
            word.push(Part::Arithmetic(expression));
        } else if self.eat("(") {
            word.push(Part::Command { list: self.substitution()?, quoted });
        } else if self.eat("{ ") || self.eat("{|") || self.eat("{\n") {
            let list = Rc::new(self.list()?);
            self.expect("}")?;
            word.push(Part::Command { list, quoted });
        } else if self.eat("{") {
            word.push(Part::Parameter { parameter: Rc::new(self.braced_parameter(quoted)?), quoted });
        } else if !quoted && self.eat("'") {
            let text = self.until_unescaped(b'\'')?;
            push_text(word, &unescape(text), true);
        } else if let Some(name) = self.parameter_name(false) {
            word.push(Part::Parameter { parameter: Rc::new(Parameter { name, ..Parameter::default() }), quoted });
        } else if quoted || self.peek() != Some(b'"') {
            push_text(word, "$", true);
        }
        Ok(())
    }

    fn parameter_name(&mut self, braced: bool) -> Option<String> {
        let rest = self.rest();
        let length = match self.peek()? {
            b'0'..=b'9' if braced => rest.bytes().take_while(u8::is_ascii_digit).count(),
            b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!' => 1,
            _ => name_length(rest),
        };
        self.position += length;
        (length > 0).then(|| rest[..length].to_owned())
    }

    fn braced_parameter(&mut self, quoted: bool) -> Parsed<Parameter> {
        let mut parameter = Parameter::default();
        if let [prefix @ (b'#' | b'!'), next, ..] = self.rest().as_bytes()
            && *next != b'}'
        {
            parameter.prefix = Some(*prefix);
            self.position += 1;
        }
        parameter.name = self.parameter_name(true).unwrap_or_default();
        if self.eat("[") {
            self.parts(parameter.index.insert(Word::new()), Within::Index)?;
        }
        parameter.operator = PARAMETER_OPERATORS.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        // The operand of a pattern operator keeps its own quoting, even inside double quotes.
        let is_pattern = parameter.operator.starts_with(['#', '%', '/']);
        self.parts(&mut parameter.operand, Within::Braces { quoted: quoted && !is_pattern })?;
        Ok(parameter)
    }

    /// Reads `((…))`. Where the inner bracket closes alone, bash sees two subshells, and so do we.
    pub(super) fn arithmetic(&mut self) -> Parsed<Option<Word>> {
        let Some(inside) = self.rest().strip_prefix("((") else { return Ok(None) };
        let mut open = 1_usize;
        let end = inside.bytes().position(|byte| {
            open = open + usize::from(byte == b'(') - usize::from(byte == b')');
            open == 0
        });
        let end = end.ok_or(SyntaxError("a bracket or quote is not closed"))?;
        if !inside[end..].starts_with("))") {
            return Ok(None);
        }
        // Bash skips quoted brackets when it looks for the end; the count above does not.
        if inside[..end].contains('\\')
            || ['\'', '"'].iter().any(|quote| inside[..end].matches(*quote).count() % 2 == 1)
        {
            return Ok(None);
        }
        self.position += end + 4;
        self.within(&inside[..end], Parser::expanding_text).map(Some)
    }

    fn substitution(&mut self) -> Parsed<Rc<List>> {
        let outer_documents = std::mem::take(&mut self.here_documents);
        let outer = std::mem::replace(&mut self.in_substitution, true);
        let list = self.list()?;
        self.in_substitution = outer;
        self.here_documents.splice(0..0, outer_documents);
        self.expect(")")?;
        Ok(Rc::new(list))
    }

    fn backticks(&mut self, within: Within) -> Parsed<Rc<List>> {
        self.position += 1;
        let mut characters = self.until_unescaped(b'`')?.chars().peekable();
        let mut source = String::new();
        while let Some(character) = characters.next() {
            let escapes =
                |next: &char| matches!(next, '$' | '`' | '\\') || (*next == '"' && within == Within::DoubleQuotes);
            source.push(if character == '\\' { characters.next_if(escapes).unwrap_or('\\') } else { character });
        }
        let mut list = List::new();
        self.within(&source, |parser| parser.script(&mut list))?;
        Ok(Rc::new(list))
    }
}

impl<'a> Parser<'a> {
    fn until_unescaped(&mut self, closer: u8) -> Parsed<&'a str> {
        let rest = self.rest();
        let mut escaped = false;
        let length = rest.bytes().position(|byte| {
            let closes = byte == closer && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        });
        let length = length.ok_or(SyntaxError("a bracket or quote is not closed"))?;
        self.position += length + 1;
        Ok(&rest[..length])
    }
}

fn push_text(word: &mut Word, text: &str, quoted: bool) {
    match (word.last_mut(), quoted) {
        (Some(Part::Bare(last)), false) | (Some(Part::Quoted(last)), true) => last.push_str(text),
        (_, false) => word.push(Part::Bare(text.to_owned())),
        (_, true) => word.push(Part::Quoted(text.to_owned())),
    }
}

fn ends_with(word: &Word, characters: &[char]) -> bool {
    matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(characters))
}
