use tokio::time::sleep;

use super::{commands::SWEEP, fake::FakeTransport, *};

async fn is_swept(transport: &FakeTransport) -> bool {
    sleep(Duration::from_secs(5)).await;
    transport.script().requests.contains(&Request::Command(crate::base::shell::in_sh(SWEEP)))
}

#[tokio::test(start_paused = true)]
async fn a_command_that_finishes_does_not_vouch_for_one_that_overlaps_it() {
    let transport = Arc::<FakeTransport>::default();
    let session = transport.session();
    let (quick, quick_end) = (session.open(&Request::Command("true".into())).await, transport.accept().await);
    let endless = session.open(&Request::Command("sleep inf".into())).await;
    assert_eq!(session.running_commands(), 2);
    quick_end.exit(0);
    drop((quick, endless, session));
    assert!(is_swept(&transport).await);
}

#[tokio::test(start_paused = true)]
async fn overlapping_commands_that_all_finish_leave_nothing_to_sweep() {
    let transport = Arc::<FakeTransport>::default();
    let session = transport.session();
    let host = async {
        let (first, second) = (transport.accept().await, transport.accept().await);
        first.exit(1);
        sleep(Duration::from_secs(1)).await;
        second.exit(2);
    };
    let (first, second, ()) = tokio::join!(biased; session.run("a"), session.run("b"), host);
    assert_eq!([first.unwrap().1.status, second.unwrap().1.status], [Some(1), Some(2)]);
    drop(session.open(&Request::Relay("ends with its input".into())).await);
    drop(session);
    assert!(!is_swept(&transport).await);
}

#[tokio::test(start_paused = true)]
async fn the_sweep_waits_for_the_commands_that_are_still_wanted() {
    let transport = Arc::<FakeTransport>::default();
    let session = transport.session();
    drop(session.open(&Request::Command("abandoned".into())).await);
    let wanted = session.open(&Request::Relay("wanted".into())).await;
    drop(session);
    assert!(!is_swept(&transport).await);
    drop(wanted);
    assert!(is_swept(&transport).await);
}
