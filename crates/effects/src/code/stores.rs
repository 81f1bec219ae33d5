//! Calls that empty a data store, in code given to a live console such as `mongosh` or `rails runner`.

use super::Language;
use super::lexer::{Token, tokens};
use crate::wildcard;

/// Methods that lose data whatever their arguments.
const ALWAYS: &str = "dropDatabase drop_database dropCollection drop drop_all drop_table flushall flushdb dropAllUsers";

/// Methods that touch every record unless their first argument narrows them.
const UNLESS_FILTERED: &str = "deleteMany delete_many remove updateMany update_many";

/// Methods that touch every record unless something earlier in the chain narrows them.
const UNLESS_SCOPED: &str = "delete_all destroy_all update_all truncate delete update";
const SCOPES: &str = "where filter exclude get find find_by first last limit";

/// The methods that mean the same in any program, with those of the clouds' libraries.
const ANYWHERE: &str = "dropDatabase drop_database dropCollection drop_collection drop_all drop_table flushall flushdb \
    flushAll flushDb delete_bucket delete_table delete_db_instance delete_db_cluster delete_stack delete_index \
    delete_collection terminate_instances";

/// A longer script is mostly a test, which sets up the store that it empties.
const ONE_LINER: usize = 300;

pub fn is_destructive_one_liner(language: Language, source: &str) -> bool {
    let has = |words: &str| words.split(' ').any(|word| source.contains(word));
    source.len() <= ONE_LINER
        && has("drop flush delete terminate")
        && !has(":memory: sqlite:// mock")
        && calls_any(language, source, [ANYWHERE, "deleteMany delete_many", "delete_all destroy_all delete"])
}

pub fn wipes_data(language: Language, source: &str) -> bool {
    calls_any(language, source, [ALWAYS, UNLESS_FILTERED, UNLESS_SCOPED])
}

fn calls_any(language: Language, source: &str, [always, unless_filtered, unless_scoped]: [&str; 3]) -> bool {
    // What is nested too deeply to read could call anything.
    let Some(tokens) = tokens(language, source) else { return true };
    let among = |names: &str, token: &Token| matches!(token, Token::Name(name) if wildcard::among(names, name));
    tokens.split(|token| matches!(token, Token::Mark(';' | '\n'))).any(|statement| {
        let scoped = statement.iter().any(|token| among(SCOPES, token));
        let on_model =
            statement.iter().any(|token| among("objects all delete_all destroy_all update_all truncate", token));
        (1..statement.len()).filter(|at| statement[at - 1] == Token::Mark('.')).any(|at| {
            let (method, after) = (&statement[at], &statement[at + 1..]);
            let unfiltered = matches!(
                after,
                [Token::Mark('('), Token::Mark(')'), ..] | [Token::Mark('('), Token::Mark('{'), Token::Mark('}'), ..]
            );
            among(always, method)
                || (among(unless_filtered, method) && unfiltered)
                || (among(unless_scoped, method) && on_model && !scoped)
        })
    })
}
