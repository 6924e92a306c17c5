//! What a gateway keeps to itself, and what it refuses.

use std::fs;
use std::path::Path;

use reqwest::Method;
use serde_json::json;
use tenderbus_bus::{Bus, ConnectOptions, subject};
use tenderbus_proto::relay_message::Step;
use tenderbus_proto::{RelayFetch, RelayMessage, RelayReply, Target};
use tenderbus_tests::{
    Answer, ECHO, PATIENCE, Provider, Reply, Sandbox, UNHURRIED, assert_mentions, shell_agent,
    until,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{CHAT, ask, completion, market, refusal, tools};

pub fn is_on_disk(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| is_on_disk(&entry.unwrap().path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text),
    }
}

/// The journal is compressed, so searching its files is not enough.
async fn is_in_journal(sandbox: &Sandbox, text: &str) -> bool {
    let storage = tenderbus_bus::Storage::open(&sandbox.bus().await)
        .await
        .unwrap();
    let client = tenderbus_client::Client::connect(sandbox.bus().await, "default")
        .await
        .unwrap();
    for position in 1..=client.overview().await.unwrap().position {
        let entry = storage
            .journal(0)
            .read::<tenderbus_proto::Entry>(position)
            .await
            .unwrap();
        if format!("{entry:?}").contains(text) {
            return true;
        }
    }
    false
}

