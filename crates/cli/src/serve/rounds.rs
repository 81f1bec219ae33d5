//! Small events queue for a thread that judges all that are waiting together. They then share one lock and one write,
//! and the code that judges them stays in the processor's caches.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use callgate::{Decision, Door, Event, locked};
use tokio::sync::oneshot;

use super::Service;

const ROUND_LIMIT: usize = 64;

/// How long events wait behind a round that is slow, as one that asks git can be, before a second thread takes them.
const PATIENCE: Duration = Duration::from_millis(25);

type Job = (&'static Door, Arc<Event>, oneshot::Sender<Decision>);

pub struct Rounds(Sender<Job>);

impl Rounds {
    pub fn start(service: &Weak<Service>) -> Self {
        let (sender, queue) = mpsc::channel();
        let queue = Arc::new(Mutex::new(queue));
        let (first, second) = ((Weak::clone(service), Arc::clone(&queue)), (Weak::clone(service), queue));
        thread::spawn(move || {
            let next = || waiting(&locked(&first.1), true);
            while judge(&first.0, next()) {}
        });
        thread::spawn(move || {
            loop {
                let jobs = second.1.try_lock().map(|queue| waiting(&queue, false)).unwrap_or_default();
                let is_behind = jobs.len() == ROUND_LIMIT;
                if !judge(&second.0, jobs) || !is_behind {
                    thread::sleep(PATIENCE);
                }
            }
        });
        Self(sender)
    }

    pub async fn decide(&self, door: &'static Door, event: &Arc<Event>) -> Option<Decision> {
        let (sender, decision) = oneshot::channel();
        self.0.send((door, Arc::clone(event), sender)).ok()?;
        decision.await.ok()
    }
}

fn waiting(queue: &Receiver<Job>, blocks: bool) -> Vec<Job> {
    blocks.then(|| queue.recv().ok()).flatten().into_iter().chain(queue.try_iter()).take(ROUND_LIMIT).collect()
}

/// Returns whether there was anything to do.
fn judge(service: &Weak<Service>, jobs: Vec<Job>) -> bool {
    let Some(service) = service.upgrade().filter(|_| !jobs.is_empty()) else { return false };
    let rounds = jobs.chunk_by(|one, next| one.0.name == next.0.name);
    let decisions =
        rounds.flat_map(|round| service.decide_here(round[0].0, &Vec::from_iter(round.iter().map(|job| &*job.1))));
    // Whoever has hung up needs no answer.
    Vec::from_iter(decisions).into_iter().zip(jobs).for_each(|(decision, job)| _ = job.2.send(decision));
    true
}
