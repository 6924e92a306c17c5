//! Deposits, and the tasks and plans that wait for money.

use tenderbus_core::book::Book;
use tenderbus_core::market::Caller;
use tenderbus_core::settings::Mode;
use tenderbus_proto::*;

use crate::world::*;

fn deposit(world: &mut World, account: &str, wallet: &str, key: &str) -> i64 {
    let deposit = Deposit {
        wallet: wallet.into(),
        amount: Money::from_nanos(10),
        key: key.into(),
    };
    world.market.deposit(account, deposit, world.now).unwrap();
    world.step();
    world
        .market
        .book()
        .ledger()
        .wallet(account, wallet)
        .map_or(0, |it| it.funded.nanos())
}

#[test]
fn a_deposits_key_belongs_to_its_wallet() {
    let mut world = World::new(0);
    for (account, wallet) in [("one", "x"), ("one", "y"), ("two", "x"), ("one", "x")] {
        assert_eq!(deposit(&mut world, account, wallet, "key"), 10);
    }
}

#[test]
fn a_snapshots_bare_key_still_marks_a_repeat() {
    let head = SnapshotHead {
        deposits: vec!["key".into()],
        ..SnapshotHead::default()
    };
    let part = SnapshotPart {
        head: Some(head),
        ..SnapshotPart::default()
    };
    let (book, _) = Book::restore(&part.encode_length_delimited_to_vec()).unwrap();
    let (book, _) = Book::restore(&book.snapshot(0)).unwrap();
    assert!(book.ledger().has_deposit("one", "x", "key"));
}

#[test]
fn a_payer_that_is_still_short_holds_up_no_other() {
    let mut world = World::new(0);
    let [[_, one], [working, two]] = ["one", "two"].map(|account| {
        deposit(&mut world, account, "x", "");
        let pair = ["first", "second"].map(|id| {
            let mut task = task(id, DAY);
            task.terms.as_mut().unwrap().payer = Some("x".into());
            world.submit(Caller::Account(account), "", task)
        });
        world.step();
        pair
    });
    let states = |world: &World| [one, two].map(|it| world.task(it).state());
    assert_eq!(states(&world), [State::Queued; 2]);
    world.finish(world.task(working), true, 0);
    world.step();
    assert_eq!(states(&world), [State::Queued, State::Working]);
    deposit(&mut world, "one", "x", "");
    assert_eq!(states(&world), [State::Working; 2]);
}

#[test]
fn an_edited_plan_takes_over_the_money_of_the_old_one_once_no_agent_can_bill_it() {
    let mut world = World::new(100);
    let old = world.submit(OWNER, "b", plan(0));
    let step = world.start_step(old, |mut step| {
        step.terms.as_mut().unwrap().assign = Some(Assign::Role.into());
        step
    });
    world.step();
    assert_eq!(world.task(step).state(), State::Working);
    let edited = TaskSpec {
        prompt: "Edited".to_owned().into(),
        ..plan(0)
    };
    assert!(world.try_submit(OWNER, "b", edited.clone()).is_err());

    let mut world = world.taken_over(world.journal.len(), Mode::OneShot);
    world.submit(OWNER, "b", edited);
    let wallet = world.market.book().ledger().wallet(ACCOUNT, "a").unwrap();
    assert_eq!((wallet.held.nanos(), wallet.available.nanos()), (80, 20));
}
