//! The time that votes, errands and repeated rows have.

use tenderbus_core::settings::Mode;
use tenderbus_proto::*;

use crate::world::*;

fn time_for_ballots(world: &mut World, vote: TaskNumber) -> Span {
    let ballot = world.submit(DESK, "", errand(vote, false));
    world.task(ballot).deadline - world.now
}

#[test]
fn a_vote_under_a_parent_gives_at_most_half_its_time_to_counting() {
    let (mut world, ten) = (World::new(100), Span::from_secs(10));
    let terms = Terms {
        deadline: Some(MINUTE),
        ..Terms::default()
    };
    let plan = world.submit(
        OWNER,
        "b",
        TaskSpec {
            terms: Some(terms.into()),
            ..plan(0)
        },
    );
    let step = world.start_step(plan, vote);
    world.submit(OWNER, "", task("short", MINUTE));
    world.submit(OWNER, "", task("long", DAY));
    let [root, cut, whole] =
        [("", ten), ("short", DAY), ("long", ten)].map(|(parent, deadline)| {
            let vote = vote(task(&format!("under-{parent}"), deadline));
            world.submit(
                OWNER,
                "",
                TaskSpec {
                    parent: parent.into(),
                    ..vote
                },
            )
        });
    assert_eq!(
        [step, root, cut, whole].map(|vote| time_for_ballots(&mut world, vote)),
        [30, 10, 30, 10].map(Span::from_secs)
    );
}

#[test]
fn a_resumed_row_gives_its_errand_and_its_child_their_time_again() {
    let mut world = World::new(100);
    // It waits for bids that never come, and so has no attempt to lose.
    let mut row = task("row", MINUTE);
    row.terms.as_mut().unwrap().assign = None;
    let child = TaskSpec {
        parent: "row".into(),
        ..task("child", DAY)
    };
    let submit_all = |world: &mut World| {
        let row = world.submit(OWNER, "b", row.clone());
        [
            row,
            world.submit(DESK, "", errand(row, true)),
            world.submit(OWNER, "b", child.clone()),
        ]
    };
    let family = submit_all(&mut world);
    world.step();
    world.now = world.now + DAY;
    let mut world = world.taken_over(world.journal.len(), Mode::OneShot);
    let resumed = submit_all(&mut world);
    assert_eq!(resumed, family);
    assert_eq!(
        resumed.map(|it| world.task(it).deadline),
        [world.now + MINUTE; 3]
    );
}

#[test]
fn a_deadline_can_be_changed_back_and_repeating_it_changes_nothing() {
    let mut world = World::new(100);
    let row = world.submit(OWNER, "b", task("row", DAY));
    let review = world.submit(DESK, "", errand(row, true));
    world.submit(OWNER, "b", task("row", MINUTE));
    let due = world.now + MINUTE;
    world.now = world.now + Span::from_secs(1);
    world.submit(OWNER, "b", task("row", MINUTE));
    assert_eq!([row, review].map(|it| world.task(it).deadline), [due; 2]);
    world.submit(OWNER, "b", task("row", DAY));
    assert_eq!(
        [row, review].map(|it| world.task(it).deadline),
        [world.now + DAY; 2]
    );
    world.step();
}
