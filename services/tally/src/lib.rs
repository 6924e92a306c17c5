//! The tally: collects the sealed ballots of a vote, counts them and announces the decision.
//!
//! It keeps no state of its own. Each ballot is a task in the market under a derived id, so an
//! instance that takes over a vote finds the ballots that were cast, and pays for none twice.

mod announcer;
mod clerk;
mod slack;
mod source;
mod webhook;

use futures::future::{BoxFuture, try_join_all};
use tenderbus_service::{Context, Failure, desk};

use self::announcer::Announcer;
use self::clerk::Clerk;
use self::webhook::Webhook;

/// Runs the tally until shutdown.
pub fn run(context: Context) -> BoxFuture<'static, Result<(), Failure>> {
    Box::pin(operate(context))
}

async fn operate(context: Context) -> Result<(), Failure> {
    let webhook = context.config.webhook.as_ref().map(Webhook::new);
    let webhook = webhook.transpose().map_err(Failure::bad_input)?;
    // Before any vote can close, so that none closes ahead of an announcer's starting point.
    let starting = Announcer::for_each_shard(&context, webhook.as_ref());
    let Some(announcers) = context.shutdown.run_until_cancelled(starting).await else {
        return Ok(());
    };
    let announcing = try_join_all(announcers?.into_iter().map(Announcer::run));
    let counting = desk::serve(&context, "tally", Clerk::new(&context));
    tokio::try_join!(async { announcing.await.map_err(Failure::from) }, async {
        counting.await.map_err(Failure::from)
    },)?;
    Ok(())
}
