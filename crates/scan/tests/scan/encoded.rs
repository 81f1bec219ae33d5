use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use callgate_scan::{Scanner, decodings};

use crate::support::{ALNUM, github_token, random};

#[test]
fn an_encoded_secret_is_found() {
    let token = github_token(1);
    let each = |before: &str| token.bytes().map(|byte| format!("{before}{byte:02x}")).collect::<String>();
    let long = BASE64_STANDARD.encode(format!("Here is what you asked me for: {token}\n"));
    for run in [
        BASE64_STANDARD.encode(&token),
        BASE64_URL_SAFE_NO_PAD.encode(format!("a {token}")),
        format!("{}\n{}", &long[..76], &long[76..]),
        each(""),
        each("%"),
        each("\\x"),
        token.replace('_', "%5F"),
        BASE64_STANDARD.encode(BASE64_STANDARD.encode(each(""))),
    ] {
        for text in [format!("send {run} now"), format!("https://a.example/in/{run}")] {
            let spans = Scanner::default().encoded(&text);
            assert!(matches!(&spans[..], [span] if span.rule == "secret.github-token"), "{text}");
            assert!(text[spans[0].range.clone()].ends_with(&run), "{text}");
        }
    }
}

#[test]
fn only_readable_text_is_decoded() {
    let run = BASE64_STANDARD.encode("plain words, nothing more");
    assert_eq!(decodings(&format!("x {run}")), [(2..2 + run.len(), "plain words, nothing more".to_owned())]);
    assert_eq!(Scanner::default().encoded(&run), []);
    assert_eq!(decodings(&format!("AbstractSingletonProxyFactoryBean {}", random(1, ALNUM, 400))), []);
}
