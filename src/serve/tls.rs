//! TLS for the check port, from files that are read again when they change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

/// Certificates are renewed long before they expire, so this need not be short.
const POLL: Duration = Duration::from_secs(1);

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "TLS")]
pub struct TlsFiles {
    /// Serve the proxies' port over TLS, with the tls.crt and tls.key in this folder.
    #[arg(long = "check-tls", value_name = "DIR", required = false)]
    folder: PathBuf,
    /// Require a client certificate that one of the authorities in this PEM file has signed.
    #[arg(long = "check-client-ca", value_name = "FILE", requires = "folder")]
    client_ca: Option<PathBuf>,
}

/// The certificates, the key and the clients' authorities.
type Contents = (Vec<u8>, Vec<u8>, Option<Vec<u8>>);

impl TlsFiles {
    /// Follows renewals. One that cannot be used, as while it is half written, changes nothing.
    pub fn watch(self) -> Result<watch::Receiver<TlsAcceptor>> {
        let mut current = self.read()?;
        let (sender, acceptor) = watch::channel(
            acceptor(&current)
                .with_context(|| format!("the certificate in {}", self.folder.display()))?,
        );
        std::thread::spawn(move || {
            while !sender.is_closed() {
                std::thread::sleep(POLL);
                let Some(renewed) = self.read().ok().filter(|read| *read != current) else {
                    continue;
                };
                match self::acceptor(&renewed) {
                    Ok(acceptor) => drop(sender.send_replace(acceptor)),
                    Err(error) => tracing::warn!("the old certificate stays in use: {error:#}"),
                }
                current = renewed;
            }
        });
        Ok(acceptor)
    }

    fn read(&self) -> Result<Contents> {
        let read = |file: &Path| {
            std::fs::read(file).with_context(|| format!("reading {}", file.display()))
        };
        Ok((
            read(&self.folder.join("tls.crt"))?,
            read(&self.folder.join("tls.key"))?,
            self.client_ca.as_deref().map(read).transpose()?,
        ))
    }
}

fn acceptor((certificates, key, client_ca): &Contents) -> Result<TlsAcceptor> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = match client_ca {
        Some(authorities) => {
            let mut roots = RootCertStore::empty();
            for authority in CertificateDer::pem_slice_iter(authorities) {
                roots.add(authority?)?;
            }
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .context("the clients' authorities")?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let chain = CertificateDer::pem_slice_iter(certificates)
        .collect::<Result<_, _>>()
        .context("tls.crt")?;
    // The parser's error may quote the key.
    let key = PrivateKeyDer::from_pem_slice(key)
        .ok()
        .context("tls.key holds no private key")?;
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
