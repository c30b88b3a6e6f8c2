//! Downloads from Hugging Face, once.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

#[derive(clap::Args)]
pub struct Hub {
    /// Where downloads are kept [default: `kernlet` in the user's cache folder]
    #[arg(long, value_name = "DIR", env = "KERNLET_CACHE")]
    cache: Option<PathBuf>,
    /// Hugging Face, or a mirror of it
    #[arg(long, value_name = "URL", env = "HF_ENDPOINT", default_value = "https://huggingface.co")]
    endpoint: String,
}

impl Hub {
    /// The path of a repository's file, if an earlier run has downloaded it.
    pub fn cached(&self, repository: &str, file: &str) -> Option<PathBuf> {
        Some(self.folder(repository)?.join(file)).filter(|path| path.exists())
    }

    /// The path of a repository's file, which is downloaded if the cache lacks it.
    pub fn fetch(&self, repository: &str, file: &str) -> Result<PathBuf> {
        let folder = self.folder(repository).context("there is no cache folder: pass --cache")?;
        let path = folder.join(file);
        if !path.exists() {
            fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            let url = format!("{}/{repository}/resolve/main/{file}", self.endpoint.trim_end_matches('/'));
            // The file gets its name only when it is whole.
            download(&url, &folder).with_context(|| format!("cannot download {url}"))?.persist(&path)?;
        }
        Ok(path)
    }

    fn folder(&self, repository: &str) -> Option<PathBuf> {
        let cache = self.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("kernlet")))?;
        Some(cache.join(repository))
    }
}

fn download(url: &str, folder: &Path) -> Result<NamedTempFile> {
    let patience = Some(Duration::from_secs(30));
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, and these files are public")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let agent: Agent = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_connect(patience)
        .timeout_per_read(patience)
        .build()
        .into();
    let body = agent.get(url).call()?.into_body();
    let style = ProgressStyle::with_template("Downloading {wide_bar} {bytes} of {total_bytes}")?;
    let bar = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
    let mut file = NamedTempFile::new_in(folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut file)?;
    file.as_file().sync_all()?;
    Ok(file)
}
