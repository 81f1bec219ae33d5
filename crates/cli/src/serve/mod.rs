//! The HTTP door: verdicts for agents, and the console and its API for the people who answer them.

mod access;
mod approvals;
mod body;
mod console;
mod events;
mod metrics;
mod models;
mod notify;
mod oversight;
mod problem;
mod rounds;
mod search;
mod tally;
mod watch;

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::{any, delete, get, post};
use callgate::{Controls, Gate, Token, locked};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use self::access::{Access, Anyone};
use self::problem::{Answer, Problem, Shared, reply};
use crate::arguments::{PolicyOptions, Serve};
use crate::listener;
use crate::network::{self, random_id};
use crate::terminal::{STRONG, paint};

/// Decisions that may block at once. With a database, each holds a connection.
const WORKERS: usize = 16;

/// How long requests get to finish.
const GRACE: Duration = Duration::from_secs(10);

pub struct Service {
    gate: Mutex<Arc<Gate>>,
    options: PolicyOptions,
    controls: Controls,
    access: Access,
    budget: body::Budget,
    rounds: Arc<rounds::Rounds>,
    models: models::Client,
    metrics: metrics::Metrics,
    tally: Mutex<tally::Tally>,
    /// Changes whenever a question is opened or answered, or the kill switch is used.
    changes: tokio::sync::watch::Sender<()>,
    /// Why the policy on disk is not the one in force.
    policy_error: Mutex<Option<String>>,
    /// The store does not answer.
    is_failing: AtomicBool,
    is_closing: AtomicBool,
    /// The agents' files are not on this machine.
    agents_elsewhere: bool,
    /// Where people open the console.
    address: String,
}

pub fn run(Serve { listen, url, remote_agents, store, policy }: Serve) -> Result<()> {
    tracing_subscriber::fmt().json().flatten_event(true).with_target(false).with_writer(std::io::stderr).init();
    let files = getrlimit(Resource::Nofile);
    // If it cannot be raised, there is room for fewer connections.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let controls = store.controls()?;
    let gate = policy.builder().store(&controls).open()?;
    let listen = network::listen_address(&listen)?;
    let socket = listener::bind(listen)?;
    let bound = socket.local_addr()?;
    let address = url.first().map_or_else(|| format!("http://{bound}"), |url| url.trim_end_matches('/').to_owned());
    // Output that is no terminal may be a log, where no token belongs.
    let secret = std::io::stdout().is_terminal().then(random_id).transpose()?;
    let access = Access::new(&url, secret.as_ref().map(|secret| Token::new("terminal", true, secret)))?;
    let service = Arc::new_cyclic(|service| Service {
        access,
        rounds: rounds::Rounds::start(service),
        agents_elsewhere: remote_agents || !bound.ip().is_loopback() || !url.is_empty(),
        gate: Mutex::new(Arc::new(gate)),
        options: policy,
        budget: body::Budget::default(),
        metrics: metrics::Metrics::new(),
        models: models::Client::default(),
        tally: Mutex::default(),
        changes: tokio::sync::watch::Sender::new(()),
        policy_error: Mutex::default(),
        is_failing: AtomicBool::new(false),
        is_closing: AtomicBool::new(false),
        controls,
        address,
    });
    let watcher = watch::start(&service)?;
    let address = &service.address;
    match secret {
        Some(secret) => anstream::println!("Console: {}", paint(STRONG, format_args!("{address}/#token={secret}"))),
        None => println!("Console: {address}/ (`callgate token create NAME --approver` makes a token to sign in with)"),
    }
    tracing::info!(address = %bound, policy = service.gate().policy().hash(), "listening");
    // The other half of the cores is for judging.
    let half = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(half)
        .max_blocking_threads(WORKERS)
        .enable_all()
        .build()?;
    runtime.block_on(serve_until_told(socket, &service))?;
    runtime.shutdown_timeout(GRACE);
    watcher.finish();
    tracing::info!("stopped");
    Ok(())
}

/// Lets open requests finish when the process is told to end.
async fn serve_until_told(socket: std::net::TcpListener, service: &Arc<Service>) -> std::io::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let told = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    };
    let open = listener::serve(socket, routes(Arc::clone(service)), told).await?;
    tracing::info!("finishing open requests");
    service.is_closing.store(true, Ordering::Relaxed);
    service.changes.send_replace(());
    if tokio::time::timeout(GRACE, open.shutdown()).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
    Ok(())
}

fn routes(service: Arc<Service>) -> Router {
    let specification = async |_: Anyone| ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    Router::new()
        .route("/", get(console::page))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics::export))
        .route("/openapi.json", get(specification))
        .route("/v1/events", post(events::decide))
        .route("/v1/approvals", get(approvals::list))
        .route("/v1/approvals/{id}", get(approvals::status).post(approvals::answer))
        .route("/v1/grants", get(approvals::grants))
        .route("/v1/grants/{id}", delete(approvals::revoke))
        .route("/v1/log", get(search::records))
        .route("/v1/log/verify", post(oversight::verify))
        .route("/v1/status", get(oversight::status))
        .route("/v1/overview", get(oversight::overview))
        .route("/v1/stop", post(oversight::stop))
        .route("/v1/resume", post(oversight::resume))
        .route("/{upstream}/v1/{*path}", any(models::proxy))
        .fallback(async |_: Anyone| Problem::new(StatusCode::NOT_FOUND, "no such path; /openapi.json lists them"))
        .method_not_allowed_fallback(async |_: Anyone| {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "not with this method")
        })
        .with_state(service)
}

async fn health(service: Shared) -> Answer {
    match service.is_failing.load(Ordering::Relaxed) {
        true => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the store cannot be used")),
        false => reply(&json!({ "status": "ok" })),
    }
}

impl Service {
    fn gate(&self) -> Arc<Gate> {
        Arc::clone(&locked(&self.gate))
    }

    /// Does work that may block on another thread.
    async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let service = Arc::clone(self);
        let done = tokio::task::spawn_blocking(move || work(&service)).await;
        done.unwrap_or_else(|_| Err(Problem::internal()))
    }
}
