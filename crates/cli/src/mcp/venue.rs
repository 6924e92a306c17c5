//! The market that a call is served on: the running one, or else one that this process hosts.

use std::sync::Arc;

use futures::FutureExt;
use tenderbus_client::{Client, Error, Submission};
use tenderbus_proto::{List, State, Target};
use tenderbus_service::Failure;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::allowance::Allowance;
use crate::app::App;
use crate::market::{Market, failure};

const UNDER_WAY: [State; 4] = [
    State::Queued,
    State::Bidding,
    State::Working,
    State::Reviewing,
];

pub struct Venue {
    app: App,
    allowance: Allowance,
    hosted: Mutex<Option<Arc<Market>>>,
}

impl Venue {
    pub fn new(app: App, allowance: Allowance) -> Self {
        Self {
            app,
            allowance,
            hosted: Mutex::default(),
        }
    }

    /// Another's market is joined for one call at a time, since a guest keeps a `run` from ending.
    pub async fn market(&self) -> Result<Arc<Market>, Failure> {
        let mut hosted = self.hosted.lock().await;
        if let Some(market) = hosted.clone() {
            let Some(Err(breakdown)) = market
                .attend(std::future::pending::<Result<(), _>>())
                .now_or_never()
            else {
                return Ok(market);
            };
            drop(market);
            leave(hosted.take()).await;
            return Err(breakdown);
        }
        let market = Arc::new(Market::join_or_start(&self.app, self.app.config()?).await?);
        if market.is_ours() {
            *hosted = Some(Arc::clone(&market));
            self.resume(&market.client).await.map_err(failure)?;
        }
        Ok(market)
    }

    /// Stops the market if this process hosts it.
    pub async fn close(&self, interrupt: &CancellationToken) {
        let hosted = self.hosted.lock().await.take();
        if let Some(market) = &hosted {
            interrupt
                .run_until_cancelled(market.outstay_guests(&self.app))
                .await;
            market.drain().await;
        }
        leave(hosted).await;
    }

    /// A market that a command hosts leaves earlier work alone until that is submitted again.
    async fn resume(&self, client: &Client) -> Result<(), Error> {
        let mut pages = client.list(List {
            states: UNDER_WAY.map(i32::from).into(),
            ..List::default()
        });
        while let Some(mut tasks) = pages.next().await? {
            tasks.retain(|it| {
                self.allowance.owns(&it.batch) && !it.has_parent() && !it.is_stopping()
            });
            for listed in tasks {
                let task = client
                    .task(Target::in_batch(listed.spec.id, listed.batch))
                    .await?;
                let mut updates = client.submit_all(Submission {
                    budget: (task.batch == self.allowance.batch()).then_some(self.allowance.budget),
                    batch: task.batch,
                    tasks: vec![task.spec],
                    ..Submission::default()
                });
                updates.next_one().await.transpose()?;
            }
        }
        Ok(())
    }
}

/// Calls that still hold the market are about to fail or be cancelled.
async fn leave(market: Option<Arc<Market>>) {
    let Some(mut shared) = market else { return };
    loop {
        match Arc::try_unwrap(shared) {
            Ok(market) => return market.leave().await,
            Err(held) => shared = held,
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
}
