//! The `[dashboard]` table.

use super::section::Section;
use super::{ConfigError, schema};

/// How the dashboard is reached.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DashboardConfig {
    /// The host names that it answers to, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
}

impl DashboardConfig {
    pub(super) fn read(section: &Section<'_>) -> Result<Self, ConfigError> {
        section.allow::<schema::Dashboard>()?;
        let hosts = section.get("hosts", |f| f.names())?.unwrap_or_default();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        if !hosts.iter().all(|host| host.chars().all(is_in_name)) {
            let complaint =
                r#"takes bare names such as "market.example.com", with no scheme or port"#;
            return Err(section.reject("hosts", complaint));
        }
        Ok(Self { hosts })
    }
}
