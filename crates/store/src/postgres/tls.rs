//! Reads a database's address, with libpq's `sslmode` and `sslrootcert`.

use std::net::IpAddr;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::StoreError;

/// Unlike libpq, TLS always checks the server's certificate, and is required unless the server is on this machine.
pub fn configure(url: &str) -> Result<(Config, MakeRustlsConnect), StoreError> {
    let (address, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
    let is_ours = |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
    let (ours, others): (Vec<&str>, Vec<&str>) = query.split('&').filter(|pair| !pair.is_empty()).partition(is_ours);
    let option = |wanted: &str| {
        let mut pairs = ours.iter().flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes()));
        pairs.find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned())
    };
    // The parser's own message could quote the password.
    let invalid =
        |what: &str| StoreError::Database(format!("{what}; write postgres://USER:PASSWORD@HOST:PORT/DATABASE"));
    if !address.starts_with("postgres://") && !address.starts_with("postgresql://") {
        return Err(invalid("the store is not a PostgreSQL address"));
    }
    let mut config: Config = format!("{address}?{}", others.join("&"))
        .parse()
        .map_err(|_| invalid("its address or an option is not valid"))?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    let is_local = config.get_hosts().iter().all(|host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()),
        Host::Unix(_) => true,
    });
    let root = option("sslrootcert").filter(|file| file != "system");
    let is_plain = match option("sslmode").as_deref() {
        Some("disable") => true,
        None | Some("allow" | "prefer") => is_local && root.is_none(),
        Some("require" | "verify-ca" | "verify-full") => false,
        Some(_) => return Err(StoreError::Database("`sslmode` is `disable`, `require` or `verify-full`".to_owned())),
    };
    config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match root {
        Some(file) => CertificateDer::pem_file_iter(&file)
            .and_then(Iterator::collect)
            .map_err(|error| StoreError::Database(format!("cannot read {file}: {error}")))?,
        None if is_plain => Vec::new(),
        None => rustls_native_certs::load_native_certs().certs,
    });
    let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| StoreError::Database(error.to_string()))?;
    Ok((config, MakeRustlsConnect::new(tls.with_root_certificates(roots).with_no_client_auth())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_on_this_machine_is_spoken_to_in_the_clear_by_default() {
        let mode = |url| configure(url).unwrap().0.get_ssl_mode();
        assert_eq!(mode("postgres://u@127.0.0.1/d"), SslMode::Disable);
        assert_eq!(mode("postgres://u@db.example/d"), SslMode::Require);
        assert_eq!(mode("postgres://u@db.example/d?sslmode=prefer&connect_timeout=3"), SslMode::Require);
        assert_eq!(mode("postgres://u@db.example/d?sslmode=disable"), SslMode::Disable);
    }

    #[test]
    fn an_error_does_not_quote_the_address() {
        let error = configure("postgres://u:hunter2@db.example:port/d").err().unwrap();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
