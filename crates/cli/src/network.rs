//! What the doors that listen on a port have in common.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

/// Holds the token that agents must send.
pub const TOKEN_VARIABLE: &str = "CALLGATE_AGENT_TOKEN";

/// A bare port is on loopback.
pub fn listen_address(text: &str) -> Result<SocketAddr> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':').parse();
    let address = port.map(|port| SocketAddr::from(([127, 0, 0, 1], port))).or_else(|_| text.parse());
    address.ok().context("`--listen` takes a port, or an address such as 127.0.0.1:8000")
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// 120 random bits.
pub fn random_id() -> Result<String> {
    let mut bytes = [0; 15];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
