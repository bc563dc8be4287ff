//! The commands for other programs: over HTTP, with the page, and over MCP. A server keeps no state of its
//! own: all that it shows comes from the runs' files, and each run is a process of its own.

pub mod http;
pub mod mcp;
mod pool;

pub use pool::CommandPool;
