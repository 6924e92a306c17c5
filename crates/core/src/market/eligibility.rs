//! Who may bid on a task. Code decides this, never a model.

use tenderbus_proto::{Attachment, Cause, Exclusion, Profile, Relay, State, Task};

use super::Market;
use super::policy::Policy;
use super::pricing::Size;
use super::roster::{Agent, AgentId};
use crate::domain;

/// The known agents, split by whether they could take a task if they were up and affordable.
#[derive(Debug, Default)]
pub(super) struct Screening {
    pub suitable: Vec<Suitable>,
    pub excluded: Vec<Exclusion>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Suitable {
    pub id: AgentId,
    /// How many parts of the task's domain the agent names.
    pub specificity: usize,
}

/// What a task asks of its agent.
pub(super) struct Needs<'a> {
    task: &'a Task,
    policy: Policy<'a>,
    size: Size,
    /// `review.DOMAIN`, for a review.
    review_domain: Option<String>,
    /// Agents that must stay out, because of their part in a related task.
    involved: Vec<&'a str>,
}

pub(super) fn exclusion(agent: &Agent, cause: Cause, detail: impl Into<String>) -> Exclusion {
    Exclusion {
        agent: agent.profile.name.clone(),
        cause: cause.into(),
        detail: detail.into(),
    }
}

impl Market {
    pub(super) fn screen(&self, task: &Task) -> Screening {
        self.screen_for(&Needs {
            task,
            policy: self.policy(task),
            size: Size::of_next_attempt(task),
            review_domain: task.is_review().then(|| review_domain(task)),
            involved: self.involved(task),
        })
    }

    /// The agents that could review `task`, were `author` to do it.
    pub(super) fn screen_reviewers(&self, task: &Task, author: &str) -> Screening {
        let mut review = Task::default();
        review.spec.domain.clone_from(&task.spec.domain);
        review.spec.terms = Some(Box::new(self.inherited_terms(task)));
        let earlier = task.attempts.iter().map(|attempt| attempt.agent.as_str());
        self.screen_for(&Needs {
            task: &review,
            policy: self.policy(&review),
            size: Size::of(&task.spec),
            review_domain: Some(review_domain(task)),
            involved: earlier.chain([author]).collect(),
        })
    }

    fn screen_for(&self, needs: &Needs) -> Screening {
        let mut screening = Screening::default();
        let mut generalists = Vec::new();
        for (id, agent) in self.roster.iter() {
            let as_reviewer = needs.as_reviewer(&agent.profile);
            let fit = as_reviewer.or_else(|| needs.specificity(&agent.profile));
            match (fit, needs.obstacle(&agent.profile)) {
                (None, _) => screening.excluded.push(exclusion(agent, Cause::Domain, "")),
                (_, Some((cause, why))) => screening.excluded.push(exclusion(agent, cause, why)),
                (Some(specificity), None) => {
                    let is_second_best = needs.review_domain.is_some() && as_reviewer.is_none();
                    let list = if is_second_best {
                        &mut generalists
                    } else {
                        &mut screening.suitable
                    };
                    list.push(Suitable { id, specificity });
                }
            }
        }
        if screening.suitable.is_empty() {
            screening.suitable = generalists;
        } else {
            let passed_over = generalists.iter().filter_map(|it| self.roster.get(it.id));
            screening
                .excluded
                .extend(passed_over.map(|it| exclusion(it, Cause::NotReviewer, "")));
        }
        screening
    }

    /// The agents at work on an ancestor and, for a review, all who have worked on its parent.
    pub(super) fn involved<'a>(&'a self, task: &'a Task) -> Vec<&'a str> {
        let ancestors = self.book.lineage(task).skip(1);
        let working = ancestors
            .filter(|it| it.state() == State::Working)
            .filter_map(Task::agent);
        let review = task.spec.errand.as_ref().filter(|it| it.is_review);
        let reviewed = review.and_then(|it| self.book.task(it.parent));
        let authors = reviewed
            .iter()
            .flat_map(|it| &it.attempts)
            .map(|it| it.agent.as_str());
        let barred = task
            .spec
            .errand
            .iter()
            .flat_map(|it| &it.barred)
            .map(String::as_str);
        working.chain(authors).chain(barred).collect()
    }
}

