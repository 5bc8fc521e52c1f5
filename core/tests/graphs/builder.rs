//! The requests that a built graph sends, and the words of its errors.

use crate::*;
use allcall_core::graph::{Ask, Builder, Value};
use allcall_core::tensor::DataType;
use prost::Message;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

#[derive(Clone, PartialEq, Message)]
struct Tree {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, repeated, tag = "2")]
    sizes: Vec<i64>,
    #[prost(message, optional, boxed, tag = "3")]
    parent: Option<Box<Tree>>,
    #[prost(message, repeated, tag = "4")]
    children: Vec<Tree>,
    #[prost(int32, tag = "5")]
    age: i32,
}

/// A builder that knows `Tree`, and `Trees/Echo`, which takes and gives one.
fn builder() -> Builder {
    let nested = |number: u8, content: &[u8]| [&[number << 3 | 2, content.len() as u8], content].concat();
    let field = |name: &str, number: u8, label: u8, kind: u8| {
        let message = if kind == 11 { nested(6, b".Tree") } else { Vec::new() };
        nested(2, &[nested(1, name.as_bytes()), vec![3 << 3, number, 4 << 3, label, 5 << 3, kind], message].concat())
    };
    let fields =
        [("name", 1, 1, 9), ("sizes", 2, 3, 3), ("parent", 3, 1, 11), ("children", 4, 3, 11), ("age", 5, 1, 5)];
    let fields = fields.map(|(name, number, label, kind)| field(name, number, label, kind)).concat();
    let method = nested(2, &[nested(1, b"Echo"), nested(2, b".Tree"), nested(3, b".Tree")].concat());
    let mut builder = Builder::new();
    builder.schema(&nested(1, &nested(4, &[nested(1, b"Tree"), fields].concat()))).unwrap();
    builder.schema(&nested(1, &nested(6, &[nested(1, b"Trees"), method].concat()))).unwrap();
    builder
}

fn echo(builder: &mut Builder, addresses: &[&str], sent: Vec<(&str, Tensor)>) -> Ask {
    let ask = Ask::new("Trees/Echo", builder.constant(Tensor::strings(addresses)));
    sent.into_iter().fold(ask, |ask, (path, value)| ask.send(path, builder.constant(value)))
}

/// Runs the saved graph, and gives the requests that it sent.
fn requests(mut builder: Builder, output: Value) -> Result<Vec<Tree>, Status> {
    builder.output("out", output)?;
    let (sim, graphs) = world(GraphOptions::new());
    sim.run(graphs.session(allcall_core::graph::read(&builder.to_bytes())?)?.run(Run::new().fetch("out")))?;
    Ok(sim.attempts().into_iter().map(|record| Tree::decode(record.attempt.request).unwrap()).collect())
}

fn send(addresses: &[&str], sent: Vec<(&str, Tensor)>) -> Result<Vec<Tree>, Status> {
    let mut builder = builder();
    let ask = echo(&mut builder, addresses, sent);
    let codes = builder.call(ask)?.codes;
    requests(builder, codes)
}

fn named(name: &str, age: i32) -> Tree {
    Tree { name: name.into(), age, ..Tree::default() }
}

#[test]
fn dotted_paths_fill_nested_messages_and_broadcast_like_other_fields() {
    let sent = vec![
        ("parent.name", Tensor::strings(["a", "b"])),
        ("age", 1.into()),
        ("parent.parent.age", vec![70, 80].into()),
        ("parent.sizes", vec![1, 2, 3].into()),
    ];
    let expected = [("a", 70), ("b", 80)].map(|(name, age)| {
        let parent = Tree { sizes: vec![1, 2, 3], parent: Some(named("", age).into()), ..named(name, 0) };
        Tree { parent: Some(parent.into()), ..named("", 1) }
    });
    assert_eq!(send(&["x"], sent).unwrap(), expected);
}

#[test]
fn a_path_through_a_repeated_field_makes_a_message_of_each_entry() {
    let sent = vec![("children.name", Tensor::strings(["a", "b", "c"])), ("children.age", 5.into())];
    let expected = Tree { children: vec![named("a", 5), named("b", 5), named("c", 5)], ..Tree::default() };
    assert_eq!(send(&["x", "y"], sent).unwrap(), [expected.clone(), expected]);
    assert_eq!(send(&["x"], vec![("children.age", Vec::<i32>::new().into())]).unwrap(), [Tree::default()]);
}

#[test]
fn an_error_names_the_call_and_the_field_and_no_node() {
    let deep = "parent.".repeat(100) + "age";
    let cases = [
        (&["x"][..], vec![("parent.nam", "a".into())], "Tree has no field `nam`"),
        (&["x"], vec![("parent.", "a".into())], "Tree has no field ``"),
        (&["x"], vec![("name.first", "a".into())], "in `name.first`, the field before `first` is not a message"),
        (&["x"], vec![("parent.age", "a".into())], "the field `parent.age` holds int32, but the value is string"),
        (&["x"], vec![("parent", "".into()), ("parent.age", 1.into())], "`parent` is sent whole, so `parent.age`"),
        (&["x"], vec![(&*deep, 1.into())], "at most 100 parts"),
        (&["x", "y"], vec![("age", vec![1, 2, 3].into())], "the field `age` needs one value"),
        (
            &["x"],
            vec![("parent.age", vec![1, 2, 3].into()), ("parent.name", Tensor::strings(["a", "b"]))],
            "`parent.name`",
        ),
        (&["down"], vec![], ""),
    ];
    for (addresses, sent, cause) in cases {
        let status = send(addresses, sent).unwrap_err();
        let message = status.message();
        assert!(message.starts_with("call of Trees/Echo: ") && message.contains(cause), "{message}");
        assert!(!message.contains("node") && !message.contains("Broadcast"), "{message}");
    }
}

#[test]
fn later_calls_of_a_method_and_the_other_steps_are_named_too() {
    let mut graph = builder();
    let ask = echo(&mut graph, &["x"], vec![("parent", Tensor::strings([[0xff]]))]);
    let codes = graph.call(ask.clone()).unwrap().codes;
    let names = graph.call(ask.want("parent.name")).unwrap().field("parent.name").unwrap();
    let (invalid, number) = (Code::InvalidArgument, graph.input("n", DataType::Int32).unwrap());
    assert_fails(graph.call(Ask::new("Trees/Echo", number)), invalid, "call 3 of Trees/Echo: the addresses must be");
    assert_fails(graph.top_k(names, 1), invalid, "top_k: the scores must be numbers, but are string");
    assert_fails(graph.gather(codes, names), invalid, "gather: the positions must be");
    assert_eq!(graph.op("Add", &[codes], &[]).unwrap_err().message(), "Add: it takes 2 inputs, but has 1");
    let message = requests(graph, names).unwrap_err().message().to_owned();
    assert!(message.starts_with("call 2 of Trees/Echo: reading `parent.name`: "), "{message}");

    let mut graph = builder();
    let (values, far) = (graph.constant(vec![1]), graph.constant(7));
    let missing = graph.gather(values, far).unwrap();
    assert!(requests(graph, missing).unwrap_err().message().starts_with("gather: "));
}
