//! Who is asking, and from where. A handler gets at the service's data only by taking one of these extractors.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use callgate::{Token, locked};

use super::Service;
use super::problem::Problem;
use crate::network::TOKEN_VARIABLE;

/// Where a model provider's key takes up `Authorization`.
pub const TOKEN_HEADER: &str = "x-callgate-token";

/// How long tokens from a database are trusted, and how soon an unknown one has them fetched again.
const TOKEN_LIFE: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(20);

pub struct Access {
    /// From the environment and the terminal; they last as long as the process.
    own: Vec<Token>,
    /// The addresses that the server is reached at, besides loopback and its own IP addresses.
    origins: Vec<Uri>,
    fetched: Mutex<Option<(Instant, Arc<Vec<Token>>)>>,
}

pub struct Anyone(pub Token);
pub struct Agent(pub Token);
pub struct Approver(pub Token);

impl Access {
    pub fn new(urls: &[String], console: Option<Token>) -> Result<Self> {
        let shared = std::env::var(TOKEN_VARIABLE).ok().filter(|secret| !secret.trim().is_empty());
        let own = shared.map(|secret| Token::new("agent", false, secret.trim())).into_iter().chain(console).collect();
        let parse =
            |url: &String| url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let origins = urls.iter().map(parse).collect::<Option<_>>();
        let origins = origins.context("`--url` takes an address such as https://gate.example.com")?;
        Ok(Self { own, origins, fetched: Mutex::default() })
    }

    pub fn is_own(&self, token: &Token) -> bool {
        self.own.iter().any(|own| own.digest == token.digest)
    }

    /// A web page can reach this server through the user's browser, also under a name of its own.
    pub fn check_origin(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let is_ours = |name: &str| {
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self
                    .origins
                    .iter()
                    .filter_map(Uri::host)
                    .chain(["localhost"])
                    .any(|own| own.eq_ignore_ascii_case(name))
        };
        if !host.as_ref().is_some_and(|host| is_ours(host.host())) {
            return Err(Problem::new(StatusCode::FORBIDDEN, "this Host is not the server's; `--url` adds one"));
        }
        let is_same = |origin: Uri| {
            origin.authority() == host.as_ref()
                || self
                    .origins
                    .iter()
                    .any(|own| (own.scheme(), own.authority()) == (origin.scheme(), origin.authority()))
        };
        match headers.get_all(header::ORIGIN).iter().all(|origin| Uri::try_from(origin.as_bytes()).is_ok_and(is_same)) {
            true => Ok(()),
            false => Err(Problem::new(StatusCode::FORBIDDEN, "a page from another origin cannot use this server")),
        }
    }
}

impl Service {
    /// What a secret stands for. Digests are compared, so the time taken tells nothing about any secret.
    async fn token(self: &Arc<Self>, secret: &str) -> Result<Option<Token>, Problem> {
        let digest = Token::digest_of(secret);
        let find = |tokens: &[Token]| tokens.iter().find(|token| token.digest == digest).cloned();
        if let Some(token) = find(&self.access.own) {
            return Ok(Some(token));
        }
        if !self.controls.is_remote() {
            return Ok(find(&self.controls.tokens()?));
        }
        let known = locked(&self.access.fetched).as_ref().map(|(when, tokens)| (when.elapsed(), find(tokens)));
        match known {
            Some((age, token @ Some(_))) if age < TOKEN_LIFE => return Ok(token),
            Some((age, None)) if age < RETRY_AFTER => return Ok(None),
            _ => {}
        }
        let (started, tokens) = (Instant::now(), self.off_thread(|service| Ok(service.controls.tokens()?)).await?);
        Ok(find(&locked(&self.access.fetched).insert((started, tokens)).1))
    }
}

/// The secret in `Authorization`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

impl Anyone {
    pub async fn of(service: &Arc<Service>, headers: &HeaderMap, secret: Option<&str>) -> Result<Self, Problem> {
        service.access.check_origin(headers)?;
        let token = match secret {
            Some(secret) => service.token(secret).await?,
            None => None,
        };
        token.map(Self).ok_or_else(|| {
            service.metrics.unauthorised.inc();
            Problem::new(
                StatusCode::UNAUTHORIZED,
                "send a token from `callgate token create` as `Authorization: Bearer`",
            )
        })
    }

    pub fn into_agent(self) -> Result<Agent, Problem> {
        let refusal = || Problem::new(StatusCode::FORBIDDEN, "this needs an agent's token");
        (!self.0.approver).then_some(Agent(self.0)).ok_or_else(refusal)
    }
}

impl FromRequestParts<Arc<Service>> for Anyone {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        let own = parts.headers.get(TOKEN_HEADER).and_then(|secret| secret.to_str().ok());
        Self::of(service, &parts.headers, own.or_else(|| bearer(&parts.headers))).await
    }
}

impl FromRequestParts<Arc<Service>> for Agent {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        Anyone::from_request_parts(parts, service).await?.into_agent()
    }
}

impl FromRequestParts<Arc<Service>> for Approver {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        let Anyone(token) = Anyone::from_request_parts(parts, service).await?;
        let refusal = || Problem::new(StatusCode::FORBIDDEN, "this needs an approver's token");
        token.approver.then_some(Self(token)).ok_or_else(refusal)
    }
}
