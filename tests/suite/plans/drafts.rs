//! `plan draft`, with a scripted planner.

use tenderbus_tests::{Provider, Reply};

use super::*;

async fn draft(replies: [&'static str; 2]) -> (Finished, Provider, Sandbox) {
    let provider = Provider::start(move |request| Reply::says(replies[request.number])).await;
    let sandbox = Sandbox::new(&(provider.agent("planner", "") + &wallets(&[("ceo", 100)])));
    let drafted = sandbox
        .tenderbus(&["plan", "draft", "Write a guide", "--budget", "5"])
        .await;
    (drafted, provider, sandbox)
}

const LOOPS: &str =
    r#"{"plan": "G", "steps": [{"name": "a", "amount": 1, "title": "A", "needs": ["a"]}]}"#;

#[tokio::test]
async fn an_invalid_draft_goes_back_once_and_a_payer_is_dropped() {
    let pays =
        r#"{"plan": "G", "steps": [{"name": "a", "amount": 1, "title": "A", "payer": "ceo"}]}"#;
    let (drafted, provider, _sandbox) = draft([LOOPS, pays]).await;
    assert_eq!(
        drafted.exited(0).stdout,
        "plan \"G\" budget $5\n\na = general $1 \"A\"\n"
    );
    let requests = provider.requests();
    assert_eq!(requests.len(), 2, "the drafted plan must not run");
    assert!(requests[1].prompt().contains("a -> a"));
}

#[tokio::test]
async fn two_invalid_drafts_give_no_plan() {
    let overspends =
        r#"{"plan": "G", "budget": 50, "steps": [{"name": "a", "amount": 6, "title": "A"}]}"#;
    let (drafted, _provider, _sandbox) = draft([LOOPS, overspends]).await;
    let drafted = drafted.exited(1);
    assert!(
        drafted.stdout.is_empty() && drafted.stderr.contains("above the budget of $5.00"),
        "{drafted:?}"
    );
}
