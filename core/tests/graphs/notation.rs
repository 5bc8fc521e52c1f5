//! A short way to write graphs in tests, with one node on each line.
//!
//! A line is `NAME OP` and then inputs, `attribute=value`, a dtype for `T`, JSON for a constant's
//! value, or `@DEVICE`. `fn NAME ARG:TYPE... -> RESULT:TYPE=TENSOR...` starts a function's nodes.

use allcall_core::graph::proto::attr_value::{ListValue, Value};
use allcall_core::graph::proto::op_def::{ArgDef, AttrDef};
use allcall_core::graph::proto::{AttrValue, FunctionDef, GraphDef, NameAttrList, NodeDef, OpDef};
use allcall_core::tensor::{DataType, Limit, Tensor};

pub(crate) fn graph(text: &str) -> GraphDef {
    let mut graph = GraphDef::default();
    let mut functions: Vec<FunctionDef> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match (line.strip_prefix("fn "), functions.last_mut()) {
            (Some(head), _) => functions.push(function(head)),
            (None, Some(function)) => function.node_def.push(node(line)),
            (None, None) => graph.node.push(node(line)),
        }
    }
    graph.library.get_or_insert_default().function = functions;
    graph
}

fn dtype(name: &str) -> Option<i32> {
    name.parse::<DataType>().ok().filter(|dtype| dtype.name() == name).map(|dtype| dtype as i32)
}

fn node(line: &str) -> NodeDef {
    let mut words = line.split_whitespace();
    let (name, op) = (words.next().unwrap().to_owned(), words.next().unwrap().to_owned());
    let mut node = NodeDef { name, op, ..NodeDef::default() };
    if node.op == "VarHandleOp" {
        node.attr.insert("shape".to_owned(), Value::Shape(Default::default()).into());
    }
    for word in words {
        if let Some(device) = word.strip_prefix('@') {
            node.device = device.to_owned();
        } else if let Some((name, text)) = word.split_once('=') {
            node.attr.insert(name.to_owned(), value(text).into());
        } else if let Some(dtype) = dtype(word) {
            node.attr.insert("T".to_owned(), Value::Type(dtype).into());
        } else if node.op == "Const" && !word.starts_with('^') {
            let tensor = Tensor::from_json(word, None, Limit::default()).unwrap();
            node.attr.insert("dtype".to_owned(), Value::Type(tensor.dtype() as i32).into());
            node.attr.insert("value".to_owned(), Value::Tensor(tensor.to_proto().into()).into());
        } else {
            node.input.push(word.to_owned());
        }
    }
    node
}

/// `3`, `true`, `int32`, `'text'`, `$placeholder`, `function`, `function<T`, or a list of dtypes or functions.
fn value(text: &str) -> Value {
    let function = |text: &str| {
        let (name, placeholder) = text.split_once('<').unzip();
        let attr = placeholder.map(|name| (name.to_owned(), AttrValue::from(Value::Placeholder(name.to_owned()))));
        NameAttrList { name: name.unwrap_or(text).to_owned(), attr: attr.into_iter().collect() }
    };
    if let Some(items) = text.strip_prefix('[') {
        let items = items.trim_end_matches(']').split(',').filter(|item| !item.is_empty());
        let (types, functions): (Vec<_>, Vec<_>) = items.partition(|item| dtype(item).is_some());
        let (r#type, func) =
            (types.into_iter().filter_map(dtype).collect(), functions.into_iter().map(function).collect());
        return Value::List(ListValue { r#type, func, ..ListValue::default() }.into());
    }
    (text.parse().ok().map(Value::I))
        .or_else(|| text.parse().ok().map(Value::B))
        .or_else(|| dtype(text).map(Value::Type))
        .or_else(|| Some(Value::S(text.strip_prefix('\'')?.trim_end_matches('\'').to_owned().into())))
        .or_else(|| Some(Value::Placeholder(text.strip_prefix('$')?.to_owned())))
        .unwrap_or_else(|| Value::Func(function(text)))
}

/// An argument's type is a dtype, `T` for an attribute that gives one, or `Ts` for one that gives a list.
fn function(head: &str) -> FunctionDef {
    let (mut function, mut words) = (FunctionDef::default(), head.split_whitespace());
    let mut signature = OpDef { name: words.next().unwrap().to_owned(), ..OpDef::default() };
    for word in words.filter(|&word| word != "->") {
        let (declaration, returned) = word.split_once('=').map_or((word, None), |(left, right)| (left, Some(right)));
        let (name, kind) = declaration.split_once(':').unwrap();
        let mut arg = ArgDef { name: name.to_owned(), ..ArgDef::default() };
        match kind {
            "T" => arg.type_attr = kind.to_owned(),
            "Ts" => arg.type_list_attr = kind.to_owned(),
            _ => arg.r#type = dtype(kind).unwrap(),
        }
        if arg.r#type == 0 && signature.attr.is_empty() {
            let r#type = if kind == "T" { "type" } else { "list(type)" }.to_owned();
            signature.attr.push(AttrDef { name: kind.to_owned(), r#type, ..AttrDef::default() });
        }
        function.ret.extend(returned.map(|tensor| (name.to_owned(), tensor.to_owned())));
        if returned.is_some() { &mut signature.output_arg } else { &mut signature.input_arg }.push(arg);
    }
    FunctionDef { signature: Some(signature), ..function }
}
