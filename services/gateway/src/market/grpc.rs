//! `tenderbus.v1.Market`, with reflection and health.
//!
//! The methods are routed here rather than by generated code, so that they pass the same door as
//! every other request before any of their body is read.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use tenderbus_client::{News, Submission, Update};
use tenderbus_proto::limits::MAX_BODY;
use tenderbus_proto::{
    BatchNews, BatchRequest, Cancel, Cancelled, DESCRIPTORS, Deposit, Describe, Feed, Feedback,
    Follow, List, Message, Overview, Ruling, Standings, Target, Task, TaskSpec, WatchRequest,
    batch_news,
};
use tenderbus_service::{Context, Failure};
use tonic::Status;
use tonic::server::Grpc;
use tonic_health::ServingStatus;
use tonic_prost::ProstCodec;
use tonic_reflection::server::Builder;

use super::footprint;
use crate::Gateway;
use crate::door::{Caller, Visit};
use crate::error::{Error, Result};

const SERVICE: &str = "tenderbus.v1.Market";
/// Enough for some 300,000 tasks.
const MAX_DECODED: usize = 192 << 20;

type Route = MethodRouter<Arc<Gateway>>;

pub async fn routes(context: &Context) -> Result<Router<Arc<Gateway>>, Failure> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter
        .set_service_status(SERVICE, ServingStatus::Serving)
        .await;
    let shutdown = context.shutdown.clone();
    tokio::spawn(async move {
        shutdown.cancelled().await;
        for service in ["", SERVICE] {
            reporter
                .set_service_status(service, ServingStatus::NotServing)
                .await;
        }
    });
    let reflection = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let mut routes = Router::new()
        .route_service("/grpc.health.v1.Health/{method}", health)
        .route_service(
            "/grpc.reflection.v1.ServerReflection/{method}",
            reflection().build_v1()?,
        )
        .route_service(
            "/grpc.reflection.v1alpha.ServerReflection/{method}",
            reflection().build_v1alpha()?,
        );
    for (method, route) in methods() {
        routes = routes.route(&format!("/{SERVICE}/{method}"), route);
    }
    Ok(routes)
}

