//! Feeds the market what the other services say.

use std::sync::Arc;

use tenderbus_bus::{Inbox, Received, StorageError, subject};
use tenderbus_core::market::{Desk, Market};
use tenderbus_proto::{Findings, Heartbeat, Message, Report, Standings, Timestamp};

use crate::shard::Shard;

/// The most messages that are handled under one hold of the lock.
const AT_ONCE: usize = 256;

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
            relay(
                &shard,
                heartbeats,
                |market,
                 Received {
                     message, subject, ..
                 },
                 now| {
                    // Only the subject is vouched for, so a profile under another name is a forgery.
                    if subject::agent_of(&subject)
                        .is_some_and(|agent| agent == message.profile.name)
                    {
                        market.on_heartbeat(number, message, now);
                    }
                }
            ),
            relay(
                &shard,
                reports,
                |market,
                 Received {
                     message, subject, ..
                 },
                 now| {
                    if let Some(agent) = subject::agent_of(&subject) {
                        market.on_report(&agent, message, now);
                    }
                }
            ),
            relay(
                &shard,
                findings,
                |market,
                 Received {
                     message, subject, ..
                 },
                 now| {
                    if let Some(desk) =
                        subject::desk_of(&subject).and_then(|name| Desk::named(&name))
                    {
                        market.on_findings(desk, message, now);
                    }
                }
            ),
            relay(&shard, standings, |market, received, _| market
                .on_standings(received.message)),
        );
        Ok(())
    })
}

async fn relay<M: Message + Default>(
    shard: &Shard,
    mut inbox: Inbox<M>,
    handle: impl Fn(&mut Market, Received<M>, Timestamp),
) {
    while let Some(first) = inbox.next().await {
        let queued = std::iter::from_fn(|| inbox.try_next()).take(AT_ONCE);
        let all: Vec<_> = std::iter::once(first).chain(queued).collect();
        shard
            .feed(|market, now| all.into_iter().for_each(|one| handle(market, one, now)))
            .await;
    }
}
