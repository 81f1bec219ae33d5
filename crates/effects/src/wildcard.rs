//! Shell-style patterns, matched in place: a hook lives too briefly to compile them.

/// The characters that make text a pattern.
pub const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Whether `text` matches `pattern`, in which `*`, `?` and `[a-z]` have their usual meaning.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    let mut retry: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let mut characters = text.chars();
        let Some(character) = characters.next() else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, character) {
            (pattern, text) = (rest, characters.as_str());
            continue;
        }
        let Some((after_star, from)) = retry else { return false };
        let mut skipped = from.chars();
        skipped.next();
        (pattern, text) = (after_star, skipped.as_str());
        match pattern.as_bytes().first() {
            None => return true,
            Some(literal) if literal.is_ascii() && !b"*?[".contains(literal) => {
                let Some(next) = memchr::memchr(*literal, text.as_bytes()) else { return false };
                text = &text[next..];
            }
            Some(_) => {}
        }
        retry = Some((pattern, text));
    }
}

/// Whether `text` matches one of the patterns in `alternatives`, which are separated by `|`.
pub fn matches_any(alternatives: &str, text: &str) -> bool {
    alternatives.split('|').any(|pattern| matches(pattern, text))
}

/// Matches a path component by component; `**` stands for any number of them.
pub fn matches_path(pattern: &str, path: &str) -> bool {
    let (mut pattern, mut path) = (pattern.split('/'), path.split('/'));
    let mut retry = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some("**") {
            retry = Some((pattern.clone(), path.clone()));
            continue;
        }
        match (wanted, path.next(), &mut retry) {
            (None, None, _) => return true,
            (Some(_), None, _) => return false,
            (Some(wanted), Some(component), _) if matches(wanted, component) => {}
            (_, _, None) => return false,
            (_, _, Some((after_stars, from))) => {
                from.next();
                (pattern, path) = (after_stars.clone(), from.clone());
            }
        }
    }
}

/// Whether `word` is in a list that is separated by spaces, as the tables write them.
pub fn among(list: &str, word: &str) -> bool {
    // Most words are not there at all, which `contains` finds out many bytes at a time.
    if !list.contains(word) {
        return false;
    }
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| *byte == b' ');
    let is_at =
        |at: usize| is_edge(list[..at].last()) && is_edge(list.get(at + word.len())) && list[at..].starts_with(word);
    match word.first() {
        Some(first) => memchr::memchr_iter(*first, list).any(is_at) && !word.contains(&b' '),
        None => list.is_empty(),
    }
}

/// Matches one character and returns the rest of the pattern.
fn match_one(pattern: &str, character: char) -> Option<&str> {
    let mut rest = pattern.chars();
    let first = rest.next()?;
    if first == '['
        && let Some((class, after)) = rest.as_str().split_once(']').filter(|(class, _)| !class.is_empty())
    {
        let members = class.strip_prefix(['!', '^']);
        return (in_class(members.unwrap_or(class), character) != members.is_some()).then_some(after);
    }
    (first == '?' || first == character).then_some(rest.as_str())
}

fn in_class(members: &str, character: char) -> bool {
    let ranges = members.chars().zip(members.chars().skip(1)).zip(members.chars().skip(2));
    members.contains(character)
        || ranges.into_iter().any(|((low, dash), high)| dash == '-' && (low..=high).contains(&character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_as_in_a_shell() {
        for (pattern, text) in
            [("*", ""), ("a*c", "abbc"), ("?é", "aé"), ("et[a-d]", "etc"), ("[!x]", "y"), ("a[", "a[")]
        {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a*c", "abcd"), ("?", ""), ("[!x]", "x"), ("", "a")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn a_star_stays_in_its_component_and_two_do_not() {
        assert!(matches_path("/a/*/c", "/a/b/c"));
        assert!(!matches_path("/a/*", "/a/b/c"));
        assert!(matches_path("**/c/**", "/a/b/c/d/e"));
        assert!(matches_path("/a/**", "/a"));
        assert!(!matches_path("**/c", "/a/cd"));
    }
}
