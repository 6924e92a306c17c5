//! The `[gateway]` table.

use tenderbus_formats::{Fault, Field};
use tenderbus_proto::Span;
use tenderbus_proto::limits::MAX_BODY;

use super::section::{self, Section};
use super::{ConfigError, schema};

/// The bounds of a gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GatewayConfig {
    /// How many requests one instance has in hand at once.
    pub max_requests: u32,
    /// How large the bodies of those requests may be, together.
    pub max_request_bytes: u32,
    /// How long a caller may take to send a body, or go without reading its stream.
    pub patience: Span,
    /// How many tool calls are remembered.
    pub tool_loops: u32,
    /// For how long each is remembered.
    pub tool_loop_age: Span,
    /// How much room stored Responses conversations have.
    pub response_bytes: u64,
    /// For how long each is stored.
    pub response_age: Span,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        const DAY: u64 = 24 * 60 * 60;
        Self {
            max_requests: 4_096,
            max_request_bytes: 256 << 20,
            patience: Span::from_secs(30),
            tool_loops: 1_000_000,
            tool_loop_age: Span::from_secs(DAY),
            response_bytes: 1 << 30,
            response_age: Span::from_secs(30 * DAY),
        }
    }
}

impl GatewayConfig {
    pub(super) fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        section.allow::<schema::Gateway>()?;
        let mut gateway = Self::default();
        for key in section.keys() {
            section.get(key, |field| gateway.set(field))?;
        }
        Ok(gateway)
    }

    fn set(&mut self, field: &Field<'_>) -> Result<(), Fault> {
        const ONE_BODY: u32 = MAX_BODY as u32;
        match field.name() {
            "max_requests" => self.max_requests = section::count(field)?,
            "max_request_bytes" => self.max_request_bytes = field.whole(ONE_BODY, u32::MAX)?,
            "patience" => self.patience = field.positive_span()?,
            "tool_loops" => self.tool_loops = section::count(field)?,
            "tool_loop_age" => self.tool_loop_age = age(field)?,
            "response_bytes" => self.response_bytes = field.whole(4 * ONE_BODY as u64, 1 << 50)?,
            _ => self.response_age = age(field)?,
        }
        Ok(())
    }
}

fn age(field: &Field<'_>) -> Result<Span, Fault> {
    let age = field.span()?;
    let is_usable = (Span::from_secs(1)..=Span::from_secs(3_660 * 24 * 60 * 60)).contains(&age);
    match is_usable {
        true => Ok(age),
        false => Err(field.fault("must be from 1s to 10 years")),
    }
}
