//! The tables, their migrations, and the store's key.

use sha2::{Digest, Sha256};

use super::LOCK;
use super::connection::Pool;
use crate::StoreError;
use crate::audit::Head;
use crate::key::Key;

/// The one at index N takes the tables from version N to N + 1. A released one is never edited.
const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE callgate_documents (
        name text COLLATE \"C\" PRIMARY KEY,
        body bytea NOT NULL,
        touched timestamptz NOT NULL DEFAULT now()
    ) WITH (fillfactor = 60);
    CREATE TABLE callgate_marks (
        name text COLLATE \"C\",
        id bigint,
        entries bytea NOT NULL,
        PRIMARY KEY (name, id)
    );
    ALTER TABLE callgate_marks ALTER entries SET STORAGE EXTERNAL;
    CREATE TABLE callgate_inbox (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        fields bytea NOT NULL,
        seal bytea NOT NULL
    );
    CREATE TABLE callgate_audit (
        seq bigint PRIMARY KEY,
        written timestamptz NOT NULL DEFAULT now(),
        line text NOT NULL,
        checkpoint text
    );
    CREATE INDEX ON callgate_audit (seq) WHERE checkpoint IS NOT NULL;
    CREATE TABLE callgate_head (sealed bytea NOT NULL);
    CREATE TABLE callgate_key (secret bytea, proof bytea NOT NULL);
"];

const SHORTEST_SECRET: usize = 32;

/// Brings the tables up to date, and returns the key. Replicas that start together take turns.
pub fn prepare(pool: &Pool, secret: Option<&str>) -> Result<Key, StoreError> {
    let problem = |text: &str| StoreError::Database(text.to_owned());
    if secret.is_some_and(|secret| secret.len() < SHORTEST_SECRET) {
        return Err(problem("CALLGATE_STORE_KEY needs 32 characters or more; `openssl rand -hex 32` makes one"));
    }
    let given = secret.map(|secret| Key(Sha256::digest(secret).into()));
    let mut connection = pool.transaction()?;
    let [_, known] =
        connection.pipeline([(LOCK, &[&"schema"]), ("SELECT to_regclass('callgate_version')::text", &[])])?;
    if known.first().is_none_or(|row| matches!(row.try_get::<_, Option<&str>>(0), Ok(None))) {
        connection.script(
            "CREATE TABLE callgate_version (version integer NOT NULL); INSERT INTO callgate_version VALUES (0)",
        )?;
    }
    let rows = connection.query("SELECT version FROM callgate_version", &[])?;
    let version =
        rows.first().ok_or_else(|| problem("callgate_version is empty"))?.try_get::<_, i32>(0)?.unsigned_abs();
    let newer = || StoreError::Newer { path: "the database".into(), version };
    MIGRATIONS
        .get(version as usize..)
        .ok_or_else(newer)?
        .iter()
        .try_for_each(|migration| connection.script(migration))?;

    let key = match connection.query("SELECT secret, proof FROM callgate_key", &[])?.first() {
        Some(row) => {
            let stored = row.try_get::<_, Option<&[u8]>>(0)?.and_then(|bytes| bytes.try_into().ok()).map(Key);
            let key =
                given.or(stored).ok_or_else(|| problem("it was set up with CALLGATE_STORE_KEY, which is not set"))?;
            if row.try_get::<_, &[u8]>(1)? != key.seal(b"proof") {
                return Err(problem("it was not set up with this CALLGATE_STORE_KEY"));
            }
            key
        }
        None => {
            let key = given.map_or_else(Key::random, Ok)?;
            let (stored, proof, head) =
                (secret.is_none().then_some(&key.0[..]), key.seal(b"proof"), Head::default().seal(&key));
            connection.query("INSERT INTO callgate_key VALUES ($1, $2)", &[&stored, &&proof[..]])?;
            connection.query("INSERT INTO callgate_head VALUES ($1)", &[&&head[..]])?;
            key
        }
    };
    connection
        .commit_with("UPDATE callgate_version SET version = $1 WHERE version < $1", &[&(MIGRATIONS.len() as i32)])?;
    Ok(key)
}
