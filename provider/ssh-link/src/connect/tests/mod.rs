mod dialing;
mod trust;

use std::sync::Arc;

use super::{Attempt, Purpose};
use crate::{route::Pins, spec::Connection};

fn attempt(connection: &Arc<Connection>, pins: &Pins) -> Attempt {
    Attempt {
        connection: connection.clone(),
        pins: pins.clone(),
        poll: None,
        purpose: Purpose::Wait,
        trace: Arc::default(),
    }
}
