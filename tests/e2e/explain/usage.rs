//! Mistakes, and the shell.

use super::{User, stack};
use crate::support::{isolated, knockon};

#[tokio::test]
async fn each_mistake_gets_one_line_that_names_it() {
    let stack = stack().await;
    let admin = User::admin(&stack);
    for (command, cause) in [
        ("why tagret/a", "did you mean target?"),
        ("why target", "is not TYPE/NAME"),
        ("why target/ns/a", "a namespace goes after -n"),
        (
            "why target/none",
            "\"none\" in the namespace \"NS\" does not exist",
        ),
        ("trigger target/none", "does not exist"),
        ("trigger target", "add --all or -l"),
        ("trigger target/a --all", "not both"),
        ("trigger svc --all", "no operator reconciles services"),
        ("graph target/none", "does not exist"),
        (
            "why svc/a",
            "no operator reconciles services; `knockon impact`",
        ),
        ("status nobody", "there is no operator \"nobody\""),
        ("status --context nowhere", "nowhere"),
        ("impact -f missing.yaml", "cannot use missing.yaml"),
    ] {
        let error = admin.attempt(command).await.unwrap_err();
        assert!(
            error.contains(cause) && error.lines().count() == 1,
            "{command}: {error}"
        );
    }
}

#[test]
fn bash_completes_a_command() {
    let script = knockon()
        .args(["completion", "bash"])
        .output()
        .unwrap()
        .stdout;
    let dir = knockon_sandbox::ScratchDir::new().unwrap();
    std::fs::write(dir.path().join("completion"), script).unwrap();
    let completing = ". ./completion; COMP_WORDS=(knockon imp); COMP_CWORD=1; \
        _knockon knockon imp knockon; echo \"${COMPREPLY[@]}\"";
    let mut bash = isolated("bash".as_ref());
    let output = bash
        .current_dir(dir.path())
        .args(["-c", completing])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "impact\n");
}
