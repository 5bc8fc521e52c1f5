//! XLA literals and modules: any bytes are read or refused, and a literal that is read can be written again.

#![no_main]

use allcall_core::xla::{Computation, Literal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(literal) = Literal::decode(bytes.to_vec()) {
        let written = literal.encode(None).expect("what was read has a shape");
        let again = Literal::decode(written.clone()).expect("what was written reads");
        // Bytes are compared, since NaN is not equal to itself.
        assert_eq!(again.encode(None), Ok(written));
    }
    if let Ok(computation) = Computation::new(bytes.to_vec()) {
        assert_eq!(computation.bytes(), bytes);
        assert!(computation.to_string().contains(" -> "));
    }
});
