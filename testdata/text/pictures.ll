; Many jumps to one exit are drawn in good time, and too many are refused at once.
; RUN: exits() { echo 'define void @f(i1 %early) {'; seq $1 | awk '{ print "b" $1 ": br i1 %early, label %out, label %b" $1+1 }'; echo "b$(($1 + 1)): ret void out: ret void }"; }; exits 40 > some.ll; exits 200 > many.ll
; RUN: ll-dis --cfg some.ll -o some.svg && grep -c 'class="edge"' some.svg
; CHECK: 80
; RUN: ll-dis --cfg many.ll -o many.svg
; EXIT: 1
; CHECK: @f has too many long edges for a picture
; ---
; A loop round many choices has very many paths, which need not be followed.
; RUN: { echo 'define void @f(i1 %c) { br label %b1'; seq 60 | awk '{ print "b" $1 ": br i1 %c, label %t" $1 ", label %b" $1+1 " t" $1 ": br label %b" $1+1 }'; echo 'b61: br i1 %c, label %b30, label %last last: br label %b1 }'; } > paths.ll
; RUN: ll-dis --cfg paths.ll -o paths.svg && grep -c 'class="edge"' paths.svg
; CHECK: 184
