//! What callers are shown, and how large it gets.

use tenderbus_core::market::{Caller, Desk, Found};
use tenderbus_proto::*;

use crate::world::*;

#[test]
fn an_account_sees_what_a_ballot_cost_and_nothing_else_of_it() {
    let charged = event::Change::Charged(Box::default());
    let mut packer = Packer::default();
    for change in [
        charged,
        event::Change::Delivered(Delivered::default()),
        event::Change::Ended(Box::default()),
    ] {
        let name = TaskName {
            account: ACCOUNT.into(),
            ..TaskName::default()
        };
        packer.push_event(
            &mut Event {
                name,
                sealed: true,
                ..Event::default()
            }
            .with(change),
        );
    }
    let entry = packer.finish();
    let charges = entry.select(ACCOUNT, |it| it.topic == Some(Topic::Money));
    assert_eq!(charges.len(), 1);
    assert_eq!(entry.select(ACCOUNT, |it| OWNER.sees(it)), charges);
}

#[test]
fn an_agent_follows_its_children_and_not_the_reviews_of_its_task() {
    let mut world = World::new(100);
    let parent = world.submit(OWNER, "", task("row", DAY));
    world.step();
    let agent = Caller::Agent("w", world.task(parent).ticket());
    world.submit(DESK, "", errand(parent, true));
    world.step();
    let (_, entry) = world.journal.last().unwrap();
    for entry in [entry, &PackedEntry::scan(entry.bytes().clone()).unwrap()] {
        assert!(!entry.select(ACCOUNT, |it| it.parent == parent).is_empty());
        assert!(entry.select(ACCOUNT, |it| agent.sees(it)).is_empty());
    }
}

#[test]
fn an_open_circuit_does_not_repeat_what_a_provider_said_of_a_task() {
    let mut world = World::new(100);
    let numbers = ["a", "b", "c"].map(|id| world.submit(OWNER, "", task(id, DAY)));
    world.step();
    let fault = |number| WorkResult {
        ticket: world.task(number).ticket(),
        ending: Ending::ProviderFault.into(),
        note: "the provider failed (HTTP 500): cannot read the secret prompt".into(),
        ..WorkResult::default()
    };
    let report = Report {
        instance: "i".into(),
        results: numbers.map(fault).into(),
        ..Report::default()
    };
    world.market.on_report("w", report, world.now);
    let shown = &world.market.overview("other").agents[0].fault;
    assert!(
        shown.contains("HTTP 500") && !shown.contains("secret"),
        "{shown}"
    );
}

#[test]
fn an_agent_finds_its_child_and_is_told_of_no_batch() {
    let mut world = World::new(100);
    let parent = world.submit(OWNER, "secret", task("row", DAY));
    world.submit(OWNER, "private", task("row", DAY));
    world.step();
    let (agent, row) = (
        Caller::Agent("w", world.task(parent).ticket()),
        Target::id("row"),
    );
    assert_eq!(
        world.market.find(agent, ACCOUNT, &row).unwrap_err(),
        row.not_found()
    );
    let child = TaskSpec {
        id: "row".into(),
        domain: "other".into(),
        terms: Some(
            Terms {
                agents: vec!["absent".into()],
                ..Terms::default()
            }
            .into(),
        ),
        ..TaskSpec::new("Help")
    };
    let child = world.submit(agent, "", child);
    let found = world.market.find(agent, ACCOUNT, &row);
    assert!(matches!(found, Ok(Found::Live(task)) if task.number == child));
}

#[test]
fn running_totals_follow_the_batches() {
    let mut world = World::new(100);
    let done = world.submit(OWNER, "z", task("row", DAY));
    let parent = world.submit(OWNER, "a", task("row", DAY));
    world.submit(Caller::Account("other"), "m", task("row", DAY));
    assert_eq!(
        world
            .market
            .load()
            .backlog
            .into_values()
            .collect::<Vec<_>>(),
        [3]
    );
    world.step();
    world.finish(world.task(done), true, 7);
    let names = world
        .market
        .overview(ACCOUNT)
        .batches
        .into_iter()
        .map(|it| it.name);
    assert_eq!(names.collect::<Vec<_>>(), ["a", "z"]);
    world.submit(DESK, "", errand(parent, true));
    let index = world.market.book().index();
    assert_eq!(
        world.market.load().totals,
        index.batches().all().iter().map(|it| it.totals).sum()
    );
    assert_eq!(
        (index.batches().totals().done, index.children(parent)),
        (1, 1)
    );
}

#[test]
fn a_large_panel_shares_the_room_for_notes() {
    let mut world = World::new(100);
    let review = PeerReview {
        panel: 25,
        ..PeerReview::default()
    };
    let number = world.submit(
        OWNER,
        "",
        TaskSpec {
            review: Some(review.into()),
            ..task("row", DAY)
        },
    );
    let note = ReviewNote {
        note: "x".repeat(limits::MAX_NOTE),
        ..ReviewNote::default()
    };
    for _ in 0..3 {
        world.step();
        world.finish(world.task(number), true, 1);
        world.step();
        let finding = Finding {
            ticket: world.task(number).ticket(),
            conclusion: Conclusion::Revise.into(),
            reviews: vec![note.clone(); 50],
            ..Finding::default()
        };
        let findings = Findings {
            findings: vec![finding],
            ..Findings::default()
        };
        world
            .market
            .on_findings(Desk::Reviewer, findings, world.now);
    }
    let task = world.task(number);
    assert_eq!(task.attempts[0].reviews.len(), 150);
    assert!(task.encoded_len() < 100 << 10);
}

#[test]
fn a_task_that_nobody_can_take_names_the_hindrance_before_the_unsuited() {
    let mut world = World::new(100);
    for name in ["a", "b", "c", "d", "e", "z"] {
        let profile = Profile {
            name: name.into(),
            domains: vec!["*".into()],
            roles: vec![name.into()],
            tariff: Tariff::flat(Money::from_nanos(1_000)),
            ..Profile::default()
        };
        let heartbeat = Heartbeat {
            instance: "i".into(),
            profile,
            slots: 1,
            ..Heartbeat::default()
        };
        world.market.on_heartbeat(0, heartbeat, world.now);
    }
    let mut spec = task("t", DAY);
    let terms = spec.terms.as_mut().unwrap();
    (terms.role, terms.payer) = (Some("z".into()), Some(PAYERS[0].into()));
    world.submit(OWNER, "", spec);
    world.step();
    world.now = world.now + MINUTE;
    world.step();
    let (_, ending) = world
        .journal
        .last()
        .unwrap()
        .1
        .on(Topic::Endings)
        .next()
        .unwrap();
    let reason = ending.into_record().unwrap().reason.unwrap();
    assert!(reason.message.contains(": z "), "{}", reason.message);
}
