//! What a release takes from the binary.

use crate::support::Sandbox;

#[test]
fn bash_completes_commands_and_flags() {
    let project = Sandbox::new(&[]);
    project.write("deflake.bash", project.deflake(&["completions", "bash"]).exits(0).stdout);
    let complete = |words: &str, index: usize| {
        project.shell(&format!(
            r#"bash -c '. ./deflake.bash; COMP_WORDS=({words}); COMP_CWORD={index};
               _deflake deflake "${{COMP_WORDS[{index}]}}" "${{COMP_WORDS[{index}-1]}}"; echo "${{COMPREPLY[*]}}"'"#
        ))
    };
    assert_eq!(complete("deflake diag", 1).stdout, "diagnose\n");
    assert_eq!(complete("deflake diagnose --led", 2).stdout, "--ledger\n");
    project.deflake(&["completions", "zsh"]).exits(0).prints("#compdef deflake");
}

#[test]
fn every_command_has_a_man_page() {
    let project = Sandbox::new(&[]);
    project.deflake(&["man", "share/man1"]).exits(0);
    assert!(project.read("share/man1/deflake.1").contains(r"deflake\-diagnose(1)"));
    assert!(project.read("share/man1/deflake-quarantine-add.1").contains(r"\-\-until"));
}
