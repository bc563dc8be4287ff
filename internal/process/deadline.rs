//! A time limit that does not run while we are suspended.

use std::time::Duration;

const STEP: Duration = Duration::from_millis(250);

/// Ends once this process has been awake for `limit`. After Ctrl-Z, a plain timer would fire at once
/// and throw away answers that arrived in time. Here a suspension of any length counts as one step.
pub async fn deadline(limit: Duration) {
    let mut left = limit;
    while !left.is_zero() {
        let step = left.min(STEP);
        tokio::time::sleep(step).await;
        left -= step;
    }
}
