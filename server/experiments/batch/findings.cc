#include "server/experiments/batch/findings.h"

#include <algorithm>
#include <cmath>

#include "lib/model/cases.h"

namespace gpuferry {
namespace {

// The strategies are compared at the size nearest to this: a page, or a small tensor.
constexpr double kTypicalPiece = 4096;

// "1,000 pinned copies to the GPU".
std::string BatchInWords(const v1::Measurement& m) {
  return fmt::format("{} {} cop{} {}", FormatCount(m.copies()), NameOf(m.memory()),
                     m.copies() == 1 ? "y" : "ies", DirectionInWords(m));
}

std::string HowTo(const v1::Measurement& m) {
  const bool sending = m.direction() == v1::DIRECTION_H2D;
  switch (m.strategy()) {
    case v1::STRATEGY_PACKED:
      return sending ? "Copy the pieces into one pinned buffer, and send that."
                     : "Receive into one pinned buffer, and copy the pieces out of it.";
    case v1::STRATEGY_2D:
      return "Pieces of one size at even distances need only one cudaMemcpy2DAsync.";
    case v1::STRATEGY_GRAPH:
      return "Capture the copies in a graph once, and replay it.";
    case v1::STRATEGY_GATHER:
      return fmt::format("Let one kernel {} the pieces in mapped memory, by a table of offsets.",
                         sending ? "read" : "write");
    case v1::STRATEGY_BATCH_CALL:
      return "Queue them all with one cudaMemcpyBatchAsync.";
    default:
      return "Queue each with cudaMemcpyAsync, and wait once.";
  }
}

// `sizes` ascend.
void ExplainPacking(const std::vector<Results>& sizes, Findings& findings) {
  const v1::Measurement* last_win = nullptr;
  const v1::Measurement* first_loss = nullptr;
  double speedup = 0;
  for (const Results& size : sizes) {
    const v1::Measurement* packed = size.Of(v1::STRATEGY_PACKED);
    const v1::Measurement* each = size.Of(v1::STRATEGY_ONE_BY_ONE);
    if (packed == nullptr || each == nullptr) return;
    if (speedup == 0) speedup = each->median_seconds() / packed->median_seconds();
    if (!IsClearlyFaster(*packed, *each)) {
      first_loss = packed;
      break;
    }
    last_win = packed;
  }
  const v1::Measurement& smallest = sizes.front().front();
  const std::string first_size = FormatBytes(PieceOf(smallest));
  if (last_win == nullptr) {
    findings
        .Add("packing_loses",
             fmt::format("For {}, packing gains nothing: at {} it is {} one by one.",
                         BatchInWords(smallest), first_size, RatioInWords(1, speedup)))
        .Subject(smallest, {"direction", "memory"})
        .Value("speedup", speedup);
    return;
  }
  FindingBuilder finding = findings.Add(
      "packing_wins",
      fmt::format("For {}, packing beats one by one up to {}{}: at {} it is {}.",
                  BatchInWords(smallest), FormatBytes(PieceOf(*last_win)),
                  first_loss != nullptr ? " but not at " + FormatBytes(PieceOf(*first_loss))
                                        : ", the largest tried",
                  first_size, TimesInWords(1, speedup)));
  finding.Advise(HowTo(*last_win))
      .Subject(smallest, {"direction", "memory"})
      .Value("speedup", speedup)
      .Value("bytes", PieceOf(*last_win));
  if (first_loss != nullptr) finding.Value("losing_bytes", PieceOf(*first_loss));
}

void ExplainBest(const std::string& code, const std::string& lead, const Results& size,
                 Findings& findings) {
  const v1::Measurement& best = *size.Fastest();
  const v1::Measurement* each = size.Of(v1::STRATEGY_ONE_BY_ONE);
  const bool against = each != nullptr && each != &best;
  FindingBuilder finding = findings.Add(
      code,
      fmt::format("{}, {} {} {}{}.", lead, NameOf(best.strategy()),
                  size.size() > 1 ? "is fastest at" : "takes", TimeOf(best),
                  against ? fmt::format(", {} one by one",
                                        RatioInWords(best.median_seconds(), each->median_seconds()))
                          : ""));
  finding.Advise(HowTo(against && !IsClearlyFaster(best, *each) ? *each : best))
      .Subject(best, {"direction", "memory", "strategy"})
      .Value("seconds", best.median_seconds())
      .Value("bytes", PieceOf(best));
  if (each != nullptr) finding.Value("speedup", each->median_seconds() / best.median_seconds());
}

Answer AnswerOneGpu(const GpuOutcome& gpu) {
  Answer answer;
  if (const auto packing = gpu.All({"packing_wins", "packing_loses"}); !packing.empty()) {
    answer.sentences.push_back(packing.front()->message());
    answer.values["packing_bytes"] = ValueOf(*packing.front(), "bytes");
  }
  if (const v1::Finding* best = gpu.First("best_batch")) {
    const auto piece = static_cast<uint64_t>(ValueOf(*best, "bytes"));
    answer.sentences.push_back(answer.sentences.empty()
                                   ? best->message()
                                   : fmt::format("At {} the fastest way is {}.", FormatBytes(piece),
                                                 best->subject().at("strategy")));
    answer.values["best_seconds"] = ValueOf(*best, "seconds");
  }
  return answer;
}

}  // namespace

void ExplainBatch(const Evidence& evidence, Findings& findings) {
  for (const Results& series : evidence.results().GroupedBy({"direction", "memory"})) {
    const std::vector<Results> sizes = series.GroupedBy({"bytes"});
    ExplainPacking(sizes, findings);
    const Results typical = std::ranges::min(sizes, {}, [](const Results& size) {
      return std::abs(std::log(static_cast<double>(PieceOf(size.front())) / kTypicalPiece));
    });
    const v1::Measurement& best = *typical.Fastest();
    ExplainBest("best_batch",
                fmt::format("For {}, of {} each", BatchInWords(best), FormatBytes(PieceOf(best))),
                typical, findings);
    if (best.strategy() != v1::STRATEGY_2D || typical.size() < 3) continue;
    ExplainBest("best_uneven_batch", "Where the pieces lie unevenly, which rules out 2d",
                typical.Where([&](const v1::Measurement& m) { return &m != &best; }), findings);
  }
}

Answer AnswerBatch(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
