//! `EncodeProto` and `DecodeProtoV2`: tensors to and from the fields of protobuf messages.

mod decode;
mod encode;
mod field;
mod reencode;

pub(crate) use field::{Field, Messages};

use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{DataType, invalid},
};
use allcall_batch::Status;

pub(super) fn register(ops: &mut Ops) {
    const SCHEMA: &str = "message_type: string, field_names: list(string), descriptor_source: string = 'local://'";
    ops.define(
        &format!(
            "EncodeProto(sizes: int32, values: Tinput_types) -> (bytes: string); {SCHEMA}, Tinput_types: list(type)"
        ),
        |node, _| {
            let fields = fields(node, &node.input_types()[1..])?;
            Ok(Kernel::new(move |inputs, limit| encode::encode(&fields, &inputs[0], &inputs[1..], limit)))
        },
    );
    ops.define(
        &format!(
            "DecodeProtoV2(bytes: string) -> (sizes: int32, values: output_types); {SCHEMA}, output_types: list(type),
             message_format: string = 'binary', sanitize: bool = false"
        ),
        |node, _| {
            let rewriter = reencode::Rewriter::of(node)?;
            let decoder = decode::Decoder::new(fields(node, &node.output_types()[1..])?);
            Ok(Kernel::many(move |inputs, limit| match &rewriter {
                Some(rewriter) => decoder.decode(&rewriter.to_binary(&inputs[0], limit)?, limit),
                None => decoder.decode(&inputs[0], limit),
            }))
        },
    );
}

fn descriptors<'a>(node: &Node<'a>) -> Result<&'a [u8], Status> {
    // TensorFlow also takes a path here. A graph may come from anyone, so it never names a file.
    node.bytes("descriptor_source")?.strip_prefix(b"bytes://").ok_or_else(|| {
        invalid!("descriptor_source must be `bytes://` followed by a FileDescriptorSet; files are never read")
    })
}

/// The fields that a node names, each with the dtype of its tensor.
fn fields(node: &Node<'_>, dtypes: &[DataType]) -> Result<Vec<(Field, DataType)>, Status> {
    let (messages, message) = (Messages::decode(descriptors(node)?)?, node.string("message_type")?);
    let names = node.strings("field_names")?;
    if names.len() != dtypes.len() {
        return Err(invalid!("there are {} field names but {} types", names.len(), dtypes.len()));
    }
    let fields = messages.fields(message, &names)?;
    if let Some((field, dtype)) = fields.iter().zip(dtypes).find(|(field, dtype)| !field.fits(**dtype)) {
        return Err(invalid!("the field {message}.{} holds {}, which cannot be {dtype}", field.name, field.dtype()));
    }
    Ok(fields.into_iter().zip(dtypes.iter().copied()).collect())
}
