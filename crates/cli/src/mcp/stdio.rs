//! Serves one client on standard input and output.

use std::io::{self, BufReader, Write};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;

use super::Guard;
use super::flight::{Flight, Sink};
use super::message::{self, INVALID_REQUEST, Message, TOO_LARGE};
use super::proxy::Proxy;
use super::watch::TICK;

/// How long requests are still answered after the server has ended, so that the client learns why it did.
const LINGER: Duration = Duration::from_secs(1);

/// How long a client that has closed its side still gets answers, as one at the end of a pipe expects.
const DRAIN: Duration = Duration::from_secs(10);

pub fn serve(guard: Arc<Guard>) -> Result<()> {
    let proxy = Proxy::start(guard)?;
    // A client that has stopped reading closes its input too.
    let sink: Sink = Arc::new(|message| _ = io::stdout().write_all(&message.bytes));
    proxy.state().standing = Some(Arc::clone(&sink));
    let (reader, (reading, closed)) = (Arc::clone(&proxy), mpsc::channel::<()>());
    thread::spawn(move || {
        let (_reading, mut input) = (reading, BufReader::with_capacity(1 << 16, io::stdin()));
        while let Ok(Some(line)) = message::read_line(&mut input) {
            match line.map(|line| (!line.trim_ascii().is_empty()).then(|| Message::parse(line))) {
                Ok(Some(Ok(message))) => reader.accept(message, &sink),
                Ok(Some(Err(flaw))) => flaw.answers().into_iter().for_each(&*sink),
                Ok(None) => {}
                Err(()) => sink(Message::error(
                    &Value::Null,
                    INVALID_REQUEST,
                    &format!("callgate does not pass on {TOO_LARGE}."),
                )),
            }
        }
    });
    let ended = || proxy.state().ended.clone();
    while closed.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) && ended().is_none() {}
    let start = Instant::now();
    while start.elapsed() < DRAIN && !proxy.flights(Flight::is_timed).is_empty() {
        thread::sleep(TICK / 20);
    }
    let failure = ended().inspect(|_| _ = closed.recv_timeout(LINGER));
    proxy.close();
    if let Some(reason) = failure { bail!("{reason}") } else { Ok(()) }
}
