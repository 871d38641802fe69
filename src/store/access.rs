//! Builds a provider's client from explicit settings and its usual environment variables.

use std::{str::FromStr, sync::Arc, time::Duration};

use object_store::{
    Certificate, ClientOptions, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    azure::MicrosoftAzureBuilder,
    gcp::GoogleCloudStorageBuilder,
};
use url::Url;

use super::{Error, Result};

/// Long enough to move a large file over a slow link in one request.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(10);
/// Rides out a blip, yet tells a person about a wrong endpoint within seconds.
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);

/// What a cloud gives a pod for its service account. Stores use it where they have no keys.
const CLOUD_IDENTITY: [&str; 8] = [
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AZURE_AUTHORITY_HOST",
    "AZURE_CLIENT_ID",
    "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_TENANT_ID",
];

/// How to reach a cloud store. What is unset here comes from the provider's variables.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub endpoint: Option<String>,
    pub region: Option<String>,
    /// PEM certificates to trust besides the system's.
    pub ca_certificate: Option<String>,
    /// Put before the provider's variable names, so that one process can hold several credentials.
    pub variable_prefix: String,
}

impl Access {
    /// Reads `PARAPET_STORAGE_ENDPOINT`, `PARAPET_STORAGE_REGION` and `PARAPET_STORAGE_CA`.
    pub fn from_environment() -> Self {
        Self::from_variables("")
    }

    /// If any variable has this prefix, the store is reached with those that have it, and with no
    /// other store's keys.
    pub fn own_or_shared(prefix: &str) -> Self {
        let has_own =
            std::env::vars_os().any(|(name, _)| name.to_string_lossy().starts_with(prefix));
        Self::from_variables(if has_own { prefix } else { "" })
    }

    fn from_variables(prefix: &str) -> Self {
        let variable = |name| {
            std::env::var(format!("{prefix}{name}"))
                .ok()
                .filter(|value| !value.is_empty())
        };
        Self {
            endpoint: variable("PARAPET_STORAGE_ENDPOINT"),
            region: variable("PARAPET_STORAGE_REGION"),
            ca_certificate: variable("PARAPET_STORAGE_CA"),
            variable_prefix: prefix.into(),
        }
    }

    pub(super) fn connect(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let client = match url.scheme() {
            "s3" => self.s3(url),
            "gs" => self.gcs(url),
            "az" => self.azure(url),
            _ => return Err(Error::invalid(url, &"use a path, s3://, gs:// or az://")),
        };
        client.map_err(|error| Error::invalid(url, &anyhow::Error::new(error).root_cause()))
    }

    fn s3(&self, url: &Url) -> object_store::Result<Arc<dyn ObjectStore>> {
        let mut builder = AmazonS3Builder::new().with_client_options(self.client_options()?);
        for (key, value) in self.variables("AWS_") {
            builder = builder.with_config(key, value);
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint);
        }
        // Whoever writes `http://` in a variable means it, as with the provider's own tools.
        let endpoint = builder
            .get_config_value(&AmazonS3ConfigKey::S3Endpoint)
            .or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
        if endpoint.is_some_and(|url| url.starts_with("http://")) {
            builder = builder.with_allow_http(true);
        }
        if let Some(region) = &self.region {
            builder = builder.with_region(region);
        }
        Ok(Arc::new(
            builder.with_url(url.as_str()).with_retry(retry()).build()?,
        ))
    }

    fn gcs(&self, url: &Url) -> object_store::Result<Arc<dyn ObjectStore>> {
        let options = self.client_options()?;
        let mut builder = GoogleCloudStorageBuilder::new().with_client_options(options);
        for (key, value) in self.variables("GOOGLE_") {
            builder = builder.with_config(key, value);
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_base_url(endpoint);
        }
        Ok(Arc::new(
            builder.with_url(url.as_str()).with_retry(retry()).build()?,
        ))
    }

    fn azure(&self, url: &Url) -> object_store::Result<Arc<dyn ObjectStore>> {
        let mut builder = MicrosoftAzureBuilder::new().with_client_options(self.client_options()?);
        for (key, value) in self.variables("AZURE_") {
            builder = builder.with_config(key, value);
        }
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_endpoint(endpoint.clone());
        }
        Ok(Arc::new(
            builder.with_url(url.as_str()).with_retry(retry()).build()?,
        ))
    }

    fn client_options(&self) -> object_store::Result<ClientOptions> {
        let plain_http = self
            .endpoint
            .as_ref()
            .is_some_and(|url| url.starts_with("http://"));
        let options = ClientOptions::new()
            .with_timeout(REQUEST_TIMEOUT)
            .with_allow_http(plain_http);
        let Some(pem) = &self.ca_certificate else {
            return Ok(options);
        };
        let certificates = Certificate::from_pem_bundle(pem.as_bytes())?;
        Ok(certificates
            .into_iter()
            .fold(options, ClientOptions::with_root_certificate))
    }

    /// The environment's settings for one provider, as that provider's configuration keys.
    fn variables<Key: FromStr>(&self, provider: &str) -> impl Iterator<Item = (Key, String)> {
        let mut variables: Vec<_> = std::env::vars_os().collect();
        // The store's own come last, and so prevail.
        variables
            .sort_by_key(|(name, _)| name.to_string_lossy().starts_with(&self.variable_prefix));
        variables.into_iter().filter_map(move |(name, value)| {
            let name = name.to_str()?;
            let identity = CLOUD_IDENTITY.contains(&name).then_some(name);
            let name = name.strip_prefix(&self.variable_prefix).or(identity)?;
            let key = name
                .starts_with(provider)
                .then(|| name.to_ascii_lowercase())?;
            Some((key.parse().ok()?, value.into_string().ok()?))
        })
    }
}

fn retry() -> RetryConfig {
    RetryConfig {
        retry_timeout: RETRY_TIMEOUT,
        ..RetryConfig::default()
    }
}
