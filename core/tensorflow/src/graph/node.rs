//! A node checked against its op's signature, with typed access to its attributes.

use super::{
    Signature,
    compile::{at_node, part_of},
    proto::{
        NameAttrList, NodeDef,
        attr_value::{ListValue, Value},
        op_def::{ArgDef, AttrDef},
    },
};
use crate::tensor::{DataType, Limit, Tensor, invalid};
use allcall_batch::{Code, Status};
use bytes::Bytes;

/// The most inputs, and the most outputs, of one node. An attribute gives the count, so a tiny graph could ask for
/// billions.
const MAX_ARITY: usize = 1 << 16;

/// A node that fits its op's signature. A kernel is built from it.
///
/// Each getter gives the node's own value or else the signature's default, and fails with
/// `INVALID_ARGUMENT` if the signature has no attribute of that name and kind.
#[derive(Debug)]
pub struct Node<'a> {
    def: &'a NodeDef,
    signature: &'a Signature,
    inputs: Vec<DataType>,
    outputs: Vec<DataType>,
    /// Whether the node's graph was written by TensorFlow 1, whose ops treat some edge cases differently.
    pub(crate) is_legacy: bool,
}

impl Signature {
    /// Checks a node's attributes and its number of data inputs, and works out its types.
    pub(crate) fn bind<'a>(&'a self, def: &'a NodeDef) -> Result<Node<'a>, Status> {
        self.fit(def).map_err(|status| at_node(def, &status))
    }

    /// As [`bind`](Self::bind), but an error does not name the node.
    pub(crate) fn fit<'a>(&'a self, def: &'a NodeDef) -> Result<Node<'a>, Status> {
        let mut node = Node { def, signature: self, inputs: Vec::new(), outputs: Vec::new(), is_legacy: false };
        node.check_attrs()?;
        node.inputs = node.types(&self.def().input_arg)?;
        node.outputs = node.types(&self.def().output_arg)?;
        let given = def.input.iter().filter(|input| !input.starts_with('^')).count();
        if given != node.inputs.len() {
            return Err(invalid!("it takes {} inputs, but has {given}", node.inputs.len()));
        }
        Ok(node)
    }
}

macro_rules! getter {
    ($self:ident, $name:ident, $kind:literal, $pattern:pat => $value:expr) => {
        match $self.attr($name)? {
            $pattern => Ok($value),
            _ => Err(invalid!("the attribute `{}` is not {}", $name, $kind)),
        }
    };
}

