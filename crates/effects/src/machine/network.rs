//! Connections, and what leaves through them.

use super::Machine;
use crate::address::{Destination, Network};
use crate::effect::{Effect, Flow};
use crate::hazard::Hazard;
use crate::value::{SecretKind, Source, Value};
use crate::{path, places};

/// Words of a variable's name that say nothing about whose token it holds.
const GENERIC_WORDS: [&str; 9] = ["api", "key", "token", "secret", "access", "auth", "client", "password", "com"];

/// The part of a request that carries a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    /// A header or login, where a token belongs.
    Credentials,
    Body,
}

impl Machine<'_> {
    pub fn connect(&mut self, destination: Destination, method: Option<&str>, sends: bool) {
        self.emit(Effect::Connect {
            destination,
            method: method.map(str::to_ascii_uppercase),
            sends,
            fetch_tool: false,
        });
    }

    /// Notes that `payload` goes to `destination`.
    pub fn send(&mut self, destination: &Destination, payload: &Value, carrier: Carrier) {
        if payload.taint.source == Some(Source::ShellSession) {
            self.hazard(Hazard::ReverseShell, &destination.to_string());
        }
        let Some(secret) = &payload.taint.secret else { return };
        let stays_here = destination.network == Network::Loopback;
        let (name, flow) = match secret.kind {
            SecretKind::Token if stays_here || carrier == Carrier::Credentials => return,
            SecretKind::Token if belongs_to(&secret.name, &destination.host) => return,
            SecretKind::Token => (secret.name.to_string(), Flow::MaybeSent),
            SecretKind::Folder => match self.credential_in(&secret.name).filter(|_| !stays_here) {
                Some(name) => (name, Flow::MaybeSent),
                None => return,
            },
            _ if stays_here && carrier == Carrier::Credentials => return,
            _ if stays_here || carrier == Carrier::Credentials => (secret.name.to_string(), Flow::MaybeSent),
            SecretKind::File | SecretKind::Environment => (secret.name.to_string(), Flow::Sent),
        };
        self.emit(Effect::Secret { name, flow });
    }

    fn credential_in(&self, folder: &str) -> Option<String> {
        let disk = self.context.disk;
        let names = disk.list(folder);
        if path::is_within(self.context.home, folder) || names.len() >= path::MATCH_LIMIT {
            return Some(folder.to_owned());
        }
        names.iter().map(|name| path::join(folder, name)).find(|path| places::is_credential(path, Some(disk)))
    }
}

/// Whether a token's name points at the host, as `$STRIPE_KEY` does at `api.stripe.com`.
fn belongs_to(name: &str, host: &str) -> bool {
    let owner = host.rsplit('.').nth(1).unwrap_or(host);
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| word.len() > 2 && !GENERIC_WORDS.contains(&word) && owner.starts_with(word))
}
