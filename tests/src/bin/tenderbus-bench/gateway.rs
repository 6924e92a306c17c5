//! Measures the gateway beside LiteLLM's proxy, in front of one model server that answers at once.
//!
//! The load, the model server and the proxy under test all share this machine's cores.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router, routing};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tenderbus_tests::{Api, Process, Sandbox, free_port};
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::Outcome;

const PATH: &str = "/v1/chat/completions";
const WARM_UP: Duration = Duration::from_secs(1);
const MEASURED: Duration = Duration::from_secs(5);
const CALLERS: usize = 64;
const STREAMS: usize = 1_000;

struct Figures {
    latency_ms: f64,
    rate: f64,
}

pub async fn compare() -> Outcome<()> {
    let (release, released) = watch::channel(false);
    let model = serve_model(released).await?;
    println!(
        "{:<12}{:>18}{:>26}",
        "",
        "median ms, alone",
        format!("a second, {CALLERS} callers")
    );
    let direct = measure("direct", &Api::new(model.clone(), "none".into()), "m").await?;

    let agent =
        format!("name = 'm'\ndomains = ['*']\nurl = '{model}/v1'\nmodel = 'm'\nslots = {STREAMS}");
    let price = "price = { input = 1, output = 1 }";
    let sandbox = Sandbox::new(&format!(
        "[[agent]]\n{agent}\n{price}\n{}",
        crate::echo::WALLET
    ));
    let up = sandbox.up(&[]).await;
    let api = sandbox.key(&["bench", "--wallet", "w"]).await;
    let ours = measure("tenderbus", &api, "auto").await?;
    let streams = hold_streams(&api, &release).await?;
    up.terminate().await;

    let (_proxy, api) = start_litellm(&sandbox, &model).await;
    let theirs = measure("LiteLLM", &api, "m").await?;
    let [added, their_added] = [&ours, &theirs].map(|it| it.latency_ms - direct.latency_ms);
    println!(
        "tenderbus adds {added:.2} ms and LiteLLM {their_added:.2} ms, which is {:.1} times as much.",
        their_added / added
    );
    println!(
        "tenderbus serves {:.1} times as many requests a second.",
        ours.rate / theirs.rate
    );
    println!("{streams} streams were open at once, and each ended whole.");
    Ok(())
}

async fn measure(name: &str, api: &Api, model: &str) -> Outcome<Figures> {
    calls(api, model, WARM_UP).await?;
    let mut times = calls(api, model, MEASURED).await?;
    times.sort();
    let latency_ms = times
        .get(times.len() / 2)
        .ok_or("no call was made")?
        .as_secs_f64()
        * 1e3;
    let started = Instant::now();
    let made = try_join_all((0..CALLERS).map(|_| calls(api, model, MEASURED))).await?;
    let rate = made.iter().map(Vec::len).sum::<usize>() as f64 / started.elapsed().as_secs_f64();
    println!("{name:<12}{latency_ms:>18.2}{rate:>26.0}");
    Ok(Figures { latency_ms, rate })
}

/// Makes one call after another for `duration`, and returns how long each took.
async fn calls(api: &Api, model: &str, duration: Duration) -> Outcome<Vec<Duration>> {
    let (request, end) = (request(model, false), Instant::now() + duration);
    let mut times = Vec::new();
    while Instant::now() < end {
        let started = Instant::now();
        let answer = api.posting(PATH, &request).send().await?.text().await?;
        if !answer.contains("\"pong\"") {
            return Err(format!("a call failed: {answer}").into());
        }
        times.push(started.elapsed());
    }
    Ok(times)
}

/// The model server ends no stream until every one has had its first token.
async fn hold_streams(api: &Api, release: &watch::Sender<bool>) -> Outcome<usize> {
    let request = request("auto", true);
    let open = try_join_all((0..STREAMS).map(|_| api.posting(PATH, &request).send())).await?;
    release.send_replace(true);
    let bodies = try_join_all(open.into_iter().map(reqwest::Response::text)).await?;
    match bodies
        .iter()
        .find(|body| !body.ends_with("data: [DONE]\n\n"))
    {
        Some(broken) => Err(format!("a stream failed: {broken}").into()),
        None => Ok(bodies.len()),
    }
}

fn request(model: &str, stream: bool) -> Value {
    json!({"model": model, "messages": [{"role": "user", "content": "ping"}], "stream": stream})
}

async fn serve_model(released: watch::Receiver<bool>) -> Outcome<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let answer =
        move |Json(request): Json<Value>| std::future::ready(answer(&request, released.clone()));
    let routes = Router::new().route(PATH, routing::post(answer));
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

fn answer(request: &Value, mut released: watch::Receiver<bool>) -> Response {
    let message = json!({"role": "assistant", "content": "pong"});
    if request.get("stream") != Some(&Value::Bool(true)) {
        let completion = json!({
            "id": "c", "object": "chat.completion", "created": 0, "model": "m",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10},
        });
        return Json(completion).into_response();
    }
    let first = format!(
        "data: {}\n\n",
        json!({"choices": [{"index": 0, "delta": message}]})
    );
    let last = async move {
        let _ = released.wait_for(|&is_released| is_released).await;
        "data: [DONE]\n\n".to_owned()
    };
    let events = stream::iter([first])
        .chain(stream::once(last))
        .map(Ok::<_, Infallible>);
    (
        [(CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(events),
    )
        .into_response()
}

/// With a key to check and no database, so that it books nothing.
async fn start_litellm(sandbox: &Sandbox, model: &str) -> (Process, Api) {
    let (key, port) = (
        format!("sk-{}", blake3::hash(model.as_bytes())),
        free_port().to_string(),
    );
    let parameters =
        json!({"model": "openai/m", "api_base": format!("{model}/v1"), "api_key": "none"});
    let config = json!({
        "model_list": [{"model_name": "m", "litellm_params": parameters}],
        "general_settings": {"master_key": key},
    });
    sandbox.write("litellm.yaml", config.to_string());
    let arguments = [
        "--config",
        "litellm.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        &port,
    ];
    let program = tenderbus_tests::repository().join("target/litellm/bin/litellm");
    let mut command = sandbox.program(program, &arguments);
    // It would otherwise fetch a price list, and write a line for each request.
    command.envs([
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        ("LITELLM_LOG", "ERROR"),
        ("no_proxy", "127.0.0.1"),
    ]);
    let proxy = Process::start(&mut command);
    let api = Api::new(format!("http://127.0.0.1:{port}"), key);
    api.until_it_serves("/health/liveliness").await;
    (proxy, api)
}
