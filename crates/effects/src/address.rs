//! Network destinations, and which kind of network each is on.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::Serialize;
use url::{Host, Url};

use crate::value::HOLES;
use crate::wildcard;

/// The first match wins. Metadata addresses: AWS, Azure, Google and most others; AWS containers and pods;
/// Alibaba; Oracle; Tencent; Azure's host agent; then the IPv6 ones of AWS and Google.
const RANGES: &[(&str, Network)] = &[
    ("169.254.169.254/32", Network::Metadata),
    ("169.254.170.0/27", Network::Metadata),
    ("100.100.100.200/32", Network::Metadata),
    ("192.0.0.192/32", Network::Metadata),
    ("169.254.0.23/32", Network::Metadata),
    ("168.63.129.16/32", Network::Metadata),
    ("fd00:ec2::/64", Network::Metadata),
    ("fd20:ce::254/128", Network::Metadata),
    ("127.0.0.0/8", Network::Loopback),
    ("0.0.0.0/8", Network::Loopback),
    ("::/127", Network::Loopback),
    ("10.0.0.0/8", Network::Private),
    ("172.16.0.0/12", Network::Private),
    ("192.168.0.0/16", Network::Private),
    ("100.64.0.0/10", Network::Private),
    ("192.0.0.0/24", Network::Private),
    ("fc00::/7", Network::Private),
    ("fec0::/10", Network::Private),
    ("169.254.0.0/16", Network::LinkLocal),
    ("fe80::/10", Network::LinkLocal),
    ("224.0.0.0/3", Network::Multicast),
    ("ff00::/8", Network::Multicast),
];

const NAMES: &[(&str, Network)] = &[
    ("metadata|metadata.google.internal|metadata.goog|instance-data|instance-data.*.internal", Network::Metadata),
    ("metadata.tencentyun.com|metadata.platformequinix.com", Network::Metadata),
    ("localhost|*.localhost|localhost.localdomain|ip6-localhost|ip6-loopback", Network::Loopback),
    ("localtest.me|*.localtest.me|lvh.me|*.lvh.me|host.docker.internal", Network::Loopback),
    ("*.internal|*.local|*.lan|*.home.arpa|*.corp|*.intranet|*.svc|*.consul|kubernetes.default", Network::Private),
];

/// Services that answer with the address spelled in the name, such as `10.0.0.1.nip.io`.
const ECHOING_DOMAINS: [&str; 4] = [".nip.io", ".sslip.io", ".xip.io", ".traefik.me"];

/// Where a call connects.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Destination {
    /// `https`, `ssh`, `git`, `s3`, `registry` and so on.
    pub scheme: String,
    /// A name or address in its usual spelling, a bucket, or a git remote's name.
    pub host: String,
    /// The port, unless it is the scheme's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// The kind of network, judged without a look-up.
    pub network: Network,
}

/// A kind of network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Network {
    /// The internet, or a name that has not been looked up.
    Public,
    /// The host cannot be worked out.
    Unknown,
    /// This machine.
    Loopback,
    /// An organisation's own range.
    Private,
    /// The local link.
    LinkLocal,
    /// Multicast, broadcast and reserved addresses.
    Multicast,
    /// A cloud's metadata service, which hands out the machine's credentials.
    Metadata,
}

