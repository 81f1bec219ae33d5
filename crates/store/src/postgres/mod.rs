//! The store in PostgreSQL, which any number of replicas share.
//!
//! A transaction locks only the documents that it loads, so sessions do not wait for one another. Its record goes into
//! an inbox in the same commit, and whoever next reads the log moves the inbox onto the chain (`log`).

mod connection;
mod log;
mod marks;
mod schema;
mod tls;

use std::path::Path;
use std::sync::{Arc, Mutex};

pub use marks::StoredMarks;
use tokio_postgres::Row;

use self::connection::{Connection, Pool};
use crate::key::Key;
use crate::transaction::Changes;
use crate::{Document, StoreError, snapshot};

const LOAD: &str = "SELECT body FROM callgate_documents WHERE name = $1";

const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || $1, 0))";

const SAVE: &str = "
    WITH saved AS (
        INSERT INTO callgate_documents (name, body) SELECT * FROM unnest($1::text[], $2::bytea[])
        ON CONFLICT (name) DO UPDATE SET body = excluded.body, touched = now()
    )
    INSERT INTO callgate_inbox (fields, seal) SELECT * FROM unnest($3::bytea[], $4::bytea[])";

pub struct Database {
    pub key: Key,
    pool: Pool,
    marks: Mutex<marks::Cache>,
}

/// Starts in the database with its first statement, which saves a round trip.
pub struct Transaction<'d> {
    database: &'d Database,
    connection: Option<Connection<'d>>,
    /// The fields of each.
    pub records: Vec<Vec<u8>>,
}

impl Database {
    pub fn connect(url: &str, secret: Option<&str>) -> Result<Self, StoreError> {
        let pool = Pool::new(url)?;
        let key = schema::prepare(&pool, secret)?;
        Ok(Self { key, pool, marks: Mutex::default() })
    }

    pub fn load<T: Document>(&self, name: &str) -> Result<Arc<T>, StoreError> {
        document(&self.pool.get()?.query(LOAD, &[&name])?, name)
    }

    pub fn begin(&self) -> Transaction<'_> {
        Transaction { database: self, connection: None, records: Vec::new() }
    }
}

impl<'d> Transaction<'d> {
    pub fn load<T: Document>(&mut self, name: &str) -> Result<Arc<T>, StoreError> {
        // A statement of its own sees what the lock's last holder committed.
        let [_, rows] = self.connection()?.pipeline([(LOCK, &[&name]), (LOAD, &[&name])])?;
        document(&rows, name)
    }

    pub fn commit(mut self, changes: &Changes) -> Result<(), StoreError> {
        let (database, records) = (self.database, std::mem::take(&mut self.records));
        let connection = self.connection()?;
        changes.marks.iter().try_for_each(|(name, entries)| marks::append(connection, name, entries))?;
        let (names, bodies): (Vec<_>, Vec<_>) =
            changes.documents.iter().filter_map(|saved| Some((&saved.name, saved.line.as_ref()?))).unzip();
        let seals = Vec::from_iter(records.iter().map(|fields| database.key.seal(fields).to_vec()));
        connection.commit_with(SAVE, &[&names, &bodies, &records, &seals])
    }

    fn connection(&mut self) -> Result<&mut Connection<'d>, StoreError> {
        let connection = self.connection.take().map_or_else(|| self.database.pool.transaction(), Ok)?;
        Ok(self.connection.insert(connection))
    }
}

fn document<T: Document>(rows: &[Row], name: &str) -> Result<Arc<T>, StoreError> {
    let Some(row) = rows.first() else { return Ok(Arc::default()) };
    snapshot::decode(row.try_get(0)?, &Path::new("callgate_documents").join(name)).map(Arc::new)
}
