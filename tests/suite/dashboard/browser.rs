//! What people do on the dashboard, done in headless Chromium.

use fantoccini::key::Key;
use serde_json::json;
use tenderbus_tests::{Browser, Provider, Reply, shell_agent, until};

use super::{AWAIT_GO, RIVALS, market};

fn agent(name: &str, domain: &str, script: &str, more: &str) -> String {
    shell_agent(name, script, more).replace("['*']", &format!("['{domain}']"))
}

#[tokio::test]
async fn an_auction_is_run_and_a_slider_changes_its_winner_by_keyboard_alone() {
    let (_sandbox, up, api) = market(RIVALS).await;
    up.logs("Open the dashboard: ").await;
    let (log, browser) = (up.stderr(), Browser::open().await);
    let link = log.split("Open the dashboard: ").nth(1).unwrap();
    browser.go(link.lines().next().unwrap()).await;
    browser.sees("#tasks", "No tasks yet").await;

    browser.tab_to("nav a[href='/auction']").await;
    browser.press(Key::Enter).await;
    browser.tab_to("a[href='/auction?preset=own']").await;
    browser.press(Key::Enter).await;
    browser
        .sees(".segments [aria-current]", "Write your own")
        .await;
    for (field, text) in [
        ("prompt", "hello"),
        ("expected", "hello"),
        ("domain", "text"),
    ] {
        browser.tab_to(&format!("[name={field}]")).await;
        browser.type_in(":focus", text).await;
    }
    browser.tab_to("#start").await;
    browser.press(Key::Enter).await;
    browser.sees("#state", "verified").await;
    assert_eq!(browser.count(".stages .passed").await, 6);
    browser.sees(".bids .best th", "cheap").await;

    browser.tab_to("#alpha").await;
    browser.press(Key::End).await;
    browser.sees(".bids .best th", "dear would win").await;
    browser
        .sees(".bids tbody tr:last-child th", "cheap won")
        .await;
    // The page has changed around the slider, which still has the focus.
    browser.press(Key::Home).await;
    browser.sees(".bids .best th", "cheap would win").await;
    browser.tab_to("[data-weights='1 1 1']").await;
    browser.press(Key::Space).await;
    browser.sees(".bids .best th", "cheap won").await;

    browser.go(&api.url).await;
    browser.sees(".tile:last-child", "95%").await;
    let task = json!({"prompt": "sent while the tab is open", "domain": "text"});
    api.post("/v1/tasks", task).await.is(202);
    browser.sees("#tasks", "sent while the tab is open").await;
}

#[tokio::test]
async fn a_model_agent_is_added_works_and_is_removed() {
    let provider = Provider::start(|_| Reply::says("a verse")).await;
    let (_sandbox, _up, api) = market("").await;
    let browser = Browser::signed_in(&api, "/agents").await;
    browser.sees("main", "No agents yet").await;

    browser.click("a[href='/agents/add']").await;
    let fields = [
        ("name", "bard"),
        ("domains", "poetry, song"),
        ("url", provider.url()),
        ("model", "small"),
    ];
    for (field, text) in fields {
        browser.type_in(&format!("[name={field}]"), text).await;
    }
    browser.click("#add").await;
    browser.sees("[data-agent=bard]", "ready").await;

    let task = json!({"prompt": "p", "domain": "poetry.haiku", "contains": "verse"});
    let record = api.post("/v1/tasks?wait=true", task).await.is(200).body;
    assert_eq!(
        (&record["agent"], &record["verified"]),
        (&json!("bard"), &json!(true))
    );
    assert_eq!(provider.requests()[0].body["model"], "small");
    browser
        .sees("[data-agent=bard] .trail", "poetry.haiku")
        .await;

    browser.click("[data-agent=bard] button").await;
    browser.sees("main", "No agents yet").await;
    assert_eq!(api.get("/v1/agents").await.body["data"], json!([]));
}

