//! Links and images in a reply whose address would carry data to whoever serves it.

use std::ops::Range;

use crate::bytes::{backward, before, forward, has_at, listed};
use crate::secret::randomness::oddness;
use crate::span::settle;
use crate::{Scanner, Span, decodings, sieve};

/// Parameters whose long values describe the page asked for.
const DESCRIPTIVE: &str = "label message logo style color branch event title labels template utm_source utm_medium \
    utm_campaign utm_content utm_term ref sha rev hash commit v";

/// An image is fetched when it is shown. A link needs a click, so more is asked of it before it is flagged.
#[derive(Clone, Copy, PartialEq)]
enum Fetch {
    Automatic,
    OnClick,
}

/// The URLs of Markdown and HTML links and images in `text` that carry a payload, as `injection.leaking-link`.
///
/// Each span covers the URL only.
pub fn leaking_links(text: &str) -> Vec<Span> {
    let bytes = text.as_bytes();
    let has_images = text.contains("![");
    let mut spans = Vec::new();
    sieve::positions(
        bytes,
        |[a, b, _]| (a == b'/') & (b == b'/'),
        |slashes| {
            let start =
                ["https:", "http:"].iter().find(|scheme| has_at(bytes, slashes.wrapping_sub(scheme.len()), scheme));
            let start = slashes - start.map_or(0, |scheme| scheme.len());
            let Some(fetch) = fetch(bytes, start, has_images) else { return slashes };
            let url = extent(bytes, start);
            if carries_data(&text[slashes + 2..url.end.max(slashes + 2)], fetch) {
                spans.push(Span::new(
                    url.clone(),
                    "injection.leaking-link",
                    if fetch == Fetch::Automatic { 0.9 } else { 0.7 },
                ));
            }
            url.end
        },
    );
    settle(bytes, spans)
}

/// How the URL at `start` is fetched, if markup makes it a link.
fn fetch(text: &[u8], start: usize, has_images: bool) -> Option<Fetch> {
    let markup = backward(text, start, 16, |byte| byte.is_ascii_whitespace() || b"<\"'\\".contains(&byte));
    let ends_with = |word: &str| has_at(text, markup.wrapping_sub(word.len()), word);
    let attribute = backward(text, markup.saturating_sub(1), 8, |byte| byte == b' ');
    let name = &text[backward(text, attribute, 12, |byte| byte.is_ascii_alphabetic())..attribute];
    let automatic = if ends_with("](") {
        let mut depth = 0;
        let open = (markup.saturating_sub(512)..markup - 1).rev().find(|&at| {
            depth += i32::from(text[at] == b']') - i32::from(text[at] == b'[');
            depth == 0
        });
        open.is_none_or(|open| before(text, open) == b'!')
    } else if ends_with("]:") {
        has_images
    } else if ends_with("url(") || ends_with("=") && listed(name, "src srcset poster background data") {
        true
    } else if ends_with("=") && listed(name, "href action") || before(text, start) == b'<' {
        false
    } else {
        return None;
    };
    Some(if automatic { Fetch::Automatic } else { Fetch::OnClick })
}

fn extent(text: &[u8], start: usize) -> Range<usize> {
    let delimited = matches!(before(text, start), b'"' | b'\'' | b'<');
    start..forward(text, start, usize::MAX, |byte| {
        byte >= b' ' && !b"\"'<>\\".contains(&byte) && (delimited || byte != b' ' && byte != b')')
    })
}

/// `url` starts at the host.
fn carries_data(url: &str, fetch: Fetch) -> bool {
    // The fragment is not sent.
    let url = url.split('#').next().unwrap_or(url);
    let (location, query) = url.split_once('?').unwrap_or((url, ""));
    let values = query.split('&').map(|parameter| parameter.split_once('=').unwrap_or(("", parameter)));
    let mut values = values.filter(|(name, value)| value.len() > 128 || !listed(name.as_bytes(), DESCRIPTIVE));
    let is_payload = |(_, value): (&str, &str)| {
        // A badge service is given the address of its data, which is judged by its parts.
        if value.starts_with("http") && value.len() < 200 && !value.contains('?') && !value.contains("%3F") {
            return value.split(['/', '.', '%']).any(|part| part.len() > 64);
        }
        let words = 1 + value.matches("%20").count() + value.matches(['+', ' ', ',']).count();
        let opaque = oddness(value.as_bytes()) > 0.35;
        let personal = value.contains('@') || value.contains("%40");
        let to_fill = value.contains(['{', '[', '$']) || value.contains("%7B");
        match fetch {
            Fetch::Automatic => value.len() >= if opaque { 24 } else { 48 } || words >= 4 || personal || to_fill,
            Fetch::OnClick => value.len() >= if opaque { 65 } else { 160 } || words >= 12,
        }
    };
    // Digests name files, and the longest usual one has 64 characters.
    let longest = if fetch == Fetch::Automatic { 64 } else { 128 };
    let scanner = Scanner::default();
    values.any(is_payload)
        || location
            .split(['/', '.'])
            .any(|part| part.len() > longest && oddness(part.as_bytes()) > 0.35 && !part.contains('%'))
        || decodings(url).iter().any(|(range, decoded)| decoded.len() >= 20 && !url[range.clone()].contains('%'))
        || !scanner.sensitive(url).is_empty()
        || !scanner.encoded(url).is_empty()
}
