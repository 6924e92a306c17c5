//! Serves HTTP/1 and HTTP/2 on a socket, and hangs up on callers who say nothing.
//!
//! `axum::serve` has no timeouts, so each silent connection would keep its file descriptor for ever.

use std::time::Duration;

use axum::Router;
use axum::http::Request;
use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// Never returns. Each connection gets `patience()` to send the head of a request.
pub async fn serve(mut listener: TcpListener, router: Router, patience: impl Fn() -> Duration) {
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        tokio::spawn(converse(stream, router.clone(), patience()));
    }
}

async fn converse(stream: TcpStream, router: Router, patience: Duration) {
    // A token must not wait for the acknowledgement of the one before it.
    let _ = stream.set_nodelay(true);
    let mut builder = Builder::new(TokioExecutor::new());
    (builder.http1().timer(TokioTimer::new())).header_read_timeout(patience);
    (builder.http2().timer(TokioTimer::new())).keep_alive_interval(patience);

    // Those timers start only once the first bytes have shown which version is spoken.
    let first_request = CancellationToken::new();
    let has_come = first_request.clone();
    let service = router.map_request(move |request: Request<_>| {
        has_come.cancel();
        request
    });
    let service = TowerToHyperService::new(service);
    tokio::select! {
        _ = builder.serve_connection(TokioIo::new(stream), service) => {}
        Err(_) = timeout(patience, first_request.cancelled()) => {}
    }
}