impl<'a> Node<'a> {
    /// The node's name.
    pub fn name(&self) -> &'a str {
        &self.def.name
    }

    /// The step of the builder that made it, if one did.
    pub(crate) fn part_of(&self) -> Option<&'a str> {
        part_of(self.def)
    }

    /// The dtype of each input.
    pub fn input_types(&self) -> &[DataType] {
        &self.inputs
    }

    /// The dtype of each output.
    pub fn output_types(&self) -> &[DataType] {
        &self.outputs
    }

    /// An `int` attribute.
    pub fn int(&self, name: &str) -> Result<i64, Status> {
        getter!(self, name, "an int", Value::I(value) => *value)
    }

    /// A `float` attribute.
    pub fn float(&self, name: &str) -> Result<f32, Status> {
        getter!(self, name, "a float", Value::F(value) => *value)
    }

    /// A `bool` attribute.
    pub fn bool(&self, name: &str) -> Result<bool, Status> {
        getter!(self, name, "a bool", Value::B(value) => *value)
    }

    /// A `string` attribute, as bytes.
    pub fn bytes(&self, name: &str) -> Result<&'a Bytes, Status> {
        getter!(self, name, "a string", Value::S(value) => value)
    }

    /// A `string` attribute that must be UTF-8.
    pub fn string(&self, name: &str) -> Result<&'a str, Status> {
        text(name, self.bytes(name)?)
    }

    /// A `type` attribute.
    pub fn dtype(&self, name: &str) -> Result<DataType, Status> {
        getter!(self, name, "a type", Value::Type(value) => DataType::from_proto(*value)?)
    }

    /// A `tensor` attribute, if it is within the limit.
    pub fn tensor(&self, name: &str, limit: Limit) -> Result<Tensor, Status> {
        getter!(self, name, "a tensor", Value::Tensor(value) => Tensor::from_proto(value, limit)?)
    }

    /// A `shape` attribute: `None` for an unknown rank, and -1 for an unknown size.
    pub fn shape(&self, name: &str) -> Result<Option<Vec<i64>>, Status> {
        getter!(self, name, "a shape", Value::Shape(shape) => shape.sizes())
    }

    /// A `list(int)` attribute.
    pub fn ints(&self, name: &str) -> Result<&'a [i64], Status> {
        Ok(&self.list(name)?.i)
    }

    /// A `list(string)` attribute that must be UTF-8.
    pub fn strings(&self, name: &str) -> Result<Vec<&'a str>, Status> {
        self.list(name)?.s.iter().map(|value| text(name, value)).collect()
    }

    /// A `list(type)` attribute.
    pub fn dtypes(&self, name: &str) -> Result<Vec<DataType>, Status> {
        self.list(name)?.r#type.iter().map(|&number| DataType::from_proto(number)).collect()
    }

    pub(crate) fn func(&self, name: &str) -> Result<&'a NameAttrList, Status> {
        getter!(self, name, "a function", Value::Func(value) => value)
    }

    pub(crate) fn list(&self, name: &str) -> Result<&'a ListValue, Status> {
        static EMPTY: ListValue = ListValue {
            s: Vec::new(),
            i: Vec::new(),
            f: Vec::new(),
            b: Vec::new(),
            r#type: Vec::new(),
            shape: Vec::new(),
            tensor: Vec::new(),
            func: Vec::new(),
        };
        // Old graphs write an empty list as an attribute without a value.
        if self.def.attr.get(name).is_some_and(|attr| attr.value.is_none()) {
            return Ok(&EMPTY);
        }
        getter!(self, name, "a list", Value::List(value) => value)
    }

    pub(crate) fn attr(&self, name: &str) -> Result<&'a Value, Status> {
        let attr = self.def.attr.get(name).or_else(|| self.signature.attr(name)?.default_value.as_ref());
        attr.and_then(|attr| attr.value.as_ref()).ok_or_else(|| invalid!("the attribute `{name}` is missing"))
    }

    fn check_attrs(&self) -> Result<(), Status> {
        // Names such as `_class` and `tfg.legacy_call` are notes by TensorFlow's own tools.
        let mut own = self.def.attr.keys().filter(|name| !name.starts_with('_') && !name.contains('.'));
        if let Some(name) = own.find(|name| self.signature.attr(name).is_none()) {
            return Err(invalid!("the op has no attribute `{name}`"));
        }
        self.signature.def().attr.iter().try_for_each(|attr| self.check_attr(attr))
    }

    fn check_attr(&self, attr: &AttrDef) -> Result<(), Status> {
        let name = &attr.name;
        if attr.r#type.starts_with("list(") {
            return self.list(name).map(drop);
        }
        let allowed = attr.allowed_values.as_ref().and_then(|allowed| allowed.value.as_ref());
        match (attr.r#type.as_str(), self.attr(name)?, allowed) {
            ("type", Value::Type(number), Some(Value::List(allowed))) if !allowed.r#type.contains(number) => {
                Err(invalid!("the attribute `{name}` cannot be {}", DataType::from_proto(*number)?))
            }
            ("int", Value::I(_), _)
            | ("float", Value::F(_), _)
            | ("bool", Value::B(_), _)
            | ("string", Value::S(_), _)
            | ("type", Value::Type(_), _)
            | ("shape", Value::Shape(_), _)
            | ("tensor", Value::Tensor(_), _)
            | ("func", Value::Func(_), _) => Ok(()),
            (kind, ..) => Err(invalid!("the attribute `{name}` must be of the kind {kind}")),
        }
    }

    /// The number of tensors that an input or output of the signature stands for.
    fn count(&self, arg: &ArgDef) -> Result<usize, Status> {
        if !arg.type_list_attr.is_empty() {
            Ok(self.list(&arg.type_list_attr)?.r#type.len())
        } else if !arg.number_attr.is_empty() {
            let count = self.int(&arg.number_attr)?;
            usize::try_from(count).map_err(|_| invalid!("the attribute `{}` cannot be {count}", arg.number_attr))
        } else {
            Ok(1)
        }
    }

    fn types(&self, args: &[ArgDef]) -> Result<Vec<DataType>, Status> {
        let mut types = Vec::new();
        for arg in args {
            let total = types.len().saturating_add(self.count(arg)?);
            if total > MAX_ARITY {
                let message = format!("a node has at most {MAX_ARITY} inputs and as many outputs, not {total}");
                return Err(Status::new(Code::ResourceExhausted, message));
            }
            if !arg.type_list_attr.is_empty() {
                types.extend(self.dtypes(&arg.type_list_attr)?);
            } else if !arg.type_attr.is_empty() {
                types.resize(total, self.dtype(&arg.type_attr)?);
            } else {
                types.resize(total, DataType::from_proto(arg.r#type)?);
            }
        }
        Ok(types)
    }
}

fn text<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a str, Status> {
    str::from_utf8(bytes).map_err(|_| invalid!("the attribute `{name}` is not UTF-8"))
}
