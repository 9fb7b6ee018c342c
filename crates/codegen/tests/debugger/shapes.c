struct point { int x; double y; unsigned low : 3; struct point *next; };
enum side { LEFT = -1, RIGHT = 7 };
static __thread int per_thread = 42;

static inline __attribute__((always_inline)) int square(int value) {
    int result = value * value;
    return result;
}

int measure(struct point corner, enum side side, int count) {
    static int calls = 5;
    int squares[count];
    for (int i = 0; i < count; i++)
        squares[i] = square(i + 2);
    return squares[1] + corner.x + calls + per_thread;
}

int main(void) {
    struct point corner = {1, 2.5, 5, 0};
    int total = measure(corner, LEFT, 3);
    return total - 57;
}
// GDB: tbreak 7
// GDB: run
// GDB: backtrace
// CHECK: square (value=2) at
// CHECK: measure (corner=..., side=LEFT, count=3) at
// CHECK: in main () at
// GDB: tbreak 15
// GDB: continue
// GDB: info locals
// CHECK: squares = {4, 9, 16}
// CHECK: calls = 5
// GDB: print corner
// CHECK: {x = 1, y = 2.5, low = 5, next = 0x0}
// GDB: print per_thread
// CHECK: = 42
// GDB: step 3
// GDB: print total
// CHECK: = 57
