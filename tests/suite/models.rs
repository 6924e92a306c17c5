//! Model agents, against servers that misbehave as real ones have.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tenderbus_tests::{
    Provider, Reply, Request, Sandbox, assert_mentions, attempts, shell_agent, until,
};

/// A dollar for each thousand tokens read, and ten for each thousand written.
const METERED: &str = "price = { input = 1000, output = 10000 }\nmax_output_tokens = 50";

async fn model(
    more: &str,
    script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (Provider, Sandbox) {
    let provider = Provider::start(script).await;
    let sandbox = Sandbox::new(&provider.agent("m", more));
    (provider, sandbox)
}

fn task() -> Value {
    json!({"id": "t", "prompt": "17 * 3"})
}

fn error(status: u16, error: Value) -> Reply {
    Reply::json(status, json!({"error": error}))
}

/// Gives `first` to the first request, and a good answer to the rest.
fn once(first: Reply) -> impl Fn(&Request) -> Reply + Send + Sync {
    move |request| {
        if request.number == 0 {
            first.clone()
        } else {
            Reply::says("51")
        }
    }
}

#[tokio::test]
async fn an_answer_is_billed_by_its_tokens_and_loses_its_thinking() {
    let more = format!("{METERED}\nsystem = 'Be brief.'\nextra_body = {{ temperature = 0 }}");
    let (provider, sandbox) = model(&more, |_| Reply::says("<think>50?</think>\n51 €")).await;
    let record = sandbox.run_one(task()).await;
    assert_eq!(
        (&record["output"], &record["cost"]),
        (&json!("51 €"), &json!(0.2))
    );
    let messages =
        json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "17 * 3"}]);
    let body = &provider.requests()[0].body;
    assert_eq!(
        (&body["messages"], &body["temperature"]),
        (&messages, &json!(0))
    );
}

#[tokio::test]
async fn the_next_model_is_told_why_the_last_attempt_failed_apart_from_the_prompt() {
    let provider = Provider::start(|_| Reply::says("51")).await;
    let cheap = shell_agent("cheap", "echo 50", "");
    let sandbox = Sandbox::new(&(cheap + &provider.agent("m", "price = { task = 0.01 }")));
    let record = sandbox
        .run_one(json!({"prompt": "17 * 3", "check": {"equals": "51"}, "rule": "utility"}))
        .await;
    assert_eq!(attempts(&record), ["cheap:fail", "m:pass"]);
    let request = &provider.requests()[0];
    assert_eq!(request.prompt(), "17 * 3");
    assert_mentions(
        &request.body["messages"][0],
        "equals: the output is not the expected text",
    );
}

#[tokio::test]
async fn no_retry_comes_before_the_time_that_the_provider_names() {
    let (provider, sandbox) = model("", |request| match request.number {
        0 => error(429, json!({"code": "slow_down"})).header("retry-after", "3"),
        1 => {
            let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(4));
            error(429, json!("INSUFFICIENT QUOTA")).header("retry-after", &date)
        }
        _ => Reply::says("51"),
    })
    .await;
    assert_eq!(attempts(&sandbox.run_one(task()).await), ["m:unchecked"]);
    let requests = provider.requests();
    assert_eq!(requests.len(), 3);
    for pair in requests.windows(2) {
        assert!(pair[1].at >= pair[0].at + Duration::from_secs(3));
    }
}

#[tokio::test]
async fn a_wait_past_the_deadline_moves_the_task_or_fails_it() {
    let provider = Provider::start(|_| error(429, json!({})).header("retry-after", "3600")).await;
    let task = json!({"prompt": "p", "deadline": "10m", "rule": "utility"});
    let alone = provider.agent("m", "");
    let with_spare = alone.clone() + &shell_agent("spare", "cat", "price = { task = 0.01 }");
    assert_eq!(
        Sandbox::new(&with_spare).run_one(task.clone()).await["agent"],
        "spare"
    );
    assert_eq!(Sandbox::new(&alone).run_one(task).await["state"], "failed");
    assert_eq!(provider.requests().len(), 2);
}

#[tokio::test]
async fn an_empty_account_gets_one_request_and_a_billing_error() {
    let (provider, sandbox) =
        model("", |_| error(429, json!({"type": "insufficient_quota"}))).await;
    for record in sandbox.run_all([task(), json!({"prompt": "more"})]).await {
        assert_eq!(record["reason"]["code"], "unavailable");
        assert_mentions(&record["reason"], "billing");
    }
    assert_eq!(provider.requests().len(), 1);
}

