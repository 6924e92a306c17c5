//! A real model under Ollama. `make test-llm` starts one and runs these.
//!
//! The model is small and often wrong, so these test the market's handling, not its skill.

use serde_json::{Value, json};
use tenderbus_tests::{Sandbox, assert_mentions, attempts, shell_agent};

fn model(name: &str, more: &str) -> String {
    let url = std::env::var("MODEL_URL").expect("run this with `make test-llm`");
    let keys = "domains = ['*']\nmodel = 'smollm2'\nextra_body = { temperature = 0 }";
    format!("[[agent]]\nname = '{name}'\nurl = '{url}'\n{keys}\n{more}\n")
}

#[tokio::test]
#[ignore = "needs Ollama: make test-llm"]
async fn a_model_does_what_it_can_and_a_command_does_the_rest() {
    let small = model(
        "small",
        "price = { input = 0.1, output = 0.1 }\nmax_output_tokens = 96",
    );
    let calculator = shell_agent(
        "calculator",
        "echo $(($(cat)))",
        "price = { task = 0.01 }\n[market]\nrule = 'utility'",
    );
    let schema =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let [fact, extraction, product] = Sandbox::new(&(small + &calculator))
        .run_all([
            json!({"prompt": "What is the capital of France?", "check": {"contains": "Paris"}}),
            json!({"prompt": "Which city? Ship it to Lisbon by Monday.", "check": {"schema": schema}}),
            json!({"prompt": "48271 * 69621", "check": {"equals": "3360675291"}}),
        ])
        .await;
    assert_eq!(attempts(&fact), ["small:pass"]);
    assert!(fact["cost"].as_f64() > Some(0.0) && fact["attempts"][0]["estimated"].is_null());
    assert_eq!(attempts(&extraction), ["small:pass"]);
    assert_eq!(attempts(&product), ["small:fail", "calculator:pass"]);
}

#[tokio::test]
#[ignore = "needs Ollama: make test-llm"]
async fn ollama_obeys_the_cap_and_its_faults_are_recognized() {
    let capped = Sandbox::new(&model("m", "max_output_tokens = 4"));
    let record = capped
        .run_one(json!({"prompt": "Write a long story about the sea."}))
        .await;
    assert_mentions(&record["attempts"], "token limit of 4");

    let misnamed = Sandbox::new(&model("m", "").replace("smollm2", "absent"));
    let record = misnamed.run_one(json!({"prompt": "Hello"})).await;
    assert_mentions(&record["reason"], "no such model");
}

#[tokio::test]
#[ignore = "needs Ollama: make test-llm"]
async fn a_model_bids_on_a_batch() {
    let rival = shell_agent(
        "rival",
        "cat",
        "confidence = 0.01\n[market]\nmodel_bid_window = '5m'",
    );
    let sandbox =
        Sandbox::new(&(model("bidder", "bid = 'model'\nmax_output_tokens = 400") + &rival));
    let task = |(id, prompt)| json!({"id": id, "prompt": prompt, "rule": "confidence"});
    let tasks = [
        ("1", "Name the capital of France."),
        ("2", "Say good morning in Spanish."),
    ];
    for record in sandbox.run_all(tasks.map(task)).await {
        assert_eq!(record["state"], "done", "{record}");
        let id = record["id"].as_str().unwrap();
        let explained = Value::from(sandbox.tenderbus(&["explain", id, "--json"]).await.json());
        println!("{explained}");
        let text = explained.to_string();
        let appraised = ["XS", "S", "M", "L"].map(|size| format!(r#""complexity":"{size}""#));
        assert!(
            appraised.iter().any(|it| text.contains(it)) || text.contains("cannot handle"),
            "{text}"
        );
    }
}

#[tokio::test]
#[ignore = "needs Ollama: make test-llm"]
async fn a_models_draft_is_a_sound_plan_or_none() {
    let sandbox = Sandbox::new(&model("m", "max_output_tokens = 500"));
    let goal = "Write a short guide to brewing tea";
    let drafted = sandbox
        .tenderbus(&["plan", "draft", goal, "--budget", "5"])
        .await;
    println!("{}{}", drafted.stderr, drafted.stdout);
    if drafted.status == Some(0) {
        sandbox.write("p.plan", drafted.stdout);
        sandbox
            .tenderbus(&["plan", "check", "p.plan"])
            .await
            .exited(0);
    } else {
        let drafted = drafted.exited(1);
        assert!(drafted.stdout.is_empty() && drafted.stderr.contains("was drafted"));
    }
}
