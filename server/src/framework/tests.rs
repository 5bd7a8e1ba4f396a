//! What may be loaded before a fork.

use proptest::prelude::*;

use super::Preambles;

const STATEMENT: &str =
    r#"require "[ab]"|require 'c'|ENV\["A"\] = "1"|Shop\.require "a"|require "other_test""#;

proptest! {
    #![proptest_config(crate::testing::seeded(64))]

    #[test]
    fn a_boot_is_the_requires_with_which_every_file_starts(
        heads in [prop::collection::vec(STATEMENT, 0..4), prop::collection::vec(STATEMENT, 0..4)],
        common in prop::collection::vec(STATEMENT, 0..3),
        gap in "\r?\n(# require 'd'\n)?",
    ) {
        let (_folder, root) = crate::testing::folder();
        std::fs::create_dir(root.join("test")).unwrap();
        std::fs::write(root.join("test/other_test.rb"), "").unwrap();
        let (files, heads) = (["a_test.rb".into(), "b_test.rb".into()], heads.map(|own| [common.clone(), own].concat()));
        for (file, head) in files.iter().zip(&heads) {
            std::fs::write(root.join(file), format!("{}\nclass ATest\n  require 'e'\nend", head.join(&gap))).unwrap();
        }
        let is_shared = |(one, other): &(&String, &String)| one == other && one.starts_with("require") && !one.contains("_test");
        let expected: Vec<_> = heads[0].iter().zip(&heads[1]).take_while(is_shared).map(|(one, _)| one.clone()).collect();
        let steps = Preambles::new(&root).shared_by(&files);
        prop_assert_eq!(steps.into_iter().map(|step| step.code).collect::<Vec<_>>(), expected);
    }
}
