; PROGRAM
; OUT: hello, world

@greeting = private constant [13 x i8] c"hello, world\00"

declare i32 @puts(ptr)

define i32 @main() {
  call i32 @puts(ptr @greeting)
  ret i32 0
}