fn methods() -> [(&'static str, Route); 12] {
    [
        ("SubmitTask", unary(submit)),
        ("RunTask", unary(run)),
        ("SubmitBatch", streaming(submit_batch)),
        ("GetTask", unary(task)),
        ("ListTasks", streaming(list)),
        ("Watch", streaming(watch)),
        ("CancelTasks", unary(cancel)),
        ("GiveFeedback", unary(feedback)),
        ("SettleTask", unary(settle)),
        ("GetOverview", unary(overview)),
        ("GetReputation", unary(reputation)),
        ("FundWallet", unary(fund)),
    ]
}

/// On the wire, one answer is a stream of one.
fn unary<Q, A, F>(method: fn(Arc<Caller>, Q) -> F) -> Route
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    F: Future<Output = Result<A>> + Send + 'static,
{
    streaming(move |caller, request| stream::once(method(caller, request)))
}

fn streaming<Q, A, S>(method: impl Fn(Arc<Caller>, Q) -> S + Copy + Send + Sync + 'static) -> Route
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    S: Stream<Item = Result<A>> + Send + 'static,
{
    post(move |uri: Uri, visit: Result<Visit>| async move {
        match visit.and_then(|visit| with_room_to_decode(visit, &uri)) {
            Ok(visit) => call(visit, method).await,
            Err(error) => Status::from(error).into_http::<Body>(),
        }
    })
}

fn with_room_to_decode(mut visit: Visit, uri: &Uri) -> Result<Visit> {
    /// A flag and a length come before the message.
    const FRAME_HEAD: usize = 5;
    let method = uri.path().rsplit('/').next().unwrap_or_default();
    let request = visit.body.get(FRAME_HEAD..).unwrap_or_default();
    match footprint::of_request(method, request) {
        bytes @ ..=MAX_DECODED => visit.caller.reserve(bytes).map(|()| visit),
        bytes => Err(Error::too_large(format!(
            "the request would take {bytes} bytes once decoded, and the limit is {MAX_DECODED}; send fewer tasks at once"
        ))),
    }
}

async fn call<Q, A, S>(visit: Visit, method: impl Fn(Arc<Caller>, Q) -> S + Send) -> Response
where
    Q: Message + Default + 'static,
    A: Message + 'static,
    S: Stream<Item = Result<A>> + Send + 'static,
{
    let mut request = Request::new(Body::from(visit.body));
    *request.headers_mut() = visit.headers;
    let caller = Arc::new(visit.caller);
    let service = tower::service_fn(move |request: tonic::Request<Q>| {
        let answers: BoxStream<_> = method(Arc::clone(&caller), request.into_inner())
            .map_err(Status::from)
            .boxed();
        std::future::ready(Ok::<_, Status>(tonic::Response::new(answers)))
    });
    let mut grpc = Grpc::new(ProstCodec::<A, Q>::default()).max_decoding_message_size(MAX_BODY);
    grpc.server_streaming(service, request)
        .await
        .into_response()
}

async fn submit(caller: Arc<Caller>, spec: TaskSpec) -> Result<Task> {
    caller.submit(spec, false).await
}

async fn run(caller: Arc<Caller>, spec: TaskSpec) -> Result<Task> {
    caller.submit(spec, true).await
}

async fn task(caller: Arc<Caller>, target: Target) -> Result<Task> {
    caller.task(target).await
}

fn submit_batch(
    caller: Arc<Caller>,
    request: BatchRequest,
) -> impl Stream<Item = Result<BatchNews>> {
    let submitted = caller.submit_all(Submission {
        redo: request.redo(),
        batch: request.batch,
        tasks: request.tasks,
        budget: request.budget,
        wait: request.wait,
        ..Submission::default()
    });
    let news = async |caller: Arc<Caller>, Update { index, news }| {
        let news = Some(match news {
            News::Accepted(receipt) => batch_news::News::Accepted(receipt),
            News::Settled(mut task) => {
                caller.client().fetch_texts(&mut task).await?;
                batch_news::News::Settled(*task)
            }
        });
        let index = index as u64;
        Ok(BatchNews { index, news })
    };
    let reader = Arc::clone(&caller);
    let groups = stream::try_unfold((caller, submitted), async |(caller, submitted)| {
        let mut updates = submitted?;
        let arrived = caller.news(&mut updates).await?;
        Ok::<_, Error>(arrived.map(|arrived| (arrived, (caller, Ok(updates)))))
    });
    groups
        .map_ok(|arrived| stream::iter(arrived).map(Ok::<_, Error>))
        .try_flatten()
        .and_then(move |update| news(Arc::clone(&reader), update))
}

fn list(caller: Arc<Caller>, list: List) -> impl Stream<Item = Result<Task>> {
    let limit = Some(list.limit as usize).filter(|&limit| limit > 0);
    let pages = stream::try_unfold(caller.client().list(list), async |mut pages| {
        Ok::<_, Error>(
            pages
                .next()
                .await?
                .map(|page| (stream::iter(page).map(Ok::<_, Error>), pages)),
        )
    });
    let tasks = pages.try_flatten().take(limit.unwrap_or(usize::MAX));
    tasks.and_then(move |task| {
        let caller = Arc::clone(&caller);
        async move { caller.with_texts(task).await }
    })
}

fn watch(caller: Arc<Caller>, request: WatchRequest) -> impl Stream<Item = Result<Feed>> {
    stream::try_unfold((caller, request.after), async |(caller, after)| {
        let mut follow = caller.follow_from(after).await?;
        loop {
            let feed = caller
                .until_shutdown(caller.client().follow(follow))
                .await??;
            follow = Follow {
                after: feed.through,
                ..follow
            };
            if !feed.events.is_empty() {
                return Ok(Some((feed, (caller, Some(follow.after)))));
            }
        }
    })
}

async fn cancel(caller: Arc<Caller>, cancel: Cancel) -> Result<Cancelled> {
    let scope = cancel
        .scope
        .ok_or_else(|| Error::invalid("name a task or a batch"))?;
    let count = caller.client().cancel(scope).await?;
    Ok(Cancelled { count })
}

async fn feedback(caller: Arc<Caller>, feedback: Feedback) -> Result<Task> {
    caller.feedback(feedback.target, feedback.passed).await
}

async fn settle(caller: Arc<Caller>, ruling: Ruling) -> Result<Task> {
    caller.with_texts(caller.client().rule(ruling).await?).await
}

async fn overview(caller: Arc<Caller>, _: Describe) -> Result<Overview> {
    Ok(caller.client().overview().await?)
}

async fn reputation(caller: Arc<Caller>, _: Describe) -> Result<Standings> {
    Ok(caller.client().reputation().await?)
}

async fn fund(caller: Arc<Caller>, deposit: Deposit) -> Result<Overview> {
    let key = Some(deposit.key).filter(|key| !key.is_empty());
    caller.fund(deposit.wallet, deposit.amount, key).await
}

#[cfg(test)]
mod tests {
    use prost_types::FileDescriptorSet;

    use super::*;

    #[test]
    fn every_method_of_the_schema_is_routed() {
        let files = FileDescriptorSet::decode(DESCRIPTORS).unwrap().file;
        let declared = files
            .iter()
            .flat_map(|file| &file.service)
            .flat_map(|it| &it.method);
        let declared: Vec<_> = declared.map(|method| method.name()).collect();
        assert_eq!(declared, methods().map(|(name, _)| name));
    }
}
