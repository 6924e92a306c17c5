//! A model's tools: the MCP connectors of its agent, and the task's input folder.

mod conversation;
mod folder;
mod mcp;

use futures::future::{join_all, try_join_all};
use serde_json::{Map, Value};
use tenderbus_client::bidder::Setback;
use tenderbus_llm::{Tool, ToolCall};

pub(crate) use self::conversation::converse;
pub(crate) use self::folder::Shelf;
pub(crate) use self::mcp::Connector;
use self::mcp::Session;

/// The longest name of a function that providers take.
const MAX_NAME: usize = 64;
/// The most that one call may return, in bytes.
const MAX_RESULT: usize = 4 << 20;

/// The tools of one attempt. Dropping this kills its servers.
pub(crate) struct Toolbox<'a> {
    sessions: Vec<Session<'a>>,
    shelf: Option<Shelf>,
    /// As the model sees them, and for each its session and its name there.
    offered: Vec<(Tool, Option<(usize, String)>)>,
}

impl<'a> Toolbox<'a> {
    pub async fn open(
        connectors: Vec<&'a Connector>,
        shelf: Option<Shelf>,
    ) -> Result<Self, Setback> {
        let opened = try_join_all(connectors.into_iter().map(Connector::open)).await?;
        let own = shelf.iter().flat_map(|_| Shelf::tools());
        let mut toolbox = Self {
            offered: own.map(|tool| (tool, None)).collect(),
            sessions: Vec::new(),
            shelf,
        };
        for (place, (session, tools)) in opened.into_iter().enumerate() {
            toolbox.sessions.push(session);
            for tool in tools {
                let name = toolbox.free_name(&tool.name);
                let route = Some((place, tool.name.clone()));
                toolbox.offered.push((Tool { name, ..tool }, route));
            }
        }
        Ok(toolbox)
    }

    /// Lets its servers end in their own way.
    pub async fn close(self) {
        join_all(self.sessions.into_iter().map(Session::close)).await;
    }

    fn tools(&self) -> Vec<Tool> {
        self.offered.iter().map(|(tool, _)| tool.clone()).collect()
    }

    /// What the model is told of its call. A mistake of its own is for it to put right.
    async fn call(&mut self, call: &ToolCall) -> Result<String, Setback> {
        let Some((_, route)) = self.offered.iter().find(|(tool, _)| tool.name == call.name) else {
            return Ok(format!("Error: there is no tool named {:?}.", call.name));
        };
        let arguments = Some(call.arguments.trim())
            .filter(|it| !it.is_empty())
            .unwrap_or("{}");
        let arguments: Map<String, Value> = match serde_json::from_str(arguments) {
            Ok(arguments) => arguments,
            Err(error) => {
                return Ok(format!(
                    "Error: the arguments are not a JSON object: {error}"
                ));
            }
        };
        let remote = route
            .as_ref()
            .and_then(|(place, name)| Some((self.sessions.get(*place)?, name)));
        let result = match remote {
            Some((session, name)) => session.call(name, arguments).await?,
            None => self
                .shelf
                .as_mut()
                .map(|it| it.call(&call.name, &arguments))
                .unwrap_or_default(),
        };
        if result.len() > MAX_RESULT {
            let (name, size) = (&call.name, result.len());
            return Err(Setback::failed(format!(
                "{name} returned {size} bytes, and the limit is {MAX_RESULT}"
            )));
        }
        Ok(result)
    }

    /// `wanted`, as providers take it, and numbered if another tool has that name.
    fn free_name(&self, wanted: &str) -> String {
        let legal = wanted.chars().map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        });
        let legal: String = legal.take(MAX_NAME - 4).collect();
        let mut names = [legal.clone()]
            .into_iter()
            .chain((2..).map(|it| format!("{legal}_{it}")));
        names
            .find(|name| self.offered.iter().all(|(tool, _)| tool.name != *name))
            .unwrap_or_default()
    }
}
