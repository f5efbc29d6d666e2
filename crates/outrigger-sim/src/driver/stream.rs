//! Streams and events.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::Result;
use super::context::{self, Context};
use super::ffi::{Out, invalid};
use super::handles::{self, Handle};
use super::queue::{Queue, Ticket};
use crate::lock;
use crate::status::{Failure, Status};

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

#[derive(Clone)]
pub struct Stream {
    pub context: Arc<Context>,
    queue: Arc<Queue>,
}

struct Event {
    context: Arc<Context>,
    timed: bool,
    /// The last recording, and when the stream reached it.
    recording: Mutex<Option<(Ticket, Arc<OnceLock<Instant>>)>>,
}

impl Stream {
    /// Handles 0 to 2 name the default streams. The per-thread one is the legacy one here, which only adds order.
    pub fn find(handle: Handle) -> Result<Self> {
        if handle <= 2 {
            let context = context::current()?;
            return Ok(Self {
                queue: context.default_queue.clone(),
                context,
            });
        }
        let stream = handles::get::<Self>(handle)?;
        stream.context.health()?;
        Ok(Self::clone(&stream))
    }

    /// The unfinished work that anything new on this stream must follow.
    fn earlier_work(&self) -> Vec<Ticket> {
        let is_default = |queue: &Queue| std::ptr::eq(queue, &*self.context.default_queue);
        self.context.tickets(|other| {
            std::ptr::eq(other, &*self.queue)
                || (self.queue.blocking
                    && other.blocking
                    && (is_default(&self.queue) || is_default(other)))
        })
    }

    pub fn is_idle(&self) -> bool {
        self.earlier_work().is_empty()
    }

    pub fn synchronise(&self) -> Result {
        self.context.wait(&self.earlier_work())
    }

    /// Queues work. If it fails, so does the context, and nothing more is run.
    pub fn submit(&self, work: impl FnOnce() -> Result + Send + 'static) -> Result {
        self.submit_after(self.earlier_work(), Box::new(work))
            .map(drop)
    }

    fn submit_after(
        &self,
        earlier: Vec<Ticket>,
        work: Box<dyn FnOnce() -> Result + Send>,
    ) -> Result<Ticket> {
        let context = self.context.clone();
        self.queue.submit(Box::new(move || {
            earlier.iter().for_each(Ticket::wait);
            if context.health().is_ok() {
                context.surroundings.working_streams.fetch_add(1, SeqCst);
                if let Err(failure) = catch_unwind(AssertUnwindSafe(work))
                    .unwrap_or_else(|_| Err(Failure::internal()))
                {
                    context.fail(failure);
                }
                context.surroundings.working_streams.fetch_sub(1, SeqCst);
            }
        }))
    }
}

fn create(stream: &Out<Handle>, flags: u32) -> Result {
    let context = context::current()?;
    if flags > NON_BLOCKING {
        return invalid("the only flag is CU_STREAM_NON_BLOCKING");
    }
    let queue = Queue::new(flags == 0);
    let mut queues = lock(&context.queues);
    queues.retain(|queue| Arc::strong_count(queue) > 1);
    queues.push(queue.clone());
    stream.put(handles::insert(
        handles::fresh(),
        context.handle,
        Stream {
            context: context.clone(),
            queue,
        },
    ))
}

fn record(event: Handle, stream: Handle) -> Result {
    let (event, stream) = (handles::get::<Event>(event)?, Stream::find(stream)?);
    let time = Arc::new(OnceLock::new());
    let slot = Arc::clone(&time);
    let ticket = stream.submit_after(
        stream.earlier_work(),
        Box::new(move || {
            slot.get_or_init(Instant::now);
            Ok(())
        }),
    )?;
    *lock(&event.recording) = Some((ticket, time));
    Ok(())
}

impl Event {
    fn ticket(&self) -> Option<Ticket> {
        lock(&self.recording)
            .as_ref()
            .map(|(ticket, _)| ticket.clone())
    }

