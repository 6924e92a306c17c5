//! The broker's configuration: what it is, and having it read again.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use serde_json::Value;
use tokio::time::timeout;

use crate::{Bus, Error};

const PATIENCE: Duration = Duration::from_secs(10);

impl Bus {
    /// Reloads every node that is up, on a connection of the broker's system account. A node
    /// disconnects the users that its configuration no longer has.
    pub async fn reload_broker(&self) -> Result<(), Error> {
        let nodes = timeout(PATIENCE, self.nodes())
            .await
            .map_err(|_| Error::TimedOut)??;
        // An account that one reload adds gets its imports only at the next (2.10 and 2.15 alike).
        for node in nodes.iter().chain(&nodes) {
            let answer = self.request_bytes(
                format!("$SYS.REQ.SERVER.{node}.RELOAD"),
                Bytes::new(),
                PATIENCE,
            );
            if let Some(cause) = parse(&answer.await?)?.pointer("/error/description") {
                return Err(Error::unusable(format!(
                    "the broker rejects its configuration: {cause}"
                )));
            }
        }
        Ok(())
    }

    /// Whether every node that is up syncs each write before it acknowledges it. A broker tells
    /// only its system account.
    pub async fn syncs_every_write(&self) -> Result<bool, Error> {
        let nodes = timeout(PATIENCE, self.nodes()).await;
        for node in nodes.map_err(|_| Error::TimedOut)?? {
            let subject = format!("$SYS.REQ.SERVER.{node}.VARZ");
            let answer = parse(&self.request_bytes(subject, Bytes::new(), PATIENCE).await?)?;
            let config = answer.pointer("/data/jetstream/config");
            // A node without JetStream stores nothing.
            if config.is_some_and(|it| it.get("sync_always") != Some(&Value::Bool(true))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The version of the node that this is connected to, and whether that has JetStream.
    pub fn server(&self) -> (String, bool) {
        let info = self.client.server_info();
        (info.version, info.jetstream)
    }

    /// The id of the first node to answer, and of each that it has a route to.
    async fn nodes(&self) -> Result<BTreeSet<String>, Error> {
        let inbox = self.client.new_inbox();
        let mut answers = self
            .client
            .subscribe(inbox.clone())
            .await
            .map_err(Error::unusable)?;
        let asked =
            self.client
                .publish_with_reply("$SYS.REQ.SERVER.PING.ROUTEZ", inbox, Bytes::new());
        asked.await.map_err(Error::unusable)?;
        let answer = parse(&answers.next().await.ok_or(Error::TimedOut)?.payload)?;
        let routes = answer
            .pointer("/data/routes")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let ids = routes
            .map(|route| route.get("remote_id"))
            .chain([answer.pointer("/server/id")]);
        Ok(ids
            .filter_map(|id| Some(id?.as_str()?.to_owned()))
            .collect())
    }
}

fn parse(answer: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(answer).map_err(Error::unusable)
}
