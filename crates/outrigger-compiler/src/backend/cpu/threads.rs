//! Runs blocks one at a time, since a core has one set of shared arrays, and their threads in gangs.

use outrigger_abi::manifest::Gang;
use outrigger_llvm::Builder;

use super::sweep::{Effort, Sweeper, Sweeps};
use crate::ir::edit;
use crate::ir::markers::ThreadLoop;
use crate::report::Error;

/// Like [`Sweeper::define`], for a variant whose items are blocks.
pub fn sweep_blocks<'c>(blocks: &Sweeper<'_, 'c>, effort: Effort) -> Result<Sweeps<'c>, Error> {
    let (mut gang, mut gathers) = (Gang::single(), Vec::new());
    for threads in blocks
        .item
        .instructions()
        .into_iter()
        .filter_map(ThreadLoop::of)
    {
        let outermost = threads
            .extents
            .iter()
            .rposition(|extent| extent.as_unsigned() != Some(1));
        let sweeper = Sweeper {
            item: threads.body,
            axes: outermost.map_or(1, |axis| axis + 1),
            write_only: &[],
            // A launch chooses only for whole items.
            may_choose: false,
            ..*blocks
        };
        // A block's rows are a few registers long, so gangs of one register fill them best.
        let sweep = if effort == Effort::Full {
            let sweeps = sweeper.define(Effort::Small)?;
            gang.obstacle = gang.obstacle.or(sweeps.gang.obstacle);
            gathers.extend(sweeps.gathers);
            sweeps.main
        } else {
            sweeper.define_singly()
        };
        let zero = threads.extents[0].ty().zero();
        let arguments = [
            &threads.arguments[..],
            &[zero; 3],
            &threads.extents,
            &[zero],
        ]
        .concat();
        threads
            .call
            .replace(Builder::before(threads.call).call(sweep, &arguments));
        edit::mark_inline(sweep);
    }
    Ok(Sweeps {
        gathers,
        ..Sweeps::only(blocks.define_singly(), gang)
    })
}
