//! `implement serve`.

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use crate::base::Result;
use crate::process;
use crate::server::CommandPool;
use crate::server::http::Server;

#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Args {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 4001)]
    port: u16,
    /// Open the page in your browser, signed in
    #[arg(long)]
    open: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<Exit> {
    let server = Server::bind(CommandPool::new(&context.engine)?, args.port).await?;
    let (terminal, url, token) = (&context.terminal, server.url(), server.token());
    terminal.print(&match terminal.json {
        true => format!("{}\n", json!({ "url": url, "token": token })),
        false => format!("The page: {url}/#token={token}\nThe API:  Authorization: Bearer {token}\nCtrl-C stops the server, and no run.\n"),
    });
    if args.open {
        let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let opener =
            std::env::var_os("BROWSER").filter(|it| !it.is_empty()).unwrap_or(usual.into());
        match process::detached(&opener)
            .arg(server.one_time_link())
            .stdout(std::process::Stdio::null())
            .spawn()
        {
            Ok(mut child) => _ = std::thread::spawn(move || child.wait()),
            Err(cause) => terminal.warn(&format!(
                "cannot run {}: {cause}; open the page yourself, or set BROWSER",
                opener.display()
            )),
        }
    }
    process::listen_for_interrupts();
    // Open event streams would keep an orderly shutdown waiting, and there is nothing to lose.
    tokio::select! {
        ended = server.run() => ended.map(|()| Exit::Done),
        () = process::interrupted() => Ok(Exit::Done),
    }
}
