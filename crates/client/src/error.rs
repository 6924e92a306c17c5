use tenderbus_proto::{Refusal, RefusalKind};

/// Why a call to the market failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The market did not serve the call, however often it was repeated.
    #[error("the market is unreachable: {0}")]
    Unreachable(String),
    /// The market turned the call down.
    #[error("{}", .0.message)]
    Refused(Refusal),
    /// The answer is not one that the call can have.
    #[error("the market's answer makes no sense; is it of another version?")]
    Unexpected,
}

impl From<tenderbus_bus::Error> for Error {
    fn from(error: tenderbus_bus::Error) -> Self {
        match error {
            tenderbus_bus::Error::TooLarge { .. } => {
                Self::Refused(Refusal::new(RefusalKind::Invalid, error))
            }
            tenderbus_bus::Error::Undecodable(_) => Self::Unexpected,
            _ => Self::Unreachable(error.to_string()),
        }
    }
}
