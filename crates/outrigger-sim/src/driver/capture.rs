//! Stream capture: while it lasts, work becomes a graph's nodes, and waits for events become its edges.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::Result;
use super::ffi::{In, Out, invalid};
use super::graph::{self, EdgeData, Node};
use super::handles::{self, Handle};
use super::schedule::DEFAULT_LINE;
use super::stream::{Stream, thread_number};
use crate::lock;
use crate::status::{Failure, Status};

/// `CUstreamCaptureMode`: whose captures forbid a thread the calls that would not be captured.
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

struct Member {
    is_blocking: bool,
    /// The nodes that its next one depends on.
    tips: Vec<Handle>,
    /// What `cuStreamGetCaptureInfo` lends with them.
    edges: Vec<EdgeData>,
}

struct Capture {
    id: u64,
    graph: Handle,
    owns_graph: bool,
    /// The line of the stream that began it.
    origin: u64,
    thread: u64,
    mode: u32,
    is_spoilt: bool,
    /// By their lines.
    members: BTreeMap<u64, Member>,
}

/// Where in a capture an event was recorded.
#[derive(Clone)]
pub struct Mark {
    capture: u64,
    tips: Vec<Handle>,
}

/// Those of one context that have not ended.
#[derive(Default)]
pub struct Captures(Vec<Capture>);

impl Capture {
    fn join(&mut self, stream: &Stream, tips: &[Handle]) {
        let member = self.members.entry(stream.line).or_insert(Member {
            is_blocking: stream.is_blocking,
            tips: Vec::new(),
            edges: Vec::new(),
        });
        for tip in tips {
            if !member.tips.contains(tip) {
                member.tips.push(*tip);
            }
        }
    }

    fn discard(&self) {
        if self.owns_graph {
            let _ = graph::destroy(self.graph);
        }
    }

    fn verdict(&self) -> Result {
        if self.is_spoilt {
            return Err(Status::STREAM_CAPTURE_INVALIDATED.into());
        }
        let joined = graph::ancestors(self.graph, &self.members[&self.origin].tips)?;
        if self
            .members
            .values()
            .flat_map(|member| &member.tips)
            .all(|tip| joined.contains(tip))
        {
            return Ok(());
        }
        let text = "another stream has captured work that this one does not wait for; join it with an event";
        Err(Failure::new(Status::STREAM_CAPTURE_UNJOINED, text))
    }
}

impl Captures {
    fn position(&self, stream: &Stream) -> Option<usize> {
        self.0
            .iter()
            .position(|capture| capture.members.contains_key(&stream.line))
    }

    /// The capture of a stream, if it can go on.
    fn active(&mut self, stream: &Stream) -> Result<&mut Capture> {
        let index = self.position(stream).ok_or(Status::ILLEGAL_STATE)?;
        match &mut self.0[index] {
            Capture {
                is_spoilt: true, ..
            } => Err(Status::STREAM_CAPTURE_INVALIDATED.into()),
            capture => Ok(capture),
        }
    }

    /// Spoils the captures that pass a test, and fails if there are any.
    fn forbid(&mut self, test: impl Fn(&Capture) -> bool, status: Status, text: &str) -> Result {
        let mut outcome = Ok(());
        for capture in self.0.iter_mut().filter(|capture| test(capture)) {
            capture.is_spoilt = true;
            outcome = Err(Failure::new(status, text));
        }
        outcome
    }

    /// Whether a stream that is about to be used is being captured.
    pub fn holds(&mut self, stream: &Stream) -> Result<bool> {
        if stream.line == DEFAULT_LINE {
            self.forbid(
                |capture| capture.members.values().any(|member| member.is_blocking),
                Status::STREAM_CAPTURE_IMPLICIT,
                "the default stream would wait for a stream that is being captured; name that stream in this call",
            )?;
        }
        Ok(self.position(stream).is_some())
    }

    pub fn forbid_waiting_for_all(&mut self) -> Result {
        let text = "the device cannot be waited for while a stream is being captured";
        self.forbid(|_| true, Status::STREAM_CAPTURE_UNSUPPORTED, text)
    }

