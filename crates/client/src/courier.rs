//! Carries tasks to the market and their records back, in as few messages as it can.
//!
//! One request to submit is in flight at a time, and takes all that has queued up meanwhile. Beside
//! it, one request follows the journal for as long as anyone waits.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use foldhash::fast::RandomState;
use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use tenderbus_proto::answer::Reply;
use tenderbus_proto::call::Request;
use tenderbus_proto::event::Change;
use tenderbus_proto::limits::{FULL_MESSAGE, MAX_INLINE};
use tenderbus_proto::{
    Admission, Body, Event, Feed, Follow, Message, Receipts, State, Submit, Target, Task,
    TaskNumber, TaskSpec,
};
use tokio::sync::mpsc;

use crate::consignment::{Consignment, Sender, Wish};
use crate::line::Line;
use crate::{Error, News, bodies};

/// The pause before trying a full backlog again.
const BACKLOG_PAUSE: Duration = Duration::from_millis(200);
/// The most tasks in one request. The solicitor does nothing else while it takes them in.
const MAX_LOAD: usize = 1_024;
/// What a task grows by if it is given a UUID, with its framing.
const ROOM_FOR_ID: usize = 44;

/// What came of one request to submit.
#[derive(Default)]
struct Delivery {
    /// Those who wait for a task that is under way.
    waiting: Vec<(TaskNumber, Sender)>,
    follow_from: u64,
    /// What the backlog had no room for.
    returned: Vec<(TaskSpec, Sender)>,
}

pub(crate) struct Courier {
    line: Line,
    /// What every request says besides its tasks.
    envelope: Submit,
    queue: VecDeque<Consignment>,
    waiting: HashMap<TaskNumber, Vec<Sender>, RandomState>,
    cursor: u64,
    /// Endings that nobody waited for, seen while a request was in flight whose tasks they may be.
    unclaimed: Vec<Event>,
}

impl Courier {
    pub fn new(line: Line, envelope: Submit) -> Self {
        Self {
            line,
            envelope,
            queue: VecDeque::new(),
            waiting: HashMap::default(),
            cursor: 0,
            unclaimed: Vec::new(),
        }
    }

    /// Runs until no more tasks can come and nobody waits.
    pub async fn run(mut self, mut arrivals: mpsc::UnboundedReceiver<Consignment>) {
        let mut delivering: Fuse<BoxFuture<Result<Delivery, Error>>> = Fuse::terminated();
        let mut following: Fuse<BoxFuture<Result<Feed, Error>>> = Fuse::terminated();
        loop {
            while let Ok(more) = arrivals.try_recv() {
                self.queue.push_back(more);
            }
            if delivering.is_terminated() && !self.queue.is_empty() {
                let (submit, senders) = self.next_load();
                delivering = deliver(self.line.clone(), submit, senders).boxed().fuse();
            }
            if self.waiting.is_empty() {
                following = Fuse::terminated();
            } else if following.is_terminated() {
                let (line, after) = (self.line.clone(), self.cursor);
                let follow = Follow {
                    after,
                    endings_only: true,
                    money_only: false,
                };
                following = async move { line.follow(follow).await }.boxed().fuse();
            }
            let step = tokio::select! {
                // While a request is in flight, more tasks are no reason to wake.
                Some(more) = arrivals.recv(), if delivering.is_terminated() => {
                    self.queue.push_back(more);
                    Ok(())
                }
                delivery = &mut delivering, if !delivering.is_terminated() => self.take_delivery(delivery).await,
                feed = &mut following, if !following.is_terminated() => {
                    self.take_feed(feed, !delivering.is_terminated()).await
                }
                else => return,
            };
            if let Err(error) = step {
                self.give_up(&error);
            }
        }
    }

    /// As many queued tasks as fit one message, and whom to tell of each.
    fn next_load(&mut self) -> (Submit, Vec<Sender>) {
        let (mut submit, mut senders, mut size) = (self.envelope.clone(), Vec::new(), 0);
        submit.tasks.reserve(self.queue.len().min(MAX_LOAD));
        while size < FULL_MESSAGE
            && senders.len() < MAX_LOAD
            && let Some(consignment) = self.queue.front_mut()
        {
            let Some(next_size) = consignment.peek().map(Message::encoded_len) else {
                self.queue.pop_front();
                continue;
            };
            // One that may be too large for the broker travels alone, and so fails alone.
            if next_size > FULL_MESSAGE && !senders.is_empty() {
                break;
            }
            size += next_size + ROOM_FOR_ID;
            submit.with_records |= consignment.sender.wish == Wish::ReceiptWithRecord;
            if let Some((spec, sender)) = consignment.take() {
                submit.tasks.push(spec);
                senders.push(sender);
            }
        }
        self.queue.pop_front_if(|it| it.specs.len() == 0);
        (submit, senders)
    }

    async fn take_delivery(&mut self, delivery: Result<Delivery, Error>) -> Result<(), Error> {
        let unclaimed = std::mem::take(&mut self.unclaimed);
        let delivery = delivery?;
        if self.waiting.is_empty() {
            self.cursor = delivery.follow_from;
        }
        for (number, sender) in delivery.waiting {
            let senders = self.waiting.entry(number).or_default();
            senders.reserve_exact(1);
            senders.push(sender);
        }
        for (spec, sender) in delivery.returned.into_iter().rev() {
            self.queue.push_front(Consignment::new(vec![spec], sender));
        }
        self.settle(unclaimed, false).await
    }

