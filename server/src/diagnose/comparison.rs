//! What an assertion expected and what it got, as the common runners word it.

use std::sync::LazyLock;

use regex::Regex;

static EXPECTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)(?:^|: )\s*(?:[Ee]xpected(?: string| substring| pattern| length| value)?|right): +(\S.*)$",
    )
    .unwrap()
});
static RECEIVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*(?:Received(?: string| length| value| array)?|got|Actual|left): +(\S.*)$").unwrap()
});
/// pytest's and JUnit's forms.
static ON_ONE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)assert (?<got>.+) == (?<want>.+)$|expected: ?<(?<want2>.+)> but was: ?<(?<got2>.+)>")
        .unwrap()
});

/// Without their quotes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    pub expected: Option<String>,
    pub received: Option<String>,
}

impl Comparison {
    pub fn of(message: &str) -> Comparison {
        let message = without_call_log(message);
        let line = ON_ONE_LINE.captures(message);
        let side = |labelled: &Regex, names: [&str; 2], sign: char| {
            let inline = || names.iter().find_map(|name| line.as_ref()?.name(name));
            let found = labelled.captures(message).and_then(|found| found.get(1)).or_else(inline);
            let value = found.map(|found| found.as_str().trim().trim_matches(['"', '\'']).to_owned());
            value.or_else(|| Some(format!("[{}]", side_of_diff(message, sign)?.join(", "))))
        };
        Comparison {
            expected: side(&EXPECTED, ["want", "want2"], '-'),
            received: side(&RECEIVED, ["got", "got2"], '+'),
        }
    }

    /// Both sides are lists of the same items, in another order.
    pub fn is_reordering(&self) -> bool {
        fn items(side: &Option<String>) -> Option<Vec<&str>> {
            let list = side.as_ref()?.strip_prefix('[')?.strip_suffix(']')?;
            Some(list.split(',').map(|item| item.trim_matches([' ', '[', ']', '{', '}'])).collect())
        }
        let (Some(mut expected), Some(mut received)) = (items(&self.expected), items(&self.received)) else {
            return false;
        };
        let differ = expected != received;
        expected.sort_unstable();
        received.sort_unstable();
        differ && expected == received
    }
}

/// Playwright ends a message with a log of what it tried.
pub fn without_call_log(message: &str) -> &str {
    message.split("\nCall log:").next().unwrap_or_default()
}

/// The items of one side of the diff that Jest and Playwright print for arrays.
fn side_of_diff(message: &str, sign: char) -> Option<Vec<&str>> {
    let lines = message.lines().skip_while(|line| !line.starts_with("+ Received")).skip(1);
    let lines = lines.skip_while(|line| line.is_empty()).take_while(|line| !line.is_empty());
    let side: Vec<_> = lines
        .filter_map(|line| line.strip_prefix([' ', sign]))
        .map(|it| it.trim().trim_end_matches(','))
        .collect();
    match side[..] {
        ["Array [", ref items @ .., "]"] => Some(items.to_vec()),
        ["Array []"] => Some(Vec::new()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_each_runner() {
        for message in [
            "\nexpected: [1, 2]\n     got: [2, 1]\n\n(compared using ==)",
            "Minitest::Assertion: Expected: [1, 2]\n  Actual: [2, 1]",
            "AssertionError: assert [2, 1] == [1, 2]",
            "assertion `left == right` failed\n  left: [2, 1]\n right: [1, 2]",
            "expected:<[1, 2]> but was:<[2, 1]>",
            "- Expected  - 1\n+ Received  + 1\n\n  Array [\n-   1,\n    2,\n+   1,\n  ]\n\nCall log:\n  - waiting",
        ] {
            let expected = Comparison { expected: Some("[1, 2]".into()), received: Some("[2, 1]".into()) };
            assert_eq!(Comparison::of(message), expected, "{message}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn only_a_permutation_is_a_reordering(a in prop::collection::vec(0..3u8, 0..4), b in prop::collection::vec(0..3u8, 0..4)) {
            let sorted = |list: &[u8]| { let mut list = list.to_vec(); list.sort(); list };
            let found = Comparison::of(&format!("expected: {a:?}\n     got: {b:?}")).is_reordering();
            prop_assert_eq!(found, a != b && sorted(&a) == sorted(&b));
        }
    }
}
