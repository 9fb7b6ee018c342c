; Default names, standard input, and flags with one dash or two.
; RUN: ll-as %s && rm %s && ll-dis case.bc && cat case.ll
; CHECK: @x = global i8 1
; RUN: cp %s data.txt && ll-as data.txt && ls
; CHECK: data.txt.bc
; RUN: ll-as < %s | ll-dis
; CHECK: ; ModuleID = '<stdin>'
; RUN: ll-as -disable-output %s && ll-as --disable-output -j 1 %s && ll-as -o=named.bc %s && ll-dis named.bc -o - | head -c 1
; RUN: ll-as -no-such-flag %s
; EXIT: 1
; CHECK: no-such-flag
; RUN: ll-as missing.ll
; EXIT: 1
; CHECK: missing.ll: error: cannot read it
; RUN: ll-as . -o -
; EXIT: 1
; CHECK: .: error: cannot read it
; RUN: ll-as %s -o nowhere/out.bc
; EXIT: 1
; CHECK: nowhere/out.bc: error: cannot write it
; RUN: ll-dis %s -o /dev/full
; EXIT: 1
; CHECK: /dev/full: error: cannot write it
; RUN: ln -s target.bc link.bc && ll-as %s -o link.bc && ll-as %s -o link.bc && test -L link.bc && ll-dis target.bc -o /dev/null
@x = global i8 1
; ---
; A failure keeps the old output and leaves nothing else behind.
; RUN: echo old > out.bc; ! ll-as %s -o out.bc 2> /dev/null && cat out.bc && ls -A | wc -l
; CHECK: old
; CHECK: 2
nonsense
; ---
; A byte-order mark and CRLF change nothing; UTF-16 is named.
; RUN: ll-as < %s > clean.bc && (printf '\357\273\277'; sed "s/\$/$(printf '\r')/" %s) | ll-as > saved.bc && cmp clean.bc saved.bc
; RUN: printf '\377\376;\000' | ll-as -o /dev/null
; EXIT: 1
; CHECK: the file is saved as UTF-16
define void @f() {
entry: ; a comment
  ret void
}
; ---
; Nesting past the limit is refused instead of overflowing the stack.
; RUN: (printf '@x = external global '; yes '[1 x' | head -n 100000) | ll-as -o /dev/null
; EXIT: 1
; CHECK: nested more than 1000 deep
; RUN: (printf '!0 = '; yes '!{' | head -n 100000) | ll-as -o /dev/null
; EXIT: 1
; CHECK: nested more than 1000 deep
; ---
; A module that is large enough for threads gives the same bytes with any number of them.
; RUN: for n in $(seq 3000); do echo "define i32 @f$n(i32 %a) { %b = add i32 %a, 100000$n, !k$((n % 7)) !$n ret i32 %b } !$n = !{!\"$n\", !$((n / 2 + 1))}"; done > big.ll
; RUN: ll-as -j 1 big.ll -o 1.bc && ll-as -j 8 big.ll -o 8.bc && cmp 1.bc 8.bc
; RUN: ll-dis -j 1 1.bc -o 1.ll && ll-dis -j 8 1.bc -o 8.ll && cmp 1.ll 8.ll && grep -c '^define' 8.ll
; CHECK: 3000
