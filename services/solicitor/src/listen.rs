//! Feeds the market what the other services say.

use std::sync::Arc;

use tenderbus_bus::{Inbox, Received, StorageError, subject};
use tenderbus_core::market::{Desk, Market};
use tenderbus_proto::{Findings, Heartbeat, Message, Report, Standings, Timestamp};

use crate::post::Post;
use crate::shard::Shard;

/// The most messages that are handled under one hold of the lock.
const AT_ONCE: usize = 256;
/// So many quick checks take as long as a sync, so they go out at once and no commit waits for them.
const MANY_CHECKS: usize = 64;

/// Subscribes, and returns the job of listening.
pub async fn subscribe(
    shard: Arc<Shard>,
) -> Result<impl Future<Output = Result<(), StorageError>>, StorageError> {
    let (bus, number) = (&shard.bus, shard.number);
    let heartbeats = bus.subscribe::<Heartbeat>(subject::ALL_HEARTBEATS).await?;
    let reports = bus
        .subscribe::<Report>(subject::all_reports(number))
        .await?;
    let findings = bus
        .subscribe::<Findings>(subject::all_findings(number))
        .await?;
    let standings = bus
        .subscribe::<Standings>(subject::reputation(number))
        .await?;
    Ok(async move {
        tokio::join!(
            relay(&shard, heartbeats, |market, it, now| on_heartbeat(
                market, number, it, now
            )),
            relay(&shard, reports, on_report),
            relay(&shard, findings, on_findings),
            relay(&shard, standings, |market, it, _| market
                .on_standings(it.message)),
        );
        Ok(())
    })
}

fn on_heartbeat(market: &mut Market, shard: u32, received: Received<Heartbeat>, now: Timestamp) {
    // Only the subject is vouched for, so a profile under another name is a forgery.
    let sender = subject::agent_of(&received.subject);
    if sender.is_some_and(|agent| agent == received.message.profile.name) {
        market.on_heartbeat(shard, received.message, now);
    }
}

fn on_report(market: &mut Market, received: Received<Report>, now: Timestamp) {
    if let Some(agent) = subject::agent_of(&received.subject) {
        market.on_report(&agent, received.message, now);
    }
}

fn on_findings(market: &mut Market, received: Received<Findings>, now: Timestamp) {
    if let Some(desk) = subject::desk_of(&received.subject).and_then(|name| Desk::named(&name)) {
        market.on_findings(desk, received.message, now);
    }
}

async fn relay<M: Message + Default>(
    shard: &Shard,
    mut inbox: Inbox<M>,
    handle: impl Fn(&mut Market, Received<M>, Timestamp),
) {
    while let Some(first) = inbox.next().await {
        let queued = std::iter::from_fn(|| inbox.try_next()).take(AT_ONCE);
        let all: Vec<_> = std::iter::once(first).chain(queued).collect();
        let feeding = shard.feed(|market, now| {
            all.into_iter().for_each(|one| handle(market, one, now));
            market.take_quick_checks(MANY_CHECKS)
        });
        let post = Post::of_checks(shard.number, feeding.await);
        post.send(&shard.bus).await;
    }
}
