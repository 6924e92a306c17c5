//! Hands each message from the bus to the request that it is about, and keeps those alive.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tenderbus_bus::{Bus, Error, Received, ReplyTo, batches, subject};
use tenderbus_proto::{Findings, Jobs, Relay, RelayMessage, RelayReply, Task, TaskNumber};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

const RENEWAL: Duration = Duration::from_secs(1);
/// A winner has one message out at a time, so a longer queue would hold only its repeats.
const QUEUE: usize = 4;

pub struct Switchboard {
    bus: Bus,
    /// New each time that the process starts, so no successor is taken for it.
    pub id: String,
    last_call: AtomicU64,
    calls: Mutex<HashMap<u64, Call>>,
}

struct Call {
    signals: mpsc::Sender<Signal>,
    /// Its shard and number, once the market has it.
    place: Option<(u32, TaskNumber)>,
}

pub enum Signal {
    /// The task has been awarded, or is due to be checked.
    Notice(Box<Task>),
    /// From the agent that the subject vouches for.
    Message(String, RelayMessage, ReplyTo),
}

impl Switchboard {
    pub fn new(bus: Bus) -> Self {
        Self {
            bus,
            id: uuid::Uuid::new_v4().simple().to_string().split_off(16),
            last_call: AtomicU64::new(0),
            calls: Mutex::default(),
        }
    }

    /// Subscribes, and returns the job of listening, which ends if the connection does.
    pub async fn listen(&self) -> Result<impl Future<Output = ()>, Error> {
        let mut notices = self.bus.subscribe(subject::gateway_jobs(&self.id)).await?;
        let mut messages = self.bus.subscribe(subject::all_relays(&self.id)).await?;
        let mut renewals = interval(RENEWAL);
        renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(async move {
            loop {
                tokio::select! {
                    biased;
                    _ = renewals.tick() => self.renew().await,
                    notice = notices.next() => match notice {
                        Some(notice) => self.notify(notice.message),
                        None => return,
                    },
                    Some(message) = messages.next() => self.connect(message).await,
                }
            }
        })
    }

    pub fn open(&self) -> (u64, mpsc::Receiver<Signal>) {
        let call = self.last_call.fetch_add(1, Ordering::Relaxed) + 1;
        let (signals, receiver) = mpsc::channel(QUEUE);
        self.calls().insert(
            call,
            Call {
                signals,
                place: None,
            },
        );
        (call, receiver)
    }

    pub fn keep_alive(&self, call: u64, shard: u32, number: TaskNumber) {
        if let Some(call) = self.calls().get_mut(&call) {
            call.place = Some((shard, number));
        }
    }

    pub fn close(&self, call: u64) {
        self.calls().remove(&call);
    }

    /// Whether a request of this instance is still open. Of another's, nothing is known.
    pub fn is_open(&self, relay: &Relay) -> Option<bool> {
        (relay.gateway == self.id).then(|| self.calls().contains_key(&relay.call))
    }

    /// What is lost is made up for: a winner repeats itself, and so does the solicitor.
    pub async fn reply(&self, to: ReplyTo, reply: RelayReply) {
        let _ = self.bus.reply(to, &reply).await;
    }

    pub async fn turn_away(&self, to: ReplyTo) {
        let reply = RelayReply {
            is_unwanted: true,
            ..RelayReply::default()
        };
        self.reply(to, reply).await;
    }

    pub async fn report(&self, shard: u32, findings: &Findings) {
        let subject = subject::findings("gateway", shard);
        let _ = self.bus.publish_if_connected(subject, findings).await;
    }

    fn notify(&self, jobs: Jobs) {
        let calls = self.calls();
        for task in jobs.tasks {
            if let Some(call) = task.spec.relay.as_ref().and_then(|it| calls.get(&it.call)) {
                let _ = call.signals.try_send(Signal::Notice(task.into()));
            }
        }
    }

    async fn connect(&self, received: Received<RelayMessage>) {
        let (Some(agent), Some(to)) = (subject::agent_of(&received.subject), received.reply) else {
            return;
        };
        let message = received.message;
        let signals = self
            .calls()
            .get(&message.call)
            .map(|call| call.signals.clone());
        match signals {
            Some(signals) => drop(signals.try_send(Signal::Message(agent, message, to))),
            None => self.turn_away(to).await,
        }
    }

    async fn renew(&self) {
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        for (shard, number) in self.calls().values().filter_map(|call| call.place) {
            by_shard.entry(shard).or_default().push(number);
        }
        for (shard, numbers) in by_shard {
            for renewed in batches(numbers) {
                let findings = Findings {
                    renewed,
                    ..Findings::default()
                };
                self.report(shard, &findings).await;
            }
        }
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<u64, Call>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
