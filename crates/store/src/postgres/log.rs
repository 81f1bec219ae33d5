//! The audit log in the database: the same lines as in files, a row each.
//!
//! Decisions only add to the inbox, sealed one by one. Giving them their places in the chain is the one step that needs
//! a lock for everyone, and it is taken by readers, in batches. A server reads ten times a second.

use std::time::SystemTime;

use tokio_postgres::Row;

use super::Database;
use crate::audit::{Checkpoint, Follower, HEAD_BROKEN, Head, Lines, Log, Record, Verification, Walk, line};
use crate::{SESSION_LIFE, StoreError};

/// Records that are moved or fetched at a time.
const BATCH: i64 = 1000;

const TAKE: &str = "
    WITH taken AS (
        DELETE FROM callgate_inbox WHERE id = ANY (ARRAY(SELECT id FROM callgate_inbox ORDER BY id LIMIT $1)) RETURNING *
    )
    SELECT fields, seal FROM taken ORDER BY id";

const EXTEND: &str = "
    WITH added AS (
        INSERT INTO callgate_audit (seq, line, checkpoint) SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[])
    ),
    old AS (DELETE FROM callgate_head)
    INSERT INTO callgate_head VALUES ($4)";

const END: &str = "SELECT (SELECT sealed FROM callgate_head LIMIT 1), min(seq), max(seq) FROM callgate_audit";
const AFTER: &str = "SELECT seq, line FROM callgate_audit WHERE seq > $1 ORDER BY seq LIMIT $2";
const BEFORE: &str = "SELECT seq, line FROM callgate_audit WHERE seq < $1 ORDER BY seq DESC LIMIT $2";

const FORGET: &str = "
    WITH old AS (
        SELECT name FROM callgate_documents
        WHERE name LIKE 'sessions/%' AND name NOT LIKE '%.%' AND touched < $1 LIMIT 5000
    ),
    marks AS (DELETE FROM callgate_marks WHERE name IN (SELECT name FROM old))
    DELETE FROM callgate_documents
    WHERE name IN (SELECT name || ending FROM old, unnest(ARRAY['', '.tools', '.review']) AS ending)";

/// Records between two sweeps for old sessions.
const SWEEP_EVERY: u64 = 1 << 14;

/// The head, unless its seal is broken, and the numbers of the first and last rows.
struct End(Option<Head>, i64, i64);

impl Log for Database {
    fn backwards(&self, before: Option<u64>) -> Result<Lines<'_>, StoreError> {
        self.chain()?;
        Ok(self.lines(BEFORE, before.and_then(|seq| seq.try_into().ok()).unwrap_or(i64::MAX), i64::MAX))
    }

    fn forwards(&self) -> Result<Lines<'_>, StoreError> {
        let End(_, _, last) = self.end()?;
        Ok(self.lines(AFTER, 0, last))
    }

    fn follow(&self) -> Result<Follower<'_>, StoreError> {
        let End(_, _, mut last) = self.end()?;
        Ok(Box::new(move || {
            self.chain()?;
            self.page(AFTER, &mut last, 20 * BATCH, i64::MAX)
        }))
    }

    fn checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let broken = || StoreError::Database("the seal of the log's head is broken".to_owned());
        Ok(Checkpoint::sign(&self.key, &self.end()?.0.ok_or_else(broken)?))
    }

    fn verify(&self, kept: &[Checkpoint], progress: &mut dyn FnMut(u64, u64)) -> Result<Verification, StoreError> {
        let End(head, first, last) = self.end()?;
        let sql = "SELECT checkpoint FROM callgate_audit WHERE checkpoint IS NOT NULL AND seq <= $1";
        let rows = self.pool.get()?.query(sql, &[&last])?;
        let stored: Vec<Checkpoint> =
            rows.iter().filter_map(|row| serde_json::from_str(row.try_get(0).ok()?).ok()).collect();
        let mut walk = Walk::new(&self.key, head, stored.iter().chain(kept));
        for (done, text) in (0_u64..).zip(self.lines(AFTER, i64::MIN, last)) {
            walk.step(&text?, None);
            if done % 4096 == 0 {
                progress(done, last.abs_diff(first));
            }
        }
        Ok(walk.finish())
    }

    fn prune(&self, time: SystemTime) -> Result<Option<u64>, StoreError> {
        let End(_, first, last) = self.end()?;
        let sql = "SELECT written < $2 FROM callgate_audit WHERE seq >= $1 ORDER BY seq LIMIT 1";
        // Rows are written in order, so halving finds the last old one without an index on the time.
        let (mut through, mut young) = (first - 1, last + 1);
        while young - through > 1 {
            let middle = through.midpoint(young);
            let is_old =
                self.pool.get()?.query(sql, &[&middle, &time])?.first().map(|row| row.try_get(0)).transpose()?;
            *(if is_old == Some(true) { &mut through } else { &mut young }) = middle;
        }
        if through < first {
            return Ok(None);
        }
        let mut transaction = self.begin();
        transaction.records.push(line::fields(&Record::pruned(through.unsigned_abs()))?);
        transaction.commit(&Default::default())?;
        self.chain()?;
        for end in (first..through).step_by(20 * BATCH as usize).chain([through]) {
            self.pool.get()?.query("DELETE FROM callgate_audit WHERE seq <= $1", &[&end])?;
        }
        Ok(Some(through.unsigned_abs()))
    }
}

