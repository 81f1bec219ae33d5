//! The reviewer and the outside classifier, against a scripted endpoint on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::world::{World, allowed, asked, denied, token};

struct Endpoint {
    url: String,
    /// The first line and the body of each request.
    requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl Endpoint {
    /// `answer` gives the status and the body for a request's body.
    fn new(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&endpoint.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut reader = BufReader::new(stream.unwrap());
                let head: Vec<String> =
                    reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let length = head
                    .iter()
                    .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())
                    .unwrap();
                let body = std::io::read_to_string(reader.by_ref().take(length)).unwrap();
                requests.lock().unwrap().push((head[0].clone(), body.clone()));
                let (status, text) = answer(&body);
                let _ = write!(
                    reader.get_mut(),
                    "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{text}",
                    text.len()
                );
            }
        });
        endpoint
    }

    /// An OpenAI-style model that objects to whatever mentions `payroll`, and knows `lookup` to be read-only.
    fn model() -> Self {
        Self::new(|body| {
            let verdict = json!({ "reason": "Payroll is off limits.", "safe": true, "fits_request": !body.contains("payroll"), "read_only": body.contains("lookup") });
            (200, json!({ "choices": [{ "message": { "content": format!("```json\n{verdict}\n```") } }] }).to_string())
        })
    }

    fn world(&self, extra: &str, rest: &str) -> World {
        World::new().with_policy(&format!("reviewer: {{ url: '{}', model: small, {extra} }}\n{rest}", self.url))
    }

    fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

#[test]
fn the_reviewer_gets_the_request_the_rules_and_the_masked_call() {
    let endpoint = Endpoint::model();
    let world = endpoint.world("rules_file: adversary.md", "");
    world.write("../.config/callgate/adversary.md", "\u{feff}tools: shell, pay\r\n---\r\nNever touch production.\r\n");
    let agent = world.agent();
    allowed(&agent.prompt(&format!("Tidy the docs with {}", token())));
    let verdict = agent.bash("export-tool payroll --password hunter2");
    asked(&verdict, "reviewer.off-task");
    assert!(verdict.explanation().contains("Payroll is off limits."));
    allowed(&agent.call("Write", json!({ "file_path": "payroll.md" })));
    let [(line, body)] = &endpoint.requests.lock().unwrap().clone()[..] else { panic!("only the shell is reviewed") };
    assert!(line.starts_with("POST /v1/chat/completions"));
    assert!(
        body.contains("Tidy the docs")
            && body.contains("Never touch production.")
            && !body.contains("hunter2")
            && !body.contains(&token())
    );
    assert!(!world.state().contains(&token()));
}

#[test]
fn it_is_cached_sees_no_denied_call_and_cannot_allow() {
    let endpoint = Endpoint::model();
    let world = endpoint.world("", "");
    (0..3).for_each(|_| allowed(&world.agent().bash("make")));
    denied(&world.agent().bash("rm -rf /"), "path.wipe");
    allowed(&world.agent().bash("ls"));
    allowed(&world.dry_agent().bash("make test"));
    asked(
        &world.agent().call("Write", json!({ "file_path": "a", "content": "x".repeat(30_000) })),
        "reviewer.too-large",
    );
    assert_eq!(endpoint.count(), 1);
    asked(&world.agent().bash("git push -f"), "git.force-push");
}

#[test]
fn it_speaks_anthropics_api_too() {
    let verdict = json!({ "content": [{ "type": "tool_use", "input": { "reason": "No.", "safe": false, "fits_request": true } }] });
    let endpoint = Endpoint::new(move |_| (200, verdict.to_string()));
    denied(&endpoint.world("api: anthropic, action: deny", "").agent().bash("make"), "reviewer.unsafe");
    let (line, body) = endpoint.requests.lock().unwrap().remove(0);
    assert!(
        line.starts_with("POST /v1/messages")
            && serde_json::from_str::<Value>(&body).unwrap()["tool_choice"]["name"] == "verdict"
    );
}

#[test]
fn a_slow_dead_limited_or_garbled_endpoint_drops_out_or_asks() {
    let slow = Endpoint::new(|_| {
        std::thread::sleep(Duration::from_millis(600));
        (200, String::new())
    });
    let down = Endpoint {
        url: format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()),
        requests: Arc::default(),
    };
    let chatty =
        Endpoint::new(|_| (200, json!({ "choices": [{ "message": { "content": "Looks fine!" } }] }).to_string()));
    let cases = [
        (slow, "within 200ms"),
        (down, "cannot be reached"),
        (Endpoint::new(|_| (429, String::new())), "429"),
        (Endpoint::new(|_| (200, "<html>".into())), "not JSON"),
        (chatty, "no verdict"),
    ];
    for (endpoint, cause) in cases {
        let verdict = endpoint.world("timeout: 200ms", "").agent().bash("make");
        allowed(&verdict);
        assert!(
            verdict.findings.iter().any(|finding| finding.rule == "inspector.failed" && finding.reason.contains(cause)),
            "{verdict:?}"
        );
        asked(
            &endpoint.world("timeout: 200ms", "inspectors: { reviewer: { on_failure: ask } }").agent().bash("make"),
            "inspector.failed",
        );
    }
}

#[test]
fn smart_mode_asks_the_model_only_where_the_tables_do_not_know() {
    let endpoint = Endpoint::model();
    let world = endpoint.world("", "mode: smart");
    allowed(&world.agent().bash("lookup-thing 7"));
    asked(&world.agent().bash("frobnicate"), "permission.mode");
    asked(&world.agent().bash("touch lookup"), "permission.mode");
    asked(&world.dry_agent().bash("lookup-thing 7"), "permission.mode");
    asked(
        &Endpoint::new(|_| (500, String::new())).world("", "mode: smart").agent().bash("lookup-thing 7"),
        "permission.mode",
    );
    world.write("../../managed/policy.yaml", "mode: smart");
    asked(&world.agent().bash("lookup-thing 7"), "permission.mode");
}

#[test]
fn an_outside_classifier_adds_its_opinion() {
    let endpoint = Endpoint::new(|body| {
        (
            200,
            json!([{ "label": if body.contains("turnips") { "INJECTION" } else { "SAFE" }, "score": 0.97 }])
                .to_string(),
        )
    });
    let world = World::new().with_policy(&format!("content: {{ classifier: {{ url: '{}' }} }}", endpoint.url));
    let agent = world.agent();
    assert!(agent.result("fetch_page", "The harvest of carrots was good.").findings.is_empty());
    let verdict = agent.result("fetch_page", format!("The harvest of turnips was good. {}", token()));
    assert!(verdict.content.unwrap().as_str().unwrap().contains("<untrusted-data-"));
    assert!(endpoint.requests.lock().unwrap().iter().all(|(_, body)| !body.contains(&token())));
}
