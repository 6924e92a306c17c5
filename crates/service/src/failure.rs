//! Why a binary ends badly, and the exit status that says so.

use std::error::Error;
use std::fmt;
use std::process::ExitCode;

use tenderbus_bus::ConnectError;

use crate::config::ConfigError;

/// A message for the user, with an exit status. Any error converts to it.
#[derive(Debug)]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Exit status 1.
    pub fn other(cause: impl ToString) -> Self {
        Self {
            status: 1,
            message: cause.to_string(),
        }
    }

    /// Exit status 2: the input or the config is wrong, and starting again will not help.
    pub fn bad_input(cause: impl ToString) -> Self {
        Self {
            status: 2,
            ..Self::other(cause)
        }
    }

    /// Exit status 3: the market cannot be reached.
    pub fn unreachable(cause: impl ToString) -> Self {
        Self {
            status: 3,
            ..Self::other(cause)
        }
    }

    /// The exit status.
    pub fn status(&self) -> u8 {
        self.status
    }

    /// The same failure, with its message put through `reword`.
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self {
            message: reword(&self.message),
            ..self
        }
    }

    /// Prints the message on stderr.
    pub fn report(self) -> ExitCode {
        crate::logs::fatal(&self.message);
        self.status.into()
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: &(dyn Error + 'static) = &error;
        match error.downcast_ref() {
            Some(ConnectError::Options(_)) => Self::bad_input(error),
            Some(_) => Self::unreachable(error),
            None if error.is::<ConfigError>() => Self::bad_input(error),
            None => Self::other(error),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
