//! A person's controls: approvals, the kill switch, and trust in a project's policy. Each use is recorded.

use std::path::Path;
use std::sync::Arc;

use callgate_core::approvals::{Approval, Approvals, Grant, Scope};
use callgate_core::ledger::Halts;
use callgate_core::policy::Layer;
use callgate_store::{Document, Store, StoreError};
use jiff::Timestamp;

use crate::audit::{Log, Record};
use crate::policies::{self, TRUST, Trust};
use crate::{Error, Folders};

pub const APPROVALS: &str = "approvals";
const ALERTED: &str = "alerted";
const HALTS: &str = "halts";

type Loaded<D> = Result<Arc<D>, StoreError>;

/// Access to the store that needs no policy, so that it works while one is broken.
#[derive(Clone)]
pub struct Controls {
    pub(crate) store: Arc<Store>,
    /// Whom the log names for each use.
    pub(crate) person: Option<String>,
}

impl Controls {
    /// Opens the state folder.
    pub fn open(folders: &Folders) -> Result<Self, Error> {
        Ok(Self { store: Store::open(&folders.state)?.into(), person: None })
    }

    /// Connects to a PostgreSQL database. The store's key derives from `secret`; without one it is kept in there.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str, secret: Option<&str>) -> Result<Self, Error> {
        Ok(Self { store: Store::connect(url, secret)?.into(), person: None })
    }

    /// The same controls, whose uses are recorded under this name.
    #[must_use]
    pub fn used_by(&self, person: &str) -> Self {
        Self { person: Some(person.to_owned()), ..self.clone() }
    }

    /// Whether each use waits for the network.
    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    /// Adds a record to the log. The caller has masked it.
    pub fn record(&self, record: Record) -> Result<(), Error> {
        Ok(self.store.begin()?.commit([record])?)
    }

    /// The open questions and the answers, as they are stored.
    pub fn approvals(&self) -> Result<Arc<Approvals>, Error> {
        Ok(self.store.load(APPROVALS)?)
    }

    /// Claims the records up to `seq` for sending alerts about, so that of several servers only one does. Returns the
    /// last that was claimed before.
    pub fn claim_alerts(&self, seq: u64) -> Result<u64, Error> {
        let mut transaction = self.store.begin()?;
        let claimed = *transaction.load::<u64>(ALERTED)?;
        transaction.save(ALERTED, claimed.max(seq))?;
        Ok(transaction.commit_unrecorded().map(|()| claimed)?)
    }

    /// The audit log.
    pub fn log(&self) -> Result<&dyn Log, Error> {
        self.store.log().ok_or_else(|| Error::NotFound("a dry run keeps no log".to_owned()))
    }

    /// The questions that wait for an answer, oldest first.
    pub fn pending(&self) -> Result<Vec<Approval>, Error> {
        Ok(self.approvals()?.open(now()).cloned().collect())
    }

    /// The answers that stand.
    pub fn grants(&self) -> Result<Vec<Grant>, Error> {
        Ok(self.approvals()?.standing(now()).cloned().collect())
    }

    /// Answers a question, and returns it.
    pub fn answer(&self, id: &str, allows: bool, scope: Scope) -> Result<Approval, Error> {
        let note = format!("{} {id} ({scope:?})", if allows { "approved" } else { "denied" }).to_lowercase();
        self.change(APPROVALS, note, |approvals: &mut Approvals| {
            let missing = || {
                Error::NotFound(format!(
                    "no approval `{id}` is waiting; it may have expired. `callgate approvals` lists them"
                ))
            };
            approvals.answer(id, allows, scope, now()).ok_or_else(missing)
        })
    }

    /// Takes an answer back.
    pub fn revoke(&self, id: &str) -> Result<(), Error> {
        self.change(APPROVALS, format!("revoked {id}"), |approvals: &mut Approvals| {
            approvals
                .revoke(id)
                .then_some(())
                .ok_or_else(|| Error::NotFound(format!("no answer `{id}` stands; `callgate grants` lists them")))
        })
    }

    /// The kill switch.
    pub fn halts(&self) -> Result<Halts, Error> {
        Ok(Arc::unwrap_or_clone(halts(&self.store)?))
    }

    /// Stops one session with its subagents, or every session. That works on a full disk and past a stuck lock too.
    pub fn stop(&self, session: Option<&str>) -> Result<(), Error> {
        let stopped = self.switch(format!("stopped {}", session.unwrap_or("every session")), |halts| {
            halts.all |= session.is_none();
            halts.sessions.extend(session.map(str::to_owned));
            Ok(())
        });
        match stopped {
            Err(error) if session.is_none() && !self.is_remote() => self.store.spoil(HALTS).map_err(|_| error),
            stopped => stopped,
        }
    }

    /// Lets one session, or every session, go on.
    pub fn resume(&self, session: Option<&str>) -> Result<(), Error> {
        self.switch(format!("resumed {}", session.unwrap_or("every session")), |halts| {
            match session {
                None => *halts = Halts::default(),
                Some(_) if halts.all => {
                    return Err(Error::NotFound("every session is stopped; `callgate resume` lifts that".to_owned()));
                }
                Some(session) if !halts.sessions.remove(session) => {
                    return Err(Error::NotFound(format!("session `{session}` is not stopped")));
                }
                Some(_) => {}
            }
            Ok(())
        })
    }

    fn switch(&self, note: String, change: impl FnOnce(&mut Halts) -> Result<(), Error>) -> Result<(), Error> {
        self.change_as_read(HALTS, on_if_damaged, note, change)
    }

    /// Trusts a project's policy file as it is now, and returns what it says.
    pub fn trust(&self, file: &Path) -> Result<Layer, Error> {
        let name = file.to_string_lossy();
        let layer = policies::trusted_project_layer(&name, &policies::read(file)?)?;
        self.change(TRUST, format!("trusted {name}"), |trust: &mut Trust| {
            Ok(trust.insert(name.to_string(), hex::encode(layer.digest)))
        })?;
        Ok(layer)
    }

    /// Takes that trust back.
    pub fn distrust(&self, file: &Path) -> Result<(), Error> {
        let name = file.to_string_lossy();
        self.change(TRUST, format!("no longer trusts {name}"), |trust: &mut Trust| {
            trust.remove(&*name).map(drop).ok_or_else(|| Error::NotFound(format!("{name} is not trusted")))
        })
    }

    pub(crate) fn change<D: Document + Clone, T>(
        &self,
        name: &str,
        note: String,
        change: impl FnOnce(&mut D) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.change_as_read(name, |loaded| loaded, note, change)
    }

    fn change_as_read<D: Document + Clone, T>(
        &self,
        name: &str,
        read: fn(Loaded<D>) -> Loaded<D>,
        note: String,
        change: impl FnOnce(&mut D) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut transaction = self.store.begin()?;
        let mut document = Arc::unwrap_or_clone(read(transaction.load(name))?);
        let outcome = change(&mut document)?;
        transaction.save(name, document)?;
        transaction
            .commit([Record { user: self.person.as_deref().map(Into::into), ..Record::note("control", note) }])?;
        Ok(outcome)
    }
}

pub fn halts(store: &Store) -> Loaded<Halts> {
    on_if_damaged(store.load(HALTS))
}

fn on_if_damaged(loaded: Loaded<Halts>) -> Loaded<Halts> {
    match loaded {
        Err(StoreError::Damaged { .. }) => Ok(Halts { all: true, ..Halts::default() }.into()),
        loaded => loaded,
    }
}

fn now() -> callgate_core::Millis {
    Timestamp::now().as_millisecond()
}
