//! SQL text to statements: their kind, their tables, and whether they touch every row.

mod keywords;
mod tree;

use std::fmt;

use serde::Serialize;
use sqlparser::dialect::{Dialect, GenericDialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::effect::{Effect, Unknown};
use crate::machine::Machine;
use crate::value::HOLES;

/// Operators in one statement that the parser is given. It builds a chain of them as one deep tree, which would
/// overflow the stack when walked; a longer statement is judged by its keywords.
const OPERATOR_LIMIT: usize = 400;

/// Bodies of `DO` blocks and dynamic SQL inside one another.
const NESTING_LIMIT: usize = 4;

/// Fuel for tokenising and parsing one byte.
const BYTE_COST: usize = 48;

/// One SQL statement, or one write nested in another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct SqlStatement {
    /// What it does.
    pub statement: SqlKind,
    /// The tables or other objects that it names.
    pub objects: Vec<String>,
    /// An UPDATE or DELETE with no condition, or one that always holds.
    pub every_row: bool,
    /// It reads the database's own catalogue.
    pub catalogue: bool,
    /// A query's `LIMIT`.
    pub limit: Option<u64>,
    /// Its position among the statements of one text, from zero.
    pub position: usize,
}

/// What a statement does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SqlKind {
    /// Reads rows or plans.
    Read,
    /// Begins or ends a transaction, or sets up the session.
    Control,
    /// Adds rows.
    Insert,
    /// Changes rows.
    Update,
    /// Removes rows.
    Delete,
    /// Drops or empties a database, schema, table, partition or column.
    Drop,
    /// Creates or changes an object, or drops one that holds no data.
    Define,
    /// Changes who may do what.
    Grant,
    /// Anything else, which may write.
    Other,
}

impl SqlStatement {
    fn new(statement: SqlKind) -> Self {
        Self { statement, objects: Vec::new(), every_row: false, catalogue: false, limit: None, position: 0 }
    }

    /// Whether it leaves the database as it is.
    pub fn is_read_only(&self) -> bool {
        matches!(self.statement, SqlKind::Read | SqlKind::Control)
    }
}

impl fmt::Display for SqlStatement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", format!("{:?}", self.statement).to_uppercase(), self.objects.join(", "))?;
        if self.every_row { f.write_str(" (every row)") } else { Ok(()) }
    }
}

/// Notes the statements in `text`.
pub fn run(machine: &mut Machine, text: &str) {
    if !machine.spend(text.len() * BYTE_COST) {
        return;
    }
    let mut is_too_deep = false;
    match statements(&text.replace(HOLES, "unknown_value"), 0, &mut is_too_deep) {
        Some(found) => found.into_iter().for_each(|statement| machine.emit(Effect::Sql(statement))),
        None => machine.unknown(Unknown::Syntax, "SQL with a quote or comment that is not closed"),
    }
    if is_too_deep {
        machine.give_up();
    }
}

/// Whether text starts as SQL does, and not as a search phrase might.
pub fn resembles_sql(text: &str) -> bool {
    text.trim_start().starts_with(['-', '/', '(']) || keywords::starts_statement(text)
}

/// The statements of `text`. Databases disagree on backslashes, `#` and `/*!`, so where those occur, text that hides
/// a statement from one of them is read both ways.
fn statements(text: &str, depth: usize, is_too_deep: &mut bool) -> Option<Vec<SqlStatement>> {
    let standard = read(&PostgreSqlDialect {}, text, depth, is_too_deep);
    if standard.is_some() && !text.contains(['\\', '#', '`']) && !text.contains("/*!") {
        return standard;
    }
    let mysql = read(&MySqlDialect {}, text, depth, is_too_deep);
    let understood = |found: &Vec<SqlStatement>| found.iter().all(|one| one.statement != SqlKind::Other);
    match (standard, mysql) {
        (Some(mut standard), Some(mut mysql)) => {
            if understood(&standard) != understood(&mysql) {
                let misread = if understood(&standard) { &mut mysql } else { &mut standard };
                misread.retain(|one| one.statement != SqlKind::Other);
            }
            standard.append(&mut mysql);
            Some(standard)
        }
        (standard, mysql) => standard.or(mysql),
    }
}

