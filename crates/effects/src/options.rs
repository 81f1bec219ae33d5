//! The one option parser that every program's table entry configures.
//!
//! A spec lists options, separated by spaces, each as its aliases joined by `|`. A suffix says what follows it:
//!
//! | Suffix | The option takes |
//! |---|---|
//! | `=` | a value |
//! | `==` | two values |
//! | `=?` | a value only when attached (`-i.bak`, `--replace=X`) |
//! | `=<` | a file that the program reads and may print |
//! | `=>` | a file that the program writes |
//! | `=^` | a file that the program uploads |
//! | `=!` | a shell command that the program runs |
//!
//! An option that is not listed is taken as a flag, and the operand after it as perhaps its value.

use std::borrow::Cow;

use crate::value::Value;

/// How a program reads its command line.
#[derive(Clone, Copy)]
pub struct Grammar {
    pub spec: &'static str,
    /// Options end at the first operand, as they do for a wrapper.
    pub in_order: bool,
    /// A long option may be cut short.
    pub abbreviates: bool,
    /// Long options have one dash, and there are no clusters.
    pub single_dash: bool,
}

#[derive(Clone, Default)]
pub struct Arguments {
    pub options: Vec<Given>,
    pub operands: Vec<Value>,
    /// For each operand, its index in the command line, and whether it may be an unlisted option's value.
    pub positions: Vec<(usize, bool)>,
    /// How many operands came before `--`.
    pub before_separator: Option<usize>,
}

/// An option as it was given.
#[derive(Clone)]
pub struct Given {
    /// Every alias of a listed option, or else what was typed.
    pub names: Cow<'static, str>,
    /// The suffix from the spec, without its first `=`.
    pub role: &'static str,
    pub value: Option<Value>,
    pub position: usize,
    pub negated: bool,
    /// It follows an unlisted option, so it may be that option's value.
    pub doubtful: bool,
}

impl Grammar {
    pub fn parse(&self, words: &[Value]) -> Arguments {
        let mut parsed = Arguments::default();
        let mut words = words.iter().enumerate();
        let (mut options_ended, mut after_unlisted) = (false, false);
        while let Some((position, word)) = words.next() {
            let text = word.text.as_str();
            let doubtful = std::mem::take(&mut after_unlisted);
            if text == "--" && !options_ended {
                parsed.before_separator = Some(parsed.operands.len());
                options_ended = true;
                continue;
            }
            if options_ended || !text.starts_with('-') || text.len() == 1 {
                parsed.operands.push(word.clone());
                parsed.positions.push((position, doubtful));
                options_ended |= self.in_order;
                continue;
            }
            let long = text.starts_with("--") || self.single_dash;
            let mut rest = if long { text } else { &text[1..] };
            while let Some(letter) = rest.chars().next() {
                let (typed, attached) = match rest.split_once('=').filter(|_| long) {
                    Some((name, value)) => (Cow::Borrowed(name), Some(value)),
                    None if long => (Cow::Borrowed(rest), None),
                    None => {
                        (format!("-{letter}").into(), Some(&rest[letter.len_utf8()..]).filter(|rest| !rest.is_empty()))
                    }
                };
                let (entry, negated) = self.lookup(&typed);
                let (names, suffix) = entry.map_or((None, None), |entry| match entry.split_once('=') {
                    Some((names, role)) => (Some(names), Some(role).filter(|_| !negated)),
                    None => (Some(entry), None),
                });
                let value = match (attached, suffix) {
                    (Some(value), Some(_)) if !long => {
                        Some(word.with_text(value.strip_prefix('=').filter(|rest| !rest.is_empty()).unwrap_or(value)))
                    }
                    (Some(value), _) if long => Some(word.with_text(value)),
                    (None, Some(role)) if role != "?" => words.next().map(|(_, value)| value.clone()),
                    _ => None,
                };
                if suffix == Some("=") {
                    words.next();
                }
                after_unlisted = names.is_none() && attached.is_none();
                rest = if long || suffix.is_some() { "" } else { attached.unwrap_or_default() };
                let names = names.map_or_else(|| Cow::Owned(self.spelled(&typed)), Cow::Borrowed);
                parsed.options.push(Given {
                    names,
                    role: suffix.unwrap_or_default(),
                    value,
                    position,
                    negated,
                    doubtful,
                });
            }
        }
        parsed
    }

