//! Answers the calls of accounts, of the market's own services, and of agents at work.

use std::sync::Arc;

use tenderbus_bus::{Bus, Inbox, Received, ReplyTo, StorageError, subject};
use tenderbus_core::market::{Caller, Found};
use tenderbus_proto::answer::Reply;
use tenderbus_proto::call::Request;
use tenderbus_proto::limits::FULL_MESSAGE;
use tenderbus_proto::{
    Answer, Call, Cancelled, Feedback, Message, PackedAnswer, Records, Refusal, RefusalKind,
    Target, Task, encode,
};
use tokio::task::JoinSet;

use crate::shard::Shard;
use crate::{chunks, feed, listing};

/// Calls in hand at once, on each of the three subjects. Most are followers that wait.
const AT_ONCE: usize = 8_192;

/// Whom a subject vouches for.
#[derive(Clone, Copy)]
enum Door {
    Account,
    Service,
    Agent,
}

/// Subscribes, and returns the job of answering.
pub async fn subscribe(
    shard: Arc<Shard>,
) -> Result<impl Future<Output = Result<(), StorageError>>, StorageError> {
    let (bus, number) = (&shard.bus, shard.number);
    let accounts = bus.subscribe(subject::all_calls(number)).await?;
    let services = bus.subscribe(subject::all_errands(number)).await?;
    let agents = bus.subscribe(subject::all_children(number)).await?;
    Ok(async move {
        tokio::join!(
            serve(&shard, Door::Account, accounts),
            serve(&shard, Door::Service, services),
            serve(&shard, Door::Agent, agents),
        );
        Ok(())
    })
}

async fn serve(shard: &Arc<Shard>, door: Door, mut inbox: Inbox<Call>) {
    let mut in_hand = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = in_hand.join_next() => {}
            Some(call) = inbox.next(), if in_hand.len() < AT_ONCE => {
                in_hand.spawn(take(shard.clone(), door, call));
            }
            else => return,
        }
    }
}

async fn take(shard: Arc<Shard>, door: Door, received: Received<Call>) {
    let to = received.reply;
    match take_call(&shard, door, &received.subject, received.message).await {
        Ok(answer) => send(&shard.bus, to, answer).await,
        Err(refusal) => respond(&shard.bus, to, Err(refusal)).await,
    }
}

/// Returns the encoded answer.
async fn take_call(
    shard: &Shard,
    door: Door,
    subject: &str,
    call: Call,
) -> Result<Vec<u8>, Refusal> {
    let name = subject::account_of(subject).or_else(|| subject::agent_of(subject));
    let name = name.as_deref().ok_or_else(unknown_request)?;
    let caller = match door {
        Door::Account => Caller::Account(name),
        Door::Service => Caller::Service(name),
        Door::Agent => Caller::Agent(name, call.attempt.unwrap_or_default()),
    };
    let account = match door {
        Door::Agent => {
            shard
                .peek(|market| market.account_of(caller).map(str::to_owned))
                .await?
        }
        _ => name.to_owned(),
    };
    if tenderbus_bus::shard_of(&account, shard.shards) != shard.number {
        let message = "the account belongs to another shard";
        return Err(Refusal::new(RefusalKind::Invalid, message));
    }
    answer(
        shard,
        caller,
        &account,
        call.request.ok_or_else(unknown_request)?,
    )
    .await
}

async fn answer(
    shard: &Shard,
    caller: Caller<'_>,
    account: &str,
    request: Request,
) -> Result<Vec<u8>, Refusal> {
    let reply = match request {
        Request::Submit(submit) => shard
            .ask(|market, now| market.submit(caller, submit, now))
            .await
            .map(Reply::Receipts),
        Request::Lookup(lookup) => look_up(shard, caller, account, &lookup.targets).await,
        Request::Follow(follow) => {
            let feed = feed::follow(shard, caller, account, follow).await?;
            return Ok(encode(&PackedAnswer { feed }));
        }
        _ if matches!(caller, Caller::Agent(..)) => Err(Refusal::new(
            RefusalKind::Invalid,
            "an agent may only submit children and read them",
        )),
        Request::Describe(_) => shard
            .ask(|market, _| Ok(market.overview(account)))
            .await
            .map(Reply::Overview),
        Request::List(list) => listing::page(shard, account, &list)
            .await
            .map(Reply::Records),
        Request::Chunk(chunk) => chunks::transfer(&shard.chunks, account, chunk).await,
        Request::Feedback(feedback) => give_feedback(shard, account, feedback).await,
        Request::Cancel(cancel) => {
            let scope = cancel.scope.ok_or_else(unknown_request)?;
            let count = shard
                .ask(|market, now| market.cancel(account, &scope, now))
                .await?;
            Ok(Reply::Cancelled(Cancelled { count }))
        }
        Request::Ruling(ruling) => {
            shard
                .ask(|market, now| market.rule(account, &ruling, now))
                .await?;
            look_up(shard, caller, account, &[ruling.target]).await
        }
        Request::Deposit(deposit) => {
            let deposited = shard.ask(|market, now| {
                market
                    .deposit(account, deposit, now)
                    .map(|()| market.overview(account))
            });
            deposited.await.map(Reply::Overview)
        }
    };
    reply.map(encoded)
}

async fn look_up(
    shard: &Shard,
    caller: Caller<'_>,
    account: &str,
    targets: &[Target],
) -> Result<Reply, Refusal> {
    let finding = shard.ask(|market, _| {
        targets
            .iter()
            .map(|target| market.find(caller, account, target))
            .collect()
    });
    let found: Vec<Found> = finding.await?;
    let (mut tasks, mut size) = (Vec::new(), 0);
    for found in found {
        let task = match found {
            Found::Live(task) => *task,
            Found::Stored(position) => shard.archive.record(position).await?,
        };
        size += task.encoded_len();
        tasks.push(task);
        if size >= FULL_MESSAGE {
            break;
        }
    }
    let hidden = shard
        .peek(|market| {
            tasks
                .iter()
                .zip(targets)
                .find(|(task, _)| !market.may_see(caller, task))
        })
        .await;
    match hidden {
        Some((_, target)) => Err(target.not_found()),
        None => Ok(records(tasks)),
    }
}

async fn give_feedback(shard: &Shard, account: &str, feedback: Feedback) -> Result<Reply, Refusal> {
    let position = shard
        .ask(|market, _| market.feedback_target(account, &feedback.target))
        .await?;
    let record = shard.archive.record(position).await?;
    let amended =
        shard.ask(
            |market, now| match market.may_see(Caller::Account(account), &record) {
                true => market.feedback(record, position, feedback.passed, now),
                false => Err(feedback.target.not_found()),
            },
        );
    Ok(records(vec![amended.await?]))
}

fn records(tasks: Vec<Task>) -> Reply {
    Reply::Records(Records { tasks, next: None })
}

pub fn unknown_request() -> Refusal {
    Refusal::new(
        RefusalKind::Invalid,
        "this market does not know the request",
    )
}

pub async fn respond(bus: &Bus, to: Option<ReplyTo>, reply: Result<Reply, Refusal>) {
    send(bus, to, encoded(reply.unwrap_or_else(Reply::Refusal))).await;
}

fn encoded(reply: Reply) -> Vec<u8> {
    encode(&Answer { reply: Some(reply) })
}

async fn send(bus: &Bus, to: Option<ReplyTo>, answer: Vec<u8>) {
    if let Some(to) = to
        && let Err(error) = bus.reply_bytes(to, answer.into()).await
    {
        tracing::warn!("cannot answer a call: {error}");
    }
}
