//! What `model` may be: an agent's name, or a selector.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::Path;
use serde_json::{Value, json};
use tenderbus_core::domain;
use tenderbus_formats::nearest;
use tenderbus_proto::Profile;

use crate::door::Caller;
use crate::error::{Error, Result};
use crate::grant::may_use;

const GENERAL: &str = "general";

pub enum Model {
    /// One agent, and a domain that it serves.
    Named { agent: String, domain: String },
    /// The winner of an auction. The domain may be empty.
    Selector { only_free: bool, domain: String },
}

impl Model {
    /// An agent's name comes first, whatever it looks like.
    pub async fn resolve(caller: &Caller, name: &str) -> Result<Self> {
        let selector = Self::selector(name);
        let is_known = |all: &[Profile]| selector.is_some() || all.iter().any(|it| it.name == name);
        let profiles = caller.account.profiles(is_known).await?;
        if let Some(profile) = profiles.iter().find(|profile| profile.name == name) {
            let serves_general = domain::specificity(&profile.domains, GENERAL).is_some();
            let own = profile.domains.first().filter(|_| !serves_general);
            return Ok(Self::Named {
                agent: name.to_owned(),
                domain: own.cloned().unwrap_or_default(),
            });
        }
        selector.ok_or_else(|| {
            let usable = profiles.iter().map(|it| it.name.as_str());
            let usable = usable.filter(|agent| may_use(&caller.key, agent));
            let name = tenderbus_proto::limits::clip(name.to_owned(), 200);
            let hint = nearest(&name, &Vec::from_iter(usable.chain(["auto", "free"])))
                .map(|near| format!(" (did you mean {near:?}?)"))
                .unwrap_or_default();
            let message = format!(
                "there is no model {name:?}{hint}; name an agent, `auto` or `free`, as GET /v1/models lists them"
            );
            Error::not_found("model_not_found", message)
        })
    }

    fn selector(name: &str) -> Option<Self> {
        let (word, domain) = name.split_once(':').unwrap_or((name, ""));
        matches!(word, "auto" | "free").then(|| Self::Selector {
            only_free: word == "free",
            domain: domain.to_owned(),
        })
    }
}

pub async fn list(caller: Caller) -> Result<Json<Value>> {
    let profiles = caller.account.profiles(|_| false).await?;
    let usable = || profiles.iter().filter(|it| may_use(&caller.key, &it.name));
    let by_domain = usable().flat_map(|profile| {
        let words = ["auto"]
            .into_iter()
            .chain(profile.tariff.is_free().then_some("free"));
        let domains = profile.domains.iter().filter(|it| *it != domain::ANY);
        words.flat_map(move |word| {
            domains
                .clone()
                .map(move |domain| format!("{word}:{domain}"))
        })
    });
    let names = (["auto".to_owned(), "free".to_owned()].into_iter())
        .chain(usable().map(|profile| profile.name.clone()))
        .chain(by_domain.collect::<BTreeSet<_>>());
    let data: Vec<_> = names.map(|name| card(&name)).collect();
    Ok(Json(json!({"object": "list", "data": data})))
}

pub async fn retrieve(Path(name): Path<String>, caller: Caller) -> Result<Json<Value>> {
    Model::resolve(&caller, &name).await?;
    Ok(Json(card(&name)))
}

fn card(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": "tenderbus"})
}
