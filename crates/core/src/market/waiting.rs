//! Whether a task waits for a busy bidder, or goes to the next best.

use tenderbus_proto::{Basis, Span, Task, Timestamp};

use super::field::Contender;
use super::lanes::LaneId;
use super::roster::{Agent, AgentId};
use super::{Market, pace};

/// The share of the time left that a backlog is planned to fill. The rest absorbs slow attempts.
pub(crate) const PLANNED_SHARE: f64 = 0.97;

/// The longest rate limit that a gateway's request sits out, unless its `max_wait` is longer.
const LONGEST_THROTTLE: Span = Span::from_secs(10);

pub(super) enum Choice {
    /// The contender in this place and, if it is not the first, why.
    Take(usize, Option<Basis>),
    WaitFor(Vec<AgentId>, Timestamp),
    /// No contender can start before the deadline.
    TooLate(String),
}

impl Market {
    /// Goes down the contenders until one is free, or those passed over can finish in time.
    pub(super) fn choose(&self, lane: LaneId, task: &Task, contenders: &[Contender]) -> Choice {
        let since = task.attempts.last().map_or(task.submitted_at, |it| {
            it.awarded_at + it.took.unwrap_or_default()
        });
        let patient_until = self
            .policy(task)
            .max_wait()
            .map_or(Timestamp::NEVER, |wait| since + wait);
        let is_patient = self.now < patient_until;
        let outlasts_caller = |throttled_until: Timestamp| {
            task.is_relayed() && throttled_until > patient_until.max(self.now + LONGEST_THROTTLE)
        };
        let mut busy = Vec::new();
        let mut outlook = None;
        let mut earliest = Timestamp::NEVER;
        let able = contenders
            .iter()
            .enumerate()
            .filter(|(place, it)| *place == 0 || it.is_able);
        for (place, contender) in able {
            let Some(agent) = self.roster.get(contender.agent) else {
                continue;
            };
            if agent.has_room(contender.tokens, self.now) {
                let basis = if is_patient {
                    Basis::Spill
                } else {
                    Basis::MaxWait
                };
                return Choice::Take(place, (place > 0).then_some(basis));
            }
            busy.push(contender.agent);
            earliest = earliest.min(agent.throttled_until);
            if outlasts_caller(agent.throttled_until) {
                continue;
            }
            let outlook = outlook.get_or_insert_with(|| self.outlook(lane, task, contender.agent));
            outlook.first_done += self.capacity(agent, contender, task.deadline);
            outlook.all_done += self.capacity(agent, contender, outlook.last_deadline);
            if is_patient && outlook.first_done >= 1.0 && outlook.all_done >= outlook.backlog {
                break;
            }
        }
        let wait = earliest - self.now;
        if earliest >= task.deadline {
            return Choice::TooLate(format!(
                "a rate limit asks for a wait of {wait}, which is past the deadline"
            ));
        }
        if outlasts_caller(earliest) {
            return Choice::TooLate(format!(
                "a rate limit asks for a wait of {wait}, which is too long to keep a caller waiting"
            ));
        }
        Choice::WaitFor(
            busy,
            if is_patient {
                patient_until
            } else {
                Timestamp::NEVER
            },
        )
    }

    fn outlook(&self, lane: LaneId, task: &Task, best: AgentId) -> Outlook {
        let last = self
            .lanes
            .get(lane)
            .and_then(|lane| self.book.task(lane.tail()?));
        Outlook {
            backlog: self.lanes.backlog(lane, best) as f64,
            last_deadline: last.unwrap_or(task).deadline,
            first_done: 0.0,
            all_done: 0.0,
        }
    }

    /// How many more tasks a busy agent can finish by `deadline`.
    fn capacity(&self, agent: &Agent, contender: &Contender, deadline: Timestamp) -> f64 {
        let (_, slots, free) = agent.capacity();
        // With every slot taken, even the youngest running job has lasted this long.
        let age = if free == 0 {
            self.now - agent.last_awarded_at
        } else {
            Span::ZERO
        };
        let learned = self
            .typical_time(agent)
            .or(contender.offer.eta)
            .unwrap_or_default();
        let duration = learned.max(age).max(Span::from_micros(1));
        let start =
            self.now.max(agent.throttled_until) + if free == 0 { duration } else { Span::ZERO };
        let time = (deadline - start).secs_f64() * PLANNED_SHARE;
        let by_slots = f64::from(slots) * (time / duration.secs_f64()).floor();
        by_slots.min(pace::ceiling(agent.profile.rpm, agent.profile.tpm, contender.tokens) * time)
    }
}

/// What the busy contenders so far can do for a lane.
struct Outlook {
    backlog: f64,
    last_deadline: Timestamp,
    /// Tasks that they can finish by the deadline of its first task, and by that of its last.
    first_done: f64,
    all_done: f64,
}
