//! All use of git. git2 reads objects. The `git` program handles
//! refs, settings, working trees and commits, because git2 cannot open reftable or sparse-index
//! repositories, ignores filters and signing, and checks files out several times slower.

mod caches;
mod changes;
mod checkout;
mod committed_secrets;
mod destination;
mod diff;
mod fingerprint;
mod follow;
mod history;
mod hunks;
mod landing;
mod leftovers;
mod objects;
mod own_files;
mod own_repository;
mod parcels;
mod program;
mod pulls;
mod refs;
mod repo;
mod screened;
mod signing;
mod snapshot;
mod submodules;
mod wiring;

pub use changes::{Differences, Edited};
pub use checkout::Checkout;
pub use committed_secrets::{SecretSearch, committed_secrets, secret_warnings};
pub use destination::{Branch, Destination};
pub use diff::Earlier;
pub use hunks::Context;
pub use objects::{Files, Objects, path_from};
pub use own_files::OwnFiles;
pub use parcels::{PARCEL_BYTES, SignedVerdicts};
pub use program::{Git, side_by_side};
pub use pulls::Before;
pub use repo::{Head, Repo};
pub use signing::{NAMESPACE, Signed};
pub use snapshot::{LeftOut, Snapshot};
