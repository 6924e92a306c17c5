//! What each user may do, as the broker's configuration.
//!
//! Subject permissions alone would not do. The broker does not check reply subjects, so anyone
//! who may publish a task could have its acknowledgement delivered into the journal. Each agent
//! and account is therefore a *guest*: it has a NATS account to itself, into which only its
//! own subjects are imported, and no reply can leave that account.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};
use tenderbus_bus::{DEFAULT_ACCOUNT, subject};

use super::User;

const MARKET: &str = "MARKET";
const SYSTEM: &str = "SYS";

/// The subjects of one user, apart from its replies.
struct Rights {
    sends: Vec<String>,
    reads: Vec<String>,
}

/// The `accounts` of a nats-server configuration, to be included in it.
pub(super) fn render(passwords: &BTreeMap<User, String>) -> String {
    let mut accounts = Map::new();
    let (mut insiders, mut exports) = (Vec::new(), BTreeMap::new());
    for (user, password) in passwords {
        let login = |permissions: Option<Value>| {
            let mut login = Map::from_iter([
                ("user".into(), json!(user)),
                ("password".into(), json!(password)),
            ]);
            login.extend(permissions.map(|permissions| ("permissions".to_owned(), permissions)));
            login
        };
        match (user, rights(user)) {
            (User::System, _) => {
                drop(accounts.insert(SYSTEM.into(), json!({ "users": [login(None)] })))
            }
            (_, None) => insiders.push(login(None)),
            (_, Some(rights)) if User::BUILT_IN.contains(user) => {
                insiders.push(login(Some(
                    rights.permissions(&subject::inbox_prefix(&user.to_string())),
                )));
            }
            (_, Some(rights)) => {
                let imports: Vec<_> = rights.links().map(|(kind, subject)| json!({ kind: { "account": MARKET, "subject": subject } })).collect();
                exports.extend(
                    rights
                        .links()
                        .map(|(kind, subject)| (subject.clone(), json!({ kind: subject }))),
                );
                // A guest is alone in its account, so a plain client's default inbox is private.
                let guest = json!({ "users": [login(Some(rights.permissions("_INBOX")))], "imports": imports });
                accounts.insert(guest_account(user), guest);
            }
        }
    }
    let exports: Vec<_> = exports.into_values().collect();
    accounts.insert(
        MARKET.into(),
        json!({ "jetstream": "enabled", "users": insiders, "exports": exports }),
    );
    format!(
        "# Written by `tenderbus access`, which will overwrite any change.\nsystem_account: {SYSTEM}\naccounts: {:#}\n",
        Value::Object(accounts)
    )
}

/// A name that is safe as a key in the configuration and as a token in the broker's own subjects.
fn guest_account(user: &User) -> String {
    utf8_percent_encode(&user.to_string(), NON_ALPHANUMERIC)
        .to_string()
        .replace('%', "_")
}

impl Rights {
    fn new(sends: &[&str], reads: &[&str]) -> Self {
        let own = |subjects: &[&str]| subjects.iter().map(|&subject| subject.to_owned()).collect();
        Self {
            sends: own(sends),
            reads: own(reads),
        }
    }

    fn permissions(&self, inbox_prefix: &str) -> Value {
        let reads = [self.reads.as_slice(), &[format!("{inbox_prefix}.>")]].concat();
        json!({ "publish": { "allow": self.sends }, "subscribe": { "allow": reads } })
    }

    /// In NATS's terms, what flows into the market is a service and what flows out is a stream.
    fn links(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let services = self.sends.iter().map(|subject| ("service", subject));
        services.chain(self.reads.iter().map(|subject| ("stream", subject)))
    }
}

/// `None` for a user without limits.
fn rights(user: &User) -> Option<Rights> {
    match user {
        User::Admin | User::System => None,
        User::Solicitor => Some(solicitor()),
        User::Reputation => Some(reputation()),
        User::Reviewer => Some(desk("reviewer")),
        User::Tally => Some(tally()),
        User::Gateway => Some(gateway()),
        User::Dashboard => Some(dashboard()),
        User::Added => Some(added()),
        User::Agent(name) => Some(agent(&subject::token(name))),
        User::Account(name) => Some(account(name)),
    }
}

fn account(name: &str) -> Rights {
    let token = subject::token(name);
    let mut rights = Rights::new(
        &[
            subject::LOCATE,
            &subject::submit(name),
            &format!("tenderbus.call.*.{token}"),
            &format!("tenderbus.standings.*.{token}"),
        ],
        &[],
    );
    if name == DEFAULT_ACCOUNT {
        rights.sends.push(subject::SUBMIT.to_owned());
    }
    rights
}

