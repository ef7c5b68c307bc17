use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use proptest::{prelude::*, test_runner::RngSeed};
use tokio::{
    io::{AsyncRead, AsyncReadExt, DuplexStream, duplex},
    task::JoinHandle,
};

use super::*;
use crate::session::{
    Request,
    fake::{FakeTransport, FarEnd, WINDOW_BYTES},
};

const SOCKET_BYTES: usize = 4096;
const AN_HOUR: Duration = Duration::from_secs(3600);

impl Client for DuplexStream {
    fn has_left(&mut self) -> BoxFuture<'_, bool> {
        Box::pin(async { false })
    }

    fn hang_up(&self) -> BoxFuture<'static, ()> {
        Box::pin(pending())
    }
}

/// A protocol in which whatever the client sends is owed a reply, or one in which nothing is.
struct Protocol {
    has_replies: bool,
    is_owed: AtomicBool,
}

impl Observer for Protocol {
    fn client_sent(&self, _: &[u8]) {
        self.is_owed.store(self.has_replies, Ordering::Relaxed);
    }

    fn server_sent(&self) {
        self.is_owed.store(false, Ordering::Relaxed);
    }

    fn owes_more(&self) -> bool {
        self.is_owed.load(Ordering::Relaxed)
    }
}

async fn start(request: Request, has_replies: bool) -> (DuplexStream, FarEnd, JoinHandle<Finish>) {
    let (transport, (client, mut ours)) = (Arc::<FakeTransport>::default(), duplex(SOCKET_BYTES));
    let mut stream = transport.session().open(&request).await.unwrap();
    let protocol = Protocol { has_replies, is_owed: AtomicBool::new(false) };
    (client, transport.accept().await, tokio::spawn(async move { copy(&mut ours, &mut stream, &[], &protocol).await }))
}

async fn forward() -> (DuplexStream, FarEnd, JoinHandle<Finish>) {
    start(Request::Socket("/socket".into()), false).await
}

async fn command() -> (DuplexStream, FarEnd, JoinHandle<Finish>) {
    start(Request::Relay("cat".into()), false).await
}

async fn send(writer: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) {
    writer.write_all(bytes).await.unwrap();
    writer.shutdown().await.unwrap();
}

async fn read_all(reader: &mut (impl AsyncRead + Unpin), piece_bytes: usize, pause: Duration) -> Vec<u8> {
    let (mut received, mut piece) = (Vec::new(), vec![0; piece_bytes]);
    while let count @ 1.. = reader.read(&mut piece).await.unwrap() {
        received.extend_from_slice(&piece[..count]);
        sleep(pause).await;
    }
    received
}

