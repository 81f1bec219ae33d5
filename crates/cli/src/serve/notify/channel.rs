//! The ways to send a message: a signed webhook, Slack and mail. No error names an address, which may hold a secret.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use callgate::audit::Checkpoint;
use callgate::policy::Notify;
use hmac::{Hmac, KeyInit, Mac};
use lettre::message::{MessageBuilder, header::ContentType};
use lettre::transport::smtp::authentication::Credentials;
use lettre::{SmtpTransport, Transport};
use serde::Serialize;
use serde_json::json;

use super::Notice;
use crate::network::is_loopback;

const PATIENCE: Duration = Duration::from_secs(10);

pub enum Channel {
    Webhook { url: String, key: Vec<u8> },
    Slack { url: String },
    Mail { server: Box<SmtpTransport>, envelope: MessageBuilder },
}

#[derive(Serialize)]
pub struct Message {
    /// The same at every try.
    pub id: String,
    pub notices: Vec<Notice>,
    pub checkpoint: Option<Checkpoint>,
}

impl Channel {
    pub fn new(settings: &Notify) -> Result<Self> {
        let variable = |name: &String| {
            std::env::var(name).map_err(|_| anyhow!("`notify` needs the variable {name}, which is not set"))
        };
        let secret = settings.secret_env.as_ref().map(variable).transpose()?;
        if let Some(url) = &settings.webhook {
            let secret = secret.unwrap_or_default();
            let key = secret.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
            return Ok(Self::Webhook { url: url.clone(), key: key.unwrap_or_else(|| secret.into()) });
        }
        if let Some(name) = &settings.slack_env {
            return Ok(Self::Slack { url: variable(name)? });
        }
        let url = settings.smtp.as_deref().unwrap_or_default();
        let url =
            reqwest::Url::parse(url).ok().context("`smtp` takes an address such as smtp://mail.example.com:587")?;
        let host = url.host_str().unwrap_or_default();
        let mut server = match url.scheme() {
            "smtps" => SmtpTransport::relay(host)?,
            "smtp" if is_loopback(host) => SmtpTransport::builder_dangerous(host.trim_matches(['[', ']'])),
            "smtp" => SmtpTransport::starttls_relay(host)?,
            _ => bail!("`smtp` takes an address that starts with smtp:// or smtps://"),
        };
        server = url.port().into_iter().fold(server.timeout(Some(PATIENCE)), |server, port| server.port(port));
        if let Some((user, password)) = settings.user.clone().zip(secret) {
            server = server.credentials(Credentials::new(user, password));
        }
        let mailbox =
            |address: &str| address.parse().map_err(|_| anyhow!("`{address}` in `notify` is no mail address"));
        let from = lettre::Message::builder().from(mailbox(settings.from.as_deref().unwrap_or_default())?);
        let envelope = settings.to.iter().try_fold(from, |envelope, to| mailbox(to).map(|to| envelope.to(to)))?;
        Ok(Self::Mail { server: server.build().into(), envelope: envelope.header(ContentType::TEXT_PLAIN) })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Webhook { .. } => "webhook",
            Self::Slack { .. } => "slack",
            Self::Mail { .. } => "mail",
        }
    }

    /// The least time between two messages. What comes up in between goes out together.
    pub fn pace(&self) -> Duration {
        Duration::from_millis(match self {
            Self::Webhook { .. } => 100,
            Self::Slack { .. } => 1000,
            Self::Mail { .. } => 10_000,
        })
    }

    pub fn carries_checkpoints(&self) -> bool {
        matches!(self, Self::Webhook { .. })
    }

    pub fn send(&self, message: &Message) -> Result<()> {
        let title = match &message.notices[..] {
            [only] => format!("callgate: {}", only.title),
            several => format!("callgate: {} notices", several.len()),
        };
        match self {
            Self::Webhook { url, key } => {
                let (body, time) = (serde_json::to_string(message)?, jiff::Timestamp::now().as_second().to_string());
                let signed =
                    Hmac::<sha2::Sha256>::new_from_slice(key)?.chain_update(format!("{}.{time}.{body}", message.id));
                let signature = format!("v1,{}", BASE64_STANDARD.encode(signed.finalize().into_bytes()));
                post(
                    url,
                    &[("webhook-id", &message.id), ("webhook-timestamp", &time), ("webhook-signature", &signature)],
                    body,
                )
            }
            Self::Slack { url } => {
                let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                // In `plain_text`, an agent's words can neither mention anyone nor pose as a link.
                let blocks = message.notices.iter().flat_map(|notice| {
                    let text = callgate::json::shortened(&escaped(&format!("{}\n{}", notice.title, notice.text)), 2900)
                        .into_owned();
                    let link = notice.link.as_ref().map(
                        |link| json!({ "type": "mrkdwn", "text": format!("<{}|Open in the console>", escaped(link)) }),
                    );
                    let texts = [json!({ "type": "plain_text", "text": text, "emoji": false })].into_iter().chain(link);
                    texts.map(|text| json!({ "type": "section", "text": text }))
                });
                post(url, &[], json!({ "text": escaped(&title), "mrkdwn": false, "unfurl_links": false, "blocks": Vec::from_iter(blocks) }).to_string())
            }
            Self::Mail { server, envelope } => {
                let parts = message.notices.iter().map(|notice| {
                    format!("{}\n\n{}\n\n{}\n", notice.title, notice.text, notice.link.as_deref().unwrap_or_default())
                });
                server.send(&envelope.clone().subject(title).body(Vec::from_iter(parts).join("\n\n"))?)?;
                Ok(())
            }
        }
    }
}

fn post(url: &str, headers: &[(&str, &str)], body: String) -> Result<()> {
    let client =
        ureq::Agent::config_builder().timeout_global(Some(PATIENCE)).max_redirects(0).http_status_as_error(false);
    let request = client.build().new_agent().post(url).content_type("application/json");
    match headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send(body) {
        Ok(answer) if answer.status().is_success() => Ok(()),
        Ok(answer) => bail!("it answered with status {}", answer.status().as_u16()),
        Err(ureq::Error::Timeout(_)) => bail!("it did not answer in time"),
        Err(_) => bail!("it cannot be reached, or its address is not valid"),
    }
}
