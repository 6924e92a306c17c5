//! A new owner may find any prefix of the entries that the last one made.

use tenderbus_core::market::Published;
use tenderbus_core::settings::Mode;
use tenderbus_proto::*;

use crate::world::*;

/// A dozen of these fill an entry.
fn large() -> TaskSpec {
    TaskSpec::new("x".repeat(limits::MAX_INLINE))
}

#[test]
fn a_published_task_is_never_stored_without_the_note_that_it_was_read() {
    let mut world = World::new(100);
    let message = |sequence: u64| Published {
        sequence,
        account: ACCOUNT.into(),
        task: Ok(large()),
        spare_id: sequence.to_string(),
        trace: String::new(),
    };
    let messages: Vec<_> = (1..=20).map(message).collect();
    world.market.on_published(&messages, world.now);
    world.step();
    let heir = world.taken_over(1, Mode::Service);
    let book = heir.market.book();
    assert!((1..20).contains(&book.intake_read()));
    assert_eq!(book.last_task().0, book.intake_read());
}

#[test]
fn a_new_owner_stops_the_rest_of_a_stopping_parents_children() {
    let mut world = World::new(100);
    world.submit(
        OWNER,
        "",
        TaskSpec {
            id: "parent".into(),
            ..large()
        },
    );
    for child in 0..20 {
        world.submit(
            OWNER,
            "",
            TaskSpec {
                id: child.to_string(),
                parent: "parent".into(),
                ..large()
            },
        );
    }
    world.step();
    let cut = world.journal.len() + 1;
    let parent = cancel::Scope::Task(Target::id("parent"));
    world.market.cancel(ACCOUNT, &parent, world.now).unwrap();
    world.step();
    assert!(world.journal.len() > cut);
    for mode in [Mode::Service, Mode::OneShot] {
        let mut heir = world.taken_over(cut, mode);
        heir.step();
        assert_eq!(heir.market.book().backlog().0, 0);
    }
}
