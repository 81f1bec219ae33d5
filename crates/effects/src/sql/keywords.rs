//! Judges a statement by its leading keywords: enough for definitions, and the fallback for what no dialect parses.

use sqlparser::tokenizer::Token;

use super::{SqlKind, SqlStatement};

/// The kind of statement that each first word starts, where that word settles it.
const FIRST_WORDS: &[(&str, SqlKind)] = &[
    ("SELECT SHOW DESCRIBE DESC VALUES TABLE EXPLAIN WITH SUMMARIZE", SqlKind::Read),
    ("BEGIN START COMMIT END ROLLBACK SAVEPOINT RELEASE USE SET GO FETCH CLOSE", SqlKind::Control),
    ("INSERT REPLACE UPSERT", SqlKind::Insert),
    ("UPDATE MERGE", SqlKind::Update),
    ("DELETE", SqlKind::Delete),
    ("TRUNCATE", SqlKind::Drop),
    ("CREATE ALTER DROP COMMENT RENAME", SqlKind::Define),
    ("GRANT REVOKE", SqlKind::Grant),
];

const PARSED: &str = "SELECT WITH INSERT UPDATE DELETE MERGE EXPLAIN PREPARE";
const HOLDS_DATA: &str = "TABLE TABLES DATABASE SCHEMA KEYSPACE TABLESPACE OWNED COLLECTION CATALOG";
const ACCOUNTS: &str = "USER ROLE GROUP LOGIN PRIVILEGES POLICY PASSWORD";

/// What `ALTER TABLE … DROP` may be followed by without losing data.
const HOLDS_NO_DATA: &str =
    "CONSTRAINT INDEX KEY PRIMARY FOREIGN CHECK DEFAULT NOT IDENTITY EXPRESSION TRIGGER UNIQUE PROJECTION";

/// Settings that would lift a read-only session or change the whole server.
const LOOSENING: &str = "GLOBAL PERSIST ROLE AUTHORIZATION WRITE DEFAULT_TRANSACTION_READ_ONLY TRANSACTION_READ_ONLY";

/// Words that put a statement after them in a procedure's body.
const LEAD_INS: &str = "BEGIN THEN ELSE LOOP GO";

pub fn starts_statement(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    FIRST_WORDS.iter().any(|(words, _)| words.split(' ').any(|word| word.eq_ignore_ascii_case(first)))
}

pub fn needs_parser(tokens: &[Token]) -> bool {
    tokens.first().is_some_and(|first| is(first, PARSED) || *first == Token::LParen)
}

pub fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(_) => is(token, "AND OR XOR UNION EXCEPT INTERSECT IS LIKE ILIKE IN BETWEEN COLLATE AT DIV NOT"),
        Token::Comma | Token::LParen | Token::RParen | Token::Period | Token::Number(..) => false,
        _ => text(token).is_none(),
    }
}

pub fn classify(tokens: &[Token]) -> Vec<SqlStatement> {
    let defines_code = tokens.first().is_some_and(|first| is(first, "CREATE"));
    let pieces: Vec<&[Token]> = match defines_code {
        true => vec![tokens],
        false => tokens.split_inclusive(|token| is(token, LEAD_INS)).collect(),
    };
    let mut statements: Vec<SqlStatement> = pieces.into_iter().map(classify_one).collect();
    // A query that did not parse may hold a write in brackets.
    if tokens.first().is_some_and(|first| is(first, "WITH EXPLAIN SELECT")) {
        let only_locks = |at: &usize| is(&tokens[at - 1], "FOR KEY") && is(&tokens[*at], "UPDATE");
        let mut starts = (1..tokens.len()).filter(|start| is(&tokens[*start], "INSERT UPDATE DELETE MERGE INTO"));
        while let Some(start) = starts.next() {
            let end = || starts.clone().find(|next| *next > start + 1 && !only_locks(next)).unwrap_or(tokens.len());
            statements.push(match only_locks(&start) {
                true => SqlStatement::new(SqlKind::Update),
                false => classify_one(&tokens[start..end()]),
            });
        }
    }
    statements
}

