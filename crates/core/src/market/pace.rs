//! Keeps a pool's awards under its requests and tokens a minute.

use std::collections::VecDeque;

use tenderbus_proto::{Profile, Span, Timestamp};

/// A minute, and a second for the time between an award and its call to vary in.
const WINDOW: Span = Span::from_secs(61);

/// The calls of the last minute. Empty for a pool with no limits.
#[derive(Debug, Default)]
pub(super) struct Pace {
    recent: VecDeque<Use>,
    requests: u64,
    tokens: u64,
}

#[derive(Debug)]
struct Use {
    at: Timestamp,
    requests: u64,
    tokens: u64,
}

impl Pace {
    /// Whether one more call of that size fits. One that is larger than the whole limit goes
    /// through when nothing else has, since it never would otherwise.
    pub fn allows(&self, limits: &Profile, tokens: u64) -> bool {
        limits.rpm.is_none_or(|rpm| self.requests < rpm.into())
            && limits
                .tpm
                .is_none_or(|tpm| self.tokens == 0 || self.tokens + tokens <= tpm.into())
    }

    pub fn spend(&mut self, limits: &Profile, requests: u64, tokens: u64, now: Timestamp) {
        if limits.rpm.is_some() || limits.tpm.is_some() {
            let tokens = tokens.min(u32::MAX.into());
            self.recent.push_back(Use {
                at: now,
                requests,
                tokens,
            });
            self.requests += requests;
            self.tokens += tokens;
        }
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        while let Some(old) = self.recent.pop_front_if(|used| used.at + WINDOW <= now) {
            self.requests -= old.requests;
            self.tokens -= old.tokens;
        }
    }
}

/// The most calls of that size a second that a pool's limits let through, in the long run.
pub(crate) fn ceiling(rpm: Option<u32>, tpm: Option<u32>, tokens: u64) -> f64 {
    let by_requests = rpm.map_or(f64::INFINITY, f64::from);
    let by_tokens = tpm.map_or(f64::INFINITY, |tpm| f64::from(tpm) / tokens.max(1) as f64);
    by_requests.min(by_tokens.max(1.0)) / WINDOW.secs_f64()
}
