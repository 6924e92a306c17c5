//! The folders under `examples/`, run as their pages say.

use tenderbus_tests::{Finished, Sandbox, repository};

async fn run(sandbox: &Sandbox, example: &str, args: &str) -> Finished {
    let data = sandbox.data();
    let mut command = sandbox.command("tenderbus", &["run", "--data", data.to_str().unwrap()]);
    command
        .args(args.split(' '))
        .current_dir(repository().join("examples").join(example));
    tenderbus_tests::Process::start(&mut command)
        .finish()
        .await
        .exited(0)
}

#[tokio::test]
async fn the_demo_reposts_failures_and_saves_money() {
    let demo = run(&Sandbox::empty(), "demo", "tasks.csv --json").await;
    let records = demo.json();
    assert_eq!(records.len(), 120);
    assert!(records.iter().all(|record| record["verified"] == true));
    assert!(
        records
            .iter()
            .any(|record| record["attempts"][0]["verdict"] == "fail")
    );
    let cost: f64 = records
        .iter()
        .map(|record| record["cost"].as_f64().unwrap())
        .sum();
    assert!(
        cost < 1.2,
        "{cost} is over half of what the dearest agent would charge"
    );
    assert!(
        demo.stderr.contains("scholar, would have charged $2.40"),
        "{}",
        demo.stderr
    );
}

#[tokio::test]
async fn the_invoices_are_extracted_beside_their_rows() {
    let sandbox = Sandbox::empty();
    let flags = "--template-file prompt.txt --id invoice_no --attach scan --schema invoice.json --budget 1 --deadline 16h";
    let out = sandbox.path("results.csv");
    run(
        &sandbox,
        "invoices",
        &format!("invoices.csv {flags} --out {}", out.display()),
    )
    .await;
    let results = sandbox.read("results.csv");
    let lines: Vec<_> = results.lines().collect();
    assert_eq!(
        (lines.len(), lines[0]),
        (
            31,
            "invoice_no,text,scan,state,agent,cost,output,currency,total"
        )
    );
    for (row, agent, ending) in [
        (1, ",done,", ",USD,94.50"),
        (6, ",done,", ",EUR,842.16"),
        (10, ",done,scanner,", ",GBP,1971.84"),
    ] {
        assert!(
            lines[row].contains(agent) && lines[row].ends_with(ending),
            "{}",
            lines[row]
        );
    }
    assert!(results.contains(",done,local,0,"));
}
