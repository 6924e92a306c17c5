//! Tests that need Docker and the image `tenderbus:test`. `make test` runs them where an engine
//! answers, apart from `make chaos` and `make scaling`.

mod chaos;
mod compose;
#[cfg(feature = "testcontainers")]
mod faults;
mod scaling;

use std::time::Duration;

use tenderbus_bus::{Bus, subject};
use tenderbus_proto::{Answer, Call, Describe, Overview, Totals, answer, call};
use tenderbus_tests::eventually;

/// The default account's totals, as soon as a solicitor answers.
async fn totals(bus: &Bus) -> Totals {
    overview(bus).await.totals
}

async fn overview(bus: &Bus) -> Overview {
    let describe = Call {
        request: Some(call::Request::Describe(Describe {})),
        ..Call::default()
    };
    eventually("a solicitor", async || {
        let asked = bus.request::<Answer>(
            subject::call(0, "default"),
            &describe,
            Duration::from_secs(1),
        );
        match asked.await.ok()?.reply? {
            answer::Reply::Overview(overview) => Some(overview),
            _ => None,
        }
    })
    .await
}

/// Waits until this many tasks are done, for as long as the count keeps rising.
async fn done(bus: &Bus, wanted: u64) {
    let mut seen = 0;
    while seen < wanted {
        seen = eventually("more tasks to be done", async || {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let totals = totals(bus).await;
            assert_eq!(
                totals.failed + totals.held + totals.cancelled,
                0,
                "{totals:?}"
            );
            (totals.done > seen).then_some(totals.done)
        })
        .await;
    }
}
