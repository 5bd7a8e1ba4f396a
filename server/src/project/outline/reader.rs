//! Walks a syntax tree and decides which calls, methods and classes declare tests.

use std::collections::{HashMap, HashSet};

use ruby_prism::{CallNode, CommentType, DefNode, Node, ParseResult};

use super::syntax::{bytes_of, constant, description, inner, literal, text};
use super::{Item, Kind, Outline};

#[rustfmt::skip]
const TESTS: &[&str] = &[
    "it", "specify", "example", "scenario", "its", "test", "should", "focus",
    "fit", "fspecify", "fexample", "fscenario", "xit", "xspecify", "xexample", "xscenario", "skip", "pending",
];
#[rustfmt::skip]
const GROUPS: &[&str] = &[
    "describe", "context", "feature", "example_group",
    "fdescribe", "fcontext", "ffeature", "xdescribe", "xcontext", "xfeature",
];
/// Groups that need no block.
const INCLUSIONS: &[&str] = &["it_behaves_like", "it_should_behave_like"];
const SHARED: &[&str] = &["shared_examples", "shared_examples_for", "shared_context"];
/// These take a block, and maybe a string, as a macro does, and declare no test.
#[rustfmt::skip]
const HELPERS: &[&str] = &[
    "let", "let!", "subject", "subject!", "given", "given!", "before", "after", "around", "background",
    "setup", "teardown", "matcher", "define_method", "include_context", "include_examples",
];
const MAX_DEPTH: usize = 300;

pub fn read(source: &str, tree: &ParseResult) -> Outline {
    let mut reader = Reader {
        source,
        line_starts: tree.line_offsets(),
        comments: HashMap::new(),
        macros: HashSet::new(),
        outline: Outline { items: Vec::new(), broken: tree.is_failure() },
    };
    for comment in tree.comments().filter(|comment| comment.type_() == CommentType::InlineComment) {
        reader.note_comment(comment.location().start() as usize, &text(comment.text()));
    }
    reader.visit(&tree.node(), Scope::default());
    reader.outline
}

struct Reader<'a> {
    source: &'a str,
    line_starts: &'a [u32],
    /// The comments that have a line to themselves.
    comments: HashMap<u32, String>,
    /// Methods of this file that declare a test.
    macros: HashSet<String>,
    outline: Outline,
}

#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    group: Option<usize>,
    namespace: &'a str,
    /// Here `def test_x` is only a helper.
    rspec: bool,
    /// Inside what may be a test's body, where only the frameworks' own words count as declarations.
    in_body: bool,
    depth: usize,
}

