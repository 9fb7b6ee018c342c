//! Draws graphs as SVG. The layout crate places the boxes and routes the arrows; the drawing is done here, so that
//! instructions can be set flush left in a fixed-width font.

use crate::{Edge, Graph, Node};
use ir_core::Diagnostic;
use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use std::fmt::Write;
use unicode_width::UnicodeWidthStr;

/// The most blocks that one function may have. The time for a layout grows steeply.
pub const MAX_BLOCKS: usize = 250;
/// With more edges, no time is spent on uncrossing them.
const MAX_UNCROSSED_EDGES: usize = 120;
/// The most rows of blocks that a function's edges may pass in all. The layout makes a node of each passing.
const MAX_EDGE_LENGTH: usize = 10_000;
/// With longer edges, no time is spent on straightening them.
const MAX_STRAIGHTENED_LENGTH: usize = 500;
/// Longer lines and labels are cut short.
const MAX_COLUMNS: usize = 100;
const MAX_LABEL_COLUMNS: usize = 24;
const COLUMN: f64 = 7.3;
const LINE: f64 = 16.0;
const MARGIN: f64 = 8.0;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn shortened(text: &str, columns: usize) -> String {
    if text.chars().nth(columns).is_none() {
        text.into()
    } else {
        text.chars().take(columns - 1).chain(['…']).collect()
    }
}

/// Collects the arrows of one graph, and the corners of all that is drawn.
struct Canvas {
    text: String,
    least: Point,
    most: Point,
}

impl Canvas {
    fn cover(&mut self, Point { x, y }: Point) {
        self.least = Point::new(self.least.x.min(x), self.least.y.min(y));
        self.most = Point::new(self.most.x.max(x), self.most.y.max(y));
    }

