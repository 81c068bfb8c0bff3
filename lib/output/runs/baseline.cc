#include "lib/base/units.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/output/runs/documents.h"

namespace gpuferry::output {
namespace {

std::string Consequence(const v1::CheckRecord& check) {
  if (check.likely_cause() == v1::CAUSE_GPU_MISSING) {
    return "This accepts that it is gone. Checks still fail while the PCI bus or --expect-gpus has "
           "it.";
  }
  if (!IsEvidence(check)) return "That is no evidence, so this GPU has no baseline.";
  return fmt::format("This accepts {} to the GPU and {} back as its normal speed.{}",
                     FormatRate(check.h2d_bytes_per_second()),
                     FormatRate(check.d2h_bytes_per_second()),
                     check.verdict() == v1::VERDICT_FAIL
                         ? " Checks still fail if that is far under its link's range, a floor or "
                           "its siblings, or if the link is under PCIe 3 x4."
                         : "");
}

}  // namespace

std::vector<std::string> WhatABaselineAccepts(const v1::Run& run) {
  std::vector<std::string> lines;
  for (const v1::CheckRecord& check : CheckRecordsOf(run)) {
    if (check.verdict() == v1::VERDICT_PASS) continue;
    lines.push_back(fmt::format("GPU {} {} ({}). {}", check.environment().devices(0).index(),
                                check.verdict() == v1::VERDICT_FAIL ? "failed" : "had a warning",
                                NameOf(check.likely_cause()), Consequence(check)));
  }
  return lines;
}

}  // namespace gpuferry::output
