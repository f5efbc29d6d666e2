; The start of a left-out range that some bytes overlap, or 0. `outrigger_abi::kernel::Parameter::LeftOut` has the table's layout.
define i64 @outrigger.find_left_out(ptr %table, i1 %is_write, i64 %address, i64 %size) nounwind {
entry:
  %untouchable = load i64, ptr %table, !invariant.load !{}
  %second = getelementptr i64, ptr %table, i64 1
  %unchangeable = load i64, ptr %second, !invariant.load !{}
  %all = add i64 %untouchable, %unchangeable
  %first = select i1 %is_write, i64 %untouchable, i64 0
  %last = select i1 %is_write, i64 %all, i64 %untouchable
  %beyond = add i64 %address, %size
  %is_empty = icmp eq i64 %size, 0
  br i1 %is_empty, label %none, label %search

search:
  %low = phi i64 [ %first, %entry ], [ %next_low, %narrow ]
  %high = phi i64 [ %last, %entry ], [ %next_high, %narrow ]
  %has_more = icmp ult i64 %low, %high
  br i1 %has_more, label %look, label %none

look:
  %sum = add i64 %low, %high
  %middle = lshr i64 %sum, 1
  %after = add i64 %middle, 1
  %start_at = getelementptr [2 x i64], ptr %table, i64 %after, i64 0
  %end_at = getelementptr [2 x i64], ptr %table, i64 %after, i64 1
  %start = load i64, ptr %start_at, !invariant.load !{}
  %end = load i64, ptr %end_at, !invariant.load !{}
  %is_below = icmp ule i64 %end, %address
  %is_above = icmp uge i64 %start, %beyond
  %misses = or i1 %is_below, %is_above
  br i1 %misses, label %narrow, label %found

narrow:
  %next_low = select i1 %is_below, i64 %after, i64 %low
  %next_high = select i1 %is_below, i64 %high, i64 %middle
  br label %search

found:
  ret i64 %start

none:
  ret i64 0
}
