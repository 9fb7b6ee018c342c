; Dense, sparse and wide switches, and a computed goto.
; PROGRAM
; OUT: 1573489251
@format = private constant [4 x i8] c"%d\0A\00"
@targets = constant [2 x ptr] [ptr blockaddress(@jump, %even), ptr blockaddress(@jump, %odd)]
declare i32 @printf(ptr, ...)

define i32 @classify(i8 %x) {
entry:
  switch i8 %x, label %other [i8 -1, label %exit  i8 0, label %exit  i8 1, label %small  i8 2, label %small
                              i8 3, label %exit  i8 5, label %small  i8 100, label %small  i8 -128, label %exit]
small:
  br label %exit
other:
  %wide = zext i8 %x to i128
  %far = shl i128 %wide, 100
  switch i128 %far, label %exit [i128 u0x40000000000000000000000000, label %small]
exit:
  %class = phi i32 [1, %entry], [1, %entry], [1, %entry], [1, %entry], [2, %small], [3, %other]
  ret i32 %class
}

define i32 @jump(i32 %x) {
entry:
  %bit = and i32 %x, 1
  %entry_address = getelementptr ptr, ptr @targets, i32 %bit
  %target = load ptr, ptr %entry_address
  indirectbr ptr %target, [label %even, label %odd]
even:
  %half = lshr i32 %x, 1
  br label %odd
odd:
  %result = phi i32 [%x, %entry], [%half, %even]
  ret i32 %result
}

define i32 @main() {
entry:
  br label %loop
loop:
  %x = phi i8 [0, %entry], [%next, %loop]
  %hash = phi i32 [0, %entry], [%mixed, %loop]
  %class = call i32 @classify(i8 %x)
  %scaled = mul i32 %hash, 31
  %sum = add i32 %scaled, %class
  %mixed = call i32 @jump(i32 %sum)
  %next = add i8 %x, 1
  %done = icmp eq i8 %next, 0
  br i1 %done, label %exit, label %loop
exit:
  call i32 (ptr, ...) @printf(ptr @format, i32 %mixed)
  ret i32 0
}
; ---
; `callbr` gives its outputs on both edges.
; PROGRAM: jit asm obj
; EXIT: 25
define i32 @decrement(i32 %x) {
  %less = callbr i32 asm "subl $$1, $0; jz ${2:l}", "=r,0,!i,~{flags}"(i32 %x) to label %more [label %zero]
more:
  ret i32 %less
zero:
  %marked = add i32 %less, 20
  ret i32 %marked
}

define i32 @main() {
  %a = call i32 @decrement(i32 1)
  %b = call i32 @decrement(i32 6)
  %sum = add i32 %a, %b
  ret i32 %sum
}
; ---
; A forced unwind runs each cleanup, with the values that were live at the call.
; PROGRAM: asm obj
; OUT: 100
; OUT: 1
; OUT: 2
@format = private constant [4 x i8] c"%d\0A\00"
declare i32 @printf(ptr, ...)
declare void @pthread_exit(ptr)
declare i32 @__gcc_personality_v0(...)

define void @descend(i32 %depth) personality ptr @__gcc_personality_v0 {
entry:
  %bottom = icmp eq i32 %depth, 0
  %less = sub i32 %depth, 1
  br i1 %bottom, label %throw, label %deeper
throw:
  invoke void @pthread_exit(ptr null) to label %exit unwind label %cleanup
deeper:
  invoke void @descend(i32 %less) to label %exit unwind label %cleanup
cleanup:
  %label = phi i32 [100, %throw], [%depth, %deeper]
  %exception = landingpad {ptr, i32} cleanup
  call i32 (ptr, ...) @printf(ptr @format, i32 %label)
  resume {ptr, i32} %exception
exit:
  ret void
}

define i32 @main() {
  call void @descend(i32 2)
  ret i32 1
}
; ---
; A C++ exception is caught by its type, past a clause and a filter that do not stop it.
; PROGRAM: asm obj
; LINK: -l:libstdc++.so.6
; EXIT: 33
@_ZTIi = external constant ptr
@_ZTId = external constant ptr
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare i32 @__gxx_personality_v0(...)

define void @throw() personality ptr @__gxx_personality_v0 {
  %object = call ptr @__cxa_allocate_exception(i64 4)
  store i32 33, ptr %object
  invoke void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null) to label %never unwind label %violation
violation:
  landingpad {ptr, i32} filter [1 x ptr] [ptr @_ZTIi]
  ret void
never:
  unreachable
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  invoke void @throw() to label %wrong unwind label %pad
pad:
  %caught = landingpad {ptr, i32} catch ptr @_ZTId catch ptr @_ZTIi
  %selector = extractvalue {ptr, i32} %caught, 1
  %wanted = call i32 @llvm.eh.typeid.for(ptr @_ZTIi)
  %is_int = icmp eq i32 %selector, %wanted
  br i1 %is_int, label %right, label %wrong
right:
  %exception = extractvalue {ptr, i32} %caught, 0
  %object = call ptr @__cxa_begin_catch(ptr %exception)
  %value = load i32, ptr %object
  ret i32 %value
wrong:
  ret i32 1
}
; ---
; `unreachable` takes no code at -O0 unless that is asked for.
; RUN: ll-c -O0 %s -o -
; CHECK-NOT: ud2
; RUN: ll-c -trap-unreachable -filetype=exe %s && sh -c ./case 2>&1; echo "status $?"
; CHECK: status 132
define i32 @main(i32 %count) {
  %alone = icmp eq i32 %count, 1
  br i1 %alone, label %never, label %exit
never:
  unreachable
exit:
  ret i32 0
}
