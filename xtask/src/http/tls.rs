//! HTTPS to a server given by `--url`.

use std::sync::Arc;

use anyhow::Result;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

/// Trusts the system's roots, or those named by `SSL_CERT_FILE` and `SSL_CERT_DIR`.
pub fn connector() -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(TlsConnector::from(Arc::new(config)))
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time"
)]
pub fn cryptography() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}
