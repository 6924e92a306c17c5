use std::fmt;

use tenderbus_bus::Bus;
use tenderbus_proto::Ticket;

use crate::Client;

/// The right to submit children of an awarded task, which spend its budget. It ends with the
/// attempt.
#[derive(Clone)]
pub struct Children {
    pub(super) bus: Bus,
    pub(super) shard: u32,
    pub(super) agent: String,
    pub(super) account: String,
    pub(super) ticket: Ticket,
}

impl Children {
    /// A client that can submit the children and read them, and nothing else.
    pub fn client(&self) -> Client {
        Client::for_attempt(
            self.bus.clone(),
            self.shard,
            &self.agent,
            &self.account,
            self.ticket,
        )
    }

    /// Makes `id` unique to this attempt, since children share their account's ids.
    pub fn scoped(&self, id: &str) -> String {
        format!("{}.{}/{id}", self.ticket.task.0, self.ticket.serial)
    }
}

impl fmt::Debug for Children {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Children").field(&self.ticket).finish()
    }
}
