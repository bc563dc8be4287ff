//! `implement serve` and `implement mcp`.

use std::ffi::OsString;
use std::process::Stdio;

use serde_json::json;

use super::exit::Exit;
use super::invocation::Invocation;
use crate::base::Result;
use crate::process;
use crate::server::http::Server;
use crate::server::{self, CommandPool};

const USUAL_OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 4001)]
    port: u16,
    /// Open the page in your browser, signed in
    #[arg(long)]
    open: bool,
}

pub async fn serve(cli: &Invocation, args: &ServeArgs) -> Result<Exit> {
    let server = Server::bind(CommandPool::new(&cli.context)?, args.port).await?;
    let url = server.url();
    let token = server.token();
    if cli.terminal.json {
        // On one line, since a caller cannot wait for the end of the output.
        cli.terminal.print(&format!("{}\n", json!({ "url": url, "token": token })));
    } else {
        cli.terminal.print(&format!(
            "The page: {url}/#token={token}\nThe API:  Authorization: Bearer {token}\nCtrl-C stops the server. Runs go on without it.\n"
        ));
    }
    if args.open {
        open_in_browser(cli, &server.one_time_link());
    }
    process::listen_for_interrupts();
    // Open event streams would keep an orderly shutdown waiting, and there is nothing to lose.
    tokio::select! {
        ended = server.run() => ended?,
        () = process::interrupted() => {}
    }
    Ok(Exit::Done)
}

fn open_in_browser(cli: &Invocation, link: &str) {
    let opener = match std::env::var_os("BROWSER") {
        Some(browser) if !browser.is_empty() => browser,
        _ => OsString::from(USUAL_OPENER),
    };
    match process::detached(&opener).arg(link).stdout(Stdio::null()).spawn() {
        Ok(mut child) => {
            // Unless somebody waits for it, it stays a zombie for as long as we serve.
            std::thread::spawn(move || child.wait());
        }
        Err(cause) => cli.terminal.warn(&format!(
            "cannot run {}: {cause}; open the page yourself, or set BROWSER",
            opener.display()
        )),
    }
}

pub async fn mcp(cli: &Invocation) -> Result<Exit> {
    server::mcp::serve(CommandPool::new(&cli.context)?).await?;
    Ok(Exit::Done)
}
