//! The parts that pages are made of. maud escapes all that they are given.

pub mod chart;
pub mod figures;
pub mod frame;
pub mod graph;
pub mod parts;
pub mod text;
pub mod weights;
