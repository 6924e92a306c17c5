//! Which checks go out before their results are durable.

use tenderbus_core::market::Desk;
use tenderbus_proto::*;

use crate::world::*;

/// A market that has just been given the result of a task with these tests.
fn delivered(check: Option<Check>, review: Option<PeerReview>) -> World {
    let mut world = World::new(100);
    let spec = TaskSpec {
        check,
        review: review.map(Box::new),
        ..task("t", DAY)
    };
    let number = world.submit(OWNER, "", spec);
    world.step();
    world.finish(world.task(number), true, 0);
    world
}

fn equals() -> Option<Check> {
    Some(Check {
        equals: Some("done".into()),
        ..Check::default()
    })
}

#[test]
fn a_result_and_its_quick_verdict_share_an_entry() {
    let mut world = delivered(equals(), None);
    assert_eq!(world.market.take_quick_checks(2), []);
    let ticket = world.market.take_quick_checks(1)[0].ticket();
    let finding = Finding {
        ticket,
        conclusion: Conclusion::Pass.into(),
        ..Finding::default()
    };
    assert!(world.market.awaits_finding(ticket));
    let findings = Findings {
        findings: vec![finding],
        ..Findings::default()
    };
    world
        .market
        .on_findings(Desk::Reviewer, findings, world.now);
    assert!(!world.market.awaits_finding(ticket));
    world.step();
    let [_, (_, entry)] = &world.journal[..] else {
        unreachable!("one entry has the award, and one the rest");
    };
    let (_, ending) = entry.on(Topic::Endings).next().unwrap();
    assert!(ending.record().unwrap().verified);
}

#[test]
fn a_review_spends_money_and_so_waits_for_the_journal() {
    let mut world = delivered(equals(), Some(PeerReview::default()));
    assert_eq!(world.market.take_quick_checks(1), []);
    assert_eq!(world.market.step(world.now).jobs[&Desk::Reviewer].len(), 1);
}
