//! Streams, through which all work reaches the [schedule](super::schedule) or a [capture](super::capture).

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::Result;
use super::context::{self, Context};
use super::ffi::{IS_PER_THREAD, In, Out, invalid};
use super::graph::Node;
use super::handles::{self, Handle};
use super::schedule::DEFAULT_LINE;
use super::work::{HostCall, Work};
use crate::lock;
use crate::profile::{self, Tally};
use crate::status::{Failure, Status};

const NON_BLOCKING: u32 = 1;
/// The handles of the two default streams. The null handle is either, by the name that the call came through.
const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;

/// `CUlaunchAttributeValue`
pub type AttributeValue = [u32; 16];
/// Those that have been set, by their numbers. The others are zero.
pub type Attributes = HashMap<u32, AttributeValue>;

#[derive(Clone)]
pub struct Stream {
    pub context: Arc<Context>,
    pub line: u64,
    /// It takes turns with the legacy default stream.
    pub is_blocking: bool,
}

/// A stream that has a handle of its own, with its hints about caches and scheduling.
struct Created(Stream, Mutex<Attributes>);

/// A number for the calling thread, which exit handlers can still get.
pub fn thread_number() -> u64 {
    thread_local! {
        static NUMBER: Cell<u64> = const { Cell::new(0) };
    }
    if NUMBER.get() == 0 {
        NUMBER.set(handles::fresh());
    }
    NUMBER.get()
}

impl Stream {
    pub fn find(mut handle: Handle) -> Result<Self> {
        if handle <= PER_THREAD {
            let context = context::current()?;
            if handle == LEGACY || (handle == 0 && !IS_PER_THREAD.get()) {
                return Ok(Self {
                    context,
                    line: DEFAULT_LINE,
                    is_blocking: true,
                });
            }
            handle = *lock(&context.thread_streams)
                .entry(thread_number())
                .or_insert_with(|| open(&context, true));
        }
        let stream = handles::get::<Created>(handle)?.0.clone();
        stream.context.schedule.health()?;
        Ok(stream)
    }

    pub fn is_captured(&self) -> Result<bool> {
        lock(&self.context.captures).holds(self)
    }

    /// Queues work, or adds it to the graph that is being captured.
    pub fn submit(&self, work: Work) -> Result {
        if self.is_captured()? {
            return self.capture(Node::Work(work));
        }
        self.context.schedule.submit(self.line, work).map(drop)
    }

    pub fn capture(&self, node: Node) -> Result {
        lock(&self.context.captures).add(self, node)
    }

    /// For the calls that a graph cannot hold. `what` completes "a stream that is being captured cannot".
    pub fn require_no_capture(&self, what: &str) -> Result {
        if !self.is_captured()? {
            return Ok(());
        }
        let text = format!("a stream that is being captured cannot {what}");
        Err(lock(&self.context.captures)
            .spoil(self, Failure::new(Status::STREAM_CAPTURE_UNSUPPORTED, text)))
    }

    /// Does work before the call returns.
    pub fn complete(&self, work: Work) -> Result {
        self.require_no_capture("take a call that waits")?;
        let schedule = &self.context.schedule;
        profile::add(Tally::ImplicitWaits, 1);
        schedule.wait(&schedule.submit(self.line, work)?)
    }
}

fn open(context: &Arc<Context>, is_blocking: bool) -> Handle {
    let stream = Stream {
        context: context.clone(),
        line: context.schedule.open_line(is_blocking),
        is_blocking,
    };
    handles::insert(
        handles::fresh(),
        context.handle,
        Created(stream, Mutex::default()),
    )
}

fn create(stream: &Out<Handle>, flags: u32) -> Result {
    let context = context::current()?;
    if flags > NON_BLOCKING {
        return invalid("the only flag is CU_STREAM_NON_BLOCKING");
    }
    stream.put(0)?;
    stream.put(open(&context, flags == 0))
}

/// The default streams keep none.
fn with_attributes<T>(stream: Handle, action: impl FnOnce(&mut Attributes) -> T) -> Result<T> {
    Stream::find(stream)?;
    Ok(match handles::get::<Created>(stream) {
        Ok(created) => action(&mut lock(&created.1)),
        Err(_) => action(&mut Attributes::new()),
    })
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
        let stream = &handles::remove::<Created>(stream)?.0;
        lock(&stream.context.captures).abandon(stream);
        stream.context.schedule.close_line(stream.line);
        Ok(())
    }

    fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Result {
        flags.put((!Stream::find(stream)?.is_blocking).into())
    }

    // Every stream has priority 0, on device 0.
    #[also(cuStreamGetDevice)]
    fn cuStreamGetPriority(stream: Handle, value: Out<i32>) -> Result {
        Stream::find(stream).and_then(|_| value.put(0))
    }

    fn cuStreamGetId(stream: Handle, id: Out<u64>) -> Result {
        let stream = Stream::find(stream)?;
        id.put(stream.context.handle << 28 | stream.line)
    }

    fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Result {
        context.put(Stream::find(stream)?.context.handle)
    }

    fn cuStreamGetCtx_v2(stream: Handle, context: Out<Handle>, green: Out<Handle>) -> Result {
        green.offer(0);
        context.put(Stream::find(stream)?.context.handle)
    }

    fn cuStreamSetAttribute(stream: Handle, which: u32, value: In<AttributeValue>) -> Result {
        let value = value.get()?;
        with_attributes(stream, |attributes| attributes.insert(which, value)).map(drop)
    }

    fn cuStreamGetAttribute(stream: Handle, which: u32, value: Out<AttributeValue>) -> Result {
        value.put(
            with_attributes(stream, |attributes| attributes.get(&which).copied())?
                .unwrap_or_default(),
        )
    }

    fn cuStreamCopyAttributes(to: Handle, from: Handle) -> Result {
        let copy = with_attributes(from, |attributes| attributes.clone())?;
        with_attributes(to, |attributes| *attributes = copy)
    }

    fn cuStreamQuery(stream: Handle) -> Result {
        let stream = Stream::find(stream)?;
        stream.require_no_capture("be queried")?;
        let schedule = &stream.context.schedule;
        schedule.poll(&schedule.earlier_work(stream.line))
    }

    fn cuStreamSynchronize(stream: Handle) -> Result {
        let stream = Stream::find(stream)?;
        stream.require_no_capture("be waited for")?;
        profile::add(Tally::Waits, 1);
        let schedule = &stream.context.schedule;
        schedule.wait(&schedule.earlier_work(stream.line))
    }

    fn cuLaunchHostFunc(
        stream: Handle,
        function: Option<extern "C" fn(usize)>,
        data: usize,
    ) -> Result {
        function.ok_or(Status::INVALID_VALUE)?;
        Stream::find(stream)?.submit(Work::Host(HostCall { function, data }))
    }

    fn cuStreamAddCallback(
        handle: Handle,
        callback: Option<extern "C" fn(Handle, i32, usize)>,
        data: usize,
        _flags: u32,
    ) -> Result {
        let callback = callback.ok_or(Status::INVALID_VALUE)?;
        let stream = Stream::find(handle)?;
        stream.require_no_capture("take a callback; use cuLaunchHostFunc")?;
        stream.submit(Work::Callback(callback, handle, data))
    }
);
