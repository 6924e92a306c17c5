use super::*;

const GOOD: Facts = Facts {
    verdict: Verdict::Pass,
    escrowed: false,
    auto_approve: true,
    within_ceiling: true,
    reposts_left: 0,
};

fn settled(tables: &Tables, change: impl FnOnce(&mut Facts)) -> (u32, &'static str) {
    let mut facts = GOOD;
    change(&mut facts);
    let settlement = tables.settle(&facts);
    (settlement.row, settlement.action().name())
}

#[test]
fn each_standard_row_fires() {
    let tables = Tables::default();
    let failed = |escrowed, reposts_left| {
        settled(&tables, |facts| {
            facts.verdict = Verdict::Fail;
            (facts.escrowed, facts.reposts_left) = (escrowed, reposts_left);
        })
    };
    let above_ceiling = |escrowed| {
        settled(&tables, |facts| {
            (facts.escrowed, facts.within_ceiling) = (escrowed, false);
        })
    };
    let with_verdict = |verdict| settled(&tables, |facts| facts.verdict = verdict);
    assert_eq!(with_verdict(Verdict::Pending), (1, "wait"));
    assert_eq!(failed(false, 1), (2, "refund_repost"));
    assert_eq!(failed(true, 2), (2, "refund_repost"));
    assert_eq!(failed(false, 0), (3, "fail"));
    assert_eq!(failed(true, 0), (4, "manual_review"));
    assert_eq!(
        settled(&tables, |facts| facts.auto_approve = false),
        (5, "manual_review")
    );
    assert_eq!(above_ceiling(true), (6, "manual_review"));
    assert_eq!(above_ceiling(false), (7, "auto_release"));
    assert_eq!(with_verdict(Verdict::Pass), (7, "auto_release"));
    assert_eq!(with_verdict(Verdict::Unchecked), (7, "auto_release"));
}

#[test]
fn the_ceiling_steps_up_at_each_boundary() {
    // With 790 attempts, a pass is worth exactly one point.
    let at = |score: u64| Tables::default().ceiling(score - 300, 790).dollars();
    let scores = [300, 874, 875, 949, 950, 1074, 1075];
    assert_eq!(scores.map(at), [50.0, 50.0, 60.0, 60.0, 75.0, 75.0, 100.0]);
}

#[test]
fn credit_scores_round_down() {
    assert_eq!(credit_score(0, 0), 300);
    assert_eq!(credit_score(1, 1), 372);
    assert_eq!(credit_score(26, 26), 877);
    assert_eq!(credit_score(u64::MAX, u64::MAX), 1099);
}

#[test]
fn a_replaced_table_is_the_one_that_runs_and_is_shown() {
    let mut tables = Tables::default();
    let rows = [["fail", "-", "-", "-", "<=1", "fail"]];
    tables.set_settlement(&rows).unwrap();
    tables.set_ceiling(&[[">400", "0.5"]]).unwrap();

    assert_eq!(settled(&tables, |_| ()), (0, "manual_review"));
    assert_eq!(
        settled(&tables, |facts| facts.verdict = Verdict::Fail),
        (1, "fail")
    );
    assert_eq!(tables.ceiling(0, 0), Money::ZERO);
    assert_eq!(tables.ceiling(9, 9).dollars(), 0.5);
    let shown: Value = serde_json::from_str(&tables.to_json()).unwrap();
    assert_eq!(shown[0]["rows"][0]["reposts_left"], "<=1");
    assert_eq!(
        shown[1]["rows"],
        json!([{"row": 1, "credit_score": ">400", "ceiling": 0.5}])
    );
}

#[test]
fn a_bad_cell_is_named_with_its_row_and_the_forms_that_it_may_take() {
    let error = |row: &[&str]| {
        let rows = [&STANDARD_SETTLEMENT[0][..], row];
        let refused = Tables::default().set_settlement(&rows);
        refused.unwrap_err().to_string()
    };
    assert_eq!(
        error(&["passed", "-", "-", "-", "-", "wait"]),
        "row 2 of the settlement table has verdict = \"passed\"; write -, pending, fail, pass"
    );
    assert!(error(&["pass", "wait"]).contains("has 2 cells"));
    assert!(error(&["pass", "-", "-", "-", "-", "pay"]).contains("auto_release"));
    for cell in ["", "<0", "[5..1]", "[1..5", ">=-1", "1.5", "true"] {
        assert!(error(&["pass", "-", "-", "-", cell, "wait"]).contains("reposts_left"));
    }
    assert!(Tables::default().set_ceiling(&[["-", "NaN"]]).is_err());
}
