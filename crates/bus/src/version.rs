//! Which brokers are new enough.

/// The oldest nats-server that tenderbus trusts to sync every write.
pub const OLDEST_SERVER: &str = "2.10.27";

/// What to tell a user who has no suitable nats-server.
pub const HOW_TO_GET_A_SERVER: &str = "install one with `brew install nats-server`, or on Debian 13 \
    with `apt install nats-server`; or take it from https://github.com/nats-io/nats-server/releases \
    and put it on PATH or beside tenderbus. In a checkout, `make tools` gets one";

/// Whether a version such as `2.10.27` or `2.12.0-RC.1` is at least [`OLDEST_SERVER`].
pub fn is_supported_server(version: &str) -> bool {
    numbers(version) >= numbers(OLDEST_SERVER)
}

fn numbers(version: &str) -> Vec<u32> {
    let parts = version.split(['.', '-', '+']);
    parts.map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::is_supported_server;

    #[test]
    fn versions_compare_as_numbers() {
        for new in ["2.10.27", "2.10.100", "2.12.0-RC.1", "3.0.0"] {
            assert!(is_supported_server(new), "{new}");
        }
        for old in ["2.9.30", "2.10.9", "2.10", "", "unknown"] {
            assert!(!is_supported_server(old), "{old}");
        }
    }
}
