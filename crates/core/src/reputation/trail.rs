//! An agent's pass rate over its whole career, in a few dozen bytes.

use tenderbus_proto::{Timestamp, WorkRecord};

/// When a trail has this many marks, every other one goes and the stride doubles.
const MARKS: usize = 32;

/// Notes the pass rate, if the job that was just counted completes a stride.
pub(super) fn extend(work: &mut WorkRecord, at: Timestamp) {
    let trail = &mut work.trail;
    if trail.stride == 0 {
        (trail.stride, trail.since) = (1, at);
    }
    trail.jobs += 1;
    if !trail.jobs.is_multiple_of(trail.stride) {
        return;
    }
    let rate = work.evidence.passes / work.evidence.tries;
    trail.percents.push((100.0 * rate).round() as u32);
    if trail.percents.len() >= MARKS {
        trail.percents = trail.percents.iter().copied().skip(1).step_by(2).collect();
        trail.stride *= 2;
    }
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::Outcome;

    use crate::reputation::Reputation;

    #[test]
    fn a_long_career_keeps_its_start_and_its_decline() {
        let mut reputation = Reputation::default();
        for job in 0..10_000 {
            reputation.record(&Outcome {
                agent: "a".into(),
                domain: "code".into(),
                passed: Some(job < 5_000),
                ..Outcome::default()
            });
        }
        let trail = &reputation.agent("a").unwrap().domains["code"].trail;
        assert_eq!((trail.stride, trail.percents.len()), (512, 19));
        assert_eq!(trail.percents[..9], [100; 9]);
        assert_eq!(trail.percents[10..], [0; 9]);
    }
}
