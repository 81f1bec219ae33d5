//! Accepts HTTP connections, up to a limit, for the doors that listen on a port.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const CONNECTION_LIMIT: usize = 4096;
const HEAD_LIMIT: usize = 64 << 10;

/// How long a request's head may take, which is also how long an idle connection stays open.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);

pub fn bind(address: SocketAddr) -> Result<std::net::TcpListener> {
    let socket = std::net::TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    // The standard library's queue holds 128, and a client that finds it full tries again only a second later.
    rustix::net::listen(&socket, CONNECTION_LIMIT as i32)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Serves until `stop`, and returns the connections that are still open.
pub async fn serve(socket: std::net::TcpListener, routes: Router, stop: impl Future) -> io::Result<GracefulShutdown> {
    let (listener, open, mut stop) = (TcpListener::from_std(socket)?, GracefulShutdown::new(), pin!(stop));
    let places = Arc::new(Semaphore::new(connection_limit()));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEAD_PATIENCE)
        .max_header_size(HEAD_LIMIT)
        .max_buf_size(HEAD_LIMIT);
    loop {
        let next = async { (Arc::clone(&places).acquire_owned().await, listener.accept().await) };
        let (place, accepted) = tokio::select! {
            next = next => next,
            _ = &mut stop => return Ok(open),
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
}

/// Connections must leave file descriptors for the store.
fn connection_limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(CONNECTION_LIMIT, |files| (files as usize / 3).min(CONNECTION_LIMIT))
}
