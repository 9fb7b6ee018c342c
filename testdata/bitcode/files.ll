; Bitcode has LLVM's magic number, is the same with any number of threads, and may come in a wrapper.
; RUN: ll-as -j1 %s -o one.bc && ll-as -j3 %s -o many.bc && cmp one.bc many.bc && od -An -tx1 -N4 one.bc
; CHECK: 42 43 c0 de
; RUN: size=$(wc -c < one.bc); { printf '\336\300\027\013\0\0\0\0\024\0\0\0'; printf "\\$(printf %o $((size % 256)))\\$(printf %o $((size / 256)))\\0\\0\\7\\0\\0\\1"; cat one.bc; } > wrapped.bc && ll-dis wrapped.bc -o -
; CHECK: @answer = global i32 42
; CHECK: ret i32 %value
; Cut short anywhere, it is refused with a message and no output.
; RUN: for size in $(seq 8 12 $(($(wc -c < one.bc) - 40))); do head -c $size one.bc > cut.bc; ll-dis cut.bc 2> message; [ $? = 1 ] && grep -q "cut.bc: error: " message && [ ! -e cut.ll ] || echo "wrong at $size"; done; echo finished
; CHECK: finished
; CHECK-NOT: wrong at

@answer = global i32 42

define i32 @main() {
  %value = load i32, ptr @answer
  ret i32 %value
}
; ---
; A local global keeps its summary, although its id depends on a file name that the text does not give.
; RUN: ll-as %s -o - | ll-dis
; CHECK: gv: (name: "count", summaries: (variable: (module: ^0, flags: (linkage: internal
@count = internal global i32 0
^0 = module: (path: "", hash: (0, 0, 0, 0, 0))
^1 = gv: (name: "count", summaries: (variable: (module: ^0, flags: (linkage: internal), varFlags: (readonly: 1))))
; ---
; Damage that leaves a zero byte in a name is refused, since text could not spell it.
; RUN: echo "define void @f(i8 %$(printf 'x%.0s' $(seq 1000))) { ret void }" | ll-as -o zero.bc && dd if=/dev/zero of=zero.bc bs=1 count=2 seek=$(($(wc -c < zero.bc) - 500)) conv=notrunc && ll-dis zero.bc
; EXIT: 1
; CHECK: a name holds a zero byte
; ---
; What LLVM 14 wrote for `%node = type { void (%node)* }`, where the function's type comes before the struct's.
; RUN: echo H4sIAAAAAAACAy1Tb0wbZRh/24PeCeW9QsjWZnfnHTBtppm3gtp6rVl7DnHyoUQ/YIKxRdKAJuRaGijMmJYDX4g16ZYm9gNLxsIXP9kZPvCBGOghVnJZcDGGaEOoFIamI41Ds2T74HvgJfe8f/LkeX+/3/N7AvLa7qutANQDAAatYsf1D76PfPV0+dvGvmSvCd8JVhzwptEsADPensM/mWq/6S/WvWOxuTy3TDPWi/WUg6v7cjBpvWYO3GoMDNlcrW7K/m6DyzXXo2wI7W+1oLTNf8s8VKTutfJy9xz/k8nlmrFfcl7KXPksP3CT14q47jwPgPGcq61I8YPdQHipI2cVLuLgeNE6u5QJuYYG+I6Pp9fsJtHc7b8btbTV322qA9dpqrnF/0U6C0xdgdwCt+q5vTD+lArmeTDfZJ5txLi/uwrOOLq4HOVo7s2kn3vh7c06+TcK392zA/A1XjupJLNRZiKtJt+c7J7R0oEkOZkgx3JR6yGgH9ngSRJ2WgNcYZ29v8hExPrTNPWCTviKsi9N+PREOq6QNyhysgcpCjmlEOMJpPDIoTfDagaWRXpUpPdrsBaEnbYNdldgdgS2EOYi4ry0qkrbsmeZ8K6q3hlC0mut4yHyxjD5+jCK4ZhESgYpIXLcSY4/qcdlJ5LoIwpF7SiWQ5O51MvHNXi8B/9Zg1WRGCwuMpVFRj+NpTCzJTAbKXYrbPk1I3uKsid3Glc0d1Z2zxFSVnsFP/psWvqFkPKa9ccRpPSjmKLGh8lECMXtKH4HOe6/Rx8D+u8grGTg/lW6zMMqZsE72dI6V/BzDwSmlOJKe0ylzP5l4iL2PndefmNBlfRgx/9EQmgiQSZyfb0nGdpQgPuE2wozRwK7u85+buIMwAJbC1ven1XduiblZR8W5FnBW5GlOXzU0j80YKZoAuOhyCknGculBvZtsLoGD4Lwsdi+/sDPVcrnd8rsLgbQ45Dyqm9ZvTCjudOyR9e8K+ueooY5evWe5ShFYlRRLGA/cvy+Cash+tGepcbTByJ9wNP/BuGoDe6LEB8f71n+3IOVIHwitv9RDTOFFLtTPl8V2EOB3RBY3MEj4fkIf1talX0rhCerevT+Vdx9THYK4+xBEwoJwDfYYwL2WGNDzIl7R071Kzmcr2GVPNva9CGzudh05DesdWgUNDQ517Ufgg+DWGq6YghOPwzCk3wyRU46T52QQNEzHfqVBc29bJKWVF9WM3+KTcWUykyJZyphIx6luEKY2V5kimfgTT/bALAYc6x7l1RpARuA8N1RvdgMGc2Y+SieQ2PWXdDWVgfOvg/xYGIaoIXItkRGYmPxK12XxcuvecfiQyOjb54l/QcEIP/3TAQAAA== | base64 -d | gzip -d | ll-dis
; CHECK: %node = type { ptr }
; CHECK: @first = global %node zeroinitializer
