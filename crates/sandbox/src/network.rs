//! Which destinations the proxy connects to.

use std::net::{IpAddr, SocketAddr};

use callgate_core::policy::covers_host;
use callgate_core::{Action, Finding};
use callgate_effects::{Destination, Network};

const WEB_PORTS: [u16; 2] = [80, 443];

/// An entry is a host or a glob such as `*.example.com`, with a port unless it is for the web's.
#[derive(Default)]
pub struct Reach {
    pub domains: Vec<String>,
    /// These may lie on this machine or in a private range.
    pub private: Vec<String>,
    /// The `domains` of each layer of the policy, all of which a host must be on too.
    pub fences: Vec<Vec<String>>,
}

impl Reach {
    /// The addresses to connect to. A look-up can carry data out, so only an allowed name is looked up.
    pub fn admit(
        &self,
        host: &str,
        port: u16,
        resolve: impl FnOnce() -> Vec<IpAddr>,
    ) -> Result<Vec<SocketAddr>, Box<Finding>> {
        let target = target(host, port);
        let refuse = |rule: &'static str, reason: &'static str, key: Option<&str>| {
            let remedy =
                key.map(|key| format!("To allow it, add `sandbox: {{ {key}: [\"{target}\"] }}` to the policy."));
            Err(Finding::new(rule, Action::Deny, target.clone())
                .because(reason)
                .instead(remedy.unwrap_or_default())
                .into())
        };
        let metadata = || refuse("network.metadata", "This address hands out the machine's cloud credentials.", None);
        let private = || refuse("network.private", "This is on this machine or in a private network.", Some("private"));
        let may_be_private = self.private.iter().any(|entry| fits(entry, host, port));
        match Destination::parse(host, "https").network {
            Network::Metadata => return metadata(),
            Network::Public => {}
            _ if !may_be_private => return private(),
            _ => {}
        }
        if !may_be_private && !self.domains.iter().any(|entry| fits(entry, host, port)) {
            return refuse("sandbox.domain", "The sandbox may not reach this host.", Some("domains"));
        }
        if !self
            .fences
            .iter()
            .all(|fence| fence.iter().any(|entry| covers_host(entry, host) || fits(entry, host, port)))
        {
            return refuse("constraint.domain", "This host is not among the policy's `domains`.", None);
        }
        let addresses = resolve();
        match addresses.iter().copied().map(Network::of).max() {
            Some(Network::Metadata) => metadata(),
            Some(network) if network != Network::Public && !may_be_private => private(),
            _ => Ok(addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect()),
        }
    }

    /// The ports of this machine that are allowed. Programs reach loopback without a proxy, so these are opened inside.
    pub fn local_ports(&self) -> Vec<(String, u16)> {
        let local = self.private.iter().filter_map(|entry| match split(entry) {
            (host @ ("localhost" | "127.0.0.1"), Some(port)) => Some((host.to_owned(), port)),
            _ => None,
        });
        let mut local = Vec::from_iter(local);
        local.sort_by_key(|(_, port)| *port);
        local.dedup_by_key(|(_, port)| *port);
        local
    }
}

/// As an entry of the policy would have it.
pub fn target(host: &str, port: u16) -> String {
    match (WEB_PORTS.contains(&port), host.contains(':')) {
        (true, _) => host.to_owned(),
        (false, true) => format!("[{host}]:{port}"),
        (false, false) => format!("{host}:{port}"),
    }
}

fn fits(entry: &str, host: &str, port: u16) -> bool {
    let (pattern, listed) = split(entry);
    covers_host(pattern, host) && listed.map_or(WEB_PORTS.contains(&port), |listed| listed == port)
}

fn split(entry: &str) -> (&str, Option<u16>) {
    let parts = entry.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    let (host, port) = parts.and_then(|(host, port)| Some((host, Some(port.parse().ok()?)))).unwrap_or((entry, None));
    (host.trim_matches(['[', ']']), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(host: &str, port: u16, answer: &[&str]) -> String {
        let list = |entries: &[&str]| entries.iter().map(ToString::to_string).collect();
        let reach = Reach {
            domains: list(&["*.a.example", "b.example:8443"]),
            private: list(&["db.corp:5432"]),
            fences: Vec::new(),
        };
        let resolve = || {
            assert!(!answer.is_empty(), "{host} was looked up");
            answer.iter().map(|address| address.parse().unwrap()).collect()
        };
        reach.admit(host, port, resolve).map_or_else(|finding| finding.rule.into_owned(), |_| "allowed".to_owned())
    }

    #[test]
    fn a_name_must_be_listed_and_every_address_of_it_public() {
        assert_eq!(rule("x.a.example", 443, &["203.0.113.7"]), "allowed");
        assert_eq!(rule("b.example", 8443, &["203.0.113.7"]), "allowed");
        assert_eq!(rule("x.a.example", 22, &[]), "sandbox.domain");
        assert_eq!(rule("xa.example", 443, &[]), "sandbox.domain");
        assert_eq!(rule("x.a.example", 443, &["203.0.113.7", "10.0.0.1"]), "network.private");
        assert_eq!(rule("x.a.example", 443, &["::ffff:127.0.0.1"]), "network.private");
    }

    #[test]
    fn a_private_host_can_be_allowed_and_a_metadata_address_cannot() {
        assert_eq!(rule("db.corp", 5432, &["10.0.0.1"]), "allowed");
        assert_eq!(rule("db.corp", 443, &[]), "network.private");
        assert_eq!(rule("db.corp", 5432, &["169.254.169.254"]), "network.metadata");
    }
}
