//! The dashboard: in a real browser, and over plain HTTP.

mod added;
mod browser;
mod guards;
mod pages;

use reqwest::Method;
use tenderbus_tests::{Answer, Api, Process, Sandbox, eventually, in_time};

/// Under equal weights `cheap` wins a checked task, and `dear` once quality counts for more.
const RIVALS: &str = "[[agent]]\nname = 'cheap'\ndomains = ['text']\necho = true\nslots = 64\n\
    quality = 0.4\nprice = { task = 0.001 }\n\
    [[agent]]\nname = 'dear'\ndomains = ['text']\necho = true\n\
    quality = 0.95\nprice = { task = 0.02 }\n";

/// The start of a script that goes on once the test has written the file `go`, or has ended.
const AWAIT_GO: &str = "while [ -e tenderbus.toml ] && [ ! -e go ]; do sleep 0.05; done";

async fn market(config: &str) -> (Sandbox, Process, Api) {
    let sandbox = Sandbox::new(config);
    let up = sandbox.up(&[]).await;
    let api = sandbox.api().await;
    (sandbox, up, api)
}

/// Sends a form with the key.
pub async fn send(api: &Api, path: &str, fields: &[(&str, &str)]) -> Answer {
    Answer::to(with_form(api.request(Method::POST, path), fields)).await
}

fn with_form(request: reqwest::RequestBuilder, fields: &[(&str, &str)]) -> reqwest::RequestBuilder {
    let url = reqwest::Url::parse_with_params("http://localhost", fields).unwrap();
    request
        .header("content-type", "application/x-www-form-urlencoded")
        .body(url.query().unwrap_or_default().to_owned())
}

/// A page, once it holds this text.
pub async fn page_with(api: &Api, path: &str, text: &str) -> String {
    let read = async || Some(api.get(path).await.text).filter(|page| page.contains(text));
    eventually(&format!("{text:?} on {path}"), read).await
}

/// What stands between the first `before` and the next quotation mark.
fn after<'a>(page: &'a str, before: &str) -> Option<&'a str> {
    page.split_once(before)?.1.split('"').next()
}

/// Reads an event stream until it has sent this text.
async fn read_until(stream: &mut reqwest::Response, text: &str) {
    let mut sent = String::new();
    while !sent.contains(text) {
        let chunk = in_time(text, stream.chunk()).await.unwrap();
        sent += &String::from_utf8_lossy(&chunk.expect("the stream has ended"));
    }
}
