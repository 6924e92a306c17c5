//! Keeps work away from an agent whose provider is failing, and probes it now and then.

use tenderbus_proto::{Ending, Span, TaskNumber, Timestamp};

/// Faults in a row that open a circuit.
const TRIP: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Circuit {
    faults: u32,
    /// The task that the latest fault was on.
    last_fault: TaskNumber,
    has_worked: bool,
    open: Option<Open>,
}

#[derive(Debug)]
pub(super) struct Open {
    pub cause: String,
    pub until: Timestamp,
    /// The one attempt that has been let through.
    probe: Option<TaskNumber>,
    /// Whether waiting is unlikely to help.
    pub looks_dead: bool,
}

impl Circuit {
    /// Set from when it opens until an attempt works.
    pub fn fault(&self) -> Option<&Open> {
        self.open.as_ref()
    }

    /// The fault, if it bars an award now.
    pub fn barrier(&self, now: Timestamp) -> Option<&Open> {
        self.fault()
            .filter(|open| now < open.until || open.probe.is_some())
    }

    pub fn on_award(&mut self, task: TaskNumber) {
        if let Some(open) = &mut self.open {
            open.probe = Some(task);
        }
    }

    /// The provider answered, well or badly.
    pub fn on_answer(&mut self) {
        *self = Self {
            has_worked: true,
            ..Self::default()
        };
    }

    /// An attempt ended in a way that says nothing about the provider.
    pub fn on_nothing(&mut self, task: TaskNumber) {
        if let Some(open) = &mut self.open {
            open.probe.take_if(|probe| *probe == task);
        }
    }

    pub fn on_fault(
        &mut self,
        task: TaskNumber,
        ending: Ending,
        cause: &str,
        now: Timestamp,
        pause: Span,
    ) {
        // A command that keeps putting off one task says more about the task than about itself.
        let is_repeat = ending == Ending::TryAgain && task == self.last_fault;
        self.faults += u32::from(!is_repeat);
        self.last_fault = task;
        let probe_failed = self
            .open
            .as_ref()
            .is_some_and(|open| open.probe == Some(task));
        let trips = self.open.is_none() && self.faults >= TRIP;
        if trips || probe_failed || ending == Ending::Broken {
            let never_up = ending == Ending::Unreachable && !self.has_worked;
            self.open = Some(Open {
                cause: cause.to_owned(),
                until: now + pause,
                probe: None,
                looks_dead: probe_failed || never_up || ending == Ending::Broken,
            });
        }
    }
}
