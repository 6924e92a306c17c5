//! How often a key may ask.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::ApiKey;

const MINUTE: Duration = Duration::from_secs(60);

/// By key: when its allowance will be whole again.
#[derive(Default)]
pub struct Allowances(Mutex<HashMap<String, Instant>>);

/// A key has used up its allowance.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("this key is limited to {rpm} requests a minute")]
pub struct TooFast {
    rpm: u32,
    /// Until it may ask again.
    pub wait: Duration,
}

impl Allowances {
    /// Counts a request. A key may use a minute's requests at once, and earns them back evenly.
    pub fn spend(&self, key: &ApiKey) -> Result<(), TooFast> {
        let Some(rpm) = key.rpm else { return Ok(()) };
        let now = Instant::now();
        let mut keys = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let refilled_at = keys.entry(key.name.clone()).or_insert(now);
        let next = now.max(*refilled_at) + MINUTE / rpm.max(1);
        if next > now + MINUTE {
            let wait = next - (now + MINUTE);
            return Err(TooFast { rpm, wait });
        }
        *refilled_at = next;
        Ok(())
    }
}
