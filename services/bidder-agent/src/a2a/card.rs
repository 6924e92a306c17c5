//! Reading an agent's card, to learn where it takes calls and how it takes its key.

use std::time::Duration;

use a2a::{AgentCard, AgentInterface, SecurityScheme};
use a2a_pb::protojson_conv::from_value;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::Value;
use tenderbus_client::bidder::Setback;
use tenderbus_llm::is_loopback;
use tenderbus_proto::Ending;

use super::endpoint::{Binding, Endpoint};
use super::http;

const WELL_KNOWN: [&str; 2] = [".well-known", "agent-card.json"];
const MAX_CARD: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(15);

/// Fetches the card of the agent at `url`, and picks the first interface that can be used.
pub(super) async fn discover(
    http: &Client,
    url: &Url,
    key: Option<&str>,
) -> Result<Endpoint, Setback> {
    let unusable = |why| Setback::new(Ending::Broken, format!("its agent card {why}"));
    let card = from_value::<AgentCard>(fetch(http, url, key).await?);
    let card = card.map_err(|error| unusable(format!("is not one of A2A 1.0: {error}")))?;
    let (interface, binding, url) = interface(&card, url).map_err(unusable)?;
    let mut extensions = card.capabilities.extensions.iter().flatten();
    if let Some(extension) = extensions.find(|it| it.required == Some(true)) {
        return Err(unusable(format!(
            "requires the extension {}",
            extension.uri
        )));
    }
    let credentials = key.map(|key| credentials(&card, key)).transpose();
    Ok(Endpoint {
        http: http.clone(),
        name: card.name.clone(),
        url,
        binding,
        tenant: interface.tenant.clone().filter(|it| !it.is_empty()),
        credentials: credentials.map_err(unusable)?.unwrap_or_default(),
    })
}

async fn fetch(http: &Client, url: &Url, key: Option<&str>) -> Result<Value, Setback> {
    let request = || http.get(location(url)).timeout(TIMEOUT);
    let fetched = match (http::json(request(), MAX_CARD).await, key) {
        // Only the card says how a key is to be sent, so one that is not public gets the usual way.
        (Err(fault), Some(key)) if fault.is_unauthorized => {
            http::json(request().bearer_auth(key), MAX_CARD).await
        }
        (fetched, _) => fetched,
    };
    fetched.map_err(|fault| Setback {
        // No task is to blame for a card.
        ending: match fault.setback.ending {
            Ending::Failed => Ending::Broken,
            ending => ending,
        },
        note: format!("cannot fetch its agent card: {}", fault.setback.note),
        ..fault.setback
    })
}

fn location(url: &Url) -> Url {
    let mut location = url.clone();
    if !url.path().ends_with(".json")
        && let Ok(mut segments) = location.path_segments_mut()
    {
        segments.pop_if_empty().extend(WELL_KNOWN);
    }
    location
}

/// Prompts and the key go only to the origin that the operator named, whatever a card says.
fn interface<'a>(
    card: &'a AgentCard,
    named: &Url,
) -> Result<(&'a AgentInterface, Binding, Url), String> {
    let mut elsewhere = None;
    for interface in &card.supported_interfaces {
        let (Some(binding), Ok(listed)) = (binding(interface), named.join(&interface.url)) else {
            continue;
        };
        // An agent in a container or behind a proxy lists the address that it listens on.
        let is_own_view =
            is_loopback(&listed) || matches!(listed.host_str(), Some("0.0.0.0" | "[::]"));
        if listed.origin() == named.origin() || is_own_view {
            let mut url = named.clone();
            url.set_path(listed.path());
            url.set_query(listed.query());
            return Ok((interface, binding, url));
        }
        elsewhere.get_or_insert(listed.origin().ascii_serialization());
    }
    Err(match elsewhere {
        Some(origin) => format!(
            "sends its callers to {origin}, which the config does not name; if you trust that, set `a2a` to the card there"
        ),
        None => {
            "lists no JSONRPC or HTTP+JSON interface of A2A 1.0; is the agent of an older version?"
                .into()
        }
    })
}

fn binding(interface: &AgentInterface) -> Option<Binding> {
    let is_current = interface.protocol_version.split('.').next() == Some("1");
    let is_named = |it: &Binding| it.name().eq_ignore_ascii_case(&interface.protocol_binding);
    let binding = [Binding::JsonRpc, Binding::HttpJson]
        .into_iter()
        .find(is_named);
    binding.filter(|_| is_current)
}

