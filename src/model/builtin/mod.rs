//! The general model inside the binary. `scripts/builtin/build` makes the files beside this one.

use std::sync::LazyLock;

use bytes::Bytes;

use crate::store::{self, Artifact, StorePath, artifact};

/// Its name wherever a bundle's folder or URL may stand.
pub const BUILTIN: &str = "builtin";

static ARTIFACT: LazyLock<Artifact> = LazyLock::new(|| {
    let files: [(&str, &[u8]); 4] = [
        ("bundle.json", include_bytes!("bundle.json")),
        ("model.safetensors", include_bytes!("model.safetensors")),
        ("prefilter.bin", include_bytes!("prefilter.bin")),
        ("tokenizers.json", include_bytes!("tokenizers.json")),
    ];
    Artifact::of(
        files
            .map(|(name, content)| (name.into(), Bytes::from_static(content)))
            .into(),
    )
});

pub fn builtin() -> &'static Artifact {
    &ARTIFACT
}

/// The files of the bundle at a folder or store URL, or of the built-in one.
pub async fn read_bundle(name: &str, pinned: Option<&str>) -> store::Result<Artifact> {
    match pinned {
        None if name == BUILTIN => Ok(builtin().clone()),
        Some(pinned) if name == BUILTIN => builtin().clone().pinned(name, pinned),
        None => artifact::read(&StorePath::open(name)?).await,
        Some(pinned) => artifact::read_pinned(&StorePath::open(name)?, pinned).await,
    }
}

/// The digest that [`read_bundle`] gives, without reading the files.
pub async fn bundle_digest(name: &str) -> store::Result<String> {
    if name == BUILTIN {
        return Ok(builtin().digest.clone());
    }
    artifact::digest_at(&StorePath::open(name)?).await
}
