//! Building a graph step by step, with no need to know TensorFlow.

mod ask;
mod request;
mod untyped;

pub use ask::{Answer, Ask};

use super::{
    Ops, Signature,
    compile::{PART_OF, builtin_signature},
    ops::{Messages, legacy},
    proto::{
        GraphDef, NodeDef, TensorShapeProto, VersionDef,
        attr_value::{self, ListValue},
        op_def::ArgDef,
    },
};
use crate::tensor::{DataType, Tensor, invalid};
use allcall_batch::{Bytes, Hint, Status};
use prost::Message;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A tensor in a graph that is being built. It can only be used with the builder that returned it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(u32);

impl Value {
    /// A number for this value, which [`Builder::value`] turns back.
    #[doc(hidden)]
    pub fn id(self) -> u32 {
        self.0
    }
}

/// The value of an op's attribute.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attr {
    /// An `int`.
    Int(i64),
    /// A `float`.
    Float(f32),
    /// A `bool`.
    Bool(bool),
    /// A `string`.
    String(String),
    /// A `string` that is not text.
    Bytes(Bytes),
    /// A `type`.
    Type(DataType),
    /// A `tensor`.
    Tensor(Tensor),
    /// A `shape`: `None` for an unknown rank.
    Shape(Option<Vec<usize>>),
    /// A `list(int)`.
    Ints(Vec<i64>),
    /// A `list(string)`.
    Strings(Vec<String>),
    /// A `list(type)`.
    Types(Vec<DataType>),
}

impl Attr {
    fn into_proto(self) -> attr_value::Value {
        use attr_value::Value::{B, F, I, List, S, Shape, Tensor, Type};
        let empty = ListValue::default();
        match self {
            Attr::Int(value) => I(value),
            Attr::Float(value) => F(value),
            Attr::Bool(value) => B(value),
            Attr::String(text) => S(text.into()),
            Attr::Bytes(bytes) => S(bytes),
            Attr::Type(dtype) => Type(dtype as i32),
            Attr::Tensor(tensor) => Tensor(tensor.to_proto().into()),
            Attr::Shape(Some(shape)) => Shape(TensorShapeProto::of(&shape)),
            Attr::Shape(None) => Shape(TensorShapeProto { dim: Vec::new(), unknown_rank: true }),
            Attr::Ints(i) => List(ListValue { i, ..empty }.into()),
            Attr::Strings(texts) => List(ListValue { s: texts.into_iter().map(Bytes::from).collect(), ..empty }.into()),
            Attr::Types(dtypes) => {
                List(ListValue { r#type: dtypes.iter().map(|&dtype| dtype as i32).collect(), ..empty }.into())
            }
        }
    }
}

/// Builds a `GraphDef`. Each step is checked as it is added, and fails with the reason if it does not fit.
///
/// ```
/// use allcall_core::{graph::Builder, tensor::DataType};
///
/// let mut graph = Builder::new();
/// let scores = graph.input("scores", DataType::Float32)?;
/// let (best, _positions) = graph.top_k(scores, 3)?;
/// graph.output("best", best)?;
/// let file: Vec<u8> = graph.to_bytes();
/// # assert!(allcall_core::graph::read(&file)?.node.iter().any(|node| node.op == "TopKV2"));
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Debug, Default)]
pub struct Builder {
    ops: Ops,
    messages: Messages,
    nodes: Vec<NodeDef>,
    names: BTreeSet<String>,
    /// The names of the inputs and outputs.
    inputs_and_outputs: Vec<String>,
    /// For each [`Value`], its name as a node's input (`node:0`) and its type.
    values: Vec<(String, DataType)>,
    /// The JSON of each value that is from [`Builder::numbers`], by its id.
    untyped: BTreeMap<u32, String>,
    /// How many calls of each method there are.
    calls: BTreeMap<String, usize>,
    /// The user's step that new nodes are a part of, from the outside in.
    step: Vec<String>,
}

impl Builder {
    /// An empty graph, with the standard ops.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty graph, with a registry that has ops of your own.
    pub fn with_ops(ops: Ops) -> Self {
        Self { ops, ..Self::default() }
    }

    /// Adds the services of an encoded `FileDescriptorSet`, for [`call`](Builder::call).
    pub fn schema(&mut self, descriptor_set: &[u8]) -> Result<(), Status> {
        self.messages.0.file.extend(Messages::decode(descriptor_set)?.0.file);
        Ok(())
    }

    /// A value that each step feeds under this name.
    pub fn input(&mut self, name: &str, dtype: DataType) -> Result<Value, Status> {
        Ok(self.node(Some(name), "Placeholder", &[], &[("dtype", Attr::Type(dtype))])?[0])
    }

