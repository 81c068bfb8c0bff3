#include <algorithm>

#include "lib/model/cases.h"
#include "server/experiments/overlap/findings.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {

void ExplainBestChunks(const SizeResults& size, Findings& findings) {
  const v1::Measurement& m = size.Advised();
  const v1::Measurement* serial = size.pinned != nullptr ? size.pinned : size.pageable;
  std::string gain = ", and chunks are not clearly faster";
  if (&m != size.pinned && &m != size.pageable) {
    gain = fmt::format(", which is {} as serial {} copies ({})", SpeedInWords(&m, serial),
                       NameOf(serial->strategy()), TimeOf(*serial));
  }
  if (m.has_ideal_seconds())
    gain +=
        fmt::format(" and {} of the ideal speed", Percent(m.ideal_seconds() / m.median_seconds()));
  findings
      .Add("best_strategy", "For {}, {} {}{}: {}{}.", JobsOf(m),
           size.tuning.empty() ? "use" : "the best setting that you listed is",
           m.has_streams() ? "" : "serial ", SettingOf(m), TimeOf(m), gain)
      .Advise(AdviceOn(size))
      .Subject(m, {"strategy", "memory", "jobs", "streams", "elements", "kernel_seconds"})
      .Value("seconds", m.median_seconds())
      .Value("speedup", Speedup(&m, serial));
}

void ExplainFloor(const SizeResults& size, Findings& findings) {
  const Results phases =
      size.results.Where(&v1::Measurement::has_phase).Except(&v1::Measurement::duplex);
  if (phases.size() != 3 || size.pinned == nullptr) return;
  const v1::Measurement& longest =
      **std::ranges::max_element(phases, {}, &v1::Measurement::median_seconds);
  const auto time = [&](v1::Phase phase) { return TimeOf(*phases.Of(phase)); };
  FindingBuilder finding = findings.Add(
      "bottleneck",
      "Alone, the whole job takes {} to send, {} to compute and {} to receive, so no number of "
      "chunks can take less than {}.",
      time(v1::PHASE_SEND), time(v1::PHASE_COMPUTE), time(v1::PHASE_RECEIVE), TimeOf(longest));
  finding.Subject(longest, {"phase", "elements", "kernel_seconds"});
  for (const v1::Measurement* m : phases)
    finding.Value(NameOf(m->phase()) + "_seconds", m->median_seconds());
}

void ExplainUnpinned(const SizeResults& size, Findings& findings) {
  const v1::Measurement* best = size.unpinned.Fastest();
  if (best == nullptr || size.pageable == nullptr) return;
  const bool gains = IsClearlyFaster(best, size.pageable);
  findings
      .Add(gains ? "unpinned_streams_gain" : "unpinned_streams",
           "From pageable memory, streams {}: the best setting takes {}, and serial copies {}.",
           gains ? "are " + SpeedInWords(best, size.pageable) : "gain nothing", TimeOf(*best),
           TimeOf(*size.pageable))
      .Advise(
          "cudaMemcpyAsync makes the host wait for a pageable copy, so pin the buffers with "
          "cudaMallocHost or cudaHostRegister.")
      .Subject(*best, {"strategy", "jobs", "streams", "elements", "kernel_seconds"})
      .Value("seconds", best->median_seconds())
      .Value("speedup", Speedup(best, size.pageable));
}

}  // namespace gpuferry
