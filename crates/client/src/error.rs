use tenderbus_proto::Refusal;

/// Why a call to the market failed.
#[derive(Debug, thiserror::Error)]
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
