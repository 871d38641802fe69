//! A request that a proxy asks about, and the reading of it.

use std::cell::Cell;
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;

use anyhow::Result;

use super::upload::{Interruption, LIGHT_BYTES, Upload};
use crate::detect::Overloaded;
use crate::request::{Body, Parsed, Request, Unread};
use crate::settings::Policy;

/// A longer body is read as it arrives, on a thread of its own.
pub const COLLECTED_BYTES: usize = 256 << 10;
/// What reading a body takes besides any decompressor: buffers, its text, and the connection's own.
pub const WORKING_BYTES: usize = 1 << 20;

pub struct CheckInput {
    /// Without its body.
    pub request: Request,
    /// From the route's one source for it.
    pub host: Option<String>,
    /// The peer of the proxy, where its protocol says.
    pub peer: Option<IpAddr>,
    pub upload: Upload,
    pub source: Source,
    /// Whether the proxy kept some of the body back.
    pub is_partial: bool,
}

/// Where the body is.
pub enum Source {
    /// It is the upload.
    Upload,
    /// It is the upload's next so many bytes.
    Within(u64),
    Spooled(File, u64),
}

impl CheckInput {
    /// Whether it is short, here, and certain not to decompress.
    pub fn is_light(&self) -> bool {
        let body = &self.upload.held;
        matches!(self.source, Source::Upload)
            && self.upload.has_ended()
            && self.request.size() + body.len() <= LIGHT_BYTES
            && self.request.header("content-encoding").is_none()
            && str::from_utf8(body).is_ok()
    }

    /// What is to be judged and the body that it came from, unless the request is excluded. Blocks
    /// unless the request [is light](Self::is_light).
    pub fn parse(&mut self, policy: &Policy) -> Result<Option<(Parsed, Body)>> {
        let Some(excluded) = policy.excluded(&self.request, self.host.as_deref()) else {
            return Ok(None);
        };
        let is_excluded = &|location, name: &str| excluded.has(location, name);
        let (share, windows, is_refused) =
            (self.upload.share.clone(), Cell::new(0), Cell::new(false));
        let reserve = |bytes: usize| {
            windows.update(|most| bytes.max(most));
            // A small window is part of the working memory.
            let is_granted =
                bytes <= WORKING_BYTES / 4 || share.room().grow_to(WORKING_BYTES + bytes).is_ok();
            is_refused.update(|was| was || !is_granted);
            is_granted
        };
        let most = policy.limits.max_body_bytes as u64;
        let (source, length): (&mut dyn Read, _) = match &mut self.source {
            Source::Upload => (&mut self.upload, most),
            Source::Within(length) => (&mut self.upload, *length),
            Source::Spooled(file, length) => (file, *length),
        };
        let mut source = source.take(length.min(most));
        let body = Body::read(
            &self.request,
            &mut source,
            &policy.limits,
            is_excluded,
            &reserve,
        );
        let mut parsed = self.request.parse_with(&body, &policy.limits, is_excluded);
        let missing = match self
            .upload
            .interruption
            .or(is_refused.get().then_some(Interruption::Overloaded))
        {
            Some(Interruption::Broken) => return Err(Interruption::Broken.into()),
            // Whoever needs a large window pays for it, and does not pass as part of a spike.
            Some(Interruption::Overloaded) if windows.get() > WORKING_BYTES => {
                Some(Unread::TooCostly)
            }
            Some(Interruption::Overloaded) => return Err(Overloaded.into()),
            Some(Interruption::TooSlow) => Some(Unread::TooSlow),
            Some(Interruption::TooLarge) => Some(Unread::BodyTooLarge),
            None if length > most => Some(Unread::BodyTooLarge),
            None => self.is_partial.then_some(Unread::PartialBody),
        };
        parsed.unread = missing.or(parsed.unread);
        Ok(Some((parsed, body)))
    }
}

/// Whether Envoy says that it sent only the start of the body.
pub fn is_marked_partial(request: &Request) -> bool {
    let mut headers = request.headers.iter();
    headers.any(|(name, value)| name == "x-envoy-auth-partial-body" && value != "false")
}
