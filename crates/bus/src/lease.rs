//! Decides which solicitor tries to write a shard. The journal's fence is what makes that safe.
//!
//! The holder rewrites its key each second. A standby times the key's revision on its own
//! monotonic clock, so no two clocks need agree. An empty value means that the lease is free.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::StorageError;
use crate::stream::Stream;

const RENEWAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);

/// A shard's lease, which renews itself. Dropping it releases it, if the process lives that long.
pub struct Lease {
    release: oneshot::Sender<()>,
    /// Closed once the renewals have ended.
    renewing: watch::Receiver<()>,
}

struct Key {
    bucket: Stream,
    subject: String,
    holder: Bytes,
}

impl Lease {
    /// How long a lease may go unrenewed before a standby takes it.
    pub const LAPSE: Duration = Duration::from_secs(3);

    pub(crate) async fn take(
        bucket: Stream,
        subject: String,
        lapse: Duration,
    ) -> Result<Self, StorageError> {
        let key = Key {
            bucket,
            subject,
            holder: uuid::Uuid::new_v4().to_string().into(),
        };
        let revision = key.claim(lapse).await?;
        let (release, released) = oneshot::channel();
        let (alive, renewing) = watch::channel(());
        tokio::spawn(async move {
            key.renew(revision, released).await;
            drop(alive);
        });
        Ok(Self { release, renewing })
    }

    /// Resolves when another solicitor has taken the lease. Cancel-safe.
    pub async fn lost(&self) {
        let _ = self.renewing.clone().changed().await;
    }

    /// Frees the lease, so that a standby need not wait for it to lapse.
    pub async fn release(mut self) {
        drop(self.release);
        let _ = timeout(RENEWAL, self.renewing.changed()).await;
    }
}

impl Key {
    async fn claim(&self, lapse: Duration) -> Result<u64, StorageError> {
        let (mut seen, mut since) = (0, Instant::now());
        loop {
            let asked = Instant::now();
            let current = self.bucket.last_on(&self.subject).await?;
            let revision = current.as_ref().map_or(0, |current| current.sequence);
            // While the broker was away, the holder could not have renewed.
            if revision != seen || asked.elapsed() > Lease::LAPSE {
                (seen, since) = (revision, Instant::now());
            }
            let is_free = current.is_none_or(|current| current.payload.is_empty());
            if (is_free || since.elapsed() >= lapse)
                && let Some(revision) = self.write(revision, self.holder.clone()).await?
            {
                return Ok(revision);
            }
            sleep(POLL).await;
        }
    }

    async fn renew(&self, mut revision: u64, mut released: oneshot::Receiver<()>) {
        while timeout(RENEWAL, &mut released).await.is_err() {
            match self.write(revision, self.holder.clone()).await {
                Ok(Some(renewed)) => revision = renewed,
                Ok(None) => return,
                // If this holder cannot write, nor can a standby.
                Err(error) => tracing::debug!("cannot renew a lease: {error}"),
            }
        }
        let _ = timeout(Lease::LAPSE, self.write(revision, Bytes::new())).await;
    }

    async fn write(&self, revision: u64, value: Bytes) -> Result<Option<u64>, StorageError> {
        self.bucket.put_after(&self.subject, revision, value).await
    }
}
