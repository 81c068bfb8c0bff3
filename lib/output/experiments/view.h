#pragma once

#include <span>

#include "lib/output/document/timelines.h"
#include "lib/output/experiments/layout.h"

namespace gpuferry::output {

// A row for each case, with its time.
void TabulateCase(const v1::Run& run, const v1::Measurement& m, Tables& tables);

// How one experiment is shown. The experiment two_words defines `extern const View kTwoWordsView`
// in two_words.cc, in this folder.
struct View {
  v1::Experiment name;
  // Optional: fixes the order of tables and columns before any measurement does.
  void (*prepare_tables)(const v1::Run& run, Tables& tables) = nullptr;
  // Called for each measurement, skipped and failed ones too.
  void (*tabulate)(const v1::Run& run, const v1::Measurement& m, Tables& tables) = TabulateCase;
  // Optional. Called for each measurement that has figures.
  void (*chart)(const v1::Run& run, const v1::Measurement& m, Charts& charts) = nullptr;
  // The codes of the findings that only --details shows.
  std::span<const std::string_view> minor_findings = {};
};

// One for each value of v1::Experiment. cmake/Experiments.cmake generates the definition.
std::span<const View* const> AllViews();
// An experiment from a later release gets the defaults.
const View& ViewOf(v1::Experiment experiment);

std::vector<RunTable> AllTablesOf(const v1::Run& run);
// Every figure, with each GPU's by itself. main_tables.h has the short form.
std::vector<Grid> TablesOf(const v1::Run& run);
std::vector<Chart> ChartsOf(const v1::Run& run);
std::vector<Timelines> TimelinesOf(const v1::Run& run);

}  // namespace gpuferry::output
