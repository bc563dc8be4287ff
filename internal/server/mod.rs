//! The commands for other programs: over HTTP, with the page, and over MCP.

pub mod http;
pub mod mcp;