    async fn take_feed(
        &mut self,
        feed: Result<Feed, Error>,
        is_delivering: bool,
    ) -> Result<(), Error> {
        let feed = feed?;
        self.cursor = feed.through;
        if feed.events.is_empty() {
            self.waiting
                .retain(|_, senders| senders.iter().any(Sender::is_listening));
        }
        self.settle(feed.events, is_delivering).await
    }

    async fn settle(&mut self, events: Vec<Event>, keeps_unclaimed: bool) -> Result<(), Error> {
        let mut held = Vec::new();
        for event in events {
            match event.change {
                _ if !self.waiting.contains_key(&event.task) => {
                    self.unclaimed.extend(keeps_unclaimed.then_some(event));
                }
                Some(Change::Ended(record)) => self.hand_over(event.task, record),
                _ => held.push((
                    event.task,
                    Target::in_batch(event.name.id, event.name.batch),
                )),
            }
        }
        let (numbers, targets): (Vec<_>, Vec<_>) = held.into_iter().unzip();
        for (number, record) in numbers.into_iter().zip(self.line.look_up(&targets).await?) {
            // It may have gone on since, or lost its name to a newer task. Its ending will come.
            let is_settled = record.state() == State::Held || record.state().is_final();
            if is_settled && record.number == number {
                self.hand_over(number, record.into());
            }
        }
        Ok(())
    }

    fn hand_over(&mut self, number: TaskNumber, mut record: Box<Task>) {
        if record.state().is_final() {
            // Its submitter has these, and may keep a million records.
            (record.spec.prompt, record.spec.check) = (Body::default(), None);
        }
        let senders = self.waiting.remove(&number).unwrap_or_default();
        let records = std::iter::repeat_n(record, senders.len());
        for (mut sender, record) in senders.into_iter().zip(records) {
            sender.tell(Ok(News::Settled(record)));
        }
    }

    fn give_up(&mut self, error: &Error) {
        let waiting = std::mem::take(&mut self.waiting).into_values().flatten();
        for mut sender in waiting.chain(self.queue.drain(..).map(|it| it.sender)) {
            sender.tell(Err(error.clone()));
        }
    }
}

/// Submits one message's worth of tasks, and tells their senders all that is known by then.
async fn deliver(line: Line, submit: Submit, senders: Vec<Sender>) -> Result<Delivery, Error> {
    let batch = submit.batch.clone();
    let (specs, receipts, kept) = match exchange(&line, submit, &senders, &batch).await {
        Ok(exchanged) => exchanged,
        Err(error) => {
            for mut sender in senders {
                sender.tell(Err(error.clone()));
            }
            return match error {
                // That is about this load, and no reason to give up on other callers' tasks.
                Error::Refused(_) => Ok(Delivery::default()),
                error => Err(error),
            };
        }
    };
    let mut parcels = specs.into_iter().zip(senders);
    let (mut kept, mut waiting) = (kept.into_iter(), Vec::new());
    for (receipt, (_, mut sender)) in receipts.receipts.into_iter().zip(parcels.by_ref()) {
        let (admission, number) = (receipt.admission(), receipt.task);
        if sender.wish != Wish::Ending || admission == Admission::Refused {
            sender.tell(Ok(News::Accepted(receipt)));
        }
        match admission {
            Admission::New | Admission::Pending if sender.waits() => waiting.push((number, sender)),
            Admission::Kept if sender.waits() => {
                sender.tell(
                    kept.next()
                        .map(|record| News::Settled(record.into()))
                        .ok_or(Error::Unexpected),
                );
            }
            _ => {}
        }
    }
    let returned: Vec<_> = parcels.collect();
    if !returned.is_empty() {
        tokio::time::sleep(BACKLOG_PAUSE).await;
    }
    Ok(Delivery {
        waiting,
        follow_from: receipts.follow_from,
        returned,
    })
}

/// Returns the tasks as they were sent, their receipts, and the records of the kept ones that
/// somebody waits for.
async fn exchange(
    line: &Line,
    mut submit: Submit,
    senders: &[Sender],
    batch: &str,
) -> Result<(Vec<TaskSpec>, Receipts, Vec<Task>), Error> {
    for spec in &mut submit.tasks {
        prepare(line, spec).await?;
    }
    let call = line.call(Request::Submit(submit));
    let (Reply::Receipts(receipts), Some(Request::Submit(sent))) =
        (line.send(&call).await?, call.request)
    else {
        return Err(Error::Unexpected);
    };
    let kept = (receipts.receipts.iter().zip(&sent.tasks).zip(senders))
        .filter(|((receipt, _), sender)| sender.waits() && receipt.admission() == Admission::Kept)
        .map(|((_, spec), _)| Target::in_batch(&spec.id, batch));
    let kept = line.look_up(&kept.collect::<Vec<_>>()).await?;
    Ok((sent.tasks, receipts, kept))
}

/// Gives a task an id if it has none, and stores its large texts.
async fn prepare(line: &Line, spec: &mut TaskSpec) -> Result<(), Error> {
    if spec.id.is_empty() {
        spec.id = uuid::Uuid::new_v4().to_string();
    }
    for body in spec
        .bodies_mut()
        .filter(|body| body.text.len() > MAX_INLINE)
    {
        let Body { text, .. } = std::mem::take(body);
        *body = bodies::store(&line.bus, &line.chunks, text).await?;
    }
    Ok(())
}
