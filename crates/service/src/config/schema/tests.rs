use serde_json::json;
use tenderbus_formats::terms;

use super::super::tests::parse;
use super::*;

const AGENT: &str = "[[agent]]\nname = 'a'\ndomains = ['*']\n";
const MODEL: &str =
    "[[agent]]\nname = 'a'\ndomains = ['*']\nurl = 'http://localhost'\nmodel = 'm'\n";

fn fits(text: &str) -> bool {
    let config: Value = toml::from_str(text).unwrap();
    jsonschema::is_valid(&json_schema(), &config)
}

#[test]
fn every_key_is_described() {
    fn walk(schema: &Value) -> usize {
        let keys = schema["properties"].as_object().into_iter().flatten();
        let within = |(key, value): (&String, &Value)| {
            assert!(value["description"].is_string(), "{key}");
            1 + walk(value) + walk(&value["items"]) + walk(&value["additionalProperties"])
        };
        keys.map(within).sum()
    }
    assert!(jsonschema::meta::is_valid(&json_schema()));
    assert!(walk(&json_schema()) > 100);
}

#[test]
fn the_market_takes_every_term_of_a_task() {
    let keys = keys::<Market>();
    assert!(
        terms::NAMES
            .iter()
            .all(|name| keys.contains(&name.to_string()))
    );
}

#[test]
fn the_reader_takes_every_choice_that_the_schema_offers() {
    let (schema, mut tried) = (json_schema(), 0);
    for (table, start) in [
        ("agent/items", MODEL),
        ("market", "[market]\n"),
        ("wallet/items", "[[wallet]]\nname = 'w'\nbalance = 1\n"),
        ("webhook", "[webhook]\nurl_env = 'URL'\n"),
    ] {
        let keys = schema.pointer(&format!("/properties/{table}/properties"));
        for (key, value) in keys.unwrap().as_object().unwrap() {
            let lists =
                [value, &value["items"], &value["anyOf"][0]].map(|it| it["enum"].as_array());
            for choice in lists.into_iter().flatten().flatten() {
                let choice = if value["type"] == "array" {
                    &json!([choice])
                } else {
                    choice
                };
                parse(&format!("{start}{key} = {choice}")).unwrap();
                tried += 1;
            }
        }
    }
    assert!(tried > 20);
}

#[test]
fn the_schema_and_the_reader_refuse_alike() {
    assert!(fits(MODEL) && fits(&format!("{AGENT}command = ['x']\necho = false")));
    for text in [
        "agents = []".into(),
        "[agent]\nname = 'a'".into(),
        AGENT.into(),
        format!("{AGENT}url = 'http://localhost'"),
        format!("{AGENT}command = 'make test'"),
        format!("{MODEL}command = ['x']"),
        format!("{MODEL}slot = 2"),
        format!("{MODEL}slots = 0"),
        format!("{MODEL}timeout = '500'"),
        format!("{MODEL}quality = 80"),
        format!("{MODEL}price = 0.01"),
        format!("{MODEL}price = {{ input = 1 }}"),
        format!("{MODEL}price = {{ task = -1 }}"),
        format!("{MODEL}api_key_env = 'sk-123'"),
        "[check.t]\ntimeout = '1s'".into(),
        "[market]\nrule = 'best'".into(),
        "[market]\nreposts = 11".into(),
        "[market]\nrepost = 1".into(),
        "[[wallet]]\nname = 'w'".into(),
        "[connector.c]".into(),
    ] {
        assert!(!fits(&text) && parse(&text).is_err(), "{text}");
    }
}
