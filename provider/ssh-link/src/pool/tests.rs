use futures_util::future::join_all;

use super::*;
use crate::session::fake::{FakeTransport, Link};

const PATIENCE: Duration = Duration::from_secs(120);
const LOGIN_TAKES: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Host {
    script: Mutex<Script>,
}

#[derive(Default)]
struct Script {
    down_until: Option<Instant>,
    max_sessions: Option<usize>,
    new_links: Link,
    dials: Vec<(Duration, Need)>,
    links: Vec<Weak<FakeTransport>>,
}

#[async_trait::async_trait]
impl Connector for Host {
    async fn connect(&self, patience: Duration, need: Need) -> Result<Arc<Session>, Failure> {
        lock(&self.script).dials.push((patience, need));
        let down_for = lock(&self.script).down_until.map_or(Duration::ZERO, |until| until - Instant::now());
        if down_for > patience {
            sleep(patience).await;
            return Err(Failure::new(Stage::Connect, Cause::Refused, "connection refused"));
        }
        sleep(down_for + LOGIN_TAKES).await;
        let (transport, mut script) = (Arc::<FakeTransport>::default(), lock(&self.script));
        transport.script().max_sessions = script.max_sessions;
        transport.script().link = script.new_links;
        script.links.push(Arc::downgrade(&transport));
        Ok(transport.session())
    }
}

impl Host {
    fn pool(script: Script) -> (Arc<Self>, Arc<Pool>) {
        let host = Arc::new(Self { script: Mutex::new(script) });
        (host.clone(), Pool::new(host, PATIENCE))
    }

    fn dials(&self) -> usize {
        lock(&self.script).dials.len()
    }

    /// Those that the pool has not let go of.
    fn links(&self) -> Vec<Arc<FakeTransport>> {
        lock(&self.script).links.iter().filter_map(Weak::upgrade).collect()
    }

    fn go_down(&self, seconds: u64) {
        lock(&self.script).down_until = Some(Instant::now() + Duration::from_secs(seconds));
        for link in self.links() {
            link.script().link = Link::Lost;
        }
    }
}

fn port() -> Request {
    Request::Tcp { host: "db".into(), port: 5432 }
}

fn command() -> Request {
    Request::Relay("cat".into())
}

async fn open_many(pool: &Arc<Pool>, request: &Request, count: usize) -> Vec<Lease> {
    join_all((0..count).map(|_| pool.open(request))).await.into_iter().map(|opened| opened.ok().unwrap()).collect()
}

