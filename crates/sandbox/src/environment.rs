//! The variables that a confined command gets.

use std::ffi::OsString;

use callgate_core::Policy;
use callgate_effects::wildcard::{self, among};
use callgate_scan::is_secret_name;

use crate::tables::{OUTSIDE_VARIABLES, SECRET_VARIABLES};

#[derive(Default)]
pub struct Environment {
    pub passed: Vec<(OsString, OsString)>,
    /// The names of the secrets that were left out.
    pub withheld: Vec<String>,
}

impl Environment {
    /// `allowed` are globs for the names that pass whatever they hold.
    pub fn new(all: impl Iterator<Item = (OsString, OsString)>, allowed: &[&str], policy: &Policy) -> Self {
        let mut environment = Self::default();
        for (name, value) in all {
            let (key, text) = (name.to_string_lossy(), value.to_string_lossy());
            let is_secret = || {
                let found = || policy.scanner().sensitive_value(&key, &text);
                is_secret_name(&key)
                    || wildcard::matches_any(SECRET_VARIABLES, &key)
                    || found().iter().any(|span| span.rule.starts_with("secret."))
            };
            match () {
                () if allowed.iter().any(|pattern| wildcard::matches(pattern, &key)) => {
                    environment.passed.push((name, value))
                }
                () if among(OUTSIDE_VARIABLES, &key) => {}
                () if is_secret() => environment.withheld.push(key.into_owned()),
                () => environment.passed.push((name, value)),
            }
        }
        environment
    }
}