#[tokio::test]
async fn a_key_goes_to_its_provider_and_nowhere_else_even_if_it_is_echoed() {
    let more = "api_key_env = 'MODEL_KEY'\nprice = { task = 0.5 }";
    let echo = |request: &Request| error(401, json!({"message": request.authorization}));
    let (provider, sandbox) = model(more, echo).await;
    let unset = sandbox.run_with(&[task()], &[]).await.exited(2);
    assert!(unset.stderr.contains("MODEL_KEY is not set"), "{unset:?}");

    let refused = sandbox
        .run_with(&[task()], &[("MODEL_KEY", "sk-hush")])
        .await
        .exited(1);
    assert_eq!(provider.requests()[0].authorization, "Bearer sk-hush");
    assert_mentions(&refused.json()[0], "refused the API key");
    assert_eq!(refused.json()[0]["cost"], 0.0);
    assert!(!format!("{refused:?}").contains("sk-hush"));
}

#[tokio::test]
async fn thinking_that_uses_all_the_tokens_fails_and_is_charged() {
    let message = json!({"content": "", "reasoning": "Let me"});
    let completion = json!({
        "choices": [{"message": message, "finish_reason": "length"}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 50},
    });
    let (_provider, sandbox) = model(METERED, move |_| Reply::json(200, completion.clone())).await;
    let record = sandbox.run_one(task()).await;
    assert_eq!(
        (attempts(&record), &record["cost"]),
        (vec!["m:fail".into()], &json!(0.51))
    );
    assert_mentions(&record["attempts"][0], "token limit of 50");
    assert_eq!(record["output"], Value::Null);
}

#[tokio::test]
async fn a_cut_stream_is_lost_and_never_joined_to_its_retry() {
    let begun = || Reply::begins("The total is");
    for cut in [
        begun(),
        begun()
            .event(json!({"error": {"code": 502}}))
            .event("[DONE]"),
    ] {
        let (_provider, sandbox) = model(METERED, once(cut)).await;
        let record = sandbox.run_one(task()).await;
        assert_eq!(attempts(&record), ["m:lost", "m:unchecked"]);
        assert_eq!(record["output"], "51");
        let lost = &record["attempts"][0];
        assert_eq!(
            (&lost["cost"], &lost["estimated"]),
            (&json!(0.032), &json!(true))
        );
    }
}

#[tokio::test]
async fn either_end_mark_completes_a_stream() {
    let stop = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    for whole in [
        Reply::begins("a").event(stop),
        Reply::begins("a").event("[DONE]"),
    ] {
        let (_provider, sandbox) = model("", once(whole)).await;
        assert_eq!(sandbox.run_one(task()).await["output"], "a");
    }
}

#[tokio::test]
async fn keep_alives_do_not_put_off_the_timeout() {
    let (_provider, sandbox) = model("timeout = '1s'", |_| Reply::begins("").stalling()).await;
    let record = sandbox.run_one(task()).await;
    assert_eq!(attempts(&record), ["m:fail"]);
    assert_mentions(&record, "timed out after 1s");
}

#[tokio::test]
async fn cancel_hangs_up_and_charges_an_estimate_once() {
    let (provider, sandbox) = model(METERED, |_| Reply::begins("The total is").stalling()).await;
    let _market = sandbox.up(&[]).await;
    sandbox.submit_tasks(&[task()]).await;
    until("the request", async || !provider.requests().is_empty()).await;
    sandbox.tenderbus(&["cancel", "t"]).await.exited(0);
    until("the hang-up", async || provider.hang_ups() == 1).await;
    let record = sandbox.settled("t").await;
    assert_eq!(
        (&record["state"], &record["attempts"][0]["estimated"]),
        (&json!("cancelled"), &json!(true))
    );
    assert_eq!(record["cost"], record["attempts"][0]["cost"]);
    assert!(record["cost"].as_f64().unwrap() > 0.0);
}

