#pragma once

#include <span>

#include "client/experiments/layout.h"
#include "client/experiments/spec_flag.h"

namespace gpuferry {

// A row for each case, with its time.
void TabulateCase(const v1::Run& run, const v1::Measurement& m, Tables& tables);
// The default drift, which is larger for CPU-bound cases. docs/cli.md has the table.
double UsualDrift(const v1::Measurement& m);
// For pageable memory, files and CPU work.
inline constexpr double kCpuBoundDrift = 0.20;

// All that the client knows of one experiment: its flags, and how it is shown and compared. The
// experiment two_words defines `extern const View kTwoWordsView` in two_words.cc, in this folder.
struct View {
  v1::Experiment name;
  // The fields are those of the experiment's own spec message.
  std::span<const FieldFlag> flags;
  // Optional: fixes the order of tables and columns before any measurement does.
  void (*prepare_tables)(const v1::Run& run, Tables& tables) = nullptr;
  // Called for each measurement, skipped and failed ones too.
  void (*tabulate)(const v1::Run& run, const v1::Measurement& m, Tables& tables) = TabulateCase;
  // Optional. Called for each measurement that has figures.
  void (*chart)(const v1::Run& run, const v1::Measurement& m, Charts& charts) = nullptr;
  // The relative standard deviation of a case between runs on a healthy machine.
  double (*drift)(const v1::Measurement& m) = UsualDrift;
  // Optional: the cases to prefer when a fleet is ranked.
  bool (*is_headline)(const v1::Measurement& m) = nullptr;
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

}  // namespace gpuferry
