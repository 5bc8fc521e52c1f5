//! Addresses, methods and status names: any text parses or is refused, and what parses is stable.

#![no_main]

use allcall_core::{Address, Code, Method};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for address in text.parse::<Address>().iter().flat_map(Address::replicas) {
        assert_eq!(address.as_str().parse::<Address>().as_ref(), Ok(address));
        let endpoint = address.endpoint().expect("it parsed");
        assert!(format!("{}{}", endpoint.authority(), endpoint.path_prefix()).bytes().all(|b| b.is_ascii_graphic()));
    }
    if let Ok(method) = text.parse::<Method>() {
        assert_eq!(Method::from_path(method.path()), method);
    }
    if let Ok(code) = text.parse::<Code>() {
        assert_eq!(code.name().parse(), Ok(code));
    }
});
