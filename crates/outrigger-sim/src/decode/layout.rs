//! Orders a function's basic blocks so that running the lanes with the lowest address first makes them reconverge.
//!
//! Every edge then goes forwards, but for one edge back from the end of each loop, and a loop's blocks are contiguous.
//! Lanes that are ahead wait until the others have caught up or jumped past them.

use crate::program::Site;
use crate::program::op::{Instruction, Op, Pc};

/// Deeper loops keep their depth-first order. They still run right, but their lanes may stay apart longer.
const MAX_LOOP_DEPTH: usize = 64;

#[derive(Clone, Copy)]
enum Piece {
    Block(usize),
    /// The end of the loop that this block heads.
    Latch(usize),
}

struct Graph {
    /// A block's fall-through comes last, which places it next wherever that is possible.
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// The set that each block was last put in.
    sets: Vec<usize>,
    set_count: usize,
    order: Vec<Piece>,
}

/// Marks the first instruction of each basic block.
pub fn leaders<'a>(code: impl ExactSizeIterator<Item = &'a Instruction>) -> Vec<bool> {
    let mut leads = vec![false; code.len() + 1];
    leads[0] = true;
    for (pc, instruction) in code.enumerate() {
        instruction
            .targets()
            .iter()
            .for_each(|&target| leads[target as usize] = true);
        leads[pc + 1] |= !instruction.targets().is_empty() || !instruction.falls_through();
    }
    leads.pop();
    leads
}

/// Reorders `code`, whose last instruction does not fall through, and drops what cannot be reached.
pub fn arrange(code: Vec<(Instruction, Site)>) -> (Vec<Instruction>, Vec<Site>) {
    let leads = leaders(code.iter().map(|(instruction, _)| instruction));
    let (mut blocks, mut block_of) = (Vec::<Vec<_>>::new(), Vec::new());
    for (entry, leads) in code.into_iter().zip(leads) {
        match blocks.last_mut() {
            Some(block) if !leads => block.push(entry),
            _ => blocks.push(vec![entry]),
        }
        block_of.push(blocks.len() - 1);
    }
    let count = blocks.len();
    let mut graph = Graph {
        successors: Vec::new(),
        predecessors: vec![Vec::new(); count],
        sets: vec![0; count],
        set_count: 1,
        order: Vec::new(),
    };
    for (index, block) in blocks.iter().enumerate() {
        let last = &block[block.len() - 1].0;
        let successors: Vec<_> = last
            .targets()
            .iter()
            .map(|&target| block_of[target as usize])
            .chain(last.falls_through().then_some(index + 1))
            .collect();
        successors
            .iter()
            .for_each(|&successor| graph.predecessors[successor].push(index));
        graph.successors.push(successors);
    }
    graph.place(0, 0);

    // Until every address is known, a jump names a block, or `count` more than a block for its latch.
    let (mut addresses, mut open_latches) = (vec![0; 2 * count], vec![false; count]);
    let mut has_latch = vec![false; count];
    graph.order.iter().for_each(|piece| {
        if let Piece::Latch(header) = *piece {
            has_latch[header] = true
        }
    });
    let label = |piece| match piece {
        Piece::Block(block) => block,
        Piece::Latch(header) => count + header,
    };
    let (mut arranged, mut sites) = (Vec::new(), Vec::<Site>::new());
    for (position, &piece) in graph.order.iter().enumerate() {
        addresses[label(piece)] = arranged.len() as Pc;
        let next = match piece {
            Piece::Latch(header) => Some(header),
            Piece::Block(block) => {
                open_latches[block] = has_latch[block];
                let redirect = |target: usize| {
                    if open_latches[target] {
                        count + target
                    } else {
                        target
                    }
                };
                for (mut instruction, site) in std::mem::take(&mut blocks[block]) {
                    instruction
                        .targets_mut()
                        .iter_mut()
                        .for_each(|target| *target = redirect(block_of[*target as usize]) as Pc);
                    arranged.push(instruction);
                    sites.push(site);
                }
                arranged
                    .last()
                    .is_some_and(Instruction::falls_through)
                    .then(|| redirect(block + 1))
            }
        };
        if let Some(next) =
            next.filter(|&next| graph.order.get(position + 1).copied().map(label) != Some(next))
        {
            arranged.push(Instruction {
                guard: None,
                op: Op::Jump(next as Pc),
            });
            sites.push(Site {
                starts_instruction: false,
                ..sites.last().copied().unwrap_or_default()
            });
        }
    }
    arranged
        .iter_mut()
        .flat_map(Instruction::targets_mut)
        .for_each(|target| *target = addresses[*target as usize]);
    (arranged, sites)
}

impl Graph {
    /// Places the blocks in the same set as `root`. At any depth but 0 they are a loop, and `root` is its header.
    fn place(&mut self, root: usize, depth: usize) {
        let blocks = self.reverse_postorder(root);
        if depth > MAX_LOOP_DEPTH {
            return self.order.extend(blocks.into_iter().map(Piece::Block));
        }
        let unplaced = self.sets[root];
        for block in blocks {
            if depth > 0 && block == root {
                self.sets[root] = self.new_set();
                self.order.push(Piece::Block(root));
            } else if self.sets[block] == unplaced {
                let latches = self.gather_loop(block);
                if latches.is_empty() {
                    self.order.push(Piece::Block(block));
                    continue;
                }
                self.place(block, depth + 1);
                if !matches!((&latches[..], self.order.last()), ([only], Some(Piece::Block(last))) if only == last)
                {
                    self.order.push(Piece::Latch(block));
                }
            }
        }
    }

    fn new_set(&mut self) -> usize {
        self.set_count += 1;
        self.set_count
    }

    /// Moves the blocks that `root` reaches within its set to a new set, and lists them.
    fn reverse_postorder(&mut self, root: usize) -> Vec<usize> {
        let (set, seen) = (self.sets[root], self.new_set());
        self.sets[root] = seen;
        let (mut order, mut path) = (Vec::new(), vec![(root, 0)]);
        while let Some((block, edge)) = path.pop() {
            let Some(&successor) = self.successors[block].get(edge) else {
                order.push(block);
                continue;
            };
            path.push((block, edge + 1));
            if self.sets[successor] == set {
                self.sets[successor] = seen;
                path.push((successor, 0));
            }
        }
        order.reverse();
        order
    }

    /// Moves the blocks that reach `header` within its set to a new set. Gives those that jump back to it.
    fn gather_loop(&mut self, header: usize) -> Vec<usize> {
        let (set, members) = (self.sets[header], self.new_set());
        let latches: Vec<_> = self.predecessors[header]
            .iter()
            .copied()
            .filter(|&block| self.sets[block] == set)
            .collect();
        self.sets[header] = members;
        let mut pending = latches.clone();
        while let Some(block) = pending.pop() {
            if self.sets[block] == set {
                self.sets[block] = members;
                pending.extend(&self.predecessors[block]);
            }
        }
        latches
    }
}
