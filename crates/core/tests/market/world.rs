//! A market with two wallets and one agent, and the journal that it has written.

use tenderbus_core::book::Book;
use tenderbus_core::market::{Caller, Market};
use tenderbus_core::plan::task_for;
use tenderbus_core::settings::{ListedWallet, Mode, Settings};
use tenderbus_proto::*;

pub const ACCOUNT: &str = "acme";
pub const OWNER: Caller = Caller::Account(ACCOUNT);
pub const DESK: Caller = Caller::Service(ACCOUNT);
pub const PAYERS: [&str; 2] = ["a", "b"];
pub const SLOTS: u32 = 99;
pub const MINUTE: Span = Span::from_secs(60);
pub const DAY: Span = Span::from_secs(24 * 60 * 60);

pub struct World {
    pub market: Market,
    pub now: Timestamp,
    pub journal: Vec<(u64, PackedEntry)>,
    replayed: Book,
    settings: Settings,
}

/// A plan that needs 80 of one wallet and 20 of the other.
pub fn plan(number: usize) -> TaskSpec {
    let step = |(place, (name, nanos)): (usize, (&str, i64))| Step {
        name: name.into(),
        title: name.into(),
        amount: Money::from_nanos(nanos),
        details: StepDetails {
            payer: PAYERS[(place + number) % 2].into(),
            ..StepDetails::default()
        },
        ..Step::default()
    };
    let plan = Plan {
        budget: Money::from_nanos(100),
        details: StepDetails {
            role: "r".into(),
            ..StepDetails::default()
        },
        steps: [("x", 30), ("y", 20), ("z", 50)]
            .into_iter()
            .enumerate()
            .map(step)
            .collect(),
    };
    TaskSpec {
        id: format!("p{number}"),
        plan: Some(plan.into()),
        ..TaskSpec::new("Plan")
    }
}

/// A task that goes to the agent with no auction.
pub fn task(id: &str, deadline: Span) -> TaskSpec {
    let terms = Terms {
        role: Some("r".into()),
        assign: Some(Assign::Role.into()),
        deadline: Some(deadline),
        ..Terms::default()
    };
    TaskSpec {
        id: id.into(),
        terms: Some(terms.into()),
        ..TaskSpec::new("Work")
    }
}

pub fn errand(parent: TaskNumber, is_review: bool) -> TaskSpec {
    let errand = Errand {
        parent,
        is_review,
        ..Errand::default()
    };
    TaskSpec {
        errand: Some(errand.into()),
        ..task(&format!("errand/{}", parent.0), DAY)
    }
}

pub fn vote(task: TaskSpec) -> TaskSpec {
    let vote = Vote {
        options: vec!["yes".into(), "no".into()],
        voters: vec!["w".into()],
        ..Vote::default()
    };
    let terms = Terms {
        deadline: task.terms.as_ref().unwrap().deadline,
        ..Terms::default()
    };
    TaskSpec {
        vote: Some(vote.into()),
        terms: Some(terms.into()),
        ..task
    }
}

impl World {
    pub fn new(balance: i64) -> Self {
        let wallet = |name: &str| ListedWallet {
            account: ACCOUNT.into(),
            name: name.into(),
            balance: Money::from_nanos(balance),
            period: None,
        };
        let settings = Settings {
            wallets: PAYERS.map(wallet).into(),
            ..Settings::default()
        };
        Self::open(Vec::new(), settings, Timestamp::from_unix_micros(1))
    }

    /// The world of a new owner, which finds the first `entries` of the journal.
    pub fn taken_over(&self, entries: usize, mode: Mode) -> Self {
        let settings = Settings {
            mode,
            ..self.settings.clone()
        };
        Self::open(self.journal[..entries].to_vec(), settings, self.now)
    }

    fn open(journal: Vec<(u64, PackedEntry)>, settings: Settings, now: Timestamp) -> Self {
        let mut replayed = Book::default();
        for (sequence, entry) in &journal {
            replayed.replay(*sequence, entry.unpack().unwrap());
        }
        let mut market = Market::open(
            replayed.clone(),
            journal.len() as u64,
            settings.clone(),
            "test",
            now,
        );
        let tariff = Tariff {
            reported: true,
            ..Tariff::flat(Money::from_nanos(10))
        };
        let profile = Profile {
            name: "w".into(),
            domains: vec!["*".into()],
            roles: vec!["r".into()],
            tariff,
            accepts_relays: true,
            ..Profile::default()
        };
        market.on_heartbeat(
            0,
            Heartbeat {
                instance: "i".into(),
                profile,
                slots: SLOTS,
                ..Heartbeat::default()
            },
            now,
        );
        Self {
            market,
            now,
            journal,
            replayed,
            settings,
        }
    }

    /// Steps the market, and checks that its journal and its snapshot each give its book.
    pub fn step(&mut self) {
        self.step_unchecked();
        let book = self.market.book();
        assert_eq!(book, &self.replayed);
        let snapshot = book.clone().snapshot(self.journal.len() as u64);
        assert_eq!(book, &Book::restore(&snapshot).unwrap().0);
    }

    pub fn step_unchecked(&mut self) {
        for (sequence, entry) in self.market.step(self.now).entries {
            self.replayed.replay(sequence, entry.unpack().unwrap());
            self.journal.push((sequence, entry));
        }
    }

    pub fn try_submit(
        &mut self,
        caller: Caller,
        batch: &str,
        task: TaskSpec,
    ) -> Result<TaskNumber, Refusal> {
        let submit = Submit {
            batch: batch.into(),
            tasks: vec![task],
            ..Submit::default()
        };
        let receipt = self
            .market
            .submit(caller, submit, self.now)?
            .receipts
            .remove(0);
        receipt.refusal.map_or(Ok(receipt.task), Err)
    }

    #[track_caller]
    pub fn submit(&mut self, caller: Caller, batch: &str, task: TaskSpec) -> TaskNumber {
        self.try_submit(caller, batch, task).unwrap()
    }

    /// Starts a plan's first step, as `change` leaves it.
    pub fn start_step(
        &mut self,
        plan: TaskNumber,
        change: impl Fn(TaskSpec) -> TaskSpec,
    ) -> TaskNumber {
        let spec = self.task(plan).spec;
        let step = task_for(&spec, &spec.plan.as_ref().unwrap().steps[0], "text");
        self.market
            .start_steps(plan, vec![(change(step), None)], self.now)
            .unwrap();
        self.market.book().last_task()
    }

    #[track_caller]
    pub fn task(&self, number: TaskNumber) -> Task {
        self.market.book().task(number).unwrap().clone()
    }

    pub fn finish(&mut self, task: Task, delivers: bool, choice: usize) {
        let result = WorkResult {
            ticket: task.ticket(),
            ending: if delivers {
                Ending::Delivered
            } else {
                Ending::Failed
            }
            .into(),
            output: "done".into(),
            bill: Bill {
                amount: Money::from_nanos(choice as i64 % 11),
                ..Bill::default()
            },
            ..WorkResult::default()
        };
        self.market.on_report(
            "w",
            Report {
                instance: "i".into(),
                results: vec![result],
                ..Report::default()
            },
            self.now,
        );
    }
}
