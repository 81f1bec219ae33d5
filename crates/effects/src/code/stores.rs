//! Calls that empty a data store, in code given to a live console such as `mongosh` or `rails runner`.

use super::Language;
use super::lexer::{Token, tokens};

/// Methods that lose data whatever their arguments.
const ALWAYS: &str = "dropDatabase drop_database dropCollection drop drop_all drop_table flushall flushdb dropAllUsers";

/// Methods that touch every record unless their first argument narrows them.
const UNLESS_FILTERED: &str = "deleteMany delete_many remove updateMany update_many";

/// Methods that touch every record unless something earlier in the chain narrows them.
const UNLESS_SCOPED: &str = "delete_all destroy_all update_all truncate delete update";
const SCOPES: &str = "where filter exclude get find find_by first last limit";

pub fn wipes_data(language: Language, source: &str) -> bool {
    let tokens = tokens(language, source);
    let among =
        |names: &str, token: &Token| matches!(token, Token::Name(name) if names.split(' ').any(|one| one == *name));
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
            among(ALWAYS, method)
                || (among(UNLESS_FILTERED, method) && unfiltered)
                || (among(UNLESS_SCOPED, method) && on_model && !scoped)
        })
    })
}