    /// For a call that a graph would silently lack, such as an allocation.
    pub fn forbid_side_effect(&mut self) -> Result {
        let is_strict = |capture: &Capture| match MODE.get() {
            RELAXED => false,
            _ if capture.thread == thread_number() => capture.mode != RELAXED,
            own => own == GLOBAL && capture.mode == GLOBAL,
        };
        let text = "a graph cannot hold this call; make it before the capture, or capture in the relaxed mode";
        self.forbid(is_strict, Status::STREAM_CAPTURE_UNSUPPORTED, text)
    }

    pub fn spoil(&mut self, stream: &Stream, failure: Failure) -> Failure {
        if let Some(index) = self.position(stream) {
            self.0[index].is_spoilt = true;
        }
        failure
    }

    /// Ends the capture that a stream began, as that stream is destroyed.
    pub fn abandon(&mut self, stream: &Stream) {
        self.0
            .extract_if(.., |capture| capture.origin == stream.line)
            .for_each(|capture| capture.discard());
    }

    pub fn add(&mut self, stream: &Stream, node: Node) -> Result {
        let capture = self.active(stream)?;
        let member = capture
            .members
            .get_mut(&stream.line)
            .ok_or(Status::ILLEGAL_STATE)?;
        let edges = member.tips.iter().map(|&tip| (tip, EdgeData::default()));
        member.tips = vec![graph::add_node(capture.graph, edges.collect(), node)?];
        Ok(())
    }

    pub fn mark(&mut self, stream: &Stream) -> Result<Mark> {
        let capture = self.active(stream)?;
        Ok(Mark {
            capture: capture.id,
            tips: capture.members[&stream.line].tips.clone(),
        })
    }

    /// Has a stream wait for a mark, which draws it into that capture.
    pub fn follow(&mut self, stream: &Stream, mark: &Mark) -> Result {
        let Some(index) = self.0.iter().position(|capture| capture.id == mark.capture) else {
            return invalid("the event was last recorded in a capture that has ended");
        };
        let refusal = match self.position(stream) {
            Some(own) if own != index => (
                Status::STREAM_CAPTURE_MERGE,
                "the stream and the event are in different captures",
            ),
            _ if stream.line == DEFAULT_LINE => (
                Status::STREAM_CAPTURE_IMPLICIT,
                "the default stream cannot join a capture",
            ),
            _ => {
                self.0[index].join(stream, &mark.tips);
                return self.active(stream).map(drop);
            }
        };
        self.0[index].is_spoilt = true;
        Err(self.spoil(stream, Failure::new(refusal.0, refusal.1)))
    }
}

/// Without a graph, the capture makes its own.
fn begin(stream: Handle, graph: Option<Handle>, tips: &[Handle], mode: u32) -> Result {
    let stream = Stream::find(stream)?;
    let mut captures = lock(&stream.context.captures);
    if stream.line == DEFAULT_LINE {
        let text = "the legacy default stream cannot be captured; create a stream";
        return Err(Failure::new(Status::STREAM_CAPTURE_UNSUPPORTED, text));
    }
    if captures.position(&stream).is_some() {
        return Err(Failure::new(
            Status::ILLEGAL_STATE,
            "the stream is already being captured",
        ));
    }
    if mode > RELAXED {
        return invalid(format!("there is no capture mode {mode}"));
    }
    graph
        .map(|graph| graph::ancestors(graph, tips))
        .transpose()?;
    let mut capture = Capture {
        id: handles::fresh(),
        graph: graph.unwrap_or_else(graph::create),
        owns_graph: graph.is_none(),
        origin: stream.line,
        thread: thread_number(),
        mode,
        is_spoilt: false,
        members: BTreeMap::new(),
    };
    capture.join(&stream, tips);
    captures.0.push(capture);
    Ok(())
}

/// Where `cuStreamGetCaptureInfo` puts its answers. All but the first may be null.
struct Info {
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    tips: Out<In<Handle>>,
    edges: Out<In<EdgeData>>,
    count: Out<usize>,
}

impl Info {
    fn of(status: Out<u32>, id: Out<u64>) -> Self {
        Self {
            status,
            id,
            graph: Out::NULL,
            tips: Out::NULL,
            edges: Out::NULL,
            count: Out::NULL,
        }
    }

