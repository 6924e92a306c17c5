//! What each user of the broker cannot do, tried with a plain NATS client on a real broker.

use async_nats::Client;
use futures::StreamExt;
use tenderbus_bus::{Bus, ConnectError, ConnectOptions, Storage};
use tenderbus_service::access::{Roster, User};
use tenderbus_service::broker::Broker;
use tenderbus_tests::{Sandbox, in_time, plain_client, until};

struct Market {
    sandbox: Sandbox,
    broker: Broker,
}

impl Market {
    async fn new() -> Self {
        let sandbox = Sandbox::empty();
        Self {
            broker: sandbox.broker().await,
            sandbox,
        }
    }

    /// Changes the users of the running broker.
    async fn change(&self, change: impl FnOnce(&mut Roster)) -> Roster {
        let roster = Roster::update(&self.sandbox.data(), change).unwrap();
        let system = Bus::connect(ConnectOptions::new(roster.url(&User::System).unwrap()));
        system.await.unwrap().reload_broker().await.unwrap();
        roster
    }

    async fn url(&self, user: &str) -> String {
        let user: User = user.parse().unwrap();
        self.change(|roster| roster.add(user.clone()))
            .await
            .url(&user)
            .unwrap()
    }

    /// Checks that the broker refuses each subject, and that only `own` arrives.
    async fn assert_cannot_send(&self, user: &str, forbidden: &[&str], own: &str) {
        let (client, mut errors) = plain_client(&self.url(user).await).await;
        let (admin, _) = plain_client(&self.url("admin").await).await;
        let mut seen = admin.subscribe("tenderbus.>").await.unwrap();
        settle(&admin).await;
        for &subject in forbidden {
            client
                .publish(subject.to_owned(), "forged".into())
                .await
                .unwrap();
            let error = in_time(subject, errors.recv()).await.unwrap();
            assert!(
                error.contains("permissions violation for publish"),
                "{subject}: {error}"
            );
        }
        client.publish(own.to_owned(), "own".into()).await.unwrap();
        assert_eq!(
            in_time(own, seen.next()).await.unwrap().subject.as_str(),
            own
        );
    }

    async fn assert_cannot_read(&self, user: &str, forbidden: &[&str]) {
        let (client, mut errors) = plain_client(&self.url(user).await).await;
        for &subject in forbidden {
            let _subscription = client.subscribe(subject.to_owned()).await.unwrap();
            let error = in_time(subject, errors.recv()).await.unwrap();
            assert!(
                error.contains("permissions violation for subscription"),
                "{subject}: {error}"
            );
        }
    }
}

/// Returns once the broker has dealt with all that an admin has sent.
async fn settle(admin: &Client) {
    admin.request("$JS.API.INFO", "".into()).await.unwrap();
}

const STORAGE: [&str; 8] = [
    "tenderbus.journal.0",
    "tenderbus.outcomes.0",
    "tenderbus.snapshot.book.0.head",
    "$KV.tenderbus.lease.0",
    "$JS.API.STREAM.MSG.GET.tenderbus_journal_0",
    "$JS.API.STREAM.PURGE.tenderbus_journal_0",
    "$JS.API.STREAM.DELETE.tenderbus_journal_0",
    "$SYS.REQ.SERVER.PING",
];

const EVERYTHING_READ: [&str; 6] = [
    ">",
    "tenderbus.>",
    "tenderbus.journal.0",
    "tenderbus.outcomes.0",
    "tenderbus.stored.>",
    "tenderbus.submit.*",
];

#[tokio::test]
async fn an_agent_cannot_read_anothers_announcements_or_bids() {
    let market = Market::new().await;
    market.url("agent.b").await;
    market.assert_cannot_read("agent.a", &EVERYTHING_READ).await;
    let others = [
        "tenderbus.orders.b.*",
        "tenderbus.orders.*.*",
        "tenderbus.report.b.0",
        "tenderbus.heartbeat.b",
        "tenderbus.jobs.reviewer",
    ];
    market.assert_cannot_read("agent.a", &others).await;
}

