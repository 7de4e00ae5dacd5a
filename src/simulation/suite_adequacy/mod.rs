//! Tests of the conformance suite itself: which parts of the API it exercises, and whether its
//! cases detect wrong responses. Cases run on virtual time, against a reference broker whose calls
//! and pushes pass through an interceptor.

mod coverage;
mod coverage_exemptions;
mod field_mutation;
mod harness;
mod interceptor;
mod mutant;
mod mutation_tests;
mod push_relay;
mod reported_bugs;
