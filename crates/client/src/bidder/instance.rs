//! One running instance of an agent: the bidder's side of the contract net.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tenderbus_bus::{Bus, Error, Inbox, subject};
use tenderbus_proto::limits::MAX_INLINE;
use tenderbus_proto::{Award, Bid, Ending, Heartbeat, Leases, Lot, Money, Orders, WorkResult};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep};
use uuid::Uuid;

use super::attempt::{self, Stop, Store};
use super::outbox::Outbox;
use super::{Bidder, Key, Setback, Settings, appraisal};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long a leaving instance waits for the receipts of its last results.
const RECEIPT_WAIT: Duration = Duration::from_secs(3);

/// A bidder that has joined the market.
pub struct Instance<B> {
    bus: Bus,
    settings: Settings,
    id: String,
    bidder: Arc<B>,
    orders: Inbox<Orders>,
    roll_calls: Inbox<()>,
    ticks: Interval,
    outbox: Outbox,
    /// The attempts that hold a slot, each with the means to stop it unless that has been used.
    running: HashMap<Key, Option<oneshot::Sender<Stop>>>,
    appraisals: Vec<Appraisal>,
    tasks: JoinSet<Finished>,
    draining: bool,
}

/// A batch of lots that the bidder is reading. Dropping this interrupts it.
struct Appraisal {
    shard: u32,
    open_rounds: BTreeSet<u64>,
    interrupt: oneshot::Sender<()>,
}

enum Finished {
    Work(u32, WorkResult),
    Bids(u32, Vec<Bid>),
}

impl<B: Bidder> Instance<B> {
    /// Starts to listen for orders, and announces the instance.
    pub async fn join(bus: Bus, mut settings: Settings, bidder: B) -> Result<Self, Error> {
        settings.profile.accepts_relays = true;
        let id = Uuid::new_v4().simple().to_string().split_off(20);
        let mut ticks = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let instance = Self {
            orders: bus
                .subscribe(subject::orders(&settings.profile.name, &id))
                .await?,
            roll_calls: bus.subscribe(subject::ROLLCALL).await?,
            bus,
            settings,
            id,
            bidder: Arc::new(bidder),
            ticks,
            outbox: Outbox::default(),
            running: HashMap::new(),
            appraisals: Vec::new(),
            tasks: JoinSet::new(),
            draining: false,
        };
        instance.announce(instance.heartbeat()).await?;
        Ok(instance)
    }

    /// Bids and works until `shutdown` resolves. It then takes on nothing new, finishes what it can
    /// within the grace period, hands back the rest, and leaves.
    pub async fn serve(mut self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.turn_until(shutdown, |_| false).await?;

        self.draining = true;
        self.appraisals.clear();
        self.announce(self.heartbeat()).await?;
        let is_idle = |this: &Self| this.tasks.is_empty();
        self.turn_until(sleep(self.settings.grace), is_idle).await?;

        for stop in self.running.values_mut().filter_map(Option::take) {
            let _ = stop.send(Stop::HandedBack);
        }
        let is_settled = |this: &Self| is_idle(this) && !this.outbox.awaits_receipts();
        self.turn_until(sleep(RECEIPT_WAIT), is_settled).await?;

        let farewell = Heartbeat {
            gone: true,
            ..self.heartbeat()
        };
        self.announce(farewell).await?;
        self.bus.flush().await;
        Ok(())
    }

