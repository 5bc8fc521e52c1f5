//! The parts of release 0.1.0 that exist only on wasm32. As in `tests/tests/released_api`, the check is that this
//! compiles, which `tests/lint` does.
#![cfg(all(target_arch = "wasm32", feature = "grpc-web-tonic"))]
#![allow(dead_code, reason = "the items are only type-checked")]

use allcall::{Client, ClientBuilder, Credentials, Dispatcher, Fetch, Status, TonicWeb, Transport};
use std::{fmt::Debug, hint::black_box, ops::Deref, sync::Arc};

fn credentials(name: &str) -> Result<impl Copy + Debug + Default + Eq, Status> {
    let credentials: Credentials = name.parse()?;
    match credentials {
        Credentials::Omit | Credentials::SameOrigin | Credentials::Include => Ok(credentials),
    }
}

fn fetch(function: js_sys::Function) -> impl Transport + Clone + Debug + Default {
    Fetch::new().fetch(function).credentials(Credentials::Omit).tls(true).per_origin(6_usize)
}

fn tonic_web() -> impl Transport + Clone + Debug + Default {
    TonicWeb::new().options(Default::default()).tls(true).per_origin(6_usize)
}

fn builder() -> impl Debug + Default {
    let builder: ClientBuilder = Client::builder().protocol("a").protocol(String::new()).tls(true).fetch(Fetch::new());
    builder.register("mine", || Ok(Arc::new(Fetch::new())))
}

fn client(builder: ClientBuilder) -> Result<impl Clone + Debug + Default + Deref<Target = Dispatcher>, Status> {
    black_box::<Client>(Client::new());
    Ok::<Client, _>(builder.build()?.with(|options| options.retries(1)))
}
