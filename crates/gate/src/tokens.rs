//! Who may use the server. Only a token's SHA-256 is stored.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Controls, Error};

const TOKENS: &str = "tokens";

/// What a token stands for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    /// The agent or the person.
    pub name: String,
    /// It is a person's, who answers questions and reads the log. Otherwise it is an agent's, which asks for verdicts.
    pub approver: bool,
    /// An agent's role in the policy.
    pub role: Option<String>,
    /// Whom an agent works for.
    pub user: Option<String>,
    /// When it was made.
    pub created: Timestamp,
    /// The [`Token::digest_of`] its secret.
    pub digest: String,
}

impl Token {
    /// The token of `name` with this secret, and neither role nor user.
    pub fn new(name: &str, approver: bool, secret: &str) -> Self {
        let (name, created, digest) = (name.to_owned(), Timestamp::now(), Self::digest_of(secret));
        Self { name, approver, role: None, user: None, created, digest }
    }

    /// Secrets are long and random, so a fast hash is enough.
    pub fn digest_of(secret: &str) -> String {
        hex::encode(Sha256::digest(secret))
    }
}

impl Controls {
    /// Every token.
    pub fn tokens(&self) -> Result<Arc<Vec<Token>>, Error> {
        Ok(self.store.load(TOKENS)?)
    }

    /// Stores a token, unless its name is taken.
    pub fn add_token(&self, token: Token) -> Result<(), Error> {
        let note = format!("made the {} token {}", if token.approver { "approver" } else { "agent" }, token.name);
        self.change(TOKENS, note, |tokens: &mut Vec<Token>| {
            if tokens.iter().any(|known| known.name == token.name) {
                return Err(Error::NotFound(format!("`{}` has a token already; revoke that first", token.name)));
            }
            tokens.push(token);
            Ok(())
        })
    }

    /// Deletes the token with this name.
    pub fn revoke_token(&self, name: &str) -> Result<(), Error> {
        self.change(TOKENS, format!("revoked the token {name}"), |tokens: &mut Vec<Token>| {
            let missing = || Error::NotFound(format!("no token is called `{name}`; `callgate token list` shows them"));
            tokens.remove(tokens.iter().position(|token| token.name == name).ok_or_else(missing)?);
            Ok(())
        })
    }
}
