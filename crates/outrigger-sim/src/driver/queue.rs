//! The work of one stream, done in order by a thread of its own.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use super::Result;
use crate::lock;
use crate::status::{Failure, Status};

/// How long an idle queue keeps its thread.
const LINGER: Duration = Duration::from_secs(1);

type Task = Box<dyn FnOnce() + Send>;

pub struct Queue {
    /// It takes turns with the default stream.
    pub blocking: bool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    submitted: u64,
    completed: u64,
    has_thread: bool,
}

/// Stands for all that a queue had been given at some moment.
#[derive(Clone)]
pub struct Ticket {
    queue: Arc<Queue>,
    number: u64,
}

impl Ticket {
    pub fn is_done(&self) -> bool {
        lock(&self.queue.state).completed >= self.number
    }

    pub fn wait(&self) {
        drop(
            self.queue
                .changed
                .wait_while(lock(&self.queue.state), |state| {
                    state.completed < self.number
                }),
        );
    }
}

impl Queue {
    pub fn new(blocking: bool) -> Arc<Self> {
        Arc::new(Self {
            blocking,
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    pub fn ticket(self: &Arc<Self>) -> Ticket {
        Ticket {
            queue: self.clone(),
            number: lock(&self.state).submitted,
        }
    }

    /// The task must not panic.
    pub fn submit(self: &Arc<Self>, task: Task) -> Result<Ticket> {
        let mut state = lock(&self.state);
        if !state.has_thread {
            let queue = self.clone();
            let spawned = thread::Builder::new()
                .name("outrigger-sim".into())
                .spawn(move || queue.serve());
            spawned.map_err(|error| {
                Failure::new(
                    Status::OUT_OF_MEMORY,
                    format!("cannot start a thread for the stream: {error}"),
                )
            })?;
            state.has_thread = true;
        }
        state.tasks.push_back(task);
        state.submitted += 1;
        self.changed.notify_all();
        Ok(Ticket {
            queue: self.clone(),
            number: state.submitted,
        })
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            state = self
                .changed
                .wait_timeout_while(state, LINGER, |state| state.tasks.is_empty())
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            let Some(task) = state.tasks.pop_front() else {
                state.has_thread = false;
                return;
            };
            drop(state);
            task();
            state = lock(&self.state);
            state.completed += 1;
            self.changed.notify_all();
        }
    }
}
