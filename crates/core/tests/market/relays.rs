//! When the ending of a gateway's request can wait for a later commit.

use tenderbus_proto::*;

use crate::world::*;

fn request(id: &str, checked: bool) -> TaskSpec {
    let relay = Relay {
        gateway: "g".into(),
        checked,
        ..Relay::default()
    };
    TaskSpec {
        prompt: Body::default(),
        relay: Some(relay.into()),
        ..task(id, DAY)
    }
}

/// A market that has just been given the result of this task.
fn finished(spec: TaskSpec, delivers: bool) -> World {
    let mut world = World::new(100);
    let number = world.submit(DESK, "", spec);
    world.step();
    assert!(!world.market.can_wait());
    world.finish(world.task(number), delivers, 0);
    world
}

#[test]
fn an_answered_request_can_wait_until_another_comes() {
    let mut world = finished(request("first", false), true);
    assert!(world.market.can_wait());
    world.submit(DESK, "", request("second", false));
    assert!(!world.market.can_wait());
}

#[test]
fn nothing_that_a_caller_awaits_can_wait() {
    for (spec, delivers) in [
        (request("checked", true), true),
        (request("failed", false), false),
        (task("plain", DAY), true),
    ] {
        let id = spec.id.clone();
        assert!(!finished(spec, delivers).market.can_wait(), "{id}");
    }
}

#[test]
fn an_answer_does_not_hold_back_an_earlier_result() {
    let mut world = World::new(100);
    let numbers =
        [task("plain", DAY), request("relayed", false)].map(|it| world.submit(DESK, "", it));
    world.step();
    for number in numbers {
        world.finish(world.task(number), true, 0);
    }
    assert!(!world.market.can_wait());
}

#[test]
fn an_answer_does_not_hold_back_a_request_that_waits_for_its_slot() {
    let mut world = World::new(100);
    let submit = |id: u32| world.submit(DESK, "", request(&id.to_string(), false));
    let numbers = Vec::from_iter((0..=SLOTS).map(submit));
    world.step();
    assert_eq!(world.task(numbers[SLOTS as usize]).state(), State::Queued);
    world.finish(world.task(numbers[0]), true, 0);
    assert!(!world.market.can_wait());
}
