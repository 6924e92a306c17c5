//! Finding a local Ollama and its models.

use std::time::Duration;

use reqwest::Url;
use serde::Deserialize;

const DEFAULT_PORT: u16 = 11434;
const TIMEOUT: Duration = Duration::from_secs(3);

/// An Ollama server that answered.
pub struct Ollama {
    address: Url,
    /// Its chat models that run on it, newest first.
    pub models: Vec<String>,
}

#[derive(Deserialize)]
struct Tags {
    models: Vec<Model>,
}

#[derive(Deserialize)]
struct Model {
    name: String,
    /// Set for a cloud model, which is neither local nor free.
    remote_host: Option<String>,
}

impl Ollama {
    /// Asks the server at `OLLAMA_HOST`, or else at Ollama's default address.
    pub async fn find() -> Option<Self> {
        let address = address(&std::env::var("OLLAMA_HOST").unwrap_or_default())?;
        let http = tenderbus_llm::http_client(&address)
            .timeout(TIMEOUT)
            .build()
            .ok()?;
        let answer = http.get(address.join("api/tags").ok()?).send().await.ok()?;
        let tags: Tags = answer.json().await.ok()?;
        let can_chat = |model: &Model| model.remote_host.is_none() && !model.name.contains("embed");
        let models = tags
            .models
            .into_iter()
            .filter(can_chat)
            .map(|model| model.name)
            .collect();
        Some(Self { address, models })
    }

    /// Its OpenAI-compatible endpoint.
    pub fn base_url(&self) -> String {
        format!("{}v1", self.address)
    }
}

/// Reads `OLLAMA_HOST` as Ollama does: the scheme, the host and the port may each be left out.
fn address(setting: &str) -> Option<Url> {
    let setting = setting.trim().trim_end_matches('/');
    let mut url = if setting.contains("://") {
        Url::parse(&format!("{setting}/")).ok()?
    } else {
        let host = if setting.is_empty() || setting.starts_with(':') {
            "127.0.0.1"
        } else {
            ""
        };
        let has_port = setting
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let port = if has_port {
            String::new()
        } else {
            format!(":{DEFAULT_PORT}")
        };
        Url::parse(&format!("http://{host}{setting}{port}/")).ok()?
    };
    // The server's setting for listening everywhere is often in its clients' environment too.
    if url.host_str() == Some("0.0.0.0") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::address;

    #[test]
    fn any_part_of_the_address_may_be_left_out() {
        for (setting, expected) in [
            ("", "http://127.0.0.1:11434/"),
            (":8080", "http://127.0.0.1:8080/"),
            ("0.0.0.0", "http://127.0.0.1:11434/"),
            ("localhost:9", "http://localhost:9/"),
            ("[::1]", "http://[::1]:11434/"),
            ("http://localhost:9/", "http://localhost:9/"),
        ] {
            assert_eq!(address(setting).unwrap().as_str(), expected);
        }
    }
}
