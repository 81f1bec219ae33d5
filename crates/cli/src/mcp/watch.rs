//! Gives up on requests that have taken too long, and on calls that the kill switch has stopped.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use callgate::ledger::Halts;

use super::flight::{Flight, Passed};
use super::message::Message;
use super::proxy::Proxy;

/// How often requests in flight are held against the clock, the kill switch and a person's answers.
pub const TICK: Duration = Duration::from_millis(100);

/// How long an answer may still take once the server has printed something else in its place.
const AFTER_GARBAGE: Duration = Duration::from_secs(10);

pub fn start(proxy: Weak<Proxy>) {
    thread::spawn(move || {
        while proxy.upgrade().map(|proxy| proxy.review()).is_some() {
            thread::sleep(TICK);
        }
    });
}

impl Proxy {
    pub fn is_halted(&self, halts: &Halts, passed: &Passed) -> bool {
        halts.covers(&passed.call.session) || halts.covers(&self.session)
    }

    fn review(self: Arc<Self>) {
        let flights = self.flights(|flight| flight.heard.is_some());
        let has_calls = flights.iter().any(|flight| flight.passed.is_some())
            || self.state().tasks.iter().any(|task| task.is_running);
        let halts = has_calls.then(|| self.guard.controls.halts().ok()).flatten();
        let mut cancellations = halts.as_ref().map(|halts| self.stop_tasks(halts)).unwrap_or_default();
        for flight in flights {
            let passed = flight.passed.as_ref().filter(|_| flight.method != "tasks/cancel");
            let is_halted = halts.as_ref().zip(passed).is_some_and(|(halts, passed)| self.is_halted(halts, passed));
            let halt = is_halted.then(|| "a person has stopped this session, so the call was cancelled".to_owned());
            let Some(problem) = halt.or_else(|| self.overdue(&flight)) else { continue };
            // The text may have been a slow tool's log line, so a second try gets the full time.
            self.state().chatty |= flight.garbled;
            let answer =
                if is_halted { flight.refusal(&format!("callgate: {problem}.")) } else { flight.error(&problem) };
            self.answer(&flight.id, answer);
            cancellations.extend((flight.method != "initialize").then(|| Message::cancellation(&flight.id, &problem)));
        }
        // A server that hangs may not be reading either.
        if !cancellations.is_empty() {
            thread::spawn(move || cancellations.into_iter().for_each(|message| self.send(message, None)));
        }
    }

    fn overdue(&self, flight: &Flight) -> Option<String> {
        let (silence, server) = (flight.heard.filter(|_| flight.is_timed())?.elapsed(), &self.guard.server);
        if flight.garbled && silence > AFTER_GARBAGE {
            return Some("the server printed text that is not JSON-RPC, and no answer".to_owned());
        }
        (silence > server.patience() && self.state().awaited.is_empty())
            .then(|| format!("the server gave no sign of life for {}; `--timeout` allows it more", server.timeout))
    }
}