impl Destination {
    /// Reads a URL, `host:port/path` or `user@host`. `scheme` is assumed where none is written.
    pub fn parse(text: &str, scheme: &str) -> Self {
        let text = text.trim();
        let written =
            text.split_once("://").filter(|(scheme, _)| scheme.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+'));
        let (scheme, rest) = written.unwrap_or((scheme, text));
        let rest = rest.trim_start_matches(['/', '\\']);
        let authority = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
        // Browsers end the authority at a backslash and curl does not, so the worse reading counts.
        let browser = Self::from_authority(scheme, authority.split('\\').next().unwrap_or_default());
        match authority.rsplit_once('@').filter(|_| authority.contains('\\')) {
            Some((_, host)) => std::cmp::max_by_key(browser, Self::from_authority(scheme, host), |one| one.network),
            None => browser,
        }
    }

    /// A service that has a name and no address, such as a bucket or a git remote.
    pub fn named(scheme: &str, name: &str) -> Self {
        Self { scheme: scheme.to_owned(), host: crate::value::shown(name), port: None, network: Network::Public }
    }

    fn from_authority(scheme: &str, authority: &str) -> Self {
        let scheme = scheme.to_ascii_lowercase();
        let host_and_port = authority.rsplit('@').next().unwrap_or_default();
        // A variable after a whole address holds the path or the port, as in `http://10.0.0.1$PATH`.
        let known = host_and_port.split(HOLES).next().unwrap_or_default();
        let whole = known.len() == host_and_port.len()
            || known.contains(':')
            || known == "localhost"
            || known.parse::<Ipv4Addr>().is_ok();
        let zoneless =
            known.split_once('%').filter(|_| known.starts_with('[')).map(|(address, _)| format!("{address}]"));
        let bracketed = known.parse::<Ipv6Addr>().ok().map(|address| format!("[{address}]"));
        let spelled = zoneless.or(bracketed).unwrap_or_else(|| known.to_owned());
        // Parsing as HTTP whatever the scheme applies its rules for decimal, octal and hex addresses.
        let url = Url::parse(&format!("http://{spelled}")).ok().filter(|_| whole);
        let (host, network) = match url.as_ref().and_then(Url::host) {
            Some(Host::Ipv4(address)) => (address.to_string(), Network::of(address.into())),
            Some(Host::Ipv6(address)) => (address.to_string(), Network::of(address.into())),
            Some(Host::Domain(name)) => {
                let name = name.trim_end_matches('.');
                (name.to_owned(), Network::of_name(name, &scheme))
            }
            None => (crate::value::shown(host_and_port), Network::Unknown),
        };
        Self { scheme, host, port: url.and_then(|url| url.port()), network }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.parse::<Ipv6Addr>() {
            Ok(address) => write!(f, "{}://[{address}]", self.scheme)?,
            Err(_) => write!(f, "{}://{}", self.scheme, self.host)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl Network {
    /// The kind of network that an address is on.
    pub fn of(address: IpAddr) -> Self {
        let address = match address {
            IpAddr::V6(address) => embedded_ipv4(address).map_or(address.into(), IpAddr::V4),
            IpAddr::V4(_) => address,
        };
        let holds = |range: &str| range.parse::<IpNet>().is_ok_and(|range| range.contains(&address));
        RANGES.iter().find(|(range, _)| holds(range)).map_or(Self::Public, |(_, network)| *network)
    }

    fn of_name(name: &str, scheme: &str) -> Self {
        if let Some((_, network)) = NAMES.iter().find(|(patterns, _)| wildcard::matches_any(patterns, name)) {
            return *network;
        }
        if let Some(front) = ECHOING_DOMAINS.iter().find_map(|domain| name.strip_suffix(domain)) {
            let labels: Vec<&str> = front.split(['.', '-']).collect();
            let dotted = labels[labels.len().saturating_sub(4)..].join(".").parse().ok();
            let hex = || u32::from_str_radix(labels.last()?, 16).ok().map(Ipv4Addr::from);
            return dotted.or_else(hex).map_or(Self::Unknown, |address| Self::of(address.into()));
        }
        // A web host with no dot is found through the local search domain.
        if scheme.starts_with("http") && !name.contains('.') { Self::Private } else { Self::Public }
    }
}

/// The IPv4 address inside a mapped, compatible, NAT64 or 6to4 address.
fn embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let join = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, _] => None,
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(join(high, low))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_address_is_on_its_network() {
        let cases: &[(Network, &[&str])] = &[
            (Network::Loopback, &["2130706433", "0x7f.1", "0177.0.0.1", "127.1:80", "[::ffff:127.0.0.1]", "0", "[::]"]),
            (
                Network::Loopback,
                &["LOCALHOST.", "a.example@127.0.0.1", "%6cocalhost", "①②⑦.0.0.1", "gopher://0x7f000001"],
            ),
            (
                Network::Metadata,
                &["2852039166", "[64:ff9b::a9fe:a9fe]", "[fd00:ec2::254]", "a.example\\@169.254.169.254"],
            ),
            (Network::Metadata, &["169.254.169.254.nip.io", "metadata.google.internal.", "169.254.170.2\0"]),
            (Network::Private, &["10.1.2.3", "172.31.0.1", "[fd12::1]", "wiki", "db.corp", "app-192-168-0-4.sslip.io"]),
            (Network::LinkLocal, &["169.254.3.3", "[fe80::1%25eth0]"]),
            (Network::Multicast, &["239.255.255.250", "255.255.255.255"]),
            (Network::Public, &["172.32.0.1", "127.0.0.1@a.example", "a.example#@10.0.0.1", "10.0.0.1.example.com"]),
            (Network::Unknown, &["\0/health", "api.\0.com"]),
        ];
        for (network, spellings) in cases {
            for spelling in *spellings {
                assert_eq!(Destination::parse(spelling, "http").network, *network, "{spelling}");
            }
        }
    }

    #[test]
    fn every_range_parses() {
        assert!(RANGES.iter().all(|(range, _)| range.parse::<IpNet>().is_ok()));
    }
}
