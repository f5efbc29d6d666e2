//! `print!` and `eprint!`. The text is formatted first, so that a line leaves the device in one piece.

use std::fmt::{Arguments, format};

use outrigger_abi::intrinsic;

pub fn print(arguments: Arguments) {
    assert!(
        intrinsic::write(1, &format(arguments)),
        "failed printing to stdout"
    );
}

pub fn eprint(arguments: Arguments) {
    assert!(
        intrinsic::write(2, &format(arguments)),
        "failed printing to stderr"
    );
}
