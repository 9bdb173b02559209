//! Accepts connections, and gives each to one thread for its whole life.
//!
//! Most requests take microseconds. Threads that shared them would spend more than that on waking each other.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio_util::task::TaskTracker;
use tower_http::catch_panic::CatchPanic;

use super::linger::{linger, note_request};
use super::{Keys, gate};
use crate::domain::Error;
use crate::service::Service;

/// How long requests under way may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);

/// A runtime for each core. They last as long as the process, since a request's writes outlive it.
pub struct Threads(Vec<(Handle, TaskTracker)>);

impl Threads {
    pub fn start() -> std::io::Result<Self> {
        let start = |index| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let handle = runtime.handle().clone();
            let thread = std::thread::Builder::new().name(format!("http-{index}"));
            thread.spawn(move || runtime.block_on(std::future::pending::<()>()))?;
            Ok((handle, TaskTracker::new()))
        };
        (0..std::thread::available_parallelism().map_or(1, usize::from))
            .map(start)
            .collect::<std::io::Result<_>>()
            .map(Self)
    }

    /// Serves until the service starts to stop.
    pub async fn serve(self, mut listener: TcpListener, service: Service, keys: Keys) {
        let (router, keys) = (super::router(service.clone()), Arc::new(keys));
        self.0.iter().for_each(|(runtime, _)| drop(runtime.spawn(linger(service.clone()))));
        while let Some((stream, _)) = service.stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
            let Ok(stream) = stream.set_nodelay(true).and_then(|()| stream.into_std()) else { continue };
            let (router, keys, stopping) = (router.clone(), keys.clone(), service.stopping.child_token());
            let answer = hyper::service::service_fn(move |request: Request<Incoming>| {
                note_request();
                let app = CatchPanic::custom(router.clone(), panicked);
                gate::pass(request.map(Body::new), &keys, app)
            });
            let converse = async move {
                let Ok(stream) = TcpStream::from_std(stream) else { return };
                let connection = http1::Builder::new().writev(false).serve_connection(TokioIo::new(stream), answer);
                let mut connection = std::pin::pin!(connection);
                if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
                    connection.as_mut().graceful_shutdown();
                    connection.await.ok();
                }
            };
            let (runtime, open) = self.0.iter().min_by_key(|(_, open)| open.len()).expect("there is a core");
            open.spawn_on(converse, runtime);
        }
        drop(listener);
        let closed = self.0.iter().map(|(_, open)| {
            open.close();
            open.wait()
        });
        tokio::time::timeout(GRACE, futures_util::future::join_all(closed)).await.ok();
    }
}

fn panicked(_: Box<dyn std::any::Any + Send>) -> Response {
    Error::internal("a handler panicked").into_response()
}
