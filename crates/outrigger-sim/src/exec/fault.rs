//! What went wrong in a thread, and the report that says so.

use super::step::Step;
use super::{Launch, coordinates};
use crate::check::history::Record;
use crate::program::op::{Op, Pc, Scope};
use crate::status::{Failure, Status};

const MAX_CALLERS: usize = 8;

pub type Outcome<T = ()> = Result<T, Box<Fault>>;

pub struct Fault {
    status: Status,
    lane: usize,
    headline: String,
    cause: Cause,
}

enum Cause {
    Plain,
    /// The earlier access of a race.
    Race(Record),
    /// The op that produced an uninitialised value.
    Origin(Pc),
}

impl Fault {
    #[cold]
    pub fn new(status: Status, lane: usize, headline: String) -> Box<Self> {
        Box::new(Self {
            status,
            lane,
            headline,
            cause: Cause::Plain,
        })
    }

    #[cold]
    pub fn uninitialised(lane: usize, effect: &str, origin: Pc) -> Box<Self> {
        Box::new(Self {
            status: Status::LAUNCH_FAILED,
            lane,
            headline: format!("an uninitialised value {effect}"),
            cause: Cause::Origin(origin),
        })
    }

    #[cold]
    pub fn race(lane: usize, headline: String, earlier: Record) -> Box<Self> {
        Box::new(Self {
            status: Status::LAUNCH_FAILED,
            lane,
            headline,
            cause: Cause::Race(earlier),
        })
    }
}

pub fn describe_thread(launch: &Launch, block: u64, thread: u32) -> String {
    let ([bx, by, bz], [x, y, z]) = (
        coordinates(block, launch.grid),
        coordinates(thread.into(), launch.block),
    );
    format!("block ({bx},{by},{bz}), thread ({x},{y},{z})")
}

pub fn report(
    launch: &Launch,
    status: Status,
    headline: &str,
    lines: impl IntoIterator<Item = String>,
) -> Failure {
    let mut text = format!(
        "{headline}\n  in kernel `{}`",
        launch.kernel.function().name
    );
    for line in lines {
        text += "\n  ";
        text += &line;
    }
    Failure::new(status, text)
}

fn access_name(op: &Op) -> &'static str {
    match op {
        Op::Atomic(_) => "atomic",
        Op::Store(access, _) if access.scope != Scope::Weak => "volatile or atomic write",
        Op::Load(access, _) if access.scope != Scope::Weak => "volatile or atomic read",
        Op::Store(..) => "write",
        _ => "read",
    }
}

impl Step<'_> {
    #[cold]
    pub fn report(&self, fault: &Fault) -> Failure {
        let (launch, program) = (self.launch, self.program);
        let op = |pc: Pc| &program.code[pc as usize].op;
        let who = |block, thread, pc| {
            format!(
                "by {}, at {}",
                describe_thread(launch, block, thread),
                program.describe(pc)
            )
        };
        let mut lines = vec![who(
            self.block.index,
            self.warp.thread(fault.lane),
            self.path.pc,
        )];
        let callers =
            std::iter::successors(self.warp.frames[self.path.frame].caller, |&(frame, _)| {
                self.warp.frames[frame].caller
            });
        lines.extend(callers.take(MAX_CALLERS).map(|(frame, pc)| {
            format!(
                "  called from `{}`, at {}",
                program.functions[self.warp.frames[frame].function].name,
                program.describe(pc)
            )
        }));
        match fault.cause {
            Cause::Plain => {}
            Cause::Race(earlier) => {
                lines[0] = format!("{} {}", access_name(op(self.path.pc)), lines[0]);
                lines.push(format!(
                    "{} {}",
                    access_name(op(earlier.pc())),
                    who(earlier.block.into(), earlier.thread(), earlier.pc())
                ));
            }
            Cause::Origin(pc) if matches!(op(pc), Op::Collected(_) | Op::Collective(..)) => {
                lines.push(format!(
                    "it came from a lane that took no part, at {}",
                    program.describe(pc)
                ));
            }
            Cause::Origin(pc) => lines.push(format!(
                "it was read from memory at {}",
                program.describe(pc)
            )),
        }
        report(launch, fault.status, &fault.headline, lines)
    }
}