    /// A value that a step may feed under this name.
    pub fn input_or(&mut self, name: &str, default: impl Into<Tensor>) -> Result<Value, Status> {
        let default = self.constant(default);
        Ok(self.node(Some(name), "PlaceholderWithDefault", &[default], &[("shape", Attr::Shape(None))])?[0])
    }

    /// A fixed value.
    pub fn constant(&mut self, value: impl Into<Tensor>) -> Value {
        let tensor = value.into();
        let dtype = tensor.dtype();
        let attrs = [("dtype", Attr::Type(dtype)), ("value", Attr::Tensor(tensor))];
        let attr = attrs.map(|(name, attr)| (name.to_owned(), attr.into_proto().into())).into();
        self.push(NodeDef { name: self.fresh_name("Const"), op: "Const".into(), attr, ..NodeDef::default() }, &[dtype])
            [0]
    }

    /// Gives a value the name that steps fetch it by.
    pub fn output(&mut self, name: &str, value: Value) -> Result<(), Status> {
        self.node(Some(name), "Identity", &[value], &[]).map(drop)
    }

    /// Any op, with its outputs. Attributes that follow from the inputs' types and number are filled in.
    pub fn op(&mut self, op: &str, inputs: &[Value], attrs: &[(&str, Attr)]) -> Result<Vec<Value>, Status> {
        self.node(None, op, inputs, attrs)
    }

    /// The `k` largest of `scores`, or all if there are fewer, largest first; and their positions.
    pub fn top_k(&mut self, scores: Value, k: usize) -> Result<(Value, Value), Status> {
        self.as_part_of("top_k".into(), |graph| {
            let dtype = graph.dtype(scores)?;
            if !dtype.is_integer() && !dtype.is_float() {
                return Err(invalid!("the scores must be numbers, but are {dtype}"));
            }
            let scores = graph.flat(scores)?;
            let (k, count) = (graph.constant(i32::try_from(k).unwrap_or(i32::MAX)), graph.apply("Size", &[scores])?);
            let k = graph.apply("Minimum", &[k, count])?;
            match graph.op("TopKV2", &[scores, k], &[])?[..] {
                [best, positions] => Ok((best, positions)),
                _ => Err(invalid!("TopKV2 must have two outputs")),
            }
        })
    }

    /// The entries of `values` at these positions.
    pub fn gather(&mut self, values: Value, positions: Value) -> Result<Value, Status> {
        self.as_part_of("gather".into(), |graph| {
            let dtype = graph.dtype(positions)?;
            if !matches!(dtype, DataType::Int32 | DataType::Int64) && !graph.untyped.contains_key(&positions.0) {
                return Err(invalid!("the positions must be int32 or int64, but are {dtype}"));
            }
            let axis = graph.constant(0);
            graph.apply("GatherV2", &[values, positions, axis])
        })
    }

    /// The value with this [`id`](Value::id).
    #[doc(hidden)]
    pub fn value(&self, id: u32) -> Result<Value, Status> {
        self.dtype(Value(id)).map(|_| Value(id))
    }

    /// The type of a value's elements.
    pub fn dtype(&self, value: Value) -> Result<DataType, Status> {
        Ok(self.lookup(value)?.1)
    }

    /// The graph, for a session. It holds the inputs, the outputs, and what the outputs need.
    pub fn to_graph(&self) -> GraphDef {
        let mut needed: BTreeSet<&str> = self.inputs_and_outputs.iter().map(String::as_str).collect();
        let mut node = Vec::new();
        for def in self.nodes.iter().rev() {
            if needed.contains(&*def.name) {
                needed.extend(def.input.iter().filter_map(|input| input.split(':').next()));
                node.push(def.clone());
            }
        }
        node.reverse();
        let versions = Some(VersionDef { producer: legacy::PRODUCER, ..VersionDef::default() });
        GraphDef { node, versions, ..GraphDef::default() }
    }