#[tokio::test]
async fn the_text_of_a_zdr_request_is_in_no_file_record_or_log() {
    const SECRET: &str = "Zq8-xylophone-7Kp";
    let provider = Provider::start(|request| match request.body["user"].as_str() {
        Some("refuse") => refusal(400, request.prompt()),
        Some("fail") => refusal(500, request.prompt()),
        _ if request.prompt() != SECRET => Reply::says("Hello."),
        _ => {
            let call = json!({"id": SECRET, "function": {"name": "weather", "arguments": "{}"}});
            let calls = request.body["tools"].is_array().then_some([call]);
            completion(
                request,
                json!({"content": format!(r#"{{"{SECRET}": 1}}"#), "tool_calls": calls}),
                "stop",
            )
        }
    })
    .await;
    let loud = shell_agent("loud", "cat >&2; exit 1", "zdr = true");
    let check = "[check.loud]\ncommand = ['sh', '-c', 'cat; exit 1']\n";
    let market = market(&(provider.agent("m", "zdr = true") + &loud + check)).await;
    let (sandbox, api) = (
        &market.sandbox,
        market.sandbox.key(&["k", "--no-wallet", "--zdr"]).await,
    );
    let strings = json!({"schema": {"additionalProperties": {"type": "string"}}});
    for (model, more, status) in [
        (
            "m",
            json!({"stream": true, "tools": tools(), "store": true}),
            200,
        ),
        (
            "m",
            json!({"tenderbus": {"check": {"contains": SECRET}}}),
            200,
        ),
        ("m", json!({"tenderbus": {"check": strings}}), 422),
        ("m", json!({"tenderbus": {"check": {"run": "loud"}}}), 422),
        ("m", json!({"user": "refuse"}), 400),
        ("m", json!({"user": "fail"}), 502),
        ("loud", json!({}), 502),
    ] {
        let answer = api.chat(ask(model, SECRET, more)).await.is(status);
        assert!(answer.text.contains(SECRET), "{answer:?}");
        api.ended(answer.task()).await;
    }
    assert!(provider.requests()[0].body["store"].is_null());
    let private = json!({"model": "m", "input": SECRET, "zdr": true, "store": true});
    assert_eq!(
        market.api.post("/v1/responses", private).await.is(200).body["store"],
        false
    );
    // The search can find things: a conversation that is not under `zdr` is stored.
    market
        .api
        .post("/v1/responses", json!({"model": "m", "input": "harmless"}))
        .await
        .is(200);
    assert!(is_on_disk(&sandbox.data(), "harmless"));

    assert!(is_in_journal(sandbox, "loud").await && !is_in_journal(sandbox, SECRET).await);
    let logs = market.up.terminate().await.exited(0);
    assert!(!(logs.stdout + &logs.stderr).contains(SECRET));
    assert!(!is_on_disk(&sandbox.data(), SECRET));
}

#[tokio::test]
async fn only_the_winner_is_given_the_request() {
    let provider = Provider::start(|_| Reply::begins("Once").stalling()).await;
    let sandbox = Sandbox::new(&provider.agent("m", ""));
    let _up = sandbox.up(&["--without", "bidder-agent"]).await;
    let login = async |user| {
        sandbox
            .tenderbus(&["access", "add", user])
            .await
            .exited(0)
            .stdout
    };
    let (winner, loser) = (login("agent.m").await, login("agent.other").await);
    let _agent = sandbox.spawn("tenderbus-bidder-agent", &["--nats", winner.trim()]);
    let request = ask(
        "m",
        "hi",
        json!({"stream": true, "tenderbus": {"max_wait": "2m"}}),
    );
    let stream = sandbox
        .api()
        .await
        .posting(CHAT, &request)
        .send()
        .await
        .unwrap();

    let client = tenderbus_client::Client::connect(sandbox.bus().await, "default")
        .await
        .unwrap();
    let task = client
        .task(Target::id(
            stream.headers()["x-tenderbus-task"].to_str().unwrap(),
        ))
        .await
        .unwrap();
    let relay = task.spec.relay.unwrap();
    for (login, agent, is_winner) in [(winner, "m", true), (loser, "other", false)] {
        let bus = Bus::connect(ConnectOptions::new(login.trim()))
            .await
            .unwrap();
        let step = Some(Step::Fetch(RelayFetch::default()));
        let fetch = RelayMessage {
            call: relay.call,
            serial: task.serial,
            step,
        };
        let reply: RelayReply = bus
            .request(subject::relay(agent, &relay.gateway), &fetch, PATIENCE)
            .await
            .unwrap();
        assert_eq!(
            (!reply.bytes.is_empty(), !reply.is_unwanted),
            (is_winner, is_winner)
        );
    }
}

#[tokio::test]
async fn a_body_that_is_too_large_or_too_slow_is_refused_with_the_limit() {
    let market = market(&format!("{ECHO}\n[gateway]\npatience = '5s'")).await;
    let api = &market.api;
    let post = |body: String| Answer::to(api.request(Method::POST, CHAT).body(body));
    let refused = post("x".repeat(40 << 20)).await.is(413);
    assert_mentions(
        &refused.body,
        "has 41943040 bytes, and the limit is 33554432",
    );
    assert_mentions(
        &post(format!("[{}0]", "0,".repeat(1_000_000)))
            .await
            .is(413)
            .body,
        "JSON values",
    );
    for rubbish in ["", "[]", "{\"model\":", &"[".repeat(10_000)] {
        post(rubbish.into()).await.is(400);
    }

    let mut slow = tokio::net::TcpStream::connect(api.url.trim_start_matches("http://"))
        .await
        .unwrap();
    let head = format!(
        "POST {CHAT} HTTP/1.1\r\nauthorization: Bearer {}\r\ncontent-length: 9\r\n\r\n{{",
        api.key
    );
    slow.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    slow.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 408");
}

#[tokio::test]
async fn a_connection_that_sends_no_request_is_closed_and_a_slow_answer_is_not() {
    let slow = tenderbus_tests::shell_agent("slow", "sleep 5; cat", "");
    let market = market(&format!("{slow}[gateway]\npatience = '2s'")).await;
    let address = market.api.url.trim_start_matches("http://");
    let falls_silent = async |said: &str| {
        let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
        stream.write_all(said.as_bytes()).await.unwrap();
        let _ = tenderbus_tests::in_time(said, stream.read_to_end(&mut Vec::new())).await;
    };
    let openings = [
        "",
        "PRI",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET /healthz HTTP/1.1\r\nhost",
        "GET /healthz HTTP/1.1\r\n\r\n",
    ];
    let fresh = tenderbus_tests::Api::new(market.api.url.clone(), market.api.key.clone());
    let (_, answer) = tokio::join!(
        futures::future::join_all(openings.map(falls_silent)),
        fresh.chat(ask("slow", "hi", json!({})))
    );
    assert_eq!(answer.is(200).content(), "hi");
}

#[tokio::test]
async fn a_conversation_that_a_server_cuts_goes_to_another_or_is_an_error() {
    let provider = Provider::start(|request| {
        let read = if request.body["model"] == "cheap" {
            2050
        } else {
            8000
        };
        let usage = json!({"choices": [], "usage": {"prompt_tokens": read}});
        Reply::begins("ok").event(usage).event("[DONE]")
    })
    .await;
    let market = super::two_models(&provider, "").await;
    let (api, long) = (&market.api, "the ".repeat(8000));

    let moved = api.chat(ask("auto", &long, json!({}))).await.is(200);
    assert_eq!(moved.header("x-tenderbus-agent"), "dear");
    let refused = api.chat(ask("cheap", &long, json!({}))).await.is(400);
    assert_eq!(refused.body["error"]["code"], "context_length_exceeded");
    let streamed = api.chat(ask("cheap", &long, json!({"stream": true}))).await;
    assert!(streamed.text.contains("likely truncation") && !streamed.text.contains("[DONE]"));

    let thought =
        json!([{"role": "assistant", "content": long}, {"role": "user", "content": "So?"}]);
    api.chat(ask("cheap", "", json!({"messages": thought})))
        .await
        .is(200);
}

#[tokio::test]
async fn a_flood_is_refused_until_there_is_room_again() {
    let provider = Provider::start(|_| Reply::begins("Once").stalling()).await;
    // A request otherwise gives up after 2 s on an agent whose heartbeat or bid is late.
    let patience = format!("{UNHURRIED}max_wait = '10m'\n");
    let bounds = "[gateway]\nmax_requests = 8\nmax_request_bytes = 33554432";
    let market = market(&(provider.agent("m", "slots = 64") + &patience + bounds)).await;
    let open = async |padding: serde_json::Value| {
        let request = ask("m", "hi", json!({"stream": true, "padding": padding}));
        market.api.posting(CHAT, &request).send().await.unwrap()
    };
    // Each value counts as 80 bytes, so this takes nearly all the room and is still quick to relay.
    let large = open(json!(vec![0; 400_000])).await;
    assert_eq!(large.status(), 200);
    let one_more = open("x".repeat(1 << 20).into()).await;
    assert_mentions(
        &Answer::read(one_more).await.is(429).body,
        "max_request_bytes",
    );

    let flood = futures::future::join_all((0..40).map(|_| open(json!("")))).await;
    let (admitted, mut refused): (Vec<_>, Vec<_>) =
        flood.into_iter().partition(|it| it.status() == 200);
    assert_eq!((admitted.len(), provider.requests().len()), (7, 8));
    let refusal = Answer::read(refused.remove(0)).await.is(429);
    assert_eq!(refusal.header("retry-after"), "1");
    drop((large, admitted));
    until("room", async || open(json!("")).await.status() == 200).await;
}

#[tokio::test]
async fn a_reader_that_stalls_holds_the_model_back_and_is_then_cut_off() {
    const CHUNKS: usize = 640;
    let chunk = json!({"choices": [{"delta": {"content": "x".repeat(64 << 10)}}]}).to_string();
    let reply = (0..CHUNKS)
        .fold(Reply::begins("x"), |reply, _| reply.event(&chunk))
        .event("[DONE]");
    let provider = Provider::start(move |_| reply.clone()).await;
    let market = market(&(provider.agent("m", "") + "[gateway]\npatience = '2s'")).await;
    let stream = market
        .api
        .posting(CHAT, &ask("m", "hi", json!({"stream": true})))
        .send()
        .await
        .unwrap();
    let record = market
        .api
        .ended(stream.headers()["x-tenderbus-task"].to_str().unwrap())
        .await;
    assert_eq!(record["state"], "cancelled");
    let events = Answer::read(stream).await.body;
    let events = events.as_array().unwrap();
    assert_eq!(events.last().unwrap()["error"]["code"], "slow_reader");
    assert!(
        events.len() < CHUNKS / 2,
        "{} chunks were buffered",
        events.len()
    );
}
