//! LLVM's `default<O3>`, in stages that end where a vectoriser has made new masked loads.

use outrigger_llvm::{Machine, Module};

use crate::llvm_faults::{pin_masked_loads, pin_pointer_vectors};
use crate::report::Error;

const STAGES: [&str; 3] = [
    "thinlto-pre-link<O3>,rpo-function-attrs,recompute-globalsaa,\
     function(drop-unnecessary-assumes,float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion),\
     loop-distribute,loop-vectorize)",
    "function(drop-unnecessary-assumes,infer-alignment,loop-load-elim,instcombine<no-verify-fixpoint>,\
     simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-arithmetic;switch-to-lookup;no-keep-loops;\
     hoist-common-insts;sink-common-insts>,slp-vectorizer)",
    "function(vector-combine,instcombine<no-verify-fixpoint>,loop-unroll<O3>,sroa<preserve-cfg>,infer-alignment,\
     instcombine<no-verify-fixpoint>,loop-mssa(licm),alignment-from-assumptions,loop-sink,instsimplify,div-rem-pairs,\
     tailcallelim,simplifycfg<switch-range-to-icmp;switch-to-arithmetic;speculate-unpredictables>)",
];

pub fn optimise(module: &Module, machine: &Machine) -> Result<(), Error> {
    for stage in STAGES {
        pin_masked_loads(module);
        pin_pointer_vectors(module);
        module.run_passes(stage, Some(machine))?;
    }
    // They were for the vectorisers, and would override what `llvm_faults` gives the code generator.
    for function in module.functions() {
        function.remove_text_attribute("target-features");
    }
    Ok(module.run_passes(
        "globaldce,constmerge,rel-lookup-table-converter",
        Some(machine),
    )?)
}
