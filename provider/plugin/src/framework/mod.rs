//! What any resource needs: the shapes of its types, checked inputs, logging without secrets, and the traits to implement.

pub mod callbacks;
pub mod context;
pub mod inputs;
pub mod line_ends;
pub mod listener;
pub mod log;
pub mod monitor;
pub mod package;
pub mod release;
pub mod resource;
pub mod schema;
pub mod secrets;
