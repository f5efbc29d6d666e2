; An output may come to point at either text, so both and their table come from the host. The numbers stay.
; run: inline literals parameters
; job: references
; show: findings
@yes = internal constant [3 x i8] c"yes"
@no = internal constant [2 x i8] c"no"
@answers = internal constant [2 x ptr] [ptr @no, ptr @yes], align 8
@numbers = internal constant [3 x i8] c"\01\00\01"
define void @outrigger.item(ptr %job, i64 %x, i64 %y, i64 %z) {
  %number.at = getelementptr i8, ptr @numbers, i64 %x
  %number = load i8, ptr %number.at
  %answer.at = getelementptr ptr, ptr @answers, i8 %number
  %answer = load ptr, ptr %answer.at
  %output = load ptr, ptr %job
  store ptr %answer, ptr %output
  ret void
}

; gives:
; parameter: the pointer at [0]
; parameter: 24 bytes of literals, with the pointers [(8, 3), (16, 0)]
