//! What can go wrong in a store, sorted by what the caller should do about it.

/// The result of a storage operation.
pub type Result<T> = std::result::Result<T, Error>;

/// A failed storage operation. Only [`Error::Unavailable`] is worth another try at once.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {location}: {cause}")]
    Invalid { location: String, cause: String },
    #[error("{location} does not exist")]
    NotFound { location: String },
    #[error("access to {location} was denied; check the credentials and what they may do")]
    Denied { location: String },
    #[error("cannot reach {location}: {cause}")]
    Unavailable { location: String, cause: String },
    /// Such as a full disk.
    #[error("cannot use {location}: {cause}")]
    Local { location: String, cause: String },
    #[error("the artifact at {location} is corrupt: {cause}")]
    Corrupt { location: String, cause: String },
}

impl Error {
    pub(super) fn invalid(location: &impl ToString, cause: &impl ToString) -> Self {
        Self::Invalid {
            location: location.to_string(),
            cause: cause.to_string(),
        }
    }

    pub(super) fn local(location: &impl ToString, error: &std::io::Error) -> Self {
        Self::Local {
            location: location.to_string(),
            cause: error.kind().to_string(),
        }
    }

    pub(super) fn from_provider(location: &impl ToString, error: &object_store::Error) -> Self {
        use object_store::Error as Provider;
        let location = location.to_string();
        let root = anyhow::Chain::new(error).last().unwrap_or(error);
        let cause = without_reply_body(&root.to_string());
        let io_kind = root
            .downcast_ref::<std::io::Error>()
            .map(std::io::Error::kind);
        match error {
            Provider::NotFound { .. } => Self::NotFound { location },
            Provider::PermissionDenied { .. } | Provider::Unauthenticated { .. } => {
                Self::Denied { location }
            }
            _ if io_kind == Some(std::io::ErrorKind::PermissionDenied) => Self::Denied { location },
            Provider::Generic {
                store: "LocalFileSystem",
                ..
            } if io_kind.is_some() => Self::Local { location, cause },
            Provider::Generic {
                store: "LocalFileSystem",
                ..
            } => Self::Invalid { location, cause },
            Provider::Generic { .. } => Self::Unavailable { location, cause },
            _ => Self::Invalid { location, cause },
        }
    }
}

/// Providers echo access keys and signatures in their XML and JSON replies.
fn without_reply_body(message: &str) -> String {
    let end = message.find(['<', '{']).unwrap_or(message.len());
    message[..end].trim_end_matches([':', ' ']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_reply_is_left_out_of_the_message() {
        let source = "400 Bad Request: <Error><AWSAccessKeyId>AKIA123</AWSAccessKeyId>".into();
        let error = object_store::Error::Generic {
            store: "S3",
            source,
        };
        let message = Error::from_provider(&"s3://b/k", &error).to_string();
        assert_eq!(message, "cannot reach s3://b/k: 400 Bad Request");
    }
}
