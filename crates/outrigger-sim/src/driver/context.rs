//! Contexts, their limits and their sticky errors.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use super::device::{require_device, require_initialised};
use super::ffi::{Out, invalid, print};
use super::handles::{self, Handle};
use super::queue::{Queue, Ticket};
use super::{CHECK_VARIABLE, Result, host};
use crate::check::Checks;
use crate::exec::Surroundings;
use crate::status::{Failure, Status};
use crate::{card, lock};

pub struct Context {
    pub handle: Handle,
    pub checks: Checks,
    pub surroundings: Arc<Surroundings>,
    pub stack_limit: AtomicU64,
    pub default_queue: Arc<Queue>,
    /// The other queues, until their streams are destroyed and their work is done.
    pub queues: Mutex<Vec<Arc<Queue>>>,
    printf_limit: AtomicU64,
    flags: AtomicU32,
    failure: OnceLock<Failure>,
}

struct Primary {
    handle: Handle,
    retained: u32,
    flags: u32,
}

static PRIMARY: Mutex<Primary> = Mutex::new(Primary {
    handle: 0,
    retained: 0,
    flags: 0,
});

thread_local! {
    /// It has no destructor, since clients go on in exit handlers, which run after those.
    static STACK: RefCell<ManuallyDrop<Vec<Handle>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn with_stack<T>(action: impl FnOnce(&mut Vec<Handle>) -> T) -> Result<T> {
    require_initialised()?;
    Ok(STACK.with_borrow_mut(|stack| {
        let result = action(stack);
        if stack.is_empty() {
            stack.shrink_to_fit();
        }
        result
    }))
}

pub fn checks_wanted() -> Checks {
    match std::env::var_os(CHECK_VARIABLE) {
        Some(value) if value == "0" => Checks::Off,
        _ => Checks::On,
    }
}

fn current_handle() -> Result<Handle> {
    with_stack(|stack| stack.last().copied().unwrap_or(0))
}

/// The context with this handle, or for 0 the current one, even if it has failed.
fn find(handle: Handle) -> Result<Arc<Context>> {
    match if handle == 0 {
        current_handle()?
    } else {
        handle
    } {
        0 => Err(Status::INVALID_CONTEXT.into()),
        handle => handles::get(handle).or(Err(Status::CONTEXT_IS_DESTROYED.into())),
    }
}

/// The calling thread's context, unless a kernel has failed in it.
pub fn current() -> Result<Arc<Context>> {
    let context = find(0)?;
    context.health()?;
    Ok(context)
}

#[cfg(libcuda)]
pub fn all_idle() -> bool {
    handles::all::<Context>().iter().all(|context| {
        context.flush_output();
        context.tickets(|_| true).is_empty()
    })
}

impl Context {
    fn create(handle: Handle, flags: u32) -> Handle {
        let context = Self {
            handle,
            checks: checks_wanted(),
            surroundings: Arc::default(),
            stack_limit: AtomicU64::new(1024),
            default_queue: Queue::new(true),
            queues: Mutex::default(),
            printf_limit: AtomicU64::new(1 << 20),
            flags: AtomicU32::new(flags),
            failure: OnceLock::new(),
        };
        handles::insert(handle, 0, context)
    }

    fn destroy(handle: Handle) -> Result {
        let context = handles::remove::<Self>(handle).or(Err(Status::INVALID_CONTEXT))?;
        // A failure has been reported already, and ends with the context.
        let _ = context.synchronise();
        handles::remove_owned(handle);
        Ok(())
    }

    pub fn health(&self) -> Result {
        self.failure
            .get()
            .map_or(Ok(()), |failure| Err(failure.clone()))
    }

    /// Makes a failure the answer to every later call, unless an earlier one is.
    pub fn fail(&self, failure: Failure) -> Failure {
        let failure = self.failure.get_or_init(|| {
            let failure = Failure {
                is_report: true,
                ..failure
            };
            host::check_failed(&failure);
            failure
        });
        self.surroundings.cancelled.store(true, SeqCst);
        failure.clone()
    }

    /// The unfinished work of some queues.
    pub fn tickets(&self, include: impl Fn(&Queue) -> bool) -> Vec<Ticket> {
        let queues = lock(&self.queues);
        queues
            .iter()
            .chain([&self.default_queue])
            .filter(|queue| include(queue))
            .map(Queue::ticket)
            .filter(|ticket| !ticket.is_done())
            .collect()
    }

    pub fn wait(&self, tickets: &[Ticket]) -> Result {
        self.surroundings.waiters.fetch_add(1, SeqCst);
        tickets.iter().for_each(Ticket::wait);
        self.surroundings.waiters.fetch_sub(1, SeqCst);
        self.flush_output();
        self.health()
    }

    pub fn synchronise(&self) -> Result {
        self.wait(&self.tickets(|_| true))
    }

    pub fn flush_output(&self) {
        let mut output = lock(&self.surroundings.output);
        print(&std::mem::take(&mut *output));
    }
}

fn create_and_push(context: &Out<Handle>, flags: u32, device: i32) -> Result {
    require_device(device)?;
    let handle = handles::fresh();
    context.put(handle)?;
    with_stack(|stack| stack.push(Context::create(handle, flags)))
}

fn require_context(handle: Handle) -> Result {
    // The primary context stays a valid name between its last release and its next retain.
    if handle != 0 && handle == lock(&PRIMARY).handle {
        return Ok(());
    }
    handles::get::<Context>(handle)
        .map(drop)
        .or(Err(Status::INVALID_CONTEXT.into()))
}

const STACK_LIMIT: i32 = 0;
const PRINTF_LIMIT: i32 = 1;
const HEAP_LIMIT: i32 = 2;

api!(
    #[also(cuCtxCreate)]
    fn cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: i32) -> Result {
        create_and_push(&context, flags, device)
    }

    fn cuCtxCreate_v3(
        context: Out<Handle>,
        _affinity: usize,
        _count: i32,
        flags: u32,
        device: i32,
    ) -> Result {
        create_and_push(&context, flags, device)
    }

    fn cuCtxCreate_v4(context: Out<Handle>, _parameters: usize, flags: u32, device: i32) -> Result {
        create_and_push(&context, flags, device)
    }

    #[also(cuCtxDestroy)]
    fn cuCtxDestroy_v2(context: Handle) -> Result {
        let _ = with_stack(|stack| stack.pop_if(|top| *top == context));
        Context::destroy(context)
    }

    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Result {
        require_device(device)?;
        let mut primary = lock(&PRIMARY);
        if primary.handle == 0 {
            primary.handle = handles::fresh();
        }
        context.put(primary.handle)?;
        if handles::get::<Context>(primary.handle).is_err() {
            Context::create(primary.handle, primary.flags);
        }
        primary.retained += 1;
        Ok(())
    }

    #[also(cuDevicePrimaryCtxRelease)]
    fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Result {
        require_device(device)?;
        let mut primary = lock(&PRIMARY);
        primary.retained = primary
            .retained
            .checked_sub(1)
            .ok_or(Status::INVALID_CONTEXT)?;
        if primary.retained == 0 {
            Context::destroy(primary.handle)
        } else {
            Ok(())
        }
    }

    #[also(cuDevicePrimaryCtxReset)]
    fn cuDevicePrimaryCtxReset_v2(device: i32) -> Result {
        require_device(device)?;
        let primary = lock(&PRIMARY);
        if primary.retained != 0 {
            Context::destroy(primary.handle)?;
            Context::create(primary.handle, primary.flags);
        }
        Ok(())
    }

    #[also(cuDevicePrimaryCtxSetFlags)]
    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Result {
        require_device(device)?;
        lock(&PRIMARY).flags = flags;
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, active: Out<i32>) -> Result {
        require_device(device)?;
        let primary = lock(&PRIMARY);
        flags.put(primary.flags)?;
        active.put((primary.retained != 0).into())
    }

    #[also(cuCtxPushCurrent)]
    fn cuCtxPushCurrent_v2(context: Handle) -> Result {
        require_context(context)?;
        with_stack(|stack| stack.push(context))
    }

    #[also(cuCtxPopCurrent)]
    fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Result {
        context.offer(with_stack(Vec::pop)?.ok_or(Status::INVALID_CONTEXT)?);
        Ok(())
    }

    fn cuCtxSetCurrent(context: Handle) -> Result {
        if context != 0 {
            require_context(context)?;
        }
        with_stack(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        })
    }

    fn cuCtxGetCurrent(context: Out<Handle>) -> Result {
        context.put(current_handle()?)
    }

    fn cuCtxGetDevice(device: Out<i32>) -> Result {
        find(0).and_then(|_| device.put(0))
    }

    fn cuCtxGetDevice_v2(device: Out<i32>, context: Handle) -> Result {
        find(context).and_then(|_| device.put(0))
    }

    fn cuCtxGetApiVersion(context: Handle, version: Out<u32>) -> Result {
        find(context).and_then(|_| version.put(3020))
    }

    fn cuCtxGetId(context: Handle, id: Out<u64>) -> Result {
        id.put(find(context)?.handle)
    }

    fn cuCtxGetFlags(flags: Out<u32>) -> Result {
        flags.put(find(0)?.flags.load(SeqCst))
    }

    fn cuCtxSetFlags(flags: u32) -> Result {
        find(0).map(|context| context.flags.store(flags, SeqCst))
    }

    fn cuCtxSynchronize() -> Result {
        find(0)?.synchronise()
    }

    fn cuCtxSynchronize_v2(context: Handle) -> Result {
        find(context)?.synchronise()
    }

    fn cuCtxSetLimit(limit: i32, value: u64) -> Result {
        let context = current()?;
        match limit {
            STACK_LIMIT if value > card::MAX_LOCAL.into() => {
                return invalid("a thread's stack is at most 512 KiB");
            }
            STACK_LIMIT => context
                .stack_limit
                .store(value.next_multiple_of(16), SeqCst),
            PRINTF_LIMIT => context.printf_limit.store(value, SeqCst),
            HEAP_LIMIT if value > card::MEMORY => return Err(Status::OUT_OF_MEMORY.into()),
            HEAP_LIMIT => lock(&context.surroundings.heap).limit = value,
            _ => return Err(Status::UNSUPPORTED_LIMIT.into()),
        }
        Ok(())
    }

    fn cuCtxGetLimit(value: Out<u64>, limit: i32) -> Result {
        let context = current()?;
        value.put(match limit {
            STACK_LIMIT => context.stack_limit.load(SeqCst),
            PRINTF_LIMIT => context.printf_limit.load(SeqCst),
            HEAP_LIMIT => lock(&context.surroundings.heap).limit,
            _ => return Err(Status::UNSUPPORTED_LIMIT.into()),
        })
    }

    #[also(cuCtxSetSharedMemConfig)]
    fn cuCtxSetCacheConfig(_preference: i32) -> Result {
        current().map(drop)
    }

    #[also(cuCtxGetSharedMemConfig)]
    fn cuCtxGetCacheConfig(preference: Out<i32>) -> Result {
        current().and_then(|_| preference.put(0))
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        least.offer(0);
        greatest.offer(0);
        current().map(drop)
    }
);
