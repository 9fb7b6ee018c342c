//! Division by a constant, which the optimising tier turns into multiplication, gives what the instruction does.

use std::fmt::Write;
use std::process::Command;

/// Small numbers, those next to each power of two, and some with no pattern.
fn interesting(bits: u32) -> Vec<i64> {
    let near_powers = (2..bits)
        .step_by(bits as usize / 16)
        .chain([bits - 1])
        .flat_map(|power| [-1, 0, 1].map(|step| (1i64 << power).wrapping_add(step)));
    let scattered = (1..12).map(|seed: i64| seed.wrapping_mul(0x5851_f42d_4c95_7f2d) >> (5 * seed % i64::from(bits)));
    let positive = (0..15).chain([19, 100, 641, 1_000_000_007]).chain(near_powers).chain(scattered);
    positive
        .flat_map(|value| [value, value.wrapping_neg()])
        .map(|value| ir_core::sign_extend(value as u64, bits))
        .collect()
}

/// A function that prints each divisor for which some way of dividing its argument is wrong.
fn checker(bits: u32, text: &mut String) -> std::fmt::Result {
    writeln!(text, "define void @check{bits}(i{bits} %whole) {{\n%narrow = and i{bits} %whole, 65535")?;
    for (index, divisor) in interesting(bits).into_iter().filter(|divisor| !matches!(divisor, -1 | 0)).enumerate() {
        writeln!(text, "%d{index} = call i{bits} @opaque{bits}(i{bits} {divisor})")?;
        for (name, op) in
            ["whole", "narrow"].into_iter().flat_map(|name| ["udiv", "sdiv", "urem", "srem"].map(|op| (name, op)))
        {
            let result = format!("%{name}.{op}{index}");
            writeln!(
                text,
                "{result} = {op} i{bits} %{name}, {divisor}\n{result}.slow = {op} i{bits} %{name}, %d{index}"
            )?;
            writeln!(
                text,
                "{result}.same = icmp eq i{bits} {result}, {result}.slow\ncall void @expect(i1 {result}.same, i64 {divisor})"
            )?;
        }
    }
    writeln!(text, "ret void\n}}\ndefine i{bits} @opaque{bits}(i{bits} %n) {{ ret i{bits} %n }}")
}

#[test]
fn constant_divisors_agree_with_the_instruction() -> Result<(), Box<dyn std::error::Error>> {
    let mut text = String::from(
        "@format = constant [5 x i8] c\"%ld\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\n\
         define void @expect(i1 %same, i64 %divisor) {\nbr i1 %same, label %fine, label %wrong\n\
         wrong:\ncall i32 (ptr, ...) @printf(ptr @format, i64 %divisor)\nret void\nfine:\nret void\n}\n",
    );
    let mut calls = String::new();
    for bits in [32, 64] {
        checker(bits, &mut text)?;
        interesting(bits)
            .into_iter()
            .try_for_each(|dividend| writeln!(calls, "call void @check{bits}(i{bits} {dividend})"))?;
    }
    // The last line shows that a difference would be seen.
    writeln!(text, "define i32 @main() {{\n{calls}call void @expect(i1 false, i64 0)\nret i32 0\n}}")?;
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("divide.ll"), text)?;
    let status = Command::new(env!("CARGO_BIN_EXE_ll-c"))
        .args(["-O2", "-filetype=exe", "divide.ll"])
        .current_dir(&folder)
        .status()?;
    assert!(status.success());
    assert_eq!(String::from_utf8(Command::new(folder.path().join("divide")).output()?.stdout)?, "0\n");
    Ok(())
}
