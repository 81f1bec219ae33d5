//! Accepts connections, and lets those that are open finish when the process is told to end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use super::Service;

/// How long requests get to finish.
pub const GRACE: Duration = Duration::from_secs(10);

const CONNECTION_LIMIT: usize = 4096;
const HEAD_LIMIT: usize = 64 << 10;

/// How long a request's head may take, which is also how long an idle connection stays open.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);

pub async fn serve(socket: std::net::TcpListener, routes: Router, service: &Service) -> std::io::Result<()> {
    socket.set_nonblocking(true)?;
    let (listener, open) = (TcpListener::from_std(socket)?, GracefulShutdown::new());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let places = Arc::new(Semaphore::new(connection_limit()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE).max_buf_size(HEAD_LIMIT);
    loop {
        let next = async { (Arc::clone(&places).acquire_owned().await, listener.accept().await) };
        let (place, accepted) = tokio::select! {
            next = next => next,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        };
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection")) else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        // Without this, answers only come later.
        let _ = stream.set_nodelay(true);
        let connection =
            open.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone())));
        tokio::spawn(async move { (connection.await, place) });
    }
    drop(listener);
    tracing::info!("finishing open requests");
    service.is_closing.store(true, Ordering::Relaxed);
    service.changes.send_replace(());
    if tokio::time::timeout(GRACE, open.shutdown()).await.is_err() {
        tracing::warn!("some requests did not finish in time");
    }
    Ok(())
}

/// Connections must leave file descriptors for the store.
fn connection_limit() -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    // If it cannot be raised, the old one counts.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    getrlimit(Resource::Nofile).current.map_or(CONNECTION_LIMIT, |files| (files as usize / 3).min(CONNECTION_LIMIT))
}
