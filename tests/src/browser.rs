//! Headless Chromium, driven as a person would drive it.

use std::os::unix::process::CommandExt;
use std::process::Command;

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, PATIENCE, Process, eventually, free_port};

/// A browser with one tab. Dropping it kills it.
pub struct Browser {
    /// The tab.
    pub tab: Client,
    _driver: Driver,
}

/// `chromedriver`, and the folder that it and Chromium write to.
struct Driver(Process, TempDir);

impl Browser {
    /// Starts a browser, which can reach nothing but loopback.
    pub async fn open() -> Self {
        let (port, home) = (free_port(), TempDir::new().unwrap());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).process_group(0);
        command.env("HOME", home.path()).env("TMPDIR", home.path());
        let driver = Driver(Process::start(&mut command), home);
        let url = format!("http://127.0.0.1:{port}");
        (Api::new(url.clone(), String::new()).until_it_serves("/status")).await;

        let arguments = [
            "--headless",
            // Its sandbox does not start as root, which CI may be.
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
            &format!(
                "--user-data-dir={}",
                driver.1.path().join("profile").display()
            ),
        ];
        let wishes = [("goog:chromeOptions".to_owned(), json!({"args": arguments}))];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let tab = builder.capabilities(wishes.into_iter().collect());
        Self {
            tab: tab.connect(&url).await.unwrap(),
            _driver: driver,
        }
    }

    /// Opens `path` and signs in there with the key, by keyboard.
    pub async fn signed_in(api: &Api, path: &str) -> Self {
        let browser = Self::open().await;
        browser.go(&format!("{}{path}", api.url)).await;
        let keys = format!("{}{}", api.key, Key::Enter);
        browser.type_in("[name=key]", &keys).await;
        browser.sees("header", "Sign out").await;
        browser
    }

    /// Loads a URL.
    pub async fn go(&self, url: &str) {
        self.tab.goto(url).await.unwrap();
    }

    /// The first element that matches, once there is one.
    pub async fn find(&self, selector: &str) -> Element {
        let find = async || self.tab.find(Locator::Css(selector)).await.ok();
        eventually(selector, find).await
    }

    /// Clicks an element.
    pub async fn click(&self, selector: &str) {
        self.find(selector).await.click().await.unwrap();
    }

    /// Types into an element.
    pub async fn type_in(&self, selector: &str, keys: &str) {
        self.find(selector).await.send_keys(keys).await.unwrap();
    }

    /// Presses a key, wherever the focus is.
    pub async fn press(&self, key: Key) {
        let value = key.into();
        let down = KeyActions::new("keyboard".into()).then(KeyAction::Down { value });
        let stroke = down.then(KeyAction::Up { value });
        self.tab.perform_actions(stroke).await.unwrap();
    }

    /// Presses Tab until the focus is on an element that matches.
    pub async fn tab_to(&self, selector: &str) {
        self.find(selector).await;
        let is_there = "return document.activeElement.matches(arguments[0])";
        for _ in 0..60 {
            if self.evaluate(is_there, selector).await == true {
                return;
            }
            self.press(Key::Tab).await;
        }
        panic!("Tab does not reach {selector}");
    }

    /// How many elements match now.
    pub async fn count(&self, selector: &str) -> usize {
        let all = self.tab.find_all(Locator::Css(selector)).await;
        all.unwrap().len()
    }

    /// Waits, without reloading, until the first element that matches shows this text.
    pub async fn sees(&self, selector: &str, text: &str) {
        let read = "return document.querySelector(arguments[0])?.innerText";
        let started = std::time::Instant::now();
        loop {
            let shown = self.evaluate(read, selector).await;
            if shown.as_str().is_some_and(|shown| shown.contains(text)) {
                return;
            }
            if started.elapsed() > PATIENCE {
                let page = self.evaluate(read, "body").await;
                panic!("{selector} shows {shown}, not {text:?}, on the page {page}");
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }

    /// Null while a page is being left.
    async fn evaluate(&self, script: &str, argument: &str) -> Value {
        let value = self.tab.execute(script, vec![argument.into()]).await;
        value.unwrap_or_default()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let group = Pid::from_raw(self.0.pid().cast_signed()).unwrap();
        let _ = kill_process_group(group, Signal::KILL);
    }
}