impl Database {
    /// Moves what is in the inbox onto the chain.
    fn chain(&self) -> Result<(), StoreError> {
        while !self.pool.get()?.query("SELECT FROM callgate_inbox ORDER BY id LIMIT 1", &[])?.is_empty() {
            let mut connection = self.pool.transaction()?;
            let [_, end, taken] = connection.pipeline([(super::LOCK, &[&"chain"]), (END, &[]), (TAKE, &[&BATCH])])?;
            let End(sealed, _, last) = self.read_end(&end)?;
            let damage = |note: &str| line::fields(&Record::note("damage", note.to_owned()));
            let mut records = Vec::new();
            let mut head = sealed.unwrap_or_default();
            if sealed.is_none() || head.seq < last.unsigned_abs() {
                records.push(damage(HEAD_BROKEN)?);
                head.seq = last.unsigned_abs();
            }
            for row in &taken {
                let fields: Vec<u8> = row.try_get(0)?;
                let is_sealed = row.try_get::<_, &[u8]>(1)? == self.key.seal(&fields);
                records.push(if is_sealed {
                    fields
                } else {
                    damage("a record was changed or forged before it was chained")?
                });
            }
            let (before, mut numbers, mut lines, mut checkpoints) = (head.seq, Vec::new(), Vec::new(), Vec::new());
            for fields in records {
                let mut text = Vec::new();
                let checkpoint = head.extend(&fields, &mut text, &self.key);
                numbers.push(head.seq.cast_signed());
                lines.push(String::from_utf8_lossy(text.trim_ascii_end()).into_owned());
                checkpoints.push(checkpoint.as_ref().map(serde_json::to_string).transpose()?);
            }
            connection.commit_with(EXTEND, &[&numbers, &lines, &checkpoints, &&head.seal(&self.key)[..]])?;
            if before / SWEEP_EVERY != head.seq / SWEEP_EVERY {
                connection.query(FORGET, &[&(SystemTime::now() - SESSION_LIFE)])?;
            }
            if taken.len() < BATCH as usize {
                break;
            }
        }
        Ok(())
    }

    fn end(&self) -> Result<End, StoreError> {
        self.chain()?;
        self.read_end(&self.pool.get()?.query(END, &[])?)
    }

    fn read_end(&self, rows: &[Row]) -> Result<End, StoreError> {
        let Some(row) = rows.first() else { return Ok(End(None, 1, 0)) };
        let head = row.try_get::<_, Option<&[u8]>>(0)?.and_then(|sealed| Head::unseal(sealed, &self.key));
        Ok(End(head, row.try_get::<_, Option<i64>>(1)?.unwrap_or(1), row.try_get::<_, Option<i64>>(2)?.unwrap_or(0)))
    }

    fn lines(&self, sql: &'static str, mut from: i64, last: i64) -> Lines<'_> {
        let mut has_failed = false;
        let pages =
            std::iter::from_fn(move || match (!has_failed).then(|| self.page(sql, &mut from, BATCH, last))? {
                Ok(lines) => (!lines.is_empty()).then(|| lines.into_iter().map(Ok).collect()),
                Err(error) => {
                    has_failed = true;
                    Some(vec![Err(error)])
                }
            });
        Box::new(pages.flatten())
    }

    /// The lines beyond `from`, which moves on past them, up to the record `last`.
    fn page(&self, sql: &'static str, from: &mut i64, size: i64, last: i64) -> Result<Vec<Vec<u8>>, StoreError> {
        let mut lines = Vec::new();
        for row in self.pool.get()?.query(sql, &[&*from, &size])? {
            *from = row.try_get(0)?;
            if *from <= last {
                lines.push(row.try_get::<_, &str>(1)?.into());
            }
        }
        Ok(lines)
    }
}
