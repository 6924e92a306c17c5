//! The memory and open files of the lasting processes, and whether those grow.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use crate::Schedule;
use crate::faults::FAILOVERS_UNTIL;

/// The parts of the run that are compared.
const EARLY: Range<f64> = FAILOVERS_UNTIL + 0.1..FAILOVERS_UNTIL + 0.25;
const LATE: Range<f64> = 0.85..1.0;
/// In a shorter run, the solicitor's cache of the journal is still filling.
const SHORTEST_RUN: Duration = Duration::from_secs(30 * 60);

/// What the solicitor keeps for each finished task, with its share of its batch.
const BYTES_PER_TASK: f64 = 100.0;
/// What allocators and connection pools vary by.
const SPARE_KIB: f64 = 4096.0;
const SPARE_FILES: f64 = 8.0;

pub struct Footprints(Vec<Footprint>);

struct Footprint {
    name: &'static str,
    pid: u32,
    samples: Vec<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    progress: f64,
    kib: f64,
    files: f64,
}

impl Footprints {
    pub fn of(processes: Vec<(&'static str, u32)>) -> Self {
        let footprint = |(name, pid)| Footprint {
            name,
            pid,
            samples: Vec::new(),
        };
        Self(processes.into_iter().map(footprint).collect())
    }

    /// Takes 600 samples, and prints every tenth.
    pub async fn watch(&mut self, schedule: Schedule) {
        for number in (0_u32..).take_while(|_| !schedule.is_over()) {
            let lines = self.0.iter_mut().map(|it| it.sample(schedule.progress()));
            let line = lines.collect::<Vec<_>>().join(", ");
            if number.is_multiple_of(10) {
                schedule.note(format_args!("MiB/files: {line}"));
            }
            tokio::time::sleep(schedule.length / 600).await;
        }
    }

    /// Prints each process's growth, and returns whether all were flat.
    pub fn judge(&self, tasks: u64, length: Duration) -> bool {
        let tasks_between = tasks as f64 * (LATE.start - EARLY.start);
        println!("\n| Process | MiB early | MiB late | MiB allowed | Files early | Files late |");
        println!("|---|---|---|---|---|---|");
        let verdicts: Vec<_> = self.0.iter().map(|it| it.judge(tasks_between)).collect();
        let (memory, files): (Vec<_>, Vec<_>) = verdicts.into_iter().unzip();
        let say = |what, verdicts: Vec<bool>| {
            let is_flat = verdicts.into_iter().all(|it| it);
            println!("{what}: {}", if is_flat { "flat" } else { "GROWING" });
            is_flat
        };
        let files_are_flat = say("Open files", files);
        if length < SHORTEST_RUN {
            println!("SKIPPED: the verdict on memory, since caches fill for the first minutes");
            return files_are_flat;
        }
        say("Memory", memory) && files_are_flat
    }
}

impl Footprint {
    fn sample(&mut self, progress: f64) -> String {
        let Self { name, pid, .. } = *self;
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let anonymous = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
        let anonymous = anonymous.unwrap_or_else(|| panic!("the {name} has exited"));
        let kib: f64 = anonymous.trim_end_matches("kB").trim().parse().unwrap();
        let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as f64;
        self.samples.push(Sample {
            progress,
            kib,
            files,
        });
        format!("{name} {:.1}/{files}", kib / 1024.0)
    }

    /// Whether its memory was flat, and whether its open files were.
    fn judge(&self, tasks_between: f64) -> (bool, bool) {
        let [kib, late_kib] = [EARLY, LATE].map(|part| self.median(part, |it| it.kib));
        let [files, late_files] = [EARLY, LATE].map(|part| self.median(part, |it| it.files));
        let kept = match self.name {
            "solicitor" => tasks_between * BYTES_PER_TASK / 1024.0,
            _ => 0.0,
        };
        let allowed = kib + kept + SPARE_KIB;
        let mib = [kib, late_kib, allowed].map(|kib| format!("{:.1}", kib / 1024.0));
        let (name, mib) = (self.name, mib.join(" | "));
        println!("| {name} | {mib} | {files} | {late_files} |");
        (late_kib <= allowed, late_files <= files + SPARE_FILES)
    }

    fn median(&self, part: Range<f64>, measure: fn(&Sample) -> f64) -> f64 {
        let within = self.samples.iter().filter(|it| part.contains(&it.progress));
        let mut values: Vec<_> = within.map(measure).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    }
}