fn agent(token: &str) -> Rights {
    Rights::new(
        &[
            subject::LOCATE,
            &format!("tenderbus.heartbeat.{token}"),
            &format!("tenderbus.report.{token}.*"),
            &format!("tenderbus.chunk.{token}.*"),
            &format!("tenderbus.child.*.{token}"),
            &format!("tenderbus.relay.{token}.*"),
        ],
        &[subject::ROLLCALL, &format!("tenderbus.orders.{token}.*")],
    )
}

fn desk(name: &str) -> Rights {
    Rights::new(
        &[
            subject::LOCATE,
            "tenderbus.errand.*.*",
            &format!("tenderbus.findings.{name}.*"),
            "$JS.API.STREAM.MSG.GET.KV_tenderbus",
            "$JS.API.STREAM.MSG.GET.tenderbus_chunks",
        ],
        &[subject::RECALL, &subject::jobs(name)],
    )
}

fn solicitor() -> Rights {
    Rights::new(
        &[
            subject::ROLLCALL,
            subject::RECALL,
            "tenderbus.orders.*.*",
            "tenderbus.jobs.>",
            "tenderbus.journal.*",
            subject::ALL_OUTCOMES,
            "tenderbus.stored.>",
            "tenderbus.snapshot.book.>",
            "$KV.tenderbus.>",
            "$JS.API.STREAM.CREATE.*",
            "$JS.API.STREAM.INFO.*",
            "$JS.API.STREAM.MSG.GET.*",
            "$JS.API.STREAM.PURGE.*",
            "$JS.API.CONSUMER.CREATE.*",
            "$JS.API.CONSUMER.MSG.NEXT.*.*",
            "_INBOX.>",
            "_R_.>",
        ],
        &[
            subject::LOCATE,
            subject::ALL_HEARTBEATS,
            subject::ALL_CHUNKS,
            subject::ALL_REPUTATION,
            "tenderbus.call.*.*",
            "tenderbus.errand.*.*",
            "tenderbus.child.*.*",
            "tenderbus.report.*.*",
            "tenderbus.findings.*.*",
        ],
    )
}

fn tally() -> Rights {
    let mut rights = desk("tally");
    rights.sends.extend(follower("announced"));
    rights.sends.push("$KV.tenderbus.announcer.*".to_owned());
    rights
}

fn gateway() -> Rights {
    let mut rights = Rights::new(
        &[
            subject::LOCATE,
            "tenderbus.call.*.*",
            "tenderbus.errand.*.*",
            "tenderbus.standings.*.*",
            "tenderbus.findings.gateway.*",
            "tenderbus.shelf.tool_loops.>",
            "tenderbus.shelf.responses.>",
            "$JS.API.STREAM.*.tenderbus_tool_loops",
            "$JS.API.STREAM.*.tenderbus_responses",
            "_INBOX.>",
            "_R_.>",
        ],
        &["tenderbus.jobs.gateway.*", "tenderbus.relay.*.*"],
    );
    let streams = [
        "KV_tenderbus",
        "tenderbus_keys",
        "tenderbus_tool_loops",
        "tenderbus_responses",
    ];
    (rights.sends).extend(streams.map(|stream| format!("$JS.API.STREAM.MSG.GET.{stream}")));
    rights
}

fn dashboard() -> Rights {
    Rights::new(
        &[
            subject::LOCATE,
            "tenderbus.call.*.*",
            "tenderbus.standings.*.*",
            "$KV.tenderbus.agents.*",
            "$JS.API.STREAM.MSG.GET.KV_tenderbus",
            "$JS.API.STREAM.MSG.GET.tenderbus_keys",
        ],
        &[],
    )
}

/// The names of added agents are not known beforehand, so this user may take any.
fn added() -> Rights {
    let mut rights = agent("*");
    (rights.sends).push("$JS.API.STREAM.MSG.GET.KV_tenderbus".to_owned());
    rights
}

fn reputation() -> Rights {
    let mut rights = Rights::new(
        &[subject::ALL_REPUTATION, "_INBOX.>", "_R_.>"],
        &[subject::ALL_OUTCOMES, "tenderbus.standings.*.*"],
    );
    rights.sends.extend(follower("reputation"));
    rights
}

/// What it takes to follow the journals and to keep one kind of snapshot.
fn follower(kind: &str) -> Vec<String> {
    let calls = [
        "STREAM.INFO.*",
        "STREAM.MSG.GET.KV_tenderbus",
        "STREAM.MSG.GET.tenderbus_snapshots",
        "STREAM.PURGE.tenderbus_snapshots",
        "CONSUMER.CREATE.*",
        "CONSUMER.MSG.NEXT.*.*",
    ];
    let calls = calls.into_iter().map(|call| format!("$JS.API.{call}"));
    calls
        .chain([format!("tenderbus.snapshot.{kind}.>")])
        .collect()
}
