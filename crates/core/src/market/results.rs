//! What follows from each way that an award can end.

use tenderbus_proto::event::Change;
use tenderbus_proto::limits::{MAX_DOCUMENTS, MAX_INLINE, MAX_NOTE, clip};
use tenderbus_proto::{
    Bill, Body, Charged, Delivered, Ending, Judged, Money, ReasonCode, Span, TaskNumber, Verdict,
    WorkResult,
};

use super::Market;
use super::leases::Lease;
use super::roster::AgentId;
use crate::admission::validate_body;

/// Lost attempts that end a task.
const MAX_LOSSES: usize = 5;
/// The pause after a first lost attempt, which doubles with each further one.
const FIRST_BACKOFF: Span = Span::from_millis(250);
/// The pause after a rate-limit refusal that names none, which doubles up to about a minute.
const FIRST_THROTTLE: Span = Span::from_secs(1);

impl Market {
    /// Takes results. Each gets a receipt, but only one that holds its task's lease counts.
    pub(super) fn take_results(
        &mut self,
        agent: AgentId,
        instance: &str,
        results: Vec<WorkResult>,
    ) {
        let Some(sender) = self.roster.get(agent).filter(|_| !results.is_empty()) else {
            return;
        };
        let receipts = results.iter().map(|result| result.ticket);
        self.draft
            .orders(&sender.address(instance.into()))
            .receipts
            .extend(receipts);
        for result in results {
            let (ticket, lease) = (result.ticket, self.leases.get(&result.ticket.task));
            if lease.is_some_and(|lease| lease.is_held(agent, instance, ticket))
                && let Some(lease) = self.end_lease(ticket.task)
            {
                self.draft.checkpoint();
                let result = sanitized(result);
                self.learn_from(&lease, &result);
                let is_quiet = self.is_answered(&result) && !self.draft.is_awaited();
                let has_spoken = result.has_spoken;
                self.take_result(result);
                if is_quiet {
                    self.draft.mark_unawaited();
                }
                if has_spoken {
                    self.end_broken_answer(ticket.task);
                }
            }
        }
    }

    /// Updates what the floor knows of the agent: its health, its speed and its rate.
    fn learn_from(&mut self, lease: &Lease, result: &WorkResult) {
        let Some(agent) = self.roster.get_mut(lease.agent) else {
            return;
        };
        let (number, ending) = (lease.ticket.task, result.ending());
        let uncounted = result.bill.tokens.saturating_sub(lease.tokens);
        agent.pace.spend(&agent.profile, 0, uncounted, self.now);
        match ending {
            Ending::Delivered | Ending::Failed => {
                agent.circuit.on_answer();
                agent.throttles = 0;
                if let Some(attempt) = self.book.task(number).and_then(|task| task.attempts.last())
                {
                    agent.measure(self.now - attempt.awarded_at, result.bill.tokens);
                }
            }
            Ending::TryAgain | Ending::ProviderFault | Ending::Unreachable | Ending::Broken => {
                let pause = self.settings.timing.circuit_pause;
                // Every account reads the cause. These notes may quote one task's output, or after
                // their first colon a provider that quotes its prompt.
                let cause = match ending {
                    Ending::TryAgain => "its attempts keep breaking off; their notes say why",
                    Ending::ProviderFault | Ending::Broken => {
                        result.note.split(": ").next().unwrap_or_default()
                    }
                    _ => &result.note,
                };
                agent
                    .circuit
                    .on_fault(number, ending, cause, self.now, pause);
            }
            Ending::Throttled => {
                // Refusals of calls that were made together are one refusal.
                let is_new = self.now >= agent.throttled_until;
                let backoff = doubled(
                    FIRST_THROTTLE,
                    (agent.throttles - u32::from(!is_new).min(agent.throttles)).min(6),
                );
                agent.throttles += u32::from(is_new);
                agent.throttled_until = agent
                    .throttled_until
                    .max(self.now + result.retry_after.unwrap_or(backoff));
            }
            Ending::Declined => agent.mark_full(&lease.address.instance),
            Ending::Stopped | Ending::Rejected => {}
        }
        if let Some(wait) = result.retry_after {
            agent.throttled_until = agent.throttled_until.max(self.now + wait);
        }
        agent.circuit.on_nothing(number);
    }

    fn take_result(&mut self, result: WorkResult) {
        let (number, ending) = (result.ticket.task, result.ending());
        let Some(task) = self.book.task(number) else {
            return;
        };
        let WorkResult {
            output,
            diff,
            note,
            bill,
            mut files_read,
            ..
        } = result;
        match ending {
            _ if task.is_stopping() => self.lose(number, "stopped", bill),
            Ending::Delivered => {
                files_read.truncate(MAX_DOCUMENTS);
                files_read.retain(|&place| (place as usize) < MAX_DOCUMENTS);
                self.deliver(number, output, diff, files_read, bill);
            }
            Ending::Failed => {
                self.charge_work(number, bill);
                self.judge(number, Verdict::Fail, note);
            }
            Ending::Throttled | Ending::Declined | Ending::Stopped if bill.amount.is_zero() => {
                let cause = match ending {
                    Ending::Throttled => "its provider is limiting its rate",
                    Ending::Declined => "declined: no slot was free",
                    _ => "handed back",
                };
                self.withdraw(number, cause.to_owned());
            }
            Ending::Stopped if note.is_empty() => self.lose(number, "handed back", bill),
            _ => self.lose(number, note, bill),
        }
    }

