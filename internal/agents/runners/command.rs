//! The `command` runner: any program that reads a brief on stdin and prints its return.

use super::{Admitted, Failure, Reply, Request, ToolUse, child};
use crate::base::limits::RETURN_BYTES;
use crate::base::text;

pub(super) async fn ask(seat: &Admitted, request: &Request<'_>) -> Result<Reply, Failure> {
    let private = child::private_directory(request)?;
    let directory = request.access.checkout().unwrap_or(private.path());
    let mut command = child::command(seat, request, directory)?;
    child::give_scratch(&mut command, request, private.path())?;
    let finished = child::run(command, request.prompt.into(), request, RETURN_BYTES, None).await?;
    let printed = text::decode(&finished.stdout);
    let failure = child::failure(&finished, request, RETURN_BYTES, None, &printed);
    Ok(Reply {
        text: failure.map_or(Ok(printed), Err),
        earlier: Vec::new(),
        tools: ToolUse::NotSeen,
        model_reported: None,
        tokens: None,
        cost_usd: None,
    })
}