    async fn turn_until(
        &mut self,
        end: impl Future<Output = ()>,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<(), Error> {
        let mut end = pin!(end);
        while !is_done(self) {
            tokio::select! {
                () = &mut end => break,
                Some(orders) = self.orders.next() => self.obey(orders.message),
                Some(Ok(finished)) = self.tasks.join_next() => self.collect(finished),
                Some(_) = self.roll_calls.next() => {
                    self.outbox.resend_all();
                    self.announce(self.heartbeat()).await?;
                }
                _ = self.ticks.tick() => {
                    self.outbox.tick();
                    self.announce(self.heartbeat()).await?;
                }
            }
            while let Some(Ok(finished)) = self.tasks.try_join_next() {
                self.collect(finished);
            }
            while let Some(orders) = self.orders.try_next() {
                self.obey(orders.message);
            }
            self.report().await?;
        }
        Ok(())
    }

    fn obey(&mut self, orders: Orders) {
        let shard = orders.shard;
        for ticket in orders.receipts {
            self.outbox.receipt((shard, ticket));
        }
        // Stops come first, so that an award and its stop in one message start nothing.
        for ticket in orders.stops {
            self.stop((shard, ticket));
        }
        self.bid(shard, orders.lots);
        self.close(shard, &orders.closed_rounds);
        for award in orders.awards {
            self.take(shard, award);
        }
    }

    fn bid(&mut self, shard: u32, lots: Vec<Lot>) {
        let mut to_read = Vec::new();
        for lot in lots {
            let answer = if self.draining {
                Err("it is shutting down".to_owned())
            } else if lot.viewing.is_none() {
                self.bidder.offer(&lot)
            } else {
                let is_reading =
                    |it: &Appraisal| it.shard == shard && it.open_rounds.contains(&lot.round);
                if !self.appraisals.iter().any(is_reading) {
                    to_read.push(lot);
                }
                continue;
            };
            self.outbox
                .bid(shard, appraisal::bid(&lot, answer, Money::ZERO));
        }
        if !to_read.is_empty() {
            self.appraise(shard, to_read);
        }
    }

    fn appraise(&mut self, shard: u32, lots: Vec<Lot>) {
        let (interrupt, closed) = oneshot::channel();
        self.appraisals.push(Appraisal {
            shard,
            open_rounds: lots.iter().map(|lot| lot.round).collect(),
            interrupt,
        });
        let bidder = Arc::clone(&self.bidder);
        self.tasks.spawn(async move {
            Finished::Bids(shard, appraisal::run(&*bidder, &lots, closed).await)
        });
    }

    fn close(&mut self, shard: u32, rounds: &[u64]) {
        self.appraisals.retain_mut(|appraisal| {
            for round in rounds.iter().filter(|_| appraisal.shard == shard) {
                appraisal.open_rounds.remove(round);
            }
            !appraisal.open_rounds.is_empty() && !appraisal.interrupt.is_closed()
        });
    }

    fn take(&mut self, shard: u32, award: Award) {
        let key = (shard, award.ticket);
        if self.running.contains_key(&key) {
            return self.outbox.accept(key);
        }
        if self.outbox.repeat(key) {
            return;
        }
        let declined = |why| attempt::undelivered(key.1, Setback::new(Ending::Declined, why));
        let result = if self.draining {
            declined("it is shutting down")
        } else if let Some(output) = self.at_once(&award) {
            attempt::delivered_at_once(&award, output)
        } else if self.running.len() >= self.settings.slots as usize {
            declined("it has no free slot")
        } else {
            return self.start(key, award);
        };
        self.outbox.result(shard, result);
    }

    fn at_once(&self, award: &Award) -> Option<String> {
        let is_inline = award.prompt.blob.is_none() && award.relay.is_none();
        let output = is_inline.then(|| self.bidder.at_once(award));
        output.flatten().filter(|output| output.len() <= MAX_INLINE)
    }

    fn start(&mut self, key: Key, award: Award) {
        let (stop, stopped) = oneshot::channel();
        self.running.insert(key, Some(stop));
        self.outbox.accept(key);
        let bidder = Arc::clone(&self.bidder);
        let store = Store {
            bus: self.bus.clone(),
            subject: subject::chunk(&self.settings.profile.name, &award.name.account),
            children: super::Children {
                bus: self.bus.clone(),
                shard: key.0,
                agent: self.settings.profile.name.clone(),
                account: award.name.account.clone(),
                ticket: award.ticket,
            },
        };
        self.tasks.spawn(async move {
            Finished::Work(key.0, attempt::run(&*bidder, store, award, stopped).await)
        });
    }

    fn stop(&mut self, key: Key) {
        if let Some(stop) = self.running.get_mut(&key) {
            // If the work has just ended, its result answers the stop.
            let _ = stop.take().map(|stop| stop.send(Stop::Ordered));
        } else if !self.outbox.repeat(key) {
            let never_begun = attempt::undelivered(key.1, Stop::Ordered.setback());
            self.outbox.result(key.0, never_begun);
        }
    }

    fn collect(&mut self, finished: Finished) {
        match finished {
            Finished::Work(shard, result) => {
                self.running.remove(&(shard, result.ticket));
                self.outbox.result(shard, result);
            }
            Finished::Bids(shard, bids) => {
                bids.into_iter().for_each(|bid| self.outbox.bid(shard, bid));
            }
        }
    }

    fn heartbeat(&self) -> Heartbeat {
        let mut held = BTreeMap::<u32, Vec<_>>::new();
        for &(shard, ticket) in self.running.keys() {
            held.entry(shard).or_default().push(ticket);
        }
        let leases = |(shard, tickets)| Leases { shard, tickets };
        Heartbeat {
            instance: self.id.clone(),
            profile: self.settings.profile.clone(),
            slots: self.settings.slots,
            draining: self.draining,
            gone: false,
            leases: held.into_iter().map(leases).collect(),
        }
    }

    async fn report(&mut self) -> Result<(), Error> {
        while let Some((shard, report)) = self.outbox.next_report(&self.id) {
            let subject = subject::report(&self.settings.profile.name, shard);
            self.bus.publish_if_connected(subject, &report).await?;
        }
        Ok(())
    }

    async fn announce(&self, heartbeat: Heartbeat) -> Result<(), Error> {
        let subject = subject::heartbeat(&self.settings.profile.name);
        self.bus.publish_if_connected(subject, &heartbeat).await
    }
}
