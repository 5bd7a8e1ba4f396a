//! Walks JUnit XML, one `<testcase>` at a time.

use anyhow::{Context, Result, bail, ensure};
use quick_xml::events::{BytesRef, BytesStart, Event};

use super::case::{Attributes, Case, Mark, MarkKind, Suite};
use super::failure::KEPT_TEXT;
use super::input::Stream;
use super::{About, Producer, Sink, Survey, dialect, pytest};

const DEPTH_LIMIT: usize = 100;
pub const ATTEMPT_LIMIT: usize = 1000;

pub fn scan(stream: Stream, survey: &mut Survey, sink: Sink) -> Result<About> {
    let mut reader = quick_xml::Reader::from_reader(stream.text);
    reader.config_mut().expand_empty_elements = true;
    let mut walk = Walk::default();
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        stream.meter.next_piece();
        let position = reader.buffer_position();
        let at = || format!("at byte {position}");
        match reader.read_event_into(&mut buffer).with_context(at)? {
            Event::Start(tag) => walk.open(&tag).with_context(at)?,
            Event::End(_) => walk.close(survey, sink)?,
            Event::Text(text) => walk.text(&text.xml10_content()),
            Event::CData(text) => walk.text(&text.xml10_content()),
            Event::GeneralRef(reference) => walk.text(&resolve(&reference).with_context(at)?),
            Event::DocType(declaration) if declaration.contains("<!ENTITY") => {
                bail!("it declares XML entities, which are never expanded")
            }
            Event::Eof => return walk.finish(),
            _ => {}
        }
    }
}

fn resolve(reference: &BytesRef) -> Result<String> {
    match reference.resolve_char_ref()? {
        Some(character) => Ok(character.into()),
        None => quick_xml::escape::resolve_predefined_entity(reference)
            .map(str::to_owned)
            .with_context(|| format!("the entity &{:.40}; is unknown", &**reference)),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Suite,
    Case,
    Mark,
    Output,
    Other,
}

#[derive(Default)]
struct Walk {
    about: About,
    open: Vec<Element>,
    root: Attributes,
    suites: Vec<Suite>,
    suite_count: usize,
    case: Option<Case>,
    mark: Option<Mark>,
    waiting: pytest::Waiting,
    counts_failures: bool,
    shows_failures: bool,
}

impl Walk {
    fn open(&mut self, tag: &BytesStart) -> Result<()> {
        ensure!(
            self.open.len() < DEPTH_LIMIT,
            "its elements are nested deeper than the limit of {DEPTH_LIMIT}"
        );
        let name = tag.local_name();
        let name = name.as_ref();
        let attributes = Attributes::of(tag)?;
        let is_suite = matches!(name, "testsuites" | "testsuite");
        if self.open.is_empty() {
            ensure!(is_suite, "it is not JUnit XML: its root is <{name:.40}>");
            self.root = attributes.clone();
        }
        let element = match (name, Mark::named(name)) {
            _ if is_suite && self.case.is_none() => {
                self.open_suite(attributes);
                Element::Suite
            }
            ("testcase", _) if self.case.is_none() => {
                self.case = Some(Case { attributes, ..Case::default() });
                Element::Case
            }
            (_, Some(mark)) if self.mark.is_none() => {
                self.mark = Some(Mark { attributes, ..mark });
                Element::Mark
            }
            ("system-out" | "system-err", _) => Element::Output,
            ("property", _) => {
                let suite = self.suites.last_mut().map(|suite| &mut suite.properties);
                if let Some(properties) = self.case.as_mut().map(|case| &mut case.properties).or(suite) {
                    properties.add(attributes.text("name"), attributes.text("value"));
                }
                Element::Other
            }
            _ => Element::Other,
        };
        self.open.push(element);
        Ok(())
    }

    fn open_suite(&mut self, attributes: Attributes) {
        let counts = |name| attributes.parse::<u64>(name).is_some_and(|count| count > 0);
        self.counts_failures |= counts("failures") || counts("errors");
        if attributes.text("name").starts_with("rspec") && counts("errors") {
            self.about.load_error(None, "RSpec counted errors outside of examples");
        }
        let started = attributes.parse::<jiff::Timestamp>("timestamp").filter(|time| time.as_second() > 0);
        self.about.started = self.about.started.or(started);
        self.suite_count += 1;
        self.suites.push(Suite { number: self.suite_count, attributes, ..Suite::default() });
    }

    fn text(&mut self, text: &str) {
        let is_output = self.open.last() == Some(&Element::Output);
        let kept = match (&mut self.mark, &mut self.case) {
            (Some(mark), _) if is_output => &mut mark.output,
            (Some(mark), _) => &mut mark.text,
            (None, Some(case)) if is_output => &mut case.output,
            _ => return,
        };
        kept.push_str(&text[..text.floor_char_boundary(KEPT_TEXT.saturating_sub(kept.len()))]);
    }

    fn close(&mut self, survey: &mut Survey, sink: Sink) -> Result<()> {
        match self.open.pop() {
            Some(Element::Mark) => self.close_mark()?,
            Some(Element::Case) => self.close_case(survey, sink)?,
            Some(Element::Suite) => {
                let suite = self.suites.pop().unwrap_or_default();
                self.about.seed = self.about.seed.or(suite.properties.parse("seed"));
            }
            _ => {}
        }
        Ok(())
    }

    fn close_mark(&mut self) -> Result<()> {
        let Some(mark) = self.mark.take() else { return Ok(()) };
        self.shows_failures |= mark.kind != MarkKind::Skipped;
        match &mut self.case {
            Some(case) => {
                ensure!(
                    case.marks.len() < ATTEMPT_LIMIT,
                    "a test has more than the limit of {ATTEMPT_LIMIT} results"
                );
                case.marks.push(mark);
            }
            None if mark.kind == MarkKind::Skipped => {}
            None => {
                self.about.load_error(None, &format!("{}\n{}", mark.attributes.text("message"), mark.text))
            }
        }
        Ok(())
    }

    fn close_case(&mut self, survey: &mut Survey, sink: Sink) -> Result<()> {
        let (Some(case), Some(suite)) = (self.case.take(), self.suites.last()) else { return Ok(()) };
        let Some(test) = dialect::read(&self.root, suite, &case, &mut self.about)? else { return Ok(()) };
        if test.producer != Producer::Pytest {
            sink(test)
        } else if !survey.done {
            survey.pytest.count(suite, &test);
            sink(test)
        } else {
            self.waiting.add(&survey.pytest, suite, test).map_or(Ok(()), sink)
        }
    }

    fn finish(mut self) -> Result<About> {
        ensure!(self.open.is_empty(), "it ends in the middle of an element, as if its writer was stopped");
        ensure!(self.suite_count > 0, "it is not JUnit XML: it has no <testsuite>");
        if self.counts_failures && !self.shows_failures && self.about.load_errors.is_empty() {
            self.about
                .load_error(None, "the report counts failures or errors, but none of its tests has one");
        }
        Ok(self.about)
    }
}
