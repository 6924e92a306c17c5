//! The rules of the market. Nothing here has a runtime, a clock, I/O or ambient randomness, so
//! the solicitor, the backtest and the simulator all drive the same code.

pub mod admission;
pub mod award;
pub mod book;
pub mod domain;
pub mod forecast;
pub mod market;
mod numbered;
pub mod plan;
pub mod reputation;

pub mod reply;
pub mod review;
pub mod settings;
pub mod tables;
pub mod vote;
mod words;
