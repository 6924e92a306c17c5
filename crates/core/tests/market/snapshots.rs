//! A snapshot is written in parts while the market goes on.

use tenderbus_core::book::Book;
use tenderbus_proto::*;

use crate::world::*;

const ROWS: usize = 300;

fn do_row(world: &mut World, row: usize, prompt: &str) {
    let spec = TaskSpec {
        prompt: prompt.into(),
        ..task(&row.to_string(), DAY)
    };
    let number = world.submit(OWNER, "batch", spec);
    world.step_unchecked();
    world.finish(world.task(number), true, 0);
    world.step_unchecked();
}

fn retract(world: &mut World, row: usize) {
    let target = Target::id(row.to_string());
    let position = world.market.feedback_target(ACCOUNT, &target).unwrap();
    let (_, entry) = &world.journal[position.entry as usize - 1];
    let record = entry.event(position.event).unwrap().into_record().unwrap();
    let amended = world.market.feedback(*record, position, false, world.now);
    amended.unwrap();
}

#[test]
fn a_snapshot_holds_the_book_as_it_was_whatever_happens_between_its_parts() {
    let mut world = World::new(100);
    (0..ROWS).for_each(|row| do_row(&mut world, row, "first"));
    let unfinished = world.submit(OWNER, "", task("unfinished", DAY));
    world.step();
    let (before, through) = (world.market.book().clone(), world.journal.len() as u64);

    let mut rest = world.market.begin_snapshot();
    world.finish(world.task(unfinished), true, 0);
    world.market.on_trim(through / 4, world.now);
    let (mut bytes, mut rows) = (Vec::new(), ROWS / 2..);
    while let Some(part) = world.market.snapshot_part(&mut rest) {
        bytes.extend(part.encode_length_delimited_to_vec());
        for row in rows.by_ref().take(12) {
            match row % 3 {
                0 => retract(&mut world, row),
                1 => do_row(&mut world, row, "changed"),
                _ => do_row(&mut world, ROWS + row, "new"),
            }
        }
    }
    assert_eq!(Book::restore(&bytes).unwrap(), (before, through));
    world.step();
}

#[test]
fn feedback_ends_no_task_a_second_time() {
    let mut world = World::new(100);
    do_row(&mut world, 0, "once");
    retract(&mut world, 0);
    let outbox = world.market.step(world.now);
    assert_eq!(outbox.entries[0].1.on(Topic::Endings).count(), 1);
    assert!(outbox.counts.ended.is_empty());
}
