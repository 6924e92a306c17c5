//! A NATS client that knows nothing of tenderbus.

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use tokio::sync::mpsc;

/// Logs in with a URL from tenderbus. The receiver gets each error that the broker reports.
pub async fn plain_client(url: &str) -> (Client, mpsc::UnboundedReceiver<String>) {
    let servers: Vec<ServerAddr> = url
        .trim()
        .split(',')
        .map(|node| node.parse().unwrap())
        .collect();
    let (user, password) = servers[0].username().zip(servers[0].password()).unwrap();
    let (report, errors) = mpsc::unbounded_channel();
    let options = ConnectOptions::with_user_and_password(user.into(), password.into())
        .event_callback(move |event| {
            if let Event::ServerError(error) = event {
                let _ = report.send(error.to_string().to_lowercase());
            }
            async {}
        });
    (options.connect(&servers).await.unwrap(), errors)
}
