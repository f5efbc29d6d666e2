//! Special registers, and the features that are refused by name.

use super::Decoder;
use crate::card;
use crate::memory::window;
use crate::program::RESERVED_SHARED;
use crate::program::op::{Input, Op, Special};
use crate::ptx::syntax::Instruction;
use crate::ptx::{Position, Result};

/// The feature that an instruction needs, if the simulator lacks it.
pub fn lacking(instruction: &Instruction<'_>) -> Option<String> {
    let has = |name| instruction.modifiers.contains(&name);
    let feature = match instruction.opcode {
        "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" | "istypep" => {
            "textures and surfaces"
        }
        "wgmma" | "tcgen05" => "the tensor cores' operations for warp groups",
        "mma" if has("sp") || has("sp::ordered_metadata") => "sparse matrices",
        "mapa" | "getctarank" | "clusterlaunchcontrol" => "thread block clusters",
        "barrier" if has("cluster") => "thread block clusters",

        "st" | "red" if has("async") => "thread block clusters",
        "fma" if has("oob") => "bulk and tensor copies",
        "tensormap" => "bulk and tensor copies",
        "cp" | "st" if has("bulk") => "bulk and tensor copies",

        "multimem" => "multicast memory",
        _ => return None,
    };
    Some(format!("{feature} (`{}`)", instruction.opcode))
}

impl Decoder<'_, '_> {
    fn reserved_shared(&mut self, offset: u32) -> Input {
        self.function().shared.push(RESERVED_SHARED);
        self.constant(RESERVED_SHARED as u64 * window::SHARED_STRIDE + u64::from(offset))
    }

    pub fn special_register(
        &mut self,
        at: Position,
        name: &str,
        component: Option<&str>,
    ) -> Result<Input> {
        let axis = ["x", "y", "z"]
            .iter()
            .position(|axis| Some(*axis) == component);
        let special = match (name, axis) {
            ("%tid", Some(axis)) => Special::Thread(axis),
            ("%ntid", Some(axis)) => Special::BlockSize(axis),
            ("%ctaid", Some(axis)) => Special::Block(axis),
            ("%nctaid", Some(axis)) => Special::GridSize(axis),
            ("%tid" | "%ntid" | "%ctaid" | "%nctaid", _)
                if matches!(component, Some("w" | "a")) =>
            {
                return Ok(Input::ZERO);
            }
            ("%tid" | "%ntid" | "%ctaid" | "%nctaid", _) => {
                return at.error(format!("`{name}` needs .x, .y or .z"));
            }
            ("%laneid", _) => Special::Lane,
            ("%warpid", _) => Special::Warp,
            ("%smid", _) => Special::Processor,
            ("%gridid", _) => Special::GridId,
            ("%lanemask_lt", _) => Special::LaneMask(0b001),
            ("%lanemask_eq", _) => Special::LaneMask(0b010),
            ("%lanemask_le", _) => Special::LaneMask(0b011),
            ("%lanemask_gt", _) => Special::LaneMask(0b100),
            ("%lanemask_ge", _) => Special::LaneMask(0b110),
            ("%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", _) => Special::Clock(0),
            ("%clock_hi" | "%globaltimer_hi", _) => Special::Clock(32),
            ("%dynamic_smem_size", _) => Special::DynamicShared,
            ("%total_smem_size" | "%aggr_smem_size", _) => Special::TotalShared,
            ("%envreg1", _) => Special::Workspace(32),
            ("%envreg2", _) => Special::Workspace(0),
            ("%reserved_smem_offset_begin" | "%reserved_smem_offset_0", _) => {
                return Ok(self.reserved_shared(0));
            }
            ("%reserved_smem_offset_1", _) => return Ok(self.reserved_shared(64)),
            ("%reserved_smem_offset_end" | "%reserved_smem_offset_cap", _) => {
                return Ok(self.reserved_shared(card::RESERVED_SHARED));
            }
            ("%nwarpid", _) => return Ok(self.constant((card::THREADS_PER_PROCESSOR / 32).into())),
            ("%nsmid", _) => return Ok(self.constant(card::PROCESSORS.into())),
            ("%is_explicit_cluster" | "%current_graph_exec", _) => return Ok(Input::ZERO),
            _ if name
                .strip_prefix("%envreg")
                .is_some_and(|number| matches!(number.parse::<u8>(), Ok(0..32))) =>
            {
                return Ok(Input::ZERO);
            }
            _ => {
                let feature = match name.trim_end_matches("_64").as_bytes() {
                    _ if name.starts_with("%cluster") || name == "%nclusterid" => {
                        "thread block clusters"
                    }

                    [b'%', b'p', b'm', b'0'..=b'7'] => "performance counters",
                    _ => return at.error(format!("`{name}` is not declared")),
                };
                self.unsupported(format!("{feature} (`{name}`)"));
                return Ok(Input::ZERO);
            }
        };
        let result = self.temporary();
        self.emit(Op::Special(result, special));
        Ok(Input::Register(result))
    }
}
