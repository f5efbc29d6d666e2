//! `print!` and `eprint!`. The text is formatted first, so that a line leaves the device in one piece.

use std::fmt::{Arguments, format};

use outrigger_abi::intrinsic;

outrigger_device::substitutes! {
    /// What a loop calls in place of `std`'s streams.
    static OUTRIGGER_STREAMS;
    { "std::io::stdio::_print" => print, "std::io::stdio::_eprint" => eprint, }
}

fn print(arguments: Arguments) {
    assert!(
        intrinsic::write(1, &format(arguments)),
        "failed printing to stdout"
    );
}

fn eprint(arguments: Arguments) {
    assert!(
        intrinsic::write(2, &format(arguments)),
        "failed printing to stderr"
    );
}
