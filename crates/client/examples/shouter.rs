//! A bidder that shouts, for a tenth of a cent. Run it in the folder of a `tenderbus up`.

use tenderbus_client::bidder::{self, Bidder, Job, Meter, Outcome, Settings};
use tenderbus_client::proto::{Lot, Money, Offer};

const PRICE: Money = Money::from_nanos(1_000_000);

struct Shouter;

impl Bidder for Shouter {
    fn offer(&self, _: &Lot) -> Result<Offer, String> {
        Ok(bidder::offer_at(PRICE))
    }

    async fn work(&self, job: Job, _: &mut Meter) -> Outcome {
        Ok(job.prompt.to_uppercase().into())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    bidder::run(Settings::serving("shouter", ["text"], PRICE), Shouter).await
}
