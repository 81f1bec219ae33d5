//! Blocking connections with deadlines. Each drives its own small runtime on the thread that uses it, so a statement
//! costs no hand-over between threads.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::runtime::Runtime;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::{StoreError, locked};

const CONNECT_PATIENCE: Duration = Duration::from_secs(2);
const STATEMENT_PATIENCE: Duration = Duration::from_secs(3);

/// How long after a failure the database is taken to be down, so that callers do not each wait for it.
const REST: Duration = Duration::from_millis(500);

/// A replica that freezes must not keep its locks, and the way of locking needs this isolation.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '2500ms'; \
    SET default_transaction_isolation = 'read committed'; SET client_min_messages = 'error'";

pub type Parameters<'p> = &'p [&'p (dyn ToSql + Sync)];

pub struct Pool {
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Link>>,
    /// When it last failed, and why. While the database stays down, one caller at a time finds that out again.
    down: Mutex<Option<(Instant, String)>>,
}

struct Link {
    client: Client,
    statements: HashMap<&'static str, Statement>,
    runtime: Option<Runtime>,
}

pub struct Connection<'p> {
    pool: &'p Pool,
    link: Option<Link>,
    phase: Phase,
    /// It has come from the pool, and the server may have closed it since.
    is_untried: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Plain,
    Beginning,
    InTransaction,
}

impl Pool {
    pub fn new(url: &str) -> Result<Self, StoreError> {
        let (mut config, tls) = tls::configure(url)?;
        if config.get_application_name().is_none() {
            config.application_name("callgate");
        }
        Ok(Self { config, tls, idle: Mutex::default(), down: Mutex::default() })
    }

    pub fn get(&self) -> Result<Connection<'_>, StoreError> {
        let idle = locked(&self.idle).pop();
        let is_untried = idle.is_some();
        Ok(Connection {
            pool: self,
            link: Some(idle.map_or_else(|| self.open(), Ok)?),
            phase: Phase::Plain,
            is_untried,
        })
    }

    pub fn transaction(&self) -> Result<Connection<'_>, StoreError> {
        let mut connection = self.get()?;
        connection.phase = Phase::Beginning;
        Ok(connection)
    }

    fn open(&self) -> Result<Link, StoreError> {
        if let Some((since, cause)) = &mut *locked(&self.down) {
            if since.elapsed() < REST {
                return Err(StoreError::Database(cause.clone()));
            }
            *since = Instant::now() + CONNECT_PATIENCE;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::Database(error.to_string()))?;
        let client = within(&runtime, CONNECT_PATIENCE, async {
            let (client, connection) = self.config.connect(self.tls.clone()).await?;
            tokio::spawn(connection);
            client.batch_execute(SETTINGS).await.map(|()| client)
        });
        match client {
            Ok(client) => {
                *locked(&self.down) = None;
                Ok(Link { client, statements: HashMap::new(), runtime: Some(runtime) })
            }
            Err(error) => {
                runtime.shutdown_background();
                Err(self.failed(error))
            }
        }
    }

    fn failed(&self, error: Option<tokio_postgres::Error>) -> StoreError {
        let cause = error.map_or_else(|| "it does not answer".to_owned(), |error| cause(&error));
        *locked(&self.down) = Some((Instant::now(), cause.clone()));
        locked(&self.idle).clear();
        StoreError::Database(cause)
    }
}

impl Connection<'_> {
    pub fn query(&mut self, sql: &'static str, parameters: Parameters) -> Result<Vec<Row>, StoreError> {
        self.pipeline([(sql, parameters)]).map(|[rows]| rows)
    }

    /// Runs a last statement and commits.
    pub fn commit_with(&mut self, sql: &'static str, parameters: Parameters) -> Result<(), StoreError> {
        if self.is_untried {
            // What may have been committed must not be tried again.
            self.query("SELECT", &[])?;
        }
        self.pipeline([(sql, parameters), ("COMMIT", &[])])?;
        self.phase = Phase::Plain;
        Ok(())
    }

    /// Runs statements that have no parameters.
    pub fn script(&mut self, sql: &str) -> Result<(), StoreError> {
        let Some(Link { client, runtime: Some(runtime), .. }) = &self.link else { return Err(lost()) };
        within(runtime, 20 * STATEMENT_PATIENCE, client.batch_execute(sql)).map_err(|error| self.pool.failed(error))
    }

    /// Sends statements in one flight, and returns the rows of each.
    pub fn pipeline<const N: usize>(
        &mut self,
        statements: [(&'static str, Parameters); N],
    ) -> Result<[Vec<Row>; N], StoreError> {
        let begin = (self.phase == Phase::Beginning).then_some(("BEGIN", &[][..]));
        let all: Vec<_> = begin.into_iter().chain(statements).collect();
        let mut answers = self.link.as_mut().ok_or_else(lost)?.run(&all);
        let is_cut = |error: &Option<tokio_postgres::Error>| error.as_ref().is_some_and(is_fatal);
        if std::mem::take(&mut self.is_untried) && answers.as_ref().is_err_and(is_cut) {
            self.link = None;
            answers = self.link.insert(self.pool.open()?).run(&all);
        }
        self.phase = if self.phase == Phase::Plain { Phase::Plain } else { Phase::InTransaction };
        match answers {
            Ok(mut answers) => answers.split_off(answers.len() - N).try_into().map_err(|_| lost()),
            Err(Some(error)) if !is_fatal(&error) => Err(error.into()),
            Err(error) => {
                self.link = None;
                Err(self.pool.failed(error))
            }
        }
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        let Some(mut link) = self.link.take() else { return };
        if self.phase != Phase::InTransaction || link.run(&[("ROLLBACK", &[])]).is_ok() {
            locked(&self.pool.idle).push(link);
        }
    }
}

impl Link {
    fn run(&mut self, all: &[(&'static str, Parameters)]) -> Result<Vec<Vec<Row>>, Option<tokio_postgres::Error>> {
        let Self { client, statements, runtime } = self;
        within(runtime.as_ref().ok_or(None)?, STATEMENT_PATIENCE, async {
            for (sql, _) in all {
                if !statements.contains_key(sql) {
                    statements.insert(sql, client.prepare(sql).await?);
                }
            }
            // Each is sent when it is first polled, and they are polled in order.
            try_join_all(all.iter().map(|(sql, parameters)| client.query(&statements[sql], parameters))).await
        })
    }
}

impl Drop for Link {
    /// The ordinary way would wait for a name look-up that hangs, and panic inside another runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(cause(&error))
    }
}

/// The error is `None` if the time ran out.
fn within<T>(
    runtime: &Runtime,
    patience: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Option<tokio_postgres::Error>> {
    runtime.block_on(async { tokio::time::timeout(patience, work).await.map_err(|_| None)?.map_err(Some) })
}

/// Whether the connection is gone, as against one statement having failed.
fn is_fatal(error: &tokio_postgres::Error) -> bool {
    error.as_db_error().is_none_or(|error| matches!(error.severity(), "FATAL" | "PANIC"))
}

/// The server's details are left out, as they quote values.
fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

fn lost() -> StoreError {
    StoreError::Database("the connection was lost".to_owned())
}
