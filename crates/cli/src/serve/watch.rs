//! The server's own thread. It follows the log, where the hooks' and the other replicas' records appear too, and
//! notices when the policy changes.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, bail};
use callgate::audit::Follower;
use callgate::{Policy, locked};
use jiff::Timestamp;

use super::Service;
use super::notify::{Notice, Notifier};
use super::tally::{Brief, MINUTES};

const TICK: Duration = Duration::from_millis(100);
const TICKS_BETWEEN_RELOADS: u64 = 3;

/// Records from before the start that are counted into the console's figures.
const BACKFILL_LIMIT: usize = 1_000_000;

pub struct Watcher {
    running: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

struct Watch<'w> {
    service: &'w Arc<Service>,
    follower: Follower<'w>,
    notifier: Notifier,
    /// Records up to this one are the backfill's to count.
    backfilled: u64,
    /// Those that could not be claimed yet.
    notices: Vec<Notice>,
    /// The hash of the policy that was on disk at the last look.
    last_read: String,
}

/// Returns once the log is being followed, so that no record of the server's own is missed.
pub fn start(service: &Arc<Service>) -> Result<Watcher> {
    let (service, (running, stopped), (ready, started)) = (Arc::clone(service), mpsc::channel(), mpsc::channel());
    let thread = thread::spawn(move || match Watch::new(&service) {
        Ok(watch) => {
            drop(ready);
            watch.run(&stopped);
        }
        Err(error) => _ = ready.send(error),
    });
    started.recv().map_or(Ok(Watcher { running, thread }), Err)
}

impl Watcher {
    pub fn finish(self) {
        drop(self.running);
        // A panic there has been reported.
        let _ = self.thread.join();
    }
}

impl<'w> Watch<'w> {
    fn new(service: &'w Arc<Service>) -> Result<Self> {
        let log = service.controls.log()?;
        let follower = log.follow()?;
        let newest = log.backwards(None)?.next().transpose()?.unwrap_or_default();
        let backfilled = serde_json::from_slice::<Brief>(&newest).map_or(0, |record| record.seq);
        let counting = Arc::clone(service);
        thread::spawn(move || backfill(&counting, backfilled));
        let notifier = Notifier::new(service, service.gate().policy())?;
        Ok(Self { service, follower, notifier, backfilled, notices: Vec::new(), last_read: String::new() })
    }

    fn run(mut self, stopped: &mpsc::Receiver<()>) {
        for tick in 0_u64.. {
            let is_last = stopped.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout);
            let followed = self.follow();
            match (self.service.is_failing.swap(followed.is_err(), Ordering::Relaxed), followed) {
                (false, Err(error)) => tracing::error!(%error, "the store cannot be used, so every event is refused"),
                (true, Ok(())) => tracing::info!("the store answers again"),
                _ => {}
            }
            if is_last {
                return self.notifier.finish();
            }
            if tick % TICKS_BETWEEN_RELOADS == 0 {
                self.reload();
            }
        }
    }

    fn follow(&mut self) -> Result<()> {
        let service = self.service;
        if service.is_failing.load(Ordering::Relaxed) {
            // Following takes no lock, so it would not show that a stuck process still holds one.
            service.controls.claim_alerts(0)?;
        }
        let lines = (self.follower)()?;
        let (mut tally, mut has_news) = (locked(&service.tally), false);
        for (line, record) in lines.iter().filter_map(|line| Some((line, serde_json::from_slice::<Brief>(line).ok()?)))
        {
            if record.seq > self.backfilled {
                tally.count(&record);
            }
            has_news |= record.r#type == "control";
            self.notices.extend(self.notifier.notice(&record, line));
        }
        drop(tally);
        if has_news {
            service.changes.send_replace(());
        }
        if let Some(last) = self.notices.last() {
            let claimed = service.controls.claim_alerts(last.seq)?;
            self.notices.drain(..).filter(|notice| notice.seq > claimed).for_each(|notice| self.notifier.send(notice));
        }
        Ok(())
    }

    fn reload(&mut self) {
        let (service, current) = (self.service, self.service.gate());
        current.forget_projects();
        let mut load = || {
            let gate = service.options.builder().store(&service.controls).open()?;
            let is_changed = gate.policy().hash() != current.policy().hash();
            if let Some(file) = is_changed.then(|| lost_file(current.policy(), gate.policy())).flatten() {
                bail!("{file} is gone or empty; to have no rules in it, write `version: 1`");
            }
            // A file may be read while it is half written, so a change counts when it is seen twice.
            if std::mem::replace(&mut self.last_read, gate.policy().hash().to_owned()) == self.last_read && is_changed {
                self.notifier = Notifier::new(service, gate.policy())?;
                tracing::info!(policy = gate.policy().hash(), "the policy was reloaded");
                *locked(&service.gate) = Arc::new(gate);
            }
            anyhow::Ok(())
        };
        let error = load().err().map(|error| current.masked(&error.to_string()));
        if std::mem::replace(&mut *locked(&service.policy_error), error.clone()) != error
            && let Some(error) = error
        {
            tracing::error!(error, "the policy is not valid, so the last good one stays in force");
            self.notifier.send(Notice::failure(format!(
                "The policy is not valid, so the last good one stays in force: {error}"
            )));
        }
    }
}

/// A file of the old policy that has not been edited but lost, as in a deploy that failed halfway.
fn lost_file<'p>(old: &'p Policy, new: &Policy) -> Option<&'p str> {
    let is_dropped_base = |file: &str| {
        let was_base = old.layers().iter().flat_map(|layer| layer.bases()).any(|base| file.ends_with(base));
        was_base && new.layers().iter().all(|layer| layer.name != file)
    };
    let is_blank = |file: &str| !std::fs::read(file).is_ok_and(|bytes| !bytes.trim_ascii().is_empty());
    old.layers()
        .iter()
        .map(|layer| layer.name.as_str())
        .find(|file| *file != "options" && is_blank(file) && !is_dropped_base(file))
}

fn backfill(service: &Service, through: u64) -> Result<()> {
    let since = Timestamp::now().as_second() - MINUTES * 60;
    for line in service.controls.log()?.backwards(Some(through + 1))?.take(BACKFILL_LIMIT) {
        match serde_json::from_slice::<Brief>(&line?) {
            Ok(record) if record.time.as_second() < since => break,
            Ok(record) => locked(&service.tally).count(&record),
            Err(_) => {}
        }
    }
    Ok(())
}
