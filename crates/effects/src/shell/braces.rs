//! Brace expansion: `a{b,c}` and `{1..9}`.

use super::syntax::{Part, Word};

/// Words that one word may expand to.
const WORD_LIMIT: usize = 1024;

/// Longest word that is brace-expanded; each expansion rescans the word.
const LENGTH_LIMIT: usize = 4096;

#[derive(Clone, Copy)]
enum Atom<'a> {
    Bare(char),
    Other(&'a Part),
}

pub fn has_braces(word: &Word) -> bool {
    let contains = |needle: &str| word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(needle)));
    contains("{") && (contains(",") || contains(".."))
}

/// The words that `word` stands for, or `None` past the limits.
pub fn expand(word: &Word) -> Option<Vec<Word>> {
    let mut atoms = Vec::new();
    for part in word {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Bare)),
            other => atoms.push(Atom::Other(other)),
        }
    }
    let (mut pending, mut words) = (vec![atoms], Vec::new());
    while let Some(atoms) = pending.pop() {
        if atoms.len() > LENGTH_LIMIT || pending.len() + words.len() > WORD_LIMIT {
            return None;
        }
        match first_group(&atoms) {
            Some((open, close, choices)) => pending
                .extend(choices.iter().rev().map(|choice| [&atoms[..open], choice, &atoms[close + 1..]].concat())),
            None => words.push(assemble(&atoms)),
        }
    }
    Some(words)
}

/// Finds the first group to close that has choices, with the positions of its braces.
fn first_group<'a>(atoms: &[Atom<'a>]) -> Option<(usize, usize, Vec<Vec<Atom<'a>>>)> {
    let mut open_groups: Vec<Vec<usize>> = Vec::new();
    for (position, atom) in atoms.iter().enumerate() {
        match (atom, open_groups.last_mut()) {
            (Atom::Bare('{'), _) => open_groups.push(vec![position]),
            (Atom::Bare(','), Some(separators)) => separators.push(position),
            (Atom::Bare('}'), Some(_)) => {
                let mut separators = open_groups.pop()?;
                let open = *separators.first()?;
                separators.push(position);
                let choices = match separators.len() {
                    2 => range(&atoms[open + 1..position]),
                    _ => Some(separators.windows(2).map(|pair| atoms[pair[0] + 1..pair[1]].to_vec()).collect()),
                };
                if let Some(choices) = choices {
                    return Some((open, position, choices));
                }
            }
            _ => {}
        }
    }
    None
}

/// Letters in full. Of numbers only the two ends, as those between do nothing that the ends do not.
fn range<'a>(atoms: &[Atom]) -> Option<Vec<Vec<Atom<'a>>>> {
    let text: String = atoms.iter().take(64).map(|atom| if let Atom::Bare(c) = atom { *c } else { ' ' }).collect();
    let mut ends = text.split("..");
    let (from, to) = (ends.next()?, ends.next()?);
    if from.parse::<i64>().is_ok() && to.parse::<i64>().is_ok() {
        return Some([from, to].map(|end| end.chars().map(Atom::Bare).collect()).into());
    }
    let letter = |end: &str| end.parse::<char>().ok().filter(char::is_ascii_alphabetic);
    let (from, to) = (letter(from)?, letter(to)?);
    Some((from.min(to)..=from.max(to)).map(|letter| vec![Atom::Bare(letter)]).collect())
}

fn assemble(atoms: &[Atom]) -> Word {
    let mut word = Word::new();
    for atom in atoms {
        match (atom, word.last_mut()) {
            (Atom::Bare(character), Some(Part::Bare(text))) => text.push(*character),
            (Atom::Bare(character), _) => word.push(Part::Bare(character.to_string())),
            (Atom::Other(part), _) => word.push((*part).clone()),
        }
    }
    word
}
