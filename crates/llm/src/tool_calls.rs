//! Puts tool calls together from fragments, however a server numbers and names them.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json::{Object, fields, merge};

/// The calls of one message, with indexes from 0 and distinct ids.
#[derive(Clone, Debug, Default)]
pub struct ToolCalls(Vec<Call>);

#[derive(Clone, Debug)]
struct Call {
    /// How its server refers to it.
    their_index: Option<u64>,
    their_id: String,
    whole: Object,
}

impl ToolCalls {
    /// Adds a fragment, and returns it as OpenAI would have sent it: with the id, the type and the
    /// name once each, since clients join repeated strings.
    pub fn absorb(&mut self, fragment: Value, is_whole: bool) -> Value {
        let mut fragment = fields(fragment);
        fragment.retain(|_, value| !value.is_null());
        let their_index = fragment.shift_remove("index").and_then(|it| it.as_u64());
        let id = fragment.shift_remove("id");
        let their_id = id.as_ref().and_then(Value::as_str).unwrap_or_default();
        let mut function = fragment.shift_remove("function").map(fields);
        if let Some(function) = &mut function {
            function.retain(|name, value| !value.is_null() && (name != "name" || value != ""));
            if let Some(arguments) = function.get_mut("arguments").filter(|it| !it.is_string()) {
                *arguments = arguments.to_string().into();
            }
        }
        let known = self.continued(their_index, their_id, function.as_ref());
        let index = known.filter(|_| !is_whole).unwrap_or(self.0.len());
        if let Some(call) = self.0.get(index) {
            fragment.shift_remove("type");
            if let Some(function) = function.as_mut().filter(|_| call.field("name").is_some()) {
                function.shift_remove("name");
            }
        } else {
            fragment.insert("id".into(), self.distinct(their_id).into());
            fragment.entry("type").or_insert("function".into());
            if let Some(function) = &mut function {
                function.entry("arguments").or_insert("".into());
            }
            self.0.push(Call {
                their_index,
                their_id: their_id.to_owned(),
                whole: Object::new(),
            });
        }
        fragment.extend(function.map(|function| ("function".to_owned(), function.into())));
        merge(&mut self.0[index].whole, &fragment);
        fragment.shift_insert(0, "index".into(), index.into());
        fragment.into()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the message calls no tool.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The calls. Of an answer that was cut off, only those that are complete.
    pub fn finish(self, was_cut: bool) -> Vec<Value> {
        let calls = self
            .0
            .into_iter()
            .filter(|call| !was_cut || call.is_complete());
        calls.map(|call| call.whole.into()).collect()
    }

    /// The call that a fragment continues, unless it opens one.
    fn continued(&self, index: Option<u64>, id: &str, function: Option<&Object>) -> Option<usize> {
        let part = |name| {
            function?
                .get(name)?
                .as_str()
                .filter(|text| !text.is_empty())
        };
        let fits = |call: &Call| {
            (index.is_none() || index == call.their_index) && (id.is_empty() || id == call.their_id)
        };
        let Some(name) = part("name") else {
            let last = self.0.len().checked_sub(1).filter(|_| id.is_empty());
            return self.0.iter().rposition(fits).or(last);
        };
        let place = self.0.iter().rposition(fits)?;
        let call = &self.0[place];
        let is_another = call.field("name").is_some_and(|known| known != name)
            || (id.is_empty() || part("arguments").is_some()) && call.is_complete();
        (!is_another).then_some(place)
    }

    fn distinct(&self, id: &str) -> String {
        if !id.is_empty()
            && self
                .0
                .iter()
                .all(|call| call.whole.get("id") != Some(&json!(id)))
        {
            return id.to_owned();
        }
        // Nine letters and digits suit every provider.
        uuid::Uuid::new_v4().simple().to_string().split_off(23)
    }
}

impl Call {
    fn field(&self, name: &str) -> Option<&str> {
        self.whole.get("function")?[name].as_str()
    }

    fn is_complete(&self) -> bool {
        let arguments = self.field("arguments").unwrap_or_default();
        arguments.trim_end().ends_with('}') && serde_json::from_str::<&RawValue>(arguments).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn calls_survive_any_numbering_naming_and_cutting(
            indexes in prop::sample::select(vec![[Some(0), Some(1)], [Some(0); 2], [None; 2], [Some(3), Some(7)]]),
            ids in prop::sample::select(vec![["a", "b"], ["", ""], ["call_0", "call_0"]]),
            cut in 1..9_usize,
            repeats_itself: bool,
        ) {
            let wanted = [r#"{"p":"a"}"#, r#"{"p":"b"}"#];
            let (mut calls, mut sent) = (ToolCalls::default(), [Object::new(), Object::new()]);
            for ((index, id), arguments) in indexes.into_iter().zip(ids).zip(wanted) {
                let (start, end) = arguments.split_at(cut);
                let first = json!({"index": index, "id": id, "function": {"name": "f", "arguments": start}});
                let mut second = json!({"index": index, "function": {"arguments": end}});
                if repeats_itself {
                    (second["id"], second["function"]["name"]) = (id.into(), "f".into());
                }
                for fragment in [first, second] {
                    let mut fragment = fields(calls.absorb(fragment, false));
                    let index = fragment.shift_remove("index").unwrap().as_u64().unwrap();
                    merge(&mut sent[index as usize], &fragment);
                }
            }
            let calls = calls.finish(false);
            prop_assert_eq!(&json!(sent), &json!(calls));
            prop_assert_ne!(&calls[0]["id"], &calls[1]["id"]);
            for (call, arguments) in calls.iter().zip(wanted) {
                prop_assert_eq!(&call["function"], &json!({"name": "f", "arguments": arguments}));
            }
        }
    }
}