#[tokio::test]
async fn each_server_gets_the_one_limit_field_that_it_obeys() {
    let (old, new) = ("max_tokens", "max_completion_tokens");
    let told_new = "token_limit_field = 'max_completion_tokens'";
    for (refused, obeyed, setting, calls) in [
        (old, new, "", 3),
        (new, old, "", 2),
        (new, old, told_new, 3),
    ] {
        let script = move |request: &Request| match request.body.get(refused) {
            Some(_) => error(
                400,
                json!({"message": format!("Unsupported parameter: '{refused}'")}),
            ),
            None => Reply::says("51"),
        };
        let (provider, sandbox) =
            model(&format!("max_output_tokens = 50\n{setting}"), script).await;
        for record in sandbox.run_all([task(), json!({"prompt": "more"})]).await {
            assert_eq!(attempts(&record), ["m:unchecked"]);
        }
        let requests = provider.requests();
        assert_eq!(
            (requests.len(), &requests[calls - 1].body[obeyed]),
            (calls, &json!(50))
        );
    }
}

#[tokio::test]
async fn a_schema_is_the_response_format_until_the_server_refuses_it() {
    let script = |request: &Request| match request.body["response_format"]["type"].as_str() {
        Some("json_schema") => error(
            400,
            json!({"message": "This response_format type is unavailable"}),
        ),
        _ => Reply::says("```json\n{\"total\": 51}\n```"),
    };
    let (provider, sandbox) = model("", script).await;
    let schema = json!({"type": "object", "required": ["total"]});
    let record = sandbox
        .run_one(json!({"prompt": "p", "check": {"schema": schema}}))
        .await;
    assert_eq!(attempts(&record), ["m:pass"]);
    let requests = provider.requests();
    assert_eq!(
        requests[0].body["response_format"]["json_schema"]["schema"],
        schema
    );
    assert_eq!(requests[1].body["response_format"]["type"], "json_object");
    assert_mentions(&requests[1].body["messages"][0], "total");
}

#[tokio::test]
async fn a_prompt_beyond_the_window_is_not_sent_or_else_is_flagged() {
    let usage = json!({"usage": {"prompt_tokens": 2050, "completion_tokens": 1}});
    let provider =
        Provider::start(move |_| Reply::begins("ok").event(&usage).event("[DONE]")).await;
    let task = json!({"prompt": "the ".repeat(8000)});
    let declared = Sandbox::new(&provider.agent("m", "context_tokens = 4096"));
    assert_eq!(
        declared.run_one(task.clone()).await["reason"]["code"],
        "no_bids"
    );
    assert_eq!(provider.requests().len(), 0);

    let overstated = Sandbox::new(&provider.agent("m", "context_tokens = 32000"));
    let record = overstated.run_one(task).await;
    assert_eq!(attempts(&record), ["m:fail"]);
    assert_mentions(&record, "likely truncation");
}

#[tokio::test]
async fn three_faults_open_the_circuit_and_one_probe_closes_it() {
    let script = |request: &Request| match request.number {
        0..3 => error(500, json!({"message": "overloaded"})),
        _ => Reply::says("51"),
    };
    let (provider, sandbox) = model(
        "price = { task = 0.5 }\n[market]\ncircuit_pause = '4s'",
        script,
    )
    .await;
    let _market = sandbox.up(&[]).await;
    sandbox.submit_tasks(&[task()]).await;
    let record = sandbox.settled("t").await;
    assert_eq!(
        attempts(&record),
        ["m:lost", "m:lost", "m:lost", "m:unchecked"]
    );
    assert_eq!(record["cost"], 0.5);
    let requests = provider.requests();
    assert!(requests[3].at >= requests[2].at + Duration::from_secs(4));
}

#[tokio::test]
async fn attachments_reach_a_model_as_parts() {
    let (provider, sandbox) = model("accepts = ['image', 'pdf']", |_| Reply::says("seen")).await;
    sandbox.write("scan.png", b"\x89PNG\r\n\x1a\n");
    sandbox.write("bill.pdf", "%PDF-1");
    sandbox.write("note.txt", "pay soon");
    let files = ["scan.png", "bill.pdf", "note.txt"];
    assert_eq!(
        sandbox
            .run_one(json!({"prompt": "p", "files": files}))
            .await["state"],
        "done"
    );
    let parts = json!([
        {"type": "text", "text": "p"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}},
        {"type": "file", "file": {"filename": "bill.pdf", "file_data": "data:application/pdf;base64,JVBERi0x"}},
        {"type": "text", "text": "File note.txt:\npay soon"},
    ]);
    assert_eq!(provider.requests()[0].body["messages"][0]["content"], parts);
}
