//! The market under test: a hosted broker, and two processes of each service.

use serde_json::json;
use tenderbus_bus::{Bus, DEFAULT_ACCOUNT};
use tenderbus_client::Client;
use tenderbus_proto::Money;
use tenderbus_tests::{Api, Process, Provider, Reply, Request, Sandbox, free_port, until};

pub const SERVICES: [&str; 6] = [
    "solicitor",
    "bidder-agent",
    "reviewer",
    "tally",
    "reputation",
    "gateway",
];

/// The wallet of every task but the gateway's requests, and what each of their attempts costs.
pub const WORK_WALLET: &str = "work";
pub const PRICE: Money = Money::from_nanos(1_000_000);
pub const REQUEST_WALLET: &str = "requests";
/// What each wallet starts with.
pub const BALANCE: Money = Money::from_whole_dollars(1_000_000);

/// The ways in.
pub struct Market {
    pub bus: Bus,
    pub client: Client,
    /// The lasting gateway and the spare one.
    pub gateways: [Api; 2],
    sandbox: Sandbox,
    _provider: Provider,
}

pub struct Processes {
    pub host: Process,
    pub pairs: Vec<Pair>,
}

pub struct Pair {
    pub service: &'static str,
    /// Never killed, so that a leak can show.
    pub lasting: Process,
    pub spare: Option<Process>,
}

impl Market {
    pub async fn start() -> (Self, Processes) {
        let provider = Provider::start(answer).await;
        let sandbox = Sandbox::new(&config(&provider));
        let host = sandbox.up(&["--without", &SERVICES.join(",")]).await;
        let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        let pair = |service| Pair {
            service,
            lasting: spawn(&sandbox, service, &addresses[0]),
            spare: Some(spawn(&sandbox, service, &addresses[1])),
        };
        let pairs = SERVICES.map(pair).into();
        let bus = sandbox.bus().await;
        let client = Client::connect(bus.clone(), DEFAULT_ACCOUNT).await.unwrap();
        until("two instances of every agent", async || {
            let agents = client.overview().await.unwrap().agents;
            agents.iter().all(|agent| agent.instances == 2)
        })
        .await;
        let key = sandbox.key(&["soak", "--wallet", REQUEST_WALLET]).await.key;
        let gateways = addresses.map(|it| Api::new(format!("http://{it}"), key.clone()));
        for gateway in &gateways {
            gateway.until_it_serves("/v1/models").await;
        }
        let market = Self {
            bus,
            client,
            gateways,
            sandbox,
            _provider: provider,
        };
        (market, Processes { host, pairs })
    }

    pub fn start_spare(&self, service: &str) -> Process {
        let address = self.gateways[1].url.trim_start_matches("http://");
        spawn(&self.sandbox, service, address)
    }
}

impl Processes {
    /// The name and id of each process that lives through the whole run.
    pub fn lasting(&self) -> Vec<(&'static str, u32)> {
        let services = self.pairs.iter().map(|it| (it.service, it.lasting.pid()));
        services.chain([("host", self.host.pid())]).collect()
    }

    pub fn assert_sound(&mut self) {
        let pairs = self.pairs.iter_mut();
        let services = pairs.flat_map(|it| it.spare.iter_mut().chain([&mut it.lasting]));
        services.chain([&mut self.host]).for_each(assert_sound);
    }
}

/// Fails unless the process is running, and none of its tasks has panicked.
pub fn assert_sound(process: &mut Process) {
    let log = process.stderr();
    assert!(process.is_running() && !log.contains("panicked"), "{log}");
}

fn spawn(sandbox: &Sandbox, service: &str, gateway_address: &str) -> Process {
    let args: &[&str] = match service {
        "gateway" => &["--http", gateway_address],
        _ => &[],
    };
    sandbox.spawn(&format!("tenderbus-{service}"), args)
}

fn config(provider: &Provider) -> String {
    let (price, balance) = (PRICE.dollars(), BALANCE.dollars());
    let agent = |name: &str, domain: &str, worker: &str| {
        format!(
            "[[agent]]\nname = '{name}'\ndomains = ['{domain}']\n{worker}\nslots = 16\n\
             price = {{ task = {price} }}\n"
        )
    };
    let wallet = |name| format!("[[wallet]]\nname = '{name}'\nbalance = {balance}\n");
    let shell = |script| format!("command = {}", json!(["sh", "-c", script]));
    let second_time_lucky = shell("[ $TENDERBUS_ATTEMPT -gt 1 ] && exec cat; echo wrong");
    [
        agent("echo-1", "work", "echo = true"),
        agent("echo-2", "work", "echo = true"),
        agent("flaky-1", "tricky", &second_time_lucky),
        agent("flaky-2", "tricky", &second_time_lucky),
        agent("critic", "review", &shell("echo APPROVE")),
        agent("voter-1", "voting", &shell("echo Go")),
        agent("voter-2", "voting", &shell("echo Go")),
        provider.agent(
            "model",
            "domains = ['chat']\nslots = 16\nprice = { input = 1, output = 10 }",
        ),
        wallet(WORK_WALLET),
        wallet(REQUEST_WALLET),
        "[check.has-text]\ncommand = ['grep', '-q', '.']\nslots = 4\n".to_owned(),
        format!("[market]\npayer = '{WORK_WALLET}'\n"),
    ]
    .concat()
}

/// A model that repeats its prompt. It first calls any tool that it is offered.
fn answer(request: &Request) -> Reply {
    let has_no_result = request.body["messages"].as_array().unwrap().len() == 1;
    if request.body["tools"].is_array() && has_no_result {
        let call = json!({"id": "call_0", "function": {"name": "look", "arguments": "{}"}});
        let choice = json!({"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"});
        return Reply::json(200, json!({"choices": [choice]}));
    }
    match request.prompt() {
        "stall" => Reply::begins("well").stalling(),
        prompt => Reply::says(prompt),
    }
}
