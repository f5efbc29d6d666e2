//! The cases, one file each, with what each needs of a device.

use outrigger::Device;

use crate::support::Outcome;

pub struct Case {
    pub name: &'static str,
    pub needs: &'static [Need],
    pub check: fn(&Device) -> Outcome,
}

/// Something that not every device has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    F64,
    Atomics64,
    Heap,
    Printing,
    DeepRecursion,
    /// Atomics that order one item after another.
    Fences,
    /// Time for tens of millions of items.
    Large,
}

mod atomic_locals;
mod atomic_orderings;
mod atomics;
mod batches;
mod block_effects;
mod block_products;
mod block_sizes;
mod block_tiles;
mod buffers;
mod capture_code;
mod capture_collections;
mod capture_generics;
mod capture_left_out;
mod capture_nested;
mod capture_numbers;
mod capture_owners;
mod capture_picks;
mod capture_sizes;
mod chains;
mod chains_owning;
mod control_flow;
mod crate_arrays;
mod crate_complex_libm;
mod crate_half;
mod crate_sha2;
mod crate_vectors;
mod device_limits;
mod dynamic_dispatch;
mod extracted_code;
mod float_functions;
mod float_signs;
mod generics;
mod groups;
mod heap;
mod host_only;
mod host_threads;
mod integer_arithmetic;
mod job_option_pricing;
mod job_particles;
mod job_ray_tracer;
mod job_sparse_matrix;
mod lanes_control;
mod lanes_memory;
mod lanes_rows;
mod lanes_streams;
mod launch_shapes;
mod layout_narrow;
mod layout_records;
#[cfg(target_arch = "x86_64")]
mod long_numbers;
mod long_rows;
mod loop_forms;
mod miscompilations;
mod namesakes;
mod outputs_owning;
mod outputs_pointing;
mod panic_cleanup;
mod panic_messages;
mod panic_reports;
mod panic_state;
mod panics;
mod primitives;
mod primitives_long;
pub mod printing;
mod recursion;
mod recursion_shallow;
mod reductions;
mod residents;
mod shared_counter;
mod sort_keys;
mod stated_extents;
mod statics;
mod twenty_million;

macro_rules! cases {
    ($($(#[$condition:meta])? $name:ident $(($($need:ident),*))?,)*) => {
        pub const ALL: &[Case] = &[$($(#[$condition])? Case { name: stringify!($name), needs: &[$($(Need::$need),*)?], check: $name::check }),*];
    };
}

cases! {
    atomic_locals(Fences),
    atomic_orderings(Fences),
    atomics(Fences),
    batches,
    block_effects,
    block_products,
    block_sizes,
    block_tiles,
    buffers,
    capture_code,
    capture_collections,
    capture_generics,
    capture_left_out(Atomics64, Fences),
    capture_nested,
    capture_numbers,
    capture_owners,
    capture_picks,
    capture_sizes,
    chains,
    chains_owning(Heap),
    control_flow,
    crate_arrays,
    crate_complex_libm(F64),
    crate_half,
    crate_sha2,
    crate_vectors,
    device_limits(Large),
    dynamic_dispatch,
    extracted_code,
    float_functions,
    float_signs,
    generics,
    groups,
    heap(Heap),
    host_only,
    host_threads,
    integer_arithmetic,
    job_option_pricing,
    job_particles,
    job_ray_tracer,
    job_sparse_matrix(F64),
    lanes_control,
    lanes_memory,
    lanes_rows,
    lanes_streams(Large),
    launch_shapes,
    layout_narrow,
    layout_records,
    #[cfg(target_arch = "x86_64")]
    long_numbers,
    long_rows,
    loop_forms,
    miscompilations,
    namesakes,
    outputs_owning(Heap),
    outputs_pointing,
    panic_cleanup(Heap),
    panic_messages,
    panic_reports,
    panic_state,
    panics,
    primitives,
    primitives_long,
    printing(Printing),
    recursion(DeepRecursion),
    recursion_shallow,
    reductions,
    residents,
    shared_counter,
    sort_keys,
    stated_extents,
    statics,
    twenty_million(Large),
}
