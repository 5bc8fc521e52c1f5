//! Lets JavaScript refuse a reply before the core counts it, as when the reply does not decode.

use crate::fields::Fields;
use allcall_core::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, async_trait};
use allcall_core::{Status, Transport};
use futures_util::StreamExt;
use js_sys::Promise;
use std::{rc::Rc, sync::Arc};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    /// Judges the replies of one call.
    pub(crate) type Vetter;

    /// Resolves to an empty object, or to a failure.
    #[wasm_bindgen(method)]
    fn vet(this: &Vetter, reply: &[u8]) -> Promise;
}

pub(crate) struct Vetted {
    inner: Arc<dyn Transport>,
    vetter: Rc<Vetter>,
}

impl Vetted {
    pub(crate) fn around(inner: Arc<dyn Transport>, vetter: Vetter) -> Arc<dyn Transport> {
        Arc::new(Self { inner, vetter: Rc::new(vetter) })
    }
}

#[async_trait(?Send)]
impl Transport for Vetted {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let reply = self.inner.unary(attempt).await?;
        let Err(status) = verdict(self.vetter.vet(&reply.message)).await else { return Ok(reply) };
        let mut failure = refusal(status);
        (failure.headers, failure.trailers) = (reply.headers, reply.trailers);
        Err(failure)
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let vetter = self.vetter.clone();
        Ok(Box::pin(self.inner.server_stream(attempt).await?.then(move |piece| {
            let asked = if let Ok(Piece::Message(message)) = &piece { Some(vetter.vet(message)) } else { None };
            async move {
                if let Some(asked) = asked {
                    verdict(asked).await.map_err(refusal)?;
                }
                piece
            }
        })))
    }
}

async fn verdict(asked: Promise) -> Result<(), Status> {
    let (Ok(answer) | Err(answer)) = JsFuture::from(asked).await;
    answer.unchecked_into::<Fields>().check()
}

fn refusal(status: Status) -> Failure {
    Failure::new(status, Progress::Committed)
}
