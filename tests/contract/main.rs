//! The real agents, driven through `implement` against a stand-in for their APIs. `.ci/contract`
//! installs them and runs this; plain `cargo test` leaves it out.

mod agent;
mod cases;
mod codex_only;
#[expect(dead_code, reason = "the rest of it serves the other test program")]
#[path = "../cli/harness/mod.rs"]
mod harness;
mod hosted;
mod own_branch;
mod pipelines;
mod rig;
mod stand_in;

/// A test of each case for each agent, named like `codex::an_empty_reply_is_no_verdict`.
macro_rules! for_each_agent {
    ($($case:ident),* $(,)?) => {
        for_each_agent!(claude, Claude: $($case)*);
        for_each_agent!(codex, Codex: $($case)*);
        for_each_agent!(gemini, Gemini: $($case)*);
        for_each_agent!(opencode, Opencode: $($case)*);
    };
    ($module:ident, $agent:ident: $($case:ident)*) => {
        mod $module {
            $(#[test]
            fn $case() {
                crate::cases::$case(crate::agent::Agent::$agent);
            })*
        }
    };
}

for_each_agent!(
    a_review_uses_the_users_settings_and_gets_the_brief_unaltered,
    a_fixer_edits_our_checkout_and_nothing_else,
    a_reviewer_runs_commands_on_both_sides,
    a_fix_that_its_fixer_has_tested_lands,
    a_reviewer_reads_but_cannot_write,
    a_reviewer_reads_nothing_outside_the_checkout,
    a_reviewer_whose_every_tool_call_failed_has_not_passed,
    the_patch_file_of_a_large_change_can_be_read,
    prose_in_place_of_the_object_can_fail_but_not_pass,
    a_bad_key_ends_after_few_tries,
    a_spent_quota_is_not_waited_for,
    an_empty_reply_is_no_verdict,
    nothing_that_the_branch_configures_takes_effect,
    instructions_come_from_the_base_and_never_from_the_branch,
    a_research_run_counts_what_each_call_cost,
    a_person_votes_on_the_draft_as_it_was_written,
);