/// Why the caller was refused, and after how many seconds.
async fn refusal(pool: &Arc<Pool>, request: &Request) -> (String, u64) {
    let started = Instant::now();
    let reason = match pool.open(request).await.err().unwrap() {
        Refusal::Cancelled => "cancelled".into(),
        Refusal::Unreachable(failure) | Refusal::Declined { failure, .. } => failure.summary.plain(),
    };
    (reason, started.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn nothing_is_dialled_until_asked_and_then_everyone_shares_one_login() {
    let (host, pool) = Host::pool(Script::default());
    sleep(PATIENCE).await;
    assert_eq!(host.dials(), 0);
    let started = Instant::now();
    let _leases = open_many(&pool, &port(), 200).await;
    assert_eq!((host.dials(), started.elapsed()), (1, LOGIN_TAKES));
}

#[tokio::test(start_paused = true)]
async fn commands_spill_over_at_max_sessions_and_forwards_do_not() {
    let (host, pool) = Host::pool(Script { max_sessions: Some(10), ..Script::default() });
    let _forwards = open_many(&pool, &port(), 30).await;
    let _commands = open_many(&pool, &command(), 25).await;
    let _more_forwards = open_many(&pool, &port(), 30).await;
    let needs: Vec<_> = lock(&host.script).dials.iter().map(|(_, need)| *need).collect();
    assert_eq!(needs, [Need::First, Need::Another, Need::Another]);
    assert_eq!(host.links()[0].script().requests.len(), 70);
}

#[tokio::test(start_paused = true)]
async fn a_full_pool_serves_whoever_waits_the_moment_that_a_stream_ends() {
    let (host, pool) = Host::pool(Script { max_sessions: Some(1), ..Script::default() });
    let mut leases = open_many(&pool, &command(), MAX_CONNECTIONS).await;
    assert_eq!(refusal(&pool, &command()).await, ("all 32 SSH connections are full".into(), 120));
    let (started, request) = (Instant::now(), command());
    let (opened, ()) = tokio::join!(pool.open(&request), async {
        sleep(Duration::from_secs(3)).await;
        leases.pop();
    });
    assert_eq!((opened.is_ok(), started.elapsed().as_secs(), host.dials()), (true, 3, MAX_CONNECTIONS));
}

#[tokio::test(start_paused = true)]
async fn idle_spares_are_closed_and_the_first_and_the_busy_stay() {
    let (host, pool) = Host::pool(Script { max_sessions: Some(1), ..Script::default() });
    let mut leases = open_many(&pool, &command(), 3).await;
    let _busy = open_many(&pool, &command(), 1).await;
    leases.clear();
    sleep(Duration::from_secs(29)).await;
    assert_eq!(host.links().len(), 4);
    sleep(Duration::from_secs(2)).await;
    assert_eq!(host.links().len(), 2);
    drop(pool);
    assert_eq!(host.links().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_dead_link_costs_the_caller_only_a_new_login() {
    for (link, seconds) in [(Link::Lost, 0), (Link::LostAtNextOpen, 0), (Link::Silent, 3)] {
        let (host, pool) = Host::pool(Script::default());
        open_many(&pool, &port(), 1).await;
        host.links()[0].script().link = link;
        let started = Instant::now();
        open_many(&pool, &port(), 20).await;
        assert_eq!((host.dials(), started.elapsed().as_secs()), (2, seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn each_caller_is_held_for_its_own_patience() {
    let (host, pool) = Host::pool(Script::default());
    open_many(&pool, &port(), 1).await;
    host.go_down(150);
    let request = port();
    let later = async {
        sleep(Duration::from_secs(60)).await;
        pool.open(&request).await
    };
    let (early, later) = tokio::join!(refusal(&pool, &request), later);
    assert_eq!((early, later.is_ok()), (("connection refused".into(), 120), true));
}

#[tokio::test(start_paused = true)]
async fn a_host_that_never_answered_is_waited_for_once_and_then_only_tried() {
    let (host, pool) = Host::pool(Script::default());
    host.go_down(500);
    assert_eq!([refusal(&pool, &port()).await.1, refusal(&pool, &port()).await.1], [120, 0]);
    sleep(Duration::from_secs(500)).await;
    assert!(pool.open(&port()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn in_a_hurry_one_wait_stands_for_every_caller() {
    let (host, pool) = Host::pool(Script::default());
    host.go_down(600);
    pool.hurry();
    assert_eq!(refusal(&pool, &port()).await.1, 120);
    assert_eq!((refusal(&pool, &port()).await.1, host.dials()), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn links_that_die_at_once_are_not_dialled_in_a_tight_loop() {
    let (host, pool) = Host::pool(Script { new_links: Link::LostAtNextOpen, ..Script::default() });
    assert_eq!(refusal(&pool, &port()).await.0, "the connection was lost");
    assert!(host.dials() < 20, "{}", host.dials());
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_the_server_declines_is_refused_at_once() {
    let (host, pool) = Host::pool(Script::default());
    open_many(&pool, &port(), 1).await;
    host.links()[0].script().refuses_forwards = true;
    assert_eq!(refusal(&pool, &port()).await, ("the server could not connect to db:5432".into(), 0));
    assert_eq!(host.dials(), 1);
}

#[tokio::test(start_paused = true)]
async fn many_reports_of_one_mishap_cost_one_login_and_no_stream() {
    let (host, pool) = Host::pool(Script::default());
    let leases = open_many(&pool, &port(), 20).await;
    for lease in &leases {
        pool.start_afresh(lease.session());
        open_many(&pool, &port(), 1).await;
    }
    assert_eq!((host.dials(), host.links().len()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn cancelling_releases_callers_only_if_the_pool_never_worked() {
    for (has_worked, expected) in [(false, ("cancelled".into(), 5)), (true, ("connection refused".into(), 120))] {
        let (host, pool) = Host::pool(Script::default());
        open_many(&pool, &port(), has_worked.into()).await;
        host.go_down(500);
        let request = port();
        let (refusal, ()) = tokio::join!(refusal(&pool, &request), async {
            sleep(Duration::from_secs(5)).await;
            pool.cancel();
        });
        assert_eq!(refusal, expected);
    }
}
