//! What any resource needs: the shapes of its types, checked inputs, typed state, and logging without secrets.

pub mod assets;
pub mod callbacks;
pub mod inputs;
pub mod line_ends;
pub mod listener;
pub mod log;
pub mod monitor;
pub mod property;
pub mod release;
pub mod resource;
pub mod schema;
pub mod secrets;