fn classify_one(tokens: &[Token]) -> SqlStatement {
    let Some((first, rest)) = tokens.split_first() else { return SqlStatement::new(SqlKind::Control) };
    let mentions = |words: &str| rest.iter().any(|token| is(token, words));
    let soon = |words: &str| rest.iter().take(3).any(|token| is(token, words));
    let drops_part = || {
        rest.windows(2).any(|pair| is(&pair[0], "DROP TRUNCATE") && !is(&pair[1], HOLDS_NO_DATA))
            || (mentions("DELETE") && !mentions("ON WHERE"))
    };
    let kind = match FIRST_WORDS.iter().find(|(words, _)| is(first, words)).map(|(_, kind)| *kind) {
        Some(SqlKind::Define) if is(first, "DROP") && soon(HOLDS_DATA) && !soon("TEMPORARY") => SqlKind::Drop,
        Some(SqlKind::Define) if soon("REPLACE") && soon(HOLDS_DATA) && soon("OR") => SqlKind::Drop,
        Some(SqlKind::Define) if is(first, "ALTER") && soon("TABLE") && drops_part() => SqlKind::Drop,
        Some(SqlKind::Define) if rest.first().is_some_and(|second| is(second, ACCOUNTS)) => SqlKind::Grant,
        Some(SqlKind::Control) if mentions(LOOSENING) => SqlKind::Other,
        Some(kind) => kind,
        None if is(first, "PRAGMA") && !rest.contains(&Token::Eq) => SqlKind::Read,
        None => SqlKind::Other,
    };
    let every_row = is(first, "UPDATE DELETE") && !mentions("WHERE LIMIT TOP");
    SqlStatement { every_row, objects: objects(rest), ..SqlStatement::new(kind) }
}

/// The names that follow the leading keywords, as in `TABLE IF EXISTS a.b, c`.
fn objects(tokens: &[Token]) -> Vec<String> {
    let filler = "IF NOT EXISTS FROM INTO ONLY TEMP TEMPORARY INDEX VIEW OR REPLACE";
    let mut names = String::new();
    let mut wants_name = true;
    for token in tokens.iter().skip_while(|token| is(token, filler) || is(token, HOLDS_DATA)).take(64) {
        match token {
            Token::Word(word) if wants_name => names.push_str(&word.value),
            Token::Period => names.push('.'),
            Token::Comma => names.push(','),
            _ => break,
        }
        wants_name = !matches!(token, Token::Word(_));
    }
    names.split(',').filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

/// The table that a statement is sure to make anew.
pub fn created_table(tokens: &[Token]) -> Option<String> {
    let start = tokens.iter().take(3).position(|token| is(token, "TABLE"))?;
    let certain = is(tokens.first()?, "CREATE") && !is(tokens.get(start + 1)?, "IF");
    objects(&tokens[start..]).into_iter().next().filter(|_| certain)
}

/// SQL that a statement holds as text and runs: the body of `DO`, the argument of `EXECUTE`.
pub fn embedded(tokens: &[Token]) -> impl Iterator<Item = &str> {
    let start = tokens.iter().position(|token| is(token, "DO EXECUTE EXEC PREPARE SP_EXECUTESQL"));
    let runs = start.filter(|_| !tokens.first().is_some_and(|first| is(first, "INSERT CREATE GRANT")));
    runs.into_iter().filter_map(|start| tokens[start..].iter().take(5).find_map(text))
}

fn text(token: &Token) -> Option<&str> {
    match token {
        Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) | Token::EscapedStringLiteral(text) => {
            Some(text)
        }
        Token::DollarQuotedString(text) => Some(&text.value),
        _ => None,
    }
}

fn is(token: &Token, words: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none()
        && words.split(' ').any(|wanted| wanted.eq_ignore_ascii_case(&word.value)))
}
