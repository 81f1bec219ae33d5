//! The console: one page with its style and script inside, which talks to the approvers' API.
//!
//! A browser sends no token when it opens an address, so it first gets a 401 whose page asks for one and then fetches
//! the console. The token stays out of cookies, which every other port of the same host would be sent too.

use std::sync::LazyLock;

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::access::Approver;
use super::problem::{Answer, Problem};

const STYLE: &str = include_str!("style.css");
const SIGN_IN: &str = include_str!("sign_in.js");
const CONSOLE: &str = concat!(include_str!("elements.js"), include_str!("views.js"), include_str!("main.js"));

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, sign_in, console] = [STYLE, SIGN_IN, CONSOLE].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{sign_in}' 'sha256-{console}'; \
         connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});

pub async fn page(approver: Result<Approver, Problem>) -> Answer {
    let (status, body, script) = match approver {
        Ok(_) => (StatusCode::OK, include_str!("console.html"), CONSOLE),
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => {
            (problem.status, include_str!("sign_in.html"), SIGN_IN)
        }
        Err(problem) => return Err(problem),
    };
    let head = include_str!("head.html");
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::WWW_AUTHENTICATE, "Bearer"),
    ];
    Ok((status, headers, Html(format!("{head}<style>{STYLE}</style>\n{body}<script>{script}</script>\n")))
        .into_response())
}
