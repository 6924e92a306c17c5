//! Generates the message types from the schemas under `proto/`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;
use prost_types::FileDescriptorSet;
use prost_types::field_descriptor_proto::{Label, Type};

/// Messages that are newtypes in `src/`, with arithmetic and a text form of their own.
const NEWTYPES: [&str; 4] = ["Money", "Span", "TaskNumber", "Timestamp"];

/// Large fields that most tasks leave out. Boxing them keeps a backlog small.
const BOXED: &[&str] = &[
    "Attempt.appraisal",
    "Attempt.request",
    "Award.relay",
    "Body.blob",
    "Event.change.awarded",
    "Event.change.charged",
    "Event.change.ended",
    "Event.change.registered",
    "Event.change.renewed",
    "Event.change.resumed",
    "Event.change.step_kept",
    "Event.change.submitted",
    "Event.change.tallied",
    "Receipt.record",
    "Task.diff",
    "Task.run",
    "Task.tally",
    "TaskSpec.errand",
    "TaskSpec.plan",
    "TaskSpec.relay",
    "TaskSpec.review",
    "TaskSpec.step",
    "TaskSpec.terms",
    "TaskSpec.vote",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=schemas/tenderbus/v1");
    let mut files = fs::read_dir("schemas/tenderbus/v1")?
        .map(|file| Ok(file?.path()))
        .collect::<Result<Vec<_>, std::io::Error>>()?;
    files.sort();
    let mut descriptors = protox::compile(files, ["schemas"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    unwrap_plain_fields(&mut descriptors);

    let mut config = prost_build::Config::new();
    config.bytes(["."]).btree_map(["."]);
    config.type_attribute(".tenderbus.v1.Ticket", "#[derive(PartialOrd, Ord)]");
    for name in NEWTYPES {
        config.extern_path(format!(".tenderbus.v1.{name}"), format!("crate::{name}"));
    }
    for field in BOXED {
        config.boxed(format!(".tenderbus.v1.{field}"));
    }
    Ok(config.compile_fds(descriptors)?)
}

/// Makes a message field an `Option` only where the schema says `optional`, as for scalars.
///
/// Prost generates a bare field for a required one, and decodes its absence as the default, so
/// the bytes on the wire remain ordinary proto3.
fn unwrap_plain_fields(descriptors: &mut FileDescriptorSet) {
    let fields = descriptors
        .file
        .iter_mut()
        .flat_map(|file| &mut file.message_type)
        .flat_map(|message| &mut message.field);
    for field in fields {
        let is_plain = field.label() == Label::Optional && field.oneof_index.is_none();
        if is_plain && field.r#type() == Type::Message {
            field.set_label(Label::Required);
        }
    }
}
