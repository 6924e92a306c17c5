//! The `[webhook]` table. Whoever has a webhook's URL can post to it, so no error quotes it.

use std::env;

use secrecy::{ExposeSecret, SecretString};
use tenderbus_formats::{Fault, Field};
use url::Url;

use super::section::{self, Section};
use super::{ConfigError, schema};

const FORMATS: [(&str, WebhookFormat); 2] = [
    ("json", WebhookFormat::Json),
    ("slack", WebhookFormat::Slack),
];

/// Where the tally posts each decision.
#[derive(Clone, Debug)]
pub struct WebhookConfig {
    address: Address,
    /// What is posted.
    pub format: WebhookFormat,
}

#[derive(Clone, Debug)]
enum Address {
    Given(SecretString),
    InVariable(String),
}

/// What a webhook is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WebhookFormat {
    /// The vote's record.
    #[default]
    Json,
    /// A message for a Slack incoming webhook.
    Slack,
}

impl WebhookConfig {
    pub(super) fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        section.allow::<schema::Webhook>()?;
        let address = match (
            section.get("url", given)?,
            section.get("url_env", variable)?,
        ) {
            (Some(address), None) | (None, Some(address)) => address,
            _ => return Err(section.error("a webhook takes one of url and url_env")),
        };
        let format = section.get("format", |f| f.choice(&FORMATS))?;
        Ok(Self {
            address,
            format: format.unwrap_or_default(),
        })
    }

    /// The variable that holds the URL, if one does.
    pub fn url_env(&self) -> Option<&str> {
        match &self.address {
            Address::Given(_) => None,
            Address::InVariable(name) => Some(name),
        }
    }

    /// The URL. The environment is read only now, since only the tally needs to have it.
    pub fn url(&self) -> Result<Url, Fault> {
        match &self.address {
            Address::Given(url) => parse(url.expose_secret(), "url"),
            Address::InVariable(name) => parse(
                &env::var(name).unwrap_or_default(),
                &format!("the environment variable {name}, which the webhook's url_env names,"),
            ),
        }
    }
}

fn given(field: &Field<'_>) -> Result<Address, Fault> {
    let text = field.text().unwrap_or_default();
    parse(&text, "url").map(|_| Address::Given(text.as_ref().into()))
}

fn variable(field: &Field<'_>) -> Result<Address, Fault> {
    section::variable_name(field, "WEBHOOK_URL").map(Address::InVariable)
}

fn parse(text: &str, source: &str) -> Result<Url, Fault> {
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Fault::new(format!("{source} does not hold an http or https URL")))
}

#[cfg(test)]
mod tests {
    use super::super::tests::parse;

    #[test]
    fn the_url_is_never_shown() {
        let config = parse("[webhook]\nurl = \"http://127.0.0.1/hush\"").unwrap();
        assert!(!format!("{config:?}").contains("hush"));
        assert_eq!(config.webhook.unwrap().url().unwrap().path(), "/hush");
        for line in [
            "url = \"ftp://hush\"",
            "url = [\"hush\"]",
            "url_env = \"a/hush\"",
        ] {
            let error = parse(&format!("[webhook]\n{line}")).unwrap_err();
            assert!(
                error.contains(":2: url") && !error.contains("hush"),
                "{error}"
            );
        }
    }
}
