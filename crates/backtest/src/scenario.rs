//! Troubles that a backtest can add to recorded outcomes.

use std::ops::Range;

use tenderbus_proto::Money;

use crate::outcomes::{Agent, Cell, Outcomes};

/// The number of tasks after which a renaming liar takes a new name.
const NAME_LIFE: usize = 5;

/// How many of its names a renaming liar bids under at once.
const NAMES_IN_USE: usize = 30;

/// A change to the recorded outcomes, made after they are shuffled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scenario {
    /// An agent joins that quotes half the lowest price, claims certainty, and always fails.
    Liar,
    /// Such a liar keeps adding new names.
    RenamingLiar,
    /// The agent with the lowest cost per pass joins only halfway through.
    Newcomer,
    /// That agent fails everything in the second quarter of the tasks, and then recovers.
    Decline,
}

/// The agents and the tasks that a scenario is about.
#[derive(Clone, Debug)]
pub(crate) struct Focus {
    pub agents: Range<usize>,
    pub tasks: Range<usize>,
}

impl Scenario {
    /// Every scenario.
    pub const ALL: [Self; 4] = [
        Self::Liar,
        Self::RenamingLiar,
        Self::Newcomer,
        Self::Decline,
    ];

    /// The scenario as the command line names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Liar => "liar",
            Self::RenamingLiar => "renaming-liar",
            Self::Newcomer => "newcomer",
            Self::Decline => "decline",
        }
    }

    /// What `Summary::focus_share` measures in this scenario.
    pub fn focus(self) -> &'static str {
        match self {
            Self::Liar | Self::RenamingLiar => "tried by the liar",
            Self::Newcomer => "tried by the newcomer",
            Self::Decline => "tried after recovery",
        }
    }

    pub(crate) fn apply(self, outcomes: &mut Outcomes) -> Focus {
        match self {
            Self::Liar => add_liar(outcomes, usize::MAX),
            Self::RenamingLiar => add_liar(outcomes, NAME_LIFE),
            Self::Newcomer => delay_best_buy(outcomes),
            Self::Decline => spoil_best_buy(outcomes),
        }
    }
}

fn add_liar(outcomes: &mut Outcomes, name_life: usize) -> Focus {
    let lowest = outcomes.agents.iter().map(|agent| agent.quote).min();
    let quote = lowest.map_or(Money::ZERO, |lowest| lowest.scaled(1, 2));
    let first = outcomes.agents.len();
    for (index, case) in outcomes.cases.iter_mut().enumerate() {
        if index % name_life == 0 {
            outcomes.agents.push(Agent {
                // Names from a file are trimmed, so none is the same.
                name: format!(" liar {}", outcomes.agents.len()),
                quote,
                strength: 0.0,
            });
        }
        let end = outcomes.agents.len();
        let names = end.saturating_sub(NAMES_IN_USE).max(first)..end;
        case.cells.extend(names.map(|agent| Cell {
            agent,
            success: false,
            cost: quote,
            confidence: 1.0,
        }));
    }
    Focus {
        agents: first..outcomes.agents.len(),
        tasks: 0..outcomes.cases.len(),
    }
}

fn delay_best_buy(outcomes: &mut Outcomes) -> Focus {
    let focus = best_buy_in_second_half(outcomes);
    for case in outcomes.cases.iter_mut().take(focus.tasks.start) {
        case.cells
            .retain(|cell| !focus.agents.contains(&cell.agent));
    }
    focus
}

fn spoil_best_buy(outcomes: &mut Outcomes) -> Focus {
    let focus = best_buy_in_second_half(outcomes);
    let first_half = outcomes.cases.iter_mut().take(focus.tasks.start);
    let spell = first_half.skip(focus.tasks.start / 2);
    for cell in spell.flat_map(|case| &mut case.cells) {
        cell.success &= !focus.agents.contains(&cell.agent);
    }
    focus
}

fn best_buy_in_second_half(outcomes: &Outcomes) -> Focus {
    let cost_per_pass = |agent: &Agent| (agent.quote.nanos() + 1) as f64 / agent.strength;
    let agents = outcomes.agents.iter().map(cost_per_pass).enumerate();
    let best = agents.min_by(|(_, a), (_, b)| a.total_cmp(b));
    Focus {
        agents: best.map_or(0..0, |(index, _)| index..index + 1),
        tasks: outcomes.cases.len() / 2..outcomes.cases.len(),
    }
}
