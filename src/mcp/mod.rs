//! `esclusa mcp`: the agents' commands as MCP tools. Nothing here approves, rejects or promotes.

mod jobs;
mod reply;
mod requests;
mod tools;

use std::path::Path;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::error::{Context, Result};

/// Serves one client on stdin and stdout, until it goes. `dir` is where calls that name no worktree run.
pub fn serve(dir: &Path) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("could not start")?;
    let served = runtime.block_on(async {
        match tools::Server::new(dir).serve(rmcp::transport::stdio()).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            service => service.context("the MCP handshake failed")?.waiting().await.map(drop).context("MCP failed"),
        }
    });
    // Nobody is left to read the answers of running jobs, and their steps end with this process.
    runtime.shutdown_background();
    served
}