impl Reader<'_> {
    fn visit(&mut self, node: &Node, scope: Scope) {
        if scope.depth > MAX_DEPTH {
            return;
        }
        let scope = Scope { depth: scope.depth + 1, ..scope };
        if let Some(call) = node.as_call_node() {
            self.call(&call, scope);
        } else if let Some(method) = node.as_def_node() {
            self.method(&method, scope);
        } else if let Some(class) = node.as_class_node() {
            self.namespace(node, &class.constant_path(), class.superclass(), class.body(), scope);
        } else if let Some(module) = node.as_module_node() {
            self.namespace(node, &module.constant_path(), None, module.body(), scope);
        } else {
            self.descend(node, scope);
        }
    }

    fn descend(&mut self, node: &Node, scope: Scope) {
        for part in inner(node) {
            self.visit(&part, scope);
        }
    }

    /// A missing `end` makes a test or a hook swallow the tests after it.
    fn descend_if_broken(&mut self, node: &Node, scope: Scope) {
        if self.outline.broken {
            self.descend(node, Scope { in_body: true, ..scope });
        }
    }

    fn namespace(&mut self, node: &Node, path: &Node, base: Option<Node>, body: Option<Node>, scope: Scope) {
        let own_name = description(path);
        let name = match scope.namespace {
            "" => own_name.clone(),
            outer => format!("{outer}::{own_name}"),
        };
        let is_module = node.as_module_node().is_some();
        let base = base.map(|base| description(&base));
        let tests_by_base = base.as_deref().is_some_and(sounds_like_tests);
        if !is_module && !sounds_like_tests(&own_name) && !tests_by_base && (base.is_none() || scope.rspec) {
            return body
                .iter()
                .for_each(|body| self.enclosed_classes(body, Scope { namespace: &name, ..scope }));
        }
        let (kind, keyword) = if is_module { (Kind::Shared, "module") } else { (Kind::Group, "class") };
        let index = self.push(kind, keyword, name.clone(), node, body.as_ref(), scope);
        if let Some(body) = &body {
            self.visit(body, Scope { group: Some(index), namespace: &name, in_body: false, ..scope });
        }
        let holds_tests = self.outline.items[index + 1..].iter().any(|item| {
            item.parent == Some(index) && (item.kind == Kind::Test || !is_module && item.keyword != "class")
        });
        if !holds_tests && !tests_by_base {
            self.dissolve(index);
        }
    }

    /// An ordinary class has no tests, but may be the namespace of some.
    fn enclosed_classes(&mut self, body: &Node, scope: Scope) {
        for statement in inner(body).iter().filter(|statement| statement.as_def_node().is_none()) {
            self.visit(statement, scope);
        }
    }

    fn method(&mut self, method: &DefNode, scope: Scope) {
        let (node, name) = (method.as_node(), text(method.name().as_slice()));
        let needs_arguments = method.parameters().is_some_and(|list| !list.requireds().is_empty());
        let has_owner = scope.group.is_some() || self.outline.broken;
        if name.starts_with("test_") && method.receiver().is_none() && !needs_arguments {
            if has_owner && !scope.rspec {
                self.push(Kind::Test, "def", name, &node, method.body().as_ref(), scope);
            }
        } else if declares_a_test(&node, scope.depth) {
            self.macros.insert(name);
        }
        self.descend_if_broken(&node, scope);
    }

    fn call(&mut self, call: &CallNode, scope: Scope) {
        let (node, word) = (call.as_node(), text(call.name().as_slice()));
        let receiver = call.receiver().filter(|receiver| receiver.as_self_node().is_none());
        let module = receiver.as_ref().and_then(constant);
        let in_group = scope.group.is_some();
        // `RSpec.describe`, or a library's own spelling of it, opens a file's outermost group.
        if receiver.is_some() && (module.is_none() || in_group && module.as_deref() != Some("RSpec")) {
            return self.descend(&node, scope);
        }
        let arguments: Vec<_> = call.arguments().iter().flat_map(|list| list.arguments().iter()).collect();
        let has_block = call.block().is_some();
        let body = call.block().and_then(|block| block.as_block_node()?.body());
        let label = label(&arguments);
        let rspec = scope.rspec || module.as_deref() == Some("RSpec");
        let inside = |index| Scope { group: Some(index), rspec, in_body: false, ..scope };
        let is = |words: &[&str]| words.contains(&word.as_str());
        let known_test = is(TESTS) && (has_block || !arguments.is_empty() && !scope.in_body)
            || word == "define_method" && label.starts_with("test_");
        let like_a_macro =
            has_block && arguments.first().is_some_and(is_string) || self.macros.contains(&word);

        if is(GROUPS) && has_block || is(SHARED) || is(INCLUSIONS) && in_group {
            let kind = if is(SHARED) { Kind::Shared } else { Kind::Group };
            let label = if is(INCLUSIONS) { format!("behaves like {label}") } else { label };
            let index = self.push(kind, &word, label, &node, body.as_ref(), scope);
            self.descend(&node, inside(index));
        } else if known_test && (in_group || self.outline.broken) {
            self.push(Kind::Test, &word, label, &node, body.as_ref(), scope);
            self.descend_if_broken(&node, scope);
        } else if is(HELPERS) {
            self.descend_if_broken(&node, scope);
        } else if like_a_macro && !scope.in_body {
            // A project's macro is a group if it holds tests. Else, inside a group, it is a test.
            let index = self.push(Kind::Group, &word, label, &node, body.as_ref(), scope);
            self.descend(&node, Scope { in_body: true, ..inside(index) });
            let holds_tests = self.outline.items.len() > index + 1;
            match (holds_tests, in_group) {
                (true, _) => {}
                (false, true) => self.outline.items[index].kind = Kind::Test,
                (false, false) => self.dissolve(index),
            }
        } else {
            self.descend(&node, scope);
        }
    }

    fn push(
        &mut self,
        kind: Kind,
        keyword: &str,
        label: String,
        node: &Node,
        body: Option<&Node>,
        scope: Scope,
    ) -> usize {
        let bytes = bytes_of(&node.location());
        let first_line = self.line_of(bytes.start);
        let mut comments: Vec<_> =
            (1..first_line).rev().map_while(|line| self.comments.get(&line).cloned()).collect();
        comments.reverse();
        self.end_unclosed_test(bytes.start, first_line);
        let last_line = self.line_of(bytes.end.saturating_sub(1)).max(first_line);
        self.outline.items.push(Item {
            kind,
            keyword: keyword.to_owned(),
            label,
            parent: scope.group,
            first_line,
            last_line,
            bytes,
            body: body.and_then(statements).map(|body| bytes_of(&body.location())),
            comments,
        });
        self.outline.items.len() - 1
    }

    /// A test whose `end` is not typed yet stops where the next declaration starts.
    fn end_unclosed_test(&mut self, next_start: usize, next_line: u32) {
        if let Some(test) = self.outline.items.last_mut()
            && test.kind == Kind::Test
            && test.bytes.contains(&next_start)
        {
            test.bytes.end = next_start;
            test.last_line = test.first_line.max(next_line - 1);
            test.body = None;
        }
    }

    /// Takes out an item that proved to be no group. What it held moves up.
    fn dissolve(&mut self, index: usize) {
        let gone = self.outline.items.remove(index);
        for item in &mut self.outline.items[index..] {
            item.parent = match item.parent {
                Some(parent) if parent == index => gone.parent,
                Some(parent) if parent > index => Some(parent - 1),
                outer => outer,
            };
        }
    }

    fn note_comment(&mut self, start: usize, comment: &str) {
        let line = self.line_of(start);
        let before = self.source.get(self.line_starts[line as usize - 1] as usize..start).unwrap_or_default();
        if before.trim_start_matches('\u{feff}').trim().is_empty() {
            self.comments.insert(line, comment.trim_start_matches('#').trim().to_owned());
        }
    }

    fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start as usize <= offset).max(1) as u32
    }
}

