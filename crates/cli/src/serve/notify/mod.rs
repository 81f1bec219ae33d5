//! Tells people about questions and alerts. Notices come from the log, so they are masked, and no decision waits for one.

mod channel;
mod notice;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use callgate::Policy;
use callgate::policy::Occasion;
pub use notice::Notice;

use self::channel::{Channel, Message};
use super::Service;
use super::tally::Brief;
use crate::network::random_id;

/// Notices that wait for one channel, and that go into one message.
const QUEUE_LIMIT: usize = 1000;
const MESSAGE_LIMIT: usize = 20;

/// Approvals that are remembered, so that an agent's retries do not announce one again.
const ANNOUNCED_LIMIT: usize = 1000;

/// The pause before the second try, which doubles up to the last: about a quarter of an hour in all.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const TRIES: u32 = 12;

/// How often a webhook gets a checkpoint while there is nothing else to say.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(600);

const FAREWELL: Duration = Duration::from_secs(3);

pub struct Notifier {
    service: Arc<Service>,
    queues: Vec<Queue>,
    announced: VecDeque<String>,
}

struct Queue {
    name: &'static str,
    occasions: Vec<Occasion>,
    notices: SyncSender<Notice>,
    thread: JoinHandle<()>,
}

impl Notifier {
    pub fn new(service: &Arc<Service>, policy: &Policy) -> Result<Self> {
        let mut queues = Vec::new();
        for settings in policy.trusted().flat_map(|layer| &layer.file.notify) {
            let (channel, service, (notices, queue)) =
                (Channel::new(settings)?, Arc::clone(service), mpsc::sync_channel(QUEUE_LIMIT));
            let (name, occasions) = (channel.name(), settings.events.to_vec());
            queues.push(Queue {
                name,
                occasions,
                notices,
                thread: thread::spawn(move || deliver(&service, &channel, &queue)),
            });
        }
        Ok(Self { service: Arc::clone(service), queues, announced: VecDeque::new() })
    }

    /// What is to be said about a record, if anyone listens.
    pub fn notice(&mut self, record: &Brief, line: &[u8]) -> Option<Notice> {
        let occasion =
            notice::occasion(record).filter(|occasion| self.queues.iter().any(|queue| queue.wants(*occasion)))?;
        let notice = Notice::of(occasion, &serde_json::from_slice(line).ok()?, &self.service.address);
        if let Some(id) = notice.approval.as_ref().filter(|_| occasion == Occasion::Approval) {
            (!self.announced.contains(id)).then_some(())?;
            self.announced.truncate(ANNOUNCED_LIMIT);
            self.announced.push_front(id.clone());
        }
        Some(notice)
    }

    pub fn send(&self, notice: Notice) {
        for queue in self.queues.iter().filter(|queue| queue.wants(notice.occasion)) {
            if queue.notices.try_send(notice.clone()).is_err() {
                count(&self.service, queue.name, "dropped", 1);
            }
        }
    }

    /// Gives what is queued a moment to go out.
    pub fn finish(self) {
        let (start, threads) = (Instant::now(), Vec::from_iter(self.queues.into_iter().map(|queue| queue.thread)));
        while start.elapsed() < FAREWELL && !threads.iter().all(JoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Queue {
    fn wants(&self, occasion: Occasion) -> bool {
        self.occasions.is_empty() || self.occasions.contains(&occasion)
    }
}

fn deliver(service: &Service, channel: &Channel, queue: &Receiver<Notice>) {
    let (mut checkpointed, mut sent) = (0, None::<Instant>);
    loop {
        let first = match queue.recv_timeout(CHECKPOINT_EVERY) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        thread::sleep(sent.map(|sent| channel.pace().saturating_sub(sent.elapsed())).unwrap_or_default());
        let notices: Vec<Notice> = first.into_iter().chain(queue.try_iter()).take(MESSAGE_LIMIT).collect();
        let log = service.controls.log().ok().filter(|_| channel.carries_checkpoints());
        let checkpoint = log.and_then(|log| log.checkpoint().ok());
        let end = checkpoint.as_ref().map_or(checkpointed, |checkpoint| checkpoint.seq);
        if std::mem::replace(&mut checkpointed, end) == end && notices.is_empty() {
            continue;
        }
        let message = Message { id: random_id().unwrap_or_default(), notices, checkpoint };
        let is_sent = (0..TRIES).any(|attempt| {
            thread::sleep(FIRST_PAUSE * ((1 << attempt) / 2));
            channel
                .send(&message)
                .inspect_err(
                    |error| tracing::warn!(channel = channel.name(), %error, attempt, "a notice was not delivered"),
                )
                .is_ok()
        });
        count(service, channel.name(), if is_sent { "sent" } else { "dropped" }, message.notices.len());
        sent = Some(Instant::now());
    }
}

fn count(service: &Service, channel: &'static str, fate: &'static str, notices: usize) {
    service.metrics.notices.get_or_create(&[("channel", channel), ("fate", fate)]).inc_by(notices as u64);
}
