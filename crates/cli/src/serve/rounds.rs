//! Small events queue for threads that judge all that are waiting together. They then share one lock and one write,
//! and the code that judges them stays in the processor's caches.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use callgate::{Decision, Door, Event, locked};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Service;

/// A longer round would leave the other cores without work while its clients wait.
const ROUND_LIMIT: usize = 8;

/// They all write under one lock, so more would only queue.
const THREAD_LIMIT: usize = 4;

/// When no round has begun for this long, those in progress are waiting, as for git, and another thread steps in.
const STALL: Duration = Duration::from_millis(1);
const HELPER_LIMIT: usize = 16;

type Job = (&'static Door, Arc<Event>, oneshot::Sender<Decision>);

pub struct Rounds {
    service: Weak<Service>,
    queue: Mutex<Queue>,
    has_jobs: Condvar,
}

struct Queue {
    jobs: VecDeque<Job>,
    last_round: Instant,
    idle_threads: usize,
    helpers: usize,
}

impl Rounds {
    /// The other half of the cores is for the network.
    pub fn start(service: &Weak<Service>) -> Arc<Self> {
        let queue =
            Mutex::new(Queue { jobs: VecDeque::new(), last_round: Instant::now(), idle_threads: 0, helpers: 0 });
        let rounds = Arc::new(Self { service: Weak::clone(service), queue, has_jobs: Condvar::new() });
        for _ in 0..thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, THREAD_LIMIT)) {
            let rounds = Arc::clone(&rounds);
            thread::spawn(move || {
                loop {
                    rounds.judge(rounds.wait());
                }
            });
        }
        rounds
    }

    pub async fn decide(self: &Arc<Self>, door: &'static Door, event: &Arc<Event>) -> Option<Decision> {
        let (sender, decision) = oneshot::channel();
        let is_idle = {
            let mut queue = locked(&self.queue);
            queue.jobs.push_back((door, Arc::clone(event), sender));
            queue.idle_threads > 0
        };
        if is_idle {
            self.has_jobs.notify_one();
        }
        let (mut decision, mut patience) = (pin!(decision), STALL);
        loop {
            if let Ok(decision) = timeout(patience, &mut decision).await {
                return decision.ok();
            }
            self.step_in();
            patience += patience / 2;
        }
    }

    fn step_in(self: &Arc<Self>) {
        let mut queue = locked(&self.queue);
        if queue.last_round.elapsed() > STALL && !queue.jobs.is_empty() && queue.helpers < HELPER_LIMIT {
            queue.helpers += 1;
            let (rounds, jobs) = (Arc::clone(self), take(queue));
            thread::spawn(move || {
                rounds.judge(jobs);
                locked(&rounds.queue).helpers -= 1;
            });
        }
    }

    fn wait(&self) -> Vec<Job> {
        let mut queue = locked(&self.queue);
        queue.idle_threads += 1;
        let mut queue =
            self.has_jobs.wait_while(queue, |queue| queue.jobs.is_empty()).unwrap_or_else(PoisonError::into_inner);
        queue.idle_threads -= 1;
        take(queue)
    }

    fn judge(&self, jobs: Vec<Job>) {
        let Some(service) = self.service.upgrade() else { return };
        let rounds = jobs.chunk_by(|one, next| one.0.name == next.0.name);
        let decisions =
            rounds.flat_map(|round| service.decide_here(round[0].0, &Vec::from_iter(round.iter().map(|job| &*job.1))));
        // Whoever has hung up needs no answer.
        Vec::from_iter(decisions).into_iter().zip(jobs).for_each(|(decision, job)| _ = job.2.send(decision));
    }
}

fn take(mut queue: MutexGuard<Queue>) -> Vec<Job> {
    queue.last_round = Instant::now();
    let count = queue.jobs.len().min(ROUND_LIMIT);
    queue.jobs.drain(..count).collect()
}
