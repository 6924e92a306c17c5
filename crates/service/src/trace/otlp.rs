//! The few fields of OpenTelemetry's trace protocol that tenderbus sends.

use prost::Message;

const SPAN_KIND_INTERNAL: i32 = 1;
const STATUS_CODE_ERROR: i32 = 2;

#[derive(Message)]
pub(super) struct ExportRequest {
    #[prost(message, repeated, tag = "1")]
    pub resource_spans: Vec<ResourceSpans>,
}

#[derive(Message)]
pub(super) struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, repeated, tag = "2")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message)]
pub(super) struct Span {
    #[prost(bytes, tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub span_id: Vec<u8>,
    #[prost(bytes, tag = "4")]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    #[prost(int32, tag = "6")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<KeyValue>,
    #[prost(message, optional, tag = "15")]
    pub status: Option<Status>,
}

#[derive(Message)]
pub(super) struct Status {
    #[prost(string, tag = "2")]
    message: String,
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Message)]
pub(super) struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: AnyValue,
}

#[derive(Message)]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    string_value: Option<String>,
}

impl ResourceSpans {
    pub fn new(service: &str, spans: Vec<Span>) -> Self {
        let attributes = vec![
            KeyValue::new("service.name", service),
            KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        ];
        Self {
            resource: Resource { attributes },
            scope_spans: vec![ScopeSpans { spans }],
        }
    }
}

impl Span {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind: SPAN_KIND_INTERNAL,
            ..Self::default()
        }
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.attributes.push(KeyValue::new(key, value));
    }
}

impl Status {
    pub fn error(message: &str) -> Self {
        Self {
            message: message.to_owned(),
            code: STATUS_CODE_ERROR,
        }
    }
}

impl KeyValue {
    fn new(key: &str, value: impl ToString) -> Self {
        Self {
            key: key.to_owned(),
            value: AnyValue {
                string_value: Some(value.to_string()),
            },
        }
    }
}
