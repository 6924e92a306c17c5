use crate::{Attachment, Money, PlanStep, StepKind, Task};

impl Task {
    /// Whether a plan started it.
    pub fn is_step(&self) -> bool {
        self.spec.step.is_some()
    }

    /// Whether it is a plan or a review step: no agent bids on it, and its children do its work.
    pub fn is_conducted(&self) -> bool {
        self.spec.plan.is_some() || self.spec.step.as_ref().is_some_and(|it| it.gates.is_some())
    }

    /// For a step, the most that it may spend.
    pub fn amount(&self) -> Money {
        let terms = self.spec.terms.as_ref();
        terms.and_then(|terms| terms.max_cost).unwrap_or_default()
    }
}

impl PlanStep {
    /// The step of the written plan whose amount this one spends.
    pub fn top_level(&self) -> &str {
        self.name.split(['/', '.']).next().unwrap_or_default()
    }
}

impl StepKind {
    /// Every kind.
    pub const ALL: [Self; 5] = [
        Self::Work,
        Self::Review,
        Self::Assemble,
        Self::Subcontract,
        Self::Vote,
    ];

    /// The name that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Work => "work",
            Self::Review => "review",
            Self::Assemble => "assemble",
            Self::Subcontract => "subcontract",
            Self::Vote => "vote",
        }
    }

    /// The kind that `word` stands for where a domain could stand.
    pub fn of_word(word: &str) -> Self {
        let named = Self::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(word));
        named.unwrap_or(Self::Work)
    }
}

impl Attachment {
    /// The media type of an encoded [`crate::Folder`].
    pub const FOLDER: &str = "application/vnd.tenderbus.folder";

    /// Whether it is an input folder, which an agent reads on demand.
    pub fn is_folder(&self) -> bool {
        self.media_type == Self::FOLDER
    }
}
