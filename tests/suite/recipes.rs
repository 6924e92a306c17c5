//! The commands of each page under `docs/recipes`, typed into one shell as they stand.

use std::{env, fs};

use tenderbus_tests::{Process, Sandbox, binary, free_port, repository};

/// Follows a page, and returns what its commands printed. Each line that the page shows as output
/// must be among that.
async fn follow(page: &str) -> String {
    let sandbox = Sandbox::empty();
    let (model_port, gateway_port) = (free_port().to_string(), free_port().to_string());
    let on_free_ports = |text: &str| {
        (text.replace(":4000", &format!(":{gateway_port}"))).replace("8099", &model_port)
    };
    let mut git = sandbox.program("git", &["ls-files", "examples"]);
    let files = git.current_dir(repository()).output().unwrap().stdout;
    for name in String::from_utf8(files).unwrap().lines() {
        let text = fs::read_to_string(repository().join(name)).unwrap();
        sandbox.write(name, on_free_ports(&text));
    }

    let page = fs::read_to_string(repository().join("docs/recipes").join(page)).unwrap();
    let blocks = page.split("```console\n").skip(1);
    let lines = blocks.flat_map(|block| block.lines().take_while(|line| *line != "```"));
    let (commands, shown): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("$ "));
    let mut script =
        "set -eo pipefail; trap 'kill $(jobs -p) 2>&- || true; wait' EXIT\n".to_owned();
    for command in commands {
        // A person types more slowly than a server starts.
        let is_ready = match command {
            _ if command.contains("stand_in") => "(: </dev/tcp/127.0.0.1/8099) 2>&-",
            _ if !command.ends_with('&') => "true",
            _ => "[ -e .tenderbus/connection.json ]",
        };
        script += &format!(
            "{}\nuntil {is_ready}; do sleep 0.1; done\n",
            command.trim_start_matches("$ ")
        );
    }
    let mut bash = sandbox.program("bash", &["-c", &on_free_ports(&script)]);
    let folder = binary("tenderbus").with_file_name("");
    bash.env(
        "PATH",
        format!("{}:{}", folder.display(), env::var("PATH").unwrap()),
    );
    bash.env("no_proxy", "127.0.0.1");
    let printed = Process::start(&mut bash).finish().await.exited(0).stdout;
    for line in shown {
        assert!(printed.lines().any(|it| it == line), "{line}\n{printed}");
    }
    printed
}

#[tokio::test]
async fn only_what_the_local_model_fails_is_paid_for() {
    let printed = follow("local-first.md").await;
    let rows = printed
        .lines()
        .map(|it| Vec::from_iter(it.split_whitespace()));
    let paid = rows.filter(|row| row.contains(&"verified") && row.contains(&"paid"));
    assert_eq!(
        Vec::from_iter(paid.map(|row| row[0])),
        ["t3", "t7"],
        "{printed}"
    );
}

#[tokio::test]
async fn coding_agents_leave_patches_that_apply() {
    let printed = follow("coding-agent.md").await;
    assert!(
        printed.contains("5 done (5 verified)") && printed.contains("1 file changed"),
        "{printed}"
    );
}

#[tokio::test]
async fn invoices_come_back_as_columns() {
    let printed = follow("extraction.md").await;
    assert!(
        printed.contains("30 done (30 verified)") && printed.contains(",USD,94.50"),
        "{printed}"
    );
}

#[tokio::test]
async fn a_queues_job_runs_as_a_task() {
    assert!(follow("from-a-queue.md").await.contains(r#"{"words": 3}"#));
}

#[tokio::test]
async fn a_key_with_a_budget_reaches_the_models() {
    assert!(follow("from-litellm.md").await.contains("paid,"));
}
