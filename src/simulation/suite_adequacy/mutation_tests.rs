//! Mutation testing: each case must detect every change to a response that it checks.

use std::{num::NonZeroU32, sync::Arc};

use super::{
    harness::{ScriptCase, load_script_cases},
    mutant::generate_mutants,
};
use crate::{
    broker::{Defect, DefectSetting},
    outcome::Verdict,
    scenario::{Body, load_conformance_suite, select_cases},
    simulation::{
        case::Case,
        execute::{Environment, execute_case},
        observations::Observations,
    },
};

#[derive(Default)]
struct MutationResults {
    killed_count: usize,
    /// Mutants that changed nothing, such as those for an error that the REST layer generates.
    unapplied_count: usize,
    /// A description of each mutant that was not detected, and each case that detected none.
    problems: Vec<String>,
}

impl MutationResults {
    fn run_mutants(&mut self, case: &ScriptCase) {
        let previous_killed_count = self.killed_count;
        for (index, step) in case.script.steps.iter().enumerate() {
            for mutant in generate_mutants(&case.script, index).into_iter().map(Arc::new) {
                let verdict = case.run_first_steps(index + 1, mutant.clone()).verdict;
                if !mutant.was_applied() {
                    println!("unapplied {}:{} {:?}", case.id(), step.line, mutant.mutation());
                    self.unapplied_count += 1;
                } else if verdict == case.violation_verdict() {
                    self.killed_count += 1;
                } else {
                    let location = format!("{}:{}", case.id(), step.line);
                    self.problems
                        .push(format!("{location}: {verdict:?} with {:?}", mutant.mutation()));
                }
            }
        }
        if self.killed_count == previous_killed_count {
            self.problems.push(format!("{} detects no mutant", case.id()));
        }
    }
}

/// `coverage` shows that every case passes without a mutation.
#[test]
fn every_script_case_detects_each_mutation_of_what_it_expects() {
    let mut results = MutationResults::default();
    load_script_cases().iter().for_each(|case| results.run_mutants(case));
    let MutationResults { killed_count, unapplied_count, problems } = results;
    println!("{killed_count} mutants killed, {unapplied_count} not applied");
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(unapplied_count * 20 < killed_count);
}

#[test]
fn every_load_case_detects_lost_messages() {
    let suite = load_conformance_suite().unwrap();
    let load_cases = suite.iter().filter(|case| matches!(case.scenario.body, Body::Load(_)));
    let ids = Vec::from_iter(load_cases.map(|case| &case.scenario.name));
    let overrides = ["publishers.checkout.count=100".parse().unwrap()];
    for loaded in select_cases(&ids, &overrides).unwrap() {
        let mut case = Case {
            seed: 0,
            yaml: String::new(),
            scenario: loaded.scenario,
            profile: None,
            settings: Vec::new(),
            transport: Default::default(),
            shard_count: 1,
        };
        let run_case = |case: &Case| {
            execute_case(case, Environment::Simulated, Observations::default()).run.verdict
        };
        assert_eq!(run_case(&case), Verdict::Pass, "{}", case.scenario.name);
        let period = NonZeroU32::new(40).unwrap();
        case.settings.push(DefectSetting { defect: Defect::Lose, period });
        assert_eq!(run_case(&case), Verdict::Fail, "{}", case.scenario.name);
    }
}
