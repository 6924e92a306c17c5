use tenderbus_proto::{Money, Span, Tariff};

use super::*;

const ECHO: &str = "[[agent]]\nname = \"a\"\ndomains = [\"*\"]\necho = true\n";
const MODEL: &str = "[[agent]]\nname = \"a\"\ndomains = [\"*\"]\nmodel = \"m\"\n";

pub(super) fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, Path::new("tenderbus.toml")).map_err(|error| error.to_string())
}

#[track_caller]
pub(super) fn assert_refused(text: &str, line: usize, expected: &str) {
    let error = parse(text).unwrap_err();
    let place = format!("tenderbus.toml:{line}: ");
    assert!(
        error.starts_with(&place) && error.contains(expected),
        "{error}"
    );
}

#[test]
fn a_full_config_is_read() {
    let config = parse(
        r#"
        [market]
        seed = 7
        lease = "3s"
        weights = "cheap"

        [[agent]]
        name = "frontier"
        domains = [" Code.Python "]
        url = "https://api.example.com/v1"
        model = "big"
        api_key_env = "KEY"
        price = { input = 1.25, output = 10 }
        extra_body = { temperature = 0.5, stop = ["x"] }
        slots = 1_000

        [check.unit-tests]
        command = ["./run-tests", "--quiet"]
        timeout = "30s"
        "#,
    )
    .unwrap();
    let settings = config.settings(Mode::Service);
    assert_eq!(
        (config.market.seed, settings.timing.lease),
        (7, Span::from_secs(3))
    );
    assert_eq!(settings.defaults.weights.unwrap().beta, 5.0);
    assert_eq!(settings.checks, ["unit-tests"]);
    let profile = &settings.agents[0].profile;
    assert_eq!(profile.domains, ["code.python"]);
    assert_eq!(profile.max_output_tokens, Some(8192));
    assert_eq!(
        profile.tariff.price(1_000_000, 0),
        Money::from_nanos(1_250_000_000)
    );
    assert_eq!(config.agents[0].slots, 1000);
    let Worker::Model(model) = &config.agents[0].worker else {
        panic!("not a model")
    };
    assert_eq!(model.extra_body["temperature"], 0.5);
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", ECHO.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [utf16, windows.into_bytes()] {
        fs::write(&file, bytes).unwrap();
        assert_eq!(
            Config::load(&file).unwrap().agents,
            parse(ECHO).unwrap().agents
        );
    }
}

#[test]
fn a_value_may_be_written_as_in_a_spreadsheet() {
    let agents = |lines: &str| parse(&format!("{ECHO}{lines}")).unwrap().agents;
    assert_eq!(
        agents("price.task = '$0,05'\nzdr = 'Yes'\nquality = '80%'\ntpm = '1.000.000'"),
        agents("price.task = 0.05\nzdr = true\nquality = 0.8\ntpm = 1000000")
    );
}

#[test]
fn errors_name_the_line_the_value_and_the_way_out() {
    for (line, expected) in [
        ("timeout = \"500\"", "timeout = \"500\" has no unit; write"),
        ("slot = 2", "did you mean \"slots\"?"),
        ("slots = 0", "slots = 0 is not a whole number from 1"),
        ("quality = nan", "is not a number from 0 to 1"),
        ("price = 0.01", "price = 0.01 is not { task"),
        ("price = { input = 1 }", "is not { task"),
        ("price = { tsak = 1 }", "did you mean \"task\"?"),
        ("price = { reported = true, max = 1 }", "prints its cost"),
        ("bid = \"model\"", "needs a model"),
        ("model = \"m\"", "only for an agent with a url"),
        ("slots = ", "not valid TOML"),
        ("system = “Be brief”", "typographic quotation marks"),
        ("slots\u{a0}= 2", "no-break"),
        ("price = { task = 0,05 }", "write a number as 1234.5"),
        ("floor = $0.05", "write a number as 1234.5"),
        ("zdr = TRUE", "true or false, in lower case"),
        ("zdr = yes", "true or false, in lower case"),
        (r#"system = "C:\data""#, "single quotation marks"),
    ] {
        assert_refused(&format!("{ECHO}{line}\n"), 5, expected);
    }
    assert_refused(&format!("{ECHO}{ECHO}"), 6, "taken by an earlier agent");
    assert_refused(&format!("{ECHO}command = [\"x\"]"), 4, "one way");
    assert_refused("\n[agent]\nname = \"a\"", 2, "double brackets");
    assert_refused(
        "\n[[agent]]\nname = \"a\"\necho = true",
        2,
        "domains is missing",
    );
    assert_refused("[check.t]\ncommand = \"make test\"", 2, "[\"sh\", \"-c\"");
    assert_refused("[market]\nrepost = 1", 2, "did you mean \"reposts\"?");
}

#[test]
fn the_markets_defaults_keep_to_the_limits_of_a_task() {
    let long_role = format!("role = '{}'", "r".repeat(65));
    for (line, expected) in [
        ("weights = { alpha = 1e10 }", "from 0 to 1,000,000,000"),
        (long_role.as_str(), "the limit is 64"),
    ] {
        let text = format!("[market]\nagent = 'a'\n{line}\nzdr = true");
        assert_refused(&text, 3, expected);
    }
}

#[test]
fn a_model_that_may_charge_needs_a_price() {
    for local in ["localhost:11434", "127.0.0.1:8080", "[::1]"] {
        let config = parse(&format!("{MODEL}url = \"http://{local}/v1\"")).unwrap();
        assert_eq!(config.agents[0].tariff, Tariff::default());
    }
    for paid in [
        "url = \"https://localhost.example.com/v1\"",
        "url = \"http://localhost/v1\"\napi_key_env = \"KEY\"",
    ] {
        assert_refused(&format!("{MODEL}{paid}"), 1, "needs a price");
    }
}

#[test]
fn a_misplaced_key_is_not_repeated() {
    for lines in [
        "url = \"http://localhost/v1\"\napi_key_env = \"sk-secret\"",
        "url = \"http://localhost/v1\"\napi_key_env = [\"sk-secret\"]",
        "url = \"http://me:secret@localhost/v1\"",
        "url = \"http://localhost/v1\"\napi_key = \"sk-secret\"",
    ] {
        let error = parse(&format!("{MODEL}{lines}")).unwrap_err();
        assert!(
            error.contains("api_key_env") && !error.contains("secret"),
            "{error}"
        );
    }
}

#[test]
fn only_the_default_path_may_be_absent() {
    let named = Config::load_or_default("no/such/tenderbus.toml");
    assert!(matches!(named, Err(ConfigError::Missing(_))));
    let defaults = Config::load_or_default(DEFAULT_PATH).unwrap();
    assert!(matches!(
        defaults.require_agents(),
        Err(ConfigError::Missing(_))
    ));
}
