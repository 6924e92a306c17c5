use std::fs::{self, File};
use std::path::Path;

use super::*;

const PATIENT: Limits = Limits {
    timeout: Duration::from_secs(120),
    stdout: Keep::UpTo(8 << 20),
};

async fn shell(script: &str, stdin: &[u8], limits: Limits) -> Finished {
    let runner = Runner::new(&Config::default());
    let mut command = runner.command("sh");
    command.args(["-c", script]);
    runner.run(&mut command, stdin, limits).await.unwrap()
}

async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENT.timeout, wait).await.unwrap();
}

fn has_ended(pid: &[u8]) -> bool {
    let mut ps = std::process::Command::new("ps");
    ps.args(["-o", "stat=", "-p", str::from_utf8(pid).unwrap().trim()]);
    matches!(ps.output().unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
}

#[tokio::test]
async fn large_input_blocks_nothing_whether_or_not_it_is_read() {
    let input = vec![b'x'; 4 << 20];
    assert!(shell("cat", &input, PATIENT).await.stdout == input);
    let deaf = shell("echo done", &input, PATIENT).await;
    assert_eq!((deaf.end.code(), &*deaf.stdout), (Some(0), &b"done\n"[..]));
}

#[tokio::test]
async fn endless_stdout_is_cut_short_and_long_stderr_keeps_its_end() {
    assert_eq!(
        shell("yes", b"", PATIENT).await.end,
        End::Overflowed(8 << 20)
    );
    let noisy = shell("seq 100000 >&2; exit 3", b"", PATIENT).await;
    let words = noisy.last_words();
    assert_eq!(noisy.end.to_string(), "exit 3");
    assert!(words.starts_with('…') && words.ends_with("\n100000") && words.len() < 2000);
}

#[tokio::test]
async fn children_end_with_their_command() {
    let exited = shell("sleep 600 & echo $!", b"", PATIENT).await;
    assert_eq!(exited.end.code(), Some(0));
    eventually(|| has_ended(&exited.stdout)).await;
}

#[tokio::test]
async fn a_command_that_closes_its_pipes_still_times_out() {
    let timeout = Duration::from_millis(100);
    let limits = Limits { timeout, ..PATIENT };
    let finished = shell("exec sleep 600 <&- >&- 2>&-", b"", limits).await;
    assert_eq!(finished.end, End::TimedOut(timeout));
}

#[tokio::test]
async fn the_watchdog_kills_the_groups_that_are_left_and_removes_the_scratch() {
    let scratch = tempfile::tempdir().unwrap();
    let watchdog = Watchdog::start(Command::new("/bin/sh"), scratch.path()).unwrap();
    let sleeper = || Command::new("sleep").arg("600").process_group(0).spawn();
    let mut children = [(); 3].map(|()| sleeper().unwrap());
    let [first, second, third] = children.each_ref().map(|it| watchdog.guard(it).unwrap());
    drop(second);
    std::mem::forget((first, third));
    drop(watchdog);
    for child in &mut children {
        let status = timeout(PATIENT.timeout, child.wait()).await.unwrap();
        assert_eq!(status.unwrap().code(), None);
    }
    eventually(|| !scratch.path().exists()).await;
}

#[tokio::test]
async fn a_missing_program_is_a_lasting_fault() {
    let runner = Runner::new(&Config::default());
    let mut command = runner.command("./no-such-agent");
    let error = runner.run(&mut command, b"", PATIENT).await.unwrap_err();
    assert!(error.is_lasting() && error.to_string().contains("no-such-agent"));
}

#[test]
fn only_abandoned_scratch_is_swept() {
    let parent = tempfile::tempdir().unwrap();
    let names = ["tenderbus-scratch-held", "tenderbus-scratch-left", "other"];
    let paths = names.map(|name| parent.path().join(name));
    paths.iter().for_each(|path| fs::create_dir(path).unwrap());
    let held = File::open(&paths[0]).unwrap();
    held.lock().unwrap();
    scratch::sweep(parent.path());
    assert_eq!(
        paths.each_ref().map(|it| Path::exists(it)),
        [true, false, true]
    );
}
