//! Measuring a file before it is parsed. Two bytes of it can stand for a message of two hundred.

use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

use super::proto::*;
use crate::error::{ensure, error};
use crate::{Error, Result};

/// The deepest that graphs lie within each other.
const MAX_DEPTH: usize = 16;

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    Port,
    Type,
    TensorType,
    Shape,
    /// Packed integers, each of which may be written in one byte.
    Integers,
    /// Nothing that grows when it is parsed.
    Flat,
}

impl Kind {
    /// The kind of this message's field `tag`, and the bytes that each occurrence takes once it is parsed.
    fn field(self, tag: u32) -> (Self, usize) {
        match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6) => (Self::Graph, size_of::<GraphProto>()),
            (Self::Model, 8) => (Self::Flat, size_of::<OperatorSetIdProto>()),
            (Self::Graph, 1) => (Self::Node, size_of::<NodeProto>()),
            (Self::Graph, 5) | (Self::Attribute, 5) => (Self::Tensor, size_of::<TensorProto>()),
            (Self::Graph, 11 | 12) => (Self::Port, size_of::<ValueInfoProto>()),
            (Self::Node, 1 | 2) => (Self::Flat, size_of::<String>()),
            (Self::Node, 5) => (Self::Attribute, size_of::<AttributeProto>()),
            (Self::Attribute, 8) | (Self::Tensor, 1 | 5 | 7 | 11) => (Self::Integers, 0),
            (Self::Attribute, 9) => (Self::Flat, size_of::<Bytes>()),
            (Self::Tensor, 13) => (Self::Flat, size_of::<StringStringEntryProto>()),
            (Self::Port, 2) => (Self::Type, 0),
            (Self::Type, 1) => (Self::TensorType, 0),
            (Self::TensorType, 2) => (Self::Shape, 0),
            (Self::Shape, 1) => (Self::Flat, size_of::<DimensionProto>()),
            _ => (Self::Flat, 0),
        }
    }
}

/// The bytes that the messages and lists of a model take once it is parsed, beside its texts and raw data.
pub(super) fn parsed_bytes(file: &[u8]) -> Result<usize> {
    measure(Kind::Model, file, 0)
}

/// `depth` counts the graphs around the `message`.
fn measure(kind: Kind, mut message: &[u8], depth: usize) -> Result<usize> {
    match kind {
        Kind::Flat => return Ok(0),
        Kind::Integers => return Ok(message.iter().filter(|&&byte| byte < 0x80).count().saturating_mul(8)),
        _ => {}
    }
    let (depth, mut total) = (depth + usize::from(kind == Kind::Graph), 0usize);
    ensure!(depth <= MAX_DEPTH, Limit, "graphs are nested beyond the limit of {MAX_DEPTH}");
    while !message.is_empty() {
        let (tag, wire_type) = decode_key(&mut message).map_err(damaged)?;
        if wire_type != WireType::LengthDelimited {
            skip_field(wire_type, tag, &mut message, DecodeContext::default()).map_err(damaged)?;
            continue;
        }
        let (len, left) = (prost::decode_length_delimiter(&mut message).map_err(damaged)?, message.len());
        let field = message.split_off(..len);
        let field = field.ok_or_else(|| damaged(format_args!("a field of {len} bytes ends after {left}")))?;
        let (kind, bytes) = kind.field(tag);
        total = total.saturating_add(bytes).saturating_add(measure(kind, field, depth)?);
    }
    Ok(total)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Invalid, "this is no ONNX model, or a damaged one: {cause}")
}
