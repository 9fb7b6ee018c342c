//! Turns Markdown into HTML, as many times as the argument says.

use pulldown_cmark::{Options, Parser, html};

const PAGE: &str = "# Title\n\nSome *light* and **heavy** text, with `code`, a [link](to/here \"why\") &amp; more.\n\n\
                    - one\n  1. nested ~~item~~\n- two\n\n> A quote\n> of two lines.\n\n\
                    | a | b |\n| --- | ---: |\n| 1 < 2 | \"3\" |\n\n```c\nint main(void) {}\n```\n\n";

fn main() {
    let rounds: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let (text, mut length) = (PAGE.repeat(500), 0);
    for _ in 0..rounds {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, Options::all()));
        length += page.len();
    }
    println!("{length}");
}
