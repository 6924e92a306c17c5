//! The reputation service, against a journal that the test writes.

use tenderbus_bus::{Bus, Snapshot, Storage, subject};
use tenderbus_core::reputation::Reputation;
use tenderbus_proto::{Entry, Outcome, Standings, StandingsQuery, StoredOutcomes};
use tenderbus_service::broker::Broker;
use tenderbus_tests::{PATIENCE, Process, Sandbox, append, eventually, in_time, until};

struct Market {
    sandbox: Sandbox,
    storage: Storage,
    broker: Broker,
    /// What the service should have made of the journal.
    expected: Reputation,
}

impl Market {
    async fn new() -> Self {
        let sandbox = Sandbox::empty();
        let broker = sandbox.broker().await;
        Self {
            storage: Storage::open(broker.bus()).await.unwrap(),
            sandbox,
            broker,
            expected: Reputation::default(),
        }
    }

    fn bus(&self) -> &Bus {
        self.broker.bus()
    }

    fn service(&self) -> Process {
        self.sandbox.spawn("tenderbus-reputation", &[])
    }

    async fn append(&mut self, outcomes: Vec<Outcome>) {
        for outcome in &outcomes {
            self.expected.record(outcome);
        }
        let mut writer = self.storage.journal(0).writer(self.expected.through());
        let entry = Entry {
            outcomes,
            ..Entry::default()
        };
        self.expected
            .advance(append(&mut writer, &entry.into()).await.unwrap());
    }

    async fn work(&mut self, entries: usize) {
        for n in 0..entries {
            let outcomes = [
                outcome("a", "code.rust", n % 3 > 0),
                outcome("b", "math", n % 2 > 0),
            ];
            self.append(outcomes.into()).await;
        }
    }

    /// Passes on an entry's outcomes, as a solicitor does.
    async fn tell(&self, entry: u64, outcomes: &[Outcome]) {
        let outcomes = outcomes.to_vec();
        let stored = StoredOutcomes { entry, outcomes };
        let bus = self.bus();
        bus.publish(subject::outcomes(0), &stored).await.unwrap();
    }

    async fn query(&self, after: &str) -> Standings {
        let query = StandingsQuery {
            after: after.into(),
        };
        let ask = async || {
            self.bus()
                .request(subject::standings(0, "default"), &query, PATIENCE)
                .await
                .ok()
        };
        eventually("the reputation service", ask).await
    }

    async fn checkpoint(&self) -> Option<Reputation> {
        let saved = self.storage.checkpoints(0).load().await.unwrap()?;
        Reputation::from_checkpoint(saved.version, &saved.bytes)
    }

    /// Listens as a solicitor that knows nothing does, until it knows everything.
    async fn listen(&self) {
        let mut changes = self.bus().subscribe(subject::reputation(0)).await.unwrap();
        let mut heard = Reputation::default();
        while heard != self.expected {
            heard.update(in_time("records", changes.next()).await.unwrap().message);
        }
    }
}

fn outcome(agent: &str, domain: &str, passed: bool) -> Outcome {
    Outcome {
        agent: agent.into(),
        domain: domain.into(),
        passed: Some(passed),
        ..Outcome::default()
    }
}

#[tokio::test]
async fn records_are_rebuilt_from_the_journal_when_no_checkpoint_can_be_used() {
    let mut market = Market::new().await;
    market.work(20).await;
    let foreign = Snapshot {
        version: Reputation::FORMAT + 1,
        through: 20,
        bytes: Default::default(),
    };
    for stored in [None, Some(foreign)] {
        if let Some(stored) = stored {
            market.storage.checkpoints(0).save(stored).await.unwrap();
        }
        let service = market.service();
        assert_eq!(market.query("").await, market.expected.standings());
        assert_eq!(market.checkpoint().await.as_ref(), Some(&market.expected));
        service.terminate().await.exited(0);
    }
}

#[tokio::test]
async fn a_killed_service_counts_each_outcome_once() {
    let mut market = Market::new().await;
    let mut service = market.service();
    market.query("").await;
    market.work(10).await;
    until("a checkpoint", async || {
        market.checkpoint().await.as_ref() == Some(&market.expected)
    })
    .await;
    market.work(5).await;
    service.kill();
    market.work(5).await;
    let _service = market.service();
    market.listen().await;
    assert_eq!(market.expected.verified("a").1, 20);
}

#[tokio::test]
async fn outcomes_that_are_passed_on_count_once_however_they_are_lost_or_repeated() {
    let mut market = Market::new().await;
    let _service = market.service();
    market.query("").await;
    let of_entry = |entry: u64| vec![outcome("a", "code", !entry.is_multiple_of(3))];
    let told: [&[u64]; 7] = [&[1], &[2, 2], &[], &[4], &[3, 5, 1], &[], &[7, 6]];
    for (entry, told) in (1..).zip(told) {
        market.append(of_entry(entry)).await;
        for &entry in told {
            market.tell(entry, &of_entry(entry)).await;
        }
    }
    assert_eq!(market.query("").await, market.expected.standings());
}

#[tokio::test]
async fn outcomes_that_are_passed_on_are_not_read_from_the_journal() {
    let mut market = Market::new().await;
    let _service = market.service();
    market.query("").await;
    let outcomes = [outcome("a", "code", true)];
    market.tell(1, &outcomes).await;
    market.expected.record(&outcomes[0]);
    market.expected.advance(1);
    market.listen().await;
}

#[tokio::test]
async fn a_listener_that_missed_every_change_heals() {
    let mut market = Market::new().await;
    let _service = market.service();
    market.work(5).await;
    assert_eq!(market.query("").await, market.expected.standings());
    market.listen().await;
}

#[tokio::test]
async fn two_replicas_agree_and_answer_with_all_that_is_stored() {
    let mut market = Market::new().await;
    let _replicas = [market.service(), market.service()];
    for _ in 0..30 {
        market.work(1).await;
        assert_eq!(market.query("").await, market.expected.standings());
    }
    market.listen().await;
    until("a checkpoint", async || {
        market.checkpoint().await.as_ref() == Some(&market.expected)
    })
    .await;
}

#[tokio::test]
async fn records_beyond_one_message_arrive_in_parts() {
    let mut market = Market::new().await;
    for agent in 0..50 {
        let domains = (0..128).map(|n| format!("{n:x>190}"));
        market
            .append(
                domains
                    .map(|domain| outcome(&format!("agent-{agent}"), &domain, true))
                    .collect(),
            )
            .await;
    }
    let _service = market.service();
    let first = market.query("").await.agents;
    let second = market.query(&first.last().unwrap().agent).await.agents;
    assert!(first.len() < 50 && first.last().unwrap().agent < second[0].agent);
    market.listen().await;
}
