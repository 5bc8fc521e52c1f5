//! Lists a graph's inputs, outputs and unsupported ops, and draws it. This also works for a graph that cannot run.

use super::{
    Ops,
    compile::builtin_signature,
    ends::{self, End},
    initializers,
    proto::{GraphDef, NodeDef, attr_value::Value},
};
use crate::tensor::DataType;
use std::collections::{BTreeMap, HashSet};

/// A graph's inputs, outputs and edges, for showing to a user.
#[derive(Debug)]
pub struct Outline<'a> {
    graph: &'a GraphDef,
    ops: &'a Ops,
}

/// An input of a graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Input<'a> {
    /// The name to feed.
    pub name: &'a str,
    /// Its type, if that is a supported one.
    pub dtype: Option<DataType>,
    /// Its shape if the rank is known, with -1 for an unknown size.
    pub shape: Option<Vec<i64>>,
    /// Whether it has a default.
    pub optional: bool,
}

impl<'a> Outline<'a> {
    /// The outline of a graph that is to run with these ops.
    pub fn new(graph: &'a GraphDef, ops: &'a Ops) -> Self {
        Self { graph, ops }
    }

    /// The placeholders and, in a graph that is already partitioned, the nodes that a client feeds.
    pub fn inputs(&self) -> Vec<Input<'a>> {
        let inputs = self.graph.node.iter().filter(|node| is_input(node)).map(|node| Input {
            name: &node.name,
            dtype: match ["dtype", "T", "tensor_type"].iter().find_map(|name| attr(node, name)) {
                Some(Value::Type(number)) => DataType::from_proto(*number).ok(),
                _ => None,
            },
            shape: match attr(node, "shape") {
                Some(Value::Shape(shape)) => shape.sizes(),
                _ => None,
            },
            optional: node.op == "PlaceholderWithDefault",
        });
        inputs.collect()
    }

    /// The name and op of each node that has one of the [`fetches`](Self::fetches).
    pub fn outputs(&self) -> Vec<(&'a str, &'a str)> {
        self.ends().filter(|end| !end.outputs.is_empty()).map(|end| (&*end.node.name, &*end.node.op)).collect()
    }

    /// The graph's outputs, as `node` or `node:1`, each with its node's op.
    ///
    /// They are all the outputs of the nodes that no other reads, apart from inputs, constants, variables' handles and
    /// what is inside a loop or on one branch of a condition. In a graph that is already partitioned, they include the
    /// values that go to the client.
    pub fn fetches(&self) -> Vec<(String, &'a str)> {
        let named = |End { node, outputs }: End<'a>| {
            outputs.into_iter().map(move |output| match output {
                0 => (node.name.clone(), &*node.op),
                _ => (format!("{}:{output}", node.name), &*node.op),
            })
        };
        self.ends().flat_map(named).collect()
    }

    /// The name and op of each node that would be an output, but has no value. A step can run it for its effect.
    pub fn targets(&self) -> Vec<(&'a str, &'a str)> {
        self.ends().filter(|end| end.outputs.is_empty()).map(|end| (&*end.node.name, &*end.node.op)).collect()
    }

    /// The [`targets`](Self::targets) that give variables their first values, with no feed, call or other variable.
    #[doc(hidden)]
    pub fn initializers(&self) -> Vec<&'a str> {
        if !self.graph.node.iter().any(|node| node.op == "AssignVariableOp") {
            return Vec::new();
        }
        let found = self.graph.node.iter().zip(initializers::find(self.graph, self.edges()));
        let found: HashSet<&str> = found.filter(|(_, initializes)| *initializes).map(|(node, _)| &*node.name).collect();
        self.targets().into_iter().map(|(name, _)| name).filter(|name| found.contains(name)).collect()
    }

    fn ends(&self) -> impl Iterator<Item = End<'a>> {
        ends::find(self.graph, self.ops, &Vec::from_iter(self.edges())).into_iter()
    }

    /// The name and op of each node whose op is unknown. In a function, the name is `FUNCTION/NODE`.
    pub fn unsupported(&self) -> Vec<(String, &'a str)> {
        let functions = self.graph.library.iter().flat_map(|library| &library.function);
        let bodies: BTreeMap<&str, &[NodeDef]> =
            functions.filter_map(|function| Some((&*function.signature.as_ref()?.name, &*function.node_def))).collect();
        let unknown = |node: &&NodeDef| {
            builtin_signature(&node.op).is_none() && self.ops.get(&node.op).is_none() && !bodies.contains_key(&*node.op)
        };
        let mut found: Vec<_> =
            self.graph.node.iter().filter(unknown).map(|node| (node.name.clone(), &*node.op)).collect();
        // A function that is named like a built-in op only declares that op to TensorFlow. Its body never runs.
        for (function, body) in bodies.iter().filter(|(function, _)| builtin_signature(function).is_none()) {
            found.extend(body.iter().filter(unknown).map(|node| (format!("{function}/{}", node.name), &*node.op)));
        }
        found
    }

    /// A drawing for Graphviz. Control edges are dashed.
    pub fn to_dot(&self) -> String {
        let escape = |text: &str| {
            text.replace(char::is_control, " ").replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;")
        };
        let mut dot = String::from("digraph {\n  node [shape=box];\n");
        for (index, node) in self.graph.node.iter().enumerate() {
            dot += &format!("  n{index} [label=\"{}\\n{}\"];\n", escape(&node.name), escape(&node.op));
        }
        for (from, to, control) in self.edges() {
            dot += &format!("  n{from} -> n{to}{};\n", if control { " [style=dashed]" } else { "" });
        }
        dot + "}\n"
    }

    /// A drawing for Mermaid. Control edges are dotted.
    pub fn to_mermaid(&self) -> String {
        let escape = |text: &str| -> String {
            let plain = |letter: char| letter.is_alphanumeric() || "_/.-".contains(letter);
            text.chars()
                .map(|letter| if plain(letter) { letter.into() } else { format!("#{};", u32::from(letter)) })
                .collect()
        };
        let mut mermaid = String::from("flowchart TD\n");
        for (index, node) in self.graph.node.iter().enumerate() {
            mermaid += &format!("  n{index}[\"{}<br>{}\"]\n", escape(&node.name), escape(&node.op));
        }
        for (from, to, control) in self.edges() {
            mermaid += &format!("  n{from} {} n{to}\n", if control { "-.->" } else { "-->" });
        }
        mermaid
    }

    /// Each edge as the positions of its two nodes in the graph, and whether it is a control edge.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, bool)> + use<'a> {
        let nodes = self.graph.node.iter().enumerate();
        let positions: BTreeMap<&str, usize> = nodes.clone().map(|(index, node)| (&*node.name, index)).collect();
        nodes.flat_map(|(to, node)| node.input.iter().map(move |input| (to, input))).filter_map(move |(to, input)| {
            let source = input.trim_start_matches('^').split(':').next()?;
            Some((*positions.get(source)?, to, input.starts_with('^')))
        })
    }
}

pub(super) fn attr<'a>(node: &'a NodeDef, name: &str) -> Option<&'a Value> {
    node.attr.get(name)?.value.as_ref()
}

pub(super) fn is_input(node: &NodeDef) -> bool {
    match &*node.op {
        "Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault" | "_Arg" => true,
        "_Recv" | "_HostRecv" => faces_client(node),
        _ => false,
    }
}

pub(super) fn is_result(node: &NodeDef) -> bool {
    node.op == "_Retval" || (matches!(&*node.op, "_Send" | "_HostSend") && faces_client(node))
}

fn faces_client(node: &NodeDef) -> bool {
    attr(node, "client_terminated") == Some(&Value::B(true))
}
