#include <array>

#include "client/experiments/shared_tables.h"
#include "client/experiments/view.h"

namespace gpuferry {
namespace {

constexpr std::array kFlags = std::to_array<FieldFlag>({
    {v1::AdviseSpec::kMemoryFieldNumber, kMemoryFlag},
    {v1::AdviseSpec::kInputBytesFieldNumber,
     {"--in", ValueKind::kSize, "What your job sends to the GPU", "", /*required=*/true}},
    {v1::AdviseSpec::kOutputBytesFieldNumber,
     {"--out", ValueKind::kSize, "What it gets back", "", /*required=*/true}},
    {v1::AdviseSpec::kOutputBytesFieldNumber,
     {"--out-size", ValueKind::kSize, "What it gets back, where --out is a fleet's folder"}},
    {v1::AdviseSpec::kKernelSecondsFieldNumber,
     {"--kernel", ValueKind::kTime, "Its kernel's time on resident data", "", /*required=*/true}},
    {v1::AdviseSpec::kReadsFieldNumber,
     {"--reads", ValueKind::kCount, "How often the kernel reads each input byte (1)"}},
    {v1::AdviseSpec::kSplittableFieldNumber,
     {"--no-split", ValueKind::kName, "The job cannot be cut into independent chunks", "false"}},
    {v1::AdviseSpec::kRepeatsFieldNumber, kRepeatsFlag},
    {v1::AdviseSpec::kFrameworkFieldNumber, kFrameworkFlag},
    {v1::AdviseSpec::kLoopFieldNumber,
     {"--loop", ValueKind::kName, "The next batch is ready, and can be sent during this one",
      "true"}},
    {v1::AdviseSpec::kFreshOutputFieldNumber,
     {"--fresh-output", ValueKind::kName, "Each output lands in newly allocated memory", "true"}},
    {v1::AdviseSpec::kFreshOutputFieldNumber,
     {"--reused-output", ValueKind::kName, "It does not, though a Python job's large one would",
      "false"}},
});

void Tabulate(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  if (m.has_phase()) return TabulatePhase("Each step alone", m, tables);
  TabulateStrategy("One run, without set-up", m, /*show_chunks=*/true, tables);
}

}  // namespace

extern const View kAdviseView = {
    .name = v1::EXPERIMENT_ADVISE, .flags = kFlags, .tabulate = Tabulate};

}  // namespace gpuferry
