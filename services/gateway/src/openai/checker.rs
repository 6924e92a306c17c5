//! Runs a request's checks here, since its answer goes nowhere else.

use std::sync::Arc;

use axum::http::StatusCode;
use serde::de::IgnoredAny;
use serde_json::Value;
use tenderbus_core::reply;
use tenderbus_llm::history::calls_tools;
use tenderbus_proto::{Check, Conclusion, Finding, Task, TaskSpec};
use tenderbus_service::check::{Commands, Judgement, Matcher, Objection, finding};
use tenderbus_service::config::Config;

use super::conversation;
use crate::error::Error;

pub struct Checker {
    matcher: Arc<Matcher>,
    commands: Commands,
}

/// What the market is told of an answer, and what its caller is told if no other passes.
#[derive(Clone)]
pub struct Verdict {
    pub finding: Finding,
    pub objection: Option<Error>,
}

impl Checker {
    pub fn new(config: &Config) -> Self {
        Self {
            matcher: Arc::default(),
            commands: Commands::new(config),
        }
    }

    /// Checks each choice that calls no tool. JSON that a schema found in a fence loses the fence.
    pub async fn judge(
        &self,
        spec: &TaskSpec,
        checks: &[Check],
        completion: &mut Value,
    ) -> Verdict {
        let choices = completion.get_mut("choices").and_then(Value::as_array_mut);
        let (mut conclusion, mut has_calls) = (None, false);
        for message in choices
            .into_iter()
            .flatten()
            .filter_map(|it| it.get_mut("message"))
        {
            if calls_tools(message) {
                has_calls = true;
                continue;
            }
            let content = conversation::text(&message["content"]);
            let output: Arc<str> = reply::answer(&content, false, None)
                .unwrap_or_default()
                .into();
            for check in checks {
                if let Err(objection) = self.run(spec, check, &output).await {
                    return Verdict::against(objection);
                }
            }
            let is_bare = || serde_json::from_str::<IgnoredAny>(&content).is_ok();
            if checks.iter().any(|check| check.schema.is_some())
                && !is_bare()
                && let Ok(json) = reply::json(&output)
            {
                message["content"] = json.to_string().into();
            }
            conclusion = Some(Conclusion::Pass);
        }
        let Some(conclusion) = conclusion.or(has_calls.then_some(Conclusion::Unchecked)) else {
            return Verdict::against(Objection::Fail("answer: there is none".into()));
        };
        let mut finding = Finding::default();
        finding.set_conclusion(conclusion);
        Verdict {
            finding,
            objection: None,
        }
    }

    async fn run(&self, spec: &TaskSpec, check: &Check, output: &Arc<str>) -> Judgement {
        let (matcher, own, text) = (Arc::clone(&self.matcher), check.clone(), Arc::clone(output));
        let judge = move || matcher.judge(&own, own.equals.as_ref().map(|it| &*it.text), &text);
        let judgement = tokio::task::spawn_blocking(judge).await;
        judgement.map_err(|_| Objection::Broken("check: it crashed".into()))??;

        let spec = TaskSpec {
            check: Some(check.clone()),
            ..spec.clone()
        };
        let task = Task {
            spec,
            ..Task::default()
        };
        let Some(slots) = self.commands.slots(&task) else {
            return Ok(());
        };
        let _slot = slots.acquire().await;
        self.commands.judge(&task, output, "").await
    }
}

impl Verdict {
    /// An objection names its check, and after a colon may quote the answer, which no note may.
    fn against(objection: Objection) -> Self {
        let gist =
            |said: &str, how| format!("{}: {how}", said.split(':').next().unwrap_or_default());
        let (stored, error) = match objection {
            Objection::Fail(said) => (
                Objection::Fail(gist(&said, "the answer did not pass")),
                Error::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    "check_failed",
                    format!("no answer passed its check; the last: {said}"),
                ),
            ),
            Objection::Broken(said) => (
                Objection::Broken(gist(&said, "it broke")),
                Error::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "check_broken",
                    format!("the check could not be run: {said}"),
                ),
            ),
        };
        Self {
            finding: finding(Err(stored)),
            objection: Some(error.for_good()),
        }
    }
}
