// The words of a command line, as gpuferry and as its bandwidthTest mode take them.
#include <iostream>

#include "client/commands/spec_flags.h"
#include "lib/analysis/import/bandwidth_test.h"
#include "lib/base/text.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  const std::vector<std::string> words = Split(input, ' ');
  if (const auto options = import::BandwidthTestOptions::Parse(words); Accepted(options.status()))
    Require(options->help || !options->Specs({}).empty());

  std::cout.setstate(std::ios::badbit);  // For --help.
  SpecFlags flags;
  const Command run{
      .name = "run", .flags = flags.For(v1::EXPERIMENT_UNSPECIFIED), .action = [] { return 0; }};
  std::vector<const char*> argv = {"run"};
  for (const std::string& word : words) argv.push_back(word.c_str());
  const auto invocation = ParseCommandLine(run, static_cast<int>(argv.size()), argv.data());
  // With --spec, it would open whatever file the input names.
  if (!Accepted(invocation.status()) || std::ranges::count(invocation->given, "--spec") > 0) return;
  if (const auto spec = flags.Build(); Accepted(spec.status()))
    Accepted(flags.CheckComplete(*spec));
}

}  // namespace gpuferry
