//! Failing a create or an update in a way that still stores state.

use prost::Message;
use prost_types::Any;
use tonic::{
    Code, Status,
    codegen::http::{HeaderMap, HeaderValue},
};

use crate::{Value, proto::ErrorResourceInitFailed};

/// `google.rpc.Status`, in which gRPC carries the details of an error.
#[derive(Message)]
struct DetailedStatus {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

/// The engine stores `state`, shows `reason`, and calls `Update` in the next `up`. After an update it keeps the old inputs.
pub fn partial_failure(id: String, state: Value, reason: String) -> Status {
    let detail = ErrorResourceInitFailed { id, properties: state.into_wire(), reasons: vec![reason] };
    let type_url = "type.googleapis.com/pulumirpc.ErrorResourceInitFailed".into();
    let details = vec![Any { type_url, value: detail.encode_to_vec() }];
    let detailed = DetailedStatus { code: Code::Unknown.into(), message: String::new(), details };
    Status::with_details(Code::Unknown, &detail.reasons[0], detailed.encode_to_vec().into())
}

/// An error travels in headers, of which gRPC for Go is due to take no more than 8 KiB.
pub fn fits_in_headers(error: &Status) -> bool {
    let mut headers = HeaderMap::new();
    error.add_header(&mut headers).is_ok() && headers.values().map(HeaderValue::len).sum::<usize>() < 7800
}
