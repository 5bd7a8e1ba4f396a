//! Parsing Ruby safely, and reading the literals that name tests.

use std::ops::Range;

use ruby_prism::{Location, Node, ParseResult};

/// Prism recurses up to 10,000 levels deep. Only the pages that it touches take memory.
const STACK_BYTES: usize = 256 << 20;

/// Parses on a thread whose stack deeply nested Ruby cannot overflow, and lets `inspect` read the tree there.
/// Invalid Ruby still gives a tree.
pub fn parse<T: Send>(source: &str, inspect: impl FnOnce(&ParseResult) -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || inspect(&ruby_prism::parse(source.as_bytes())))
            .expect("cannot start a thread to parse Ruby")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub fn bytes_of(location: &Location) -> Range<usize> {
    location.start() as usize..location.end() as usize
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The text of a string or a symbol. Interpolations stay as they are written.
pub(super) fn literal(node: &Node) -> Option<String> {
    if let Some(string) = node.as_string_node() {
        return Some(text(string.unescaped()));
    }
    if let Some(symbol) = node.as_symbol_node() {
        return Some(text(symbol.unescaped()));
    }
    let parts = node.as_interpolated_string_node().map(|string| string.parts());
    let parts = parts.or_else(|| Some(node.as_interpolated_symbol_node()?.parts()))?;
    Some(parts.iter().map(|part| literal(&part).unwrap_or_else(|| interpolation(&part))).collect())
}

/// What an argument adds to a description. Code that only running could read is written as `#{code}`.
pub(super) fn description(node: &Node) -> String {
    literal(node).or_else(|| constant(node)).unwrap_or_else(|| interpolation(node))
}

pub(super) fn constant(node: &Node) -> Option<String> {
    let is_constant = node.as_constant_read_node().is_some() || node.as_constant_path_node().is_some();
    is_constant.then(|| text(node.location().as_slice()).trim_start_matches("::").to_owned())
}

fn interpolation(node: &Node) -> String {
    let code = text(node.location().as_slice());
    if code.starts_with("#{") { code } else { format!("#{{{code}}}") }
}

/// The parts of `node` where a declaration could stand, in source order.
/// Prism's own visitor has no depth limit, and a long enough `a + a + ...` overflows any stack.
pub(super) fn inner<'a>(node: &Node<'a>) -> Vec<Node<'a>> {
    let statements = |body: Option<ruby_prism::StatementsNode<'a>>| body.map(|body| body.as_node());
    let parts = match node {
        Node::ProgramNode { .. } => vec![statements(node.as_program_node().map(|it| it.statements()))],
        Node::StatementsNode { .. } => {
            return node.as_statements_node().iter().flat_map(|it| it.body().iter()).collect();
        }
        Node::CallNode { .. } => {
            let Some(call) = node.as_call_node() else { return Vec::new() };
            let arguments = call.arguments().into_iter().flat_map(|list| list.arguments().iter());
            return call.receiver().into_iter().chain(arguments).chain(call.block()).collect();
        }
        Node::CaseNode { .. } => {
            let Some(case) = node.as_case_node() else { return Vec::new() };
            return case.conditions().iter().chain(case.else_clause().map(|it| it.as_node())).collect();
        }
        Node::IfNode { .. } => {
            node.as_if_node().map_or(Vec::new(), |it| vec![statements(it.statements()), it.subsequent()])
        }
        Node::UnlessNode { .. } => node.as_unless_node().map_or(Vec::new(), |it| {
            vec![statements(it.statements()), it.else_clause().map(|other| other.as_node())]
        }),
        Node::ElseNode { .. } => vec![statements(node.as_else_node().and_then(|it| it.statements()))],
        Node::WhenNode { .. } => vec![statements(node.as_when_node().and_then(|it| it.statements()))],
        Node::BeginNode { .. } => vec![statements(node.as_begin_node().and_then(|it| it.statements()))],
        Node::ForNode { .. } => vec![statements(node.as_for_node().and_then(|it| it.statements()))],
        Node::WhileNode { .. } => vec![statements(node.as_while_node().and_then(|it| it.statements()))],
        Node::BlockNode { .. } => vec![node.as_block_node().and_then(|it| it.body())],
        Node::DefNode { .. } => vec![node.as_def_node().and_then(|it| it.body())],
        Node::ParenthesesNode { .. } => vec![node.as_parentheses_node().and_then(|it| it.body())],
        Node::SingletonClassNode { .. } => vec![node.as_singleton_class_node().and_then(|it| it.body())],
        _ => Vec::new(),
    };
    parts.into_iter().flatten().collect()
}
