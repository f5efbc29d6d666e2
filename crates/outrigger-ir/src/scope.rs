//! Lets a front end use a local wherever its definition has surely run, as SSA form does, and not only in its block.

use std::collections::{HashMap, HashSet};

use crate::{Block, Builder, Kernel, Statement, Value, Variable};

/// Carries each local that is used outside its block there in a variable.
pub fn repair_scopes(kernel: &mut Kernel) {
    let mut repair = Repair {
        builder: Builder::extending(kernel),
        visible: HashSet::new(),
        carriers: HashMap::new(),
    };
    repair.read_carriers(&mut kernel.body);
    repair.write_carriers(&mut kernel.body);
}

struct Repair {
    builder: Builder,
    visible: HashSet<Value>,
    carriers: HashMap<Value, Variable>,
}

impl Repair {
    fn read_carriers(&mut self, block: &mut Block) {
        let mut own = Vec::new();
        for mut statement in std::mem::take(block) {
            for operand in statement.operands_mut() {
                if operand.bits().is_none() && !self.visible.contains(operand) {
                    let carrier = *self
                        .carriers
                        .entry(*operand)
                        .or_insert_with(|| self.builder.variable(operand.ty()));
                    *operand = self.builder.get(carrier);
                }
            }
            block.extend(self.builder.take());
            statement
                .blocks_mut()
                .into_iter()
                .for_each(|inner| self.read_carriers(inner));
            if let Statement::Let(result, _) = statement {
                self.visible.insert(result);
                own.push(result);
            }
            block.push(statement);
        }
        own.iter()
            .for_each(|result| _ = self.visible.remove(result));
    }

    fn write_carriers(&self, block: &mut Block) {
        for mut statement in std::mem::take(block) {
            statement
                .blocks_mut()
                .into_iter()
                .for_each(|inner| self.write_carriers(inner));
            let set = match statement {
                Statement::Let(result, _) => self
                    .carriers
                    .get(&result)
                    .map(|&carrier| Statement::Set(carrier, result)),
                _ => None,
            };
            block.push(statement);
            block.extend(set);
        }
    }
}
