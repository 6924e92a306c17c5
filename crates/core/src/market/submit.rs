//! Takes tasks in: once each, and only as many as the backlog has room for.

use tenderbus_proto::event::Change;
use tenderbus_proto::limits::{MAX_ID, MAX_INLINE, MAX_NOTE, clip};
use tenderbus_proto::{
    Admission, Catalog, Event, Message, ReasonCode, Receipt, Receipts, Redo, Refusal, RefusalKind,
    State, Submit, Task, TaskName, TaskNumber, TaskSpec, Terms, Ticket, Timestamp,
};
use xxhash_rust::xxh3::xxh3_64;

use super::Market;
use super::policy::Policy;
use super::review::COUNTING_TIME;
use crate::admission::validate;
use crate::book::{Closed, Slot};

const MAX_BATCH_NAME: usize = 1_024;
/// The length of a W3C `traceparent`.
const TRACE_BYTES: usize = 55;

/// Who makes a call. The broker's permissions vouch for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller<'a> {
    /// An account, for itself.
    Account(&'a str),
    /// One of the market's own services, for an account.
    Service(&'a str),
    /// An agent, for the task that it is working on.
    Agent(&'a str, Ticket),
}

/// A message from `tenderbus.submit`.
#[derive(Clone, Debug)]
pub struct Published {
    /// Its place in the stream.
    pub sequence: u64,
    /// The account that its subject names.
    pub account: String,
    /// The task, or why the message is none.
    pub task: Result<TaskSpec, String>,
    /// An id for it, if it has none of its own or cannot be accepted under that.
    pub spare_id: String,
    /// A W3C `traceparent`, or empty.
    pub trace: String,
}

/// What the tasks of one request share.
pub(super) struct Context<'a> {
    pub caller: Caller<'a>,
    pub account: &'a str,
    pub batch: &'a str,
    catalog: &'a Catalog,
    redo: Redo,
    as_of: u64,
    trace: &'a str,
    with_records: bool,
}

impl Market {
    /// Takes as many of the tasks as there is room for.
    pub fn submit(
        &mut self,
        caller: Caller,
        submit: Submit,
        now: Timestamp,
    ) -> Result<Receipts, Refusal> {
        self.advance(now);
        let account = self.account_of(caller)?.to_owned();
        if submit.batch.len() > MAX_BATCH_NAME {
            return Err(Refusal::new(
                RefusalKind::Invalid,
                format!("a batch's name has at most {MAX_BATCH_NAME} bytes"),
            ));
        }
        if !submit.batch.is_empty() && matches!(caller, Caller::Agent(..)) {
            let message = "an agent's children belong to no batch";
            return Err(Refusal::new(RefusalKind::Invalid, message));
        }
        let follow_from = self.draft.closed();
        self.abandon_inherited_attempts();
        let context = Context {
            caller,
            account: &account,
            batch: &submit.batch,
            catalog: &self.catalog(&account),
            redo: submit.redo(),
            as_of: submit.as_of,
            trace: &submit.trace,
            with_records: submit.with_records,
        };
        if let Some(budget) = submit.budget {
            self.set_budget(&context, budget)?;
        }
        let mut receipts = Vec::with_capacity(submit.tasks.len());
        for spec in submit.tasks {
            self.draft.checkpoint();
            let Some(receipt) = self.admit(&context, spec).transpose() else {
                break;
            };
            receipts.push(receipt.unwrap_or_else(|refusal| Receipt {
                admission: Admission::Refused.into(),
                refusal: Some(refusal),
                ..Receipt::default()
            }));
        }
        Ok(Receipts {
            receipts,
            follow_from,
        })
    }

    /// Takes messages from `tenderbus.submit`, in order, and returns how many there was room for.
    /// One that cannot be accepted becomes a failed task, which tells its owner why.
    pub fn on_published(&mut self, messages: &[Published], now: Timestamp) -> usize {
        self.advance(now);
        let mut taken = 0;
        for run in messages.chunk_by(|one, next| one.account == next.account) {
            let Some(account) = run.first().map(|first| first.account.as_str()) else {
                continue;
            };
            let catalog = self.catalog(account);
            for message in run {
                if message.sequence > self.book.intake_read()
                    && !self.admit_published(message, &catalog)
                {
                    return taken;
                }
                taken += 1;
            }
        }
        taken
    }

    fn admit_published(&mut self, message: &Published, catalog: &Catalog) -> bool {
        self.draft.checkpoint();
        let account = message.account.as_str();
        let (caller, trace) = (Caller::Account(account), message.trace.as_str());
        let context = Context {
            caller,
            account,
            batch: "",
            catalog,
            redo: Redo::Untried,
            as_of: 0,
            trace,
            with_records: false,
        };
        let own_id = message
            .task
            .as_ref()
            .ok()
            .map(|spec| &spec.id)
            .filter(|id| !id.is_empty());
        let id = own_id.unwrap_or(&message.spare_id);
        let admitted = message.task.clone().and_then(|spec| {
            self.admit(
                &context,
                TaskSpec {
                    id: id.clone(),
                    ..spec
                },
            )
            .map_err(|refusal| refusal.message)
        });
        match admitted {
            Ok(None) => return false,
            Ok(Some(_)) => {}
            Err(cause) => {
                let is_free =
                    id.len() <= MAX_ID && self.book.index().get(account, "", id).is_none();
                let id = if is_free { id } else { &message.spare_id };
                let task = self.draft_task(
                    &context,
                    TaskSpec {
                        id: id.clone(),
                        ..TaskSpec::default()
                    },
                    0,
                );
                let number = task.number;
                self.commit(Event::about(&task, self.now).with(Change::Submitted(task.into())));
                self.fail(number, ReasonCode::Invalid, clip(cause, MAX_NOTE));
            }
        }
        self.record_for(TaskName::default(), Change::IntakeRead(message.sequence));
        true
    }

    /// Returns no receipt if the backlog is full.
    fn admit(&mut self, context: &Context, mut spec: TaskSpec) -> Result<Option<Receipt>, Refusal> {
        check(context, &mut spec)?;
        let digest = digest(&mut spec);
        let existing = self
            .book
            .index()
            .get(context.account, context.batch, &spec.id);
        let live = existing
            .and_then(|slot| self.live(slot))
            .filter(|task| !task.is_stopping() || context.batch.is_empty());
        let is_same = match (live, existing) {
            (Some(task), _) => Some(task.digest == digest),
            (None, Some(Slot::Closed(closed))) if !is_redone(context, &closed) => {
                Some(closed.digest == digest)
            }
            _ => None,
        };
        let namesake = live.map(|task| task.number);
        match is_same {
            Some(true) => return Ok(Some(self.receipt_for_repeat(namesake, &spec))),
            Some(false) if context.batch.is_empty() => {
                let message = format!("the id {:?} is taken by a task with other content", spec.id);
                return Err(Refusal::new(RefusalKind::Conflict, message));
            }
            _ => {}
        }
        let mut task = self.draft_task(context, spec, digest);
        self.adopt(context, &mut task)?;
        self.seat_review(&mut task);
        self.earmark(&mut task, context.redo, namesake)?;
        // A child is let in regardless: its parent could otherwise never leave the backlog.
        if self.is_full() && !task.has_parent() {
            return Ok(None);
        }
        if let Some(old) = namesake {
            self.fail(old, ReasonCode::Superseded, "its row has changed");
        }
        let number = task.number;
        let record = context.with_records.then(|| self.shown(&task).into());
        self.commit(Event::about(&task, self.now).with(Change::Submitted(task.into())));
        self.resume(number);
        Ok(Some(Receipt {
            admission: Admission::New.into(),
            task: number,
            refusal: None,
            record,
        }))
    }

    fn receipt_for_repeat(&mut self, live: Option<TaskNumber>, spec: &TaskSpec) -> Receipt {
        if let Some(number) = live {
            self.reschedule(number, spec);
        }
        if let Some(number) = live.filter(|number| self.dormant.contains(number)) {
            self.resume(number);
        }
        live.into_iter().for_each(|number| self.book.pack(number));
        match live
            .and_then(|number| self.book.glance(number))
            .filter(|task| task.state() != State::Held)
        {
            Some(task) => Receipt {
                admission: Admission::Pending.into(),
                task: task.number,
                ..Receipt::default()
            },
            None => Receipt {
                admission: Admission::Kept.into(),
                ..Receipt::default()
            },
        }
    }

    /// An unfinished row's time starts again when it is resumed, or given another deadline.
    fn reschedule(&mut self, number: TaskNumber, spec: &TaskSpec) {
        let Some(task) = self.book.task(number) else {
            return;
        };
        if task.is_errand() {
            return self.reschedule_errand(number);
        }
        let allowed = Policy::of(spec, &self.settings.defaults).deadline();
        let is_movable =
            !task.batch.is_empty() && task.spec.vote.is_none() && task.state() != State::Held;
        let has_changed = !task.has_parent() && allowed != task.time_allowed();
        if is_movable && (self.dormant.contains(&number) || has_changed) {
            let latest = self.book.parent(task).map(|parent| parent.deadline);
            let deadline = latest.unwrap_or(Timestamp::NEVER).min(self.now + allowed);
            self.move_deadline(number, deadline);
            for child in self.book.children(number).collect::<Vec<_>>() {
                self.reschedule_errand(child);
            }
        }
    }

    /// An errand keeps to the deadline of the task that it is about.
    fn reschedule_errand(&mut self, number: TaskNumber) {
        let moved = self.book.glance(number).and_then(|task| {
            let subject = self.book.task(task.spec.errand.as_ref()?.parent)?;
            Some(self.errand_deadline(subject)).filter(|&it| it != task.deadline)
        });
        if let Some(deadline) = moved {
            self.move_deadline(number, deadline);
        }
    }

    fn move_deadline(&mut self, number: TaskNumber, deadline: Timestamp) {
        let old = self.book.task(number).map(|task| task.deadline);
        // A dormant task has no timer until it is resumed.
        if old.is_some_and(|old| self.deadlines.remove(&(old, number))) {
            self.deadlines.insert((deadline, number));
        }
        self.record(number, Change::Rescheduled(deadline));
    }

    fn draft_task(&self, context: &Context, spec: TaskSpec, digest: u64) -> Task {
        let mut task = Task {
            number: self.book.last_task().next(),
            account: context.account.to_owned(),
            batch: context.batch.to_owned(),
            spec,
            digest,
            submitted_at: self.now,
            trace: Some(context.trace)
                .filter(|it| it.len() == TRACE_BYTES)
                .unwrap_or_default()
                .to_owned(),
            ..Task::default()
        };
        let policy = self.policy(&task);
        let (deadline, payer) = (
            self.now + policy.deadline(),
            policy.payer().unwrap_or_default().to_owned(),
        );
        (task.deadline, task.payer) = (deadline, payer);
        if task.spec.vote.is_some() {
            task.set_state(State::Reviewing);
            task.deadline = deadline + COUNTING_TIME;
        }
        task
    }

    fn is_full(&self) -> bool {
        let ((tasks, bytes), most) = (self.book.backlog(), self.settings.backlog);
        // Nothing is working off dormant tasks, so they cannot be what a submitter waits for.
        let has_active = tasks > self.dormant.len() as u64;
        has_active && (tasks >= most.tasks || bytes >= most.bytes)
    }

    /// In a one-shot market, the agents of earlier attempts went down with their host. Losing
    /// those attempts frees their money for the tasks that are about to run.
    fn abandon_inherited_attempts(&mut self) {
        if std::mem::replace(&mut self.has_taken_work, true) {
            return;
        }
        if self.dormant.is_empty() {
            return;
        }
        let working = (self.book.glimpses(TaskNumber::MAX))
            .filter(|task| task.state == State::Working && self.dormant.contains(&task.number))
            .map(|task| task.number);
        for number in working.collect::<Vec<_>>() {
            self.draft.checkpoint();
            self.adopt_lease(number);
        }
    }
}

/// Hashes what a task asks for. Its deadline is left out, so that giving a batch more time does
/// not buy its finished rows again.
pub(super) fn digest(spec: &mut TaskSpec) -> u64 {
    let terms = spec.terms.take();
    let timeless = terms.as_deref().map(|terms| Terms {
        deadline: None,
        ..terms.clone()
    });
    let mut bytes = spec.encode_to_vec();
    bytes.extend(timeless.iter().flat_map(Terms::encode_to_vec));
    spec.terms = terms;
    xxh3_64(&bytes)
}

fn check(context: &Context, spec: &mut TaskSpec) -> Result<(), Refusal> {
    validate(spec, context.catalog)
        .map_err(|invalid| Refusal::new(RefusalKind::Invalid, invalid))?;
    let problem = if spec.id.is_empty() {
        "a task needs an id"
    } else if spec.bodies_mut().any(|body| body.text.len() > MAX_INLINE) {
        "text above 32 KiB must be stored in chunks"
    } else if spec.errand.is_some() && !matches!(context.caller, Caller::Service(_)) {
        "only the market's own services submit errands"
    } else if spec.relay.is_some() && !matches!(context.caller, Caller::Service(_)) {
        "only a gateway submits relayed requests"
    } else if spec.step.is_some() {
        "only a plan starts steps"
    } else {
        return Ok(());
    };
    Err(Refusal::new(RefusalKind::Invalid, problem))
}

/// Whether a batch's finished row is done again even if it has not changed.
fn is_redone(context: &Context, closed: &Closed) -> bool {
    let is_earlier = !context.batch.is_empty() && closed.position().entry <= context.as_of;
    closed.code() == Some(ReasonCode::Superseded)
        || (is_earlier && is_redone_after(context.redo, closed.code()))
}

/// Whether `redo` takes in a row that ended for that reason, or with none if it was done.
pub(super) fn is_redone_after(redo: Redo, code: Option<ReasonCode>) -> bool {
    use ReasonCode::{Deadline, NoBids, OverBudget, Superseded, Unavailable};
    match (redo, code) {
        (Redo::All, _) | (Redo::Failed, Some(_)) => true,
        (_, code) => matches!(
            code,
            Some(NoBids | Unavailable | OverBudget | Deadline | Superseded)
        ),
    }
}
