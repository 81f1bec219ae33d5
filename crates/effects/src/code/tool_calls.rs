//! Calls of the agent's other tools from a script, as in Codex's and goose's code modes: `tools.exec_command({ cmd })`.

use super::lexer::Token;
use super::{DEPTH_LIMIT, Script, Term, starts_operand};
use crate::tools;
use crate::value::Value;

/// The objects that hold the tools: Codex's, and that of goose's own extension.
const HOLDERS: [&str; 2] = ["tools.", "Developer."];

pub fn tool_name(dotted: &str) -> Option<&str> {
    HOLDERS.iter().find_map(|holder| dotted.strip_prefix(holder)).filter(|name| !name.contains('.'))
}

impl Script<'_, '_> {
    /// Reads the arguments of a call whose bracket has just been opened.
    pub(super) fn call_tool(&mut self, dotted: &str) -> Term {
        let mut fields = Vec::new();
        if self.depth < DEPTH_LIMIT {
            self.depth += 1;
            fields = match self.tokens.next_if_eq(&Token::Mark('{')) {
                Some(_) => self.fields(),
                None => Vec::from_iter(self.next_expression().map(|text| ("input".to_owned(), vec![text.value]))),
            };
            self.depth -= 1;
        }
        self.bracketed(true);
        self.machine.isolated(|machine| {
            machine.descend(|machine| {
                tools::lower_scripted(machine, tool_name(dotted).unwrap_or_default(), &fields);
                Value::default()
            })
        });
        Value::unknown().into()
    }

    /// The members of an object up to its closing brace. With anything but plain members in it, none is known.
    fn fields(&mut self) -> Vec<(String, Vec<Value>)> {
        let mut fields = Vec::new();
        while let Some(token) = self.tokens.next_if(|token| matches!(token, Token::Name(_) | Token::Text(_))) {
            let key = match &token {
                Token::Name(name) => (*name).to_owned(),
                Token::Text(text) => text.clone(),
                _ => break,
            };
            let mut term = match self.tokens.next_if_eq(&Token::Mark(':')) {
                Some(_) => self.next_expression().unwrap_or_else(|| Value::unknown().into()),
                None => self.operand(token),
            };
            // An operator that is not followed, such as `?`, makes the value anyone's guess.
            while let Some(more) = self.tokens.next_if(|token| !matches!(token, Token::Mark(',' | '}'))) {
                starts_operand(&more).then(|| self.operand(more));
                term = Value::unknown().into();
            }
            fields.retain(|(earlier, _)| *earlier != key);
            fields.push((key, if term.items.is_empty() { vec![term.value] } else { term.items }));
            if self.tokens.next_if_eq(&Token::Mark(',')).is_none() {
                break;
            }
        }
        if self.tokens.next_if_eq(&Token::Mark('}')).is_none() {
            self.bracketed(false);
            fields.clear();
        }
        fields
    }
}
