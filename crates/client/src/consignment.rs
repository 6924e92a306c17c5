//! Tasks on their way to the market, and who is to hear of each.

use std::vec;

use tenderbus_proto::TaskSpec;
use tokio::sync::{mpsc, oneshot};

use crate::{Error, News, Update, Updates};

/// Tasks that were submitted together, and have yet to be sent.
pub(crate) struct Consignment {
    pub specs: vec::IntoIter<TaskSpec>,
    /// Whom to tell of the first of them.
    pub sender: Sender,
}

/// Whom to tell of one task.
pub(crate) struct Sender {
    pub wish: Wish,
    ear: Ear,
}

/// What a sender wants to hear, unless its task is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wish {
    Receipt,
    ReceiptWithRecord,
    ReceiptAndEnding,
    Ending,
}

enum Ear {
    /// A call for one piece of news, until it has had it. A queue for each would take kilobytes.
    Call(Option<oneshot::Sender<Result<News, Error>>>),
    /// The task's place in a submission, and the queue that all of its tasks share.
    Row(usize, mpsc::UnboundedSender<Result<Update, Error>>),
}

impl Consignment {
    pub fn of_many(specs: Vec<TaskSpec>, wish: Wish) -> (Self, Updates) {
        let (updates, receiver) = mpsc::unbounded_channel();
        let ear = Ear::Row(0, updates);
        (Self::new(specs, Sender { wish, ear }), Updates(receiver))
    }

    pub fn of_one(spec: TaskSpec, wish: Wish) -> (Self, oneshot::Receiver<Result<News, Error>>) {
        let (news, receiver) = oneshot::channel();
        let ear = Ear::Call(Some(news));
        (Self::new(vec![spec], Sender { wish, ear }), receiver)
    }

    pub fn new(specs: Vec<TaskSpec>, sender: Sender) -> Self {
        let specs = specs.into_iter();
        Self { specs, sender }
    }

    /// The next task, unless there is none or its sender has stopped listening.
    pub fn peek(&self) -> Option<&TaskSpec> {
        let next = self.specs.as_slice().first();
        next.filter(|_| self.sender.is_listening())
    }

    /// Takes the next task out, with whom to tell of it.
    pub fn take(&mut self) -> Option<(TaskSpec, Sender)> {
        let (spec, wish) = (self.specs.next()?, self.sender.wish);
        let ear = match &mut self.sender.ear {
            Ear::Call(news) => Ear::Call(news.take()),
            Ear::Row(index, updates) => {
                *index += 1;
                Ear::Row(*index - 1, updates.clone())
            }
        };
        Some((spec, Sender { wish, ear }))
    }
}

impl Sender {
    pub fn waits(&self) -> bool {
        matches!(self.wish, Wish::ReceiptAndEnding | Wish::Ending)
    }

    pub fn is_listening(&self) -> bool {
        match &self.ear {
            Ear::Call(news) => news.as_ref().is_some_and(|it| !it.is_closed()),
            Ear::Row(_, updates) => !updates.is_closed(),
        }
    }

    /// A caller that has stopped listening has lost nothing: its task is in the market.
    pub fn tell(&mut self, news: Result<News, Error>) {
        match &mut self.ear {
            Ear::Call(call) => _ = call.take().map(|call| call.send(news)),
            &mut Ear::Row(index, ref updates) => {
                _ = updates.send(news.map(|news| Update { index, news }));
            }
        }
    }
}
