//! A session's marks as numbered rows of entries. A replica keeps the sessions that it has lately seen as tables, and
//! fetches only the rows that are new to it.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use callgate_core::marks::Mark;
use tokio_postgres::Row;

use super::Database;
use super::connection::Connection;
use crate::table::{Entry, Table, encode, entries};
use crate::{StoreError, locked};

/// The rows of a session are folded into one whenever it has gained this many.
const FOLD_EVERY: i64 = 128;

/// Bytes of tables that a replica keeps, and what each costs beside its entries.
const CACHE_LIMIT: usize = 24 << 20;
const OVERHEAD: usize = 160;

const SINCE: &str = "SELECT id, entries FROM callgate_marks WHERE name = $1 AND id > $2 ORDER BY id";

/// Numbers start at the time, so that a session that was forgotten and comes back does not use them again.
const APPEND: &str = "
    INSERT INTO callgate_marks
    SELECT $1::text, coalesce(max(id), extract(epoch FROM now())::bigint << 20) + 1, $2 FROM callgate_marks WHERE name = $1
    RETURNING id";

const FOLD: &str = "
    WITH older AS (DELETE FROM callgate_marks WHERE name = $1 AND id < $2)
    UPDATE callgate_marks SET entries = $3 WHERE name = $1 AND id = $2";

#[derive(Default)]
pub struct Cache {
    /// With the number of the last row in each.
    tables: HashMap<String, (i64, Arc<Table>)>,
    size: usize,
}

/// Fetched at the first look-up, which most events never make.
pub struct StoredMarks<'d> {
    database: &'d Database,
    name: String,
    table: OnceCell<Arc<Table>>,
    error: RefCell<Option<StoreError>>,
}

impl<'d> StoredMarks<'d> {
    pub fn new(database: &'d Database, name: String) -> Self {
        Self { database, name, table: OnceCell::new(), error: RefCell::default() }
    }

    pub fn get(&self, key: u64) -> Mark {
        self.table
            .get_or_init(|| self.fetch().map_err(|error| self.error.replace(Some(error))).unwrap_or_default())
            .get(key, Mark::default())
    }

    pub fn check(&self) -> Result<(), StoreError> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn fetch(&self) -> Result<Arc<Table>, StoreError> {
        let (mut last, mut table) = locked(&self.database.marks).take(&self.name).unwrap_or_default();
        for row in self.database.pool.get()?.query(SINCE, &[&self.name, &last])? {
            last = add(Arc::make_mut(&mut table), &row)?;
        }
        locked(&self.database.marks).keep(&self.name, last, Arc::clone(&table));
        Ok(table)
    }
}

impl Cache {
    fn take(&mut self, name: &str) -> Option<(i64, Arc<Table>)> {
        self.tables.remove(name).inspect(|(_, table)| self.size -= cost(table))
    }

    fn keep(&mut self, name: &str, last: i64, table: Arc<Table>) {
        self.take(name);
        if self.size + cost(&table) > CACHE_LIMIT {
            *self = Self::default();
        }
        self.size += cost(&table);
        self.tables.insert(name.to_owned(), (last, table));
    }
}

/// The caller holds the session's lock, so rows are committed in the order of their numbers.
pub fn append(connection: &mut Connection, name: &str, new: &[Entry]) -> Result<(), StoreError> {
    for row in connection.query(APPEND, &[&name, &encode(false, new.iter().copied())])? {
        let id: i64 = row.try_get(0)?;
        if id % FOLD_EVERY == 0 {
            let mut table = Table::default();
            connection.query(SINCE, &[&name, &0_i64])?.iter().try_for_each(|row| add(&mut table, row).map(drop))?;
            let folded = encode(false, table.entries());
            connection.query(FOLD, &[&name, &id, &folded])?;
        }
    }
    Ok(())
}

fn add(table: &mut Table, row: &Row) -> Result<i64, StoreError> {
    table.extend(entries(row.try_get(1)?));
    Ok(row.try_get(0)?)
}

fn cost(table: &Table) -> usize {
    table.size() * 8 + OVERHEAD
}
