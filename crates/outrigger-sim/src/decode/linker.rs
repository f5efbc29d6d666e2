//! The names and constants that all functions of a program share while they are decoded.

use std::collections::HashMap;

use super::Symbol;
use crate::program::op::{Input, Lanes, WARP};
use crate::program::{Body, Function, Program};
use crate::ptx::{Position, Result};

/// A name outside any function, with the module of the link that keeps it to itself, if one does.
pub type GlobalName<'a> = (Option<usize>, &'a str);

/// What the functions of one program share.
pub struct Linker<'a> {
    pub program: Program,
    pub globals: HashMap<GlobalName<'a>, Symbol>,
    /// The module whose names are being looked up.
    pub module: usize,
    /// How many results and parameters each function has.
    pub signatures: Vec<(usize, usize)>,
    constants: HashMap<u64, u32>,
    lane_constants: HashMap<Lanes, u32>,
}

impl<'a> Linker<'a> {
    pub fn new(program: Program) -> Self {
        let mut linker = Self {
            program,
            globals: HashMap::new(),
            module: 0,
            signatures: Vec::new(),
            constants: HashMap::new(),
            lane_constants: HashMap::new(),
        };
        linker.constant(0);
        linker
    }

    pub fn global(&self, name: &'a str) -> Option<Symbol> {
        let find = |owner| self.globals.get(&(owner, name)).copied();
        find(Some(self.module)).or_else(|| find(None))
    }

    pub fn take_address(&mut self, at: Position, function: usize) -> Result<u64> {
        self.require_definition(at, function)?;
        self.program.address_taken.push(function);
        Ok(Program::function_address(function))
    }

    pub(super) fn require_definition(&self, at: Position, function: usize) -> Result<()> {
        match &self.program.functions[function] {
            Function {
                body: Body::Missing,
                name,
                ..
            } => at.error(format!(
                "`{name}` is declared but not defined; link its definition into the module"
            )),
            _ => Ok(()),
        }
    }

    /// A constant that differs from lane to lane.
    pub(super) fn constants(&mut self, values: Lanes) -> Input {
        Input::Constant(*self.lane_constants.entry(values).or_insert_with(|| {
            self.program.constants.push(values);
            self.program.constants.len() as u32 - 1
        }))
    }

    pub(super) fn constant(&mut self, value: u64) -> Input {
        Input::Constant(*self.constants.entry(value).or_insert_with(|| {
            self.program.constants.push([value; WARP]);
            self.program.constants.len() as u32 - 1
        }))
    }
}