    fn deliver(
        &mut self,
        number: TaskNumber,
        output: Body,
        diff: Option<Body>,
        files_read: Vec<u32>,
        bill: Bill,
    ) {
        self.charge_work(number, bill);
        let Some(task) = self.book.task(number) else {
            return;
        };
        let Some(attempt) = task.attempts.last() else {
            return;
        };
        // An escrowed author is paid once, for its first delivery, however many revisions follow.
        let due = match (attempt.escrowed, attempt.revisions) {
            (false, _) => Bill::default(),
            (true, 0) => bill,
            (true, _) => attempt.due,
        };
        let needs_review = task.spec.is_checked_or_reviewed() || diff.is_some();
        let is_empty = |body: &Body| body.blob.is_none() && body.text.trim().is_empty();
        let fault = match task.spec.workspace.is_empty() {
            _ if task.is_relayed() => None,
            true => is_empty(&output).then_some("the output is empty"),
            false => diff
                .as_ref()
                .is_none_or(is_empty)
                .then_some("the diff is empty"),
        };
        self.record(
            number,
            Change::Delivered(Delivered {
                output,
                diff,
                due,
                files_read,
            }),
        );
        match fault {
            Some(fault) => self.judge(number, Verdict::Fail, fault.to_owned()),
            None if needs_review => self.queue_job(number),
            None => self.judge(number, Verdict::Unchecked, String::new()),
        }
    }

    /// Takes back an award that came to nothing.
    pub(super) fn withdraw(&mut self, number: TaskNumber, cause: String) {
        self.record(number, Change::Withdrawn(cause));
        self.enqueue(number);
    }

    /// Ends an attempt that gave no result, for a cause that says nothing about skill.
    pub(super) fn lose(&mut self, number: TaskNumber, note: impl Into<String>, bill: Bill) {
        let note = note.into();
        self.charge_work(number, bill);
        self.record(
            number,
            Change::Judged(Judged {
                verdict: Verdict::Lost.into(),
                note: note.clone(),
            }),
        );
        let Some(task) = self.book.task(number) else {
            return;
        };
        let losses = task.attempts_with(Verdict::Lost).count();
        if task.is_stopping() {
            self.wind_up(number);
        } else if losses >= MAX_LOSSES {
            let message = format!("{losses} attempts were lost; the last: {note}");
            self.fail(number, ReasonCode::Unavailable, message);
        } else if task.is_relayed() {
            self.stop_children(number, "its parent's attempt was lost");
            self.enqueue(number);
        } else {
            self.stop_children(number, "its parent's attempt was lost");
            if !self.dormant.contains(&number) {
                self.backoffs
                    .insert((self.now + doubled(FIRST_BACKOFF, losses as u32 - 1), number));
            }
        }
    }

    /// Charges a bill now, unless the agent is paid only for accepted work.
    fn charge_work(&mut self, number: TaskNumber, bill: Bill) {
        let attempt = self.book.task(number).and_then(|task| task.attempts.last());
        if attempt.is_some_and(|attempt| !attempt.escrowed) {
            self.charge_attempt(number, bill);
        }
    }

    pub(super) fn charge_attempt(&mut self, number: TaskNumber, bill: Bill) {
        let attempt = self.book.task(number).and_then(|task| task.attempts.last());
        if let Some(attempt) = attempt.filter(|_| !bill.amount.is_zero()) {
            let charge = Charged {
                agent: attempt.agent.clone(),
                amount: bill.amount,
                estimated: bill.estimated,
                ..Charged::default()
            };
            self.charge(number, charge, attempt.hold);
        }
    }

    pub(super) fn charge_bid(
        &mut self,
        number: TaskNumber,
        agent: AgentId,
        amount: Money,
        estimated: bool,
    ) {
        if let (Some(task), Some(agent)) = (self.book.task(number), self.roster.get(agent))
            && !amount.is_zero()
        {
            let charge = Charged {
                agent: agent.profile.name.clone(),
                amount,
                estimated,
                for_bid: true,
                ..Charged::default()
            };
            self.charge(number, charge, task.bid_reserve);
        }
    }

    fn charge(&mut self, number: TaskNumber, mut charge: Charged, held: Money) {
        let Some(task) = self.book.task(number) else {
            return;
        };
        charge.overrun = (charge.amount - held).max(Money::ZERO);
        charge.wallet.clone_from(&task.payer);
        charge.root = self.book.lineage(task).last().unwrap_or(task).name();
        self.record(number, Change::Charged(charge.into()));
    }
}

fn doubled(span: Span, times: u32) -> Span {
    Span::from_micros(span.micros() << times.min(16))
}

/// Bidders are other people's programs: a result that breaks the protocol's limits is a failure.
fn sanitized(mut result: WorkResult) -> WorkResult {
    result.bill.amount = result.bill.amount.clamp(Money::ZERO, Money::MAX);
    let fault = [Some(&result.output), result.diff.as_ref()]
        .into_iter()
        .flatten()
        .find_map(|body| {
            let is_unstored = body.text.len() > MAX_INLINE;
            let unstored = is_unstored
                .then(|| format!("a result above {MAX_INLINE} bytes must be stored in chunks"));
            validate_body("the result", body)
                .err()
                .map(|fault| fault.to_string())
                .or(unstored)
        });
    if let Some(fault) = fault.filter(|_| result.ending() == Ending::Delivered) {
        result.set_ending(Ending::Failed);
        result.note = fault;
    }
    result.note = clip(result.note, MAX_NOTE);
    result
}
