//! The tool loop: a model calls tools until it answers, within its window and the award's hold.

use tenderbus_client::bidder::{Delivery, Meter, Outcome, Setback};
use tenderbus_llm::{Chat, Usage};
use tenderbus_proto::{Award, Money, Tariff};

use super::Toolbox;
use crate::model::{Model, answer, fit_window};

/// The most calls to the model in one attempt.
const MAX_ROUNDS: usize = 25;
/// What a chat template adds to the messages of one round, at most.
const FRAMING_TOKENS: u64 = 64;
/// A cap below this would buy nothing but a cut-off answer.
const LEAST_OUTPUT_TOKENS: u32 = 32;

pub(crate) async fn converse(
    model: &Model,
    mut chat: Chat,
    toolbox: &mut Toolbox<'_>,
    (award, window): (&Award, Option<u32>),
    meter: &mut Meter,
) -> Outcome {
    chat.tools = toolbox.tools();
    let cap = chat.max_output_tokens;
    let mut purse = Purse {
        tariff: award.tariff,
        hold: award.max_cost,
        used: Usage::default(),
        counted: (0, 0),
    };
    for _ in 0..MAX_ROUNDS {
        let tokens = purse.expected_tokens(&chat);
        if let Some(window) = window.filter(|&window| tokens > window.into()) {
            return Err(Setback::failed(format!(
                "with what its tools returned, the conversation is about {tokens} tokens, which overflows its context window of {window}"
            )));
        }
        chat.max_output_tokens = [cap, purse.affordable_output(&chat)?]
            .into_iter()
            .flatten()
            .min();
        fit_window(&mut chat, window);
        let charge = |used: Usage| {
            meter.add_tokens(used.input, used.output, used.estimated);
            purse.pay(used, &chat);
        };
        let reply = model.complete(&chat, charge).await?;
        let calls = reply.tool_calls();
        if calls.is_empty() || reply.finish_reason.as_deref() == Some("length") {
            let files_read = toolbox
                .shelf
                .take()
                .into_iter()
                .flat_map(|shelf| shelf.read)
                .collect();
            return Ok(Delivery {
                files_read,
                ..answer(&chat, &reply)?.into()
            });
        }
        let mut results = Vec::new();
        for call in &calls {
            results.push(toolbox.call(call).await?);
        }
        chat.add_round(reply, results);
    }
    Err(Setback::failed(format!(
        "the model was still calling tools after {MAX_ROUNDS} rounds"
    )))
}

/// What is left of the hold.
struct Purse {
    tariff: Tariff,
    hold: Option<Money>,
    used: Usage,
    /// The last request that the server counted: its tokens, and its bytes.
    counted: (u64, u64),
}

impl Purse {
    fn pay(&mut self, used: Usage, chat: &Chat) {
        self.used.input = self.used.input.saturating_add(used.input);
        self.used.output = self.used.output.saturating_add(used.output);
        if !used.estimated {
            self.counted = (used.input, chat.bytes());
        }
    }

    fn uncounted_bytes(&self, chat: &Chat) -> u64 {
        chat.bytes().saturating_sub(self.counted.1)
    }

    fn expected_tokens(&self, chat: &Chat) -> u64 {
        chat.estimated_tokens().max(
            self.counted
                .0
                .saturating_add(self.uncounted_bytes(chat) / 4),
        )
    }

    /// The most that the next call may write. No tokenizer makes more than one token of a byte.
    fn affordable_output(&self, chat: &Chat) -> Result<Option<u32>, Setback> {
        let Some(hold) = self.hold else {
            return Ok(None);
        };
        let input = self
            .counted
            .0
            .saturating_add(self.uncounted_bytes(chat) + FRAMING_TOKENS);
        let left = hold
            - self
                .tariff
                .price(self.used.input.saturating_add(input), self.used.output);
        let tokens = self.tariff.output_tokens_for(left);
        // One token less leaves room for the rounding of the bill.
        let tokens: Option<u32> =
            tokens.map(|tokens| tokens.saturating_sub(1).try_into().unwrap_or(u32::MAX));
        if left < Money::ZERO || tokens.is_some_and(|tokens| tokens < LEAST_OUTPUT_TOKENS) {
            return Err(Setback::failed(format!(
                "another call to the model could pass the {hold} that is held for this attempt; raise the budget"
            )));
        }
        Ok(tokens)
    }
}
