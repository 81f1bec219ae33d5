//! Parses redirections and the bodies of here-documents.

use std::borrow::Cow;
use std::rc::Rc;

use super::parser::{HereDocument, Parsed, Parser};
use super::syntax::{Descriptor, Operation, Part, Redirect, Word, name_length};

/// Longest first, with the descriptor each applies to by default.
const OPERATORS: [(&str, u32); 12] = [
    ("<<<", 0),
    ("<<-", 0),
    ("&>>", 1),
    ("<<", 0),
    ("<>", 0),
    ("<&", 0),
    (">>", 1),
    (">&", 1),
    (">|", 1),
    ("&>", 1),
    ("<", 0),
    (">", 1),
];

impl Parser<'_> {
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        if !matches!(self.peek(), Some(b'0'..=b'9' | b'<' | b'>' | b'&' | b'{')) {
            return Ok(None);
        }
        let start = self.position;
        let named = self.descriptor();
        let operator = OPERATORS.iter().find(|(operator, _)| self.rest().starts_with(operator));
        let Some(&(operator, default)) =
            operator.filter(|(operator, _)| !self.at_process() && (named.is_none() || !operator.starts_with('&')))
        else {
            self.position = start;
            return Ok(None);
        };
        self.position += operator.len();
        self.skip_blanks();
        let operation = match operator {
            "<<" | "<<-" => self.here_document(operator == "<<-")?,
            "<<<" => Operation::HereString(self.word()?),
            "<" => Operation::Read(self.word()?),
            "<>" => Operation::ReadWrite(self.word()?),
            "<&" | ">&" => Operation::Duplicate(self.word()?),
            ">>" | "&>>" => Operation::Append(self.word()?),
            _ => Operation::Write(self.word()?),
        };
        Ok(Some(Redirect { descriptor: named.unwrap_or(Descriptor::Number(default)), operation }))
    }

    fn descriptor(&mut self) -> Option<Descriptor> {
        let rest = self.rest();
        if let Some(inside) = rest.strip_prefix('{') {
            let (name, after) = inside.split_at(name_length(inside));
            let named = !name.is_empty() && after.starts_with('}');
            self.position += if named { name.len() + 2 } else { 0 };
            return named.then(|| Descriptor::Variable(name.to_owned()));
        }
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let number = rest[..digits].parse().ok()?;
        self.position += digits;
        Some(Descriptor::Number(number))
    }

    fn here_document(&mut self, strip_tabs: bool) -> Parsed<Operation> {
        let start = self.position;
        let word = self.word()?;
        let typed = &self.source[start..self.position];
        let literal: Option<String> = word
            .iter()
            .map(|part| match part {
                Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
                _ => None,
            })
            .collect();
        // A delimiter is never expanded: `<<$(x)` ends at a line that says `$(x)`.
        let delimiter = literal.unwrap_or_else(|| typed.replace(['\'', '"'], ""));
        let quoted = typed.replace("\\\n", "").contains(['\'', '"', '\\']);
        let body = Rc::default();
        self.here_documents.push(HereDocument { delimiter, quoted, strip_tabs, body: Rc::clone(&body) });
        Ok(Operation::HereDocument(body))
    }

    /// Reads the bodies announced on the line that just ended.
    pub(super) fn here_document_bodies(&mut self) -> Parsed<()> {
        for document in std::mem::take(&mut self.here_documents) {
            let text = self.here_document_text(&document);
            let body: Word = match document.quoted {
                true => vec![Part::Quoted(text)],
                false => self.within(&text, Parser::expanding_text)?,
            };
            document.body.get_or_init(|| body);
        }
        Ok(())
    }

    fn here_document_text(&mut self, document: &HereDocument) -> String {
        let mut text = String::new();
        while self.peek().is_some() {
            while document.strip_tabs && self.eat("\t") {}
            let after_delimiter = self.rest().strip_prefix(document.delimiter.as_str());
            if self.in_substitution && after_delimiter.is_some_and(|after| after.starts_with(')')) {
                self.position += document.delimiter.len();
                break;
            }
            let line = self.line(!document.quoted);
            if line == document.delimiter {
                break;
            }
            text.push_str(&line);
            text.push('\n');
        }
        text
    }
}

impl<'a> Parser<'a> {
    fn line(&mut self, join_continued: bool) -> Cow<'a, str> {
        let mut line = Cow::Borrowed("");
        loop {
            let rest = self.rest();
            let piece = &rest[..rest.find('\n').unwrap_or(rest.len())];
            self.position += piece.len();
            let backslashes = piece.bytes().rev().take_while(|byte| *byte == b'\\').count();
            if !(self.eat("\n") && join_continued && backslashes % 2 == 1) {
                return line + piece;
            }
            line += &piece[..piece.len() - 1];
        }
    }
}