#[tokio::test]
async fn a_plan_is_drafted_confirmed_and_followed_to_its_end() {
    let price = "price = { task = 0.25 }";
    // The first draft is invalid, the second is the plan, and the third splits its subcontract.
    let planner = "echo >> calls; cat reply.$(($(wc -l < calls)))";
    let config = [
        agent(
            "writer",
            "text",
            &format!("{AWAIT_GO}; echo written"),
            price,
        ),
        agent("planner", "plan", planner, price),
        agent("critic", "review", "echo APPROVE", price),
    ];
    let (sandbox, _up, api) = market(&config.concat()).await;
    sandbox.write("reply.1", "I would rather not.");
    let plan = "plan \"Launch\" budget $9\noutline = text $1 \"Outline\"\n\
        body = subcontract $4 \"Body\" needs outline\naudit = review $1 \"Audit\" of outline\n\
        final = assemble $1 \"Final\" of outline, body";
    sandbox.write("reply.2", plan);
    let split = "plan \"S\" budget $2\na = text $1 \"A\"\nb = text $1 \"B\" needs a";
    sandbox.write("reply.3", split);

    let browser = Browser::signed_in(&api, "/plans").await;
    browser.type_in("[name=goal]", "Launch it").await;
    browser.find("[name=budget]").await.clear().await.unwrap();
    browser.type_in("[name=budget]", "9").await;
    browser.click("#draft").await;
    browser
        .sees("main", "confirming reserves $7.00 for 4 steps")
        .await;
    browser.click("#confirm").await;

    browser.sees("[data-step=outline]", "working").await;
    browser.sees("[data-step=body]", "builds on outline").await;
    browser.sees("[data-step=body]", "Escrow held: $4.00").await;
    browser.sees("[data-step=audit]", "reviews outline").await;
    sandbox.write("go", "");
    browser.sees("#state", "done").await;
    let part = "[data-step='body/b']";
    browser
        .sees(part, "was split from body, and builds on body/a")
        .await;
    browser
        .sees(part, "Escrow released · $0.25 paid to writer")
        .await;
    browser
        .sees("[data-step=final]", "assembles outline, body")
        .await;
    assert_eq!(browser.count(".graph .node.good").await, 7);

    browser.click("a[href$='view=plan']").await;
    browser.sees("#source", "plan \"Launch\" budget $9").await;
    browser.click("nav a[href='/plans']").await;
    browser.sees("#plans", "Launch").await;
}

const AUTHOR: &str = "<i class=x>author";

fn markup(place: &str) -> String {
    format!("</pre></textarea><i class=x>{place}</i>")
}

/// An author, its critic and two voters who disagree, all of whom write markup.
fn agents_of_markup() -> String {
    let ballot = |option: &str| {
        let ballot = json!({"vote": option, "statement": markup("dissent")});
        format!("echo \"{}\"", ballot.to_string().replace('"', "\\\""))
    };
    let escrowed = "pay = 'on_approval'\nprice = { task = 2 }";
    [
        agent(
            AUTHOR,
            "text",
            &format!("echo \"{}\"", markup("output")),
            escrowed,
        ),
        agent(
            "critic",
            "review",
            &format!("echo \"REVISE: {}\"", markup("note")),
            "",
        ),
        agent("left", "vote", &ballot("<i class=x>tea"), ""),
        agent("right", "vote", &ballot("coffee"), ""),
    ]
    .concat()
}

#[tokio::test]
async fn held_work_is_approved_a_tie_is_decided_and_markup_stays_text() {
    let (_sandbox, _up, api) = market(&agents_of_markup()).await;
    let browser = Browser::signed_in(&api, "/").await;
    let id = "../<i class=x>id";
    let work = json!({"id": id, "prompt": markup("prompt"), "domain": "text", "review": true});
    let vote = json!({"id": "v", "vote": markup("question"), "tie": "human",
        "options": ["<i class=x>tea", "coffee"], "voters": ["left", "right"]});
    for task in [vote, work] {
        let record = api.post("/v1/tasks?wait=true", task).await.is(200).body;
        assert_eq!(record["state"], "held", "{record}");
    }
    let stays_text = async |texts: &[&str]| {
        for text in texts {
            browser.sees("main", text).await;
        }
        assert_eq!(browser.count(".x").await, 0);
    };
    // These come by the event stream, and the later ones in the first HTML.
    browser.sees(".badge", "2").await;
    stays_text(&[&markup("prompt"), AUTHOR, id]).await;
    browser.click("#tasks td a").await;
    stays_text(&[&markup("output"), &markup("note"), AUTHOR]).await;
    for (page, text) in [
        ("agents", "Pass rate"),
        ("risk", "Wallets"),
        ("auction", "Who can"),
    ] {
        browser.click(&format!("nav a[href='/{page}']")).await;
        stays_text(&[text, AUTHOR]).await;
    }

    browser.click("nav a[href='/inbox']").await;
    let places = ["prompt", "output", "note", "question", "dissent"].map(markup);
    stays_text(&places.each_ref().map(String::as_str)).await;
    browser.tab_to("[value=approve]").await;
    browser.press(Key::Enter).await;
    browser.sees(".badge", "1").await;
    let record = api.ended("..%2F%3Ci%20class=x%3Eid").await;
    assert_eq!(
        (&record["state"], &record["cost"]),
        (&json!("done"), &json!(2.0))
    );

    browser.click("[name=option][value=coffee]").await;
    browser.sees("main", "Nothing is waiting for you").await;
    browser.click("nav a[href='/votes']").await;
    browser.click("td a").await;
    browser.sees("#decision", "coffee won").await;
    browser.sees("#dissents", &markup("dissent")).await;
    browser.sees("#ballots", r#""vote":"coffee""#).await;
    stays_text(&[]).await;

    browser.click(".who button").await;
    until("the sign-in form", async || {
        browser.count("[name=key]").await == 1
    })
    .await;
}