    fn fill(&self, stream: Handle) -> Result {
        let stream = Stream::find(stream)?;
        let mut captures = lock(&stream.context.captures);
        let Some(index) = captures.position(&stream) else {
            return self.status.put(0);
        };
        let capture = &mut captures.0[index];
        let member = capture
            .members
            .get_mut(&stream.line)
            .ok_or(Status::ILLEGAL_STATE)?;
        member.edges.resize(member.tips.len(), EdgeData::default());
        self.id.offer(capture.id);
        self.graph.offer(capture.graph);
        self.tips.offer(In::of(&member.tips));
        self.edges.offer(In::of(&member.edges));
        self.count.offer(member.tips.len());
        self.status.put(1 + u32::from(capture.is_spoilt))
    }
}

fn update(stream: Handle, tips: &[Handle], flags: u32) -> Result {
    const REPLACE: u32 = 1;
    let stream = Stream::find(stream)?;
    let mut captures = lock(&stream.context.captures);
    let capture = captures.active(&stream)?;
    graph::ancestors(capture.graph, tips)?;
    if flags == REPLACE {
        capture.members.remove(&stream.line);
    }
    capture.join(&stream, tips);
    Ok(())
}

api!(
    fn cuStreamBeginCapture(stream: Handle) -> Result {
        begin(stream, None, &[], GLOBAL)
    }

    fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Result {
        begin(stream, None, &[], mode)
    }

    // Every edge is a full dependency here, so its data is not read.
    fn cuStreamBeginCaptureToGraph(
        stream: Handle,
        graph: Handle,
        tips: In<Handle>,
        _edges: usize,
        count: usize,
        mode: u32,
    ) -> Result {
        // SAFETY: the API's caller passes `count` nodes.
        begin(stream, Some(graph), &unsafe { tips.list(count) }?, mode)
    }

    fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Result {
        graph.offer(0);
        let stream = Stream::find(stream)?;
        let mut captures = lock(&stream.context.captures);
        let Some(index) = captures.position(&stream) else {
            return Err(Failure::new(
                Status::ILLEGAL_STATE,
                "the stream is not being captured",
            ));
        };
        let capture = &captures.0[index];
        if capture.origin != stream.line {
            let text = "the capture began in another stream; end it there";
            return Err(captures.spoil(
                &stream,
                Failure::new(Status::STREAM_CAPTURE_UNMATCHED, text),
            ));
        }
        if capture.mode != RELAXED && capture.thread != thread_number() {
            let text =
                "the capture began on another thread; end it there, or capture in the relaxed mode";
            return Err(Failure::new(Status::STREAM_CAPTURE_WRONG_THREAD, text));
        }
        let capture = captures.0.remove(index);
        capture.verdict().inspect_err(|_| capture.discard())?;
        graph.offer(capture.graph);
        Ok(())
    }

    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Result {
        match mode.get()? {
            new @ ..=RELAXED => mode.put(MODE.replace(new)),
            new => invalid(format!("there is no capture mode {new}")),
        }
    }

    fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Result {
        Info::of(status, Out::NULL).fill(stream)
    }

    fn cuStreamGetCaptureInfo(stream: Handle, status: Out<u32>, id: Out<u64>) -> Result {
        Info::of(status, id).fill(stream)
    }

    fn cuStreamGetCaptureInfo_v2(
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        tips: Out<In<Handle>>,
        count: Out<usize>,
    ) -> Result {
        Info {
            graph,
            tips,
            count,
            ..Info::of(status, id)
        }
        .fill(stream)
    }

    fn cuStreamGetCaptureInfo_v3(
        stream: Handle,
        status: Out<u32>,
        id: Out<u64>,
        graph: Out<Handle>,
        tips: Out<In<Handle>>,
        edges: Out<In<EdgeData>>,
        count: Out<usize>,
    ) -> Result {
        Info {
            status,
            id,
            graph,
            tips,
            edges,
            count,
        }
        .fill(stream)
    }

    fn cuStreamUpdateCaptureDependencies(
        stream: Handle,
        tips: In<Handle>,
        count: usize,
        flags: u32,
    ) -> Result {
        // SAFETY: the API's caller passes `count` nodes.
        update(stream, &unsafe { tips.list(count) }?, flags)
    }

    fn cuStreamUpdateCaptureDependencies_v2(
        stream: Handle,
        tips: In<Handle>,
        _edges: usize,
        count: usize,
        flags: u32,
    ) -> Result {
        // SAFETY: the API's caller passes `count` nodes.
        update(stream, &unsafe { tips.list(count) }?, flags)
    }
);
