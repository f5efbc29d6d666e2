//! The driver calls that only whole programs need.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::api::{Handle, call};
use super::context::Context;
use crate::Error;

impl Context {
    /// Waits for the stream without spinning, as drivers otherwise do.
    pub fn sleep_until_idle(&self) -> Result<(), Error> {
        const BLOCKING: u32 = 1;
        let mut event = null_mut();
        call!(self.api, cuEventCreate(&mut event, BLOCKING))?;
        call!(self.api, cuEventRecord(event, self.stream))?;
        call!(self.api, cuEventSynchronize(event))?;
        call!(self.api, cuEventDestroy_v2(event))?;
        self.synchronise()
    }

    /// How many each thread of a kernel uses.
    pub fn registers(&self, function: Handle) -> Result<c_int, Error> {
        const REGISTERS: c_int = 4;
        let mut count = 0;
        call!(
            self.api,
            cuFuncGetAttribute(&mut count, REGISTERS, function)
        )?;
        Ok(count)
    }

    /// Sets the size of the heap behind the driver's own `malloc`.
    pub fn reserve_builtin_heap(&self, bytes: usize) -> Result<(), Error> {
        const HEAP_SIZE: c_int = 2;
        call!(self.api, cuCtxSetLimit(HEAP_SIZE, bytes))
    }
}
