//! Asking a server whether it has a model, which costs nothing.

use serde_json::Value;

use super::Client;
use crate::{Fault, FaultKind};

/// What a server says of a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listing {
    /// It has it.
    Listed,
    /// It has only these others.
    Missing(Vec<String>),
}

impl Client {
    /// Looks for the model among the server's `models`.
    pub async fn listing(&self) -> Result<Listing, Fault> {
        let answer = self.transport.get(&["models"]).await;
        let answer = answer.map_err(|fault| self.discreet(fault))?;
        let Some(models) = answer.get("data").or(answer.is_array().then_some(&answer)) else {
            return Err(Fault::new(
                FaultKind::Rejected,
                "the answer is no list of models",
            ));
        };
        // Ollama has null for no models.
        let models = models.as_array().map_or(&[][..], Vec::as_slice);
        let wanted = &self.endpoint.model;
        // An alias may be in no list, and still have a page of its own.
        let has_page = async || {
            let page = self.transport.get(&["models", wanted]).await;
            page.is_ok_and(|page| page["id"].is_string())
        };
        if models.iter().any(|model| answers_to(model, wanted)) || has_page().await {
            return Ok(Listing::Listed);
        }
        let names = models.iter().filter_map(|model| model["id"].as_str());
        Ok(Listing::Missing(names.map(String::from).collect()))
    }
}

/// Ollama adds `:latest` to a name, Gemini puts `models/` before it, and OpenRouter takes variants
/// such as `:nitro`. A llama.cpp server with one model, which has no `status`, ignores the name.
fn answers_to(model: &Value, wanted: &str) -> bool {
    let id = model["id"].as_str().unwrap_or_default();
    let forms = [
        Some(id),
        id.strip_suffix(":latest"),
        id.strip_prefix("models/"),
    ];
    forms.contains(&Some(wanted))
        || wanted
            .rsplit_once(':')
            .is_some_and(|(base, _)| base == id && id.contains('/'))
        || (model["owned_by"] == "llamacpp" && model["status"].is_null())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::answers_to;

    #[test]
    fn a_model_is_known_by_its_servers_spellings() {
        for (id, wanted, is_it) in [
            ("qwen3:latest", "qwen3", true),
            ("models/gemini", "gemini", true),
            ("meta/llama", "meta/llama:nitro", true),
            ("qwen3:8b", "qwen3:4b", false),
            ("qwen3:8b", "qwen3", false),
        ] {
            assert_eq!(answers_to(&json!({"id": id}), wanted), is_it, "{id}");
        }
    }
}