    fn block(&mut self, node: &Node, (corner, far): (Point, Point)) {
        let (Point { x, y }, width, height) = (corner, far.x - corner.x, far.y - corner.y);
        [corner, far].into_iter().for_each(|point| self.cover(point));
        let _ = writeln!(self.text, r#"<rect x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" rx="4"/>"#);
        for (row, line) in [&node.title].into_iter().chain(&node.lines).enumerate() {
            let (x, y, class) =
                (x + MARGIN, y + MARGIN + LINE * (row as f64 + 0.75), if row == 0 { r#" class="title""# } else { "" });
            let _ = writeln!(
                self.text,
                r#"<text x="{x:.0}" y="{y:.0}"{class}>{}</text>"#,
                escaped(&shortened(line, MAX_COLUMNS))
            );
        }
    }

    fn label(&mut self, Point { x, y }: Point, text: &str) {
        if !text.is_empty() {
            let half = COLUMN * text.width() as f64 / 2.0;
            [x - half, x + half].into_iter().for_each(|x| self.cover(Point::new(x, y)));
            let _ = writeln!(self.text, r#"<text x="{x:.0}" y="{y:.0}" class="label">{}</text>"#, escaped(text));
        }
    }
}

impl RenderBackend for Canvas {
    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, at: Point, text: &str, _: &StyleAttr) {
        self.label(at, text);
    }

    /// The first pair is a point and its control point; each later one is a control point and its point.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        is_dashed: bool,
        (at_start, at_end): (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        text: &str,
    ) {
        let mut curve = String::new();
        for (index, &(first, second)) in path.iter().enumerate() {
            [first, second].into_iter().for_each(|point| self.cover(point));
            let (before, between) = [("M", " C"), ("", ""), ("S", "")][index.min(2)];
            let _ = write!(curve, "{before}{:.0},{:.0}{between} {:.0},{:.0} ", first.x, first.y, second.x, second.y);
        }
        let options = [
            (is_dashed, r#" stroke-dasharray="5 3""#),
            (at_start, r#" marker-start="url(#head)""#),
            (at_end, r#" marker-end="url(#head)""#),
        ];
        let options: String =
            options.into_iter().filter_map(|(is_wanted, option)| is_wanted.then_some(option)).collect();
        let _ = writeln!(self.text, r#"<path class="edge" d="{curve}"{options}/>"#);
        path.get(path.len() / 2).into_iter().for_each(|&(_, middle)| self.label(middle, text));
    }

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

/// Each edge with its upper and its lower block, from the top. In any other order, the layout would follow every path
/// in search of a cycle.
fn downward(Graph { nodes, edges, .. }: &Graph) -> Vec<(usize, usize, &Edge)> {
    let turned = edges.iter().map(|edge| {
        if nodes[edge.from].place <= nodes[edge.to].place {
            (edge.from, edge.to, edge)
        } else {
            (edge.to, edge.from, edge)
        }
    });
    let mut turned: Vec<_> = turned.collect();
    turned.sort_by_key(|&(upper, ..)| nodes[upper].place);
    turned
}

/// About how many rows of blocks the edges pass in all.
fn edge_length(graph: &Graph) -> usize {
    let (edges, mut rows) = (downward(graph), vec![0; graph.nodes.len()]);
    for &(upper, lower, _) in edges.iter().filter(|(upper, lower, _)| upper != lower) {
        rows[lower] = rows[lower].max(rows[upper] + 1);
    }
    edges.iter().map(|&(upper, lower, _)| rows[lower] - rows[upper]).sum()
}

/// Why `graph` would take too long to draw.
fn excess(graph: &Graph) -> Option<String> {
    let (name, count) = (&graph.name, graph.nodes.len());
    if count > MAX_BLOCKS {
        return Some(format!("{name} has {count} blocks, and a picture can have {MAX_BLOCKS}"));
    }
    (edge_length(graph) > MAX_EDGE_LENGTH).then(|| format!("{name} has too many long edges for a picture"))
}

fn draw(graph: &Graph) -> Canvas {
    let mut visual = VisualGraph::new(Orientation::TopToBottom);
    // Its own check for cycles follows every path too.
    visual.dag.set_validate(false);
    let add = |node: &Node| {
        let columns =
            node.lines.iter().chain([&node.title]).map(|line| shortened(line, MAX_COLUMNS).width()).max().unwrap_or(0);
        let size =
            Point::new(COLUMN * columns as f64 + 2.0 * MARGIN, LINE * (node.lines.len() + 1) as f64 + 2.0 * MARGIN);
        visual.add_node(Element::create(ShapeKind::new_box(""), StyleAttr::simple(), Orientation::LeftToRight, size))
    };
    let handles: Vec<_> = graph.nodes.iter().map(add).collect();
    for (upper, lower, edge) in downward(graph) {
        let mut arrow = Arrow::simple(&shortened(&edge.label, MAX_LABEL_COLUMNS));
        if edge.is_backward {
            arrow.line_style = layout::core::style::LineStyleKind::Dashed;
        }
        visual.add_edge(if upper == edge.from { arrow } else { arrow.reverse() }, handles[upper], handles[lower]);
    }
    let mut canvas = Canvas { text: String::new(), least: Point::splat(f64::MAX), most: Point::splat(f64::MIN) };
    let is_long = edge_length(graph) > MAX_STRAIGHTENED_LENGTH;
    visual.do_it(false, graph.edges.len() > MAX_UNCROSSED_EDGES || is_long, is_long, &mut canvas);
    graph.nodes.iter().zip(handles).for_each(|(node, handle)| canvas.block(node, visual.pos(handle).bbox(false)));
    canvas
}

/// The graphs as a picture, one below another.
pub fn svg(graphs: &[Graph]) -> Result<String, Diagnostic> {
    if let Some(problem) = graphs.iter().find_map(excess) {
        return Err(Diagnostic::new(problem).with_help("write a `.dot` file for Graphviz instead"));
    }
    let (mut parts, mut width, mut height) = (String::new(), 0.0_f64, 0.0);
    for graph in graphs {
        let Canvas { text, least, most } = draw(graph);
        let _ = writeln!(
            parts,
            r#"<text x="{MARGIN}" y="{:.0}" class="title">{}</text>"#,
            height + LINE + MARGIN,
            escaped(&graph.name)
        );
        height += 2.0 * LINE + MARGIN;
        let _ =
            writeln!(parts, "<g transform=\"translate({:.0} {:.0})\">\n{text}</g>", MARGIN - least.x, height - least.y);
        width = width.max((most.x - least.x).max(COLUMN * graph.name.width() as f64) + 2.0 * MARGIN);
        height += most.y - least.y + MARGIN;
    }
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}">
<style>
text {{ font: 12px monospace; font-family: monospace; font-size: 12px; fill: #1f2328 }}
.title {{ font-weight: bold; fill: #0550ae }}
.label {{ text-anchor: middle; font-weight: bold; fill: #953800 }}
g rect {{ fill: #f6f8fa; stroke: #57606a }}
.edge {{ fill: none; stroke: #8c959f; stroke-width: 1.5 }}
</style>
<marker id="head" markerWidth="8" markerHeight="6" refX="8" refY="3" orient="auto-start-reverse"><path d="M0,0 L8,3 L0,6 z" fill="#57606a"/></marker>
<rect width="100%" height="100%" fill="white"/>
{parts}</svg>
"##
    ))
}
