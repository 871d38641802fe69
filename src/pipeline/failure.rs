//! Sorts a stage's error into the reason that a resource's status gives.

use std::{error::Error, io};

use crate::{
    api::{Failure, Reason},
    invalid::{InvalidData, InvalidSettings},
    nn, store,
};

pub fn explain(error: &anyhow::Error) -> Failure {
    if nn::is_out_of_memory(error) {
        return Failure::new(Reason::OutOfMemory, nn::OUT_OF_MEMORY);
    }
    let reason = error
        .chain()
        .find_map(reason)
        .unwrap_or(Reason::WorkerFailed);
    Failure::new(reason, format!("{error:#}"))
}

fn reason(cause: &(dyn Error + 'static)) -> Option<Reason> {
    // An error that came through a reader is wrapped, and the chain skips it.
    if let Some(wrapped) = cause.downcast_ref::<io::Error>() {
        return reason(wrapped.get_ref()?);
    }
    if let Some(failure) = cause.downcast_ref::<Failure>() {
        return Some(failure.reason);
    }
    if cause.is::<InvalidData>() {
        return Some(Reason::InvalidData);
    }
    if cause.is::<InvalidSettings>() {
        return Some(Reason::InvalidSpec);
    }
    // An https source or a model hub.
    if let Some(download) = cause.downcast_ref::<reqwest::Error>() {
        return Some(match download.status().map(|status| status.as_u16()) {
            Some(401 | 403) => Reason::AccessDenied,
            Some(404 | 410) => Reason::NotFound,
            _ => Reason::StorageUnavailable,
        });
    }
    Some(match cause.downcast_ref::<store::Error>()? {
        store::Error::Invalid { .. } => Reason::InvalidSpec,
        store::Error::NotFound { .. } => Reason::NotFound,
        store::Error::Denied { .. } => Reason::AccessDenied,
        store::Error::Unavailable { .. } => Reason::StorageUnavailable,
        store::Error::Local { .. } => Reason::WorkerFailed,
        store::Error::Corrupt { .. } => Reason::CorruptArtifact,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_that_fails_in_the_middle_of_a_file_is_not_taken_for_bad_data() {
        let (location, cause) = ("s3://traffic/a".into(), "connection reset".into());
        let error = io::Error::other(store::Error::Unavailable { location, cause });
        let error = anyhow::Error::new(error).context("s3://traffic/a, line 9");
        assert_eq!(explain(&error).reason, Reason::StorageUnavailable);
    }

    #[test]
    fn only_what_is_known_to_be_bad_data_is_called_so() {
        let full = anyhow::Error::new(io::Error::from(io::ErrorKind::StorageFull));
        for error in [full, anyhow::anyhow!("something new")] {
            assert_eq!(explain(&error).reason, Reason::WorkerFailed);
        }
        let bad = crate::invalid::data("no label").context("a.log, line 3");
        assert_eq!(explain(&bad).reason, Reason::InvalidData);
    }

    #[test]
    fn a_failed_download_is_worth_another_try() {
        for (status, reason) in [
            (403, Reason::AccessDenied),
            (404, Reason::NotFound),
            (503, Reason::StorageUnavailable),
        ] {
            let reply = axum::http::Response::builder().status(status).body("");
            let refusal = reqwest::Response::from(reply.unwrap()).error_for_status();
            let error = anyhow::Error::new(refusal.unwrap_err()).context("https://logs/a");
            assert_eq!(explain(&error).reason, reason);
        }
    }
}
