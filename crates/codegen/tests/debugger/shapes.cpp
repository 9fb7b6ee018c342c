namespace shapes {
struct Shape { virtual int area() { return 0; } int id = 3; static int count; };
int Shape::count = 8;

template <class T, int N> struct Row : virtual Shape {
    T cells[N] = {4, 5};
    int area() override {
        auto add = [&](int extra) {
            return extra + id;
        };
        return add(2);
    }
};
}

int main() {
    shapes::Row<long, 2> row;
    shapes::Shape *shape = &row;
    return shape->area() - 5;
}
// GDB: break main
// GDB: run
// GDB: next 2
// GDB: set print object
// GDB: print *shape
// CHECK: (shapes::Row<long, 2>) {<shapes::Shape> = {
// CHECK: id = 3, static count = 8
// CHECK: cells = {4, 5}
// GDB: break 9
// GDB: continue
// GDB: backtrace
// CHECK: extra=2) at
// CHECK: in shapes::Row<long, 2>::area (this=
// CHECK: in main () at
