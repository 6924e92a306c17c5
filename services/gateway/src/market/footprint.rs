//! How much memory a gRPC request will take once it is decoded, besides its texts.
//!
//! An empty task is two bytes on the wire and hundreds in memory, so a body's size says little.

use std::collections::HashMap;
use std::sync::LazyLock;

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_types::field_descriptor_proto::Label;
use prost_types::{DescriptorProto, FileDescriptorSet};
use tenderbus_proto::{DESCRIPTORS, Message};

/// The size of a `String` or a `Vec`, which most fields are.
const FIELD_BYTES: usize = size_of::<String>();
/// Deeper than any request of the schema.
const MAX_DEPTH: usize = 16;

static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::load);

#[derive(Default)]
struct Schema {
    /// By their full names.
    messages: HashMap<String, DescriptorProto>,
    /// The name of each method's request.
    requests: HashMap<String, String>,
}

/// About how many bytes the request of `method` decodes to. What is malformed counts up to its
/// fault, which is as far as the decoder gets.
pub fn of_request(method: &str, encoded: &[u8]) -> usize {
    let request = SCHEMA.requests.get(method);
    let request = request.and_then(|name| SCHEMA.messages.get(name));
    request.map_or(0, |request| SCHEMA.weigh(request, encoded, MAX_DEPTH))
}

impl Schema {
    fn load() -> Self {
        let mut schema = Self::default();
        for file in FileDescriptorSet::decode(DESCRIPTORS)
            .unwrap_or_default()
            .file
        {
            let methods = file.service.iter().flat_map(|service| &service.method);
            let requests = methods.map(|it| (it.name().into(), it.input_type().into()));
            schema.requests.extend(requests);
            let named =
                |it: &DescriptorProto| (format!(".{}.{}", file.package(), it.name()), it.clone());
            schema.messages.extend(file.message_type.iter().map(named));
        }
        schema
    }

    fn weigh(&self, message: &DescriptorProto, mut encoded: &[u8], depth: usize) -> usize {
        let mut bytes = message.field.len() * FIELD_BYTES;
        while depth > 0
            && let Some((number, content)) = next_field(&mut encoded)
        {
            let mut fields = message.field.iter();
            let Some(field) = fields.find(|it| it.number().cast_unsigned() == number) else {
                continue;
            };
            let inner = field
                .type_name
                .as_ref()
                .and_then(|it| self.messages.get(it));
            bytes += match inner {
                Some(inner) => self.weigh(inner, content, depth - 1),
                None if field.label() == Label::Repeated => FIELD_BYTES,
                None => 0,
            };
        }
        bytes
    }
}

/// A field's number and, if it has a length, its content.
fn next_field<'a>(encoded: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (number, kind) = decode_key(encoded).ok()?;
    if kind != WireType::LengthDelimited {
        skip_field(kind, number, encoded, DecodeContext::default()).ok()?;
        return Some((number, &[]));
    }
    let length = usize::try_from(decode_varint(encoded).ok()?).ok()?;
    Some((number, encoded.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::{BatchRequest, Plan, Step, TaskSpec};

    use super::*;

    fn assert_near(estimate: usize, real: usize) {
        assert!(
            (real / 2..real * 2).contains(&estimate),
            "{estimate} for {real}"
        );
    }

    #[test]
    fn a_list_of_empty_things_weighs_what_it_decodes_to_at_any_depth() {
        let batch = BatchRequest {
            tasks: vec![TaskSpec::default(); 1_000],
            ..BatchRequest::default()
        };
        let estimate = of_request("SubmitBatch", &batch.encode_to_vec());
        assert_near(estimate, 1_000 * size_of::<TaskSpec>());

        let plan = Plan {
            steps: vec![Step::default(); 1_000],
            ..Plan::default()
        };
        let task = TaskSpec {
            plan: Some(plan.into()),
            ..TaskSpec::default()
        };
        assert_near(
            of_request("RunTask", &task.encode_to_vec()),
            1_000 * size_of::<Step>(),
        );
    }

    #[test]
    fn text_weighs_nothing_even_if_it_reads_as_fields() {
        let weight =
            |prompt: &str| of_request("SubmitTask", &TaskSpec::new(prompt).encode_to_vec());
        assert_eq!(weight(&"\n".repeat(100_000)), weight(""));
    }
}
