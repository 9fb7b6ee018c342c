; An index that lands in the neighbour is still out of bounds.
; RUN: ll-i --check %s
; EXIT: 1
; CHECK: case.ll:12:3: error: this `store` writes 4 bytes at offset 48 of `%values`, which has 16 bytes
; CHECK: case.ll:9:3: note: `%values` is allocated here
; CHECK: backtrace:
; CHECK: 0: @main at case.ll:12:3
define i32 @main() {
  %values = alloca [4 x i32]
  %neighbour = alloca [400 x i32]
  %slot = getelementptr [4 x i32], ptr %values, i32 0, i32 12
  store i32 1, ptr %slot
  store i32 1, ptr %neighbour
  ret i32 0
}
; ---
; The number of arguments chooses the fault.
; RUN: ll-i --check %s
; RUN: ! ll-i --check %s 1
; CHECK: this `load` reads 4 bytes of a heap block that has been freed
; CHECK: note: the block of 8 bytes was allocated here
; CHECK: note: it was freed here
; RUN: ! ll-i --check %s 1 2
; CHECK: `@free` is given a block that has been freed already
; RUN: ! ll-i --check %s 1 2 3
; CHECK: reads 4 bytes of `%local` after its function has returned
; RUN: ! ll-i --check %s 1 2 3 4
; CHECK: writes 1 byte of `@text`, which is a constant
; RUN: ! ll-i --check %s 1 2 3 4 5
; CHECK: reads 1 byte at offset 3 of `@text`, which has 3 bytes
; RUN: ! ll-i --check %s 1 2 3 4 5 6
; CHECK: reads 4 bytes through a null pointer
; RUN: ! ll-i --check %s 1 2 3 4 5 6 7
; CHECK: `@free` is given `@text`, which is not on the heap
; RUN: ! ll-i --check -force-interpreter %s 1 2 3 4 5 6 7 8
; CHECK: writes 1 byte at offset -1 of a heap block, which has 8 bytes
@text = constant [3 x i8] c"ab\00"
declare ptr @malloc(i64)
declare void @free(ptr)
define ptr @dangling() {
  %local = alloca i32
  store i32 1, ptr %local
  ret ptr %local
}
define i32 @main(i32 %count) {
entry:
  %freed = call ptr @malloc(i64 8)
  call void @free(ptr %freed)
  switch i32 %count, label %end [
    i32 2, label %after.free  i32 3, label %twice  i32 4, label %after.return  i32 5, label %constant
    i32 6, label %global  i32 7, label %null  i32 8, label %not.heap  i32 9, label %before ]
after.free:
  load i32, ptr %freed
  br label %end
twice:
  call void @free(ptr %freed)
  br label %end
after.return:
  %gone = call ptr @dangling()
  load i32, ptr %gone
  br label %end
constant:
  store i8 0, ptr @text
  br label %end
global:
  load i8, ptr getelementptr (i8, ptr @text, i64 3)
  br label %end
null:
  load i32, ptr null
  br label %end
not.heap:
  call void @free(ptr @text)
  br label %end
before:
  %block = call ptr @malloc(i64 8)
  %previous = getelementptr inbounds i8, ptr %block, i64 -1
  store i8 0, ptr %previous
  br label %end
end:
  ret i32 0
}
