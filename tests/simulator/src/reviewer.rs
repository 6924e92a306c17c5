//! The reviewer desk: checks results, and has them peer-reviewed through errands.

use tenderbus_core::book::{Book, Slot};
use tenderbus_proto::{Conclusion, Errand, Finding, Findings, State, Submit, Task, TaskSpec};

use crate::network::{Input, Network};

/// Answers what it can of `jobs`. Like the real desk it keeps nothing, and finds the errands of an
/// earlier try by their ids.
pub fn take_jobs(net: &mut Network, book: &Book, jobs: &[Task]) {
    let findings = jobs.iter().filter_map(|task| {
        let conclusion = conclude(net, book, task)?;
        Some(Finding {
            ticket: task.ticket(),
            conclusion: conclusion.into(),
            note: "a note".into(),
            ..Finding::default()
        })
    });
    let findings = Findings {
        findings: findings.collect(),
        in_hand: Vec::new(),
        ..Findings::default()
    };
    net.input(Input::Findings(findings));
}

fn conclude(net: &mut Network, book: &Book, task: &Task) -> Option<Conclusion> {
    let is_good = task
        .output
        .as_ref()
        .is_some_and(|output| output.text.ends_with("good"));
    if task.spec.review.is_none() {
        return Some(if is_good {
            Conclusion::Pass
        } else {
            Conclusion::Fail
        });
    }
    let id = format!("review of {}.{}", task.number.0, task.serial);
    match book.index().get(&task.account, "", &id) {
        Some(Slot::Closed(review)) if review.state() != State::Done => Some(Conclusion::Unresolved),
        Some(Slot::Closed(_)) => Some(if is_good {
            Conclusion::Pass
        } else {
            Conclusion::Revise
        }),
        _ => {
            let errand = Errand {
                parent: task.number,
                is_review: true,
                ..Errand::default()
            };
            let domain = task.spec.domain.clone();
            let review = TaskSpec {
                id,
                domain,
                errand: Some(errand.into()),
                ..TaskSpec::new("review this")
            };
            net.input(Input::Errand(Submit {
                tasks: vec![review],
                ..Submit::default()
            }));
            None
        }
    }
}
