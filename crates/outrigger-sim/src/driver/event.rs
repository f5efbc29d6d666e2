//! Events.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::Result;
use super::capture::Mark;
use super::context;
use super::ffi::Out;
use super::graph::Node;
use super::handles::{self, Handle};
use super::schedule::Schedule;
use super::stream::Stream;
use super::work::{Time, Work};
use crate::check::clock::Clock;
use crate::lock;
use crate::profile::{self, Tally};
use crate::status::{Failure, Status};

const DISABLE_TIMING: u32 = 2;
/// In a capture, the call becomes a node, and not an edge.
const EXTERNAL: u32 = 1;

pub struct Event {
    is_timed: bool,
    last: Mutex<Option<Recording>>,
}

/// Some work of one context.
#[derive(Clone)]
pub struct Point {
    pub schedule: Arc<Schedule>,
    pub clock: Clock,
}

impl Point {
    /// Has a stream's later work follow it.
    pub fn precede(&self, stream: &Stream) -> Result {
        let schedule = &stream.context.schedule;
        if Arc::ptr_eq(schedule, &self.schedule) {
            schedule.follow(stream.line, &self.clock);
            return Ok(());
        }
        stream.submit(Work::Foreign(self.schedule.clone(), self.clock.clone()))
    }
}

#[derive(Clone)]
enum Recording {
    Live(Point, Time),
    Captured(Mark),
}

impl Event {
    pub fn set(&self, point: Point, time: Time) {
        *lock(&self.last) = Some(Recording::Live(point, time));
    }

    /// Its last recording, if it has had any.
    pub fn live(&self) -> Result<Option<(Point, Time)>> {
        match lock(&self.last).clone() {
            None => Ok(None),
            Some(Recording::Live(point, time)) => Ok(Some((point, time))),
            Some(Recording::Captured(_)) => Err(Failure::new(
                Status::CAPTURED_EVENT,
                "the event was last recorded in a capture; record it there with CU_EVENT_RECORD_EXTERNAL",
            )),
        }
    }

    fn time(&self) -> Result<Instant> {
        let (point, time) = self
            .live()?
            .filter(|_| self.is_timed)
            .ok_or(Status::INVALID_HANDLE)?;
        point.schedule.poll(&point.clock)?;
        time.get().copied().ok_or(Status::NOT_READY.into())
    }
}

fn record(handle: Handle, stream: Handle, flags: u32) -> Result {
    let (event, stream) = (handles::get::<Event>(handle)?, Stream::find(stream)?);
    match (stream.is_captured()?, flags) {
        (true, EXTERNAL) => stream.capture(Node::Record(handle, event))?,
        (true, _) => {
            let mark = lock(&stream.context.captures).mark(&stream)?;
            *lock(&event.last) = Some(Recording::Captured(mark));
        }
        (false, _) => {
            let (schedule, time) = (stream.context.schedule.clone(), Time::default());
            let clock = schedule.submit(stream.line, Work::Time(time.clone()))?;
            event.set(Point { schedule, clock }, time);
        }
    }
    Ok(())
}

api!(
    fn cuEventCreate(event: Out<Handle>, flags: u32) -> Result {
        let context = context::current()?;
        let created = Event {
            is_timed: flags & DISABLE_TIMING == 0,
            last: Mutex::default(),
        };
        event.put(handles::insert(handles::fresh(), context.handle, created))
    }

    #[also(cuEventDestroy)]
    fn cuEventDestroy_v2(event: Handle) -> Result {
        handles::remove::<Event>(event).map(drop)
    }

    fn cuEventRecord(event: Handle, stream: Handle) -> Result {
        record(event, stream, 0)
    }

    fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Result {
        record(event, stream, flags)
    }

    fn cuStreamWaitEvent(stream: Handle, handle: Handle, flags: u32) -> Result {
        let (stream, event) = (Stream::find(stream)?, handles::get::<Event>(handle)?);
        let last = lock(&event.last).clone();
        match (last, stream.is_captured()?) {
            (_, true) if flags == EXTERNAL => stream.capture(Node::Wait(handle, event)),
            (None, _) => Ok(()),
            (Some(Recording::Captured(mark)), _) => {
                lock(&stream.context.captures).follow(&stream, &mark)
            }
            (Some(Recording::Live(point, _)), false) => point.precede(&stream),
            (Some(Recording::Live(..)), true) => {
                let text = "a stream that is being captured cannot wait for work outside it, except with CU_EVENT_WAIT_EXTERNAL";
                let failure = Failure::new(Status::STREAM_CAPTURE_ISOLATION, text);
                Err(lock(&stream.context.captures).spoil(&stream, failure))
            }
        }
    }

    fn cuEventQuery(event: Handle) -> Result {
        let last = handles::get::<Event>(event)?.live()?;
        last.map_or(Ok(()), |(point, _)| point.schedule.poll(&point.clock))
    }

    fn cuEventSynchronize(event: Handle) -> Result {
        let last = handles::get::<Event>(event)?.live()?;
        profile::add(Tally::Waits, 1);
        last.map_or(Ok(()), |(point, _)| point.schedule.wait(&point.clock))
    }

    #[also(cuEventElapsedTime)]
    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
        let start = handles::get::<Event>(start)?.time()?;
        let end = handles::get::<Event>(end)?.time()?;
        milliseconds.put(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1000.0)
    }
);
