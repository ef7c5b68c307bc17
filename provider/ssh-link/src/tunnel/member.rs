//! One connection of a tunnel's pool, and the streams on it.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use crate::{
    session::{OpenError, Request, SLOT_RETRIES, Session, Stream},
    sync::lock,
};

/// What we learned about `MaxSessions` may have been only a slot that was slow to free, so it is forgotten.
const FORGET_LIMIT_AFTER: Duration = Duration::from_secs(10);
const CONGESTION_POLL: Duration = Duration::from_millis(100);

pub struct Member {
    pub session: Session,
    seats: AtomicUsize,
    /// The number of streams at which the server refused another command, and when.
    full_at: Mutex<Option<(usize, Instant)>>,
    last_used: Mutex<Instant>,
}

impl Member {
    pub fn new(session: Session) -> Arc<Self> {
        Arc::new(Self {
            session,
            seats: AtomicUsize::new(0),
            full_at: Mutex::default(),
            last_used: Mutex::new(Instant::now()),
        })
    }

    fn command_limit(&self) -> usize {
        lock(&self.full_at).filter(|(_, at)| at.elapsed() < FORGET_LIMIT_AFTER).map_or(usize::MAX, |(limit, _)| limit)
    }

    pub fn can_take(&self, request: &Request) -> bool {
        let full = matches!(request, Request::Exec(_)) && self.seats.load(Ordering::Relaxed) >= self.command_limit();
        !full && !self.session.transport.is_congested()
    }

    /// `None` while it carries a stream.
    pub fn idle_for(&self) -> Option<Duration> {
        (self.seats.load(Ordering::Relaxed) == 0).then(|| lock(&self.last_used).elapsed())
    }

    /// `freed` is signalled when the seat is given up.
    pub fn seat(self: &Arc<Self>, freed: &watch::Sender<()>) -> Seat {
        self.seats.fetch_add(1, Ordering::Relaxed);
        Seat { member: self.clone(), freed: freed.clone() }
    }
}

/// A place for one stream on a connection.
pub struct Seat {
    member: Arc<Member>,
    freed: watch::Sender<()>,
}

impl Seat {
    pub fn session(&self) -> &Session {
        &self.member.session
    }

    /// `None` means that this connection is full or held up, and another may do better.
    pub async fn open(&self, request: &Request) -> Option<Result<Stream, OpenError>> {
        let member = &self.member;
        let others = || member.seats.load(Ordering::Relaxed) - 1;
        let had_company = others() > 0;
        let congested = async {
            while !member.session.transport.is_congested() {
                sleep(CONGESTION_POLL).await;
            }
        };
        let opened = tokio::select! {
            biased;
            opened = member.session.open_patiently(request, if had_company { 1 } else { SLOT_RETRIES }) => opened,
            () = congested => return None,
        };
        match opened {
            Err(OpenError::Refused(_) | OpenError::Forbidden(_))
                if matches!(request, Request::Exec(_)) && had_company =>
            {
                let limit = member.command_limit().min(others().max(1));
                *lock(&member.full_at) = Some((limit, Instant::now()));
                None
            }
            opened => Some(opened),
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.member.seats.fetch_sub(1, Ordering::Relaxed);
        *lock(&self.member.last_used) = Instant::now();
        self.freed.send_replace(());
    }
}

pub struct Lease {
    pub stream: Stream,
    pub runs_command: bool,
    pub seat: Seat,
}

impl Lease {
    pub fn session(&self) -> &Session {
        self.seat.session()
    }
}
