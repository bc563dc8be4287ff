//! Python finds an editable install without any variable, so a hook has to lead it to another tree.

use std::path::Path;
use std::{fs, io};

/// With `dir` on `PYTHONPATH`, what would be imported from `theirs` is imported from `ours`.
pub fn write_python_hook(dir: &Path, theirs: &Path, ours: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    fs::write(dir.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    let places = [theirs, ours].map(|path| path.as_os_str().as_encoded_bytes());
    fs::write(dir.join("places"), places.join(&0))
}
