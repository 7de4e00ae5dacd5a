//! Behavior that all commands share: completion, logging and stdout handling.

use std::process::Stdio;

use crate::support::CliRunner;

#[test]
fn completion_scripts_contain_subcommand_options() {
    for shell in ["bash", "zsh", "fish"] {
        CliRunner::new()
            .run_binary(&["completions", shell])
            .assert_exit_code(0)
            .assert_output_contains("dry-run");
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_subcommand_option() {
    let runner = CliRunner::new();
    runner.write_file("completions", runner.run_binary(&["completions", "bash"]).stdout);
    // Calls the function that is registered for the program, as bash does when Tab is pressed.
    let script = r#"
        source ./completions
        COMP_WORDS=(pubsub-bench run --targ)
        COMP_CWORD=2
        [[ $(complete -p pubsub-bench) =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" pubsub-bench --targ run
        echo "${COMPREPLY[@]}"
    "#;
    let output = runner
        .run_command(runner.build_external_command("bash").args(["-c", script]))
        .assert_exit_code(0);
    assert_eq!(output.stdout, "--target\n");
}

#[test]
fn closed_stdout_is_not_an_error() {
    let runner = CliRunner::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = runner.build_command(&["completions", "bash"]);
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert_eq!(output.stderr, b"");
}

/// Runs one case with `args`, and returns its stderr.
fn capture_log(args: &[&str], rust_log: Option<&str>) -> String {
    let runner = CliRunner::new();
    let mut command = runner.build_command(args);
    command.args(["topic.errors", "--quiet"]).env_remove("RUST_LOG");
    command.envs(rust_log.map(|filter| ("RUST_LOG", filter)));
    let output = runner.run_command(&mut command).assert_exit_code(0);
    assert!(!output.stdout.contains("DEBUG"), "{}", output.stdout);
    output.stderr
}

#[test]
fn verbose_flag_selects_log_level() {
    assert_eq!(capture_log(&["run"], None), "");
    let debug_log = capture_log(&["-v", "run"], Some("off"));
    assert!(debug_log.contains("DEBUG") && !debug_log.contains("TRACE"), "{debug_log}");
    assert!(capture_log(&["run", "-vv"], None).contains("TRACE"));
}

#[test]
fn rust_log_selects_modules_but_never_enables_library_logs() {
    for (filter, module) in
        [("pubsub_bench::storage=debug", " pubsub_bench::storage"), ("trace", " pubsub_bench::")]
    {
        let log = capture_log(&["run"], Some(filter));
        assert!(!log.is_empty() && log.lines().all(|line| line.contains(module)), "{log}");
    }
}
