//! User objects: a destructor that runs when neither the program nor any graph holds the object.

use std::sync::{Arc, Mutex, Weak};

use super::with_graph;
use crate::driver::Result;
use crate::driver::ffi::{Out, invalid};
use crate::driver::handles::{self, Handle};
use crate::lock;

struct Object {
    handle: Handle,
    destroy: extern "C" fn(usize),
    data: usize,
}

impl Drop for Object {
    fn drop(&mut self) {
        let _ = handles::remove::<Mutex<Registered>>(self.handle);
        (self.destroy)(self.data);
    }
}

/// Some references to an object.
#[derive(Clone)]
pub struct Hold {
    object: Arc<Object>,
    count: u64,
}

struct Registered {
    object: Weak<Object>,
    /// The program's own references.
    held: Vec<Hold>,
}

fn retain(held: &mut Vec<Hold>, object: Arc<Object>, count: u32) {
    match held
        .iter_mut()
        .find(|hold| hold.object.handle == object.handle)
    {
        Some(hold) => hold.count += u64::from(count),
        None => held.push(Hold {
            object,
            count: count.into(),
        }),
    }
}

fn release(held: &mut Vec<Hold>, object: &Object, count: u32) -> Result {
    let count = u64::from(count);
    let Some(hold) = held
        .iter_mut()
        .find(|hold| hold.object.handle == object.handle && hold.count >= count)
    else {
        return invalid("the object has fewer such references");
    };
    hold.count -= count;
    held.retain(|hold| hold.count != 0);
    Ok(())
}

/// The object is held meanwhile, so that its destructor runs under no lock.
fn with_object(
    handle: Handle,
    count: u32,
    action: impl FnOnce(&Arc<Object>, &mut Vec<Hold>) -> Result,
) -> Result {
    let registered = handles::get::<Mutex<Registered>>(handle)?;
    let Some(object) = lock(&registered).object.upgrade().filter(|_| count != 0) else {
        return invalid("the count is 0, or the object has been destroyed");
    };
    let outcome = action(&object, &mut lock(&registered).held);
    drop(object);
    outcome
}

api!(
    fn cuUserObjectCreate(
        result: Out<Handle>,
        data: usize,
        destroy: Option<extern "C" fn(usize)>,
        count: u32,
        _flags: u32,
    ) -> Result {
        let Some(destroy) = destroy.filter(|_| count != 0) else {
            return invalid("an object needs a destructor and a reference");
        };
        let handle = handles::fresh();
        result.put(handle)?;
        let object = Arc::new(Object {
            handle,
            destroy,
            data,
        });
        let registered = Registered {
            object: Arc::downgrade(&object),
            held: vec![Hold {
                object,
                count: count.into(),
            }],
        };
        handles::insert(handle, 0, Mutex::new(registered));
        Ok(())
    }

    fn cuUserObjectRetain(handle: Handle, count: u32) -> Result {
        with_object(handle, count, |object, held| {
            retain(held, object.clone(), count);
            Ok(())
        })
    }

    fn cuUserObjectRelease(handle: Handle, count: u32) -> Result {
        with_object(handle, count, |object, held| release(held, object, count))
    }

    fn cuGraphRetainUserObject(graph: Handle, handle: Handle, count: u32, flags: u32) -> Result {
        const MOVE: u32 = 1;
        with_object(handle, count, |object, held| {
            with_graph(graph, |graph| {
                if flags == MOVE {
                    release(held, object, count)?;
                }
                retain(&mut graph.held, object.clone(), count);
                Ok(())
            })
        })
    }

    fn cuGraphReleaseUserObject(graph: Handle, handle: Handle, count: u32) -> Result {
        with_object(handle, count, |object, _| {
            with_graph(graph, |graph| release(&mut graph.held, object, count))
        })
    }
);
