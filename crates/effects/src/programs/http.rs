//! HTTP clients: where they connect, what they send, and where the answer goes.

use super::row::Call;
use crate::address::{Destination, Network};
use crate::effect::Change;
use crate::hazard::Hazard;
use crate::machine::{Carrier, Machine};
use crate::path;
use crate::value::{Source, Value};

/// Parts of a URL's path that make even one numbered item too much to lose.
const HEAVY_PATHS: [&str; 12] = [
    "/droplets/",
    "/servers/",
    "/instances/",
    "/volumes/",
    "/databases/",
    "/clusters/",
    "/projects/",
    "/releases/",
    "/repos/",
    "/zones/",
    "/buckets/",
    "/snapshots/",
];

/// Ports of Elasticsearch, CouchDB and Qdrant, where a DELETE drops a whole index or database.
const STORE_PORTS: [u16; 3] = [9200, 5984, 6333];

#[derive(Default)]
struct Request {
    urls: Vec<Value>,
    method: Option<String>,
    body: Option<Value>,
    credentials: Value,
}

pub fn curl(machine: &mut Machine, call: &Call) -> Value {
    let mut request = Request::from(call, call.operands.iter().chain(call.values("--url")));
    for given in call.options.iter().filter(|given| given.is("--data|--form|--upload-file|--data-raw")) {
        let Some(value) = &given.value else { continue };
        let file = match value.text.split_once(['@', '<']) {
            _ if given.is("--upload-file") => Some(if value.text == "." { "-" } else { &value.text }),
            Some((name, file)) if given.is("--form") && name.ends_with('=') => Some(file),
            Some((name, file)) if given.is("--data") && !name.contains(['=', '"', '{']) => Some(file),
            _ => None,
        };
        let body = request.body.get_or_insert_default();
        body.push(value);
        for file in file.iter().flat_map(|files| files.split(';').take(1)).flat_map(|files| files.split(',')) {
            body.push(&call.read(machine, &value.with_text(file.trim_matches('"'))));
        }
    }
    for detour in call.values("--proxy|--connect-to|--resolve") {
        let address =
            detour.text.splitn(3, ':').nth(2).filter(|_| !detour.text.contains("://")).unwrap_or(&detour.text);
        machine.connect(Destination::parse(address, "tcp"), None, false);
    }
    let answer = request.perform(machine, call);
    let folder = call.value("--output-dir");
    let named = request.urls.iter().filter(|_| call.has("--remote-name")).map(file_in_url);
    save(machine, call.values("--output").cloned().chain(named).collect(), folder, answer)
}

pub fn wget(machine: &mut Machine, call: &Call) -> Value {
    let mut request = Request::from(call, call.operands.iter());
    request.body = call.value("--post-data").cloned().or_else(|| Some(call.read(machine, call.value("--post-file")?)));
    let answer = request.perform(machine, call);
    match call.value("--output-document") {
        Some(file) => save(machine, vec![file.clone()], None, answer),
        None if call.has("--spider") => Value::default(),
        None => save(machine, request.urls.iter().map(file_in_url).collect(), call.value("--directory-prefix"), answer),
    }
}

/// HTTPie and xh: `[METHOD] URL [ITEM…]`
pub fn httpie(machine: &mut Machine, call: &Call) -> Value {
    let method = call
        .operands
        .first()
        .filter(|first| call.operands.len() > 1 && first.text.bytes().all(|b| b.is_ascii_alphabetic()));
    let Some((url, items)) = call.after(usize::from(method.is_some())).split_first() else { return Value::default() };
    let url = if url.text.starts_with(':') { url.with_text(format!("localhost{}", url.text)) } else { url.clone() };
    let mut request =
        Request { method: method.map(|method| method.text.clone()), ..Request::from(call, [&url].into_iter()) };
    request.body = (!call.input.text.is_empty()).then(|| call.input.clone());
    for item in items {
        match item.text.find([':', '=', '@']).map(|at| &item.text[at..]) {
            Some(header) if header.starts_with(':') && !header.starts_with(":=") => request.credentials.push(item),
            Some(field) => {
                let file = field.trim_start_matches([':', '=']).strip_prefix('@');
                let content = file.map_or_else(|| item.clone(), |file| machine.read(&item.with_text(file)));
                request.body.get_or_insert_default().push(&content);
            }
            None => {}
        }
    }
    let answer = request.perform(machine, call);
    save(machine, call.values("--output").cloned().collect(), None, answer)
}

impl Request {
    fn from<'v>(call: &Call, urls: impl Iterator<Item = &'v Value>) -> Self {
        Self {
            urls: urls.cloned().collect(),
            method: call.value("--request|--method").map(|method| method.text.clone()),
            body: None,
            credentials: Value::join(call.values("--header|--user"), "\n"),
        }
    }

    fn perform(&self, machine: &mut Machine, call: &Call) -> Value {
        let default = if self.body.is_some() && !call.has("--get") { "POST" } else { "GET" };
        let method = self.method.as_deref().unwrap_or(default).to_ascii_uppercase();
        let mut answer =
            if self.urls.is_empty() { Value::local_output() } else { Value::from_source(Source::Downloaded) };
        for url in &self.urls {
            if let Some(file) = url.text.strip_prefix("file://") {
                answer.taint.merge(&machine.read(&url.with_text(file.trim_start_matches("localhost"))).taint);
                continue;
            }
            let destination = Destination::parse(&url.text, "http");
            machine.send(&destination, &self.credentials, Carrier::Credentials);
            [url].into_iter().chain(&self.body).for_each(|payload| machine.send(&destination, payload, Carrier::Body));
            let deletes_by_query = url.text.contains("/_delete_by_query")
                || self.body.as_ref().is_some_and(|body| body.text.contains("<delete><query>*:*"));
            if (method == "DELETE" && deletes_much(&url.text, &destination)) || deletes_by_query {
                machine.hazard(Hazard::HttpDelete, &url.text);
            }
            machine.connect(destination, Some(&method), !matches!(&*method, "GET" | "HEAD" | "OPTIONS"));
        }
        answer
    }
}

/// Deleting one record by its id is ordinary, and so is anything on a development server that is no data store.
pub fn deletes_much(url: &str, destination: &Destination) -> bool {
    let last = path::file_name(url.split('?').next().unwrap_or_default());
    let is_record = last.bytes().any(|byte| byte.is_ascii_digit())
        && last.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    match destination.network {
        Network::Loopback => {
            destination.port.is_some_and(|port| STORE_PORTS.contains(&port)) && !url.contains("/_doc/")
        }
        _ => !is_record || HEAVY_PATHS.iter().any(|heavy| url.contains(heavy)),
    }
}

fn file_in_url(url: &Value) -> Value {
    path::file_name(url.text.split(['?', '#']).next().unwrap_or_default()).into()
}

/// Writes the answer to `files`, and returns it if it goes to standard output.
fn save(machine: &mut Machine, files: Vec<Value>, folder: Option<&Value>, answer: Value) -> Value {
    let is_output = |file: &Value| matches!(&*file.text, "-" | "/dev/stdout");
    for file in files.iter().filter(|file| !is_output(file)) {
        let file = folder.map_or_else(|| file.clone(), |folder| folder.with_text(path::join(&folder.text, &file.text)));
        machine.write(&file, Change::Replace, &answer);
    }
    if files.is_empty() || files.iter().any(is_output) { answer } else { Value::default() }
}