    /// The graph as a binary `GraphDef`, for a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.to_graph().encode_to_vec()
    }

    /// Adds nodes whose errors name `step`, both now and when they run. The user has never seen their own names.
    fn as_part_of<T>(&mut self, step: String, add: impl FnOnce(&mut Self) -> Result<T, Status>) -> Result<T, Status> {
        self.step.push(step.clone());
        let added = add(self);
        self.step.pop();
        added.map_err(|status| status.within(step))
    }

    fn lookup(&self, value: Value) -> Result<&(String, DataType), Status> {
        self.values.get(value.0 as usize).ok_or_else(|| invalid!("the value {} is not of this graph", value.0))
    }

    /// The first output of an op that needs no attributes.
    fn apply(&mut self, op: &str, inputs: &[Value]) -> Result<Value, Status> {
        self.op(op, inputs, &[])?.first().copied().ok_or_else(|| invalid!("{op} has no output"))
    }

    fn flat(&mut self, value: Value) -> Result<Value, Status> {
        let shape = self.constant(vec![-1]);
        self.apply("Reshape", &[value, shape])
    }

    fn fresh_name(&self, op: &str) -> String {
        let mut names = (self.nodes.len()..).map(|number| format!("{op}_{number}"));
        names.find(|name| !self.names.contains(name)).unwrap_or_default()
    }

    fn node(
        &mut self,
        name: Option<&str>,
        op: &str,
        inputs: &[Value],
        attrs: &[(&str, Attr)],
    ) -> Result<Vec<Value>, Status> {
        let is_named = name.is_some();
        let name = name.map_or_else(|| self.fresh_name(op), str::to_owned);
        let allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-./".contains(letter);
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || !name.chars().all(allowed) {
            return Err(invalid!("`{name}` is not a name: start with a letter or digit, then use those and `_-./`"));
        }
        if self.names.contains(&name) {
            return Err(invalid!("the name `{name}` is already in use"));
        }
        let ops = self.ops.clone();
        let signature = builtin_signature(op).or_else(|| Some(ops.get(op)?.signature()));
        let signature = signature.ok_or_else(|| invalid!("there is no op `{op}`"))?;
        let inputs = self.typed_inputs(signature, inputs, attrs)?;
        let inputs = inputs.iter().map(|&value| self.lookup(value).cloned()).collect::<Result<Vec<_>, _>>()?;
        let (input, dtypes): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let attrs = inferred(signature, &dtypes).into_iter().chain(attrs.iter().cloned());
        let attrs = attrs.chain((!self.step.is_empty()).then(|| (PART_OF, Attr::String(self.step.join(": ")))));
        let attr = attrs.map(|(name, attr)| (name.to_owned(), attr.into_proto().into())).collect();
        let def = NodeDef { name, op: op.into(), input, attr, ..NodeDef::default() };
        let node = signature.fit(&def).map_err(|status| match is_named {
            true => status.within(format_args!("`{}`", def.name)),
            false => status.within(op),
        })?;
        if let Some((index, (given, wanted))) =
            dtypes.iter().zip(node.input_types()).enumerate().find(|(_, (a, b))| a != b)
        {
            let mismatch = invalid!("input {index} of {op} must be {wanted}, but is {given}");
            return Err(mismatch.with_hint(Hint::CastTo(wanted.name())));
        }
        let outputs = node.output_types().to_vec();
        if is_named {
            self.inputs_and_outputs.push(def.name.clone());
        }
        Ok(self.push(def, &outputs))
    }

    fn push(&mut self, def: NodeDef, outputs: &[DataType]) -> Vec<Value> {
        let first = self.values.len() as u32;
        self.values.extend(outputs.iter().enumerate().map(|(port, &dtype)| (format!("{}:{port}", def.name), dtype)));
        self.names.insert(def.name.clone());
        self.nodes.push(def);
        (first..self.values.len() as u32).map(Value).collect()
    }
}

/// Each argument of an op, with the positions of its inputs among `count`. Where an op has several lists, they are
/// equally long.
fn arguments(signature: &Signature, count: usize) -> impl Iterator<Item = (&ArgDef, Range<usize>)> {
    let args = &signature.def().input_arg;
    let is_list = |arg: &ArgDef| !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
    let lists = args.iter().filter(|arg| is_list(arg)).count();
    let length = count.saturating_sub(args.len() - lists) / lists.max(1);
    let mut end = 0;
    args.iter().map_while(move |arg| {
        let start = end;
        end += if is_list(arg) { length } else { 1 };
        (end <= count).then_some((arg, start..end))
    })
}

/// The attributes that the inputs decide.
fn inferred<'a>(signature: &'a Signature, dtypes: &[DataType]) -> Vec<(&'a str, Attr)> {
    let mut attrs = Vec::new();
    for (arg, positions) in arguments(signature, dtypes.len()) {
        let own = &dtypes[positions];
        attrs.extend(own.first().map(|&dtype| (&*arg.type_attr, Attr::Type(dtype))));
        attrs.push((&arg.number_attr, Attr::Int(own.len() as i64)));
        attrs.push((&arg.type_list_attr, Attr::Types(own.to_vec())));
    }
    attrs.retain(|(name, _)| !name.is_empty());
    // A later entry overwrites an earlier one, and the first input must decide a type that several share.
    attrs.reverse();
    attrs
}