/// The key, under the first scheme that takes one in a header. With no schemes it is a bearer token.
fn credentials(card: &AgentCard, key: &str) -> Result<HeaderMap, String> {
    let schemes = card.security_schemes.clone().unwrap_or_default();
    let requirements = card.security_requirements.as_deref().unwrap_or_default();
    let rank = |name: &String| {
        let place = requirements.iter().position(|it| it.contains_key(name));
        (place.unwrap_or(usize::MAX), name.clone())
    };
    let mut schemes = Vec::from_iter(schemes);
    schemes.sort_by_cached_key(|(name, _)| rank(name));
    let (name, value) = match schemes.iter().find_map(|(_, scheme)| header(scheme, key)) {
        Some(header) => header,
        None if schemes.is_empty() => (AUTHORIZATION, format!("Bearer {key}")),
        None => return Err("has no security scheme that takes a key in a header".into()),
    };
    let value = HeaderValue::try_from(value);
    let mut value = value.map_err(|_| "asks for a header that cannot hold this key")?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(name, value)]))
}

fn header(scheme: &SecurityScheme, key: &str) -> Option<(HeaderName, String)> {
    let authorization = |scheme: &str| Some((AUTHORIZATION, format!("{scheme} {key}")));
    match scheme {
        SecurityScheme::ApiKey(it) => match it.location.to_lowercase().as_str() {
            "header" => Some((it.name.parse().ok()?, key.into())),
            "cookie" => Some((COOKIE, format!("{}={key}", it.name))),
            _ => None,
        },
        // Cards write it in lower case, as OpenAPI does, and many servers then take only this.
        SecurityScheme::HttpAuth(it) if it.scheme.eq_ignore_ascii_case("bearer") => {
            authorization("Bearer")
        }
        SecurityScheme::HttpAuth(it) => authorization(&it.scheme),
        SecurityScheme::OAuth2(_) | SecurityScheme::OpenIdConnect(_) => authorization("Bearer"),
        SecurityScheme::MutualTls(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_card_is_looked_for_under_the_url_unless_that_names_it() {
        for (url, expected) in [
            ("http://a.test", "/.well-known/agent-card.json"),
            ("http://a.test/x/", "/x/.well-known/agent-card.json"),
            ("http://a.test/card.json", "/card.json"),
        ] {
            assert_eq!(location(&url.parse().unwrap()).path(), expected);
        }
    }

    #[test]
    fn calls_never_leave_the_origin_that_was_named() {
        let chosen = |listed: &str, version: &str| {
            let interface =
                json!({"url": listed, "protocolBinding": "JSONRPC", "protocolVersion": version});
            let card = from_value(json!({"supportedInterfaces": [interface]})).unwrap();
            let named = "https://a.test/base".parse().unwrap();
            super::interface(&card, &named).map(|(.., url)| url.to_string())
        };
        for listed in [
            "https://a.test:443/rpc",
            "/rpc",
            "http://0.0.0.0:80/rpc",
            "http://localhost:9/rpc",
        ] {
            assert_eq!(chosen(listed, "1.0").unwrap(), "https://a.test/rpc");
        }
        for listed in [
            "https://b.test/",
            "http://a.test/",
            "https://a.test:8/",
            "//b.test",
            "https://a.test@b.test/",
        ] {
            assert!(
                chosen(listed, "1.0").unwrap_err().contains("does not name"),
                "{listed}"
            );
        }
        assert!(chosen("/rpc", "0.3").unwrap_err().contains("older version"));
    }

    #[test]
    fn the_key_goes_where_the_card_requires_it() {
        let sent = |card: Value| {
            let headers = credentials(&from_value(card).unwrap(), "k")?;
            let (name, value) = headers.iter().next().unwrap();
            Ok::<_, String>(format!("{name}: {}", value.to_str().unwrap()))
        };
        let api_key =
            |location| json!({"apiKeySecurityScheme": {"location": location, "name": "X-Key"}});
        let both =
            json!({"a": {"httpAuthSecurityScheme": {"scheme": "bearer"}}, "b": api_key("header")});
        assert_eq!(sent(json!({})).unwrap(), "authorization: Bearer k");
        assert_eq!(
            sent(json!({"securitySchemes": both})).unwrap(),
            "authorization: Bearer k"
        );
        let card =
            json!({"securitySchemes": both, "securityRequirements": [{"schemes": {"b": {}}}]});
        assert_eq!(sent(card).unwrap(), "x-key: k");
        assert!(sent(json!({"securitySchemes": {"q": api_key("query")}})).is_err());
    }
}
