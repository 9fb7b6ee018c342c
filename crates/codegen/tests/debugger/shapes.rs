enum Shape {
    Circle(i32),
    Label { size: u8, text: &'static str },
}

struct Scene {
    first: Shape,
    second: Option<Shape>,
    origin: (u8, i64),
}

fn count(scene: &Scene, extra: usize) -> usize {
    let present = usize::from(scene.second.is_some());
    present + extra
}

fn main() {
    let scene = Scene { first: Shape::Label { size: 1, text: "hi" }, second: Some(Shape::Circle(-4)), origin: (1, -5) };
    assert_eq!(count(&scene, 2), 3);
}
// GDB: break shapes::count
// GDB: run
// GDB: next
// GDB: print present
// CHECK: = 1
// GDB: backtrace 2
// CHECK: extra=2) at
// CHECK: in shapes::main () at
// GDB: print *scene
// CHECK: first: shapes::Shape::Label{size: 1, text: "hi"}
// CHECK: ::Some(shapes::Shape::Circle(-4)), origin: (1, -5)}
