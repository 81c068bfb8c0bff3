#include <algorithm>
#include <cmath>

#include "lib/model/cases.h"
#include "server/experiments/batch/batch.h"

namespace gpuferry {
namespace {

// The strategies are compared at the size nearest to this: a page, or a small tensor.
constexpr double kTypicalPiece = 4096;

// "1,000 pinned copies to the GPU".
std::string BatchInWords(const v1::Measurement& m) {
  return fmt::format("{} {} cop{} {}", FormatCount(m.copies()), NameOf(m.memory()),
                     m.copies() == 1 ? "y" : "ies", DirectionInWords(m));
}

std::string HowToBatch(const v1::Measurement& m) {
  const bool sending = m.direction() == v1::DIRECTION_H2D;
  switch (m.strategy()) {
    case v1::STRATEGY_PACKED:
      return sending ? "Copy the pieces into one pinned buffer, and send that."
                     : "Receive into one pinned buffer, and copy the pieces out of it.";
    case v1::STRATEGY_2D:
      return "Evenly spaced pieces of one size need only one cudaMemcpy2DAsync.";
    case v1::STRATEGY_GRAPH:
      return "Capture the copies in a graph once, and replay it.";
    case v1::STRATEGY_GATHER:
      return fmt::format("Let one kernel {} the pieces in mapped memory, using a table of offsets.",
                         sending ? "read" : "write");
    case v1::STRATEGY_BATCH_CALL:
      return "Queue them all with one cudaMemcpyBatchAsync.";
    default:
      return "Queue each with cudaMemcpyAsync, and wait once.";
  }
}

// `sizes` ascend.
void ExplainPacking(const std::vector<Results>& sizes, Findings& findings) {
  const v1::Measurement* smallest = sizes.front().Of(v1::STRATEGY_PACKED);
  const double speedup = Speedup(smallest, sizes.front().Of(v1::STRATEGY_ONE_BY_ONE));
  if (std::isnan(speedup)) return;
  const auto loss = std::ranges::find_if_not(sizes, [](const Results& size) {
    return IsClearlyFaster(size.Of(v1::STRATEGY_PACKED), size.Of(v1::STRATEGY_ONE_BY_ONE));
  });
  const auto piece = [](const Results& size) { return PieceOf(size.front()); };
  const bool wins = loss != sizes.begin();
  std::string result = "gains nothing";
  if (wins) {
    result = fmt::format(
        "beats one by one up to {}, {}", FormatBytes(piece(loss[-1])),
        loss == sizes.end() ? "the largest tried" : "but not at " + FormatBytes(piece(*loss)));
  }
  FindingBuilder finding = findings.Add(
      wins ? "packing_wins" : "packing_loses", "For {}, packing {}. At {} it is {} as one by one.",
      BatchInWords(*smallest), result, FormatBytes(PieceOf(*smallest)), SpeedInWords(speedup));
  finding.Subject(*smallest, {"direction", "memory"}).Value("speedup", speedup);
  if (wins) finding.Advise(HowToBatch(*smallest)).Value("bytes", piece(loss[-1]));
  if (wins && loss != sizes.end()) finding.Value("losing_bytes", piece(*loss));
}

void ExplainBestBatch(const std::string& code, const std::string& lead, const Results& size,
                      Findings& findings) {
  const v1::Measurement* best = size.Fastest();
  const v1::Measurement* each = size.Of(v1::STRATEGY_ONE_BY_ONE);
  const bool against = each != nullptr && each != best;
  findings
      .Add(code, "{}, {} {} {}{}.", lead, NameOf(best->strategy()),
           size.size() > 1 ? "is fastest at" : "takes", TimeOf(*best),
           against ? ", " + SpeedInWords(best, each) + " as one by one" : "")
      .Advise(HowToBatch(against && !IsClearlyFaster(best, each) ? *each : *best))
      .Subject(*best, {"direction", "memory", "strategy"})
      .Value("seconds", best->median_seconds())
      .Value("bytes", PieceOf(*best))
      .Value("speedup", Speedup(best, each));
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
    const std::string lead =
        fmt::format("For {}, of {} each", BatchInWords(best), FormatBytes(PieceOf(best)));
    ExplainBestBatch("best_batch", lead, typical, findings);
    if (best.strategy() != v1::STRATEGY_2D || typical.size() < 3) continue;
    ExplainBestBatch("best_uneven_batch", "For unevenly spaced pieces, which 2d cannot copy",
                     typical.Where([&](const auto& m) { return &m != &best; }), findings);
  }
}

Answer AnswerBatch(const GpuOutcome& gpu) {
  Answer answer;
  if (const auto packing = gpu.All({"packing_wins", "packing_loses"}); !packing.empty()) {
    const double bytes = answer.values["packing_bytes"] = ValueOf(*packing.front(), "bytes");
    answer.sentences.push_back(
        std::isnan(bytes)
            ? "Packing the pieces into one buffer is no faster than copying them one by one."
            : fmt::format("Packing pieces of up to {} into one buffer is faster than copying them "
                          "one by one.",
                          FormatBytes(static_cast<uint64_t>(bytes))));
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

}  // namespace gpuferry
