//! The messages of `envoy/service/auth/v3`, as far as they are used. Text that a client chose is
//! read as bytes, since it need not be UTF-8.

use bytes::Bytes;
use prost::Message;

use super::decision::{Action, Decision, REQUEST_ID};

pub const OK: i32 = 0;
const PERMISSION_DENIED: i32 = 7;
pub const UNAVAILABLE: i32 = 14;
const OVERWRITE_OR_ADD: i32 = 2;

impl From<&Decision> for CheckResponse {
    fn from(decision: &Decision) -> Self {
        if decision.action == Action::Block {
            let denied = Denied {
                status: Some(Status { code: 403 }),
                headers: vec![overwriting((REQUEST_ID, decision.request_id.clone()))],
                body: decision.refusal(),
            };
            return Self {
                status: Some(Status {
                    code: PERMISSION_DENIED,
                }),
                denied: Some(denied),
                ok: None,
            };
        }
        let headers = decision.headers().map(overwriting);
        Self {
            status: Some(Status { code: OK }),
            denied: None,
            ok: Some(Allowed {
                headers: headers.into(),
            }),
        }
    }
}

fn overwriting((name, value): (&str, String)) -> HeaderOption {
    HeaderOption {
        header: Some(Header {
            key: name.into(),
            value: value.into(),
            raw_value: Bytes::new(),
        }),
        append_action: OVERWRITE_OR_ADD,
    }
}

#[derive(Message)]
pub struct Peer {
    #[prost(message, tag = 1)]
    pub address: Option<Address>,
}

#[derive(Message)]
pub struct Address {
    #[prost(message, tag = 1)]
    pub socket_address: Option<SocketAddress>,
}

#[derive(Message)]
pub struct SocketAddress {
    #[prost(string, tag = 2)]
    pub address: String,
}

#[derive(Message)]
pub struct HttpRequest {
    #[prost(string, tag = 2)]
    pub method: String,
    /// A map, whose entries are encoded like headers.
    #[prost(message, repeated, tag = 3)]
    pub headers: Vec<Header>,
    #[prost(bytes = "bytes", tag = 4)]
    pub path: Bytes,
    #[prost(bytes = "bytes", tag = 11)]
    pub body: Bytes,
    #[prost(bytes = "bytes", tag = 12)]
    pub raw_body: Bytes,
    #[prost(message, tag = 13)]
    pub header_map: Option<Headers>,
}

#[derive(Message)]
pub struct Headers {
    #[prost(message, repeated, tag = 1)]
    pub headers: Vec<Header>,
}

#[derive(Message)]
pub struct Header {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(bytes = "bytes", tag = 2)]
    pub value: Bytes,
    #[prost(bytes = "bytes", tag = 3)]
    pub raw_value: Bytes,
}

#[derive(Message)]
pub struct CheckResponse {
    #[prost(message, tag = 1)]
    pub status: Option<Status>,
    #[prost(message, tag = 2)]
    pub denied: Option<Denied>,
    #[prost(message, tag = 3)]
    pub ok: Option<Allowed>,
}

/// Both gRPC's status and HTTP's.
#[derive(Message)]
pub struct Status {
    #[prost(int32, tag = 1)]
    pub code: i32,
}

#[derive(Message)]
pub struct Denied {
    #[prost(message, tag = 1)]
    pub status: Option<Status>,
    #[prost(message, repeated, tag = 2)]
    pub headers: Vec<HeaderOption>,
    #[prost(string, tag = 3)]
    pub body: String,
}

#[derive(Message)]
pub struct Allowed {
    #[prost(message, repeated, tag = 2)]
    pub headers: Vec<HeaderOption>,
}

#[derive(Message)]
pub struct HeaderOption {
    #[prost(message, tag = 1)]
    pub header: Option<Header>,
    #[prost(int32, tag = 3)]
    pub append_action: i32,
}
