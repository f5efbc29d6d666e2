//! Gives each function a number for its address. No call goes through one, so it is only ever compared.

use outrigger_ir::address;
use outrigger_llvm::Module;

use crate::analysis::calls::is_address_taken;

pub fn number_functions(module: &Module) {
    let (context, functions) = (module.context(), module.functions().into_iter());
    for (function, index) in functions
        .filter(|&function| is_address_taken(function))
        .zip(0..)
    {
        let number = context
            .integer(64)
            .constant(address::join(address::FUNCTIONS, 16 * index));
        let calls = function.calls();
        function.replace_uses(number.as_pointer(context.pointer()));
        for call in calls {
            call.set_operand(call.operands().len() - 1, function);
        }
    }
}