#[tokio::test]
async fn an_agent_cannot_forge_anothers_bid_or_result_or_touch_the_journal() {
    let market = Market::new().await;
    market.url("agent.b").await;
    let forged = [
        "tenderbus.report.b.0",
        "tenderbus.heartbeat.b",
        "tenderbus.orders.b.1",
        "tenderbus.child.0.b",
        "tenderbus.findings.reviewer.0",
        "tenderbus.reputation.0",
        "tenderbus.call.0.default",
        "tenderbus.errand.0.default",
        "tenderbus.submit",
        "$JS.API.CONSUMER.CREATE.tenderbus_journal_0",
    ];
    let own = "tenderbus.report.a%2E1.0";
    market
        .assert_cannot_send("agent.a.1", &[&forged[..], &STORAGE].concat(), own)
        .await;
}

#[tokio::test]
async fn an_account_cannot_act_as_another_or_listen_to_it() {
    let market = Market::new().await;
    let forged = [
        "tenderbus.submit",
        "tenderbus.submit.b",
        "tenderbus.call.0.b",
        "tenderbus.errand.0.b",
        "tenderbus.chunk.a.b",
        "tenderbus.report.a.0",
        "$JS.API.STREAM.MSG.GET.tenderbus_chunks",
    ];
    market
        .assert_cannot_send(
            "account.a",
            &[&forged[..], &STORAGE].concat(),
            "tenderbus.submit.a",
        )
        .await;
    market
        .assert_cannot_read(
            "account.a",
            &[&EVERYTHING_READ[..], &["tenderbus.call.0.b"]].concat(),
        )
        .await;
}

#[tokio::test]
async fn only_the_solicitor_can_write_the_journal() {
    let market = Market::new().await;
    market
        .assert_cannot_send("reviewer", &STORAGE, "tenderbus.findings.reviewer.0")
        .await;
    market
        .assert_cannot_send("tally", &STORAGE, "tenderbus.findings.tally.0")
        .await;
    market
        .assert_cannot_send("reputation", &STORAGE, "tenderbus.reputation.0")
        .await;
}

#[tokio::test]
async fn replies_neither_leave_an_account_nor_reach_another() {
    let market = Market::new().await;
    let (url, other_url) = (market.url("account.a").await, market.url("account.b").await);
    let ((client, _), (other, _)) = (plain_client(&url).await, plain_client(&other_url).await);
    let mut overheard = other.subscribe("_INBOX.>").await.unwrap();
    other
        .request("tenderbus.submit.b", "{}".into())
        .await
        .unwrap();
    overheard.next().await.unwrap();

    for target in [
        "tenderbus.journal.0",
        "tenderbus.submit.b",
        "$KV.tenderbus.shape",
        "_INBOX.b",
    ] {
        client
            .publish_with_reply("tenderbus.submit.a", target, "{}".into())
            .await
            .unwrap();
    }
    client
        .request("tenderbus.submit.a", "{}".into())
        .await
        .unwrap();
    let own = other
        .request("tenderbus.submit.b", "{}".into())
        .await
        .unwrap();

    assert_eq!(overheard.next().await.unwrap().payload, own.payload);
    let storage = Storage::open(market.broker.bus()).await.unwrap();
    assert_eq!(storage.intake().waiting().await.unwrap(), 7);
    assert_eq!(storage.journal(0).last_sequence().await.unwrap(), 0);
}

#[tokio::test]
async fn a_revoked_user_is_disconnected_and_others_are_not() {
    let market = Market::new().await;
    let (kept, revoked) = (
        market.url("account.a").await,
        market.url("agent.zoë \"x\" $y").await,
    );
    let (kept, _) = plain_client(&kept).await;
    let bus = Bus::connect(ConnectOptions::new(&revoked)).await.unwrap();

    market
        .change(|roster| roster.revoke(&User::Agent("zoë \"x\" $y".into())))
        .await;
    until("the disconnection", async || !bus.is_connected()).await;
    let again = Bus::connect(ConnectOptions::new(&revoked)).await;
    assert!(matches!(again, Err(ConnectError::Denied(_))));
    kept.request("tenderbus.submit.a", "{}".into())
        .await
        .unwrap();
}
