//! An agent of the config, as a bidder.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenderbus_client::bidder::{Bidder, Job, Line, Meter, Mishap, Outcome};
use tenderbus_proto::{Award, Ending, Lot, Money, Offer};
use tenderbus_service::config::{AgentConfig, ConnectorConfig, Worker};
use tenderbus_service::trace;

use crate::a2a::Remote;
use crate::command::Program;
use crate::model::Model;
use crate::tools::Connector;
use crate::workshop::Workshop;
use crate::{appraisal, pricing};

pub(crate) struct Agent {
    pub config: AgentConfig,
    kind: Kind,
}

enum Kind {
    Echo,
    Command(Program),
    Model(Box<Model>),
    A2a(Arc<Remote>),
}

impl Agent {
    pub fn new(
        config: AgentConfig,
        connectors: &BTreeMap<String, ConnectorConfig>,
        workshop: &Arc<Workshop>,
    ) -> Result<Self, String> {
        let key = config.worker.api_key_env().map(read_key).transpose()?;
        let kind = match &config.worker {
            Worker::Echo => Kind::Echo,
            Worker::A2a(remote) => {
                Kind::A2a(Remote::new(remote, key, workshop.remote_work.clone())?.into())
            }
            Worker::Command(command) => Kind::Command(Program {
                config: command.clone(),
                key,
                workshop: Arc::clone(workshop),
            }),
            Worker::Model(model) => {
                let connector = |(name, config): (&String, &ConnectorConfig)| {
                    Ok(Connector {
                        name: name.clone(),
                        key: config.api_key_env.as_deref().map(read_key).transpose()?,
                        config: config.clone(),
                        home: workshop.home.clone(),
                        runner: workshop.runner.clone(),
                    })
                };
                let own = connectors
                    .iter()
                    .filter(|(name, _)| config.mcp.contains(name));
                let own = own.map(connector).collect::<Result<_, String>>()?;
                Kind::Model(
                    Model::new(model, key, own)
                        .map_err(|it| it.to_string())?
                        .into(),
                )
            }
        };
        Ok(Self { config, kind })
    }

    async fn perform(&self, job: Job, meter: &mut Meter) -> Outcome {
        match &self.kind {
            Kind::Echo => Ok(job.prompt.into()),
            Kind::A2a(remote) => remote.work(&self.config, job, meter).await,
            Kind::Command(program) => program.work(&self.config, job, meter).await,
            Kind::Model(model) => model.work(&self.config, job, meter).await,
        }
    }
}

impl Bidder for Agent {
    fn offer(&self, lot: &Lot) -> Result<Offer, String> {
        Ok(pricing::standing_offer(&self.config, lot))
    }

    fn at_once(&self, award: &Award) -> Option<String> {
        matches!(self.kind, Kind::Echo).then(|| {
            let _step = trace::work(&self.config.name, award);
            award.prompt.text.clone()
        })
    }

    async fn work(&self, job: Job, meter: &mut Meter) -> Outcome {
        let _step = trace::work(&self.config.name, &job.award);
        let outcome = self.perform(job, meter).await;
        if let Err(setback) = &outcome
            && matches!(setback.ending, Ending::Broken | Ending::Unreachable)
        {
            tracing::warn!(
                agent = self.config.name,
                cause = setback.note,
                "cannot work"
            );
        }
        outcome
    }

    /// Nothing is logged here, since a setback may quote the request.
    async fn relay(&self, award: Award, line: &mut Line, meter: &mut Meter) -> Result<(), Mishap> {
        match &self.kind {
            Kind::Model(model) => model.relay(&self.config, award, line, meter).await,
            _ => {
                line.answer_as_text(award, |job| self.perform(job, meter))
                    .await
            }
        }
    }

    async fn appraise(&self, lots: &[Lot], cost: &mut Money) -> Vec<Result<Offer, String>> {
        match &self.kind {
            Kind::Model(model) => appraisal::bid(model, &self.config, lots, cost).await,
            _ => lots.iter().map(|lot| self.offer(lot)).collect(),
        }
    }
}

pub(crate) fn read_key(variable: &str) -> Result<String, String> {
    let key = std::env::var(variable).unwrap_or_default();
    match key.trim() {
        "" => Err(format!(
            "the environment variable {variable} is not set; put the API key in it, or take the \
             agent out of the config"
        )),
        key => Ok(key.to_owned()),
    }
}