    fn time(&self) -> Result<Instant> {
        self.context.health()?;
        match &*lock(&self.recording) {
            Some((_, time)) if self.timed => time.get().copied().ok_or(Status::NOT_READY.into()),
            _ => Err(Status::INVALID_HANDLE.into()),
        }
    }
}

fn ready(context: &Context, is_done: bool) -> Result {
    if !is_done {
        return Err(Status::NOT_READY.into());
    }
    context.flush_output();
    context.health()
}

api!(
    fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Result {
        create(&stream, flags)
    }

    fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, _priority: i32) -> Result {
        create(&stream, flags)
    }

    #[also(cuStreamDestroy)]
    fn cuStreamDestroy_v2(stream: Handle) -> Result {
        handles::remove::<Stream>(stream).map(drop)
    }

    fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
        flags.put((!Stream::find(stream)?.queue.blocking).into())
    }

    // Every stream has priority 0, and none is ever being captured.
    #[also(cuStreamIsCapturing, cuStreamGetDevice)]
    fn cuStreamGetPriority(stream: Handle, value: Out<i32>) -> Result {
        Stream::find(stream).and_then(|_| value.put(0))
    }

    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result {
        context.put(Stream::find(stream)?.context.handle)
    }

    fn cuStreamQuery(stream: Handle) -> Result {
        let stream = Stream::find(stream)?;
        ready(&stream.context, stream.is_idle())
    }

    fn cuStreamSynchronize(stream: Handle) -> Result {
        Stream::find(stream)?.synchronise()
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) -> Result {
        let stream = Stream::find(stream)?;
        let mut earlier = stream.earlier_work();
        earlier.extend(handles::get::<Event>(event)?.ticket());
        stream.submit_after(earlier, Box::new(|| Ok(()))).map(drop)
    }

    fn cuLaunchHostFunc(
        stream: Handle,
        function: Option<extern "C" fn(usize)>,
        data: usize,
    ) -> Result {
        let function = function.ok_or(Status::INVALID_VALUE)?;
        Stream::find(stream)?.submit(move || {
            function(data);
            Ok(())
        })
    }

    fn cuStreamAddCallback(
        handle: Handle,
        callback: Option<extern "C" fn(Handle, i32, usize)>,
        data: usize,
        _flags: u32,
    ) -> Result {
        let (callback, stream) = (
            callback.ok_or(Status::INVALID_VALUE)?,
            Stream::find(handle)?,
        );
        let (earlier, context) = (stream.earlier_work(), stream.context.clone());
        // Unlike other work, a callback runs after a failure, to hear of it.
        let task = move || {
            earlier.iter().for_each(Ticket::wait);
            callback(
                handle,
                context
                    .health()
                    .map_or_else(|failure| failure.status.0, |()| 0),
                data,
            );
        };
        stream.queue.submit(Box::new(task)).map(drop)
    }

    fn cuEventCreate(event: Out<Handle>, flags: u32) -> Result {
        let context = context::current()?;
        event.put(handles::insert(
            handles::fresh(),
            context.handle,
            Event {
                context,
                timed: flags & DISABLE_TIMING == 0,
                recording: Mutex::default(),
            },
        ))
    }

    #[also(cuEventDestroy)]
    fn cuEventDestroy_v2(event: Handle) -> Result {
        handles::remove::<Event>(event).map(drop)
    }

    fn cuEventRecord(event: Handle, stream: Handle) -> Result {
        record(event, stream)
    }

    fn cuEventRecordWithFlags(event: Handle, stream: Handle, _flags: u32) -> Result {
        record(event, stream)
    }

    fn cuEventQuery(event: Handle) -> Result {
        let event = handles::get::<Event>(event)?;
        ready(
            &event.context,
            event.ticket().is_none_or(|ticket| ticket.is_done()),
        )
    }

    fn cuEventSynchronize(event: Handle) -> Result {
        let event = handles::get::<Event>(event)?;
        event.context.wait(event.ticket().as_slice())
    }

    #[also(cuEventElapsedTime)]
    fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
        let (start, end) = (
            handles::get::<Event>(start)?.time()?,
            handles::get::<Event>(end)?.time()?,
        );
        milliseconds.put(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1000.0)
    }
);