async fn read_now(reader: &mut (impl AsyncRead + Unpin)) -> Vec<u8> {
    read_all(reader, SOCKET_BYTES, Duration::ZERO).await
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_stops_its_sender_and_can_still_upload() {
    let (mut client, mut far, copying) = forward().await;
    let mut sent = 0;
    while let Ok(count) = timeout(AN_HOUR, far.io.write(&[7; 1024])).await {
        sent += count.unwrap();
    }
    assert!(sent <= 2 * WINDOW_BYTES, "{sent}");
    let upload = vec![1; 3 * WINDOW_BYTES];
    assert_eq!(tokio::join!(send(&mut client, &upload), read_now(&mut far.io)).1, upload);
    far.end(End::default());
    assert_eq!(read_now(&mut client).await.len(), sent);
    assert!(matches!(copying.await.unwrap(), Finish::Done));
}

#[tokio::test(start_paused = true)]
async fn the_server_can_finish_first_and_go_on_listening() {
    let (mut client, mut far, copying) = forward().await;
    send(&mut far.io, b"greeting").await;
    assert_eq!(read_now(&mut client).await, b"greeting");
    sleep(AN_HOUR).await;
    send(&mut client, b"late").await;
    assert_eq!(read_now(&mut far.io).await, b"late");
    assert!(matches!(copying.await.unwrap(), Finish::Done));
}

#[tokio::test(start_paused = true)]
async fn what_arrived_before_a_loss_is_delivered_and_then_the_cut_is_reported() {
    let (mut client, mut far, copying) = forward().await;
    far.io.write_all(&vec![7; WINDOW_BYTES]).await.unwrap();
    far.end(End::lost("cut"));
    sleep(AN_HOUR).await;
    assert_eq!(read_now(&mut client).await.len(), WINDOW_BYTES);
    assert!(matches!(copying.await.unwrap(), Finish::Cut(End { lost: Some(_), .. })));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_writes_before_it_reads_is_not_left_hanging_when_the_stream_ends() {
    for end in [End::lost("cut"), End::default()] {
        let ((mut client, mut far, copying), is_lost) = (forward().await, end.lost.is_some());
        far.io.write_all(&vec![7; WINDOW_BYTES]).await.unwrap();
        let upload = vec![1; 9 * WINDOW_BYTES];
        let (written, ()) = tokio::join!(client.write_all(&upload), async {
            sleep(AN_HOUR).await;
            far.end(end);
        });
        assert_eq!(written.is_err(), is_lost);
        assert_eq!(read_now(&mut client).await.len() < WINDOW_BYTES, is_lost);
        assert_eq!(matches!(copying.await.unwrap(), Finish::Cut(_)), is_lost);
    }
}

#[tokio::test(start_paused = true)]
async fn an_end_is_a_cut_only_if_the_observer_says_that_more_was_owed() {
    for has_replies in [false, true] {
        let (mut client, mut far, copying) = start(Request::Socket("/socket".into()), has_replies).await;
        client.write_all(b"?").await.unwrap();
        far.io.read_u8().await.unwrap();
        far.end(End::default());
        assert_eq!(matches!(copying.await.unwrap(), Finish::Cut(_)), has_replies);
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_is_judged_by_its_status_and_by_whether_it_spoke() {
    for (output, status, expected) in
        [("out", Some(0), "Done"), ("out", Some(3), "Failed"), ("", Some(3), "Cut"), ("out", None, "Cut")]
    {
        let (mut client, mut far, copying) = command().await;
        far.io.write_all(output.as_bytes()).await.unwrap();
        far.end(End { status, ..End::default() });
        assert_eq!(read_now(&mut client).await, output.as_bytes());
        assert!(format!("{:?}", copying.await.unwrap()).starts_with(expected), "{output:?}, {status:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_leaves_ends_the_stream() {
    let (client, mut far, copying) = forward().await;
    drop(client);
    far.io.write_all(b"too late").await.unwrap();
    assert!(matches!(copying.await.unwrap(), Finish::ClientLeft));
    assert!(far.io.write_all(b"more").await.is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(10), ..ProptestConfig::default() })]

    #[test]
    fn every_byte_arrives_both_ways_at_any_pace(
        sizes in [0usize..200_000, 0usize..200_000],
        pieces in [500usize..50_000, 500usize..50_000],
        pauses in [0u64..100_000, 0u64..100_000],
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let sent = sizes.map(|size| {
            let mut bytes = vec![0; size];
            fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
            bytes
        });
        let received = runtime.block_on(async {
            let (client, mut far, _copying) = forward().await;
            let ((mut from_far, mut to_far), (mut from_client, mut to_client)) =
                (tokio::io::split(client), tokio::io::split(&mut far.io));
            let [up, down] = pauses.map(Duration::from_millis);
            let ((), (), uploaded, downloaded) = tokio::join!(
                send(&mut to_far, &sent[0]),
                send(&mut to_client, &sent[1]),
                read_all(&mut from_client, pieces[0], up),
                read_all(&mut from_far, pieces[1], down),
            );
            [uploaded, downloaded]
        });
        prop_assert!(received == sent);
    }
}
