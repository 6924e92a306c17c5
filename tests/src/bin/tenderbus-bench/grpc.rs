//! A batch over gRPC, whose receipts and records come back as one stream.

use std::time::Instant;

use tenderbus_proto::batch_news::News;
use tenderbus_proto::{BatchNews, BatchRequest};
use tonic::Request;
use tonic::client::Grpc;
use tonic::transport::Channel;
use tonic_prost::ProstCodec;

use crate::Outcome;
use crate::echo::{self, AGENTS};
use crate::figure::rate_since;

pub async fn rate(tasks: usize) -> Outcome<f64> {
    let sandbox = tenderbus_tests::Sandbox::new(&echo::agents(AGENTS, ""));
    let up = sandbox.up(&[]).await;
    let api = sandbox.api().await;
    let mut grpc = Grpc::new(Channel::from_shared(api.url)?.connect().await?);
    let mut request = Request::new(BatchRequest {
        tasks: (0..tasks).map(echo::spec).collect(),
        wait: true,
        ..BatchRequest::default()
    });
    let key = format!("Bearer {}", api.key).parse()?;
    request.metadata_mut().insert("authorization", key);
    let method = "/tenderbus.v1.Market/SubmitBatch".parse()?;
    let codec = ProstCodec::<BatchRequest, BatchNews>::default();

    let (started, mut verified) = (Instant::now(), 0);
    grpc.ready().await?;
    let mut stream = grpc.server_streaming(request, method, codec).await?;
    while let Some(BatchNews { news, .. }) = stream.get_mut().message().await? {
        verified += usize::from(matches!(news, Some(News::Settled(task)) if task.verified));
    }
    let rate = rate_since(started, tasks);

    up.terminate().await;
    match verified == tasks {
        true => Ok(rate),
        false => Err(format!("only {verified} of {tasks} tasks were verified").into()),
    }
}
