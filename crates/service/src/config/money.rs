//! The `[[wallet]]` tables and `[tables]`.

use tenderbus_core::settings::{ListedWallet, Period};
use tenderbus_core::tables::Tables;
use tenderbus_formats::{Fault, Field};

use super::section::{self, Section};
use super::{ConfigError, schema};

const PERIODS: [(&str, Period); 3] = [
    ("day", Period::Day),
    ("week", Period::Week),
    ("month", Period::Month),
];

pub(super) fn read_wallets(root: &Section<'_>) -> Result<Vec<ListedWallet>, ConfigError> {
    let mut wallets: Vec<ListedWallet> = Vec::new();
    for section in root.tables("wallet")? {
        section.allow::<schema::Wallet>()?;
        let wallet = ListedWallet {
            name: section.require("name", r#""research""#, section::name)?,
            balance: section.require("balance", "25.00", |f| f.money())?,
            period: section.get("period", |f| f.choice(&PERIODS))?,
            account: (section.get("account", section::name)?).unwrap_or_else(|| "default".into()),
        };
        let is_same =
            |other: &ListedWallet| (&other.account, &other.name) == (&wallet.account, &wallet.name);
        if wallets.iter().any(is_same) {
            return Err(section.reject("name", "is taken by an earlier wallet of this account"));
        }
        wallets.push(wallet);
    }
    Ok(wallets)
}

/// The standard tables, with those that the config gives in their place.
pub(super) fn read_tables(root: &Section<'_>) -> Result<Tables, ConfigError> {
    let mut tables = Tables::default();
    if let Some(section) = root.table("tables")? {
        let fault = |error: tenderbus_core::tables::TableError| Fault::new(error.to_string());
        section.allow::<schema::Tables>()?;
        section.get("settlement", |f| {
            tables.set_settlement(&rows(f)?).map_err(fault)
        })?;
        section.get("ceiling", |f| tables.set_ceiling(&rows(f)?).map_err(fault))?;
    }
    Ok(tables)
}

fn rows(field: &Field<'_>) -> Result<Vec<Vec<String>>, Fault> {
    let rows = field.items();
    if !rows.iter().all(Field::is_list) {
        return Err(field.fault("is not a list of rows, each a list of cells"));
    }
    rows.iter().map(Field::names).collect()
}

#[cfg(test)]
mod tests {
    use tenderbus_core::settings::Mode;
    use tenderbus_proto::Money;

    use super::super::tests::{assert_refused, parse};
    use super::*;

    const WALLET: &str = "[[wallet]]\nname = \"w\"\nbalance = 2.5\n";

    #[test]
    fn wallets_and_tables_reach_the_market() {
        let text = format!("{WALLET}period = \"week\"\n[tables]\nceiling = [[\"-\", 7]]");
        let config = parse(&text).unwrap();
        let settings = config.settings(Mode::Service);
        let expected = ListedWallet {
            account: "default".into(),
            name: "w".into(),
            balance: Money::from_nanos(2_500_000_000),
            period: Some(Period::Week),
        };
        assert_eq!(settings.wallets, [expected]);
        assert_eq!(settings.tables.ceiling(0, 0), Money::from_whole_dollars(7));
        assert_eq!(config.catalog().wallets, ["w"]);
    }

    #[test]
    fn faults_name_their_line() {
        assert_refused(&WALLET.repeat(2), 5, "is taken");
        assert_refused(&format!("{WALLET}period = \"year\""), 4, "day, week, month");
        assert_refused("[[wallet]]\nname = \"w\"", 1, "balance is missing");
        assert_refused("[tables]\nceiling = [\"-\", 7]", 2, "list of rows");
        assert_refused(
            "[tables]\nceiling = [[\"x\", 7]]",
            2,
            "row 1 of the ceiling",
        );
    }
}
