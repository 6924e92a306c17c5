//! What a key allows, laid over every task that comes with it, through whichever door.

use tenderbus_proto::{Money, TaskSpec};

use super::ApiKey;

/// A task asks for more than its key allows.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Forbidden(String);

impl Forbidden {
    fn new(why: impl Into<String>) -> Self {
        Self(why.into())
    }
}

/// Fills in the key's wallet, agents, value and `zdr`, or refuses a task that asks for more.
pub fn apply(key: &ApiKey, spec: &mut TaskSpec) -> Result<(), Forbidden> {
    if !is_limited(key) && key.value.is_none() {
        return Ok(());
    }
    if key.wallet.is_some() && !spec.parent.is_empty() {
        return Err(Forbidden::new(
            "a key with a wallet cannot spend a parent's budget",
        ));
    }
    let terms = spec.terms.get_or_insert_default();
    if let Some(wallet) = &key.wallet {
        let steps = spec
            .plan
            .iter()
            .flat_map(|plan| &plan.steps)
            .map(|step| &step.details);
        let details = steps.chain(spec.plan.as_ref().map(|plan| &plan.details));
        let of_steps = details
            .map(|it| &it.payer)
            .filter(|payer| !payer.is_empty());
        let own = &*terms.payer.get_or_insert_with(|| wallet.clone());
        if of_steps.chain([own]).any(|payer| payer != wallet) {
            return Err(Forbidden::new(format!(
                "this key pays from the wallet {wallet:?} alone"
            )));
        }
    }
    let voters = spec
        .vote
        .iter()
        .flat_map(|vote| vote.voters.iter().chain([&vote.moderator]));
    let forbidden = terms
        .agents
        .iter()
        .chain(voters)
        .find(|name| !name.is_empty() && !may_use(key, name));
    if let Some(name) = forbidden {
        return Err(Forbidden::new(format!(
            "this key may not use the agent {name:?}"
        )));
    }
    if !key.agents.is_empty() && (spec.review.is_some() || spec.plan.is_some()) {
        return Err(Forbidden::new(
            "a key that is limited to some agents cannot ask for a review or a plan, which others may have a part in",
        ));
    }
    if terms.agents.is_empty() && spec.vote.is_none() {
        terms.agents.clone_from(&key.agents);
    }
    terms.value = terms.value.or_else(|| Money::from_dollars(key.value?).ok());
    terms.zdr = key.zdr.then_some(true).or(terms.zdr);
    Ok(())
}

/// Whether the key may give work to that agent.
pub fn may_use(key: &ApiKey, agent: &str) -> bool {
    key.agents.is_empty() || key.agents.iter().any(|allowed| allowed == agent)
}

fn is_limited(key: &ApiKey) -> bool {
    key.wallet.is_some() || !key.agents.is_empty() || key.zdr
}
