//! Contexts, their limits and their sticky errors.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use super::capture::Captures;
use super::device::{require_device, require_initialised};
use super::ffi::{Out, invalid};
use super::handles::{self, Handle};
use super::schedule::Schedule;
use super::{CHECK_VARIABLE, Result};
use crate::check::Checks;
use crate::profile::{self, Tally};
use crate::status::Status;
use crate::{card, lock};

pub struct Context {
    pub handle: Handle,
    pub schedule: Arc<Schedule>,
    pub captures: Mutex<Captures>,
    /// Each thread's own default stream, by the thread's number.
    pub thread_streams: Mutex<HashMap<u64, Handle>>,
    /// Unlike the handle, it is new after a reset.
    id: u64,
    /// Beyond the first, from `cuCtxAttach`.
    attachments: AtomicU32,
    /// Those that change nothing here, by their numbers.
    idle_limits: [AtomicU64; 7],
    preferences: [AtomicU32; 2],
    flags: AtomicU32,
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
    context.schedule.health()?;
    Ok(context)
}

impl Context {
    fn create(handle: Handle, flags: u32) -> Handle {
        let context = Self {
            handle,
            schedule: Schedule::new(checks_wanted()),
            captures: Mutex::default(),
            thread_streams: Mutex::default(),
            id: handles::fresh(),
            attachments: AtomicU32::new(0),
            idle_limits: [0, 1 << 20, 0, 2, 2048, 64, 0].map(AtomicU64::new),
            preferences: Default::default(),
            flags: AtomicU32::new(flags),
        };
        handles::insert(handle, 0, context)
    }

    fn destroy(handle: Handle) -> Result {
        let context = handles::remove::<Self>(handle).or(Err(Status::INVALID_CONTEXT))?;
        // A failure has been reported already, and ends with the context.
        let _ = context.schedule.wait(&context.schedule.all_work());
        handles::remove_owned(handle);
        Ok(())
    }

    pub fn checks(&self) -> Checks {
        self.schedule.checks
    }

    fn synchronise(&self) -> Result {
        lock(&self.captures).forbid_waiting_for_all()?;
        profile::add(Tally::Waits, 1);
        self.schedule.wait(&self.schedule.all_work())
    }
}

fn destroy_and_pop(context: Handle) -> Result {
    let _ = with_stack(|stack| stack.pop_if(|top| *top == context));
    Context::destroy(context)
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
        destroy_and_pop(context)
    }

    fn cuCtxAttach(handle: Out<Handle>, _flags: u32) -> Result {
        let context = find(0)?;
        handle.put(context.handle)?;
        context.attachments.fetch_add(1, SeqCst);
        Ok(())
    }

    fn cuCtxDetach(context: Handle) -> Result {
        let attachments = &handles::get::<Context>(context)
            .or(Err(Status::INVALID_CONTEXT))?
            .attachments;
        match attachments.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1)) {
            // The primary context ends only with its last release.
            Err(_) if context != lock(&PRIMARY).handle => destroy_and_pop(context),
            _ => Ok(()),
        }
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
        let mut primary = lock(&PRIMARY);
        primary.flags = flags;
        if let Ok(context) = handles::get::<Context>(primary.handle) {
            context.flags.store(flags, SeqCst);
        }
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
        id.put(find(context)?.id)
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
                .schedule
                .stack_limit
                .store(value.next_multiple_of(16), SeqCst),
            HEAP_LIMIT if value > card::MEMORY => return Err(Status::OUT_OF_MEMORY.into()),
            HEAP_LIMIT => lock(&context.schedule.surroundings.heap).limit = value,
            1..7 => context.idle_limits[limit as usize].store(value, SeqCst),
            _ => return Err(Status::UNSUPPORTED_LIMIT.into()),
        }
        Ok(())
    }

    fn cuCtxGetLimit(value: Out<u64>, limit: i32) -> Result {
        let context = current()?;
        value.put(match limit {
            STACK_LIMIT => context.schedule.stack_limit.load(SeqCst),
            HEAP_LIMIT => lock(&context.schedule.surroundings.heap).limit,
            1..7 => context.idle_limits[limit as usize].load(SeqCst),
            _ => return Err(Status::UNSUPPORTED_LIMIT.into()),
        })
    }

    fn cuCtxSetCacheConfig(preference: u32) -> Result {
        current().map(|context| context.preferences[0].store(preference, SeqCst))
    }

    fn cuCtxGetCacheConfig(preference: Out<u32>) -> Result {
        preference.put(current()?.preferences[0].load(SeqCst))
    }

    fn cuCtxSetSharedMemConfig(preference: u32) -> Result {
        current().map(|context| context.preferences[1].store(preference, SeqCst))
    }

    fn cuCtxGetSharedMemConfig(preference: Out<u32>) -> Result {
        preference.put(current()?.preferences[1].load(SeqCst))
    }

    // There is no cache.
    fn cuCtxResetPersistingL2Cache() -> Result {
        current().map(drop)
    }

    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
        least.offer(0);
        greatest.offer(0);
        current().map(drop)
    }
);
