//! Literals, shapes and modules, as they are written and as they can be miswritten.

use crate::{S32, array_shape, field, s32s, varints};
use allcall_core::Code;
use allcall_core::tensor::{DataType, Limit, Tensor};
use allcall_core::xla::{Computation, Literal, Shape};

const MATMUL: &[u8] = include_bytes!("../../../tests/fixtures/xla/matmul_tuple.hlo.pb");

fn tuple(shapes: &[Vec<u8>], elements: &[Vec<u8>]) -> Vec<u8> {
    let shape: Vec<u8> =
        varints(&[2 << 3, 13]).into_iter().chain(shapes.iter().flat_map(|shape| field(4, shape))).collect();
    field(1, &shape).into_iter().chain(elements.iter().flat_map(|element| field(10, element))).collect()
}

fn nested(depth: usize) -> Literal {
    (0..depth).fold(Tensor::scalar(1).into(), |inner, _| Literal::Tuple(vec![inner]))
}

#[test]
fn values_are_stored_in_the_order_of_the_layout() {
    let matrix = Literal::from(Tensor::new(&[2, 3], vec![1, 2, 3, 4, 5, 6]).unwrap());
    assert_eq!(Literal::decode(s32s(&[2, 3], &[0, 1], &[1, 4, 2, 5, 3, 6])).unwrap(), matrix);
    assert_eq!(Literal::decode(s32s(&[2, 3], &[1, 0], &[1, 2, 3, 4, 5, 6])).unwrap(), matrix);
    assert_eq!(Literal::decode(s32s(&[2, 3], &[], &[1, 2, 3, 4, 5, 6])).unwrap(), matrix);
    let columns = matrix.shape().unwrap().with_layout(&[0, 1]).unwrap();
    assert!(matrix.encode(Some(&columns)).unwrap().ends_with(&field(4, &[1, 4, 2, 5, 3, 6])));

    // Dimension 1 is the fastest, then 2, then 0.
    let cube = Literal::decode(s32s(&[2, 2, 2], &[1, 2, 0], &[0, 2, 1, 3, 4, 6, 5, 7])).unwrap();
    assert_eq!(cube.tensor().unwrap().as_slice::<i32>().unwrap(), [0, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn any_layout_of_any_shape_comes_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let dimensions = Vec::from_iter((0..random.usize(..5)).map(|_| random.usize(..4)));
        let mut order = Vec::from_iter(0..dimensions.len());
        random.shuffle(&mut order);
        let values = Vec::from_iter((0..dimensions.iter().product()).map(|_: usize| random.i16(..)));
        let literal = Literal::from(Tensor::new(&dimensions, values).unwrap());
        let layout = literal.shape().unwrap().with_layout(&order).unwrap();
        assert_eq!(Literal::decode(literal.encode(Some(&layout)).unwrap()).unwrap(), literal, "{layout:?}");
    }
}

#[test]
fn a_literal_that_contradicts_itself_is_refused_by_its_cause() {
    use Code::{InvalidArgument, ResourceExhausted, Unimplemented};
    let (scalar, scalar_shape) = (s32s(&[], &[], &[1]), array_shape(S32, &[], &[]));
    let with_data = |shape: Vec<u8>, number, data: &[u8]| [field(1, &shape), field(number, data)].concat();
    let with_layout = |layout: Vec<u8>| with_data([array_shape(S32, &[1], &[0]), field(5, &layout)].concat(), 4, &[1]);
    for (bytes, code, cause) in [
        (s32s(&[2, 3], &[1, 0], &[1, 2]), InvalidArgument, "s32[2,3] holds 6 values, but the literal has 2"),
        (s32s(&[], &[], &[]), InvalidArgument, "but the literal has 0"),
        (s32s(&[0], &[0], &[1]), InvalidArgument, "holds 0 values"),
        (s32s(&[1 << 15, 1 << 15], &[0, 1], &[1]), InvalidArgument, "holds 1073741824 values"),
        (s32s(&[1 << 32, 1 << 32], &[0, 1], &[]), ResourceExhausted, "too large"),
        (s32s(&[0, i64::MAX, 2], &[0, 1, 2], &[]), ResourceExhausted, "too large"),
        (s32s(&[-1, -1], &[1, 0], &[1]), InvalidArgument, "size -1"),
        (s32s(&[1; 300], &[], &[1]), InvalidArgument, "at most 254 dimensions"),
        (s32s(&[1, 1], &[0, 0], &[1]), InvalidArgument, "leaves out dimension 1"),
        (s32s(&[1, 1], &[0, 9], &[1]), InvalidArgument, "leaves out dimension 1"),
        (s32s(&[1, 1], &[0], &[1]), InvalidArgument, "orders 1 dimensions"),
        ([scalar.clone(), field(5, &[1])].concat(), InvalidArgument, "values of another type"),
        (with_data(array_shape(3, &[1], &[0]), 17, &[1, 2, 3]), InvalidArgument, "values of 2 bytes"),
        (with_data(array_shape(10, &[1], &[0]), 11, &[0, 0]), Unimplemented, "f16[1]"),
        (with_data(array_shape(99, &[], &[]), 4, &[1]), Unimplemented, "type99[]"),
        (with_layout(field(2, &[8])), Unimplemented, "padded"),
        (with_layout(varints(&[4 << 3, 2])), Unimplemented, "sparse"),
        (field(4, &[1]), InvalidArgument, "a shape is missing"),
        (tuple(&[scalar_shape], &[]), InvalidArgument, "(s32[]) has 1 elements, but the literal has 0"),
        (
            tuple(&[array_shape(S32, &[1], &[0])], std::slice::from_ref(&scalar)),
            InvalidArgument,
            "the tuple says s32[1]",
        ),
        (field(10, &[]).repeat(1 << 17), ResourceExhausted, "more than 65536 shapes and literals"),
        ((0..1000).fold(Vec::new(), |inner, _| field(10, &inner)), ResourceExhausted, "more than 32 deep"),
        (scalar[..3].to_vec(), InvalidArgument, "cut short"),
    ] {
        let status = Literal::decode(bytes).unwrap_err();
        assert!(status.code() == code && status.message().contains(cause), "expected `{cause}`: {status}");
    }
}

#[test]
fn tuples_nest_32_deep_and_no_deeper() {
    assert_eq!(Literal::decode(nested(32).encode(None).unwrap()).unwrap(), nested(32));
    assert_eq!(nested(33).encode(None).unwrap_err().code(), Code::ResourceExhausted);
    assert_eq!(Shape::tuple([nested(32).shape().unwrap()]).unwrap_err().code(), Code::ResourceExhausted);
}

#[test]
fn strings_and_foreign_layouts_cannot_be_written() {
    assert_eq!(Literal::from(Tensor::from("text")).encode(None).unwrap_err().message(), "XLA has no arrays of string");
    let other = Shape::array(DataType::Int32, &[2]).unwrap();
    let status = nested(0).encode(Some(&other)).unwrap_err();
    assert_eq!(status.message(), "the value has the shape s32[], but its layout is for s32[2]");
}

#[test]
fn a_module_shows_its_signature_and_keeps_its_bytes() {
    let with_a_new_field = [MATMUL, &field(999, b"later")].concat();
    let matmul = Computation::new(with_a_new_field.clone()).unwrap();
    assert_eq!(matmul.to_string(), "(f32[2,3], f32[3,2]) -> (f32[2,2], f32[], f32[2,3])");
    assert_eq!(matmul.bytes(), &with_a_new_field);
    assert!(Computation::new("module @jit_f {}").unwrap_err().message().contains("but StableHLO"));
}

#[test]
fn json_is_read_by_the_parameters() {
    let parameter = [varints(&[2 << 3, 13]), field(4, &array_shape(5, &[2], &[0]))].concat();
    let program = [field(1, &parameter), field(2, &parameter)].concat();
    let computation = Computation::new(field(4, &program)).unwrap();
    let read = |text: &str| computation.arguments_from_json(text, Limit::default());

    let json = read("[ [ [1, 9007199254740993] ] ]").unwrap()[0].to_json();
    assert_eq!(json, r#"[{"dtype":"int64","shape":[2],"values":[1,9007199254740993]}]"#);
    assert_eq!(read(&format!("[{json}]")).unwrap()[0].to_json(), json);
    for (text, message) in [
        ("[[[1, 2], [3, 4]]]", "argument 0: the tuple (s64[2]) has 1 elements, but got 2"),
        ("[[[1, 2, 3]]]", "argument 0 has the shape (s64[3]), but the computation takes (s64[2])"),
        ("[1]", "argument 0 has the shape s32[], but the computation takes (s64[2])"),
    ] {
        assert_eq!(read(text).unwrap_err().message(), message);
    }
}

#[test]
fn mutated_messages_never_panic() {
    let cube = Tensor::new(&[2, 1, 2], vec![1u16, 2, 3, 4]).unwrap();
    let literal = Literal::Tuple(vec![cube.into(), nested(2), Literal::Token]).encode(None).unwrap();
    let seeds = [literal.to_vec(), s32s(&[2, 3], &[0, 1], &[1, 2, 3, 4, 5, 6]), MATMUL.to_vec()];
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(2), 0);
    for round in 0..20_000 {
        let mut bytes = seeds[round % seeds.len()].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { random.u8(..4) };
        }
        drop(Computation::new(bytes.clone()));
        if let Ok(literal) = Literal::decode(bytes) {
            assert_eq!(Literal::decode(literal.encode(None).unwrap()).unwrap().to_json(), literal.to_json());
            accepted += 1;
        }
    }
    assert!(accepted > 100, "only {accepted} mutations got past the checks");
}