fn read(dialect: &dyn Dialect, text: &str, depth: usize, is_too_deep: &mut bool) -> Option<Vec<SqlStatement>> {
    let mut tokens = Tokenizer::new(dialect, text).tokenize().ok()?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let mut found: Vec<SqlStatement> = Vec::new();
    let mut created = std::collections::HashSet::new();
    let pieces = tokens.split(|token| *token == Token::SemiColon).filter(|piece| !piece.is_empty());
    for (position, piece) in pieces.enumerate() {
        let mut statements = parsed(dialect, piece).unwrap_or_else(|| keywords::classify(piece));
        for body in keywords::embedded(piece) {
            match depth < NESTING_LIMIT {
                true => statements.extend(self::statements(body, depth + 1, is_too_deep).into_iter().flatten()),
                false => *is_too_deep = true,
            }
        }
        created.extend(keywords::created_table(piece));
        for mut statement in statements {
            // A table that this very text made holds nothing to lose.
            if !statement.objects.is_empty() && statement.objects.iter().all(|object| created.contains(object)) {
                statement.every_row = false;
                if statement.statement == SqlKind::Drop {
                    statement.statement = SqlKind::Define;
                }
            }
            found.push(SqlStatement { position, ..statement });
        }
    }
    Some(found)
}

fn parsed(dialect: &dyn Dialect, tokens: &[Token]) -> Option<Vec<SqlStatement>> {
    if !keywords::needs_parser(tokens)
        || tokens.iter().filter(|token| keywords::is_operator(token)).count() > OPERATOR_LIMIT
    {
        return None;
    }
    let dialects: [&dyn Dialect; 5] = [dialect, &MySqlDialect {}, &SQLiteDialect {}, &MsSqlDialect {}, &GenericDialect];
    let statements = dialects
        .into_iter()
        .find_map(|dialect| Parser::new(dialect).with_tokens(tokens.to_vec()).parse_statements().ok())?;
    Some(statements.iter().flat_map(tree::describe).collect())
}

#[cfg(test)]
mod tests {
    use super::SqlKind::*;
    use super::*;

    fn kinds(text: &str) -> Vec<(SqlKind, bool)> {
        let mut found: Vec<_> =
            statements(text, 0, &mut false).unwrap().iter().map(|one| (one.statement, one.every_row)).collect();
        found.dedup();
        found
    }

    #[test]
    fn a_condition_that_always_holds_is_no_condition() {
        for condition in ["2 > 1", "(true)", "n = 4 OR 'a' = 'a'", "id = id", "name LIKE '%'", "NOT false", "id > 0"] {
            assert_eq!(kinds(&format!("DELETE FROM t WHERE {condition}")), [(Delete, true)], "{condition}");
        }
        for condition in ["1 = 0", "id = 3", "true AND n > 0", "id = $1", "left_at IS NOT NULL"] {
            assert_eq!(kinds(&format!("DELETE FROM t WHERE {condition}")), [(Delete, false)], "{condition}");
        }
    }

    #[test]
    fn writes_are_found_wherever_they_sit() {
        assert_eq!(kinds("WITH x AS (UPDATE t SET n = 0 RETURNING n) SELECT 1"), [(Read, false), (Update, true)]);
        assert_eq!(kinds("SELECT 1; ALTER TABLE t DROP COLUMN c"), [(Read, false), (Drop, false)]);
        assert_eq!(kinds("EXPLAIN ANALYZE DELETE FROM t"), [(Delete, true)]);
        assert_eq!(kinds("SELECT * INTO copy FROM t"), [(Define, false)]);
        assert!(kinds("DO $$ BEGIN EXECUTE 'DROP TABLE t'; END $$").contains(&(Drop, false)));
        assert!(kinds("SELECT 'a\\'; DROP TABLE t; -- '").contains(&(Drop, false)));
        assert!(kinds("/*!50000 DROP TABLE t */").contains(&(Drop, false)));
    }

    #[test]
    fn look_alikes_are_not_writes() {
        assert_eq!(kinds("EXPLAIN DELETE FROM t"), [(Read, false)]);
        assert_eq!(kinds("SELECT 'DROP TABLE t' -- ; DELETE FROM t"), [(Read, false)]);
        assert_eq!(kinds("DROP INDEX i; ALTER TABLE t ALTER c DROP DEFAULT"), [(Define, false)]);
        assert_eq!(kinds("CREATE TEMP TABLE s (n int); DROP TABLE s"), [(Define, false)]);
    }

    #[test]
    fn grants_catalogues_and_limits_are_reported() {
        assert_eq!(kinds("GRANT ALL ON t TO PUBLIC"), [(Grant, false)]);
        let [query] = &statements("SELECT * FROM information_schema.tables LIMIT 5", 0, &mut false).unwrap()[..] else {
            panic!()
        };
        assert!(query.catalogue && query.limit == Some(5));
    }

    #[test]
    fn a_very_long_condition_is_judged_without_a_tree() {
        assert_eq!(kinds(&format!("DELETE FROM t WHERE n = 0{}", " OR n = 1".repeat(50_000))), [(Delete, false)]);
    }
}
