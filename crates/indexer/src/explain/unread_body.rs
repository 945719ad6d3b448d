//! A connection closes after a request whose body was left unread. Unless the answer says so, the API
//! server sends someone's next request on it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Poll,
};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    middleware::Next,
    response::Response,
};
use futures::{StreamExt, stream};
use http::{HeaderValue, header::CONNECTION};

pub(super) async fn announce_close(request: Request, next: Next) -> Response {
    let is_read = Arc::new(AtomicBool::new(request.body().is_end_stream()));
    let mark = is_read.clone();
    let end = stream::poll_fn(move |_| {
        mark.store(true, Relaxed);
        Poll::Ready(None)
    });
    let request = request.map(|body| Body::from_stream(body.into_data_stream().chain(end)));
    let mut response = next.run(request).await;
    if !is_read.load(Relaxed) {
        let close = HeaderValue::from_static("close");
        response.headers_mut().insert(CONNECTION, close);
    }
    response
}

#[cfg(test)]
mod tests {
    use axum::{Router, body::Bytes, middleware::from_fn, routing::post};
    use tonic::codegen::Service;

    use super::*;

    #[tokio::test]
    async fn only_an_answer_that_left_a_body_unread_closes_its_connection() {
        let mut routes = Router::new()
            .route("/reads", post(async |_: Bytes| ()))
            .route("/ignores", post(async || ()))
            .layer(from_fn(announce_close));
        for (path, body, closes) in [
            ("/reads", "{}", false),
            ("/ignores", "", false),
            ("/ignores", "{}", true),
            ("/unknown", "{}", true),
        ] {
            let request = Request::post(path).body(Body::from(body)).unwrap();
            let response = routes.call(request).await.unwrap();
            assert_eq!(
                response.headers().contains_key(CONNECTION),
                closes,
                "{path}"
            );
        }
    }
}
