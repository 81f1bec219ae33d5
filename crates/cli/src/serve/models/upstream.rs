//! The way to a provider. Its address comes from the policy alone, and no error names it or a key.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use callgate::Token;

use crate::serve::Service;
use crate::serve::access::{Agent, Anyone, TOKEN_HEADER, bearer};
use crate::serve::problem::Problem;

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// A model may think for a long time before it says anything.
const SILENCE_PATIENCE: Duration = Duration::from_secs(1800);

const KEY_HEADER: &str = "x-api-key";

/// They are about one connection, or about a body that may be changed.
const HOP_HEADERS: &str = "host connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding \
    upgrade expect content-length accept-encoding cookie set-cookie origin";

/// Made at the first use, as that reads the system's certificates.
#[derive(Default)]
pub struct Client(OnceLock<Option<reqwest::Client>>);

pub struct Target {
    url: String,
    headers: HeaderMap,
}

impl Client {
    fn get(&self) -> Result<&reqwest::Client, Problem> {
        let client = self.0.get_or_init(|| {
            let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
            client.connect_timeout(CONNECT_PATIENCE).read_timeout(SILENCE_PATIENCE).build().ok()
        });
        client.as_ref().ok_or_else(|| fault("cannot be reached, as this machine has no root certificates"))
    }
}

impl Target {
    /// The agent's token comes in a header of its own, or else in the place of the provider's key.
    pub async fn admit(service: &Arc<Service>, head: &Parts, name: &str, path: &str) -> Result<(Token, Self), Problem> {
        let given = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
        let secret = given(TOKEN_HEADER).or(given(KEY_HEADER)).or(bearer(&head.headers));
        let Agent(token) = Anyone::of(service, &head.headers, secret)
            .await
            .map_err(|problem| match problem.status {
                StatusCode::UNAUTHORIZED => {
                    Problem::new(problem.status, "send a token from `callgate token create` as `X-Callgate-Token`")
                }
                _ => problem,
            })?
            .into_agent()?;
        let gate = service.gate();
        let unknown = || Problem::new(StatusCode::NOT_FOUND, "the policy's `models.upstreams` has no such name");
        let (base, key_variable) = gate.policy().upstream(name).ok_or_else(unknown)?;
        if head.headers.contains_key(header::CONTENT_ENCODING) {
            return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the request uncompressed"));
        }
        let mut headers = end_to_end(&head.headers);
        let holds_token = |value: &HeaderValue| {
            secret.zip(value.to_str().ok()).is_some_and(|(secret, value)| value.split(' ').any(|word| word == secret))
        };
        let own = [header::AUTHORIZATION.as_str(), KEY_HEADER]
            .map(|name| headers.get(name).is_some_and(holds_token).then_some(name));
        own.into_iter().flatten().for_each(|name| drop(headers.remove(name)));
        if let Some(variable) =
            key_variable.filter(|_| !headers.contains_key(header::AUTHORIZATION) && !headers.contains_key(KEY_HEADER))
        {
            let is_anthropic = headers.contains_key("anthropic-version");
            let (name, scheme) = if is_anthropic {
                (HeaderName::from_static(KEY_HEADER), "")
            } else {
                (header::AUTHORIZATION, "Bearer ")
            };
            let key = std::env::var(variable).ok().and_then(|key| format!("{scheme}{}", key.trim()).try_into().ok());
            headers.insert(
                name,
                key.ok_or_else(|| {
                    Problem::new(
                        StatusCode::INTERNAL_SERVER_ERROR,
                        format!("the server's variable {variable} is not set"),
                    )
                })?,
            );
        }
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok((token, Self { url: format!("{base}/{path}{query}"), headers }))
    }

    pub async fn send(self, service: &Service, method: Method, body: Vec<u8>) -> Result<reqwest::Response, Problem> {
        let client = service.models.get()?;
        let answer = client.request(method, self.url).headers(self.headers).body(body).send().await;
        match answer
            .map_err(|error| fault(if error.is_timeout() { "did not answer in time" } else { "cannot be reached" }))?
        {
            // A client would follow it, past the gate.
            answer if answer.status().is_redirection() => Err(fault("answered with a redirect")),
            answer => Ok(answer),
        }
    }
}

pub fn fault(what: &str) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, format!("callgate: the model's provider {what}"))
}

pub fn head_of(answer: &reqwest::Response) -> Response<()> {
    let mut response = Response::new(());
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), end_to_end(answer.headers()));
    response
}

pub fn passed_on(answer: reqwest::Response) -> Response {
    head_of(&answer).map(|()| Body::new(reqwest::Body::from(answer)))
}

fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let passes = |name: &HeaderName| {
        !callgate::effects::wildcard::among(HOP_HEADERS, name.as_str()) && !name.as_str().starts_with("x-callgate-")
    };
    headers.iter().filter(|(name, _)| passes(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test]
    async fn a_model_may_be_silent_for_half_an_hour_and_no_longer() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let provider = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert!(stream.read(&mut [0; 1024]).unwrap() > 0);
            stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").unwrap();
            stream
        });
        let mut answer = Client::default().get().ok().unwrap().get(url).send().await.unwrap();
        let _open = provider.join().unwrap();
        // From here on, the clock jumps to the next timer.
        tokio::time::pause();
        let start = tokio::time::Instant::now();
        assert!(answer.chunk().await.unwrap_err().is_timeout());
        assert_eq!(start.elapsed().as_secs() / 60, 30);
    }
}