/// How many parts of its domain an agent names, if it could take a task that has no family.
pub(super) fn fit(task: &Task, policy: Policy, profile: &Profile) -> Option<usize> {
    let needs = Needs {
        task,
        policy,
        size: Size::of(&task.spec),
        review_domain: None,
        involved: Vec::new(),
    };
    needs
        .specificity(profile)
        .filter(|_| needs.obstacle(profile).is_none())
}

fn review_domain(task: &Task) -> String {
    format!("review.{}", task.spec.domain)
}

impl Needs<'_> {
    /// Listing `*` does not make an agent a reviewer by trade.
    fn as_reviewer(&self, profile: &Profile) -> Option<usize> {
        domain::specificity(&profile.domains, self.review_domain.as_ref()?).filter(|&it| it > 0)
    }

    /// A ballot goes to the agent that it names, whatever that agent's domains.
    fn specificity(&self, profile: &Profile) -> Option<usize> {
        let served = domain::specificity(&profile.domains, &self.task.spec.domain);
        served.or(self.task.is_sealed().then_some(0))
    }

    fn obstacle(&self, profile: &Profile) -> Option<(Cause, String)> {
        let (task, name) = (self.task, profile.name.as_str());
        let listed = self.policy.agents();
        let is_named = match task.revision_request() {
            Some(_) => task.agent() == Some(name),
            None => listed.is_empty() || listed.iter().any(|it| it == name),
        };
        let role = self.policy.role().filter(|_| self.policy.assigns_by_role());
        let tokens = self.size.for_agent(profile).tokens;
        let (cause, detail) = if !is_named {
            (Cause::NotListed, String::new())
        } else if self.involved.contains(&name) {
            (Cause::Involved, String::new())
        } else if task.has_used_up(name) {
            (Cause::FailedBefore, String::new())
        } else if self.policy.zdr() && !profile.zdr {
            (Cause::Zdr, String::new())
        } else if let Some(role) = role.filter(|role| !profile.has_role(role)) {
            (Cause::Role, role.to_owned())
        } else if let Some(name) =
            (task.spec.connectors.iter()).find(|it| !profile.connectors.contains(it))
        {
            (Cause::Unsupported, format!("the connector {name:?}"))
        } else if let Some(what) = unsupported(task, profile) {
            (Cause::Unsupported, what.to_owned())
        } else {
            let window = profile
                .context_tokens
                .filter(|&window| tokens > window.into())?;
            (
                Cause::Context,
                format!("about {tokens} tokens against a window of {window}"),
            )
        };
        Some((cause, detail))
    }
}

fn unsupported(task: &Task, profile: &Profile) -> Option<&'static str> {
    let has = |is_kind: fn(&Attachment) -> bool| task.spec.files.iter().any(is_kind);
    let relays = |needs: fn(&Relay) -> bool| task.spec.relay.as_deref().is_some_and(needs);
    [
        (
            "images",
            !profile.accepts_images && (has(Attachment::is_image) || relays(|it| it.images > 0)),
        ),
        (
            "PDF files",
            !profile.accepts_pdf && (has(Attachment::is_pdf) || relays(|it| it.pdfs > 0)),
        ),
        (
            "tools",
            !profile.accepts_tools && relays(|it| it.offers_tools),
        ),
        (
            "a gateway's requests",
            !profile.accepts_relays && task.is_relayed(),
        ),
        (
            "input folders",
            profile.lacks_tools && has(Attachment::is_folder),
        ),
        (
            "workspaces",
            !profile.edits_workspaces && !task.spec.workspace.is_empty(),
        ),
    ]
    .into_iter()
    .find_map(|(what, is_lacking)| is_lacking.then_some(what))
}
