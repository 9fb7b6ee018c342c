//! Random programs survive both formats, and their damaged bitcode is refused or compiled.

use crate::{Style, module};
use ir_core::{InMemory, Module};
use ir_load::{Input, Options};

const STYLE: Style = Style { traces: false, suits_llc: false };

fn load(bytes: Vec<u8>) -> Result<Module, String> {
    let options = Options { warn: |_| {}, choose_layout: Some(codegen::choose_layout), ..Options::default() };
    Input::from_bytes("input", bytes).load(&options).map_err(|report| report.to_string())
}

fn text(module: &Module) -> String {
    let mut text = Vec::new();
    ir_text::print(module, b"input", &mut text).unwrap();
    String::from_utf8_lossy(&text).into_owned()
}

fn bitcode(module: &Module) -> Vec<u8> {
    let mut bitcode = Vec::new();
    ir_bitcode::write(module, &mut bitcode).unwrap();
    bitcode
}

#[test]
fn text_and_bitcode_lose_nothing() {
    for seed in 0..20 {
        let first = load(module(seed..seed + 1, STYLE).into()).unwrap();
        let decoded = load(bitcode(&first)).unwrap();
        // Only text says in which order a block's predecessors were first named.
        let code = |text: String| text.lines().map(|line| line.split("; preds").next().unwrap().to_owned()).collect();
        let [printed, reprinted, decoded_text]: [Vec<_>; 3] =
            [text(&first), text(&load(text(&first).into()).unwrap()), text(&decoded)].map(code);
        assert!(reprinted == printed, "seed {seed} changes through text");
        assert!(decoded_text == printed, "seed {seed} changes through bitcode");
        assert!(bitcode(&decoded) == bitcode(&first), "seed {seed} is written differently the second time");
    }
}

#[test]
fn damaged_bitcode_is_refused_or_compiled() {
    let whole = bitcode(&load(module(0..1, STYLE).into()).unwrap());
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 2]);
    for _ in 0..100 {
        let cut = random.usize(4..whole.len() / 2);
        assert!(load(whole[..cut].to_vec()).is_err(), "it is read although cut at {cut}");
    }
    for _ in 0..200 {
        let mut damaged = whole.clone();
        damaged[random.usize(..whole.len())] ^= 1 << random.u8(..8);
        let read = load(damaged);
        outcomes[usize::from(read.is_ok())] += 1;
        match read {
            Ok(module) => {
                let context = codegen::Context::new(&module, codegen::Options::default());
                _ = context.and_then(|context| codegen::write_object(&context, &InMemory, &mut std::io::sink()));
            }
            Err(message) => assert!(message.contains("error: "), "{message}"),
        }
    }
    assert!(!outcomes.contains(&0), "the damage is too mild or too harsh: {outcomes:?}");
}