    /// The spec's entry for an option, and whether it was given as `--no-…`.
    fn lookup(&self, typed: &str) -> (Option<&'static str>, bool) {
        let typed = self.spelled(typed);
        let exact = self.entry(&typed, true);
        let opposite = || self.entry(&format!("--{}", typed.strip_prefix("--no-")?), !self.abbreviates);
        match exact {
            Some(_) => (exact, false),
            None if opposite().is_some() => (opposite(), true),
            None => (self.entry(&typed, false).filter(|_| self.abbreviates && typed.starts_with("--")), false),
        }
    }

    fn entry(&self, name: &str, whole: bool) -> Option<&'static str> {
        let spec = self.spec;
        let start = spec.match_indices(name).map(|(start, _)| start).find(|start| {
            let starts_alias = *start == 0 || spec[..*start].ends_with([' ', '|']);
            starts_alias
                && (!whole || spec[start + name.len()..].chars().next().is_none_or(|c| matches!(c, ' ' | '|' | '=')))
        })?;
        spec[spec[..start].rfind(' ').map_or(0, |space| space + 1)..].split(' ').next()
    }

    /// Programs with single-dash options accept two dashes as well.
    fn spelled(&self, typed: &str) -> String {
        if self.single_dash && typed.starts_with("--") { typed[1..].to_owned() } else { typed.to_owned() }
    }
}

impl Given {
    pub fn is(&self, aliases: &str) -> bool {
        self.names.split('|').any(|name| aliases.split('|').any(|alias| alias == name))
    }
}

impl Arguments {
    /// Whether an option is on: its last mention is not `--no-…`, `=false` or `=none`.
    pub fn has(&self, aliases: &str) -> bool {
        self.options.iter().rev().find(|given| given.is(aliases)).is_some_and(|given| {
            !given.negated && !given.value.as_ref().is_some_and(|value| matches!(&*value.text, "false" | "none"))
        })
    }

    /// The last value of an option.
    pub fn value(&self, aliases: &str) -> Option<&Value> {
        self.options.iter().rev().find(|given| given.is(aliases))?.value.as_ref()
    }

    pub fn values<'a>(&'a self, aliases: &'a str) -> impl Iterator<Item = &'a Value> {
        self.options.iter().filter(|given| given.is(aliases)).filter_map(|given| given.value.as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAMMAR: Grammar = Grammar {
        spec: "-f|--force --force-with-lease=? -m|--message= -i=? --arg==",
        in_order: false,
        abbreviates: true,
        single_dash: false,
    };

    fn parse(grammar: Grammar, line: &str) -> Arguments {
        grammar.parse(&line.split(' ').map(Value::from).collect::<Vec<_>>())
    }

    fn operands(arguments: &Arguments) -> Vec<&str> {
        arguments.operands.iter().map(|operand| operand.text.as_str()).collect()
    }

    #[test]
    fn a_cluster_ends_at_the_option_that_takes_a_value() {
        let parsed = parse(GRAMMAR, "-qmfix a -i.bak --arg k v b");
        assert!(parsed.has("-q") && !parsed.has("-f"));
        assert_eq!(parsed.value("--message").unwrap().text, "fix");
        assert_eq!(parsed.value("-i").unwrap().text, ".bak");
        assert_eq!(operands(&parsed), ["a", "b"]);
    }

    #[test]
    fn a_value_is_never_an_option() {
        assert!(!parse(GRAMMAR, "-m --force").has("--force"));
        assert!(!parse(GRAMMAR, "a -- -f").has("--force"));
        assert!(!parse(Grammar { in_order: true, ..GRAMMAR }, "a -f").has("--force"));
    }

    #[test]
    fn abbreviations_and_negations_resolve_to_the_listed_option() {
        assert!(parse(GRAMMAR, "--forc").has("-f"));
        assert!(!parse(GRAMMAR, "--force-w").has("-f"));
        assert!(!parse(GRAMMAR, "--force").has("--force-with-lease"));
        assert!(!parse(GRAMMAR, "-f --no-force").has("-f"));
        assert!(parse(GRAMMAR, "--no-force -f").has("-f"));
    }
}
