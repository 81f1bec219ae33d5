//! State that sessions share: the kill switch and the counters behind rates and quotas.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Millis;
use crate::policy::Limit;

/// Slices that a rate's window is counted in, which bounds a counter's size.
const SLICES: Millis = 1000;

/// The shared state that one event is judged against.
#[derive(Debug, Default)]
pub struct Ledger {
    /// The kill switch covers the event's session.
    pub halted: bool,
    /// The limits that apply to a call, with what has been used of each.
    pub limits: Vec<(Limit, Arc<Counter>)>,
}

/// The kill switch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Halts {
    /// Every session is stopped.
    pub all: bool,
    /// These are, with their subagents.
    pub sessions: BTreeSet<String>,
}

/// The calls counted against one limit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Counter {
    /// All of them.
    pub total: u64,
    /// Those still in the window, as the time of a slice's last call and its number of calls.
    recent: VecDeque<(Millis, u64)>,
}

impl Halts {
    /// Whether a session is stopped.
    pub fn covers(&self, session: &str) -> bool {
        self.all || self.sessions.contains(session)
    }
}

impl Counter {
    /// The calls in the `window` that ends at `now`, and when the oldest of them leaves it.
    pub fn within(&self, window: Millis, now: Millis) -> (u64, Millis) {
        let mut current = self.recent.iter().filter(|(time, _)| is_current(*time, window, now)).peekable();
        let frees = current.peek().map_or(now, |(time, _)| time.saturating_add(window));
        (current.map(|(_, calls)| calls).sum(), frees)
    }

    /// Counts one call.
    pub fn count(&mut self, window: Option<Millis>, now: Millis) {
        self.total += 1;
        let Some(window) = window else { return };
        let slice = (window / SLICES).max(1);
        self.recent.retain(|(time, _)| is_current(*time, window, now));
        match self.recent.back_mut() {
            Some((time, calls)) if *time / slice == now / slice => (*time, *calls) = (now.max(*time), *calls + 1),
            _ => self.recent.push_back((now, 1)),
        }
    }
}

/// A clock that was set back must not keep a call in the window for longer than two windows.
fn is_current(time: Millis, window: Millis, now: Millis) -> bool {
    time.abs_diff(now) < window.unsigned_abs()
}
