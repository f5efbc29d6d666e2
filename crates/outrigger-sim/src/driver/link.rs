//! Linking. The result stands in for a cubin: it is the inputs' PTX, one module after another.

use std::sync::Mutex;

use super::ffi::{In, Out, Text, invalid};
use super::handles::{self, Handle};
use super::logs::Logs;
use super::{Result, context, image, module};
use crate::check::Checks;
use crate::status::{Failure, Status};
use crate::{lock, ptx};

struct Link {
    logs: Logs,
    text: String,
    /// What `cuLinkComplete` lends until the link is destroyed.
    results: Vec<String>,
}

fn update(link: Handle, change: impl FnOnce(&mut Link) -> Result) -> Result {
    let link = handles::get::<Mutex<Link>>(link)?;
    let mut link = lock(&link);
    let outcome = change(&mut link);
    link.logs.fill(outcome)
}

/// What an input is shows in its bytes, so the type that the caller names is not needed.
fn add(link: Handle, image: &[u8]) -> Result {
    update(link, |link| {
        let text = image::text(image)?;
        ptx::parse(&text).map_err(|error| Failure::new(Status::INVALID_PTX, error.to_string()))?;
        link.text.extend([&text, "\n"]);
        Ok(())
    })
}

api!(
    #[also(cuLinkCreate)]
    fn cuLinkCreate_v2(
        count: u32,
        options: In<i32>,
        values: *mut usize,
        link: Out<Handle>,
    ) -> Result {
        let context = context::current()?;
        // SAFETY: the API's caller passes `count` options and values.
        let logs = unsafe { Logs::find(count, &options, values) };
        let state = Mutex::new(Link {
            logs,
            text: String::new(),
            results: Vec::new(),
        });
        link.put(handles::insert(handles::fresh(), context.handle, state))
    }

    #[also(cuLinkAddData)]
    fn cuLinkAddData_v2(link: Handle, _kind: i32, data: *const u8, size: usize) -> Result {
        if data.is_null() {
            return invalid("the data is null");
        }
        // SAFETY: the API's caller passes that many bytes.
        add(link, unsafe { std::slice::from_raw_parts(data, size) })
    }

    #[also(cuLinkAddFile)]
    fn cuLinkAddFile_v2(link: Handle, _kind: i32, path: Text) -> Result {
        add(link, &module::read(&path)?)
    }

    fn cuLinkComplete(link: Handle, image: Out<*const u8>, size: Out<usize>) -> Result {
        update(link, |link| {
            image::load(link.text.as_bytes(), Checks::Off)?;
            let result = link.results.push_mut(format!("{}\0", link.text));
            size.offer(result.len());
            image.put(result.as_ptr())
        })
    }

    fn cuLinkDestroy(link: Handle) -> Result {
        handles::remove::<Mutex<Link>>(link).map(drop)
    }
);
