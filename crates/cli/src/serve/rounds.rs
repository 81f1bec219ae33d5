//! Small events queue for threads that judge all that are waiting together. They then share one lock and one write,
//! and the code that judges them stays in the processor's caches.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use callgate::{Decision, Door, Event, locked};
use tokio::sync::oneshot;

use super::Service;

/// A longer round would leave the other cores without work while its clients wait.
const ROUND_LIMIT: usize = 8;

/// They all write under one lock, so more would only queue.
const THREAD_LIMIT: usize = 4;

type Job = (&'static Door, Arc<Event>, oneshot::Sender<Decision>);

pub struct Rounds(Sender<Job>);

impl Rounds {
    pub fn start(service: &Weak<Service>) -> Self {
        let (sender, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        // A round that asks git is slow, so there are at least two.
        for _ in 0..thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, THREAD_LIMIT)) {
            let (service, queue) = (Weak::clone(service), Arc::clone(&queue));
            thread::spawn(move || while judge(&service, waiting(&queue)) {});
        }
        Self(sender)
    }

    pub async fn decide(&self, door: &'static Door, event: &Arc<Event>) -> Option<Decision> {
        let (sender, decision) = oneshot::channel();
        self.0.send((door, Arc::clone(event), sender)).ok()?;
        decision.await.ok()
    }
}

fn waiting(queue: &Mutex<Receiver<Job>>) -> Vec<Job> {
    let queue = locked(queue);
    queue.recv().into_iter().chain(queue.try_iter()).take(ROUND_LIMIT).collect()
}

/// Returns whether the server goes on.
fn judge(service: &Weak<Service>, jobs: Vec<Job>) -> bool {
    let Some(service) = service.upgrade().filter(|_| !jobs.is_empty()) else { return false };
    let rounds = jobs.chunk_by(|one, next| one.0.name == next.0.name);
    let decisions =
        rounds.flat_map(|round| service.decide_here(round[0].0, &Vec::from_iter(round.iter().map(|job| &*job.1))));
    // Whoever has hung up needs no answer.
    Vec::from_iter(decisions).into_iter().zip(jobs).for_each(|(decision, job)| _ = job.2.send(decision));
    true
}