/// RSpec joins a second description to the first, as in `describe User, "#name"`. Symbols after the first are tags.
fn label(arguments: &[Node]) -> String {
    let mut words = arguments
        .iter()
        .filter(|argument| argument.as_keyword_hash_node().is_none() && argument.as_hash_node().is_none());
    let first = words.next().map(description);
    let second = words.next().filter(|second| is_string(second)).and_then(literal);
    first.into_iter().chain(second).collect::<Vec<_>>().join(" ")
}

fn is_string(node: &Node) -> bool {
    node.as_string_node().is_some() || node.as_interpolated_string_node().is_some()
}

fn sounds_like_tests(class_name: &str) -> bool {
    let last = class_name.rsplit("::").next().unwrap_or_default();
    last.starts_with("Test") || ["Test", "Tests", "TestCase", "Spec"].iter().any(|word| last.ends_with(word))
}

/// With `rescue` or `ensure`, prism's body spans the whole block.
fn statements<'a>(body: &Node<'a>) -> Option<Node<'a>> {
    let statements =
        body.as_begin_node().map_or_else(|| body.as_statements_node(), |begin| begin.statements());
    Some(statements?.as_node())
}

fn declares_a_test(node: &Node, depth: usize) -> bool {
    let declares = node.as_call_node().is_some_and(|call| {
        let word = text(call.name().as_slice());
        let name = call.arguments().and_then(|list| literal(&list.arguments().first()?));
        call.block().is_some()
            && call.receiver().is_none()
            && (TESTS.contains(&word.as_str())
                || word == "define_method" && name.is_some_and(|name| name.starts_with("test_")))
    });
    declares || depth < MAX_DEPTH && inner(node).iter().any(|part| declares_a_test(part, depth + 1))
}
