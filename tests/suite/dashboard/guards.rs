//! Who is let in, and what each may see and do.

use reqwest::{Method, RequestBuilder, redirect};
use serde_json::json;
use tenderbus_tests::{Answer, Api, in_time};

use super::{RIVALS, after, market, read_until, send, with_form};

const PAGES: [&str; 13] = [
    "/",
    "/tasks?q=secret",
    "/task?id=t",
    "/text?id=t&part=prompt",
    "/auction",
    "/agents",
    "/agents/add",
    "/plans",
    "/plans/new?template=market-entry",
    "/plans/draft?id=t",
    "/votes",
    "/inbox",
    "/risk",
];
const FORMS: [&str; 9] = [
    "/task",
    "/auction",
    "/agents/add",
    "/agents/remove",
    "/plans/draft",
    "/plans/draft/again",
    "/plans/new",
    "/risk",
    "/sign-out",
];

/// A request with no key, whose redirect is not followed.
fn bare(api: &Api, method: Method, path: &str) -> RequestBuilder {
    let http = tenderbus_service::http::client()
        .no_proxy()
        .tls_certs_only([]);
    let http = http.redirect(redirect::Policy::none()).build().unwrap();
    http.request(method, format!("{}{path}", api.url))
}

async fn cookie_for(api: &Api) -> String {
    let form = with_form(bare(api, Method::POST, "/sign-in"), &[("key", &api.key)]);
    let answer = Answer::to(form).await.is(303);
    let cookie = answer.header("set-cookie");
    assert!(cookie.contains("HttpOnly; SameSite=Lax") && !cookie.contains(&api.key));
    cookie.split(';').next().unwrap().to_owned()
}

async fn hold_a_secret(api: &Api) {
    let task =
        json!({"id": "t", "prompt": "a secret plan", "domain": "text", "auto_approve": false});
    api.post("/v1/tasks?wait=true", task).await.is(200);
}

#[tokio::test]
async fn no_page_stream_or_form_answers_without_sign_in() {
    let (_sandbox, up, api) = market(RIVALS).await;
    hold_a_secret(&api).await;
    let cookie = cookie_for(&api).await;
    let forged = format!("{}=0", cookie.split('=').next().unwrap());
    for path in PAGES {
        let page = api.get(path).await.is(200);
        assert!(
            page.header("content-security-policy")
                .starts_with("default-src 'none'")
        );
        assert!(
            !page.text.contains(" style=") && !page.text.contains("<script>"),
            "{path}"
        );
        for (name, value) in [
            ("accept", "text/html"),
            ("accept", "text/event-stream"),
            ("authorization", "Bearer wrong"),
            ("cookie", &forged),
        ] {
            let answer = Answer::to(bare(&api, Method::GET, path).header(name, value)).await;
            assert!(!answer.is(401).text.contains("secret plan"));
        }
    }
    for path in FORMS {
        let form = with_form(
            bare(&api, Method::POST, path),
            &[("id", "t"), ("say", "approve")],
        );
        Answer::to(form).await.is(401);
    }
    assert!(api.get("/").await.text.contains("a secret plan"));

    up.logs("Open the dashboard: ").await;
    let log = up.stderr();
    assert!(!log.contains(&api.key));
    let link = log
        .split(&format!("dashboard: {}", api.url))
        .nth(1)
        .unwrap();
    let link = link.lines().next().unwrap();
    for (path, status) in [("/sign-in?ticket=wrong", 401), (link, 303), (link, 401)] {
        Answer::to(bare(&api, Method::GET, path)).await.is(status);
    }
}

#[tokio::test]
async fn the_cookie_is_secure_only_behind_https() {
    let (_sandbox, _up, api) = market(RIVALS).await;
    let over_tls = api.url.replace("http:", "https:");
    for (name, value, is_secure) in [
        ("x-forwarded-proto", "https", true),
        ("origin", over_tls.as_str(), true),
        ("origin", api.url.as_str(), false),
    ] {
        let form = with_form(bare(&api, Method::POST, "/sign-in"), &[("key", &api.key)]);
        let answer = Answer::to(form.header(name, value)).await.is(303);
        let cookie = answer.header("set-cookie");
        assert_eq!(cookie.ends_with("; Secure"), is_secure, "{name}: {value}");
    }
}

#[tokio::test]
async fn a_form_needs_its_session_its_origin_and_a_known_host() {
    let config = format!("[dashboard]\nhosts = ['market.test']\n{RIVALS}");
    let (_sandbox, _up, api) = market(&config).await;
    hold_a_secret(&api).await;
    for (host, status) in [
        ("market.test", 200),
        ("localhost:1", 200),
        ("other.test", 403),
    ] {
        let request = api.request(Method::GET, "/").header("host", host);
        Answer::to(request).await.is(status);
    }

    let cookie = cookie_for(&api).await;
    let as_browser = |method, path| bare(&api, method, path).header("cookie", &cookie);
    let page = Answer::to(as_browser(Method::GET, "/inbox")).await.is(200);
    let token = after(&page.text, r#"name="csrf" value=""#).unwrap();
    let approve = |path, csrf, origin: &str| {
        let fields = [
            ("id", "t"),
            ("say", "approve"),
            ("csrf", csrf),
            ("next", "//other.test"),
        ];
        Answer::to(with_form(as_browser(Method::POST, path), &fields).header("origin", origin))
    };
    for path in FORMS {
        approve(path, "wrong", &api.url).await.is(403);
        approve(path, token, "http://127.0.0.1:1").await.is(403);
    }
    approve("/task", token, "null").await.is(403);
    assert_eq!(api.get("/v1/tasks/t").await.body["state"], "held");
    let approved = approve("/task", token, &api.url).await.is(303);
    assert_eq!(approved.header("location"), "/");
    assert_eq!(api.ended("t").await["state"], "done");

    approve("/sign-out", token, &api.url).await.is(303);
    Answer::to(as_browser(Method::GET, "/")).await.is(401);
}

#[tokio::test]
async fn an_account_sees_only_its_own_work_on_its_keys_terms_until_it_is_revoked() {
    let (sandbox, _up, operator) = market(RIVALS).await;
    hold_a_secret(&operator).await;
    let terms = [
        "guest",
        "--no-wallet",
        "--account",
        "acme",
        "--agents",
        "dear",
    ];
    let guest = sandbox.key(&terms).await;
    for path in PAGES {
        assert!(
            !guest.get(path).await.text.contains("secret plan"),
            "{path}"
        );
    }
    guest.get("/task?id=t").await.is(404);
    send(&guest, "/task", &[("id", "t"), ("say", "approve")])
        .await
        .is(404);
    send(&guest, "/risk", &[("wallet", "w"), ("amount", "1")])
        .await
        .is(403);
    for path in ["/agents/add", "/agents/remove"] {
        send(&guest, path, &[("name", "x")]).await.is(403);
    }

    let stream = bare(&guest, Method::GET, "/").header("accept", "text/event-stream");
    let stream = stream.header("cookie", cookie_for(&guest).await).send();
    let mut stream = stream.await.unwrap();
    let order = [("prompt", "mine"), ("domain", "text"), ("beta", "10")];
    send(&guest, "/auction", &order).await.is(200);
    read_until(&mut stream, "dear").await;
    assert!(!operator.get("/").await.text.contains(">mine<"));

    sandbox
        .tenderbus(&["key", "revoke", "guest"])
        .await
        .exited(0);
    in_time("the stream's end", stream.bytes()).await.unwrap();
    guest.get("/").await.is(401);
}
